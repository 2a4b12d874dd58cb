"""The passes through a network: as large as fills an accelerator, and queued without waiting for it."""

import time
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from interplay._utils.types import ModelOutput
from interplay.backends.torch import is_tensor
from interplay.core.batching import Batcher
from interplay.core.outputs import as_outputs, pick_output
from interplay.core.subsets import Floats

# The outputs (rows, width) of a pass: an array, or a tensor that its device may still be computing.
Queued: TypeAlias = ModelOutput

# On an accelerator, a pass may grow to this many times its first size.
_MAX_GROWTH = 8
# A pass of twice the size is kept if it does this many times the rows in a second.
_WORTHWHILE_GAIN = 1.05


def queued(returned: ModelOutput, n_rows: int) -> Queued:
    """What a model returned, in a form that outlasts its next call and does not wait for its device."""
    outputs = pick_output(returned)
    if is_tensor(outputs) and outputs.ndim in (1, 2) and len(outputs) == n_rows and outputs.numel():
        return outputs.detach().reshape(n_rows, -1).clone()
    return as_outputs(outputs, n_rows).copy()


def collect(passes: Sequence[Queued]) -> Floats:
    """The outputs of several passes, for which the device is waited for once."""
    if all(map(is_tensor, passes)):
        import torch

        passes = [torch.cat(list(passes))]
    return np.concatenate([as_outputs(outputs, len(outputs)) for outputs in passes])


class Passes(Batcher):
    """Passes that double on an accelerator for as long as its throughput grows.

    On a processor the size is fixed. Throughput is level there from a few hundred tokens on, and a size that followed
    the clock would change the rounding from run to run.

    Args:
        size: The default number of rows in a pass.
        chosen_size: The user's `batch_size`, which takes its place and never grows.
        is_on_cpu: Whether the model runs on a processor.

    Attributes:
        max_batch: How many rows to ask for at once, so that an accelerator has passes waiting.
    """

    def __init__(self, size: int, chosen_size: int | None, is_on_cpu: bool) -> None:
        super().__init__(size, chosen_size)
        self.max_batch = self.size if is_on_cpu else _MAX_GROWTH * self.size
        self._trial_size = None if is_on_cpu or chosen_size is not None else self.size  # None once it is settled.
        self._is_warm = False
        self._best_rate = 0.0

    def queue(self, n_rows: int, launch: Callable[[slice], Queued]) -> list[Queued]:
        """Launch all passes, so that each is built while the one before it runs. Only a timed one is waited for."""

        def work(part: slice) -> Queued:
            # A size other than the one on trial was set by someone else, as when memory ran out.
            if self.size != self._trial_size or part.stop - part.start < self.size:
                return launch(part)
            started = time.perf_counter()
            outputs = collect([launch(part)])
            self._record(time.perf_counter() - started)
            return outputs

        return list(self.stream(n_rows, work))

    def _record(self, seconds: float) -> None:
        if not self._is_warm:  # The first pass also loads kernels and reserves memory.
            self._is_warm = True
            return
        rate = self.size / seconds
        if rate < _WORTHWHILE_GAIN * self._best_rate:
            self.size //= 2
            self._trial_size = None
        elif 2 * self.size > self.max_batch:
            self._trial_size = None
        else:
            self._best_rate = rate
            self.size *= 2
            self._trial_size = self.size
