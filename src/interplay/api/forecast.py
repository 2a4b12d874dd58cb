"""How long one explanation takes: a dry run without the model gives its calls and our own time."""

import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from interplay._utils.progress import ExplanationWork, Work, reporting_to
from interplay.api.explain import explain
from interplay.core.dry_run import Recording, dry_run_of, scramble
from interplay.core.evaluator import every_pair
from interplay.core.game import Game
from interplay.core.subsets import Floats, Masks, end_masks
from interplay.core.timing import Speed, measure_speed
from interplay.methods.base import Method
from interplay.methods.concise.method import Concise
from interplay.methods.context import RunContext
from interplay.methods.sampling.allocation import MAX_TABLE_PLAYERS
from interplay.results.result import Result

# A dry run that takes longer than this is cut off, and the rest is extrapolated.
_MAX_DRY_RUN_SECONDS = 4.0
# How soon sampling stops depends on the model. A small explanation shows that, where it takes at most this share.
_PILOT_SHARE = 0.05
_MIN_PILOT_MASKS = 160
_PILOT_MASKS_PER_PLAYER = 4
_PILOT_SEED = 1
# Without one, a typical model is assumed: it has this many interactions, and what no term explains has this size.
_TYPICAL_INTERACTIONS = 6
_TYPICAL_MISFIT = 0.15

Score = Callable[[Masks], Floats]


@dataclass(frozen=True)
class Forecast:
    """Where the time of one explanation goes.

    Attributes:
        call_sizes: The rows of each call to the model.
        speed: The model's.
        own_seconds: The time outside the model.
        preparing_seconds: What choosing a precision took. The game remembers that work, but each input has its own.
    """

    call_sizes: list[int]
    speed: Speed
    own_seconds: float
    preparing_seconds: float

    def seconds(self, batch_size: int, n_sharing: int = 1) -> float:
        """The whole time, if up to `n_sharing` such explanations fill each other's batches."""
        sizes = np.array(self.call_sizes)
        n_calls = np.clip(sizes / batch_size, 1 / n_sharing, 1).sum()
        return float(self.own_seconds + self.speed.per_call * n_calls + self.speed.per_row * sizes.sum())


def forecast(game: Game, method: Method[Result], n_planned_rows: int, run: Callable[[Game], object]) -> Forecast:
    """Make a dry run of `run`, which explains a game with the method, and time the model in the method's precision."""
    with reporting_to(Work("Estimating")):
        score = _piloted_score(game, method, n_planned_rows) or _typical_score(len(game.players))
        n_modules = len(sys.modules)
        dry_run = _dry_run(game, score, n_planned_rows, run)
        if len(sys.modules) > n_modules:  # Loading code is no part of the steady cost.
            dry_run = _dry_run(game, score, n_planned_rows, run)
        recording, own_seconds = dry_run
        if recording.largest is None:
            return Forecast([], Speed(0, 0), own_seconds, 0)
        started = time.perf_counter()
        prepared = method.prepare(game, RunContext(0), n_planned_rows)
        preparing_seconds = time.perf_counter() - started
        speed = measure_speed(prepared, recording.largest, n_planned_rows)
    return Forecast(recording.call_sizes, speed, own_seconds, preparing_seconds)


class _DryRun(NamedTuple):
    recording: Recording
    own_seconds: float


class _CutOff(BaseException):
    """Ends a dry run, past every handler of a model's errors."""

    def __init__(self, seconds_left: float) -> None:
        super().__init__()
        self.seconds_left = seconds_left


class _Watch(Work):
    """Cuts off the explanation inside it, once that has run for long enough to extrapolate."""

    @contextmanager
    def including(self, part: Work) -> Iterator[None]:
        def check() -> None:
            seconds_left = part.seconds_left() if self.elapsed() > _MAX_DRY_RUN_SECONDS else None
            if seconds_left is not None:
                raise _CutOff(seconds_left)

        if isinstance(part, ExplanationWork):
            part.on_change = check
        yield


def _dry_run(game: Game, score: Score, n_planned_rows: int, run: Callable[[Game], object]) -> _DryRun:
    copy, recording = dry_run_of(game, score)
    watch = _Watch("Dry run")
    seconds_left = None
    try:
        with reporting_to(watch), warnings.catch_warnings(action="ignore"):
            run(copy)
    except _CutOff as cut_off:
        seconds_left = cut_off.seconds_left
    except Exception:  # A method may refuse made-up scores. Its plan then stands for its calls.
        seconds_left = 0
        if recording.largest is None:
            masks = end_masks(len(game.players))[np.arange(min(game.batch_size, max(n_planned_rows, 1))) % 2]
            recording.largest = game._evaluator.rows(masks, *every_pair(len(masks), 1)).batch(slice(None))
    elapsed = watch.elapsed()
    own_seconds = elapsed - recording.seconds
    if seconds_left is None:
        return _DryRun(recording, own_seconds)
    n_rows_left = max(n_planned_rows - sum(recording.call_sizes), 0)
    n_calls_left = math.ceil(n_rows_left / game.batch_size)
    sizes = recording.call_sizes + [n_rows_left // max(n_calls_left, 1)] * n_calls_left
    own_share = own_seconds / elapsed if elapsed else 0
    return _DryRun(replace(recording, call_sizes=sizes), own_seconds + own_share * seconds_left)


def _piloted_score(game: Game, method: Method[Result], n_planned_rows: int) -> Score | None:
    """The rows of a small explanation, plus as much as they leave unexplained. None where that would not pay."""
    n_players = len(game.players)
    n_masks = max(_MIN_PILOT_MASKS, _PILOT_MASKS_PER_PLAYER * n_players)
    may_stop_early = isinstance(method, Concise) and method.budget is None and n_players > MAX_TABLE_PLAYERS
    is_affordable = n_masks * game.n_samples <= _PILOT_SHARE * n_planned_rows
    if not may_stop_early or not is_affordable or not game.table_rows():
        return None
    pilot = explain(game, Concise(budget=n_masks), seed=_PILOT_SEED, reruns=0)
    implied = pilot.predict(np.vstack([end_masks(n_players), _random_masks(n_players)]))
    misfit = 0 if pilot.fidelity is None else np.clip(1 - pilot.fidelity, 0, 1)
    noise = np.sqrt(misfit) * implied[2:].std()
    if not np.ptp(implied):
        return None
    # Other masks may go beyond the range of these, so it is the middle third of the whole.
    return lambda masks: ((pilot.predict(masks) + noise * scramble(masks, 0) - implied.min()) / np.ptp(implied) + 1) / 3


def _random_masks(n_players: int) -> Masks:
    return np.random.default_rng(0).random((_MIN_PILOT_MASKS, n_players)) < 0.5


def _typical_score(n_players: int) -> Score:
    """A saturating sum of a few strong players, many weak ones and some interactions."""
    rng = np.random.default_rng(0)
    weights = rng.permutation(rng.choice([-1, 1], n_players) / np.arange(1, n_players + 1) ** 0.7)
    strong = np.argsort(-np.abs(weights))[: 2 * _TYPICAL_INTERACTIONS]
    first, second = rng.choice(strong, (2, _TYPICAL_INTERACTIONS))
    effects = rng.normal(0, 0.5, _TYPICAL_INTERACTIONS)

    def score(masks: Masks) -> Floats:
        total = masks @ weights - weights.sum() / 2 + (masks[:, first] & masks[:, second]) @ effects
        return 0.5 + 0.4 * np.tanh((total + _TYPICAL_MISFIT * scramble(masks, 0)) / 2)

    return score
