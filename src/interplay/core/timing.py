"""Timing a model on a few rows, to tell the time that a call takes from the time that each row adds."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from interplay.core.adapter import Batch
from interplay.core.evaluator import Evaluator
from interplay.core.game import Game

# The timed rows are at most this share of those planned, or else this many.
_TIMED_SHARE = 0.05
_MIN_TIMED_ROWS = 8
# Timed batches grow by this factor, until their rows add this many seconds and outweigh the call itself.
_GROWTH = 8
_LONG_ENOUGH_SECONDS = 0.2
# Masks that the game remembers take no time. After this many batches of only such, the rest are taken to be so too.
_MAX_REMEMBERED_BATCHES = 32
# A game of up to this many players has too few masks to time only new ones.
_MAX_TINY_PLAYERS = 5
# This many times the masks that are needed are drawn, so that repeats can be left out.
_SPARE_DRAWS = 2


class Speed(NamedTuple):
    """A model's seconds for each call, and for each row in it."""

    per_call: float
    per_row: float


class _Timing(NamedTuple):
    n_rows: int
    seconds: float


def measure_speed(game: Game, batch: Batch, n_planned_rows: float) -> Speed:
    """The steady speed on rows like those of `batch`, which is the largest that the model is to get."""
    evaluator = game._evaluator
    n_players = len(game.players)
    n_left = max(int(_TIMED_SHARE * n_planned_rows), _MIN_TIMED_ROWS)
    run: Callable[[int], None]
    has_one_row_per_mask = batch.masker is evaluator.masker and not evaluator.samples.size
    if has_one_row_per_mask and n_players > _MAX_TINY_PLAYERS:
        n_left = min(n_left, max(int(_TIMED_SHARE * game.table_rows()), _MIN_TIMED_ROWS))
        run = _NewMasks(evaluator, n_players)
    else:
        run = partial(_run_some_rows, evaluator, batch, np.random.default_rng(0))
    measure = partial(_time, evaluator, run)
    max_size = min(max(len(batch), _MIN_TIMED_ROWS), game.batch_size)

    # A model may warm up on its first call, and on each new shape. So both batches that count are timed twice.
    size = 1 if n_left < 2 * _MIN_TIMED_ROWS else min(2, game.batch_size)
    measure(size)
    small = large = measure(size)
    if not small.n_rows:
        return Speed(0, 0)
    n_left -= 2 * size
    while (larger := min(_GROWTH * size, n_left // 2, max_size)) >= 2 * size:
        size = larger
        n_left -= size
        large = measure(size)
        if large.seconds - small.seconds > max(_LONG_ENOUGH_SECONDS, small.seconds):
            break
    if large is small or large.seconds > 2 * small.seconds:
        large = min(large, measure(size), key=lambda timing: timing.seconds / max(timing.n_rows, 1))
    if large.n_rows <= small.n_rows:
        return Speed(0, min(timing.seconds / timing.n_rows for timing in (small, large) if timing.n_rows))
    per_row = (large.seconds - small.seconds) / (large.n_rows - small.n_rows)
    per_row = min(max(per_row, 0), large.seconds / large.n_rows)
    return Speed(large.seconds - per_row * large.n_rows, per_row)


def _time(evaluator: Evaluator, run: Callable[[int], object], size: int) -> _Timing:
    """The mean call of a batch. A cache file may split it into several."""
    counter = evaluator._counter
    for _ in range(_MAX_REMEMBERED_BATCHES):
        n_rows, n_calls = counter.n_rows, counter.n_calls
        started = time.perf_counter()
        run(size)
        seconds = time.perf_counter() - started
        n_calls = counter.n_calls - n_calls
        if n_calls:
            return _Timing(round((counter.n_rows - n_rows) / n_calls), seconds / n_calls)
    return _Timing(0, 0)


class _NewMasks:
    """Scores random masks, none of them twice. The game keeps these scores, as it does any others."""

    def __init__(self, evaluator: Evaluator, n_players: int) -> None:
        self._evaluator = evaluator
        self._n_players = n_players
        self._rng = np.random.default_rng(evaluator.n_rows)
        self._drawn: set[bytes] = set()

    def __call__(self, size: int) -> None:
        masks = self._rng.random((_SPARE_DRAWS * (size + 1), self._n_players)) < 0.5
        drawn = {mask.tobytes(): mask for mask in masks}
        keys = [key for key in drawn if key not in self._drawn][:size] or list(drawn)[:1]
        self._drawn.update(keys)
        n_rows = self._evaluator.n_rows
        self._evaluator.outputs(np.array([drawn[key] for key in keys]))
        if self._evaluator.n_rows == n_rows:  # An earlier estimate may have stored this very sequence.
            self._rng = np.random.default_rng()


def _run_some_rows(evaluator: Evaluator, batch: Batch, rng: np.random.Generator, size: int) -> None:
    rows = (rng.integers(len(batch)) + np.arange(size)) % len(batch)
    evaluator._call_model(evaluator._adapter_to_fetch_from(), batch.take(rows))
