"""The logits of a causal language model, and its limits."""

import math

import numpy as np
import torch

from interplay._utils.types import Model, Preprocessor
from interplay.adapters.text.bfloat16_decoder import MATMUL_ATTENTION, adapt_copy
from interplay.adapters.text.network import Network
from interplay.backends import huggingface
from interplay.backends.torch import placement
from interplay.core.outputs import pick_output
from interplay.core.subsets import Integers

# The settings by which configurations limit what a token attends to end in these. A mask of ours would override them.
# Past the last one, some rotary embeddings change for all sequences of a pass.
_WINDOW_SETTINGS = ("window", "window_size", "attention_chunk_size", "index_topk", "original_max_position_embeddings")
# What some configurations call max_position_embeddings.
_OTHER_LIMITS = ("max_seq_len", "max_target_positions")
# The logits that are read in one pass.
_MAX_LOGITS = 1 << 24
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
        max_positions: The most positions whose logits one pass should compute.
        takes_any_mask: Whether its attention takes a mask for each pair of tokens.
        window: The most tokens for which every layer attends to all before.
    """

    def __init__(self, network: Network, tokenizer: Preprocessor) -> None:
        self.network = network
        self._tokenizer = tokenizer
        self._module = huggingface.without_parallelism(network.model)
        self.n_logits = network.embedding.weight.shape[0]
        self.dtype = placement(network.model)["dtype"]
        self.can_trim_logits = "logits_to_keep" in network.arguments
        self._config = network.config.get_text_config()
        self.max_positions = max(_MAX_LOGITS // self.n_logits, 1)
        self.takes_any_mask = self._config._attn_implementation in ("eager", "sdpa", MATMUL_ATTENTION)
        own_limits = (getattr(self._config, name, None) or math.inf for name in _OTHER_LIMITS)
        self.max_tokens = min(network.max_tokens(tokenizer), *own_limits) - _n_virtual_tokens(network.model)
        settings = self._config.to_dict()
        settings |= settings.get("rope_parameters") or {}
        windows = [value for name, value in settings.items() if name.endswith(_WINDOW_SETTINGS)]
        self.window = min((size for size in windows if type(size) is int and size > 0), default=math.inf)

    def in_bfloat16(self) -> "LanguageModel":
        """The model's copy in bfloat16, whose logits are still computed in float32."""
        network = self.network.in_bfloat16()
        adapt_copy(network.model, self.network.model)
        return LanguageModel(network, self._tokenizer)

    def last_logits(self, ids: Integers, n_last: int, noise: torch.Tensor | None, trim: bool) -> torch.Tensor:
        """The logits (rows, n_last, vocabulary) at the end of sequences of one length.

        Without `trim`, this is the model's plain call, which computes the logits of every position.
        """
        tokens = self.network.tensor(ids)
        options = {"logits_to_keep": n_last} if trim and self.can_trim_logits else {}
        logits = self.call(tokens, noise, attention_mask=torch.ones_like(tokens), use_cache=False, **options)
        # Counting from the end passes over any virtual tokens that a wrapper puts first.
        return logits[:, -n_last:]

    def require_causal(self) -> None:
        """Refuse a model whose logits depend on later tokens, since it would see the continuation that it scores."""
        layers = [part for part in self._module.modules() if hasattr(part, "is_causal")]
        if layers and all(layer.is_causal is True for layer in layers):
            return
        ids = self.some_tokens(4)[[[0, 1, 2], [0, 1, 3]]]
        logits = self.last_logits(ids, 2, None, trim=False).float()
        earlier, own = largest(logits[0] - logits[1], dim=(1,))
        rounding = _ROUNDING_UNITS * torch.finfo(self.dtype).eps * largest(logits, dim=(0, 1, 2))
        if earlier > _UNSEEN * own + rounding:
            raise ValueError(
                "The model is not causal: its logits at a token depend on the tokens after it, so they are not those "
                "of a next token. If it is an encoder such as BERT, load it with is_decoder=True, or use ip.text."
            )

    def some_tokens(self, n_tokens: int) -> Integers:
        """Ordinary tokens. The special ones are at either end of a vocabulary."""
        return (self.n_logits // 4 + np.arange(n_tokens)) % self.n_logits

    def call(self, tokens: torch.Tensor, noise: torch.Tensor | None, **options: object) -> torch.Tensor:
        """The logits, with `noise` on the tokens' embeddings."""
        # Telling the tokens from any that a wrapper adds waits for the device. A model that follows trees adds none.
        with self.network.running(noise, None if options["use_cache"] else tokens):
            return pick_output(self._module(input_ids=tokens, **options))


def _n_virtual_tokens(model: Model) -> int:
    """The positions that PEFT's prompt and prefix tuning take up before the prompt."""
    return getattr(getattr(model, "active_peft_config", None), "num_virtual_tokens", None) or 0


def largest(values: torch.Tensor, dim: tuple[int, ...]) -> torch.Tensor:
    """The largest size. A model may rule tokens out with logits that are infinite, or the lowest of their type."""
    sizes = values.abs()
    return sizes.where(sizes < torch.finfo(torch.float16).max, 0).amax(dim)
