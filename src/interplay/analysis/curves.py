"""Deletion and insertion curves: how well a ranking of the players follows the model."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from interplay._utils.validation import check_int, format_names, player_index
from interplay.core.game import Game
from interplay.results.analyses import Faithfulness
from interplay.results.result import Result

_UNRANKED = -1


def faithfulness(game: Game, ranking: Result | Sequence[int | str], steps: int = 50) -> Faithfulness:
    """Score the input as players are removed, and as they are added, in the order of a ranking.

    Args:
        game: The game to score.
        ranking: Any result for this input, which ranks first the players that raise the score most. Or players in
            order, by name or by index. Players outside the ranking are always kept.
        steps: The most steps on each curve.

    Returns:
        The deletion and the insertion curve. A good ranking has a low area under the first, and a high one under
        the second.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: masks @ [1.0, 4.0, -2.0], ["a", "b", "c"])
        >>> curves = ip.faithfulness(game, ["b", "a", "c"])
        >>> curves.deletion
        (3.0, -1.0, -2.0, 0.0)
        >>> round(curves.deletion_area, 2), round(curves.insertion_area, 2)
        (-0.5, 3.5)
    """
    # After a focus or a grouping, each of a result's players stands for a group of the game's.
    if isinstance(ranking, Result):
        _require_same_input(ranking, game)
        players = ranking.players
        order = np.argsort(-ranking.player_totals(), kind="stable").tolist()
        groups = [ranking.places[player] for player in order]
    else:
        players = game.players
        order = [player_index(player, players) for player in ranking]
        if not order or len(set(order)) < len(order):
            raise ValueError("A ranking must name at least one player, and none twice.")
        groups = [(player,) for player in order]
    steps = check_int("steps", steps, 1)

    ranks = np.full(len(game.players), _UNRANKED)
    for rank, group in enumerate(groups):
        ranks[list(group)] = rank
    counts = np.unique(np.linspace(0, len(groups), steps + 1).round().astype(int))
    is_unranked = ranks == _UNRANKED
    is_in_top = ~is_unranked & (ranks < counts[:, None])  # Shape (counts, players).
    deletion = game(~is_in_top)
    insertion = game(is_in_top | is_unranked)

    facts = game.facts
    if players != game.players:
        facts = replace(facts, values=(), typed_values=())  # They are the values of other players than the result's.
    return Faithfulness(
        players=players,
        facts=facts,
        ranking=tuple(order),
        counts=tuple(counts.tolist()),
        deletion=tuple(deletion.tolist()),
        insertion=tuple(insertion.tolist()),
    )


def _require_same_input(result: Result, game: Game) -> None:
    """Refuse a result that does not cover as many players as the game has, or that names one of them otherwise."""
    n_players = len(game.players)
    n_covered = sum(len(group) for group in result.places) + result.facts.context
    names_differ = any(
        game.players[group[0]] != name
        for group, name in zip(result.places, result.players, strict=True)
        if len(group) == 1 and group[0] < n_players
    )
    if n_covered != n_players or names_differ:
        raise ValueError(f"The result is not over this game's players, {format_names(game.players)}.")
