"""Running a model in batches, and leaving it as it was found."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from interplay.core.subsets import Floats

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
