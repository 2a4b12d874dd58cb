"""The window as a grid of channels over time, for the heat map."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

import interplay as ip
from interplay.adapters.series.players import Region
from interplay.adapters.series.windows import Window

# The lines of all channels have at most about this many points, and there are none for more channels than this.
_TRACE_POINTS = 1600
_MAX_TRACES = 32
_TRACE_LEVELS = 1000
_MAX_TICKS = 12
_MAX_TIME_TICKS = 6


def grid_of(window: Window, regions: Sequence[Region], sampling_rate: float | None) -> ip.Grid:
    n_steps, n_channels = window.values.shape
    blocks = []
    for player, region in enumerate(regions):
        # Adjacent channels are equally far from their place in the list.
        for _, run in groupby(enumerate(region.channels), key=lambda pair: pair[1] - pair[0]):
            channels = [channel for _, channel in run]
            blocks.append((player, channels[0], channels[-1] + 1, region.start, region.stop))
    traces: tuple[tuple[float, ...], ...] = ()
    if n_channels <= _MAX_TRACES:
        traces = tuple(_trace(values, _TRACE_POINTS // n_channels) for values in window.values.T)
    axis, ticks = _axis(window, sampling_rate)
    return ip.Grid(window.channels, n_steps, tuple(blocks), axis, ticks, traces)


def _trace(values: np.ndarray, n_points: int) -> tuple[float, ...]:
    """The shape of a channel, from 0 to 1. A long one becomes its lows and highs in turn, as a waveform is drawn."""
    if not np.isfinite(values).all():
        return ()
    if len(values) > n_points:
        starts = np.linspace(0, len(values), n_points // 2, endpoint=False).astype(np.intp)
        values = np.column_stack([np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)]).ravel()
    shares = (values.astype(float) - values.min()) / (float(np.ptp(values)) or 1)
    return tuple((np.round(shares * _TRACE_LEVELS) / _TRACE_LEVELS).tolist())


def _axis(window: Window, sampling_rate: float | None) -> tuple[str, tuple[tuple[float, str], ...]]:
    n_steps = len(window.values)
    if sampling_rate is not None:
        duration = n_steps / sampling_rate
        seconds = np.arange(0, duration * (1 + 1e-9), _round_step(duration / _MAX_TICKS)).tolist()
        return "seconds", tuple((second * sampling_rate, f"{second:g}") for second in seconds)
    n_ticks = _MAX_TICKS if window.times is None else _MAX_TIME_TICKS
    stride = int(max(_round_step(n_steps / n_ticks), 1))
    lags = range(1, n_steps + 1, stride)
    if window.times is None:
        return "lag", tuple((n_steps - lag + 0.5, str(lag)) for lag in lags)
    # pandas leaves out the parts of a time that are zero in all of them.
    times = window.times[[n_steps - lag for lag in lags]].astype(str)
    return "time (lag)", tuple(
        (n_steps - lag + 0.5, f"{_short(time)} ({lag})") for lag, time in zip(lags, times, strict=True)
    )


def _short(time: str) -> str:
    """Without a time zone, and without seconds that are zero."""
    date, _, clock = time.partition(" ")
    clock = clock.partition("+")[0].partition("-")[0].removesuffix(":00")
    return f"{date[5:]} {clock}" if clock else date


def _round_step(at_least: float) -> float:
    """The next of 1, 2, 5, 10 and so on."""
    power = 10.0 ** np.floor(np.log10(at_least))
    return float(next(factor * power for factor in (1, 2, 5, 10) if factor * power >= at_least))
