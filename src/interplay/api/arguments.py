"""Checks of what all verbs are given, and the record of it that their results carry."""

import math
from contextlib import AbstractContextManager
from typing import TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from interplay._utils.progress import ExplanationWork, tracking
from interplay._utils.validation import check_int
from interplay.core.game import Game, begin_explanation
from interplay.methods.base import Method
from interplay.methods.concise.method import Concise
from interplay.methods.context import RunContext
from interplay.methods.screening import Focus, n_screening_masks, possible_games
from interplay.results.result import Result

ResultType = TypeVar("ResultType", bound=Result)


def check_game(game: object) -> Game:
    """One of our games, or one of shapiq's as ours."""
    if callable(game) and hasattr(game, "value_function") and hasattr(game, "n_players"):
        index_of_name = getattr(game, "player_name_lookup", None)
        return Game(game, sorted(index_of_name, key=index_of_name.get) if index_of_name else game.n_players)
    if not isinstance(game, Game):
        raise TypeError(f"This takes a game, such as ip.tabular(model, row, background), not {type(game).__name__}.")
    begin_explanation(game)
    return game


def check_method(method: Method[Result] | None) -> Method[Result]:
    if method is None:
        return Concise()
    if not isinstance(method, Method):
        raise TypeError(f"method must be a method object, such as ip.Concise() or ip.OnManifold(), not {method!r}.")
    return method


def check_reruns(reruns: int, game: Game) -> int:
    """The reruns to plan for: none for a game that cannot be perturbed."""
    n_reruns = check_int("reruns", reruns, minimum=0)
    return n_reruns if game.can_perturb else 0


def planned_cost(game: Game, method: Method[Result], reruns: int, focus: Focus, pick: str) -> tuple[int, int] | None:
    """The most masks and rows of model input that `explain` would take, if the method says.

    It scores nothing, and raises what the method would refuse.
    """
    n_screening = n_screening_masks(game, focus, pick)
    n_reruns = int(min(check_reruns(reruns, game), game.max_perturbations))
    costs = [method.cost(each, n_reruns, n_screening) for each in possible_games(game, focus, method.named_players())]
    if None in costs:
        return None
    n_masks, n_rows = map(max, zip(*costs, strict=True))
    if n_screening:
        return n_masks + n_screening, int(n_rows) + n_screening * game.n_samples
    return n_masks, int(n_rows)


def time_limit(method: Method[Result]) -> float:
    """The seconds that the user allows one explanation."""
    return method.seconds if isinstance(method, Concise) and method.seconds is not None else math.inf


def showing_progress(
    game: Game, method: Method[Result], reruns: int, focus: Focus, pick: str, n_targets: int = 1
) -> AbstractContextManager[ExplanationWork]:
    """One bar for all that happens inside, measured against the planned cost."""

    def plan() -> int | None:
        cost = planned_cost(game, method, reruns, focus, pick)
        return None if cost is None else cost[1] or cost[0]  # On the leaves of trees, masks take the place of rows.

    return tracking(ExplanationWork(plan, n_targets, time_limit(method)))


def recorded_options(method: Method[Result]) -> dict[str, object]:
    """A method's options as they will be after saving and loading."""
    return dict(msgspec.json.decode(msgspec.json.encode(method.options(), enc_hook=_as_plain_data)))


def _as_plain_data(option: object) -> object:
    """Arrays and ranges become lists. Anything else, such as a function, is recorded by its name."""
    array = np.asarray(option)
    if array.ndim == 0 and array.dtype == object:
        return getattr(option, "__name__", type(option).__name__)
    return array.tolist()


def with_provenance(result: ResultType, method: Method[Result], seed: int, context: RunContext) -> ResultType:
    """The result with how it was made and what it cost."""
    if not isinstance(result, Result):
        raise TypeError(
            f"{type(method).__name__}.run must return a result, such as ip.Attribution.from_values(...), "
            f"not {type(result).__name__}."
        )
    return replace(
        result,
        method=type(method).__name__,
        options=recorded_options(method),
        notes=tuple(dict.fromkeys([*result.facts.notes, *result.notes])),
        seed=int(seed),
        masks=context.n_masks,
        calls=context.n_rows,
    )
