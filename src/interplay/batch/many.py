"""Many inputs for any adapter."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from interplay._utils.types import Model, ModelInput
from interplay.backends.bfloat16 import Bfloat16Copy, sharing_copies
from interplay.batch.inputs import Games
from interplay.core.game import Game
from interplay.core.identity.fingerprint import fingerprint


@dataclass(eq=False)
class _Maker:
    adapter: Callable[..., Game]
    model: Model
    args: tuple[Any, ...]
    options: dict[str, Any]
    copies: list[Bfloat16Copy] = field(default_factory=list)

    def __call__(self, item: ModelInput, call: object) -> Game:
        with sharing_copies(self.copies):
            return self.adapter(self.model, item, *self.args, **self.options)

    @cached_property
    def _digest(self) -> str:
        return fingerprint([self.adapter, self.args, self.options])

    def content_of(self, item: ModelInput) -> object:
        """Nothing is known of what the options mean, so a run goes on in its folder only if all are the same."""
        return item, self._digest


def many(adapter: Callable[..., Game], model: Model, inputs: Iterable[ModelInput], *args: Any, **options: Any) -> Games:
    """Make the game of each of some inputs with any adapter, each in its turn.

    Args:
        adapter: A function `adapter(model, input, *args, **options)` that makes a game, such as `series` or your own.
        model: Its first argument.
        inputs: Its second argument, for each game.
        *args: Its further arguments.
        **options: Its options.

    Returns:
        The games, for `explain_many`. They can also be indexed and iterated over.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> windows = np.arange(12.0).reshape(2, 3, 2)
        >>> games = ip.many(ip.series, lambda batch: batch.sum(axis=(1, 2)), windows, windows, players="channels")
        >>> [result.prediction for result in ip.explain_many(games)]
        [15.0, 51.0]
    """
    if not callable(adapter) or isinstance(inputs, str) or not isinstance(inputs, Iterable):
        raise TypeError("many takes an adapter, a model and a list of inputs, as in many(ip.series, model, windows).")
    if hasattr(inputs, "columns"):  # Iterating over a frame gives its columns.
        raise TypeError(
            "many takes a list of inputs, and this is one frame. Cut a long series into windows first, as in "
            "[frame[end - 24 : end] for end in range(24, len(frame) + 1)]. For a table's rows, use tabular_many."
        )
    maker = _Maker(adapter, model, args, options)
    return Games(maker, list(inputs), content_of=maker.content_of)
