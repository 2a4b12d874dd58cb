"""The basis of the spline in `short/spline.py`."""

from interplay._utils.numba import kernel
from interplay.core.subsets import Floats


@kernel
def fill_basis(sums: Floats, knots: Floats, values: Floats) -> None:
    """Fill `values`, of shape (knots, sums). Each stretch between two knots adds to the curves of both."""
    for index in range(len(sums)):
        values[0, index] = 0
    for stretch in range(len(knots) - 1):
        start = knots[stretch]
        width = knots[stretch + 1] - start
        curvature = 1 / (2 * width)
        before = values[stretch]
        after = values[stretch + 1]
        for index in range(len(sums)):
            passed = min(max(sums[index] - start, 0.0), width)  # How much of the stretch lies below the sum.
            after[index] = curvature * passed * passed
            before[index] += passed - curvature * passed * passed
