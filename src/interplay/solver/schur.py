"""The Schur (Clebsch–Gordan) transform, an orthogonal change of basis that costs O(n·2ⁿ).

A map on tables that commutes with every permutation of the players becomes block diagonal in this basis.
Blocks have at most n + 1 rows, row m of a block of size d holds sets of order (n + 1 − d)/2 + m, and all
blocks of one size are equal.

The transform takes in one player a step: a block of size d and that player's bit give a block of size d + 1
and one of size d − 1. After every step, row m of all blocks of one size is one contiguous run, so the kernels
stream. Runs are padded: a vector may overshoot a run's end, and what it holds there is never used.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from interplay.solver.compiled import kernel
from interplay.solver.simd import WIDTH, evens, load, odds, splat, store, zip_high, zip_low
from interplay.subsets import Floats, Integers

MIN_PLAYERS = (2 * WIDTH).bit_length() - 1  # a table fills at least two vectors


class Plan(NamedTuple):
    # Rows of: step, size d, run length, then (start, row stride) of the source and of its two children.
    moves: Integers
    # The final layout, in rows of: size d, number of blocks, start, row stride.
    blocks: Integers
    # sqrt(m / d) at [d, m]
    sines: Floats
    room: int


@cache
def plan(n: int) -> Plan:
    lengths, places, moves, room = {1: 1 << n}, {1: (0, 0)}, [], 0
    for step in range(n):
        grown = {d: (lengths.get(d - 1, 0) + lengths.get(d + 1, 0)) // 2 for d in range(2 - step % 2, step + 3, 2)}
        new_places, end = {0: (0, 0)}, 0
        for d, length in grown.items():
            stride = -(-length // (2 * WIDTH)) * 2 * WIDTH + WIDTH
            new_places[d], end = (end, stride), end + d * stride
        for d, length in lengths.items():
            start, stride = new_places[d - 1]
            smaller = start + lengths.get(d - 2, 0) // 2, stride
            moves.append((step, d, length // 2, *places[d], *new_places[d + 1], *smaller))
        lengths, places, room = grown, new_places, max(room, end)
    blocks = [(d, count, *places[d]) for d, count in lengths.items()]
    rows = np.arange(n + 1)
    return Plan(np.array(moves), np.array(blocks), np.sqrt(rows / np.maximum(rows[:, None], 1)), room)


@kernel
def _split(source: np.ndarray, at: int, target: np.ndarray, to: int, moves: Integers, move: int, sines: Floats) -> None:
    d, length = moves[move, 1], moves[move, 2]
    stride, up_stride, down_stride = moves[move, 4], moves[move, 6], moves[move, 8]
    at, up, down = at + moves[move, 3], to + moves[move, 5], to + moves[move, 7]
    for i in range(0, length, WIDTH):
        low, high = load(source, at + 2 * i), load(source, at + 2 * i + WIDTH)
        store(target, up + i, evens(low, high))
        kept = odds(low, high)
        for m in range(1, d):
            low, high = load(source, at + m * stride + 2 * i), load(source, at + m * stride + 2 * i + WIDTH)
            removed, cos, sin = evens(low, high), splat(source, sines[d, d - m]), splat(source, sines[d, m])
            store(target, up + m * up_stride + i, cos * removed + sin * kept)
            store(target, down + (m - 1) * down_stride + i, sin * removed - cos * kept)
            kept = odds(low, high)
        store(target, up + d * up_stride + i, kept)


@kernel
def _merge(source: np.ndarray, at: int, target: np.ndarray, to: int, moves: Integers, move: int, sines: Floats) -> None:
    d, length = moves[move, 1], moves[move, 2]
    stride, up_stride, down_stride = moves[move, 4], moves[move, 6], moves[move, 8]
    to, up, down = to + moves[move, 3], at + moves[move, 5], at + moves[move, 7]
    for i in range(0, length, WIDTH):
        removed = load(source, up + i)
        for m in range(1, d + 1):
            kept = following = load(source, up + m * up_stride + i)
            if m < d:
                other = load(source, down + (m - 1) * down_stride + i)
                cos, sin = splat(source, sines[d, d - m]), splat(source, sines[d, m])
                kept, following = sin * kept - cos * other, cos * kept + sin * other
            store(target, to + (m - 1) * stride + 2 * i, zip_low(removed, kept))
            store(target, to + (m - 1) * stride + 2 * i + WIDTH, zip_high(removed, kept))
            removed = following


@kernel
def forward(tables: np.ndarray, out: np.ndarray, scratch: np.ndarray, moves: Integers, sines: Floats) -> None:
    """Transform each row of `tables` into a row of `out`. `out` and `scratch` have rows of `room` values."""
    last, room = moves[-1, 0], out.shape[1]
    for lane in range(len(tables)):
        for move in range(len(moves)):
            step = moves[move, 0]
            source, at = (tables, lane * tables.shape[1]) if step == 0 else (scratch, step % 2 * room)
            target, to = (out, lane * room) if step == last else (scratch, (step + 1) % 2 * room)
            _split(source, at, target, to, moves, move, sines)


@kernel
def inverse(tables: np.ndarray, out: np.ndarray, scratch: np.ndarray, moves: Integers, sines: Floats) -> None:
    """Undo `forward`: read `out` and write `tables`."""
    last, room = moves[-1, 0], out.shape[1]
    for lane in range(len(tables)):
        for move in range(len(moves) - 1, -1, -1):
            step = moves[move, 0]
            source, at = (out, lane * room) if step == last else (scratch, (step + 1) % 2 * room)
            target, to = (tables, lane * tables.shape[1]) if step == 0 else (scratch, step % 2 * room)
            _merge(source, at, target, to, moves, move, sines)
