"""What `Concise` says about its rows, and beside them: their fidelity, and the players' totals."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from interplay.core.game import Game
from interplay.core.protocols import SupportsShapley
from interplay.core.subsets import Floats, Masks, all_masks
from interplay.methods import fidelity
from interplay.methods.concise.lasso import parity_coefficients
from interplay.methods.concise.scarce.judging import cross_validated, surrogate_values
from interplay.methods.concise.scoring import Scores, has_scarce_masks
from interplay.methods.concise.short import ShortFit
from interplay.methods.context import RunContext
from interplay.methods.sampling.intervals import baseline_half_width
from interplay.methods.sampling.sample import Sample, joined, score_sample
from interplay.methods.shapley.values import Values, shapley_values_of
from interplay.results.explanation import Explanation, Scored
from interplay.results.terms import Effects

# `predict` passes through the empty and the full mask whatever the rows are.
_N_PINNED_MASKS = 2
_N_ORDERS = 256


def judged(
    explanation: Explanation,
    game: Game,
    context: RunContext,
    scores: Scores,
    fit: ShortFit,
    explain: Callable[[Sample], Explanation],
) -> Explanation:
    """The explanation with its fidelities, its totals, and the interactions that a run's summary adds up.

    `explain` gives the rows of a part of the fitted masks, for cross-validation.
    """
    if scores.table is not None and scores.whole is not None:
        explanation = _judged_on_table(explanation, scores.table, scores.noise.variance, fit)
        sample = scores.whole
    elif scores.is_cross_validated:
        sample = scores.fitted
        explanation = replace(cross_validated(explanation, sample, explain), joint=_interactions_of(fit))
    else:
        explanation, sample = _judged_on_sample(explanation, game, context, scores, fit)
    totals = _totals(game, context, sample, scores, explanation)
    return replace(
        explanation,
        facts=game.facts,
        shapley=tuple(totals.values.tolist()),
        shapley_half_widths=None if totals.half_widths is None else tuple(totals.half_widths.tolist()),
        baseline_half_width=baseline_half_width(sample),
        score_noise=float(np.sqrt(scores.noise.variance)) or None,
    )


def _judged_on_table(explanation: Explanation, table: Floats, noise_variance: float, fit: ShortFit) -> Explanation:
    # Each parameter has fitted one score's noise, which a fresh call would bring back twice (Mallows's Cp).
    optimism = 2 * (fit.n_parameters + _N_PINNED_MASKS) * noise_variance / len(table)
    explanation = fidelity.judged_on_table(explanation, table, optimism)
    if noise_variance and not (fit.proven or fit.faint or fit.curve):
        # The mean alone has a fidelity of 0. The correction for noise would only blur that on a small table.
        explanation = replace(explanation, fidelity=0.0)
    if noise_variance or not explanation.listed.largest_interactions(1):
        return replace(explanation, joint=_interactions_of(fit))
    if fit.curve is None:
        return explanation
    unbent = table - fit.curve.predict(all_masks(len(explanation.players)))
    return replace(explanation, joint=fidelity.interactions_of_table(unbent))


def _judged_on_sample(
    explanation: Explanation, game: Game, context: RunContext, scores: Scores, fit: ShortFit
) -> tuple[Explanation, Sample]:
    """Score the masks that were kept from the fit. Afterwards they serve the totals like any others."""
    checks = score_sample(game, context, np.concatenate([scores.held_out, scores.near]))
    n_held_out = len(scores.held_out)
    near = np.arange(n_held_out, len(checks.masks), 2)
    removals, removal_scores = _removals(game, context, scores)
    stored_masks = np.concatenate([scores.held_out, checks.masks[near], removals])
    stored = np.concatenate([checks.scores[:n_held_out], checks.scores[near], removal_scores])

    implied = explanation.predict(checks.masks)
    score_range = float(np.ptp(scores.fitted.scores))
    held_out_fidelity = fidelity.r_squared(checks.scores[:n_held_out], implied[:n_held_out], score_range)
    explanation = replace(
        explanation,
        scored=Scored.from_masks(stored_masks, stored, n_held_out),
        sampled=True,
        fidelity=held_out_fidelity,
        scores_vary=held_out_fidelity is not None,
        near_fidelity=fidelity.r_squared(checks.scores[near], implied[near], score_range),
        joint=_interactions_of(fit),
    )
    return explanation, joined(scores.fitted, checks)


def _removals(game: Game, context: RunContext, scores: Scores) -> tuple[Masks, Floats]:
    """The masks that remove one player, and their scores. A report shows them for a click on that player."""
    if not scores.has_removals:
        return scores.fitted.removals()
    masks = ~np.eye(len(game.players), dtype=bool)
    return masks, context.score(game, masks)


def _interactions_of(fit: ShortFit) -> Effects:
    """The Banzhaf interaction of k players is 2**k times the Fourier coefficient of their parity."""
    coefficients = parity_coefficients(fit.proven, orders=range(2, 4))
    interactions = np.array([value * 2 ** len(members) for members, value in coefficients.items()])
    return fidelity.largest_interactions(list(coefficients), interactions)


def _totals(game: Game, context: RunContext, sample: Sample, scores: Scores, explanation: Explanation) -> Values:
    known = game.shapley_values() if scores.table is None and isinstance(game, SupportsShapley) else None
    if known is not None:
        return Values(known[0], np.zeros(len(game.players)))
    is_dummy = np.ones(len(game.players), bool)
    is_dummy[scores.players] = False
    rng = context.rng.spawn(1)[0]
    if sample.is_exact:  # Judging the table has found its values.
        return Values(np.where(is_dummy, 0.0, explanation.shapley), np.zeros(len(is_dummy)))
    if scores.is_cross_validated:  # The surrogate's own intervals would be too narrow, so there are none.
        is_exact = explanation.is_complete or not np.ptp(sample.scores[2:])
        if explanation.is_complete:  # A player in no row has exactly 0.
            is_dummy = np.ones_like(is_dummy)
        return Values(_values_of_rows(explanation, is_dummy, rng) if is_exact else surrogate_values(sample), None)
    is_scarce = not sample.is_table and has_scarce_masks(game, len(scores.fitted.masks), len(scores.players))
    values = None if is_scarce else shapley_values_of(sample, is_dummy, rng)
    return values or Values(_values_of_rows(explanation, is_dummy, rng), None)


def _values_of_rows(explanation: Explanation, is_dummy: Masks, rng: np.random.Generator) -> Floats:
    """The Shapley values of the fit itself. So few masks give no better ones, and no interval that could be trusted."""
    n_players = len(explanation.players)
    values = explanation.listed.shares(n_players) + explanation.others.shares(n_players)
    curve = explanation.curve
    if curve is not None:  # What each player adds to the bend, on average over random orders.
        orders = rng.permuted(np.tile(np.arange(n_players), (_N_ORDERS, 1)), axis=1)
        gains = np.diff(curve.bend(np.array(curve.weights)[orders].cumsum(1)), prepend=0)
        values += np.bincount(orders.ravel(), gains.ravel()) / _N_ORDERS
    return values + explanation.residual * ~is_dummy / max(int(np.count_nonzero(~is_dummy)), 1)
