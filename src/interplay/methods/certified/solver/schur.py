"""The Schur (Clebsch–Gordan) transform, an orthogonal change of basis for tables that costs O(n·2ⁿ).

A linear map on tables that commutes with every permutation of the players becomes block diagonal in this basis, as a
convolution becomes diagonal in the Fourier basis. Blocks have at most n + 1 rows, row m of a block of size d holds sets
of order (n + 1 − d)/2 + m, and all blocks of one size are equal.

The transform takes in one player at each step: a block of size d and that player's bit give a block of size d + 1 and
one of size d − 1, by plane rotations. After every step, row m of all blocks of one size is one contiguous *run*, so the
kernel streams through memory. Runs are padded: a vector may overshoot a run's end, and what it holds there is never
used.

The construction is that of Bacon, Chuang and Harrow (2006), "Efficient Quantum Circuits for Schur and Clebsch-Gordan
Transforms", Physical Review Letters 97, 170502, with a player in place of each qubit.
"""

from functools import cache
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from interplay._utils.numba import kernel
from interplay.core.subsets import Integers
from interplay.methods.certified.solver.simd import (
    WIDTH,
    broadcast,
    evens,
    interleave_high,
    interleave_low,
    load,
    odds,
    store,
)

# The kernel reads two vectors at a time, so a table must fill at least two.
MIN_PLAYERS = (2 * WIDTH).bit_length() - 1


class Plan(NamedTuple):
    """The transform for one number of players, as a list of rotations for each direction.

    A rotation is a length, five offsets o0 … o4 and four weights w0 … w3. With x the array before a step and y the
    array after it, whose runs are half as long,

        forward:  y[o2] = w0·even(x[o0]) + w1·odd(x[o1])        y[o3] = w2·even(x[o0]) + w3·odd(x[o1])
        inverse:  even(x[o0]) = w0·y[o1] + w1·y[o2]             odd(x[o0]) = w2·y[o3] + w3·y[o4]

    The even entries of a run are the sets without the step's player, and the odd ones are those with it.
    """

    step_starts: Integers  # (n + 1,): the index of each step's first rotation, then the number of rotations
    rotations: Integers  # (forward and inverse, rotations, length and offsets)
    weights: np.ndarray  # (forward and inverse, rotations, 4)
    blocks: Integers  # the final layout. A row holds a block size, the number of such blocks, their start and stride
    padded_size: int  # the length of an array that can hold a table after any step


class _Runs(NamedTuple):
    """Where the blocks of one size are stored: row m of all of them is `length` values from start + m·stride."""

    length: int
    start: int
    stride: int

    def row(self, m: int) -> int:
        return self.start + m * self.stride


_Layout = dict[int, _Runs]  # by block size, smallest first


class _Rotation(NamedTuple):
    offsets: tuple[int, ...]  # the length, then o0 … o4
    weights: tuple[float, ...]


@cache
def make_plan(n_players: int) -> Plan:
    # Before the first step, every entry of the table is a block of size 1.
    layout = {1: _Runs(length=1 << n_players, start=0, stride=0)}
    forward: list[_Rotation] = []
    inverse: list[_Rotation] = []
    step_starts = [0]
    padded_size = 0
    for _ in range(n_players):
        next_layout, end = _next_layout(layout)
        for size in layout:
            forward_rotations, inverse_rotations = _rotations(size, layout, next_layout)
            forward += forward_rotations
            inverse += inverse_rotations
        step_starts.append(len(forward))
        padded_size = max(padded_size, end)
        layout = next_layout

    return Plan(
        step_starts=np.array(step_starts),
        rotations=np.array([[rotation.offsets for rotation in direction] for direction in (forward, inverse)]),
        weights=np.array([[rotation.weights for rotation in direction] for direction in (forward, inverse)]),
        blocks=np.array([(size, *runs) for size, runs in layout.items()]),
        padded_size=padded_size,
    )


def _run_length(layout: _Layout, size: int) -> int:
    return layout[size].length if size in layout else 0


def _next_layout(layout: _Layout) -> tuple[_Layout, int]:
    """The layout after one more player is taken in, and where it ends."""
    smallest = 2 if 1 in layout else 1
    largest = max(layout) + 1
    next_layout = {}
    end = 0
    for size in range(smallest, largest + 1, 2):
        length = (_run_length(layout, size - 1) + _run_length(layout, size + 1)) // 2
        # Whole pairs of vectors, and one more vector for a store that overshoots.
        stride = ceil(length / (2 * WIDTH)) * 2 * WIDTH + WIDTH
        next_layout[size] = _Runs(length, end, stride)
        end += size * stride
    return next_layout, end


def _rotations(size: int, layout: _Layout, next_layout: _Layout) -> tuple[list[_Rotation], list[_Rotation]]:
    """The forward and inverse rotations between the blocks of one size and those of size + 1 and size − 1.

    Rotation m mixes row m without the player and row m − 1 with it, which hold sets of the same order. The results are
    row m of the larger block and row m − 1 of the smaller. Rotation 0 only copies the two rows that have no partner,
    the first without the player and the last with it, to the two ends of the larger block.
    """
    source = layout[size]
    larger = next_layout[size + 1]
    first_outputs = [larger.row(m) for m in range(size)]
    second_outputs = [larger.row(size)]
    matrices = [(1.0, 0.0, 0.0, 1.0)]
    # In the runs of the smaller size, the blocks that grew from size − 2 come first.
    n_grown = _run_length(layout, size - 2) // 2
    for m in range(1, size):
        second_outputs.append(next_layout[size - 1].row(m - 1) + n_grown)
        # These are the Clebsch–Gordan coefficients. The matrix is its own inverse.
        cosine = sqrt(1 - m / size)
        sine = sqrt(m / size)
        matrices.append((cosine, sine, sine, -cosine))

    length = source.length // 2
    forward = []
    inverse = []
    for m in range(size):
        previous = (m - 1) % size
        following = (m + 1) % size
        outputs = first_outputs[m], second_outputs[m]
        forward.append(_Rotation((length, source.row(m), source.row(previous), *outputs, 0), matrices[m]))
        # The even entries of row m went into rotation m, and the odd ones into the following rotation.
        offsets = length, source.row(m), *outputs, first_outputs[following], second_outputs[following]
        inverse.append(_Rotation(offsets, matrices[m][:2] + matrices[following][2:]))
    return forward, inverse


@kernel
def transform(tables: np.ndarray, transformed: np.ndarray, scratch: np.ndarray, plan: Plan, inverse: bool) -> None:
    """Transform the rows of `tables` into those of `transformed`, or the other way if `inverse`.

    `scratch` has two rows, between which the steps alternate. Its rows and those of `transformed` have
    `plan.padded_size` values.
    """
    step_starts = plan.step_starts
    rotations = plan.rotations
    weights = plan.weights
    n_steps = len(step_starts) - 1
    padded_size = transformed.shape[1]
    direction = int(inverse)
    for row in range(len(tables)):
        for n_done in range(n_steps):
            step = n_steps - 1 - n_done if inverse else n_done

            # As in `Plan`, x is the array before the forward step and y the array after it.
            if step == 0:
                x = tables
                x_start = row * tables.shape[1]
            else:
                x = scratch
                x_start = step % 2 * padded_size
            if step == n_steps - 1:
                y = transformed
                y_start = row * padded_size
            else:
                y = scratch
                y_start = (step + 1) % 2 * padded_size

            for rotation in range(step_starts[step], step_starts[step + 1]):
                w0 = broadcast(x, weights[direction, rotation, 0])
                w1 = broadcast(x, weights[direction, rotation, 1])
                w2 = broadcast(x, weights[direction, rotation, 2])
                w3 = broadcast(x, weights[direction, rotation, 3])
                o0 = rotations[direction, rotation, 1]
                o1 = rotations[direction, rotation, 2]
                o2 = rotations[direction, rotation, 3]
                o3 = rotations[direction, rotation, 4]
                o4 = rotations[direction, rotation, 5]
                length = rotations[direction, rotation, 0]
                for i in range(0, length, WIDTH):
                    x_index = x_start + 2 * i
                    y_index = y_start + i
                    if inverse:
                        removed = w0 * load(y, y_index + o1) + w1 * load(y, y_index + o2)
                        kept = w2 * load(y, y_index + o3) + w3 * load(y, y_index + o4)
                        store(x, x_index + o0, interleave_low(removed, kept))
                        store(x, x_index + o0 + WIDTH, interleave_high(removed, kept))
                    else:
                        removed = evens(load(x, x_index + o0), load(x, x_index + o0 + WIDTH))
                        kept = odds(load(x, x_index + o1), load(x, x_index + o1 + WIDTH))
                        store(y, y_index + o2, w0 * removed + w1 * kept)
                        store(y, y_index + o3, w2 * removed + w3 * kept)
