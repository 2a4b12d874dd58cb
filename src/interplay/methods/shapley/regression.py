"""Shapley values from sampled masks.

They depend only on the odd part of a game, (v(S) − v(N∖S))/2, so masks come with their complements. They are the
slopes of a weighted linear regression of that part. Adding features whose own Shapley values are known leaves
the regression consistent and takes most of the interactions out of its noise. The features here are kernel
functions sinh(Σ b_i·x_i·c_i) of x = ±1 around sampled centres c, with b large for the players that matter.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np

from interplay.core.subsets import Floats, Masks, to_keys

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(6)
_RIDGE, _EXACT, _VALUES_A_BLOCK = 1e-3, 1e6, 1 << 23


@dataclass(frozen=True)
class Design:
    masks: Masks  # one of each pair, the full mask first
    weights: Floats
    unseen: Floats  # the share of the masks of each one's size that were not sampled


@lru_cache(maxsize=16)
def _allocation(n: int, pairs: int) -> tuple[Floats, np.ndarray]:
    """For each size up to n/2, how many pairs exist and how many to take: equally many, as far as they exist."""
    sizes = np.arange(1, n // 2 + 1)
    shares = np.where(2 * sizes == n, 0.5, 1)
    exist = shares * [
        float(comb(n, size)) if min(size, 20) * np.log2(n) < 60 or n < 200 else 1e18 for size in sizes.tolist()
    ]
    levels = (pairs - (exist.cumsum() - exist)) / shares[::-1].cumsum()[::-1]
    wanted = np.minimum(exist, levels.max(initial=0) * shares)
    return exist, np.diff(np.floor(wanted.cumsum() + 1e-6), prepend=0).astype(np.intp)


@lru_cache(maxsize=64)
def _all_of_size(n: int, size: int) -> Masks:
    members = np.array([m for m in combinations(range(n), size) if 2 * size < n or m[0] == 0])
    masks = np.zeros((len(members), n), bool)
    np.put_along_axis(masks, members, True, 1)
    return masks


def design(n: int, pairs: int, rng: np.random.Generator) -> Design:
    exist, counts = _allocation(n, pairs - 1)
    sizes, found = np.arange(1, n // 2 + 1), [np.ones((1, n), bool)]
    for size, count, total in zip(sizes.tolist(), counts.tolist(), exist.tolist(), strict=True):
        if total <= max(4 * count, 100_000 / n):
            found.append(_all_of_size(n, size)[rng.choice(int(total), count, replace=False)])
            continue
        masks = np.zeros((0, n), bool)
        while len(masks) < count:
            drawn = rng.permuted(np.tile(np.arange(n) < size, (count - len(masks), 1)), axis=1)
            masks = np.concatenate([masks, drawn ^ ~drawn[:, :1] if 2 * size == n else drawn])
            masks = masks[np.unique(to_keys(masks), return_index=True)[1]]
        found.append(masks)
    weights = (np.where(2 * sizes == n, 0.5, 1) / (sizes * (n - sizes)) / np.maximum(counts, 1)).repeat(counts)
    return Design(
        np.concatenate(found),
        np.append(_EXACT, weights / weights.mean()),
        np.append(0, (1 - counts / exist).repeat(counts)),
    )


def estimate(design: Design, odd: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The values, and their standard errors from leaving out one pair at a time."""
    weights, (count, n) = design.weights, design.masks.shape
    if not (scale := np.abs(odd).max()):
        return np.zeros(n), np.zeros(n)
    odd, roots, size = odd / scale, np.sqrt(weights), _VALUES_A_BLOCK // n

    def blocks() -> Iterator[tuple[slice, Floats]]:
        """Some masks at a time, as ±1."""
        return ((rows := slice(start, start + size), design.masks[rows] * 2.0 - 1) for start in range(0, count, size))

    picks = np.append(0, 1 + rng.permutation(count - 1)[: min(max(80, count // 12), 512)])
    normal, moments = np.zeros((n + len(picks),) * 2), np.zeros(n + len(picks))
    np.fill_diagonal(normal, 1e-7)
    for rows, signs in blocks():
        signs *= roots[rows, None]
        normal[:n, :n] += signs.T @ signs
        moments[:n] += (roots[rows] * odd[rows]) @ signs
    kernel = _Kernel(design.masks[picks] * 2.0 - 1, np.abs(np.linalg.solve(normal[:n, :n], moments[:n])))
    features = np.empty((count, len(picks)))
    for rows, signs in blocks():
        features[rows] = kernel(signs)
        weighted = features[rows] * weights[rows, None]
        normal[n:, :n] += weighted.T @ signs
        normal[n:, n:] += weighted.T @ features[rows]
        moments[n:] += odd[rows] @ weighted
    normal[:n, n:] = normal[n:, :n].T
    normal[n:, n:] += _RIDGE * features[picks]

    solved = np.linalg.solve(normal, np.column_stack([moments, np.eye(len(normal))]))
    coefficients, inverse, variances = solved[:, 0], solved[:, 1:], np.zeros(n)
    for rows, signs in blocks():
        both = np.hstack([signs, features[rows]])
        pulls = both @ inverse.T  # how far a score moves the coefficients, for a weight of 1
        leverage = weights[rows] * np.einsum("ij,ij->i", both, pulls)
        left_out = weights[rows] * (odd[rows] - both @ coefficients) / np.maximum(1 - leverage, 1e-9)
        variances += (left_out**2 * design.unseen[rows]) @ (2 * pulls[:, :n] + pulls[:, n:] @ kernel.values) ** 2
    values = 2 * coefficients[:n] + coefficients[n:] @ kernel.values
    return scale * (values + (2 * odd[0] - values.sum()) / n), scale * np.sqrt(variances)


class _Kernel:
    """A feature for each centre, the full mask first, and their Shapley `values`. `rough` says which players matter."""

    def __init__(self, centres: Floats, rough: Floats) -> None:
        reach = (rough + 0.03 * rough.max() + 1e-12) ** 1.5
        reach *= 2 / reach.sum()
        # Less its linear part, it is the sum over odd T of Π tanh(b_i)·x_i·c_i, and χ_T gives 2/|T| to each member.
        self._inner, self._linear, self._norm = reach * centres, np.tanh(reach) * centres, np.cosh(reach).prod()
        full, factors = self._unscaled(centres[:1])[0], 1 + _NODES[:, None, None] * self._linear
        values = self._linear * (np.tensordot(_NODE_WEIGHTS, factors.prod(2, keepdims=True) / factors, 1) - 2)
        values += ((2 * full - values.sum(1)) / len(reach))[:, None]  # the quadrature's error, so that they add up
        self._unit = max(full[0], 1e-9)
        self.values = values / self._unit

    def _unscaled(self, signs: Floats) -> Floats:
        return np.sinh(signs @ self._inner.T) / self._norm - signs @ self._linear.T

    def __call__(self, signs: Floats) -> Floats:
        return self._unscaled(signs) / self._unit
