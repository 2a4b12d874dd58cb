"""Two ways to choose among candidate terms, given everything else in a fit.

Greedy selection finds the terms of a game that really has only a few. In a real model many sets of terms fit about
equally well, and greedy selection then takes another for every sample and every slightly different input. An elastic
net (Zou and Hastie, 2005) is convex, so its choice changes little.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Integers
from interplay.methods.concise.short.regression import JITTER, Fit
from interplay.methods.concise.terms import Term

# A term must lower the misfit by at least this share, however many masks there are.
MIN_GAIN = 0.015
# Misfits count as if they were larger by this much: rounding, or what a spline cannot follow of a true curve.
EXACT_MISFIT = 1e-9
CURVE_MISFIT = 2e-3
# A candidate with less variance than this, given the rest of the fit, depends on the rest.
_MIN_VARIANCE = 1e-9
# From this misfit on, so little variance cannot matter to the choice. The least is then the next number.
_COARSE_MISFIT = 0.01
_MIN_COARSE_VARIANCE = 1e-5
_JITTER_SHARE = 0.01
_EQUAL_SHARES = 1e-4

# The elastic net's L1 penalty on a pair's correlation: this share of the residuals' deviation, and at least this many
# standard errors. Without a sum, single players compete for the same few rows, so the share is larger.
_L1_SHARE = 0.03
_L1_SHARE_WITHOUT_SUM = 0.08
_L1_STANDARD_ERRORS = 1.5
# It grows by these factors with each order, up to the last. That settles close calls for the simpler term, and a
# sample has more close calls than a table.
_TABLE_L1_GROWTH = 1.6
_TABLE_L1_GROWTH_WITHOUT_SUM = 2.0
_SAMPLE_L1_GROWTH = 3.0
_LAST_GROWING_ORDER = 5
# The L2 penalty makes rivals share an effect, and not take turns.
_L2_SHARE = 0.25
# A term is chosen only if it leads the penalty by this many standard errors.
_MIN_LEAD = 2.0
# A term is major if it explains this share of the variance.
_MAJOR_SHARE = 0.002
# The deviation of a pair's indicator that single players cannot explain.
_PAIR_DEVIATION = 0.25
_ENTERING_TERMS = 4


class Ranking(NamedTuple):
    """The elastic net's terms, the most important first, with the sizes of their effects.

    The first `n_clear` lead the penalty clearly, and the first `n_major` explain a noticeable share of the variance.
    """

    terms: list[Term]
    sizes: Floats
    n_clear: int
    n_major: int


class Choice(NamedTuple):
    """The terms of greedy selection, and about what their misfit will be."""

    terms: list[Term]
    misfit: float


class Candidates:
    """Candidate terms, with the sum and the curve of a fit regressed out of them and out of the scores."""

    def __init__(self, fit: Fit, terms: Sequence[Term]) -> None:
        data = fit.data
        self.fit = fit
        self.terms = list(terms)
        self.orders = np.array([len(term.members) for term in terms], np.int64)
        # Beside a sum, a single player's own term is merged into its row, so it takes no room.
        self.needs_row = (self.orders > 1) | (not data.has_sum)

        n_tangent = fit.n_tangent
        is_coarse = fit.misfit >= _COARSE_MISFIT
        self._min_variance = _MIN_COARSE_VARIANCE if is_coarse else _MIN_VARIANCE
        scores = fit.residuals + fit.indicators @ fit.effects
        gram = data.gram(terms, scores, None if fit.curve is None else fit.tangent)
        tangent_gram = gram[:n_tangent, :n_tangent] + fit.penalty[:n_tangent, :n_tangent]
        tangent_gram += _JITTER_SHARE * _MIN_VARIANCE * np.eye(n_tangent)
        cross = gram[:n_tangent, n_tangent:]
        # The last row and column are those of the scores.
        self._gram = gram[n_tangent:, n_tangent:] - cross.T @ np.linalg.solve(tangent_gram, cross)

    def elastic_net(self) -> Ranking:
        from interplay.methods.concise.short.compiled.active_set import lasso_minimum

        data = self.fit.data
        misfit = self.fit.misfit
        error = np.sqrt(misfit * data.chance_factor)
        deviations = np.sqrt(np.maximum(self._gram.diagonal()[:-1], self._min_variance))
        table_growth = _TABLE_L1_GROWTH if data.has_sum else _TABLE_L1_GROWTH_WITHOUT_SUM
        growth = _SAMPLE_L1_GROWTH if data.sampling_factor else table_growth
        l1_share = _L1_SHARE if data.has_sum else _L1_SHARE_WITHOUT_SUM
        pair_l1 = max(l1_share * np.sqrt(misfit), _L1_STANDARD_ERRORS * error)
        l1 = pair_l1 * deviations
        l1 *= growth ** (np.clip(self.orders, 2 if data.has_sum else 1, _LAST_GROWING_ORDER) - 2.0)

        ridged = self._gram[:-1, :-1] + np.diag(_L2_SHARE * deviations**2)
        effects = lasso_minimum(ridged, self._gram[-1, :-1], l1, _ENTERING_TERMS)

        merged: dict[Term, float] = {}
        deviation_of: dict[Term, float] = {}
        for index in np.flatnonzero((effects != 0) & self.needs_row).tolist():
            is_or, members = self.terms[index]
            is_pair = len(members) == 2 and data.has_sum  # Its kind is settled later, so its AND and OR count as one.
            term = Term(is_or and not is_pair, members)
            merged[term] = merged.get(term, 0) + (-effects[index] if is_or and is_pair else effects[index])
            deviation_of[term] = _PAIR_DEVIATION if is_pair else deviations[index]
        ranked = sorted(filter(merged.get, merged), key=lambda term: -abs(merged[term]) * deviation_of[term])
        sizes = np.abs([merged[term] for term in ranked])
        importances = sizes * [deviation_of[term] for term in ranked]
        n_clear = int((importances > _MIN_LEAD * np.sqrt(misfit * data.sampling_factor)).sum())
        unshrunk = (1 + _L2_SHARE) * importances + pair_l1
        return Ranking(ranked, sizes * unshrunk / importances, n_clear, int((unshrunk**2 > _MAJOR_SHARE).sum()))

    def greedy(self, max_rows: int, from_nothing: bool = False) -> Choice:
        """From the fit's terms, add, drop or swap one at a time, for as long as that lowers the cost."""
        from interplay.methods.concise.short.compiled.stepwise import stepwise

        chosen, misfit = stepwise(
            self._gram,
            term_costs(self.fit, self.orders),
            self.needs_row,
            n_chosen=0 if from_nothing else len(self.fit.terms),
            max_rows=max_rows,
            floor=EXACT_MISFIT if self.fit.curve is None else CURVE_MISFIT,
            min_variance=self._min_variance,
            jitter=JITTER,
        )
        return Choice([self.terms[index] for index in chosen], misfit)

    def shorter_equivalent(self) -> list[Term] | None:
        """For an exact fit, its terms with two or more of them replaced by one candidate, if that can be done.

        A candidate that is a combination of the fit's terms can take over from all that it holds in equal proportion.
        """
        n_terms = len(self.fit.terms)
        rows = self._gram[:n_terms]
        coefficients = np.linalg.solve(rows[:, :n_terms] + JITTER * np.eye(n_terms), rows)
        variances = self._gram.diagonal() - (coefficients * rows).sum(0)
        for index in np.flatnonzero(variances[:-1] < _MIN_VARIANCE)[n_terms:].tolist():
            shares = coefficients[:, index] / coefficients[:, -1]
            for share in shares[np.abs(shares) > _EQUAL_SHARES]:
                is_replaced = np.abs(shares - share) < _EQUAL_SHARES * abs(share)
                if is_replaced.sum() > 1:
                    return [*compress(self.fit.terms, ~is_replaced), self.terms[index]]
        return None


def term_costs(fit: Fit, orders: Integers) -> Floats:
    """By how much a term of each order must lower the logarithm of the misfit."""
    data = fit.data
    return np.maximum(MIN_GAIN, data.chance_thresholds[orders] * data.chance_factor)
