"""What `Concise` says about its rows, and beside them: their fidelity, and the players' totals."""

import numpy as np
from msgspec.structs import replace

from interplay.core.game import Game
from interplay.core.protocols import SupportsShapley
from interplay.core.subsets import Floats, all_masks
from interplay.methods import fidelity
from interplay.methods.concise.lasso import parity_coefficients
from interplay.methods.concise.scoring import Scores
from interplay.methods.concise.short import ShortFit
from interplay.methods.context import RunContext
from interplay.methods.sampling.sample import Sample, joined, score_sample
from interplay.methods.shapley.values import Values, shapley_values_of
from interplay.results.explanation import Explanation, Scored
from interplay.results.terms import Effects

# `predict` passes through the empty and the full mask whatever the rows are.
_N_PINNED_MASKS = 2


def judged(explanation: Explanation, game: Game, context: RunContext, scores: Scores, fit: ShortFit) -> Explanation:
    """The explanation with its fidelities, its totals, and the interactions that a run's summary adds up."""
    if scores.table is not None and scores.whole is not None:
        explanation = _judged_on_table(explanation, scores.table, scores.noise.variance, fit)
        sample = scores.whole
    else:
        explanation, sample = _judged_on_sample(explanation, game, context, scores, fit)
    totals = _totals(game, context, sample, scores, explanation)
    return replace(
        explanation,
        facts=game.facts,
        shapley=tuple(totals.values.tolist()),
        shapley_half_widths=None if totals.half_widths is None else tuple(totals.half_widths.tolist()),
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
    # The report shows the model's own score for a click on any one player.
    is_one_removed = (scores.fitted.sizes == len(game.players) - 1) & ~scores.fitted.is_estimated
    stored_masks = np.concatenate([scores.held_out, checks.masks[near], scores.fitted.masks[is_one_removed]])
    stored = np.concatenate([checks.scores[:n_held_out], checks.scores[near], scores.fitted.scores[is_one_removed]])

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
    values = shapley_values_of(sample, is_dummy, context.rng.spawn(1)[0])
    if values is not None:
        return values
    return Values(_even_shares(explanation), None)


def _even_shares(explanation: Explanation) -> Floats:
    """With too few masks for a regression on all players, each row is shared among its own."""
    n_players = len(explanation.players)
    shares = explanation.listed.shares(n_players) + explanation.others.shares(n_players)
    sizes = np.abs(shares) if shares.any() else np.ones(n_players)
    return shares + (explanation.prediction - explanation.baseline - shares.sum()) * sizes / sizes.sum()
