"""The only way to a model. It batches, counts and caches output vectors, and knows nothing of classes or scales."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from interplay._utils.progress import counting
from interplay._utils.types import ModelInput
from interplay.core.adapter import Adapter, Batch
from interplay.core.batching import Batcher, Pacer
from interplay.core.cache.disk import DiskCache
from interplay.core.cache.memory import MemoryCache, Read
from interplay.core.masker import JoinedMasker, Masker
from interplay.core.outputs import as_outputs
from interplay.core.slopes import ScoreGradient, SupportsSlopes
from interplay.core.subsets import Floats, Integers, Masks, to_keys

# The outputs that are kept in memory for a game's targets take at most about 2 GiB.
MAX_KEPT_VALUES = 1 << 28


@dataclass(frozen=True)
class Rows:
    """Rows of model input, each a pair of a mask and a sample. They are built only a batch at a time."""

    masker: Masker
    masks: Masks
    samples: tuple[Floats, ...]  # For each layer, all samples.
    mask_of_row: Integers
    sample_of_row: Integers
    # For each mask, as in `Batch`. By default the removed players are hidden, and there is one layer.
    hidden: Masks | None = None
    layers: Integers | None = None

    def __len__(self) -> int:
        return len(self.mask_of_row)

    def take(self, rows: Integers) -> "Rows":
        return replace(self, mask_of_row=self.mask_of_row[rows], sample_of_row=self.sample_of_row[rows])

    def followed_by(self, other: "Rows") -> "Rows":
        """These rows and then those of another masker, which have one layer and hide the removed players."""
        n_own, n_other = len(self.samples[0]), len(other.samples[0])
        numbers = np.arange(n_own + n_other, dtype=float)[:, None]
        hidden = ~self.masks if self.hidden is None else self.hidden
        return Rows(
            JoinedMasker(self.masker, self.samples, other.masker, other.samples[0]),
            np.vstack([self.masks, other.masks]),
            tuple(np.hstack([numbers, np.full_like(numbers, layer)]) for layer in range(len(self.samples))),
            np.append(self.mask_of_row, len(self.masks) + other.mask_of_row),
            np.append(self.sample_of_row, n_own + other.sample_of_row),
            np.vstack([hidden, ~other.masks]),
            None if self.layers is None else np.vstack([self.layers, np.zeros(other.masks.shape, np.int64)]),
        )

    def batch(self, rows: slice) -> Batch:
        mask_of_row = self.mask_of_row[rows]
        kept = self.masks.take(mask_of_row, 0)
        hidden = ~kept if self.hidden is None else self.hidden.take(mask_of_row, 0)
        samples = tuple(layer.take(self.sample_of_row[rows], 0) for layer in self.samples)
        layers = None if self.layers is None else self.layers.take(mask_of_row, 0)
        return Batch(kept, self.masker, hidden, samples, layers)


def every_pair(n_masks: int, n_samples: int) -> tuple[Integers, Integers]:
    """The mask and the sample of each row, when every mask gets every sample."""
    return np.arange(n_masks).repeat(n_samples), np.tile(np.arange(n_samples), n_masks)


class RowMemory:
    """The output of every row that was run, for the other targets of a game to read."""

    def __init__(self) -> None:
        self._cache = MemoryCache(MAX_KEPT_VALUES)
        self._ids: dict[int, dict[bytes, int]] = {}
        self._n_ids = 0

    def get_or_compute(self, rows: Rows, compute: Callable[[Rows], Iterator[Floats]], read: Read) -> Floats:
        hidden = ~rows.masks if rows.hidden is None else rows.hidden
        mask_parts = [np.packbits(rows.masks, 1), np.packbits(hidden, 1)]
        if rows.layers is not None:
            mask_parts.append(rows.layers.astype(np.uint8))
        mask_ids = self._ids_of(rows.masker, np.hstack(mask_parts))
        sample_ids = self._ids_of(None, np.hstack(rows.samples))
        keys = mask_ids[rows.mask_of_row] << 32 | sample_ids[rows.sample_of_row]
        return self._cache.get_or_compute(keys, lambda missing: compute(rows.take(missing)), read)

    def _ids_of(self, masker: Masker | None, items: np.ndarray) -> Integers:
        """A small number for each row of `items`, which is the same whenever that row comes again."""
        ids = self._ids.setdefault(id(masker), {})
        if not items.shape[1]:  # A masker that draws nothing has samples without numbers.
            items = np.zeros((len(items), 1), np.uint8)
        whole_row = np.dtype((np.void, items.itemsize * items.shape[1]))
        keys = cast(list[bytes], np.ascontiguousarray(items).view(whole_row).ravel().tolist())
        new = set(keys).difference(ids)
        ids.update(zip(sorted(new), range(self._n_ids, self._n_ids + len(new)), strict=True))
        self._n_ids += len(new)
        return np.fromiter(map(ids.__getitem__, keys), np.int64, len(keys))


@dataclass
class _Counter:
    n_rows: int = 0
    n_calls: int = 0


class _NotStoredError(Exception):
    """A cache lacks rows that are not to be paid for."""


class _ReadOnly:
    """The guard of a cache that may not call the model."""

    def arm(self) -> None:
        pass

    def check(self) -> None:
        raise _NotStoredError


class Evaluator:
    """Runs an adapter on masks and samples.

    Where a game has one sample, the outputs of every mask stay in memory. Where it has several, there are too many
    to keep unasked, so they stay only in a `sharing` copy. A copy `with_disk_cache` also keeps them in a file.

    Attributes:
        adapter: The model and the input.
        masker: Where the game's stand-ins come from.
        samples: The masker's samples that the game's scores average.
        batcher: The size of a batch.
        may_use_bfloat16: Whether the user has left the precision open.
    """

    def __init__(self, adapter: Adapter, masker: Masker, samples: Floats, batcher: Batcher) -> None:
        self.adapter = adapter
        self.masker = masker
        self.samples = samples
        self.batcher = batcher
        self.may_use_bfloat16 = False
        self._counter = _Counter()
        self._mask_memory = MemoryCache()
        self._row_memory: RowMemory | None = None
        self._disk_cache: DiskCache | None = None
        self._pacer: Pacer | None = None
        self._in_bfloat16: list[Evaluator] = []  # Its twin, once there is one. Copies that share its memory share it.
        self._has_written = False
        self._repeat_memory = MemoryCache()
        self._predicted: tuple[ModelInput, Floats] | None = None

    @property
    def n_rows(self) -> int:
        """The rows that the model was really run on, by this evaluator and by all that were made from it."""
        return self._counter.n_rows

    @property
    def namespace(self) -> bytes | None:
        """The digest under which a cache file holds the outputs, if one does."""
        return None if self._disk_cache is None else self._disk_cache.namespace

    @property
    def has_paid_in_own_precision(self) -> bool:
        """Whether a cache file holds outputs that a lower precision would pay for again."""
        return self._disk_cache is not None and self._disk_cache.has_only_own_precision

    def begin_explanation(self) -> None:
        """The user's code has run since the last explanation, and may have changed the model."""
        if self._disk_cache is not None:
            self._disk_cache.guard.arm()

    def rows(self, masks: Masks, mask_of_row: Integers, sample_of_row: Integers) -> Rows:
        """Rows with the game's own masker and samples."""
        return Rows(self.masker, masks, (self.samples,), mask_of_row, sample_of_row)

    def outputs(self, masks: Masks, read: Read | None = None) -> Floats:
        """The outputs (masks, width) of a game with one sample, or what `read` makes of them. No mask is run twice."""
        return self._mask_memory.get_or_compute_masks(
            masks, lambda new: self._stream(self.rows(new, *every_pair(len(new), 1))), read
        )

    def repeated_outputs(self, masks: Masks, read: Read | None = None) -> Floats | None:
        """Like `outputs`, but from a second call, which is remembered apart from the first.

        A cache of format 1 has no second calls. While it answers everything else, none is paid for.
        """
        if self._is_answered_by_format_1:
            return None
        second_calls = copy.copy(self)
        second_calls.adapter = self.adapter.repeating()
        second_calls._mask_memory = self._repeat_memory
        if self._disk_cache is not None:
            second_calls._disk_cache = replace(self._disk_cache.child("repeat", 0), format_1=None)
        return second_calls.outputs(masks, read)

    def run_optional(self, rows: Rows, read: Callable[[Floats], Floats]) -> Floats | None:
        """Like `run`, for rows that format 1 never held. While it answers everything else, none is paid for."""
        if self._disk_cache is None or not self._is_answered_by_format_1:
            return self.run(rows, read)
        reader = copy.copy(self)
        reader._disk_cache = replace(self._disk_cache, guard=_ReadOnly(), format_1=None)
        try:
            return reader.run(rows, read)
        except _NotStoredError:
            return None

    def run_with_optional(
        self, rows: Rows, optional: Rows, read: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats | None]:
        """`run` and `run_optional`. Where no cache tells the rows apart by their masker, they share their batches."""
        if not len(optional):
            return self.run(rows, read), None
        if self._disk_cache is not None or self._row_memory is not None:
            return self.run(rows, read), self.run_optional(optional, read)
        outputs = self.run(rows.followed_by(optional), read)
        return outputs[: len(rows)], outputs[len(rows) :]

    @property
    def _is_answered_by_format_1(self) -> bool:
        return self._disk_cache is not None and self._disk_cache.format_1 is not None and not self._has_written

    def remember(self, masks: Masks, outputs: Floats) -> None:
        """Take in outputs for the first sample that are known already."""
        self._mask_memory.put(to_keys(masks), outputs)

    def run(self, rows: Rows, read: Callable[[Floats], Floats]) -> Floats:
        """What `read` makes of the outputs of any rows. It may be applied a batch at a time, to save memory."""
        if self._row_memory is not None:
            return self._row_memory.get_or_compute(rows, self._stream, read)
        return np.concatenate([read(outputs) for outputs in self._stream(rows)])

    def run_uncached(self, rows: Rows) -> Floats:
        """The outputs from the model itself, whatever the caches hold."""
        return self.batcher.run(len(rows), lambda part: self._call_model(self.adapter, rows.batch(part)))

    def predict(self, inputs: ModelInput) -> Floats:
        """The outputs for other inputs of the user's. The targets of a game ask for the same ones, and share them."""
        if self._predicted is None or self._predicted[0] is not inputs or self._row_memory is None:
            self._predicted = inputs, self.adapter.predict(inputs)
            self._counter.n_rows += len(self._predicted[1])
        return self._predicted[1]

    def slopes(self, presences: Floats, score_gradient: ScoreGradient, score: str) -> Floats | None:
        """The slopes of a score, whose name tells it from others in a cache file. A point counts as one row.

        A cache of format 1 has no slopes, and the masks that it has were chosen without them.
        """
        adapter = self._adapter_to_fetch_from()
        is_random = self.samples.size > 0
        has_format_1 = self._disk_cache is not None and self._disk_cache.has_format_1_outputs
        if not isinstance(adapter, SupportsSlopes) or is_random or has_format_1:
            return None

        def compute(points: Floats) -> Floats:
            found = adapter.slopes(points, self.masker, score_gradient)
            if found is None:
                return np.full(points.shape, np.nan)  # This is stored too, so that a later run need not try.
            self._counter.n_rows += len(points)
            return found

        cache = self._disk_cache
        slopes = compute(presences) if cache is None else cache.get_or_compute_slopes(presences, score, compute)
        return slopes if np.isfinite(slopes).all() else None

    def sharing(self) -> "Evaluator":
        """A copy that keeps all outputs in memory, so that several targets are read from the same calls."""
        evaluator = copy.copy(self)
        evaluator._row_memory = self._row_memory or RowMemory()
        return evaluator

    def with_disk_cache(self, disk_cache: DiskCache) -> "Evaluator":
        """A copy that reads and writes a file. Its memory starts empty, so that the file gets every output."""
        evaluator = copy.copy(self)
        evaluator._disk_cache = disk_cache
        evaluator._pacer = self.batcher.pacer()
        evaluator._mask_memory = MemoryCache()
        evaluator._repeat_memory = MemoryCache()
        evaluator._in_bfloat16 = []
        return evaluator

    def inheriting(self, parent: "Evaluator", kind: str, seed: int) -> "Evaluator":
        """A copy that counts and caches as `parent` does, of whose input this one's is a perturbation."""
        evaluator = copy.copy(self)
        if parent._disk_cache is not None:
            evaluator = self.with_disk_cache(parent._disk_cache.child(kind, seed))
            evaluator._pacer = parent._pacer
        if parent._row_memory is not None:
            evaluator = evaluator.sharing()
        evaluator._counter = parent._counter
        evaluator.may_use_bfloat16 = parent.may_use_bfloat16
        return parent._adopt(evaluator, seed)

    def _adopt(self, perturbed: "Evaluator", seed: int) -> "Evaluator":
        """A subclass that stands in for the model does so for perturbed inputs too."""
        return perturbed

    def _stream(self, rows: Rows) -> Iterator[Floats]:
        return self.batcher.stream(len(rows), lambda part: self._fetch(rows.batch(part)))

    def _fetch(self, batch: Batch) -> Floats:
        adapter = self._adapter_to_fetch_from()
        if self._disk_cache is None:
            return self._call_model(adapter, batch)

        def compute(missing: Integers) -> Iterator[Floats]:
            self._has_written = True
            return (self._pacer or self.batcher).stream(
                len(missing), lambda part: self._call_model(adapter, batch.take(missing[part]))
            )

        # The identity of the game's own masker is part of the cache's namespace already.
        other_masker = None if batch.masker is self.masker else batch.masker.identity()
        return self._disk_cache.get_or_compute(batch, other_masker, compute)

    def _adapter_to_fetch_from(self) -> Adapter:
        return self.adapter

    def _call_model(self, adapter: Adapter, batch: Batch) -> Floats:
        with counting(len(batch)):
            outputs = as_outputs(adapter.outputs(batch), len(batch))
        self._counter.n_calls += 1
        self._counter.n_rows += len(batch)
        return outputs.copy()  # A model may write its next outputs into the same array.
