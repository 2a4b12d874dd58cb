"""Add what a lasso on sampled masks leaves out: many small interactions, mostly among the players that matter.

They are fitted by ridge regression (Hoerl and Kennard, 1970) on the parities χ_S = Π (2·kept − 1) over the players in
S. Parities are the Fourier basis of functions of masks (O'Donnell, 2014), and are uncorrelated on random masks. The
prior variance of a parity grows with its players' influences, and with its own coefficient in the lasso's fit.

The constants were chosen on sentences that the benchmarks do not use, and on the whole tables that they do.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from interplay.core.subsets import Floats, Masks, Members
from interplay.methods.concise.lasso.candidates import MAX_COMMON_ORDER
from interplay.methods.concise.terms import Term, TermEffects

# A fit whose error is at most this share of the scores' variance is left as it is.
_MIN_ERROR_SHARE = 0.005
# The floor of 1 − terms / masks in the estimate of that error by generalised cross-validation.
_MIN_FREE_SHARE = 0.2
# The share of the lasso's error that the regression treats as noise.
_NOISE_SHARE = 0.6
# For each order from 1, the summed prior variance of its parities, as a share of the lasso's error.
_PRIOR_SHARE_BY_ORDER = (0.75, 0.75, 0.45, 0.3, 0.15)
# A parity's prior variance also gains this share of its squared coefficient in the lasso's fit.
_OWN_PRIOR_SHARE = 0.5

# A player's weight is its influence to this power, which evens the weights out.
_INFLUENCE_EXPONENT = 0.7
# Every influence is first raised by this share of their mean, so that a player that the lasso missed has a chance,
_INFLUENCE_FLOOR_SHARE = 0.1
# and by this share of the error, so that the weights are never all zero.
_ERROR_FLOOR_SHARE = 1e-9

# The regression takes every single player, and this many larger sets.
_MAX_SETS = 1000
# This many sets of one order, the heaviest, are extended to the next order.
_MAX_PARENTS = 300
# This many extensions are kept. A set of five players may be reached from five parents.
_MAX_EXTENSIONS = 5 * _MAX_SETS
# The masks in one block of the normal equations, which bounds the memory.
_BLOCK_MASKS = 4096

_ALL_ORDERS = range(1, MAX_COMMON_ORDER + 1)  # The orders that a fit of sampled masks can hold.

_ValueBySet = dict[Members, float]


def refine(masks: Masks, scores: Floats, fit: TermEffects) -> TermEffects:
    """`fit` with corrections added as AND terms, which sum to 0. `scores` are measured from that of the empty mask."""
    residual = _residual(masks, scores, fit)
    error = float(np.mean(residual**2)) / max(1 - len(fit) / len(scores), _MIN_FREE_SHARE) ** 2
    if error <= _MIN_ERROR_SHARE * scores.var():
        return fit

    n_players = masks.shape[1]
    coefficients = parity_coefficients(fit)
    priors = _prior_variances(coefficients, n_players, error)
    singles_then_largest = sorted(priors, key=lambda members: (len(members) > 1, -priors[members]))
    sets = singles_then_largest[: n_players + _MAX_SETS]
    corrections = _fit_corrections(masks, residual, sets, coefficients, priors, error)

    # The XOR of a set is the sum, over its non-empty subsets T, of (−2)**(|T| − 1) · AND(T).
    refined = defaultdict(float, fit)
    for members, correction in zip(sets, corrections.tolist(), strict=True):
        for subset in _subsets(members):
            refined[Term(False, subset)] += correction * (-2) ** (len(subset) - 1)
    return dict(refined)


def parity_coefficients(fit: TermEffects, orders: range = _ALL_ORDERS) -> dict[Members, float]:
    """The Fourier coefficients of a fit, for the sets of these orders.

    A term of k players gives effect / 2**k to each of its subsets. An OR term gives the negative to the even ones.
    """
    coefficients = defaultdict[Members, float](float)
    for (is_or, members), effect in fit.items():
        share = effect / 2 ** len(members)
        for subset in _subsets(members, orders):
            coefficients[subset] += -share if is_or and len(subset) % 2 == 0 else share
    return coefficients


def _subsets(members: Members, orders: range = _ALL_ORDERS) -> Iterator[Members]:
    return (subset for order in orders for subset in combinations(members, order))


def _residual(masks: Masks, scores: Floats, fit: TermEffects) -> Floats:
    residual = scores.copy()
    for (is_or, members), effect in fit.items():
        kept = masks[:, members]
        is_on = kept.any(axis=1) if is_or else kept.all(axis=1)
        residual -= np.where(is_on, effect, 0.0)
    return residual


def _fit_corrections(
    masks: Masks, residual: Floats, sets: list[Members], coefficients: _ValueBySet, priors: _ValueBySet, error: float
) -> Floats:
    """Regress the residual on the XOR of each set, which is 1 where an odd number of its players is kept.

    A parity less its value on the empty mask is 2·XOR for a set of odd size, and −2·XOR otherwise. So the corrections
    vanish on the empty mask, and a Lagrange multiplier makes them vanish on the full one.
    """
    is_odd = np.array([len(members) % 2 == 1 for members in sets])
    xor_per_parity = np.where(is_odd, 2.0, -2.0)
    # The coefficient of an XOR is twice that of its parity, so it has four times the variance.
    ridge = _NOISE_SHARE * error / (4 * np.array([priors[members] for members in sets]))
    matrix = np.diag(np.append(ridge, 0))
    matrix[-1, :-1] = is_odd  # On the full mask, the XORs of the odd sets are on.
    matrix[:-1, -1] = is_odd
    # The ridge shrinks the sum of the lasso's coefficient and its correction.
    right_side = np.append(-ridge * xor_per_parity * [coefficients.get(members, 0) for members in sets], 0)

    # Short sets are padded with an extra player that is never kept.
    extra_player = masks.shape[1]
    width = max(map(len, sets))
    padded_sets = np.array([members + (extra_player,) * (width - len(members)) for members in sets])
    for start in range(0, len(masks), _BLOCK_MASKS):
        block = slice(start, start + _BLOCK_MASKS)
        kept = np.pad(masks[block].T, ((0, 1), (0, 0)))
        xors = np.bitwise_xor.reduce(kept[padded_sets], axis=1).astype(np.float32)
        matrix[:-1, :-1] += xors @ xors.T  # These are whole numbers, so single precision is exact.
        right_side[:-1] += np.einsum("sm,m->s", xors, residual[block])
    return np.linalg.solve(matrix, right_side)[:-1]


def _prior_variances(coefficients: _ValueBySet, n_players: int, error: float) -> _ValueBySet:
    """The prior variances of the lasso's own parities, and of the heaviest sets of each order."""
    player_weights = _player_weights(coefficients, n_players, error)
    priors = defaultdict(
        float, {members: _OWN_PRIOR_SHARE * value**2 for members, value in coefficients.items() if value}
    )
    set_weights: _ValueBySet = {(player,): weight for player, weight in enumerate(player_weights.tolist())}
    for order, share in enumerate(_PRIOR_SHARE_BY_ORDER[:n_players], start=1):
        if order > 1:
            set_weights = _heaviest_extensions(set_weights, player_weights)
        total = sum(set_weights.values())
        for members, weight in set_weights.items():
            priors[members] += share * error * weight / total
    return priors


def _player_weights(coefficients: _ValueBySet, n_players: int, error: float) -> Floats:
    """Weights that sum to 1. A player's influence is the sum of the squared coefficients of the sets that it is in."""
    influences = np.zeros(n_players)
    for members, value in coefficients.items():
        influences[list(members)] += value**2
    floored = influences + _INFLUENCE_FLOOR_SHARE * influences.mean() + _ERROR_FLOOR_SHARE * error
    weights = floored**_INFLUENCE_EXPONENT
    return weights / weights.sum()


def _heaviest_extensions(set_weights: _ValueBySet, player_weights: Floats) -> _ValueBySet:
    """The heaviest sets of one more player. A set's weight is the product of its players' weights."""
    n_players = len(player_weights)
    parents = sorted(set_weights, key=set_weights.__getitem__, reverse=True)[:_MAX_PARENTS]
    weights = np.outer([set_weights[members] for members in parents], player_weights)
    np.put_along_axis(weights, np.array(parents), 0, axis=1)  # A parent's own members do not extend it.
    heaviest = np.argsort(-weights, axis=None)[: min(np.count_nonzero(weights), _MAX_EXTENSIONS)]
    return {
        tuple(sorted((*parents[index // n_players], index % n_players))): weight
        for index, weight in zip(heaviest.tolist(), weights.flat[heaviest].tolist(), strict=True)
    }
