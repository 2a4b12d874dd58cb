"""One call of a causal language model on some nodes of a tree of prefixes."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

import torch
from transformers import DynamicCache

from interplay._utils.hooks import ThreadHook
from interplay._utils.types import Model
from interplay.adapters.text.language_model import LanguageModel
from interplay.adapters.text.prefixes import Pass, Tree
from interplay.backends import huggingface
from interplay.backends.torch import eagerly, is_compiled
from interplay.core.subsets import Integers

# For each layer, the keys and the values of some nodes, in shape (heads, nodes, any).
KeysAndValues: TypeAlias = Sequence[tuple[torch.Tensor, ...]]

# What the versions of Transformers call a model's cache.
_CACHE_ARGUMENTS = ("cache", "past_key_values")


class TreePass:
    """Calls a model on a `Pass`, and spares it the last steps at nodes whose logits are not read.

    Args:
        model: The language model.
        skips_last_mlp: Whether to spare it the last layer's feed-forward block, besides the vocabulary's projection.
    """

    def __init__(self, model: LanguageModel, skips_last_mlp: bool) -> None:
        self._model = model
        inner = huggingface.unwrap(model.network.model)
        self._cache_argument = _cache_argument(inner)
        self._is_compiled = is_compiled(model.network.model)
        self._head = inner.get_output_embeddings()
        mlps = [part for name, part in inner.named_modules() if name.endswith(".mlp")]
        self._last_mlp = mlps[-1] if mlps and skips_last_mlp else None

    def __call__(
        self, tree: Tree, plan: Pass, earlier: KeysAndValues, read: Integers, noise: torch.Tensor | None
    ) -> tuple[torch.Tensor, KeysAndValues]:
        """The logits (read, vocabulary), and the keys and values that the next pass needs.

        Args:
            tree: All nodes.
            plan: Those to compute.
            earlier: Those of the first node's ancestors.
            read: The nodes whose logits are wanted, counted from the first of the pass.
            noise: A vector for each place.
        """
        tensor = self._model.network.tensor
        cache = _AncestorCache(earlier, tensor(plan.sources), tensor(plan.needed_later), plan.rows.shape[1])
        options = {
            "attention_mask": self._attention_mask(plan),
            "position_ids": tensor(tree.depths[plan.rows]),
            "use_cache": True,
            self._cache_argument: cache,
        }
        selection = _Selection(plan.rows.shape, tensor(read))
        noise = None if noise is None else noise[tensor(tree.places[plan.rows])]
        with self._sparing(selection):
            logits = self._model.call(tensor(tree.ids[plan.rows]), noise, **options)
        if not cache.needed_later:
            raise NotImplementedError("The model keeps no keys and values in its cache.")
        if self._head not in selection.narrowed:
            logits = selection.take(logits)
        return logits[0], cache.needed_later

    def _attention_mask(self, plan: Pass) -> torch.Tensor:
        """Each node attends to itself and to its ancestors. The shape is (rows, 1, width, ancestors + width)."""
        tensor = self._model.network.tensor
        nodes = tensor(plan.rows)[:, None, :, None]
        is_hidden = (nodes < tensor(plan.visible)[:, None, None]) | (nodes >= tensor(plan.visible_until)[:, None, None])
        mask = torch.zeros_like(is_hidden, dtype=self._model.dtype)
        return mask.masked_fill_(is_hidden, torch.finfo(mask.dtype).min)

    @contextmanager
    def _sparing(self, selection: "_Selection") -> Iterator[None]:
        with ExitStack() as hooks:
            hooks.enter_context(eagerly(self._is_compiled))
            if self._head is not None:
                hooks.enter_context(self._head.register_forward_pre_hook(ThreadHook(selection.narrow)))
            if self._last_mlp is not None:
                hooks.enter_context(self._last_mlp.register_forward_pre_hook(ThreadHook(selection.narrow)))
                hooks.enter_context(self._last_mlp.register_forward_hook(ThreadHook(selection.widen)))
            yield


class _AncestorCache(DynamicCache):
    """Gives each row the keys and values of its ancestors, whether an earlier pass made them or another row of this.

    A layer makes the keys of all rows before any row attends, so the rows of a pass can depend on each other.

    Attributes:
        needed_later: What the next pass needs of the layers so far.
    """

    def __init__(self, earlier: KeysAndValues, sources: torch.Tensor, needed_later: torch.Tensor, width: int) -> None:
        super().__init__()
        self.needed_later: list[tuple[torch.Tensor, ...]] = []
        self._earlier = earlier
        self._sources = sources
        self._later_sources = needed_later
        self._n_ancestors = sources.shape[1] - width

    def get_seq_length(self, *args: object, **options: object) -> int:
        return self._n_ancestors

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: object, **options: object
    ) -> tuple[torch.Tensor, ...]:
        states = [new.transpose(0, 1).flatten(1, 2) for new in (key_states, value_states)]
        if self._earlier:
            states = [torch.cat(both, 1) for both in zip(self._earlier[len(self.needed_later)], states, strict=True)]
        later = self._later_sources.to(key_states.device)
        self.needed_later.append(tuple(each.index_select(1, later) for each in states))
        sources = self._sources.to(key_states.device)
        gathered = (each.index_select(1, sources.flatten()) for each in states)
        return tuple(each.unflatten(1, sources.shape).transpose(0, 1) for each in gathered)


class _Selection:
    """Hooks that let a module compute only the positions that are read. Other threads' calls pass untouched.

    Attributes:
        narrowed: The modules that got only those.
    """

    def __init__(self, shape: tuple[int, ...], positions: torch.Tensor) -> None:
        self.narrowed: set[Model] = set()
        self._shape = shape
        self._positions = positions

    def take(self, states: torch.Tensor) -> torch.Tensor:
        return states.flatten(0, 1)[self._positions.to(states.device)][None]

    def narrow(self, module: Model, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor] | None:
        if len(inputs) != 1 or inputs[0].shape[:-1] != self._shape:
            return None
        self.narrowed.add(module)
        return (self.take(inputs[0]),)

    def widen(self, module: Model, inputs: object, states: torch.Tensor) -> torch.Tensor | None:
        """The other positions get NaN. If anything that is read depends on them after all, it cannot go unnoticed."""
        if module not in self.narrowed:
            return None
        widened = states.new_full((*self._shape, states.shape[-1]), torch.nan)
        widened.flatten(0, 1)[self._positions.to(states.device)] = states[0]
        return widened


def _cache_argument(model: Model) -> str:
    """A user's subclass may pass its options on without naming them."""
    forwards = (vars(parent)["forward"] for parent in type(model).__mro__ if "forward" in vars(parent))
    names = (name for forward in forwards for name in inspect.signature(forward).parameters)
    return next((name for name in names if name in _CACHE_ARGUMENTS), _CACHE_ARGUMENTS[-1])
