"""Least squares on so many features that their Gram matrix would cost more than the fit is worth."""

from collections.abc import Callable

import numpy as np

from interplay.core.subsets import Floats

LinearMap = Callable[[Floats], Floats]


def conjugate_gradients(
    predict: LinearMap, correlate: LinearMap, targets: Floats, max_steps: int, min_gain: float
) -> tuple[Floats, Floats]:
    """The coefficients and their residuals, by conjugate gradients on the normal equations (CGLS).

    Args:
        predict: From coefficients to predictions, which have the shape of the targets.
        correlate: Its transpose.
        targets: Of any shape.
        max_steps: Each takes one call of both maps.
        min_gain: It stops after a step that removes less than this share of the squared residuals.
    """
    residuals = targets.copy()
    slope = correlate(residuals)
    direction = slope
    coefficients = np.zeros(len(slope))
    for _ in range(max_steps):
        change = predict(direction)
        curvature = np.vdot(change, change)
        if not curvature:
            break
        squared_slope = slope @ slope
        step = squared_slope / curvature
        coefficients += step * direction
        residuals -= step * change
        if step * squared_slope < min_gain * np.vdot(residuals, residuals):
            break
        slope = correlate(residuals)
        direction = slope + (slope @ slope) / squared_slope * direction
    return coefficients, residuals
