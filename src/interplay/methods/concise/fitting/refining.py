"""What a lasso on sampled masks leaves out: many small interactions, mostly among the players that matter.

They are added by a ridge regression on parities χ_S = Π (2·kept − 1) over S, which are uncorrelated on random masks.
The prior variance of one grows with its players' influences, and with its own size in the lasso's fit. The constants
were chosen on sentences that the benchmarks do not use, and on the whole tables that they do.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from interplay.core.subsets import Floats, Masks, Members
from interplay.methods.concise.fitting.candidates import Effects, Term
from interplay.methods.concise.fitting.selection import COMMON_ORDER

_MOST_SETS, _MOST_GROWN, _BLOCK = 1000, 300, 4096
_SHARES = (0.75, 0.75, 0.45, 0.3, 0.15)  # of the lasso's error: the summed prior variance of each order
_NOISE, _OWN, _WORTHWHILE = 0.6, 0.5, 0.005
_ANY_SIZE = range(1, COMMON_ORDER + 1)  # that a term of a sample's fit can have


def refined(masks: Masks, scores: Floats, fit: Effects) -> Effects:
    """`fit` with corrections as AND terms, which sum to 0. `scores` count from that of the empty mask."""
    residual, n = scores.copy(), masks.shape[1]
    for (is_or, members), effect in fit.items():
        residual -= effect * (np.any if is_or else np.all)(masks[:, members], 1)
    error = float(np.mean(residual**2)) / max(1 - len(fit) / len(scores), 0.2) ** 2
    if error <= _WORTHWHILE * scores.var():
        return fit
    known = parities(fit)
    priors = _priors(known, n, error)
    sets = sorted(priors, key=lambda members: (len(members) > 1, -priors[members]))[: n + _MOST_SETS]
    width, odd = max(map(len, sets)), np.array([len(s) % 2 == 1 for s in sets])
    players = np.array([s + (n,) * (width - len(s)) for s in sets])  # filled up with one that is never kept

    # Less its value on the empty mask, a parity is 0 or ±2: it is on where an odd number of its players is kept.
    ridge = _NOISE * error / (4 * np.array([priors[s] for s in sets]))
    units = np.where(odd, 2.0, -2.0)
    normal, moments = np.diag(np.append(ridge, 0)), np.append(-ridge * units * [known.get(s, 0) for s in sets], 0)
    normal[-1, :-1] = normal[:-1, -1] = odd  # the corrections are 0 on the full mask too
    for start in range(0, len(masks), _BLOCK):
        kept = np.pad(masks[start : start + _BLOCK].T, ((0, 1), (0, 0)))
        on = np.bitwise_xor.reduce(kept[players], 1).astype(np.float32)
        normal[:-1, :-1] += on @ on.T  # whole numbers, so exact in single precision
        moments[:-1] += np.einsum("sm,m->s", on, residual[start : start + _BLOCK])

    found = defaultdict(float, fit)
    for whole, correction in zip(sets, np.linalg.solve(normal, moments).tolist(), strict=False):
        for part in _subsets(whole):
            found[Term(False, part)] += correction * (-2) ** (len(part) - 1)
    return dict(found)


def _subsets(members: Members, sizes: range = _ANY_SIZE) -> Iterator[Members]:
    return (part for size in sizes for part in combinations(members, size))


def parities(fit: Effects, sizes: range = _ANY_SIZE) -> dict[Members, float]:
    """The coefficients of the parities of these `sizes` in a fit."""
    found = defaultdict[Members, float](float)
    for (is_or, members), effect in fit.items():
        for part in _subsets(members, sizes):
            found[part] += effect / 2 ** len(members) * (-1) ** (is_or and len(part) % 2 == 0)
    return found


def _priors(known: dict[Members, float], n: int, error: float) -> dict[Members, float]:
    """Of each order, the sets of greatest weight, grown from those of the order before."""
    influences = np.zeros(n)
    for members, size in known.items():
        influences[list(members)] += size**2
    weights = (influences + 0.1 * influences.mean() + 1e-9 * error) ** 0.7
    weights /= weights.sum()
    priors = defaultdict(float, {members: _OWN * size**2 for members, size in known.items() if size})
    level: dict[Members, float] = {(player,): weight for player, weight in enumerate(weights.tolist())}
    for order, share in enumerate(_SHARES[:n], 1):
        level = level if order == 1 else _grown(level, weights)
        total = sum(level.values())
        for members, weight in level.items():
            priors[members] += share * error * weight / total
    return priors


def _grown(level: dict[Members, float], weights: Floats) -> dict[Members, float]:
    """The heaviest sets of one more player. A set's weight is the product of its players'."""
    parents, n = sorted(level, key=level.__getitem__, reverse=True)[:_MOST_GROWN], len(weights)
    grown = np.outer([level[members] for members in parents], weights)
    np.put_along_axis(grown, np.array(parents), 0, 1)
    best = np.argsort(-grown, None)[: min(np.count_nonzero(grown), 5 * _MOST_SETS)]
    return {
        tuple(sorted((*parents[place // n], place % n))): weight
        for place, weight in zip(best.tolist(), grown.flat[best].tolist(), strict=True)
    }
