"""Which players of a long input to explain, while the others stay as context."""

from numbers import Integral
from typing import Any

import numpy as np

from interplay._utils.validation import (
    check_choice,
    check_int,
)
from interplay.core.game import Game
from interplay.core.regrouping import focused
from interplay.methods.context import RunContext


def screening_masks(game: Game, focus: Any, pick: str) -> int:
    """What choosing the focus costs."""
    check_choice("way to pick", pick, ["relevant", "random"])
    screens = isinstance(focus, Integral) and check_int("focus", focus, 1) < len(game.players) and pick == "relevant"
    return 2 * len(game.players) + 2 if screens else 0


def in_focus(game: Game, focus: Any, pick: str, context: RunContext) -> Game:
    n = len(game.players)
    if screening_masks(game, focus, pick):
        # Removing a player alone shows its AND terms, and keeping it alone its OR terms.
        alone = np.eye(n + 1, n, dtype=bool)
        scores = context.score(game, np.concatenate([alone, ~alone])).reshape(2, -1)
        context.n_screening_masks = context.n_masks
        relevance = np.abs(scores[:, :-1] - scores[:, -1:]).sum(0)
        return focused(game, np.argsort(-relevance, kind="stable")[:focus].tolist())
    if isinstance(focus, Integral):
        return game if int(focus) >= n else focused(game, context.rng.choice(n, int(focus), replace=False).tolist())
    return game if focus is None else focused(game, [focus] if isinstance(focus, str) else list(focus))
