"""The slope of a score in how far each player is present, for adapters whose model may give gradients."""

from collections.abc import Callable
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np

from interplay.core.masker import Masker
from interplay.core.readout import Readout, as_probabilities, with_both_classes
from interplay.core.subsets import Floats

# From outputs (rows, width) to the score's derivative in each of them.
ScoreGradient: TypeAlias = Callable[[Floats], Floats]


@runtime_checkable
class SupportsSlopes(Protocol):
    """An adapter that can put a player anywhere between its stand-in and itself."""

    def slopes(self, presences: Floats, masker: Masker, score_gradient: ScoreGradient) -> Floats | None:
        """The score's slopes (points, players), or None if the model gives no gradients. The masker is not random."""


def check_presences(presences: Floats, n_players: int) -> Floats:
    points = np.asarray(presences, np.float64)
    if points.ndim != 2 or points.shape[1] != n_players:
        raise ValueError(f"presences must have shape (points, {n_players}), not {points.shape}.")
    if not ((points >= 0) & (points <= 1)).all():
        raise ValueError("presences must lie between 0, for a player's stand-in, and 1, for the player itself.")
    return points


def score_gradient(readout: Readout, outputs: Floats) -> Floats:
    """The derivative of `readout(outputs)` in each output."""
    both = with_both_classes(outputs, readout.returns)
    gradient = _gradient(readout, both)
    if both is outputs:
        return gradient
    # The first class was added: as one less the probability, or as a constant logit.
    return gradient[:, 1:] - (gradient[:, :1] if readout.returns in ("probabilities", "votes") else 0)


def _gradient(readout: Readout, outputs: Floats) -> Floats:
    column = readout.require_column()
    contrast = np.zeros_like(outputs)
    contrast[:, column] = 1
    if readout.rival is not None:
        contrast[:, readout.rival] = -1

    if readout.scale == "probability" and readout.returns in ("logits", "labels"):
        probabilities = as_probabilities(outputs, readout.returns)
        if readout.returns == "labels":
            return contrast * probabilities * (1 - probabilities)
        return probabilities * (contrast - readout(outputs)[:, None])
    if readout.scale == "probability" or readout.returns in ("values", "labels"):
        return contrast
    is_against_rest = readout.scale == "log-odds" and readout.rival is None
    if readout.returns not in ("probabilities", "votes"):
        return _gradient_in_logits(readout, outputs, contrast)
    if is_against_rest:
        others = np.delete(outputs, column, 1).sum(1, keepdims=True)
        return contrast * _reciprocal(outputs) - (1 - contrast) * _reciprocal(others)
    return _gradient_in_logits(readout, outputs, contrast) * _reciprocal(outputs)


def _gradient_in_logits(readout: Readout, logits: Floats, contrast: Floats) -> Floats:
    width = logits.shape[1]
    if readout.rival is not None:
        return contrast
    if width == 2:
        return 2 * contrast - 1
    if readout.scale == "log-odds":
        return contrast - as_probabilities(np.where(contrast > 0, -np.inf, logits), "logits")
    return contrast - (1 / width if readout.centred else 0)


def _reciprocal(probabilities: Floats) -> Floats:
    """The derivative of a logarithm, which is floored, and so flat, at 0."""
    return 1 / np.where(probabilities > 0, probabilities, np.inf)
