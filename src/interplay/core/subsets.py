"""Masks and the subset transforms.

A table holds one value for each of the 2**n subsets along its last axis; player i is bit i of the index.
"""

from collections.abc import Iterator
from functools import cache, reduce
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Masks = NDArray[np.bool_]
Integers = NDArray[np.int64]
Members = tuple[int, ...]  # the players of a set, in order
Matrix2 = tuple[tuple[float, float], tuple[float, float]]

_PLAYERS_A_PASS = 4


def player_count(table: np.ndarray) -> int:
    return table.shape[-1].bit_length() - 1


def to_masks(codes: Integers, n: int) -> Masks:
    """One boolean row for each table index."""
    octets = np.ascontiguousarray(codes, dtype="<i8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(octets, axis=1, count=n, bitorder="little").view(np.bool_)


def to_keys(masks: Masks) -> np.ndarray:
    """A sortable value for each mask: its table index up to 63 players, and its packed bytes beyond."""
    count, n = masks.shape
    bits = next((bits for bits in (8, 16, 32, 64) if n <= min(bits, 63)), -(-n // 8) * 8)
    padded = np.zeros((count, bits), bool)
    padded[:, :n] = masks
    packed = np.packbits(padded.ravel(), bitorder="little")  # many times faster than along a short axis
    return packed.view(f"V{bits // 8}") if n > 63 else packed.view(f"<u{bits // 8}").astype(np.int64)


def all_masks(n: int) -> Masks:
    return to_masks(np.arange(1 << n), n)


def end_masks(n: int) -> Masks:
    """The mask that keeps every player, and the one that keeps none."""
    return np.array([[True], [False]]).repeat(n, 1)


def orders(n: int) -> Integers:
    """The size of every subset."""
    return np.bitwise_count(np.arange(1 << n)).astype(np.int64)


def codes_within(players: Integers) -> Integers:
    """For each subset of `players`, in table order, its index in the table of all players."""
    codes = np.zeros(1, np.int64)
    for player in players:
        codes = np.concatenate([codes, codes | 1 << int(player)])
    return codes


def halves(table: Floats, player: int) -> tuple[Floats, Floats]:
    """Views of the entries without and with a player."""
    split = table.reshape(*table.shape[:-1], -1, 2, 1 << player)
    return split[..., 0, :], split[..., 1, :]


def influences(table: Floats) -> Floats:
    """For each player, along the last axis, the mean size of the change that it makes. Rounding counts as none."""
    rounding = 1e-13 * np.abs(table).max()
    changes = (np.abs(np.subtract(*halves(table, player))) for player in range(player_count(table)))
    return np.stack([change.mean((-2, -1)) * (change.max((-2, -1)) > rounding) for change in changes], -1)


@cache
def _power(matrix: Matrix2, players: int) -> Floats:
    return np.kron(matrix, _power(matrix, players - 1)).astype(float) if players else np.ones((1, 1))


def transform(table: np.ndarray, matrix: Matrix2) -> Floats:
    """Apply a 2 × 2 matrix along every player, a few players to each matrix product."""
    n, out = player_count(table), np.asarray(table, dtype=np.float64)
    for done in range(0, n, _PLAYERS_A_PASS):
        block = _power(matrix, min(_PLAYERS_A_PASS, n - done))
        out = block @ out.reshape(-1, len(block), 1 << done) if done else out.reshape(-1, len(block)) @ block.T
    return out.reshape(table.shape) if n else out.copy()


def subset_sums(table: np.ndarray) -> Floats:
    """Entry S is the sum over T ⊆ S. These are the scores that AND effects imply."""
    return transform(table, ((1, 0), (1, 1)))


def superset_sums(table: np.ndarray) -> Floats:
    """Entry S is the sum over T ⊇ S."""
    return transform(table, ((1, 1), (0, 1)))


def meeting_sums(table: np.ndarray) -> Floats:
    """Entry S is the sum over the T that meet S. These are the scores that OR effects imply."""
    disjoint = transform(table, ((1, 1), (1, 0)))
    return np.subtract(disjoint[..., :1].copy(), disjoint, out=disjoint)


def and_effects(scores: np.ndarray) -> Floats:
    """I(S) = Σ over T ⊆ S of (−1)^(|S|−|T|) v(T), and 0 for the empty set."""
    effects = transform(scores, ((1, 0), (-1, 1)))
    effects[..., 0] = 0
    return effects


def or_effects(scores: np.ndarray) -> Floats:
    """I(S) = −Σ over T ⊆ S of (−1)^(|S|−|T|) v(N∖T), and 0 for the empty set."""
    return -and_effects(scores[..., ::-1])


def as_masks(masks: ArrayLike, n: int) -> Masks:
    """A user's mask or masks as a boolean matrix."""
    array = np.atleast_2d(masks)
    if array.ndim != 2 or array.shape[1] != n:
        raise ValueError(f"Masks must have shape (m, {n}), one column a player, but their shape is {np.shape(masks)}.")
    if array.dtype != np.bool_ and not np.isin(array, (0, 1)).all():
        raise ValueError("Masks must hold only True and False, or 1 and 0.")
    return array.astype(np.bool_, copy=False)


@cache
def _subsets(start: int, stop: int) -> list[tuple[int, ...]]:
    return reduce(lambda found, player: found + [(*members, player) for members in found], range(start, stop), [()])


def to_members(codes: Integers, n: int) -> tuple[tuple[int, ...], ...]:
    """The players of each table index."""
    low, high = _subsets(0, min(n, 12)), _subsets(12, n)
    if n <= 12:
        return tuple(map(low.__getitem__, codes.tolist()))
    return tuple([low[code & 4095] + high[code >> 12] for code in codes.tolist()])


def shapley_values(table: Floats) -> Floats:
    n = player_count(table)
    shares = and_effects(table) / np.maximum(orders(n), 1)
    return np.array([halves(shares, player)[1].sum() for player in range(n)])


def runs_of_equal_masks(masks: Masks) -> Iterator[tuple[slice, Masks]]:
    """Stretches of equal masks."""
    whole = np.ascontiguousarray(masks).view(f"V{masks.shape[1]}")[:, 0]
    starts = [0, *(np.flatnonzero(whole[1:] != whole[:-1]) + 1).tolist(), len(masks)]
    return ((slice(start, end), masks[start]) for start, end in pairwise(starts))
