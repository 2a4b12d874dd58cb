"""Shapley and Banzhaf indices of a whole table. Each is Σ over T ⊇ S of weight(|S|, |T|) · I_and(T)."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from math import comb

import numpy as np

from interplay.core.subsets import Floats, Integers, and_effects, orders, player_count, superset_sums


@cache
def _bernoulli(j: int) -> Fraction:
    return -sum((comb(j + 1, i) * _bernoulli(i) for i in range(j)), Fraction()) / (j + 1) if j else Fraction(1)


def _faithful_shapley(s: int, t: int, k: int) -> float:
    return t == s if t <= k else (-1) ** (k - s) * s / (k + s) * comb(k, s) * comb(t - 1, k) / comb(t + k - 1, k + s)


# Of the set's size s, the superset's size t and the highest order k.
WEIGHTS: dict[str, Callable[[int, int, int], float | Fraction]] = {
    "SV": lambda s, t, k: 1 / t,
    "BV": lambda s, t, k: 0.5 ** (t - 1),
    "SII": lambda s, t, k: 1 / (t - s + 1),
    "k-SII": lambda s, t, k: sum(_bernoulli(j) * comb(t - s, j) / (t - s - j + 1) for j in range(min(k, t) - s + 1)),
    "STII": lambda s, t, k: 1 / comb(t, k) if s == k else t == s,
    "FSII": _faithful_shapley,
    "FBII": lambda s, t, k: t == s if t <= k else (-1) ** (k - s) * 0.5 ** (t - s) * comb(t - s - 1, k - s),
}


def exact(table: Floats, index: str, order: int) -> tuple[Integers, Floats]:
    """The table indices of all sets of 1 to `order` players, and their values."""
    n, dividends, values = player_count(table), and_effects(table - table[0]), np.zeros(len(table))
    sizes = orders(n)
    for s in range(1, order + 1):
        weights = np.array([WEIGHTS[index](s, t, order) if t >= s else 0 for t in range(n + 1)], float)
        np.copyto(values, superset_sums(weights[sizes] * dividends), where=sizes == s)
    codes = np.flatnonzero((sizes > 0) & (sizes <= order))
    return codes, values[codes]
