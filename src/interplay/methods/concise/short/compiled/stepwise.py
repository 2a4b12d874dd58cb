"""Stepwise regression on a Gram matrix: add, drop or swap one candidate at a time, while that lowers the cost.

The cost is the logarithm of the misfit, plus a price for each chosen candidate.
"""

import math

import numpy as np

from interplay._utils.numba import inner_kernel, kernel
from interplay.core.subsets import Floats, Integers, Masks

_MIN_STEP_GAIN = 1e-4
# Rounding could make the steps go round in a circle, so there are at most this many for each candidate.
_MAX_STEPS_PER_CANDIDATE = 2


def stepwise(
    gram: Floats,
    prices: Floats,
    needs_row: Masks,
    *,
    n_chosen: int,
    max_rows: int,
    floor: float,
    min_variance: float,
    jitter: float,
) -> tuple[list[int], float]:
    """The chosen candidates and their misfit.

    Args:
        gram: That of the candidates, followed by the scores.
        prices: One for each candidate.
        needs_row: The candidates that count toward `max_rows`.
        n_chosen: This many of the first candidates are chosen at the start.
        max_rows: The most that may be chosen in the end.
        floor: Added to each misfit.
        min_variance: A candidate with no more variance than this, given the chosen ones, cannot enter.
        jitter: Added to the diagonal, since those at the start may depend on each other.
    """
    chosen = np.arange(len(gram))
    # The place of the scores stands for nobody, who has no price and takes no row.
    factors = np.ones(len(gram))
    factors[:-1] = np.exp(prices)
    n_rows = np.zeros(len(gram), np.int64)
    n_rows[:-1] = needs_row
    room = np.empty(gram.shape), np.empty((4, len(gram)))
    n_chosen, misfit = _steps(gram, factors, n_rows, chosen, n_chosen, max_rows, floor, min_variance, jitter, *room)
    return chosen[:n_chosen].tolist(), misfit


@kernel
def _steps(
    gram: Floats,
    factors: Floats,
    n_rows: Integers,
    chosen: Integers,
    n_chosen: int,
    max_rows: int,
    floor: float,
    min_variance: float,
    jitter: float,
    coefficients: Floats,
    vectors: Floats,
) -> tuple[int, float]:
    nobody = len(gram) - 1
    # What the chosen leave of each candidate's variance and of its moment with the scores.
    variances = vectors[0]
    moments = vectors[1]
    inverse_diagonal = vectors[2]
    entry_factors = vectors[3]
    n_regressed = 0
    misfit = 0.0
    for _ in range(_MAX_STEPS_PER_CANDIDATE * nobody + 1):
        if not n_regressed:
            for index in range(len(gram)):
                variances[index] = gram[index, index]
                moments[index] = gram[nobody, index]
                entry_factors[index] = factors[index]
        for place in range(n_regressed, n_chosen):
            _regress_out(gram, chosen, place, jitter, coefficients, variances, moments, inverse_diagonal)
            entry_factors[chosen[place]] = np.inf
        n_regressed = n_chosen
        misfit = max(variances[nobody], 0.0)
        n_spare_rows = max_rows
        for place in range(n_chosen):
            n_spare_rows -= n_rows[chosen[place]]

        lowest = np.inf
        leaving = n_chosen
        entering = nobody
        chosen[n_chosen] = nobody
        for place in range(n_chosen + 1):
            n_affordable = max(n_spare_rows, -1) + n_rows[chosen[place]]
            # What a term alone explains, of the candidates and of the scores, comes back when it leaves.
            scale = 1 / abs(inverse_diagonal[place]) if place < n_chosen else 0.0
            own = coefficients[place] if place < n_chosen else variances
            misfit_without = variances[nobody] + scale * own[nobody] * own[nobody]
            refund = 1 / factors[chosen[place]]
            for index in range(len(gram)):
                if n_rows[index] > n_affordable:
                    continue
                variance = variances[index] + scale * own[index] * own[index]
                moment = moments[index] + scale * own[index] * own[nobody]
                gain = moment * moment / variance if variance > min_variance and index < nobody else 0.0
                cost = (max(misfit_without - gain, 0.0) + floor) * entry_factors[index] * refund
                if cost < lowest:
                    lowest = cost
                    leaving = place
                    entering = index
        if lowest > (misfit + floor) * math.exp(-_MIN_STEP_GAIN) and n_spare_rows >= 0:
            break
        if leaving < n_chosen:
            n_chosen -= 1
            for place in range(leaving, n_chosen):
                chosen[place] = chosen[place + 1]
            n_regressed = 0  # Undoing a step would pile up rounding errors, so the others are regressed out anew.
        if entering < nobody:
            chosen[n_chosen] = entering
            n_chosen += 1
    return n_chosen, misfit


@inner_kernel
def _regress_out(
    gram: Floats,
    chosen: Integers,
    place: int,
    jitter: float,
    coefficients: Floats,
    variances: Floats,
    moments: Floats,
    inverse_diagonal: Floats,
) -> None:
    """Extend the regression of everything on the chosen before `place` by the one there."""
    new = chosen[place]
    row = coefficients[place]
    for index in range(len(gram)):
        row[index] = gram[new, index]
    for earlier in range(place):
        overlap = gram[new, chosen[earlier]]
        for index in range(len(gram)):
            row[index] -= overlap * coefficients[earlier, index]
    inverse_pivot = 1 / (max(row[new], 0.0) + jitter)
    moment = row[len(gram) - 1]
    for index in range(len(gram)):
        coefficient = row[index] * inverse_pivot
        variances[index] -= coefficient * row[index]
        moments[index] -= coefficient * moment
        row[index] = coefficient
    for earlier in range(place):
        share = coefficients[earlier, new]
        inverse_diagonal[earlier] += share * share * inverse_pivot
        for index in range(len(gram)):
            coefficients[earlier, index] -= share * row[index]
    inverse_diagonal[place] = inverse_pivot
