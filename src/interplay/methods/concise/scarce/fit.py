"""The rows that follow a surrogate.

They are fitted to its mean on many masks, which cost nothing. So the interactions that get no row do not disturb those
that do, and small effects come shrunk. But a surrogate can take noise for interactions, and be sure of them. So a row's
evidence and its interval come from the masks that were really scored, as they would for least squares on those.
"""

from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from interplay.core.subsets import Floats, Masks, to_keys
from interplay.methods.concise.scarce.surrogate import Surrogate, with_ends_in_reach
from interplay.methods.concise.short.choice import is_tame, with_direct_singles
from interplay.methods.concise.short.data import Data
from interplay.methods.concise.short.evidence import Evidence, ShortFit, finished, without_doubtful_terms
from interplay.methods.concise.short.regression import Fit, fit_curved, fit_straight, refit, side_by_side, weighted_gram
from interplay.methods.concise.short.rows import Rows
from interplay.methods.concise.short.selection import EXACT_MISFIT, Candidates
from interplay.methods.concise.terms import Term
from interplay.methods.sampling.design import PairStreams, spread_pairs
from interplay.methods.sampling.intervals import Z_95, t_95
from interplay.methods.sampling.sample import Sample

# The surrogate is read on this many pairs of masks, or this many for each player, mostly uniformly random ones.
_READ_PAIRS = 192
_READ_PAIRS_PER_PLAYER = 4
_READ_MIDDLE_SHARE = 0.85
# This share of their weight is spread evenly over the sizes.
_EVEN_SHARE = 0.02
# Pairs are sought among this many of the most relevant players, and wider terms among this many.
_PAIRED_PLAYERS = 12
_GROUPED_PLAYERS = 6
# Each further player in a term must multiply its gain by this much, which settles close calls for the simpler one.
_ORDER_PREMIUM = 1.15
# The evidence of this many of the best candidates is weighed at each step.
_N_WEIGHED = 8
# A term must explain this share of the variance, and this share of what is still unexplained.
_MIN_GAIN = 0.001
_MIN_GAIN_SHARE = 0.04
# A curve needs this z-score, and this many players.
_CURVE_Z_SCORE = 2.5
_MIN_CURVE_PLAYERS = 6
# One player with more than this share of the sum's variance splits the masks in two, and leaves the curve between open.
_MAX_LEADING_SHARE = 0.8
# No mask's residual is taken to show less than this share of its variance.
_MIN_FREE_SHARE = 0.1
# There is no curve if this many terms gain this share of what a curve alone does.
_RIVAL_TERMS = 2
_RIVAL_SHARE = 0.7
_FIRST_STEPS = 6
_STEPS = 3
# An exact fit is believed if this many masks are left over for each of its interactions and once more, and this many
# tell each of them from a constant.
_SPARE_MASKS_PER_TERM = 6
_MIN_SUPPORT = 4
# Its effects are known to this share of the scores' deviation.
_ROUNDING = 1e-7


def scarce_fit(sample: Sample, max_rows: int, has_sum: bool, needs_evidence: bool = True) -> ShortFit:
    """Fit a few rows to a few masks.

    Args:
        sample: Distinct masks from the full and the empty one. They need not come in pairs.
        max_rows: The most interactions, with the curve counting as one. Without `has_sum`, the most terms.
        has_sum: Whether any number of single effects, and a curve, may be fitted.
        needs_evidence: False lists whatever terms follow the surrogate best.
    """
    in_reach = with_ends_in_reach(sample)
    first_step = in_reach.baseline - sample.baseline
    if not np.ptp(in_reach.scores):
        return ShortFit({}, {}, {}, first_step=first_step)
    n_players = sample.masks.shape[1]
    surrogate = Surrogate(in_reach)
    candidates = _candidates(surrogate.relevances, has_sum)
    exact = _exact_fit(sample, candidates, max_rows, has_sum)
    if exact is not None:
        return exact

    data = Data(_completed(in_reach, surrogate), np.arange(n_players), has_sum, even_share=_EVEN_SHARE)
    search = _Search(data, sample, candidates, needs_evidence)
    fit = finished(*without_doubtful_terms(search.best_fit(max_rows), search.weigh))
    return replace(fit, first_step=fit.first_step + first_step)


def _completed(sample: Sample, surrogate: Surrogate) -> Sample:
    """The sample, followed by many more masks with the surrogate's scores."""
    unscored = _masks_to_read(sample.masks.shape[1])
    unscored = unscored[~np.isin(to_keys(unscored), to_keys(sample.masks))]
    scores = np.append(sample.scores, surrogate.predict(unscored))
    return Sample(np.vstack([sample.masks, unscored]), scores, is_table=True)


@lru_cache(maxsize=16)
def _masks_to_read(n_players: int) -> Masks:
    n_pairs = min(max(_READ_PAIRS, _READ_PAIRS_PER_PLAYER * n_players), 2 ** (n_players - 1))
    return PairStreams(n_players, np.random.default_rng(0)).take(
        0, spread_pairs(n_players, n_pairs, _READ_MIDDLE_SHARE)
    )


def _candidates(relevances: Floats, has_sum: bool) -> list[Term]:
    ranking = np.argsort(-relevances, kind="stable").tolist()
    sets = list(combinations(sorted(ranking[:_PAIRED_PLAYERS]), 2))
    for order in range(3, _GROUPED_PLAYERS + 1):
        sets += combinations(sorted(ranking[:_GROUPED_PLAYERS]), order)
    singles = [] if has_sum else [Term(False, (player,)) for player in ranking]
    return singles + [Term(is_or, members) for members in sets for is_or in (False, True)]


def _exact_fit(sample: Sample, candidates: list[Term], max_rows: int, has_sum: bool) -> ShortFit | None:
    """A game that is a few terms and nothing else gets them to the last digit."""
    n_masks, n_players = sample.masks.shape
    if sample.noise_variance:
        return None
    data = Data(Sample(sample.masks, sample.scores, is_table=True), np.arange(n_players), has_sum, is_additive=True)
    n_affordable = (n_masks - len(data.loadings)) // _SPARE_MASKS_PER_TERM - 1
    if n_affordable < 0:
        return None
    terms, misfit = Candidates(fit_straight(data, []), candidates).greedy(min(max_rows, n_affordable))
    n_on = data.indicators(terms).sum(1)
    if misfit > _ROUNDING**0.5 or (np.minimum(n_on, n_masks - n_on) < _MIN_SUPPORT).any():
        return None
    fit = fit_straight(data, terms)
    if fit.misfit > EXACT_MISFIT:
        return None
    return finished(*without_doubtful_terms(fit, _taken_as_exact))


def _taken_as_exact(rows: Rows) -> Evidence:
    half_widths = np.full(len(rows.effects), _ROUNDING)
    return Evidence(half_widths, np.abs(rows.effects) / _ROUNDING, _needed_z_scores(rows.fit.data, rows.terms))


def _needed_z_scores(data: Data, terms: list[Term]) -> Floats:
    return np.sqrt(data.chance_thresholds[[len(term.members) for term in terms]])


class _Search:
    """Forward selection among the candidates that have evidence."""

    def __init__(self, data: Data, scored: Sample, candidates: list[Term], needs_evidence: bool) -> None:
        self._data = data
        # The ends are left out of the evidence: they lie far from the other masks, and often score unlike them.
        self._scored = slice(2, len(scored.scores))
        self._noise_variance = scored.noise_variance / data.scale / data.scale
        self._candidates = candidates
        self._needs_evidence = needs_evidence
        self._indicators = data.indicators(candidates).astype(float)
        self._shares_on = self._indicators @ data.weights
        self._premiums = _ORDER_PREMIUM ** np.array([len(term.members) for term in candidates])
        self._needed = _needed_z_scores(data, candidates) if needs_evidence else np.zeros(len(candidates))

    def weigh(self, rows: Rows) -> Evidence:
        if not self._needs_evidence:
            return _taken_as_exact(rows)
        half_widths, z_scores = self._tested(rows.fit, rows.columns, rows.gradients, rows.effects)
        return Evidence(half_widths, z_scores, _needed_z_scores(self._data, rows.terms))

    def best_fit(self, max_rows: int) -> Fit:
        """A curve also imitates an AND or an OR of the strongest players, so terms that rival it take its place."""
        linear = fit_straight(self._data, [])
        rivals = self._with_terms(linear, min(_RIVAL_TERMS, max_rows))
        curve_alone = self._with_curve(linear)
        curve_gain = 0 if curve_alone is None else linear.misfit - curve_alone.misfit
        if curve_alone is not None and linear.misfit - rivals.misfit < _RIVAL_SHARE * curve_gain:
            curved = self._with_terms(curve_alone, max_rows - 1)
            return curved if is_tame(curved) else curve_alone
        return self._with_terms(rivals, max_rows)

    def _tested(self, fit: Fit, all_columns: Floats, gradients: Floats, effects: Floats) -> tuple[Floats, Floats]:
        """The half-widths and z-scores of some effects, by least squares on the real scores.

        Where that gives another effect, the interval holds its interval too, and the smaller effect counts.

        Args:
            fit: The fit whose residuals are regressed.
            all_columns: The fit's own, and perhaps more.
            gradients: Shape (effects, columns): how each effect changes with each column's coefficient.
            effects: What they are in the fit.
        """
        columns = all_columns[self._scored]
        n_masks = len(columns)
        gram = columns.T @ columns + _ROUNDING * np.eye(columns.shape[1])
        gram[: len(fit.penalty), : len(fit.penalty)] += n_masks * fit.penalty
        directions = np.linalg.solve(gram, columns.T)
        leverages = np.einsum("mp,pm->m", columns, directions)
        changes = directions @ fit.residuals[self._scored]
        residuals = fit.residuals[self._scored] - columns @ changes
        n_free = max(n_masks - leverages.sum(), 1)
        squared_sensitivities = (gradients @ directions) ** 2
        # Scores may vary more in some masks than in others. A few residuals can be small by luck, so all set a floor.
        robust = squared_sensitivities @ (residuals**2 / np.maximum(1 - leverages, _MIN_FREE_SHARE))
        typical = squared_sensitivities.sum(1) * max(residuals @ residuals / n_free, self._noise_variance)
        half_widths = t_95(n_free) * np.sqrt(np.maximum(robust, typical)) + _ROUNDING
        shifts = gradients @ changes
        sizes = np.minimum(np.abs(effects), np.sign(effects) * (effects + shifts))
        return half_widths + np.abs(shifts), Z_95 * np.maximum(sizes, 0) / half_widths

    def _z_score_of_adding(self, fit: Fit, column: Floats, effect: float) -> float:
        columns = side_by_side(fit.tangent, fit.indicators, column[:, None])
        added = replace(fit, residuals=fit.residuals - effect * column)
        _, z_scores = self._tested(added, columns, np.eye(columns.shape[1])[-1:], np.array([effect]))
        return float(z_scores[0])

    def _with_curve(self, straight: Fit) -> Fit | None:
        """A curve over the sum, if what it changes has evidence."""
        data = self._data
        if not data.has_sum or data.n_players < _MIN_CURVE_PLAYERS:
            return None
        curved = fit_curved(straight, [], _FIRST_STEPS)
        if curved is None or not is_tame(curved):
            return None
        if (curved.weights**2).max() > _MAX_LEADING_SHARE * (curved.weights**2).sum():
            return None
        z_score = self._z_score_of_adding(straight, straight.residuals - curved.residuals, 1.0)
        return curved if straight.misfit - curved.misfit > _MIN_GAIN and z_score > _CURVE_Z_SCORE else None

    def _with_terms(self, fit: Fit, max_terms: int) -> Fit:
        terms = list(fit.terms)
        while len(terms) < max_terms and (term := self._next_term(fit)) is not None:
            terms.append(term)
            fit = refit(fit, with_direct_singles(fit, terms), _STEPS)
        return fit

    def _next_term(self, fit: Fit) -> Term | None:
        weights = self._data.weights
        columns = side_by_side(fit.tangent, fit.indicators)
        overlaps = self._indicators @ (columns * weights[:, None])
        coefficients = np.linalg.solve(weighted_gram(columns, weights) + fit.penalty, overlaps.T).T
        variances = np.maximum(self._shares_on - (coefficients * overlaps).sum(1), _ROUNDING)
        weighted_residuals = weights * fit.residuals
        moments = self._indicators @ weighted_residuals - coefficients @ (weighted_residuals @ columns)
        gains = moments**2 / variances
        best = np.argsort(-gains / self._premiums, kind="stable")[:_N_WEIGHED]
        for index in best[gains[best] > max(_MIN_GAIN, _MIN_GAIN_SHARE * fit.misfit)].tolist():
            z_score = self._z_score_of_adding(fit, self._indicators[index], moments[index] / variances[index])
            if z_score >= self._needed[index] and self._candidates[index] not in fit.terms:
                return self._candidates[index]
        return None
