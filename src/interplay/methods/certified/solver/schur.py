"""The Schur (Clebsch–Gordan) transform, an orthogonal change of basis that costs O(n·2ⁿ).

A map on tables that commutes with every permutation of the players becomes block diagonal in this basis.
Blocks have at most n + 1 rows, row m of a block of size d holds sets of order (n + 1 − d)/2 + m, and all
blocks of one size are equal.

The transform takes in one player a step: a block of size d and that player's bit give a block of size d + 1
and one of size d − 1. After every step, row m of all blocks of one size is one contiguous run, so the kernels
stream. Runs are padded: a vector may overshoot a run's end, and what it holds there is never used.
"""

from functools import cache
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from interplay._utils.numba import kernel
from interplay.core.subsets import Floats, Integers
from interplay.methods.certified.solver.simd import WIDTH, evens, load, odds, splat, store, zip_high, zip_low

MIN_PLAYERS = (2 * WIDTH).bit_length() - 1  # a table fills at least two vectors


class Plan(NamedTuple):
    """Each move is a run length and four places, with four weights. `steps` says where each step's moves start.

    Going forward, the runs at the last two places mix the even entries at the first and the odd ones at the second.
    Going back, the even entries at the first place mix the runs at the second and third, and the odd ones those at
    the fourth and fifth.
    """

    steps: Integers
    moves: Integers  # (forward and back, moves, 6)
    weights: Floats  # (forward and back, moves, 4)
    blocks: Integers  # the final layout, in rows of: size d, number of blocks, start, row stride
    room: int


@cache
def plan(n: int) -> Plan:
    lengths, rows, room, steps = {1: 1 << n}, {1: np.zeros(1, np.int64)}, 0, [0]
    moves, weights = [], []
    for step in range(n):
        grown = {d: (lengths.get(d - 1, 0) + lengths.get(d + 1, 0)) // 2 for d in range(2 - step % 2, step + 3, 2)}
        new_rows, end, blocks = {0: np.zeros(0, np.int64)}, 0, []
        for d, length in grown.items():
            stride = -(-length // (2 * WIDTH)) * 2 * WIDTH + WIDTH
            blocks.append((d, length, end, stride))
            new_rows[d], end = end + stride * np.arange(d), end + d * stride
        for d, length in lengths.items():
            # Row m without the player turns with row m − 1 with it. Row 0 without and the last with are only moved.
            up, down = new_rows[d + 1], np.append(new_rows[d + 1][d], new_rows[d - 1] + lengths.get(d - 2, 0) // 2)
            turns = [(1, 0, 0, 1)] + [
                (sqrt(1 - m / d), sqrt(m / d), sqrt(m / d), -sqrt(1 - m / d)) for m in range(1, d)
            ]
            for m in range(d):
                following = (m + 1) % d
                forward = length // 2, rows[d][m], rows[d][m - 1], up[m], down[m], 0
                moves.append((forward, (length // 2, rows[d][m], up[m], down[m], up[following], down[following])))
                weights.append((turns[m], (*turns[m][:2], *turns[following][2:])))
        lengths, rows, room = grown, new_rows, max(room, end)
        steps.append(len(moves))
    return Plan(
        np.array(steps),
        np.array(moves).swapaxes(0, 1).copy(),
        np.array(weights).swapaxes(0, 1).copy(),
        np.array(blocks),
        room,
    )


@kernel
def transform(tables: np.ndarray, out: np.ndarray, scratch: np.ndarray, plan: Any, together: Any, back: bool) -> None:
    """From the rows of `tables` to those of `out`, or back. `out` and `scratch` have rows of `room` values.

    `together` is a tuple with an entry for each row that goes through the steps at once. Its length is known when
    compiling. `scratch` has twice as many rows.
    """
    (steps, moves, weights), lanes, room, way = plan, len(together), out.shape[1], int(back)
    for first in range(0, len(tables), lanes):
        for turn in range(len(steps) - 1):
            step = len(steps) - 2 - turn if back else turn
            x, x_start, x_pitch = (
                (scratch, step % 2 * lanes * room, room) if step else (tables, first * tables.shape[1], tables.shape[1])
            )
            y, y_start = (out, first * room) if step == len(steps) - 2 else (scratch, (step + 1) % 2 * lanes * room)
            for move in range(steps[step], steps[step + 1]):
                w0, w1 = splat(x, weights[way, move, 0]), splat(x, weights[way, move, 1])
                w2, w3 = splat(x, weights[way, move, 2]), splat(x, weights[way, move, 3])
                p0, p1, p2, p3, p4 = (
                    moves[way, move, 1],
                    moves[way, move, 2],
                    moves[way, move, 3],
                    moves[way, move, 4],
                    moves[way, move, 5],
                )
                for i in range(0, moves[way, move, 0], WIDTH):
                    for lane in range(lanes):
                        here, there = x_start + lane * x_pitch + 2 * i, y_start + lane * room + i
                        if back:
                            removed = w0 * load(y, there + p1) + w1 * load(y, there + p2)
                            kept = w2 * load(y, there + p3) + w3 * load(y, there + p4)
                            store(x, here + p0, zip_low(removed, kept))
                            store(x, here + p0 + WIDTH, zip_high(removed, kept))
                        else:
                            removed = evens(load(x, here + p0), load(x, here + p0 + WIDTH))
                            kept = odds(load(x, here + p1), load(x, here + p1 + WIDTH))
                            store(y, there + p2, w0 * removed + w1 * kept)
                            store(y, there + p3, w2 * removed + w3 * kept)
