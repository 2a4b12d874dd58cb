"""The reflection of one table's effects and slacks, in the basis of singular vectors of Z_and or Z_or.

Z_and is the n-th Kronecker power of [[1, 0], [1, 1]]. That matrix is a rotation, a stretch by the golden ratio φ and
1/φ, and another rotation. So once the effects and the slacks are each rotated, player by player, the constraint
Z_and a = p falls apart into one equation for each set S:

    φ^(n − 2|S|) · a[S] = p[S]

Z_or is −Z_and with its rows reversed, which changes only the slacks' rotation and some signs.
"""

import numpy as np

from interplay._utils.numba import inner_kernel, kernel
from interplay.core.subsets import Floats, Integers, orders
from interplay.methods.certified.solver.simd import WIDTH, Vector, broadcast, evens, load, odds, store

_PHI = (1 + 5**0.5) / 2
# The tangents of the rotations' angles: that of the effects, and those of the AND and of the OR slacks.
_EFFECT_TANGENT = 1 / _PHI
_SLACK_TANGENTS = (_PHI, 1 / _PHI)
# The sets that two adjacent vectors hold differ in this many players.
_PLAYERS_IN_VECTOR_PAIR = WIDTH.bit_length()


def reflection_matrices(n_players: int, slack_weight: float) -> Floats:
    """The 2 × 2 reflection of each set's rotated effect and slack, where slacks are multiplied by `slack_weight`.

    The result is indexed [AND or OR, order of a vector's first set, output, input, place in the vector].
    """
    order = np.arange(n_players + 1)[:, None] + orders(WIDTH.bit_length() - 1)
    stretch = slack_weight * _PHI ** (n_players - 2 * order)
    matrices = []
    for slope, slack_tangent in zip((stretch, -((-1) ** order) * stretch), _SLACK_TANGENTS, strict=True):
        # This reflects through the line slack = slope·effect.
        matrix = np.array([[1 - slope**2, 2 * slope], [2 * slope, slope**2 - 1]]) / (1 + slope**2)
        # `_rotate` lengthens its argument on the way there and on the way back, which is undone here.
        lengths = np.hypot(1, [_EFFECT_TANGENT, slack_tangent]) ** n_players
        matrices.append(np.moveaxis(matrix, 2, 0) / np.outer(lengths, lengths)[:, :, None])
    return np.array(matrices)


@inner_kernel
def _turn(without: Vector, with_player: Vector, tangent: Vector) -> tuple[Vector, Vector]:
    """A plane rotation, divided by its cosine so that it takes half the arithmetic."""
    return without + tangent * with_player, with_player - tangent * without


@inner_kernel
def _rotate(x: np.ndarray, row: int, tangent: float) -> None:
    """For each player, turn every pair of entries without and with it, in one row of `x`."""
    n_subsets = x.shape[1]
    start = row * n_subsets
    end = start + n_subsets
    t = broadcast(x, tangent)

    # Each turn moves its player from the lowest bit of the position to the highest, so the last restores the order.
    for i in range(start, end, 2 * WIDTH):
        low = load(x, i)
        high = load(x, i + WIDTH)
        for _ in range(_PLAYERS_IN_VECTOR_PAIR):
            low, high = _turn(evens(low, high), odds(low, high), t)
        store(x, i, low)
        store(x, i + WIDTH, high)

    # The other players go two at a time, which halves the passes over memory.
    stride = 2 * WIDTH
    while 4 * stride <= n_subsets:
        for j in range(n_subsets // (4 * WIDTH)):
            # Two zero bits are inserted at the place of these players.
            within = j * WIDTH & (stride - 1)
            i = start + 4 * (j * WIDTH - within) + within
            neither, first = _turn(load(x, i), load(x, i + stride), t)
            second, both = _turn(load(x, i + 2 * stride), load(x, i + 3 * stride), t)
            neither, second = _turn(neither, second, t)
            first, both = _turn(first, both, t)
            store(x, i, neither)
            store(x, i + stride, first)
            store(x, i + 2 * stride, second)
            store(x, i + 3 * stride, both)
        stride *= 4

    if stride < n_subsets:  # One player is left.
        for i in range(start, start + stride, WIDTH):
            low, high = _turn(load(x, i), load(x, i + stride), t)
            store(x, i, low)
            store(x, i + stride, high)


@kernel
def reflect_table(
    x: np.ndarray, effect_row: int, slack_row: int, kind: int, matrices: np.ndarray, vector_orders: Integers
) -> None:
    """Reflect two rows of `x` in place, through the constraint of one kind: 0 for AND and 1 for OR.

    `matrices` are the `reflection_matrices`, and `vector_orders` has the order of each vector's first set.
    """
    n_subsets = x.shape[1]
    slack_tangent = _SLACK_TANGENTS[kind]
    _rotate(x, effect_row, _EFFECT_TANGENT)
    _rotate(x, slack_row, slack_tangent)
    for j in range(len(vector_orders)):
        entry = (kind * matrices.shape[1] + vector_orders[j]) * 4 * WIDTH
        effect_index = effect_row * n_subsets + j * WIDTH
        slack_index = slack_row * n_subsets + j * WIDTH
        effect = load(x, effect_index)
        slack = load(x, slack_index)
        store(x, effect_index, load(matrices, entry) * effect + load(matrices, entry + WIDTH) * slack)
        store(x, slack_index, load(matrices, entry + 2 * WIDTH) * effect + load(matrices, entry + 3 * WIDTH) * slack)
    _rotate(x, effect_row, -_EFFECT_TANGENT)
    _rotate(x, slack_row, -slack_tangent)
