"""Shapley and Banzhaf indices, and their exact values from a whole table.

Each index of a set S is a weighted sum of Harsanyi dividends: Σ over T ⊇ S of weight(s, t, k) · I_and(T). Here s is
the size of S, t the size of T, and k the highest order that the index reports. The indices differ only in the weight.

With masks written as signs x = ±1, the *parity* of a set is the product of its players' signs, and a game is a sum of
parities (its Fourier expansion). An index of S is a weighted sum over the parities of the T ⊇ S as well.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import product
from math import comb

import numpy as np

from interplay.core.subsets import Floats, Integers, and_effects, orders, player_count, superset_sums


def _shapley_value(s: int, t: int, k: int) -> Fraction:
    return Fraction(1, t)


def _banzhaf_value(s: int, t: int, k: int) -> Fraction:
    return Fraction(1, 2 ** (t - 1))


def _shapley_interaction(s: int, t: int, k: int) -> Fraction:
    return Fraction(1, t - s + 1)


def _k_shapley_interaction(s: int, t: int, k: int) -> Fraction:
    """The interaction indices of the supersets with j more players, up to order k, weighted by Bernoulli numbers."""
    return sum((_bernoulli(j) * comb(t - s, j) / (t - s - j + 1) for j in range(min(k, t) - s + 1)), Fraction())


def _shapley_taylor(s: int, t: int, k: int) -> Fraction:
    """A set below order k keeps its own dividend. The sets of order k share those of their supersets equally."""
    if s < k:
        return _own_dividend_only(s, t)
    return Fraction(1, comb(t, k))


def _faithful_shapley(s: int, t: int, k: int) -> Fraction:
    if t <= k:
        return _own_dividend_only(s, t)
    return (-1) ** (k - s) * Fraction(s, k + s) * comb(k, s) * comb(t - 1, k) / comb(t + k - 1, k + s)


def _faithful_banzhaf(s: int, t: int, k: int) -> Fraction:
    if t <= k:
        return _own_dividend_only(s, t)
    return (-1) ** (k - s) * Fraction(comb(t - s - 1, k - s), 2 ** (t - s))


def _own_dividend_only(s: int, t: int) -> Fraction:
    return Fraction(t == s)


@cache
def _bernoulli(j: int) -> Fraction:
    """The j-th Bernoulli number, with B₁ = −1/2."""
    if j == 0:
        return Fraction(1)
    return -sum((comb(j + 1, i) * _bernoulli(i) for i in range(j)), Fraction()) / (j + 1)


# The weights are fractions, which keep the alternating sums over them exact.
WEIGHTS: dict[str, Callable[[int, int, int], Fraction]] = {
    "SV": _shapley_value,
    "BV": _banzhaf_value,
    "SII": _shapley_interaction,
    "k-SII": _k_shapley_interaction,
    "STII": _shapley_taylor,
    "FSII": _faithful_shapley,
    "FBII": _faithful_banzhaf,
}


# Gauss-Legendre nodes on −1 … 1. Their count is even, so none is 0.
NODES = np.polynomial.legendre.leggauss(16)[0]


@dataclass(frozen=True)
class Index:
    """An index, such as "SII", of sets of up to `order` players."""

    name: str
    order: int

    @property
    def is_banzhaf(self) -> bool:
        """Whether all masks weigh the same, and not all sizes."""
        return self.name in ("BV", "FBII")

    @property
    def is_efficient(self) -> bool:
        """Whether the values of all sets add up to v(N) − v(∅)."""
        return not self.is_banzhaf and (self.name != "SII" or self.order == 1)

    @property
    def leans_on_ends(self) -> bool:
        """Whether masks that keep few players, or remove few, weigh even more than for the Shapley value."""
        return self.name in ("SII", "k-SII") and self.order > 1

    @property
    def totals(self) -> "Index":
        """The value of single players that this index refines."""
        return Index("BV" if self.is_banzhaf else "SV", 1)

    def count_sets(self, n: int) -> int:
        return sum(comb(n, size) for size in range(1, self.order + 1))

    def parity_weights(self, size: int, max_degree: int) -> Floats:
        """The index of a set of `size` players under the parity of a superset, for each size of that from 0."""
        return _parity_weights(self, size, max_degree)

    def node_weights(self, size: int, is_odd: bool) -> Floats:
        """The index of a set S, as a weighted sum of the derivative ∂f/∂x_S where all other signs are at each node.

        It counts only the odd or the even parities, and only those of two players or more.
        """
        return _node_weights(self, size, is_odd)

    def end_gains(self, size: int, n: int, is_odd: bool) -> dict[int, float]:
        """For a few small sizes of mask, the sum of their squared weights in what "k-SII" adds to "SII".

        That is a Bernoulli number times the sum of "SII" over the supersets with j more players. The sum telescopes
        to the dividends of the supersets with j − 1 more, at the empty mask and at the full one.
        """
        gains: dict[int, float] = {}
        for j in range(1, self.order - size + 1 if self.name == "k-SII" else 0):
            if (size + j) % 2 != is_odd or size + j > n:
                continue
            for inside, outside in product(range(size + 1), range(j)):
                weight = 2 * float(_bernoulli(j)) / j * comb(n - size - outside, j - 1 - outside)
                n_masks = comb(size, inside) * comb(n - size, outside)
                gains[inside + outside] = gains.get(inside + outside, 0) + n_masks * weight**2
        return gains

    def depends_on(self, size: int, is_odd: bool) -> bool:
        """Whether the odd or the even part of a game enters the index of a set of this size."""
        return bool(self.parity_weights(size, size + len(NODES))[int(is_odd) :: 2].any())


SHAPLEY_VALUE = Index("SV", 1)


@cache
def _dividend_weights(index: Index, s: int, n: int) -> Floats:
    weights = np.zeros(n + 1)
    weights[s:] = [WEIGHTS[index.name](s, t, index.order) for t in range(s, n + 1)]
    return weights


@cache
def _parity_weights(index: Index, s: int, max_degree: int) -> Floats:
    weight = WEIGHTS[index.name]
    weights = np.zeros(max(max_degree, s) + 1)
    for t in range(s, max_degree + 1):
        # The parity of t players has the dividend 2^u · (−1)^(t−u) on each of its subsets of u players.
        terms = [comb(t - s, u - s) * 2**u * (-1) ** (t - u) * weight(s, u, index.order) for u in range(s, t + 1)]
        weights[t] = sum(terms)
    return weights


@cache
def _node_weights(index: Index, size: int, is_odd: bool) -> Floats:
    degrees = size + np.arange(len(NODES))
    is_counted = (degrees % 2 == is_odd) & (degrees >= 2)
    wanted = is_counted * index.parity_weights(size, int(degrees[-1]))[degrees]
    # The derivative of a parity of t players is node^(t − size).
    return np.linalg.solve(np.vander(NODES, increasing=True).T, wanted)


def exact_index(table: Floats, index: Index) -> tuple[Integers, Floats]:
    """The codes of all sets of 1 to `order` players, and their values along the last axis."""
    n = player_count(table)
    dividends = and_effects(table - table[..., :1])
    sizes = orders(n)
    codes = np.flatnonzero((sizes > 0) & (sizes <= index.order))
    values = np.zeros((*table.shape[:-1], len(codes)))
    for s in range(1, index.order + 1):
        weights = _dividend_weights(index, s, n)
        np.copyto(values, superset_sums(weights[sizes] * dividends)[..., codes], where=sizes[codes] == s)
    return codes, values


def noise_gains(index: Index, n: int) -> Floats:
    """For each size of set from 0, the variance of its exact index if every score has a noise of variance 1."""
    gains = np.zeros(index.order + 1)
    for s in range(1, index.order + 1):
        # Each of the 2**n Fourier coefficients gets independent noise of variance 2**−n.
        weights = index.parity_weights(s, n)
        gains[s] = sum(comb(n - s, t - s) * weights[t] ** 2 for t in range(s, n + 1)) / 2**n
    return gains
