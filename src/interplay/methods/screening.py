"""Which players of a long input to explain, while the others stay as context."""

from numbers import Integral
from typing import Any

import numpy as np

from interplay import checks
from interplay.game import Game
from interplay.methods.method import Ledger
from interplay.regrouping import focused


def screening_masks(game: Game, focus: Any, pick: str) -> int:
    """What choosing the focus costs."""
    checks.one_of("way to pick", pick, ["relevant", "random"])
    screens = isinstance(focus, Integral) and checks.whole("focus", focus, 1) < len(game.players) and pick == "relevant"
    return 2 * len(game.players) + 2 if screens else 0


def in_focus(game: Game, focus: Any, pick: str, ledger: Ledger) -> Game:
    n = len(game.players)
    if screening_masks(game, focus, pick):
        # Removing a player alone shows its AND terms, and keeping it alone its OR terms.
        alone = np.eye(n + 1, n, dtype=bool)
        scores = ledger.score(game, np.concatenate([alone, ~alone])).reshape(2, -1)
        ledger.screened = ledger.masks
        relevance = np.abs(scores[:, :-1] - scores[:, -1:]).sum(0)
        return focused(game, np.argsort(-relevance, kind="stable")[:focus].tolist())
    if isinstance(focus, Integral):
        return game if int(focus) >= n else focused(game, ledger.rng.choice(n, int(focus), replace=False).tolist())
    return game if focus is None else focused(game, [focus] if isinstance(focus, str) else list(focus))
