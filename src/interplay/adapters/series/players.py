"""Dividing a window into players, and naming them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from interplay.adapters.series.windows import Window

Players: TypeAlias = str | int | Sequence[tuple[int, int]] | Mapping[str, Any] | None

MAX_PLAYERS = 4096
CONTEXT = -1
# By default a window has at most this many players, or one for each channel. A recording has this many spans.
_DEFAULT_PLAYERS = 48
_DEFAULT_RECORDING_SPANS = 16


class Region(NamedTuple):
    """A player: the steps from `start` up to `stop` of some channels."""

    name: str
    start: int
    stop: int
    channels: tuple[int, ...]


def divide(window: Window, players: Players, per_channel: bool, sampling_rate: float | None) -> list[Region]:
    n_steps, n_channels = window.values.shape
    if isinstance(players, Mapping):
        _check_count(len(players))
        return [_group(str(name), members, window) for name, members in players.items()]
    if players is None:
        per_channel = True
        n_spans = max(_DEFAULT_PLAYERS // n_channels, 1)
        players = min(n_steps, n_spans, n_spans if sampling_rate is None else _DEFAULT_RECORDING_SPANS)
    elif isinstance(players, str):
        if players not in ("channels", "steps", "cells"):
            raise ValueError(
                f"players must be 'channels', 'steps', 'cells', a number of spans, a list of (start, stop) or a "
                f"mapping, not {players!r}."
            )
        per_channel = per_channel or players != "steps"
        players = 1 if players == "channels" else n_steps

    if per_channel and n_channels > MAX_PLAYERS:
        raise ValueError(
            f"The window has {n_channels:,} channels, and at most {MAX_PLAYERS:,} can be players of their own. Take "
            "spans of all channels, as with players=16, or groups, as with players={'name': [channel, ...]}."
        )
    channel_sets = [(channel,) for channel in range(n_channels)] if per_channel else [tuple(range(n_channels))]
    spans = _spans(players, n_steps, len(channel_sets))
    shortest = min(stop - start for start, stop in spans)
    regions = []
    for channels in channel_sets:
        for start, stop in spans:
            name = _span_name(start, stop, n_steps, sampling_rate, shortest)
            if per_channel and stop - start == n_steps:
                name = window.channels[channels[0]]
            elif len(channel_sets) > 1:
                name = f"{window.channels[channels[0]]}, {name}"
            regions.append(Region(name, start, stop, channels))
    return regions


def _check_count(count: int) -> None:
    if not 1 <= count <= MAX_PLAYERS:
        raise ValueError(
            f"That makes {count:,} players, and there must be from 1 to {MAX_PLAYERS:,}. Take spans: players=16."
        )


def _is_whole(number: object) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool)


def _spans(players: Any, n_steps: int, n_channel_sets: int) -> list[tuple[int, int]]:
    if _is_whole(players):
        if not 1 <= players <= n_steps:
            raise ValueError(f"players={players} must be from 1 to the window's {n_steps:,} steps.")
        _check_count(players * n_channel_sets)
        return list(pairwise(index * n_steps // int(players) for index in range(players + 1)))
    if not isinstance(players, Iterable):
        raise TypeError(
            f"players must be a name, a whole number, a list of (start, stop) or a mapping, not {players!r}."
        )
    spans = list(players)
    _check_count(len(spans) * n_channel_sets)
    return [_checked_span(span, n_steps) for span in spans]


def _checked_span(span: Any, n_steps: int) -> tuple[int, int]:
    is_pair = isinstance(span, Sequence | np.ndarray) and len(span) == 2 and all(map(_is_whole, span))
    if not is_pair or not 0 <= span[0] < span[1] <= n_steps:
        raise ValueError(f"A span must be whole steps (start, stop) with 0 ≤ start < stop ≤ {n_steps:,}, not {span!r}.")
    return int(span[0]), int(span[1])


def _span_name(start: int, stop: int, n_steps: int, sampling_rate: float | None, shortest: int) -> str:
    """The last step is lag 1."""
    if sampling_rate is not None:
        decimals = max(math.ceil(-math.log10(shortest / sampling_rate)) + 1, 0)
        return f"{start / sampling_rate:.{decimals}f}–{stop / sampling_rate:.{decimals}f} s"
    return f"lag {n_steps - start}" if stop - start == 1 else f"lags {n_steps - stop + 1}–{n_steps - start}"


def _group(name: str, members: Any, window: Window) -> Region:
    """`members` are channels, a slice of steps, or such a slice and channels."""
    n_steps, n_channels = window.values.shape
    steps = slice(None)
    if isinstance(members, slice):
        steps = members
        members = range(n_channels)
    elif isinstance(members, tuple):
        if len(members) != 2 or not isinstance(members[0], slice):
            raise ValueError(
                f"Group {name!r}: give steps as a slice, such as np.s_[0:6], channels as a list, or both as "
                f"np.s_[0:6, ['temp']], not {members!r}."
            )
        steps, members = members
    if isinstance(members, str) or not isinstance(members, Iterable):
        members = [members]
    channels = tuple(sorted({_channel_index(member, window) for member in members}))
    bounds = [bound for bound in (steps.start, steps.stop) if bound is not None]
    if steps.step is not None or not all(_is_whole(bound) and abs(bound) <= n_steps for bound in bounds):
        raise ValueError(f"Group {name!r} must be adjacent whole steps within the window's {n_steps:,}, not {steps}.")
    start, stop, _ = steps.indices(n_steps)
    if not channels or start >= stop:
        raise ValueError(f"Group {name!r} is empty.")
    return Region(name, start, stop, channels)


def _channel_index(member: Any, window: Window) -> int:
    if str(member) in window.index_of_channel:
        return window.index_of_channel[str(member)]
    if _is_whole(member) and 0 <= member < len(window.channels):
        return int(member)
    raise ValueError(f"There is no channel {member!r}. Choose from {', '.join(map(repr, window.channels[:12]))}.")


def owners_of(regions: Sequence[Region], shape: tuple[int, ...]) -> np.ndarray:
    """The player of each cell, or `CONTEXT` for one that always stays."""
    owners = np.full(shape, CONTEXT, np.int16)
    for player, region in enumerate(regions):
        cells = np.s_[region.start : region.stop, list(region.channels)]
        earlier = owners[cells].max()
        if earlier != CONTEXT:
            raise ValueError(f"The players {regions[earlier].name!r} and {region.name!r} overlap.")
        owners[cells] = player
    return owners
