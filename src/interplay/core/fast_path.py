"""Holding a fast route to the model's own answer, on the batches that the route really runs."""

from collections.abc import Callable, Sequence

import numpy as np

from interplay.core.subsets import Floats, Integers

# The first rows are checked, as many more of the first batch that is larger than that, and then one row in this many.
_FIRST_CHECKS = 2
_ROWS_PER_CHECK = 64
# A row that is likely to show a fault takes the place of this many that are drawn at random.
_CHECKS_PER_SUSPECT = 2
# The routes may differ by this share of the outputs' spread, and by this share of their size, which is float32's
# rounding after some layers.
SPREAD_TOLERANCE = 0.005
_SIZE_TOLERANCE = 2e-5


class FastPathCheck:
    """Runs a fast route, repeats a few of its rows by the plain one, and falls back for good if they differ.

    It also falls back if the fast route raises, or gives a number that is not finite.

    Args:
        tolerance: The largest difference allowed, as a share of the spread of all outputs so far.
        rounding: A further difference that is allowed, since the model itself rounds by that much.

    Attributes:
        has_fallen_back: Whether the plain route has taken over.
    """

    def __init__(self, tolerance: float = SPREAD_TOLERANCE, rounding: float = 0.0) -> None:
        self.has_fallen_back = False
        self._tolerance = tolerance
        self._rounding = rounding
        self._rng = np.random.default_rng(0)
        self._checks_due = float(_FIRST_CHECKS)
        self._has_seen_large_batch = False
        self._lowest: Floats | float = np.inf
        self._highest: Floats | float = -np.inf

    def run(
        self,
        n_rows: int,
        fast: Callable[[], Floats],
        plain: Callable[[Integers], Floats],
        suspects: Sequence[int] = (),
        cost: float = 1.0,
    ) -> Floats:
        """The outputs of one batch.

        Args:
            n_rows: The size of the batch.
            fast: Gives the outputs (rows, width) of the whole batch.
            plain: Gives those of the rows with these indices, by the library's own public call.
            suspects: The rows that the fast route is likeliest to get wrong. They are checked in any case.
            cost: What a row costs by the fast route, as a share of its cost in a check. Cheap rows earn fewer checks.
        """
        if self.has_fallen_back:
            return plain(np.arange(n_rows))
        outputs = _attempt(fast)
        if outputs is not None:
            self._lowest = np.minimum(self._lowest, outputs.min(0))
            self._highest = np.maximum(self._highest, outputs.max(0))
            checked = self._choose_rows(n_rows, suspects, cost)
            if not len(checked) or self._agree(outputs[checked], plain(checked)):
                return outputs
        outputs = plain(np.arange(n_rows))  # If this raises too, the fast route was not at fault.
        self.has_fallen_back = True
        return outputs

    def _choose_rows(self, n_rows: int, suspects: Sequence[int], cost: float) -> Integers:
        self._checks_due += cost * n_rows / _ROWS_PER_CHECK
        if n_rows > _FIRST_CHECKS and not self._has_seen_large_batch:  # Packing and padding show only here.
            self._has_seen_large_batch = True
            self._checks_due += _FIRST_CHECKS
        certain = np.unique(np.array(suspects, np.intp))
        others = np.delete(np.arange(n_rows), certain)
        self._checks_due = max(self._checks_due - _CHECKS_PER_SUSPECT * len(certain), 0)
        n_drawn = min(int(self._checks_due), len(others))
        self._checks_due -= n_drawn
        return np.union1d(certain, self._rng.choice(others, n_drawn, replace=False))

    def _agree(self, found: Floats, expected: Floats) -> bool:
        spread = np.max(self._highest - self._lowest)
        return agree(found, expected, self._tolerance * spread + self._rounding)


def agree(found: Floats, expected: Floats, allowed: float) -> bool:
    """Whether outputs differ by no more than `allowed`, besides float32's rounding."""
    if found.shape != expected.shape:
        return False
    return bool(np.abs(found - expected).max() <= allowed + _SIZE_TOLERANCE * np.abs(expected).max())


def _attempt(fast: Callable[[], Floats]) -> Floats | None:
    try:
        outputs = fast()
    except Exception:  # A model that the route does not suit may fail in any way.
        return None
    return outputs if np.isfinite(outputs).all() else None
