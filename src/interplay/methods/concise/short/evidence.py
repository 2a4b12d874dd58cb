"""Keep only the rows that have evidence, and state them in the scores' own units.

A row has evidence if chance alone would not produce it among all the candidates that it was picked from, and if its
95 % interval excludes 0.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.concise.short.choice import FINAL_STEPS, choose_fit, stable_fit
from interplay.methods.concise.short.data import Data
from interplay.methods.concise.short.rank import min_interactions
from interplay.methods.concise.short.regression import FORBIDDEN, FREE, JITTER, SHRUNK, Fit, refit
from interplay.methods.concise.short.rows import Rows, rows_of, shape_of
from interplay.methods.concise.short.selection import EXACT_MISFIT
from interplay.methods.concise.terms import Term, TermEffects, renumbered
from interplay.methods.sampling import intervals
from interplay.methods.sampling.sample import Sample
from interplay.results.curve import Curve

# An effect under this share of the largest is rounding, and one under the next share is not worth a row.
_ROUNDING_SHARE = 1e-6
_MIN_EFFECT_SHARE = 0.002
# Beside a curve, an interaction must explain this share of the variance, or it may only mend the spline.
_MIN_GAIN_BESIDE_CURVE = 5e-4
# A term of more players than this is rare if fewer masks than the next number tell it from a constant. One term of all
# players can make any fit add up, so only a fit without a curve, and with at most this misfit, is evidence for it.
_MAX_COMMON_ORDER = 5
_MIN_SUPPORT = 8
_MISFIT_PROVING_RARE_TERM = 0.01
# Single effects that have no evidence alone stay in the fit if their χ² is this many standard errors above its mean.
_FAINT_STANDARD_ERRORS = 3
# A fit is made to pass through the empty and the full mask if that adds no more misfit than the sum of: what one
# standard error would, this share of a table's misfit, and what a spline cannot follow of a true curve.
_TABLE_PIN_SHARE = 0.03
_CURVE_PIN_MISFIT = 2e-4
# A result stores a curve by this many points between two knots.
_POINTS_PER_KNOT = 6


@dataclass(frozen=True)
class ShortFit:
    """What a result lists. Terms refer to all of the game's players.

    Attributes:
        proven: The terms with evidence, which may have a row each.
        half_widths: Those of their intervals.
        faint: Single effects with evidence only as a whole.
        curve: The bend, if there is one.
        first_step: What the fit misses between the empty mask and all others.
        n_parameters: How many numbers were fitted.
        is_plain: Whether the scores are no exact sum of a few terms, and the stable choice of terms beat its rivals.
    """

    proven: TermEffects
    half_widths: TermEffects
    faint: TermEffects
    curve: Curve | None = None
    first_step: float = 0.0
    n_parameters: int = 0
    is_plain: bool = False


class Evidence(NamedTuple):
    """For each row: its interval's half-width, its z-score against chance, and the z-score that it needs."""

    half_widths: Floats
    z_scores: Floats
    needed: Floats


def short_fit(
    sample: Sample,
    players: Integers,
    max_rows: int,
    has_sum: bool,
    may_interact: bool = True,
    may_bend: bool = True,
    slopes: Floats | None = None,
    *,
    table: Floats | None = None,
    is_plain: bool = False,
) -> ShortFit:
    """Fit a few rows to a sample.

    Args:
        sample: The scored masks.
        players: Those that may matter.
        max_rows: The most interactions, with the curve counting as one. Without `has_sum`, the most terms.
        has_sum: Whether any number of single effects, and a curve, may be fitted.
        may_interact: False for a model that is known to have no interaction.
        may_bend: False for one that is known to have no curve.
        slopes: A guess at each player's effect, from gradients.
        table: The scores of all masks, if they are known.
        is_plain: Whether a fit of like scores `is_plain`, so that the stable choice needs no rivals.
    """
    if not len(players) or not np.ptp(sample.scores):
        return ShortFit({}, {}, {})
    n_needed = 0 if table is None or is_plain else min_interactions(table)
    data = Data(sample, players, has_sum, slopes, not may_interact and not may_bend, min_interactions=n_needed)
    fit = stable_fit(data, max_rows) if is_plain else choose_fit(data, max_rows, may_interact, may_bend and has_sum)
    is_plain = fit.is_stable_choice and fit.misfit > EXACT_MISFIT

    rows, evidence = without_doubtful_terms(fit, _weigh)
    if has_sum:
        freedom = _freedom_of_features(rows, evidence, max_rows)
        if (freedom != SHRUNK).any():
            fit = refit(rows.fit, rows.fit.terms, FINAL_STEPS, freedom)
            rows, evidence = without_doubtful_terms(fit, _weigh, freedom)
    return replace(finished(rows, evidence), is_plain=is_plain)


def without_doubtful_terms(
    fit: Fit, weigh: Callable[[Rows], Evidence], freedom: Integers | None = None
) -> tuple[Rows, Evidence]:
    """Drop terms and fit again, until all that need a row have evidence."""
    while True:
        rows = rows_of(fit)
        evidence = weigh(rows)
        doubtful = _doubtful_terms(rows, evidence)
        if not doubtful:
            return rows, evidence
        fit = refit(fit, _without(fit, doubtful), FINAL_STEPS, freedom)


def finished(rows: Rows, evidence: Evidence) -> ShortFit:
    """The rows as a result lists them."""
    return _in_own_units(rows_of(_pinned_to_ends(rows)), rows.terms, evidence)


def _weigh(rows: Rows) -> Evidence:
    fit = rows.fit
    data = fit.data
    sensitivities = rows.sensitivities
    variances = np.zeros(len(sensitivities))
    if not data.sample.is_exact:
        variances = intervals.mask_variances(data.sample, sensitivities, data.scale * rows.unseen_residuals)
    half_widths = intervals.half_widths(
        data.sample, variances, lambda scores: sensitivities @ scores, data.scale * fit.residuals
    )
    # The residuals of a few masks can be small by luck, so the mean residual sets a floor. On a table it is all.
    noise = max(fit.misfit, data.sample.noise_variance / data.scale**2 if data.sample.noise_variance else 0)
    typical = (
        noise * np.einsum("rm,rm->r", sensitivities, sensitivities) * data.chance_factor / (data.weights @ data.weights)
    )
    errors = np.sqrt(np.maximum(variances / data.scale**2, typical))
    sizes = np.abs(rows.effects)
    z_scores = sizes / np.maximum(errors, _ROUNDING_SHARE * sizes.max(initial=0) + JITTER)
    orders = [len(term.members) for term in rows.terms]
    return Evidence(half_widths / data.scale, z_scores, np.sqrt(data.chance_thresholds[orders]))


def _has_evidence(rows: Rows, evidence: Evidence) -> Masks:
    """For each of the terms."""
    n_terms = len(rows.terms)
    sizes = np.abs(rows.effects[:n_terms])
    is_large = (sizes > evidence.half_widths[:n_terms]) & (sizes >= _MIN_EFFECT_SHARE * sizes.max(initial=0))
    return is_large & (evidence.z_scores[:n_terms] >= evidence.needed)


def _doubtful_terms(rows: Rows, evidence: Evidence) -> list[Term]:
    """The weaker half of the terms that need a row and have no evidence. The others may gain it once those are gone."""
    has_sum = rows.fit.data.has_sum
    has_evidence = _has_evidence(rows, evidence) & ~_only_mends(rows)
    lacking = [
        index for index in np.flatnonzero(~has_evidence).tolist() if len(rows.terms[index].members) > 1 or not has_sum
    ]
    lacking.sort(key=lambda index: evidence.z_scores[index] / evidence.needed[index])
    return [rows.terms[index] for index in lacking[: (len(lacking) + 1) // 2]]


def _only_mends(rows: Rows) -> Masks:
    """Which terms only make up for the fit's error on a few masks, or for the spline's."""
    fit = rows.fit
    data = fit.data
    n_terms = len(rows.terms)
    if fit.curve is None and fit.misfit <= _MISFIT_PROVING_RARE_TERM:
        return np.zeros(n_terms, bool)
    n_on = data.indicators(rows.terms).sum(1)
    is_wide = np.array([len(term.members) > _MAX_COMMON_ORDER for term in rows.terms], bool)
    is_rare = is_wide & (np.minimum(n_on, len(data.scores) - n_on) < _MIN_SUPPORT)
    if fit.curve is None:
        return is_rare
    gains = rows.effects[:n_terms] ** 2 / np.maximum(rows.sensitivities[:n_terms] ** 2 @ (1 / data.weights), JITTER)
    return is_rare | (gains < _MIN_GAIN_BESIDE_CURVE)


def _without(fit: Fit, doubtful: list[Term]) -> list[Term]:
    """Beside a sum, a pair's row may have the other kind than its term in the fit."""
    pairs = {term.members for term in doubtful if len(term.members) == 2 and fit.data.has_sum}
    return [term for term in fit.terms if term not in doubtful and term.members not in pairs]


def _freedom_of_features(rows: Rows, evidence: Evidence, max_rows: int) -> Integers:
    """A single effect that may be listed is left to the scores alone, so that its interval is theirs."""
    data = rows.fit.data
    freedom = np.where(_features_with_evidence(rows, evidence), SHRUNK, FORBIDDEN)
    if data.sampling_factor:
        n_free = len(data.free_players)
        is_clear = evidence.z_scores[:n_free] >= evidence.needed[:n_free]
        largest = np.argsort(-np.abs(rows.effects[:n_free]), kind="stable")
        freedom[largest[is_clear[largest]][:max_rows]] = FREE
    return freedom


def _features_with_evidence(rows: Rows, evidence: Evidence) -> Masks:
    """All features if the faint single effects stand out together, and otherwise those that do alone."""
    fit = rows.fit
    n_free = len(fit.data.free_players)
    is_clear = evidence.z_scores[:n_free] >= evidence.needed[:n_free]
    faint = evidence.z_scores[:n_free][~is_clear]
    has_mixtures = len(fit.weights) > n_free
    if has_mixtures or faint @ faint > len(faint) + _FAINT_STANDARD_ERRORS * np.sqrt(2 * len(faint)):
        return np.ones(len(fit.weights), bool)
    # A pair's kind may be what makes its players' own effects vanish, so those stay free.
    paired = [player for term in fit.terms if len(term.members) == 2 for player in term.members]
    return is_clear | np.isin(fit.data.free_players, paired)


def _pinned_to_ends(rows: Rows) -> Fit:
    """The fit through the scores of the empty and the full mask, if that costs little. Else they leave a remainder."""
    fit = rows.fit
    data = fit.data
    n_weights = len(fit.weights)
    n_tangent = fit.n_tangent
    is_linear = np.ones(rows.columns.shape[1], bool)  # The scores are linear in these parameters.
    is_linear[1 : 1 + n_weights] = fit.curve is None
    at_ends = rows.columns[:2, is_linear]
    directions = np.linalg.solve(rows.gram[is_linear][:, is_linear], at_ends.T)
    multipliers = np.linalg.lstsq(at_ends @ directions, fit.residuals[:2])[0]
    change = np.zeros(len(is_linear))
    change[is_linear] = directions @ multipliers
    residuals = fit.residuals - rows.columns @ change

    affordable = fit.misfit * (data.sampling_factor or _TABLE_PIN_SHARE) + EXACT_MISFIT
    curve = fit.curve
    if curve is not None:
        affordable += _CURVE_PIN_MISFIT
        curve = replace(curve, slopes=curve.slopes + change[1 + n_weights : n_tangent])
    is_rising = curve is None or curve.slopes.min() > -_ROUNDING_SHARE
    passes_ends = np.abs(residuals[:2]).max() < _ROUNDING_SHARE
    if multipliers @ fit.residuals[:2] > affordable or not is_rising or not passes_ends:
        return fit
    return replace(
        fit,
        intercept=fit.intercept + change[0],
        weights=fit.weights + change[1 : 1 + n_weights],
        curve=curve,
        effects=fit.effects + change[n_tangent:],
        residuals=residuals,
    )


def _in_own_units(rows: Rows, weighed_terms: list[Term], evidence: Evidence) -> ShortFit:
    fit = rows.fit
    data = fit.data
    # Pinning may have turned a pair's kind, which leaves its evidence as it was.
    place_of = {Term(not term.is_or, term.members): place for place, term in enumerate(weighed_terms)}
    place_of |= {term: place for place, term in enumerate(weighed_terms)}
    places = [place_of[term] for term in rows.terms]
    half_widths = evidence.half_widths[places]
    is_proven = _has_evidence(rows, Evidence(half_widths, evidence.z_scores[places], evidence.needed[places]))

    weights = rows.slope * data.player_weights(fit.weights)
    effects = {Term(False, (player,)): weight for player, weight in enumerate(weights.tolist())}
    effects |= dict(zip(rows.terms, rows.effects.tolist(), strict=False))
    rounding = _ROUNDING_SHARE * max(1, *map(abs, effects.values()))
    if data.is_guess.any():  # A weight that is still shrunk toward its gradient has no interval of its own.
        is_proven[: len(data.free_players)] &= fit.ridge[: len(data.free_players)] == 0
    proven = {term: half_widths[index] for index, term in enumerate(rows.terms) if is_proven[index]}
    faint = [term for term, effect in effects.items() if term not in proven and abs(effect) > rounding]
    n_curve_parameters = 0 if fit.curve is None else np.count_nonzero(fit.curve.slopes)
    return ShortFit(
        proven=renumbered({term: data.scale * effects[term] for term in proven}, data.players),
        half_widths=renumbered({term: data.scale * float(width) for term, width in proven.items()}, data.players),
        faint=renumbered({term: data.scale * effects[term] for term in faint}, data.players),
        curve=None if fit.curve is None else _as_curve(rows, weights, data.scale * evidence.half_widths[-1]),
        first_step=-data.scale * float(fit.residuals[1]) if abs(fit.residuals[1]) > _ROUNDING_SHARE else 0.0,
        n_parameters=1 + len(proven) + len(faint) + int(n_curve_parameters),
    )


def _as_curve(rows: Rows, weights: Floats, half_width: float) -> Curve:
    data = rows.fit.data
    curve = rows.fit.curve
    assert curve is not None
    n_knots = len(curve.knots)
    between_knots = np.interp(
        np.linspace(0, 1, _POINTS_PER_KNOT * (n_knots - 1) + 1), np.linspace(0, 1, n_knots), curve.knots
    )
    sums = np.unique(np.append(rows.slope * between_knots, [0, weights.sum()]))
    scores = curve(sums / rows.slope) - curve(np.zeros(1))
    all_weights = np.zeros(data.sample.masks.shape[1])
    all_weights[data.players] = np.where(np.abs(weights) > _ROUNDING_SHARE * np.abs(weights).max(), weights, 0)
    return Curve(
        name=shape_of(curve, weights.sum()),
        weights=tuple((data.scale * all_weights).tolist()),
        sums=tuple((data.scale * sums).tolist()),
        scores=tuple((data.scale * scores).tolist()),
        half_width=float(half_width),
    )
