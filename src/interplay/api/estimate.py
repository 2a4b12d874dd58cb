"""What an explanation, or those of a data set, would cost before it is paid for."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, cast, runtime_checkable

import numpy as np

from interplay.api.arguments import check_game, check_method, planned_cost, time_limit
from interplay.api.explain import explain, explain_each
from interplay.api.forecast import Forecast, forecast
from interplay.core.batch_context import BatchContext, using_context
from interplay.core.game import Game
from interplay.core.protocols import SupportsQuote
from interplay.core.subsets import Integers
from interplay.methods.base import Method
from interplay.methods.screening import Focus, focus_or_zoom
from interplay.methods.shapley.method import Shapley
from interplay.results.result import Result

# This many inputs of a data set are looked at. Where one fails, this many of its neighbours are tried.
_N_TIMED_INPUTS = 3
_N_TRIES = 8


@dataclass(frozen=True)
class Cost:
    """What `estimate` returns.

    Attributes:
        masks: The most masks that would be scored. For a data set it is extrapolated from a few inputs.
        calls: The most rows of model input that they would take.
        seconds: About how long it would all take, or None if it was not timed.

    Example:
        >>> import interplay as ip
        >>> ip.estimate(ip.Game(lambda masks: masks.sum(axis=1), 10), ip.Harsanyi(), timed=False)
        Cost(masks=1024, calls=1024, seconds=None)
    """

    masks: int
    calls: int
    seconds: float | None


@dataclass(frozen=True)
class PaidCost(Cost):
    """The cost on an `Endpoint`, with about how many `tokens` go in and out. No request is made to find it."""

    tokens: int


@runtime_checkable
class DataSet(Protocol):
    """What `tabular_many`, `text_many` and `image_many` return."""

    def __getitem__(self, index: int) -> Game: ...

    def sizes(self) -> list[int]:
        """For each input, a number that its cost grows with."""

    def n_sharing(self, game: Game) -> int:
        """How many inputs like this one fill each other's batches."""

    def matrix_seconds(self, game: Game, with_pairs: bool, each_target: bool) -> float | None:
        """How long the exact Shapley values of all inputs take, if they go straight to matrices."""

    def wall_seconds(self, seconds: float) -> float:
        """How long this much work takes, on the cores that `explain_many` would use for it."""


@dataclass(frozen=True)
class _Request:
    method: Method[Result]
    reruns: int
    focus: Focus
    zoom: bool | int
    each_target: bool

    def cost(self, game: Game) -> tuple[int, int]:
        focus = focus_or_zoom(self.focus, self.zoom)
        cost = planned_cost(_with_target(game), self.method, self.reruns, focus, "relevant")
        if cost is None:
            raise ValueError(f"{type(self.method).__name__} does not say what it costs. Give it a cost method.")
        return cost

    def matrix_seconds(self, games: DataSet, game: Game) -> float | None:
        if not isinstance(self.method, Shapley) or focus_or_zoom(self.focus, self.zoom) is not None:
            return None
        return games.matrix_seconds(game, self.method.order == 2, self.each_target or _with_target(game) is not game)

    def forecast(self, game: Game, n_rows: int) -> Forecast:
        one_target = _with_target(game)
        verb = explain_each if self.each_target or one_target is not game else explain
        run = partial(verb, method=self.method, reruns=self.reruns, focus=self.focus, zoom=self.zoom)
        return forecast(one_target, self.method, n_rows, run)


def estimate(
    game: Game | DataSet | Iterable[Game],
    method: Method[Result] | None = None,
    *,
    reruns: int = 1,
    focus: Focus = None,
    zoom: bool | int = False,
    each_target: bool = False,
    timed: bool = True,
) -> Cost:
    """Say what `explain`, `explain_each` or `explain_many` would spend.

    Args:
        game: The game to explain, or many as `explain_many` takes them. Of those, three are timed.
        method: By default `Concise()`.
        reruns: As for `explain`.
        focus: As for `explain`.
        zoom: As for `explain`.
        each_target: Whether it is for `explain_each`, or `targets="all"`. It always is where no target is chosen.
        timed: Whether to say how long it takes. The model then runs on about 5 % of the rows, and on 10 % at most
            unless they are very few. An `Endpoint` gets no request: its time is that of those it has answered.

    Returns:
        The most masks and rows, and about how many seconds. For an `Endpoint`, also about how many `tokens`.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: masks.sum(axis=1), 40)
        >>> ip.estimate(game, ip.Concise(budget=2000)).masks <= 2000
        True
    """
    request = _Request(check_method(method), reruns, focus, zoom, each_target)
    focus_or_zoom(focus, zoom)
    is_many = isinstance(game, Iterable) and not callable(game) and not isinstance(game, str)
    if not is_many:
        return _estimate_one(check_game(game), request, timed)
    if isinstance(game, DataSet):
        return _estimate_data_set(game, request, timed)
    return _estimate_list(list(map(check_game, game)), request, timed)  # type: ignore[arg-type]


def _with_target(game: Game) -> Game:
    if game.targets and game.target is None:
        [game] = game.for_targets(game.targets[:1]).values()
    return game


def _is_paid(game: Game) -> bool:
    return isinstance(game._evaluator.adapter, SupportsQuote)


def _estimate_paid(counted_games: Iterable[tuple[Game, int]], request: _Request, timed: bool) -> PaidCost:
    """Each game comes with the number of inputs that it stands for. Those are explained one after another."""
    totals = np.zeros(4)
    for game, count in counted_games:
        n_masks, n_rows = request.cost(game)
        n_tokens, seconds = cast(SupportsQuote, game._evaluator.adapter).quote(n_rows)
        totals += count * np.array([n_masks, n_rows, n_tokens, math.nan if seconds is None else seconds])
    is_timed = timed and not math.isnan(totals[3])
    return PaidCost(int(totals[0]), int(totals[1]), float(totals[3]) if is_timed else None, int(totals[2]))


def _estimate_one(game: Game, request: _Request, timed: bool) -> Cost:
    if _is_paid(game):
        return _estimate_paid([(game, 1)], request, timed)
    n_masks, n_rows = request.cost(game)
    if not timed:
        return Cost(n_masks, n_rows, None)
    seconds = request.forecast(game, n_rows).seconds(game.batch_size)
    return Cost(n_masks, n_rows, min(seconds, time_limit(request.method)))


def _estimate_list(games: Sequence[Game], request: _Request, timed: bool) -> Cost:
    if games and all(map(_is_paid, games)):
        return _estimate_paid([(game, 1) for game in games], request, timed)
    costs = np.array([request.cost(game) for game in games], np.int64).reshape(-1, 2)
    n_masks, n_rows = costs.sum(0).tolist()
    if not timed:
        return Cost(n_masks, n_rows, None)
    seconds = 0.0
    for stratum in _strata(costs.max(1)):
        seconds += len(stratum) * (_estimate_one(games[stratum[0]], request, timed).seconds or 0)
    return Cost(n_masks, n_rows, seconds)


def _estimate_data_set(games: DataSet, request: _Request, timed: bool) -> Cost:
    totals = np.zeros(3)
    once_seconds = []
    strata = _strata(np.array(games.sizes(), np.int64))
    context = BatchContext(merge=lambda call: None)
    paid = []
    for stratum in strata:
        with using_context(context):
            game, making_seconds = _first_that_works(lambda index: check_game(games[index]), stratum)
        if _is_paid(game):
            paid.append((game, len(stratum)))
            continue
        n_masks, n_rows = request.cost(game)
        if timed and not n_masks and (matrix_seconds := request.matrix_seconds(games, game)) is not None:
            return Cost(0, 0, matrix_seconds)
        seconds = 0.0
        if timed:
            found = request.forecast(game, n_rows)
            n_sharing = games.n_sharing(game) if time_limit(request.method) == math.inf else 1
            seconds = min(found.seconds(game.batch_size, n_sharing), time_limit(request.method))
            if not game.facts.picture:  # The call that sets a row or a text up shares a batch like any other.
                making_seconds -= min(found.speed.per_call, making_seconds) * (1 - 1 / n_sharing)
            once_seconds.append(making_seconds + found.preparing_seconds)
        totals += len(stratum) * np.array([n_masks, n_rows, seconds])
    if paid:
        return _estimate_paid(paid, request, timed)
    # The first input also pays for what all share, such as checking and converting the model.
    seconds = totals[2] + sum(map(len, strata)) * min(once_seconds, default=0)
    return Cost(int(totals[0]), int(totals[1]), games.wall_seconds(float(seconds)) if timed else None)


def _strata(sizes: Integers) -> list[Integers]:
    """The inputs by size, in a few groups of about equal total size. The most typical of each group come first."""
    order = np.argsort(sizes, kind="stable")
    weights = np.maximum(sizes[order], 1)
    group = _N_TIMED_INPUTS * (weights.cumsum() - weights / 2) // weights.sum()
    strata = [order[group == number] for number in np.unique(group)]
    return [each[np.argsort(np.abs(sizes[each] - sizes[each].mean()), kind="stable")] for each in strata]


def _first_that_works(make: Callable[[int], Game], indices: Integers) -> tuple[Game, float]:
    """The game of the first input that has one, and the time that making it took."""
    errors = []
    for index in indices[:_N_TRIES].tolist():
        started = time.perf_counter()
        try:
            return make(index), time.perf_counter() - started
        except Exception as error:
            error.add_note(f"This was input {index}.")
            errors.append(error)
    raise errors[0]
