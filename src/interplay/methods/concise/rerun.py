"""The scores of a perturbed input, for a fraction of a second run.

Noise on a network's input moves all scores a little, and smoothly. So only a few masks are scored again, and a ridge
regression carries their change over to the others. A true rerun would also draw other masks. Drawing the sample's own
pairs again, with replacement (the bootstrap), stands in for that.
"""

from dataclasses import replace

import numpy as np

from interplay.core.game import Game
from interplay.core.subsets import Floats, Integers, to_keys
from interplay.methods.concise.scarce.scoring import redrawn
from interplay.methods.concise.scoring import Scores
from interplay.methods.context import RunContext
from interplay.methods.sampling.sample import Sample
from interplay.results.explanation import Explanation

# The ridge penalties that are tried, as multiples of the mean squared distance between masks' features.
_RIDGES = np.logspace(-4, 2, 13)


def perturbed_scores(perturbed: Game, context: RunContext, scores: Scores, first: Explanation, n_masks: int) -> Scores:
    """What `scores` would be on a rerun of the `first` explanation, from `n_masks` masks of the perturbed game."""
    sample = scores.fitted
    rng = context.rng.spawn(1)[0]
    others = 2 + rng.permutation(len(sample.scores) - 2)[: n_masks - 2]
    rows = np.append([0, 1], others)
    changes = context.score(perturbed, sample.masks[rows]) - sample.scores[rows]

    implied = first.predict(sample.masks)
    features = np.column_stack([sample.masks, (implied - implied.mean()) / (implied.std() or 1)])
    all_changes = _ridge_predictions(features - features[rows].mean(0), rows, changes)
    all_changes[rows] = changes
    moved = replace(sample, scores=sample.scores + all_changes)
    if scores.is_cross_validated:
        return replace(scores, fitted=redrawn(moved, rng))
    if scores.table is None:
        return replace(scores, fitted=_resampled(moved, rng))
    table = scores.table.copy()
    table[to_keys(sample.masks)] = moved.scores  # Only a fit of any length reads the table.
    return replace(scores, fitted=moved, table=table)


def _ridge_predictions(features: Floats, rows: Integers, targets: Floats) -> Floats:
    """Predict all rows from some, with the penalty that generalised cross-validation prefers."""
    seen = features[rows]
    eigenvalues, vectors = np.linalg.eigh(seen @ seen.T)
    rotated = vectors.T @ (targets - targets.mean())
    ridges = _RIDGES[:, None] * eigenvalues.mean()
    kept_shares = ridges / (eigenvalues + ridges)
    # The mean has used up one degree of freedom.
    errors = ((kept_shares * rotated) ** 2).sum(1) / np.maximum(kept_shares.sum(1) - 1, _RIDGES[0]) ** 2
    duals = vectors @ (rotated / (eigenvalues + ridges[errors.argmin()]))
    return targets.mean() + features @ (seen.T @ duals)


def _resampled(sample: Sample, rng: np.random.Generator) -> Sample:
    """Each pair is replaced by a random one of its size, as far as pairs of that size were left to chance."""
    sizes = np.minimum(sample.sizes[::2], sample.sizes[1::2])
    pairs = np.arange(len(sizes))
    for size in np.unique(sizes):
        of_size = np.flatnonzero(sizes == size)
        is_redrawn = rng.random(len(of_size)) < sample.unsampled_share[2 * of_size]
        pairs[of_size[is_redrawn]] = rng.choice(of_size, is_redrawn.sum())
    return sample.take(np.stack([2 * pairs, 2 * pairs + 1], axis=1).ravel())
