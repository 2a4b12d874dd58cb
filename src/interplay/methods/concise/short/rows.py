"""A fit's parameters as the rows that people read, and how each row depends on the scores.

The straight part of a curve is shown as single effects, and its bend as one row. The straight part is the curve's
steepest stretch, so a single effect is what a player adds where the model is most responsive, and the bend is what is
lost where it is not.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from interplay.core.subsets import Floats
from interplay.methods.concise.short import spline
from interplay.methods.concise.short.regression import Fit, side_by_side, weighted_gram
from interplay.methods.concise.short.spline import Spline
from interplay.methods.concise.terms import Term

# The steepest stretch is this share of the range of sums, and is sought among this many.
_STRETCH_SHARE = 1 / 3
_N_STRETCHES = 41
# An end of the curve is flat if its stretch is less steep than this share of the steepest.
_FLAT_SHARE = 0.6
_MAX_LEVERAGE = 0.9


@dataclass(frozen=True)
class Rows:
    """The rows of a fit, in standardised units: its `terms`, and then the bend if there is a curve.

    Attributes:
        terms: Single players and interactions.
        effects: One for each row.
        gradients: Shape (rows, parameters): how each effect changes with the fit's parameters.
        slope: That of the straight part.
    """

    fit: Fit
    terms: list[Term]
    effects: Floats
    gradients: Floats
    slope: float

    @cached_property
    def columns(self) -> Floats:
        return side_by_side(self.fit.tangent, self.fit.indicators)

    @cached_property
    def gram(self) -> Floats:
        """The weighted products among the `columns`, with the fit's penalties."""
        fit = self.fit
        if fit.curve is None:
            return fit.data.gram(fit.terms, fit.data.scores)[:-1, :-1] + fit.penalty
        return weighted_gram(self.columns, fit.data.weights) + fit.penalty

    @cached_property
    def _directions(self) -> Floats:
        """Shape (parameters, masks): how each parameter changes with each score."""
        return np.linalg.inv(self.gram) @ self.columns.T * self.fit.data.weights

    @cached_property
    def sensitivities(self) -> Floats:
        """Shape (rows, masks): how each effect changes with each score."""
        sensitivities = (self.gradients @ np.linalg.inv(self.gram)) @ self.columns.T
        sensitivities *= self.fit.data.weights
        return sensitivities

    @cached_property
    def unseen_residuals(self) -> Floats:
        """What the fit would miss of each score without that mask's pair."""
        leverages = np.einsum("mp,pm->m", self.columns, self._directions)
        # A pair shares its evidence on the part of the game that is odd, and on the part that is even.
        return self.fit.residuals / (1 - np.minimum(leverages[::2] + leverages[1::2], _MAX_LEVERAGE)).repeat(2)


def rows_of(fit: Fit) -> Rows:
    data = fit.data
    n_tangent = fit.n_tangent
    n_parameters = n_tangent + len(fit.terms)
    of_weights = slice(1, 1 + len(fit.weights))
    of_slopes = slice(of_weights.stop, n_tangent)
    slope_gradient = np.zeros(0) if fit.curve is None else _steepest_stretch(fit.curve)
    slope = 1.0 if fit.curve is None else float(slope_gradient @ fit.curve.slopes)

    effects: dict[Term, float] = {}
    gradients: dict[Term, Floats] = {}
    if data.has_sum:
        singles = data.own_terms
        weights = data.player_weights(fit.weights)[data.free_players]
        of_singles = np.zeros((len(singles), n_parameters))
        of_singles[:, of_weights] = slope * data.loadings.T[data.free_players]
        of_singles[:, of_slopes] = weights[:, None] * slope_gradient
        effects.update(zip(singles, (slope * weights).tolist(), strict=True))
        gradients.update(zip(singles, of_singles, strict=True))

    def add(term: Term, index: int, sign: float) -> None:
        effects[term] = effects.get(term, 0) + sign * float(fit.effects[index])
        gradients.setdefault(term, np.zeros(n_parameters))[n_tangent + index] += sign

    def flip_pair(pair: Term) -> None:
        """a OR b = a + b − (a AND b), and the same with the two swapped."""
        effect = effects.pop(pair)
        gradient = gradients.pop(pair)
        singles = [Term(False, (player,)) for player in pair.members]
        for term, sign in (singles[0], 1), (singles[1], 1), (Term(not pair.is_or, pair.members), -1):
            effects[term] = effects.get(term, 0) + sign * effect
            gradients[term] = gradients.get(term, 0) + sign * gradient

    for index, term in enumerate(fit.terms):
        add(term, index, 1)
    if data.has_sum:  # Single effects are free then, so a pair can be of either kind, and needs only one.
        for pair in [term for term in effects if len(term.members) == 2 and term.is_or]:
            flip_pair(pair)
        for pair in _better_as_or(effects):
            flip_pair(pair)

    row_effects = list(effects.values())
    row_gradients = list(gradients.values())
    if fit.curve is not None:
        total = data.features[0] @ fit.weights  # The first mask is the full one.
        at_ends = spline.basis(np.array([total, 0.0]), fit.curve.knots)
        gradient = np.zeros(n_parameters)
        gradient[of_weights] = (fit.curve.slope(total) - slope) * data.features[0]
        gradient[of_slopes] = at_ends[0] - at_ends[1] - total * slope_gradient
        row_effects.append(float(gradient[of_slopes] @ fit.curve.slopes))
        row_gradients.append(gradient)
    return Rows(fit, list(effects), np.array(row_effects), np.array(row_gradients).reshape(-1, n_parameters), slope)


def _better_as_or(effects: dict[Term, float]) -> list[Term]:
    """The pairs that leave smaller single effects as OR than as AND. A tie goes by whether the pair opposes them."""
    singles = {term.members[0]: effect for term, effect in effects.items() if len(term.members) == 1}
    pairs = sorted((term for term in effects if len(term.members) == 2), key=lambda term: -abs(effects[term]))
    # Each pair starts halfway between the two, so that no kind is favoured, and is then settled in its turn.
    shares = dict.fromkeys(pairs, 0.5)
    for pair in pairs:
        for player in pair.members:
            singles[player] = singles.get(player, 0) + effects[pair] / 2
    for pair in pairs * 3:
        effect = effects[pair]
        sign = (effect > 0) - (effect < 0)
        half = abs(effect) / 2
        aligned = [sign * (singles[player] + (0.5 - shares[pair]) * effect) for player in pair.members]
        is_or = sum(min(max(single, -half), half) + 1e-6 * single for single in aligned) < 0
        for player in pair.members:
            singles[player] += (is_or - shares[pair]) * effect
        shares[pair] = float(is_or)
    return [pair for pair in pairs if shares[pair]]


def _stretches(curve: Spline) -> Floats:
    """For each stretch from the lowest sums to the highest, how its mean slope depends on the slopes at the knots."""
    length = _STRETCH_SHARE * np.ptp(curve.knots)
    starts = np.linspace(curve.knots[0], curve.knots[-1] - length, _N_STRETCHES)
    return (spline.basis(starts + length, curve.knots) - spline.basis(starts, curve.knots)) / length


def _steepest_stretch(curve: Spline) -> Floats:
    stretches = _stretches(curve)
    return stretches[(stretches @ curve.slopes).argmax()]


def shape_of(curve: Spline, total: float) -> str:
    """The curve in plain words, as it is met on the way from the empty mask, at 0, to the input, at `total`."""
    slopes = _stretches(curve) @ curve.slopes
    first, last = slopes[[0, -1] if total >= 0 else [-1, 0]] / slopes.max()
    if max(first, last) < _FLAT_SHARE:
        return "levelling off at both ends"
    return "diminishing returns" if last < first else "slow start"
