"""Penalised least squares over candidate terms, under the constraint that the effects sum to the total.

The penalty is the elastic net (Zou and Hastie, 2005). The solver is an active-set method in the manner of feature-sign
search (Lee, Battle, Raina and Ng, 2007): with the signs of the effects fixed, the L1 penalty is linear, so one linear
system gives the optimum. A Lagrange multiplier enforces the constraint.
"""

from dataclasses import dataclass

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.concise.lasso.candidates import ENTRY_RATIO, Candidates

# Keeps the equations solvable when terms are linearly dependent, as a, b, a AND b and a OR b are.
_TINY_RIDGE = 1e-11
# The most searches for new candidates in one fit, unless the caller says otherwise.
_MAX_SEARCHES = 20
# A search adds up to this many candidates, plus one for every two terms of the fit.
_NEW_CANDIDATES = 24
# A step of the solver lets in up to this many terms, plus one for every three terms of the fit.
_NEW_TERMS = 4
# A step has to lower the objective by this share, or the solver stops.
_MIN_RELATIVE_GAIN = 1e-9
# A line search solves once for each term that it drops. A fit of this many terms would not notice the gain.
_MAX_TERMS_FOR_LINE_SEARCH = 150


@dataclass(frozen=True)
class Fit:
    """Some candidate terms and their effects."""

    chosen: Integers  # Indices into `Candidates.terms`.
    effects: Floats
    multiplier: float = 0.0  # The Lagrange multiplier of the constraint that the effects sum to the total.


def kkt_matrix(candidates: Candidates, chosen: Integers, ridge: Floats | float) -> Floats:
    """The matrix [[gram + diag(ridge), 1], [1, 0]]: the normal equations, bordered by the sum constraint."""
    size = len(chosen) + 1
    matrix = np.empty((size, size))
    matrix[:-1, :-1] = candidates.gram[chosen].take(chosen, axis=1)
    matrix[-1] = 1
    matrix[:, -1] = 1
    matrix[-1, -1] = 0
    gram_diagonal = matrix.ravel()[: -1 : size + 1]
    gram_diagonal += ridge + _TINY_RIDGE
    return matrix


def least_squares(
    candidates: Candidates, chosen: Integers, ridge: Floats | float, signed_l1: Floats | float = 0.0
) -> Fit:
    """Minimise misfit/2 + Σ ridge·effect²/2 + Σ signed_l1·effect over the chosen terms, under the sum constraint."""
    right_side = np.concatenate([candidates.moments[chosen] - signed_l1, [candidates.total]])
    solution = np.linalg.solve(kkt_matrix(candidates, chosen, ridge), right_side)
    return Fit(chosen, effects=solution[:-1], multiplier=solution[-1])


def elastic_net(
    candidates: Candidates,
    l1: Floats,
    l2: Floats,
    may_interact: Masks,
    start: Fit | None = None,
    max_searches: int = _MAX_SEARCHES,
) -> Fit:
    """Minimise misfit/2 + Σ l1·|effect| + Σ l2·effect²/2, in turns with searching for more candidates.

    Args:
        candidates: The terms to choose from. Those that the searches find are added to it.
        l1: The L1 penalty of each order. Infinity rules an order out.
        l2: The L2 penalty of each order.
        may_interact: The players that may be in a term of two or more.
        start: A fit to start from.
        max_searches: The most times to search for candidates.
    """
    fit = _best_single(candidates) if start is None else start
    for searches_left in range(max_searches, -1, -1):
        l1_of_term = l1[candidates.orders]
        if not may_interact.all():
            l1_of_term[_forbidden_terms(candidates, may_interact)] = np.inf
        fit = _solve_active_set(candidates, l1_of_term, l2[candidates.orders], fit)
        if searches_left == 0:
            break
        max_new = _NEW_CANDIDATES + len(fit.chosen) // 2
        n_added = candidates.grow(fit.chosen, fit.effects, fit.multiplier, l1, may_interact, max_new)
        if n_added == 0:
            break
    return fit


def _best_single(candidates: Candidates) -> Fit:
    """A first fit that meets the constraint: the player that covaries most with the scores takes the whole total."""
    covariances = candidates.moments[: candidates.n_players] - candidates.scores.mean() / 2
    return Fit(np.argmax(np.abs(covariances), keepdims=True), np.array([candidates.total]))


def _forbidden_terms(candidates: Candidates, may_interact: Masks) -> Integers:
    """The interactions that hold a player who may not interact."""
    return np.flatnonzero(
        [len(members) > 1 and not may_interact[list(members)].all() for _, members in candidates.terms]
    )


def _solve_active_set(candidates: Candidates, l1: Floats, l2: Floats, fit: Fit) -> Fit:
    """Solve the elastic net over the present candidates, from `fit`. Here the penalties are given for each term."""
    fit = _descend(candidates, l1, l2, fit, new=fit.chosen[:0], new_signs=np.zeros(0), line_search=False)
    objective = _objective(candidates, l1, l2, fit)
    while True:
        # At the optimum, no term outside the fit has a slope larger in size than its L1 penalty.
        slopes = candidates.moments - fit.effects @ candidates.gram[fit.chosen] - fit.multiplier
        ratios = np.abs(slopes) / l1
        ratios[fit.chosen] = 0
        n_new = min(np.count_nonzero(ratios > ENTRY_RATIO), _NEW_TERMS + len(fit.chosen) // 3)
        if n_new == 0:
            return fit
        new = np.argsort(-ratios)[:n_new]
        new_signs = np.sign(slopes[new])

        # The quick descent may overshoot. Only then is the line search worth its cost.
        required = objective * (1 - _MIN_RELATIVE_GAIN)
        trial = _descend(candidates, l1, l2, fit, new, new_signs, line_search=False)
        objective = _objective(candidates, l1, l2, trial)
        improved = objective < required
        if not improved and len(fit.chosen) < _MAX_TERMS_FOR_LINE_SEARCH:
            trial = _descend(candidates, l1, l2, fit, new, new_signs, line_search=True)
            objective = _objective(candidates, l1, l2, trial)
            improved = objective < required
        if not improved:
            return fit
        fit = trial


def _objective(candidates: Candidates, l1: Floats, l2: Floats, fit: Fit) -> float:
    sizes = np.abs(fit.effects)
    penalty = float(sizes @ (l1[fit.chosen] + l2[fit.chosen] * sizes / 2))
    return candidates.misfit(fit.chosen, fit.effects) / 2 + penalty


def _descend(
    candidates: Candidates, l1: Floats, l2: Floats, fit: Fit, new: Integers, new_signs: Floats, line_search: bool
) -> Fit:
    """Add terms to a fit, solve with all signs fixed, and drop terms until no effect contradicts its sign.

    All effects that cross zero are dropped at once. With `line_search`, the fit instead moves towards the solution only
    until the first effect reaches zero, and drops that one.
    """
    chosen = np.concatenate([fit.chosen, new])
    effects = np.concatenate([fit.effects, np.zeros(len(new))])
    signs = np.concatenate([np.copysign(1.0, fit.effects), new_signs])
    while True:
        solution = least_squares(candidates, chosen, l2[chosen], l1[chosen] * signs)
        crossed = solution.effects * signs < 0
        if not crossed.any() or len(chosen) == 1:
            return solution
        if line_search or crossed.all():
            # For each effect, the share of the way to the solution at which it reaches zero.
            steps = np.divide(effects, effects - solution.effects, out=np.full(len(chosen), np.inf), where=crossed)
            effects = effects + steps.min() * (solution.effects - effects)
            stays = np.arange(len(chosen)) != steps.argmin()
        else:
            stays = ~crossed
        chosen = chosen[stays]
        effects = effects[stays]
        signs = signs[stays]
