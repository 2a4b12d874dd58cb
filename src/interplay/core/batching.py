"""Batches."""

from collections.abc import Callable

import numpy as np

from interplay._utils.progress import progress
from interplay._utils.validation import check_int
from interplay.core.subsets import Floats


class Batcher:
    """Runs work in batches, which halve for good whenever memory runs out."""

    def __init__(self, size: int) -> None:
        self.size = check_int("batch_size", size, 1)

    def run(self, total: int, work: Callable[[slice], Floats]) -> Floats:
        parts, done = [], 0
        with progress("Running the model") as update:
            while done < total:
                count = min(self.size, total - done)
                try:
                    parts.append(work(slice(done, done + count)))
                except (MemoryError, RuntimeError) as error:
                    if count == 1 or not _out_of_memory(error):
                        raise
                    self.size = count // 2
                else:
                    done += count
                    update(done / total)
        return np.concatenate(parts)


def _out_of_memory(error: Exception) -> bool:
    # PyTorch has an error type for CUDA only; its other allocators raise RuntimeError.
    return isinstance(error, MemoryError) or any(
        sign in str(error) for sign in ("out of memory", "can't allocate memory")
    )
