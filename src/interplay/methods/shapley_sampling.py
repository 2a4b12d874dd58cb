"""Shapley values from sampled masks.

They depend only on the odd part of a game, (v(S) − v(N∖S))/2, so masks come with their complements. They are the
slopes of a weighted linear regression of that part. Adding features whose own Shapley values are known leaves
the regression consistent and takes most of the interactions out of its noise. The features here are kernel
functions sinh(Σ b_i·x_i·c_i) of x = ±1 around sampled centres c, with b large for the players that matter.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np

from interplay.subsets import Floats, Masks, to_keys

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(6)
_RIDGE, _EXACT = 1e-3, 1e6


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
    signs, weights, (count, n) = design.masks * 2.0 - 1, design.weights, design.masks.shape
    if not (scale := np.abs(odd).max()):
        return np.zeros(n), np.zeros(n)
    odd = odd / scale
    rough = np.abs(np.linalg.solve(signs.T @ (signs * weights[:, None]) + 1e-9 * np.eye(n), signs.T @ (weights * odd)))
    reach = (rough + 0.03 * rough.max() + 1e-12) ** 1.5
    reach *= 2 / reach.sum()
    picks = np.append(0, 1 + rng.permutation(count - 1)[: min(max(80, count // 12), 512)])
    centres, slopes = signs[picks], np.tanh(reach)
    # Less its linear part, the kernel is the sum over odd T of Π tanh(b_i)·x_i·c_i, and χ_T gives 2/|T| to each member.
    kernel = np.sinh((signs * reach) @ centres.T) / np.cosh(reach).prod() - (signs * slopes) @ centres.T
    factors = 1 + _NODES[:, None, None] * (slopes * centres)
    shares = slopes * centres * (np.tensordot(_NODE_WEIGHTS, factors.prod(2, keepdims=True) / factors, 1) - 2)
    unit = max(kernel[0, 0], 1e-9)
    shares += ((2 * kernel[0] - shares.sum(1)) / n)[:, None]  # the quadrature's error, so that the values add up
    features, reading = np.hstack([signs, kernel / unit]), np.vstack([2 * np.eye(n), shares / unit])
    normal = features.T @ (features * weights[:, None]) + 1e-7 * np.eye(n + len(picks))
    normal[n:, n:] += _RIDGE * kernel[picks] / unit
    pulls = np.linalg.solve(normal, features.T * weights)
    coefficients = pulls @ odd
    left_out = (odd - features @ coefficients) / np.maximum(1 - np.einsum("ij,ji->i", features, pulls), 1e-9)
    variances = (reading.T @ pulls) ** 2 @ (left_out**2 * design.unseen)
    values = coefficients @ reading
    return scale * (values + (2 * odd[0] - values.sum()) / n), scale * np.sqrt(variances)
