"""Scoring masks in bfloat16, while the prediction and the baseline stay the model's own."""

from collections.abc import Callable
from typing import Protocol, cast, runtime_checkable

import numpy as np

from interplay._utils.validation import check_choice
from interplay.core.adapter import Adapter, Batch
from interplay.core.cache.disk import DiskCache
from interplay.core.cache.memory import MemoryCache, Read
from interplay.core.evaluator import Evaluator, RowMemory, every_pair
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Integers, Masks, end_masks

BFLOAT16 = "bfloat16"
PRECISIONS = ("auto", "float32", BFLOAT16)
BFLOAT16_EPSILON = 2.0**-7

# After this many random masks, an error up to this share of their scores' standard deviation is accepted. A few masks
# tell both only roughly, so they must leave a margin. The last share costs at most 0.016 of R².
_ACCEPTED_SHARES = ((3, 0.04), (6, 0.08), (12, 0.125))
# An error of this many times the accepted share is not worth more masks.
_HOPELESS = 8
# Where a score is a mean over samples, this many stand for all.
_TRIAL_SAMPLES = 4


@runtime_checkable
class SupportsBfloat16(Protocol):
    """An adapter whose model may compute in bfloat16."""

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        """Whether this many rows would take much less time, converting the model included. No clock may decide."""

    def in_bfloat16(self) -> Adapter:
        """The same input, for the model in bfloat16. It gives outputs and slopes. The model is converted once."""


def check_precision(precision: str) -> None:
    check_choice("precision", precision, PRECISIONS)


class Bfloat16Evaluator(Evaluator):
    """Runs the model in bfloat16, and leaves a few masks to the evaluator of the model's own precision.

    Each of the two has its own caches. The `adapter` stays the model's own, and so does whatever identifies the model.

    Args:
        own: The evaluator in the model's own precision.
        own_masks: The masks that are left to it.
    """

    def __init__(self, own: Evaluator, own_masks: Masks) -> None:
        if not isinstance(own.adapter, SupportsBfloat16):
            raise ValueError("precision='bfloat16' cannot apply to this kind of model. Leave it out.")
        super().__init__(own.adapter, own.masker, own.samples, own.batcher)
        self._bfloat16_adapter = own.adapter.in_bfloat16()
        self._own = own
        self._own_masks = own_masks
        self._trial_rows = RowMemory()
        self._counter = own._counter
        self._pacer = own._pacer
        self._disk_cache = own._disk_cache and own._disk_cache.in_bfloat16()

    def outputs(self, masks: Masks, read: Read | None = None) -> Floats:
        quick_outputs = super().outputs
        return self._split(
            masks, lambda rows: self._own.outputs(masks[rows], read), lambda rows: quick_outputs(masks[rows], read)
        )

    def with_own_masks(self, own_masks: Masks) -> "Bfloat16Evaluator":
        """A copy that shares all outputs in bfloat16."""
        evaluator = self._copied(self._own)
        evaluator._own_masks = own_masks
        evaluator._row_memory = None  # It does not tell the precisions apart.
        return evaluator

    def throughout(self) -> "Bfloat16Evaluator":
        """A copy that leaves no mask to the model's own precision, and runs no row twice."""
        evaluator = self.with_own_masks(self._own_masks[:0])
        evaluator._row_memory = self._trial_rows
        return evaluator

    def in_both_precisions(self, masks: Masks) -> tuple[Floats, Floats]:
        """The outputs of a game with one sample: in bfloat16, and in the model's own precision."""
        return self.throughout().outputs(masks), self._own.outputs(masks)

    def remember(self, masks: Masks, outputs: Floats) -> None:
        self._own.remember(masks, outputs)

    def with_disk_cache(self, disk_cache: DiskCache) -> "Bfloat16Evaluator":
        evaluator = self._copied(self._own.with_disk_cache(disk_cache))
        evaluator._disk_cache = disk_cache.in_bfloat16()
        evaluator._pacer = self.batcher.pacer()
        evaluator._mask_memory = MemoryCache()
        evaluator._repeat_memory = MemoryCache()
        return evaluator

    def _copied(self, own: Evaluator) -> "Bfloat16Evaluator":
        evaluator = object.__new__(Bfloat16Evaluator)
        vars(evaluator).update(vars(self), _own=own)
        return evaluator

    def _fetch(self, batch: Batch) -> Floats:
        fetch_quick = super()._fetch
        return self._split(
            batch.kept, lambda rows: self._own._fetch(batch.take(rows)), lambda rows: fetch_quick(batch.take(rows))
        )

    def _adapter_to_fetch_from(self) -> Adapter:
        return self._bfloat16_adapter

    def _split(self, masks: Masks, own: Callable[[Integers], Floats], quick: Callable[[Integers], Floats]) -> Floats:
        is_own = (masks[:, None] == self._own_masks).all(2).any(1)
        rows = np.flatnonzero(is_own), np.flatnonzero(~is_own)
        outputs = [compute(some) for compute, some in zip((own, quick), rows, strict=True) if len(some)]
        return np.concatenate(outputs)[np.concatenate(rows).argsort()]


def gains_from_bfloat16(evaluator: Evaluator, n_rows: int) -> bool:
    """Whether the precision is open, and a lower one would save time."""
    if not evaluator.may_use_bfloat16 or evaluator.has_paid_in_own_precision:
        return False
    return isinstance(evaluator.adapter, SupportsBfloat16) and evaluator.adapter.gains_from_bfloat16(n_rows)


def in_bfloat16(own: Evaluator, own_masks: Masks) -> Evaluator:
    """An evaluator's twin in bfloat16. It remembers what earlier ones were asked, and shares rows if `own` does."""
    if not own._in_bfloat16:
        own._in_bfloat16.append(Bfloat16Evaluator(own, own_masks))
    twin = cast(Bfloat16Evaluator, own._in_bfloat16[0]).with_own_masks(own_masks)
    return twin if own._row_memory is None else twin.sharing()


def trial_masks(n_players: int) -> Masks:
    """The full mask, the empty one, and the random ones on which the error is measured."""
    n_random = _ACCEPTED_SHARES[-1][0]
    return np.vstack([end_masks(n_players), np.random.default_rng(0).random((n_random, n_players)) < 0.5])


def measured_error(evaluator: Bfloat16Evaluator, readout: Readout, masks: Masks) -> float | None:
    """The root mean square error of the quick scores, or None if it is not small beside the scores' spread.

    Scores in the model's own precision are dear, so no more are asked for than settle the matter.

    Args:
        masks: From `trial_masks`. The two ends are paid for in any case, but would overstate the spread.
    """
    quick = evaluator.throughout()
    own = evaluator._own.sharing()
    for n_random, share in _ACCEPTED_SHARES:
        tried = masks[: 2 + n_random]
        try:
            found = _trial_scores(quick, readout, tried)
        except Exception:  # A model that does not suit bfloat16 may fail in any way.
            return None
        expected = _trial_scores(own, readout, tried)
        error = float(np.sqrt(np.mean((found - expected) ** 2)))
        allowed = share * expected[2:].std(ddof=1)
        if error <= allowed:
            return error
        if error > _HOPELESS * share * expected.std(ddof=1):
            break
    return None


def _trial_scores(evaluator: Evaluator, readout: Readout, masks: Masks) -> Floats:
    n_samples = min(len(evaluator.samples), _TRIAL_SAMPLES)
    if n_samples == 1:
        return readout(evaluator.outputs(masks))
    scores = evaluator.run(evaluator.rows(masks, *every_pair(len(masks), n_samples)), readout)
    return np.asarray(scores.reshape(len(masks), n_samples).mean(1))
