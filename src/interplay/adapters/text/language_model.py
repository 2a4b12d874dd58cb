"""The logits of a causal language model, for whole sequences and for a tree of their prefixes."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from interplay._utils.types import Model, Preprocessor
from interplay.adapters.text.network import Network
from interplay.adapters.text.prefixes import Chunk
from interplay.adapters.text.sequences import NOTHING
from interplay.backends import huggingface
from interplay.backends.torch import placement
from interplay.core.outputs import pick_output
from interplay.core.subsets import Integers

# The settings by which configurations limit what a token attends to end in these. A mask of ours would override them.
# Past the last one, some rotary embeddings change for all sequences of a pass.
_WINDOW_SETTINGS = ("window", "window_size", "attention_chunk_size", "index_topk", "original_max_position_embeddings")
# What some configurations call max_position_embeddings.
_OTHER_LIMITS = ("max_seq_len", "max_target_positions")
# Logits that must not move may move by this share of their size. Experts round differently as their batches change.
_UNMOVED = 1e-5
# A token may move the logits before it by this share of what it moves its own, plus some units of rounding.
_UNSEEN = 1e-3
_ROUNDING_UNITS = 2


class LanguageModel:
    """A causal language model of Transformers, called through any wrappers.

    Attributes:
        network: The model.
        max_tokens: The longest sequence that it takes.
        n_logits: The size of its vocabulary.
        dtype: What it computes in.
        can_trim_logits: Whether it can compute the logits of some positions only.
        window: The most tokens for which every layer attends to all before.
    """

    def __init__(self, network: Network, tokenizer: Preprocessor) -> None:
        self.network = network
        self._module = huggingface.without_parallelism(network.model)
        self.n_logits = network.embedding.weight.shape[0]
        self.dtype = placement(network.model)["dtype"]
        self.can_trim_logits = "logits_to_keep" in network.arguments
        self._config = network.config.get_text_config()
        own_limits = (getattr(self._config, name, None) or math.inf for name in _OTHER_LIMITS)
        self.max_tokens = min(network.max_tokens(tokenizer), *own_limits) - _n_virtual_tokens(network.model)
        settings = self._config.to_dict()
        settings |= settings.get("rope_parameters") or {}
        windows = [value for name, value in settings.items() if name.endswith(_WINDOW_SETTINGS)]
        self.window = min((size for size in windows if type(size) is int and size > 0), default=math.inf)

    def last_logits(self, ids: Integers, n_last: int, noise: torch.Tensor | None, trim: bool) -> torch.Tensor:
        """The logits (rows, n_last, vocabulary) at the end of sequences of one length.

        Without `trim`, this is the model's plain call, which computes the logits of every position.
        """
        tokens = self.network.tensor(ids)
        options = {"logits_to_keep": n_last} if trim and self.can_trim_logits else {}
        # Counting from the end passes over any virtual tokens that a wrapper puts first.
        return self._call(tokens, noise, attention_mask=torch.ones_like(tokens), **options)[:, -n_last:]

    def tree_logits(self, trees: Sequence[Chunk], noise: torch.Tensor | None) -> torch.Tensor:
        """The logits (trees, sequences, last, vocabulary) of trees that differ only in their ids and depths."""
        tensor = self.network.tensor
        first = trees[0]
        is_hidden = tensor(~first.attention_mask).expand(len(trees), 1, -1, -1)
        attention_mask = torch.zeros(is_hidden.shape, dtype=self.dtype, device=is_hidden.device)
        attention_mask.masked_fill_(is_hidden, torch.finfo(self.dtype).min)
        tokens = tensor(np.stack([tree.ids for tree in trees]))
        options = {"attention_mask": attention_mask, "position_ids": tensor(np.stack([tree.depths for tree in trees]))}
        ends = torch.tensor(first.ends.ravel())  # On the processor, indices suit whichever device has the last layer.
        if self.can_trim_logits:
            logits = self._call(tokens, noise, logits_to_keep=ends, **options)
        else:
            logits = self._call(tokens, noise, **options)[:, ends]
        return logits.unflatten(1, first.ends.shape)

    def follows_trees(self) -> bool:
        """Whether the model keeps a tree's branches apart, and takes its positions from the position ids.

        Two copies of a small tree are run. In one, the first branch has other tokens, and the second must not move.
        Its third has other positions, and must move. The copies have one shape and so round alike, which makes the
        test exact in any precision. Convolutions, recurrent layers and position biases fail it.
        """
        if self._config._attn_implementation not in ("eager", "sdpa"):  # Other kernels take no mask of this form.
            return False
        ids = self._some_tokens(9)
        tree = Chunk(
            rows=np.arange(2),
            ends=np.array([[3, 4], [5, 6]]),
            ids=ids[:7],
            places=np.full(7, NOTHING),
            depths=np.array([0, 1, 2, 1, 2, 1, 2]),
            parents=np.array([-1, 0, 1, 0, 3, 0, 5]),
        )
        changed = tree._replace(ids=ids[[0, 7, 8, 3, 4, 5, 6]], depths=np.array([0, 1, 2, 1, 2, 3, 6]))
        try:
            before, after = self.tree_logits([tree, changed], None).float()
        except Exception:  # A model that takes no such mask may fail in any way.
            return False
        untouched, repositioned = _largest(after - before, dim=(1, 2))
        allowed = _UNMOVED * _largest(before, dim=(0, 1, 2))
        return bool(untouched <= allowed < repositioned)

    def require_causal(self) -> None:
        """Refuse a model whose logits depend on later tokens, since it would see the continuation that it scores."""
        layers = [part for part in self._module.modules() if hasattr(part, "is_causal")]
        if layers and all(layer.is_causal is True for layer in layers):
            return
        ids = self._some_tokens(4)[[[0, 1, 2], [0, 1, 3]]]
        logits = self.last_logits(ids, 2, None, trim=False).float()
        earlier, own = _largest(logits[0] - logits[1], dim=(1,))
        rounding = _ROUNDING_UNITS * torch.finfo(self.dtype).eps * _largest(logits, dim=(0, 1, 2))
        if earlier > _UNSEEN * own + rounding:
            raise ValueError(
                "The model is not causal: its logits at a token depend on the tokens after it, so they are not those "
                "of a next token. If it is an encoder such as BERT, load it with is_decoder=True, or use ip.text."
            )

    def _some_tokens(self, n_tokens: int) -> Integers:
        """Ordinary tokens. The special ones are at either end of a vocabulary."""
        return (self.n_logits // 4 + np.arange(n_tokens)) % self.n_logits

    def _call(self, tokens: torch.Tensor, noise: torch.Tensor | None, **options: object) -> torch.Tensor:
        with self.network.running(noise, tokens):
            return pick_output(self._module(input_ids=tokens, use_cache=False, **options))


def _n_virtual_tokens(model: Model) -> int:
    """The positions that PEFT's prompt and prefix tuning take up before the prompt."""
    return getattr(getattr(model, "active_peft_config", None), "num_virtual_tokens", None) or 0


def _largest(values: torch.Tensor, dim: tuple[int, ...]) -> torch.Tensor:
    """The largest size. A model may rule tokens out with logits that are infinite, or the lowest of their type."""
    sizes = values.abs()
    return sizes.where(sizes < torch.finfo(torch.float16).max, 0).amax(dim)
