"""Three ways to write a subset of n players, and the fast transforms between scores and effects.

A mask is a boolean row with True for each player in the subset. A code is the integer with bit i set for each player
i in it. Its members are the sorted tuple of those players.

A table holds one value for each of the 2**n subsets along its last axis, indexed by code. Entry 0 belongs to the empty
set and the last entry to the set N of all players. The transforms take O(n · 2**n) steps.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Masks: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.int64]
Members: TypeAlias = tuple[int, ...]  # the players of a set, in order
Matrix2: TypeAlias = tuple[tuple[float, float], tuple[float, float]]

# `transform` handles this many players in one matrix product. More take fewer passes, but more arithmetic in each.
_PLAYERS_PER_PASS = 4
# A code with more players than this does not fit a signed 64-bit integer.
_MAX_CODE_BITS = 63
# A change below this share of a table's largest value is taken for a rounding error.
_RELATIVE_ROUNDING_ERROR = 1e-13
# `to_members` looks up this many low bits of a code in one list and the others in a second, so both stay short.
_LOW_BITS = 12


def player_count(table: np.ndarray) -> int:
    """The n of a table with 2**n entries."""
    return table.shape[-1].bit_length() - 1


def to_masks(codes: Integers, n: int) -> Masks:
    """The mask of each code, in shape (codes, n)."""
    code_bytes = np.ascontiguousarray(codes, dtype="<i8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(code_bytes, axis=1, count=n, bitorder="little").view(np.bool_)


def to_keys(masks: Masks) -> np.ndarray:
    """A sortable value for each mask: its code up to 63 players, and its packed bytes beyond."""
    n_masks, n = masks.shape
    n_bytes = (n + 7) // 8
    if n <= _MAX_CODE_BITS:
        n_bytes = next(size for size in (1, 2, 4, 8) if size >= n_bytes)
    # Packing whole bytes of a flat array is many times faster than packing along a short axis.
    padded = np.zeros((n_masks, 8 * n_bytes), bool)
    padded[:, :n] = masks
    packed = np.packbits(padded.ravel(), bitorder="little")
    if n <= _MAX_CODE_BITS:
        return packed.view(f"<u{n_bytes}").astype(np.int64)
    return packed.view(f"V{n_bytes}")


def to_members(codes: Integers, n: int) -> tuple[Members, ...]:
    """The members of each code."""
    low = _subsets_of_range(0, min(n, _LOW_BITS))
    if n <= _LOW_BITS:
        return tuple(map(low.__getitem__, codes.tolist()))
    high = _subsets_of_range(_LOW_BITS, n)
    low_bits = (1 << _LOW_BITS) - 1
    return tuple([low[code & low_bits] + high[code >> _LOW_BITS] for code in codes.tolist()])


@cache
def _subsets_of_range(start: int, stop: int) -> list[Members]:
    """All subsets of the players from `start` to before `stop`, in table order."""
    subsets: list[Members] = [()]
    for player in range(start, stop):
        subsets += [(*members, player) for members in subsets]
    return subsets


def as_masks(masks: ArrayLike, n: int) -> Masks:
    """Check a user's mask or masks, and return them as a boolean matrix."""
    array = np.atleast_2d(masks)
    if array.ndim != 2 or array.shape[1] != n:
        raise ValueError(f"Masks must have shape (m, {n}), one column a player, but their shape is {np.shape(masks)}.")
    if array.dtype != np.bool_ and not np.isin(array, (0, 1)).all():
        raise ValueError("Masks must hold only True and False, or 1 and 0.")
    return array.astype(np.bool_, copy=False)


def all_masks(n: int) -> Masks:
    """All 2**n masks, in table order."""
    return to_masks(np.arange(1 << n), n)


def end_masks(n: int) -> Masks:
    """The mask that keeps every player, and the one that keeps none."""
    return np.array([[True], [False]]).repeat(n, axis=1)


def runs_of_equal_masks(masks: Masks) -> Iterator[tuple[slice, Masks]]:
    """Each run of consecutive equal masks, as its rows and the mask."""
    as_bytes = np.ascontiguousarray(masks).view(f"V{masks.shape[1]}")[:, 0]
    changes = np.flatnonzero(as_bytes[1:] != as_bytes[:-1]) + 1
    boundaries = [0, *changes.tolist(), len(masks)]
    return ((slice(start, stop), masks[start]) for start, stop in pairwise(boundaries))


def orders(n: int) -> Integers:
    """The size of every subset, in table order."""
    return np.bitwise_count(np.arange(1 << n)).astype(np.int64)


def codes_within(players: Integers) -> Integers:
    """For each subset of `players`, in table order, its index in the table of all players."""
    codes = np.zeros(1, np.int64)
    for player in players:
        codes = np.concatenate([codes, codes | (1 << int(player))])
    return codes


def halves(table: Floats, player: int) -> tuple[Floats, Floats]:
    """Views of the entries without and with a player, which match one to one. The last axis becomes two."""
    split = table.reshape(*table.shape[:-1], -1, 2, 1 << player)
    return split[..., 0, :], split[..., 1, :]


def influences(table: Floats) -> Floats:
    """For each player i, along the last axis, the mean of |v(S ∪ i) − v(S)|. It is 0 if all are rounding errors."""
    rounding_error = _RELATIVE_ROUNDING_ERROR * np.abs(table).max()
    means = []
    for player in range(player_count(table)):
        without_player, with_player = halves(table, player)
        changes = np.abs(without_player - with_player)
        matters = changes.max(axis=(-2, -1)) > rounding_error
        means.append(np.where(matters, changes.mean(axis=(-2, -1)), 0.0))
    return np.stack(means, axis=-1)


def has_influence(table: Floats) -> Masks:
    """Whether each player's entry in `influences` of one table is above 0. Most show it at once, at either end."""
    rounding_error = _RELATIVE_ROUNDING_ERROR * np.abs(table).max()
    singles = 1 << np.arange(player_count(table))
    at_ends = np.abs([table[singles] - table[0], table[-1 - singles] - table[-1]])
    matters = at_ends.max(0) > rounding_error
    for player in np.flatnonzero(~matters).tolist():
        matters[player] = np.abs(np.subtract(*halves(table, player))).max() > rounding_error
    return matters


def transform(table: np.ndarray, matrix: Matrix2) -> Floats:
    """Multiply a table by the n-th Kronecker power of a 2 × 2 matrix, and return a new table.

    That is the same as applying the matrix, for each player in turn, to every pair of entries without and with it.
    """
    n = player_count(table)
    result = np.asarray(table, dtype=np.float64)
    if n == 0:
        return result.copy()
    for first_player in range(0, n, _PLAYERS_PER_PASS):
        block = _kronecker_power(matrix, min(_PLAYERS_PER_PASS, n - first_player))
        if first_player == 0:
            # The first players' entries are adjacent, so one large product does the work of many tiny ones.
            result = result.reshape(-1, len(block)) @ block.T
        else:
            result = block @ result.reshape(-1, len(block), 1 << first_player)
    return result.reshape(table.shape)


@cache
def _kronecker_power(matrix: Matrix2, exponent: int) -> Floats:
    if exponent == 0:
        return np.ones((1, 1))
    return np.kron(matrix, _kronecker_power(matrix, exponent - 1)).astype(float)


def subset_sums(table: np.ndarray) -> Floats:
    """Entry S is the sum over T ⊆ S (the zeta transform). These are the scores that AND effects imply."""
    return transform(table, ((1, 0), (1, 1)))


def superset_sums(table: np.ndarray) -> Floats:
    """Entry S is the sum over T ⊇ S."""
    return transform(table, ((1, 1), (0, 1)))


def meeting_sums(table: np.ndarray) -> Floats:
    """Entry S is the sum over the T that share a player with S. These are the scores that OR effects imply."""
    disjoint_sums = transform(table, ((1, 1), (1, 0)))
    total = disjoint_sums[..., :1].copy()  # Every set is disjoint from the empty one.
    return np.subtract(total, disjoint_sums, out=disjoint_sums)


def and_effects(scores: np.ndarray) -> Floats:
    """I(S) = Σ over T ⊆ S of (−1)^(|S|−|T|) v(T) (the Möbius transform), and 0 for the empty set."""
    effects = transform(scores, ((1, 0), (-1, 1)))
    effects[..., 0] = 0
    return effects


def or_effects(scores: np.ndarray) -> Floats:
    """I(S) = −Σ over T ⊆ S of (−1)^(|S|−|T|) v(N∖T), and 0 for the empty set."""
    # Reversing a table puts v(N∖T) at index T.
    return -and_effects(scores[..., ::-1])


def shapley_values(table: Floats) -> Floats:
    """The exact Shapley values of one table: each AND effect is shared equally among its members."""
    n = player_count(table)
    shares = and_effects(table) / np.maximum(orders(n), 1)
    values = np.empty(n)
    for player in range(n):
        _, with_player = halves(shares, player)
        values[player] = with_player.sum()
    return values
