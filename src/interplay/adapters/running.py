"""Running a model in batches, and leaving it as it was found."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np

from interplay import checks
from interplay.progress import progress
from interplay.subsets import Floats, Masks

_switching_modes = threading.RLock()


def is_torch(thing: object, kind: str = "nn.Module") -> bool:
    """Without importing PyTorch: if the user has not, nothing of theirs comes from it."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.Tensor if kind == "Tensor" else torch.nn.Module)


@contextmanager
def evaluating(module: Any, gradients: bool = False) -> Iterator[None]:
    """Run a PyTorch module without dropout, and restore the mode of each submodule afterwards."""
    import torch

    with torch.set_grad_enabled(gradients):
        with _switching_modes:  # held throughout only if there is a mode to restore
            if training := [part for part in module.modules() if part.training]:
                module.eval()
                try:
                    yield
                finally:
                    for part in training:
                        part.training = True
                return
        yield


def placement(module: Any) -> dict[str, Any]:
    """The device and the float type of a PyTorch module."""
    import torch

    tensors = (tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point())
    first = next(tensors, torch.zeros(0))
    return {"device": first.device, "dtype": first.dtype}


def rounding(model: Any, outputs: Floats) -> float | None:
    """The rounding in outputs of this size, if the model computes in half precision."""
    if not is_torch(model) or (dtype := placement(model)["dtype"]).itemsize > 2:
        return None
    return float(sys.modules["torch"].finfo(dtype).eps * max(np.abs(outputs).max(), 1))


def require_repeatable(model: Any, first: Floats, again: Floats) -> None:
    """`first` and `again` are the outputs of two calls on the same inputs."""
    if (drift := np.abs(again - first).max()) > 1e-4 * np.abs(first).max() + 4 * (rounding(model, first) or 0):
        raise ValueError(
            f"The model's outputs for the same input differ by {drift:.2g} between calls, and that would show as "
            "interactions. Fix its seed, and turn off dropout, sampling and batch statistics."
        )


def as_outputs(outputs: Any, rows: int) -> Floats:
    """What a model returned, as a finite matrix with one row for each input."""
    outputs = getattr(outputs, "logits", outputs)
    if isinstance(outputs, tuple) and outputs and is_torch(outputs[0], "Tensor"):
        outputs = outputs[0]
    try:
        array = np.asarray(outputs.detach().cpu().double() if is_torch(outputs, "Tensor") else outputs, np.float64)
    except (TypeError, ValueError):
        raise ValueError(
            f"The model must return numbers (scores, logits or probabilities), not {str(outputs)[:80]!r}."
        ) from None
    if rows == 1 and array.ndim < 2:  # a model that squeezes its output
        array = array.reshape(1, -1)
    if array.ndim not in (1, 2) or len(array) != rows or not array.size:
        raise ValueError(
            f"For {rows} inputs the model must return shape ({rows},) or ({rows}, outputs), not shape {array.shape}."
        )
    if not np.isfinite(array).all():
        raise ValueError(
            "The model returned NaN or an infinite value. Scores must be finite: check how it treats missing values "
            "and masked inputs, or mask in another way."
        )
    return array.reshape(rows, -1)


class Batcher:
    """Runs work in batches, which halve for good whenever memory runs out."""

    def __init__(self, size: int) -> None:
        self.size = checks.whole("batch_size", size, 1)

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


def runs(masks: Masks) -> Iterator[tuple[slice, Masks]]:
    """Stretches of equal masks."""
    whole = np.ascontiguousarray(masks).view(f"V{masks.shape[1]}")[:, 0]
    starts = [0, *(np.flatnonzero(whole[1:] != whole[:-1]) + 1).tolist(), len(masks)]
    return ((slice(start, end), masks[start]) for start, end in pairwise(starts))
