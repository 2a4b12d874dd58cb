"""Smooth features that stand for many small interactions at once, and whose indices are known.

Those of `BySize` depend on the size of a mask alone. Each of the `Products` is the odd or the even part of a product
Π (a_i + b_i·x_i) over the players' signs, less its constant or linear term. Its derivative by some players is a
product too, so a short quadrature gives any index (`Index.node_weights`).
"""

from dataclasses import dataclass

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.shapley.indices import NODES, Index

# The waves of a curve turn through so many radians from the middle sum to the farthest, and have these amplitudes.
_WAVE_TURNS = np.array([1.5, 3.0, 4.5, 6.0])
_WAVE_AMPLITUDES = np.array([1.0, 1.0, 0.5, 0.3])
# Features of the size fade over so many players, up to this share of all.
_FADING_LENGTHS = 3.0 ** np.arange(8)
_MAX_FADING_SHARE = 0.25
# Features that are smaller than this are rounding errors: too few players have any weight in them.
_NEGLIGIBLE = 1e-6
# Large intermediate arrays are made in blocks of this many entries.
_ENTRIES_PER_BLOCK = 1 << 22


@dataclass(frozen=True)
class Products:
    """Some features, each the real part of scale · Π (a_i + b_i·x_i), with its odd or even terms of order 2 and up.

    Attributes:
        values: Shape (features, masks).
        constants: The a, in shape (features, players).
        slopes: The b.
        scales: One for each feature.
    """

    values: Floats
    constants: np.ndarray
    slopes: np.ndarray
    scales: np.ndarray

    def indices(self, index: Index, sets: Integers, is_odd: bool) -> Floats:
        """The index of each of the sets (sets, size) under each feature, in shape (sets, features)."""
        node_weights = index.node_weights(sets.shape[1], is_odd)
        # A set's value is a product over the nodes of its last player with the others, which many sets share.
        heads, head_of_set = _unique_rows(sets[:, :-1])
        lasts, last_of_set = np.unique(sets[:, -1], return_inverse=True)
        n_entries = max(len(heads) * max(len(lasts), len(NODES)), self.slopes.shape[1] * len(NODES))
        block_size = max(_ENTRIES_PER_BLOCK // n_entries, 1)
        values = np.empty((len(self.scales), len(sets)))
        for start in range(0, len(values), block_size):
            block = slice(start, start + block_size)
            slopes = self.slopes[block, :, None]
            factors = self.constants[block, :, None] + slopes * NODES
            at_nodes = factors.prod(1, keepdims=True) * self.scales[block, None, None] * node_weights
            ratios = slopes / factors
            by_head_and_last = (at_nodes * ratios[:, heads].prod(2)) @ ratios[:, lasts].swapaxes(1, 2)
            values[block] = by_head_and_last.real[:, head_of_set, last_of_set]
        return values.T


@dataclass(frozen=True)
class BySize:
    """Features that fade with a mask's distance from the ends, where many models turn strange whoever is kept.

    Attributes:
        values: Shape (features, masks).
        by_size: Shape (features, sizes from 0 to n).
    """

    values: Floats
    by_size: Floats

    @staticmethod
    def suits(index: Index) -> bool:
        """Whether `indices` knows this index. A Banzhaf index gives the ends no weight."""
        return index.order <= 2 and not index.is_banzhaf

    def indices(self, index: Index, sets: Integers, is_odd: bool) -> Floats:
        """The index of each of the sets (sets, size) under each feature, in shape (sets, features)."""
        n = self.by_size.shape[1] - 1
        if is_odd:
            values = (self.by_size[:, -1] - self.by_size[:, 0]) / n
        else:
            # A pair's index is a mean over the sizes of the second difference. "FSII" favours the middle ones.
            weights = np.arange(1, n) * np.arange(n - 1, 0, -1) if index.name == "FSII" else np.ones(n - 1)
            values = np.diff(self.by_size, 2) @ weights / max(weights.sum(), 1)
            if sets.shape[1] == 1:
                values *= -(n - 1) / 2  # A player gives up half of each of its pairs.
        return np.broadcast_to(values, (len(sets), len(values)))


def by_size(masks: Masks, is_odd: bool) -> BySize:
    """One feature for the ends alone, and one for each length over which their strangeness may fade."""
    n = masks.shape[1]
    sizes = np.arange(n + 1)
    lengths = _FADING_LENGTHS[: np.searchsorted(_FADING_LENGTHS, _MAX_FADING_SHARE * n)]
    from_empty = np.vstack([sizes == 0, np.exp(-sizes / lengths[:, None])])
    from_full = from_empty[:, ::-1]
    values = from_full - from_empty if is_odd else from_full + from_empty
    return BySize(values[:, masks.sum(1)], values)


def _unique_rows(rows: Integers) -> tuple[Integers, Integers]:
    keys = rows @ (rows.max(initial=0) + 1) ** np.arange(rows.shape[1])
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], inverse


def slopes_in_context(signs: np.ndarray, players: Integers, importances: Floats, is_odd: bool) -> Products:
    """For each of the players, a slope that changes with how much else is kept. `signs` is (players, masks)."""
    # Π (1 + tanh(w_i)·x_i) = exp(w·x) / Π cosh(w_i), here with the players' shares for w.
    shares = importances / importances.sum()
    is_own = players[:, None] == np.arange(len(shares))
    other_sums = weighted_sums(shares, signs) - shares[players, None] * signs[players]
    divisors = (np.cosh(shares).prod() / np.cosh(shares[players]))[:, None]
    contexts = np.cosh(other_sums) / divisors - 1 if is_odd else np.sinh(other_sums) / divisors
    scales = shares[players] / shares.max()
    values = scales[:, None] * signs[players] * contexts
    slopes = np.where(is_own, 1, np.tanh(shares))
    return _normalised(Products(values, np.where(is_own, 0.0, 1.0), slopes, scales))


def curve(signs: np.ndarray, weights: Floats, is_odd: bool) -> Products:
    """Waves over a weighted sum of the players, which add up to a curve such as that of saturation."""
    sums = weighted_sums(weights, signs)
    frequencies = _WAVE_TURNS / max(np.abs(sums).max(), np.finfo(float).eps)
    # Π (cos w_i + i·sin(w_i)·x_i) = exp(i·w·x)
    angles = frequencies[:, None] * weights
    cosines = np.cos(angles)
    at_zero = cosines.prod(1, keepdims=True)
    phases = frequencies[:, None] * sums
    values = np.sin(phases) - weighted_sums(at_zero * np.tan(angles), signs) if is_odd else np.cos(phases) - at_zero
    scales = _WAVE_AMPLITUDES * (-1j if is_odd else 1)
    return _normalised(Products(_WAVE_AMPLITUDES[:, None] * values, cosines, 1j * np.sin(angles), scales))


def weighted_sums(weights: Floats, signs: np.ndarray) -> Floats:
    """`weights @ signs`, without making floats of all the signs at once."""
    step = max(_ENTRIES_PER_BLOCK // len(signs), 1)
    parts = [weights @ signs[:, start : start + step].astype(float) for start in range(0, signs.shape[1], step)]
    return np.concatenate(parts, axis=-1)


def _normalised(products: Products) -> Products:
    """Scale the features together so that their squares add up to 1 on the average mask."""
    length = np.sqrt(np.vdot(products.values, products.values) / products.values.shape[1])
    factor = 1 / length if length > _NEGLIGIBLE else 0.0
    return Products(factor * products.values, products.constants, products.slopes, factor * products.scales)
