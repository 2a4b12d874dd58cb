"""Deletion and insertion curves: how well a ranking of the players follows the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from interplay._utils.validation import (
    check_int,
    format_names,
    player_index,
)
from interplay.core.game import Game
from interplay.results.analyses import Faithfulness
from interplay.results.result import Result


def faithfulness(game: Game, ranking: Result | Sequence[Any], steps: int = 50) -> Faithfulness:
    """Remove, and add, the players that raise the score most first, in up to `steps` steps.

    `ranking` is any result for this input, or players in order. Players outside it stay in place.
    """
    n = len(game.players)
    if isinstance(ranking, Result):
        alone = [
            (game.players[p[0]], name)
            for p, name in zip(ranking.places, ranking.players, strict=True)
            if len(p) == 1 and p[0] < n
        ]
        if sum(map(len, ranking.places)) + ranking.facts.context != n or any(own != name for own, name in alone):
            raise ValueError(f"The result is not over this game's players, {format_names(game.players)}.")
        players, order = ranking.players, np.argsort(-ranking.player_totals(), kind="stable").tolist()
        groups = [ranking.places[player] for player in order]
    else:
        players, order = game.players, [player_index(player, game.players) for player in ranking]
        if not order or len(set(order)) < len(order):
            raise ValueError("A ranking must name at least one player, and none twice.")
        groups = [(player,) for player in order]
    turn = np.full(n, -1)
    for place, group in enumerate(groups):
        turn[list(group)] = place
    counts = np.unique(np.linspace(0, len(groups), check_int("steps", steps, 1) + 1).round().astype(int))
    deletion, insertion = (
        tuple(game(kept).tolist()) for kept in ((turn >= counts[:, None]) | (turn < 0), turn < counts[:, None])
    )
    facts = replace(game.facts, values=game.facts.values if players == game.players else ())
    return Faithfulness(
        players=players,
        facts=facts,
        ranking=tuple(order),
        counts=tuple(counts.tolist()),
        deletion=deletion,
        insertion=insertion,
    )
