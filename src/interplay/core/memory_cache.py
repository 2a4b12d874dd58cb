"""The scores that a game has already paid for."""

import numpy as np

from interplay.core.subsets import Floats, Integers


class Memory:
    """Scores, and the rows of model input that each took, by the key of their mask."""

    def __init__(self) -> None:
        # One tuple, replaced whole, so that threads never see keys and values out of step.
        self._held: tuple[np.ndarray, Floats] | None = None

    def recall(self, keys: np.ndarray) -> Floats:
        """Rows of (score, rows of model input); NaN for a mask not yet scored."""
        if self._held is None:
            return np.full((len(keys), 2), np.nan)
        known, entries = self._held
        places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        return np.where((known[places] == keys)[:, None], entries[places], np.nan)

    def keep(self, keys: np.ndarray, scores: Floats, calls: Integers) -> None:
        entries = np.stack([scores, calls], 1)
        if (held := self._held) is not None:
            keys, entries = np.concatenate([held[0], keys]), np.concatenate([held[1], entries])
        order = np.argsort(keys, kind="stable")
        self._held = keys[order], entries[order]
