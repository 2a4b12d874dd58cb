"""What an explanation would cost, before it is paid for."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from interplay.api.arguments import check_game, check_method, planned_cost
from interplay.core.batching import is_latency_bound
from interplay.core.evaluator import every_pair
from interplay.core.game import Game
from interplay.methods.base import Method
from interplay.methods.context import RunContext
from interplay.methods.screening import Focus, focus_or_zoom
from interplay.results.result import Result

# Timed batches grow by this factor. They stop at this duration or this share of the masks or, while a larger batch
# takes no longer, at the larger share.
_GROWTH = 4
_LONG_ENOUGH_SECONDS = 0.2
_TIMED_SHARE = 0.01
_TIMED_SHARE_UNDER_LATENCY = 0.05


@dataclass(frozen=True)
class Cost:
    """What `estimate` returns.

    Attributes:
        masks: The most masks that would be scored.
        calls: The most rows of model input that they would take.
        seconds: About how long the model would take for them, or None if it was not timed.

    Example:
        >>> import interplay as ip
        >>> ip.estimate(ip.Game(lambda masks: masks.sum(axis=1), 10), ip.Harsanyi(), timed=False)
        Cost(masks=1024, calls=1024, seconds=None)
    """

    masks: int
    calls: int
    seconds: float | None


class _Timing(NamedTuple):
    n_rows: int
    seconds: float


def estimate(
    game: Game,
    method: Method[Result] | None = None,
    *,
    reruns: int = 1,
    focus: Focus = None,
    zoom: bool | int = False,
    timed: bool = True,
) -> Cost:
    """Say what `explain`, or `explain_each`, would spend.

    Args:
        game: The game to explain.
        method: By default `Concise()`.
        reruns: As for `explain`.
        focus: As for `explain`.
        zoom: As for `explain`.
        timed: Whether to time the model. That scores ten masks, or up to about 1 % of those needed; up to about 7 %
            where a call's time is mostly latency.

    Returns:
        The most masks and rows, and about how many seconds.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: masks.sum(axis=1), 40)
        >>> ip.estimate(game, ip.Concise(budget=2000)).masks <= 2000
        True
    """
    game = check_game(game)
    if game.targets and game.target is None:
        [game] = game.for_targets(game.targets[:1]).values()
    method = check_method(method)
    cost = planned_cost(game, method, reruns, focus_or_zoom(focus, zoom), "relevant")
    if cost is None:
        raise ValueError(f"{type(method).__name__} does not say what it costs. Give it a cost method.")
    n_masks, n_rows = cost
    return Cost(n_masks, n_rows, _seconds(game, n_masks, n_rows) if timed else None)


def _seconds(game: Game, n_masks: int, n_rows: int) -> float:
    """Time batches of two or more sizes, to tell the time that a call takes from the time that each row adds."""
    if not n_rows:
        return 0.0
    rng = np.random.default_rng(0)
    size = 2
    smaller = _time(game, size, rng)
    while True:
        size *= _GROWTH
        larger = _time(game, size, rng)
        has_latency = is_latency_bound(smaller.seconds, larger.seconds)
        share = _GROWTH * size / n_masks
        if has_latency:
            goes_on = share <= _TIMED_SHARE_UNDER_LATENCY and _GROWTH * larger.n_rows <= game.batch_size
        else:
            goes_on = share <= _TIMED_SHARE and larger.seconds < _LONG_ENOUGH_SECONDS
        if not goes_on:
            break
        smaller = larger
    if not has_latency or larger.n_rows <= smaller.n_rows:
        return larger.seconds / larger.n_rows * n_rows
    per_row = max(larger.seconds - smaller.seconds, 0) / (larger.n_rows - smaller.n_rows)
    per_call = max(larger.seconds - per_row * larger.n_rows, 0)
    return per_call * math.ceil(n_rows / game.batch_size) + per_row * n_rows


def _time(game: Game, n_masks: int, rng: np.random.Generator) -> _Timing:
    masks = rng.integers(2, size=(n_masks, len(game.players)), dtype=np.bool_)
    context = RunContext(0)
    n_rows_before = game.n_model_rows
    started = time.perf_counter()
    if game.n_samples > 1:
        context.sample_scores(game, masks, *every_pair(n_masks, game.n_samples))
    else:
        context.score(game, masks)
    seconds = time.perf_counter() - started
    # Masks that the game remembers take no time. If it remembers all, the time is that of looking them up.
    return _Timing(game.n_model_rows - n_rows_before or max(context.n_rows, 1), seconds)
