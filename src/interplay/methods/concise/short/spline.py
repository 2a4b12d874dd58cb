"""A smooth, rising curve: a quadratic spline whose slope is linear between knots, and never negative (Ramsay, 1988)."""

from dataclasses import dataclass

import numpy as np

from interplay.core.subsets import Floats

N_KNOTS = 10
# Knots are evenly spaced within about this many standard deviations of the mean sum, and ever wider apart beyond.
_DENSE_DEVIATIONS = 1.5
_EVEN_STEPS = np.linspace(0, 1, N_KNOTS)


@dataclass(frozen=True)
class Spline:
    """It is 0 at the first knot, and flat outside the knots."""

    knots: Floats
    slopes: Floats

    def __call__(self, sums: Floats) -> Floats:
        return basis(sums, self.knots) @ self.slopes

    def slope(self, sums: Floats) -> Floats:
        return np.interp(sums, self.knots, self.slopes)


def place_knots(sums: Floats, weights: Floats) -> Floats:
    """Knots from the lowest sum to the highest, closest where the masks are."""
    mean = weights @ sums
    width = _DENSE_DEVIATIONS * np.sqrt(weights @ (sums - mean) ** 2)
    lowest, highest = np.arcsinh((np.array([sums.min(), sums.max()]) - mean) / width)
    return mean + width * np.sinh(lowest + (highest - lowest) * _EVEN_STEPS)


def basis(sums: Floats, knots: Floats) -> Floats:
    """Shape (sums, knots): the curve with a slope of 1 at each knot, and of 0 at the others."""
    from interplay.methods.concise.short.compiled.basis import fill_basis

    values = np.empty((len(knots), len(sums)))
    fill_basis(sums, knots, values)
    return values.T
