"""How many rows a model gets at once."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from interplay._utils.progress import progress
from interplay._utils.validation import check_int
from interplay.core.subsets import Floats

Work = Callable[[slice], Floats]

# The first batch of a user's function whose outputs go to a cache file. Such a function may pay for each row.
FIRST_PAID_BATCH = 4
# A paced batch aims at this many seconds, and holds at most this share of the rows before it.
_PACED_SECONDS = 2.0
_PACED_SHARE = 1 / 8
# A call is bound by latency if it takes this long, and a batch of several times the size takes hardly longer.
_NOTICEABLE_SECONDS = 0.02
_HARDLY_LONGER = 1.4
# A batch returns at most this many numbers, once it is known how many a row has.
_MAX_BATCH_OUTPUTS = 1 << 22


class Batcher:
    """Runs work in batches, which halve for good whenever memory runs out.

    Args:
        size: The default number of rows in a batch.
        chosen_size: The user's `batch_size`, which takes its place.
        first_paced: The first batch when a `Pacer` takes over; by default a whole one.
    """

    def __init__(self, size: int, chosen_size: int | None = None, first_paced: int | None = None) -> None:
        self.size = size if chosen_size is None else check_int("batch_size", chosen_size, minimum=1)
        self._is_chosen = chosen_size is not None
        self._first_paced = first_paced

    def stream(self, n_rows: int, work: Work) -> Iterator[Floats]:
        """What `work` returns for each batch, in order."""
        n_done = 0
        with progress("Running the model") as update:
            while n_done < n_rows:
                size = min(self.size, n_rows - n_done)
                try:
                    outputs = work(slice(n_done, n_done + size))
                except (MemoryError, RuntimeError) as error:
                    if size == 1 or not is_out_of_memory(error):
                        raise
                    self.size = size // 2
                    continue
                n_done += size
                if isinstance(outputs, np.ndarray):  # A network's passes may still be under way on its device.
                    self.allow_for(outputs.size // size)
                yield outputs
                update(n_done / n_rows)

    def allow_for(self, n_outputs: int) -> None:
        """Shrink the batches for a model with many outputs in a row, unless the user has chosen their size."""
        if not self._is_chosen and n_outputs * self.size > _MAX_BATCH_OUTPUTS:
            self.size = max(_MAX_BATCH_OUTPUTS // n_outputs, 1)

    def run(self, n_rows: int, work: Work) -> Floats:
        return np.concatenate(list(self.stream(n_rows, work)))

    def pacer(self) -> "Pacer | None":
        """A pacer for these batches, unless the user has chosen their size."""
        if self._is_chosen:
            return None
        return Pacer(min(self._first_paced or self.size, self.size), self.size)


class Pacer:
    """Splits a batch, so that each part is on disk within seconds and a failing call loses little.

    Parts start small and double while they stay quick. Where a call's time is mostly latency, as with a client that
    sends its requests at once, small parts would save nothing and cost time, so they go on doubling.
    """

    def __init__(self, first_size: int, max_size: int) -> None:
        self._size = first_size
        self._max_size = max_size
        self._n_done = 0
        self._seconds_by_size: dict[int, float] = {}

    def stream(self, n_rows: int, work: Work) -> Iterator[Floats]:
        start = 0
        while start < n_rows:
            size = min(self._size, n_rows - start)
            started = time.perf_counter()
            outputs = work(slice(start, start + size))
            self._n_done += size
            if size == self._size:
                self._seconds_by_size[size] = time.perf_counter() - started
                self._size = min(self._next_size(size), self._max_size)
            start += size
            yield outputs

    def _next_size(self, size: int) -> int:
        seconds = self._seconds_by_size[size]
        if len(self._seconds_by_size) == 1 and size < self._max_size:
            return 2 * size  # It takes two sizes to tell latency from work.
        if is_latency_bound(self._seconds_by_size.get(size // 2, 0), seconds):
            return 2 * size
        if seconds > _PACED_SECONDS:
            return max(size // 2, 1)
        if 2 * seconds < _PACED_SECONDS and 2 * size <= _PACED_SHARE * self._n_done:
            return 2 * size
        return size


def is_latency_bound(smaller_batch_seconds: float, larger_batch_seconds: float) -> bool:
    """Whether a call takes about as long whatever its size."""
    return _NOTICEABLE_SECONDS < larger_batch_seconds < _HARDLY_LONGER * smaller_batch_seconds


def is_out_of_memory(error: Exception) -> bool:
    # PyTorch has an error type for CUDA only. Its other allocators raise RuntimeError.
    return isinstance(error, MemoryError) or "out of memory" in str(error) or "can't allocate memory" in str(error)
