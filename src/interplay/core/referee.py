"""Holding a fast route to the model's own answer, on the batches that the route really runs."""

from collections.abc import Callable

import numpy as np

from interplay.core.subsets import Floats, Integers

# The first rows are checked, as many more of the first batch that is larger than that, and then one row in this many.
_FIRST_CHECKS = 2
_ROWS_PER_CHECK = 64
# The routes may differ by this share of the outputs' spread, and by this share of their size, which is float32's
# rounding after some layers.
SPREAD_TOLERANCE = 0.005
_SIZE_TOLERANCE = 2e-5


class Referee:
    """Runs a fast route, repeats a few of its rows by the plain one, and gives way for good if they differ.

    Args:
        tolerance: The largest difference allowed, as a share of the spread of all outputs so far.

    Attributes:
        has_given_way: Whether the plain route has taken over.
    """

    def __init__(self, tolerance: float = SPREAD_TOLERANCE) -> None:
        self.has_given_way = False
        self._tolerance = tolerance
        self._rng = np.random.default_rng(0)
        self._checks_due = float(_FIRST_CHECKS)
        self._has_seen_large_batch = False
        self._lowest: Floats | float = np.inf
        self._highest: Floats | float = -np.inf

    def run(self, n_rows: int, fast: Callable[[], Floats], plain: Callable[[Integers], Floats]) -> Floats:
        """The outputs of one batch.

        Args:
            n_rows: The size of the batch.
            fast: Gives the outputs (rows, width) of the whole batch.
            plain: Gives those of the rows with these indices, by the library's own public call.
        """
        if self.has_given_way:
            return plain(np.arange(n_rows))
        outputs = fast()
        self._lowest = np.minimum(self._lowest, outputs.min(0))
        self._highest = np.maximum(self._highest, outputs.max(0))
        checked = self._choose_rows(n_rows)
        if not len(checked) or self._agree(outputs[checked], plain(checked)):
            return outputs
        self.has_given_way = True
        return plain(np.arange(n_rows))

    def _choose_rows(self, n_rows: int) -> Integers:
        self._checks_due += n_rows / _ROWS_PER_CHECK
        if n_rows > _FIRST_CHECKS and not self._has_seen_large_batch:  # Packing and padding show only here.
            self._has_seen_large_batch = True
            self._checks_due += _FIRST_CHECKS
        n_checked = min(int(self._checks_due), n_rows)
        self._checks_due -= n_checked
        return np.sort(self._rng.choice(n_rows, n_checked, replace=False))

    def _agree(self, found: Floats, expected: Floats) -> bool:
        if found.shape != expected.shape:
            return False
        spread = np.max(self._highest - self._lowest)
        allowed = self._tolerance * spread + _SIZE_TOLERANCE * np.abs(expected).max()
        return bool(np.abs(found - expected).max() <= allowed)
