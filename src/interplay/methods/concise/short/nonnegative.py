"""Non-negative least squares from a Gram matrix, by the active-set method of Lawson and Hanson (1974)."""

import numpy as np

from interplay.core.subsets import Floats

# A variable enters only if its slope is above this share of the largest at the start.
_MIN_SLOPE_SHARE = 1e-10
_MAX_STEPS = 200


def nonnegative_minimum(gram: Floats, moments: Floats, n_entering: int) -> Floats:
    """The x ≥ 0 that minimises x·gram·x / 2 − moments·x. Up to `n_entering` variables enter at each step."""
    solution = np.zeros(len(moments))
    active = np.zeros(0, np.int64)
    min_slope = _MIN_SLOPE_SHARE * np.abs(moments).max(initial=0)
    for _ in range(_MAX_STEPS):
        slopes = moments - solution[active] @ gram[active]
        slopes[active] = 0
        entering = np.argsort(-slopes, kind="stable")[: min(np.count_nonzero(slopes > min_slope), n_entering)]
        if not len(entering):
            break
        before = active
        active = np.concatenate([active, entering])
        while len(active):
            target = np.linalg.solve(gram[active][:, active], moments[active])
            if (target > 0).all():
                solution[active] = target
                break
            # Go toward the target until the first variables reach 0, and let those leave.
            current = solution[active]
            distances = np.maximum(current - target, np.finfo(float).tiny)
            steps = np.divide(current, distances, out=np.full(len(active), np.inf), where=target <= 0)
            stays = steps > steps.min()
            solution[active] = np.where(stays, current + steps.min() * (target - current), 0)
            active = active[stays]
        if np.array_equal(active, before):
            if n_entering == 1:
                break
            n_entering = 1  # One variable alone always makes progress.
    return solution
