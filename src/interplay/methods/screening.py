"""Narrowing a long input: to some players while the others stay as context, or by a zoom."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TypeAlias

import numpy as np

from interplay._utils.validation import check_choice, check_int
from interplay.core.game import Game
from interplay.core.regrouping import focused
from interplay.core.subsets import Floats
from interplay.methods.context import RunContext
from interplay.methods.zooming import Zoom, ZoomPlan

Focus: TypeAlias = int | Sequence[int | str] | Zoom | None  # How many players to keep, or which, or else a zoom.


def focus_or_zoom(focus: Focus, zoom: bool | int, pick: str = "relevant") -> Focus:
    """The one way of narrowing that a user's options ask for."""
    if isinstance(zoom, bool | np.bool_) and not zoom:
        return focus
    if focus is not None:
        raise ValueError("focus and zoom are two ways to narrow a long input. Leave one of them out.")
    if pick == "random":
        raise ValueError("pick='random' goes with a focus. A zoom always splits what is relevant.")
    return Zoom(None if isinstance(zoom, bool | np.bool_) else check_int("zoom", zoom, minimum=1))


def n_screening_masks(game: Game, focus: Focus, pick: str) -> int:
    """What choosing the focus costs."""
    check_choice("way to pick", pick, ["relevant", "random"])
    if isinstance(focus, Zoom):
        return ZoomPlan(game, focus).n_masks
    n_players = len(game.players)
    leaves_some_out = isinstance(focus, Integral) and check_int("focus", focus, minimum=1) < n_players
    return 2 * n_players + 2 if leaves_some_out and pick == "relevant" else 0


def apply_focus(
    games: Sequence[Game],
    screened: Sequence[Game],
    contexts: Sequence[RunContext],
    focus: Focus,
    pick: str,
    required: Sequence[str],
) -> list[Game]:
    """Narrow the games of one input's targets, all to the same players. A number of players includes the `required`.

    The `screened` games, which choose those players, are the same ones, perhaps in a lower precision.
    """
    if not n_screening_masks(games[0], focus, pick):
        pairs = zip(games, contexts, strict=True)
        return [_pick_without_screening(game, focus, context.rng, required) for game, context in pairs]
    if isinstance(focus, Zoom):
        plan = ZoomPlan(games[0], focus, required)
        groups = plan.choose(_over_targets(map(plan.measure, screened, contexts)))
        return [plan.split(game, groups) for game in games]
    ranking = np.argsort(-_over_targets(map(_screen, screened, contexts)), kind="stable").tolist()
    chosen = _first_players(games[0], ranking, check_int("focus", focus, minimum=1), required)
    return [focused(game, chosen) for game in games]


def possible_games(game: Game, focus: Focus, required: Sequence[str]) -> Iterable[Game]:
    """Games that cost what the narrowed one may. Nothing is scored."""
    if isinstance(focus, Zoom):
        return ZoomPlan(game, focus, required).possible_games()
    return [_pick_without_screening(game, focus, np.random.default_rng(0), required)]


def _over_targets(by_target: Iterable[Floats]) -> Floats:
    relevances = np.array(list(by_target))
    if len(relevances) > 1:  # Targets may have different scales, and each gets the same say.
        relevances /= np.maximum(relevances.sum(1, keepdims=True), np.finfo(float).tiny)
    return relevances.sum(0)


def _pick_without_screening(game: Game, focus: Focus, rng: np.random.Generator, required: Sequence[str]) -> Game:
    """Narrow a game to the players listed, or to that many random ones."""
    if focus is None or isinstance(focus, Zoom):  # A zoom without screening splits every group.
        return game
    if not isinstance(focus, int | Integral):
        return focused(game, [focus] if isinstance(focus, str) else focus)
    n_players = len(game.players)
    if focus >= n_players:
        return game
    drawn = rng.choice(n_players, int(focus), replace=False).tolist()
    return focused(game, _first_players(game, drawn, int(focus), required))


def _first_players(game: Game, ranking: list[int], count: int, required: Sequence[str]) -> list[int]:
    """The `required` players, filled up to `count` from the top of the ranking."""
    first = [index for index, name in enumerate(game.players) if name in required]
    if len(first) > count:
        raise ValueError(f"The method names {len(first)} players, so focus={count} is too few.")
    return list(dict.fromkeys(first + ranking))[:count]


def _screen(game: Game, context: RunContext) -> Floats:
    """Each player's relevance. Keeping it alone shows its OR terms, and removing it alone its AND terms."""
    n_players = len(game.players)
    alone_or_none = np.eye(n_players + 1, n_players, dtype=bool)
    scores = context.score(game, np.concatenate([alone_or_none, ~alone_or_none])).reshape(2, -1)
    context.n_screening_masks = context.n_masks
    return np.abs(scores[:, :-1] - scores[:, -1:]).sum(0)
