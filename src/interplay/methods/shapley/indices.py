"""Exact Shapley and Banzhaf indices from a whole table.

Each index of a set S is a weighted sum of Harsanyi dividends: Σ over T ⊇ S of weight(s, t, k) · I_and(T). Here s is
the size of S, t the size of T, and k the highest order that the index reports. The indices differ only in the weight.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from math import comb

import numpy as np

from interplay.core.subsets import Floats, Integers, and_effects, orders, player_count, superset_sums


def _shapley_value(s: int, t: int, k: int) -> float:
    return 1 / t


def _banzhaf_value(s: int, t: int, k: int) -> float:
    return 0.5 ** (t - 1)


def _shapley_interaction(s: int, t: int, k: int) -> float:
    return 1 / (t - s + 1)


def _k_shapley_interaction(s: int, t: int, k: int) -> float:
    """The interaction indices of the supersets with j more players, up to order k, weighted by Bernoulli numbers."""
    return float(sum(_bernoulli(j) * comb(t - s, j) / (t - s - j + 1) for j in range(min(k, t) - s + 1)))


def _shapley_taylor(s: int, t: int, k: int) -> float:
    """A set below order k keeps its own dividend. The sets of order k share those of their supersets equally."""
    if s < k:
        return _own_dividend_only(s, t)
    return 1 / comb(t, k)


def _faithful_shapley(s: int, t: int, k: int) -> float:
    if t <= k:
        return _own_dividend_only(s, t)
    return (-1) ** (k - s) * s / (k + s) * comb(k, s) * comb(t - 1, k) / comb(t + k - 1, k + s)


def _faithful_banzhaf(s: int, t: int, k: int) -> float:
    if t <= k:
        return _own_dividend_only(s, t)
    return (-1) ** (k - s) * 0.5 ** (t - s) * comb(t - s - 1, k - s)


def _own_dividend_only(s: int, t: int) -> float:
    return 1.0 if t == s else 0.0


@cache
def _bernoulli(j: int) -> Fraction:
    """The j-th Bernoulli number, with B₁ = −1/2. Fractions keep the alternating sums exact."""
    if j == 0:
        return Fraction(1)
    return -sum((comb(j + 1, i) * _bernoulli(i) for i in range(j)), Fraction()) / (j + 1)


WEIGHTS: dict[str, Callable[[int, int, int], float]] = {
    "SV": _shapley_value,
    "BV": _banzhaf_value,
    "SII": _shapley_interaction,
    "k-SII": _k_shapley_interaction,
    "STII": _shapley_taylor,
    "FSII": _faithful_shapley,
    "FBII": _faithful_banzhaf,
}


def exact_index(table: Floats, index: str, order: int) -> tuple[Integers, Floats]:
    """The codes of all sets of 1 to `order` players, and their values under `index`."""
    n = player_count(table)
    weight = WEIGHTS[index]
    dividends = and_effects(table - table[0])
    sizes = orders(n)
    values = np.zeros(len(table))
    for s in range(1, order + 1):
        weights = np.zeros(n + 1)
        weights[s:] = [weight(s, t, order) for t in range(s, n + 1)]
        np.copyto(values, superset_sums(weights[sizes] * dividends), where=sizes == s)
    codes = np.flatnonzero((sizes > 0) & (sizes <= order))
    return codes, values[codes]
