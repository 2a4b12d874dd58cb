"""Running a PyTorch module, and leaving it as it was found."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from interplay._utils.types import Model
from interplay.core.subsets import Floats

if TYPE_CHECKING:
    import torch

_switching_modes = threading.RLock()


class Placement(TypedDict):
    """Arguments for `Tensor.to`."""

    device: "torch.device"
    dtype: "torch.dtype"


def is_module(thing: object) -> bool:
    """Tell without importing PyTorch: if the user has not, nothing of theirs comes from it."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.nn.Module)


def is_tensor(thing: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.Tensor)


@contextmanager
def evaluating(module: "torch.nn.Module", gradients: bool = False) -> Iterator[None]:
    """Run a module without dropout, and restore the mode of each submodule afterwards."""
    import torch

    with torch.set_grad_enabled(gradients):
        # The lock is held throughout only if there is a mode to restore.
        with _switching_modes:
            # A frozen module has no mode.
            in_training = [part for part in module.modules() if getattr(part, "training", False)]
            if in_training:
                with suppress(NotImplementedError):  # The mode of an exported program is part of its graph.
                    module.eval()
                try:
                    yield
                finally:
                    for part in in_training:
                        part.training = True
                return
        yield


def is_compiled(module: "torch.nn.Module") -> bool:
    """Whether `torch.compile` has compiled any part of a module."""
    import torch

    parts = (part for part in module.modules() if not isinstance(part, torch.jit.ScriptModule))
    wrapped = ((part, vars(part).get("forward"), vars(part).get("_compiled_call_impl")) for part in parts)
    return any(hasattr(each, "_torchdynamo_orig_callable") for calls in wrapped for each in calls)


def eagerly(is_needed: bool) -> AbstractContextManager[object]:
    """Run compiled code as it was written."""
    import torch

    can_switch = is_needed and hasattr(torch.compiler, "set_stance")
    return torch.compiler.set_stance("force_eager") if can_switch else nullcontext()


def placement(module: "torch.nn.Module") -> Placement:
    """The device and the float type of a module's inputs."""
    import torch

    tensors = (tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point())
    first = next(tensors, torch.zeros(0))
    # Offloaded weights are on the meta device. Their hooks move the inputs to where the weights are loaded.
    device = torch.device("cpu") if first.is_meta else first.device
    return {"device": device, "dtype": first.dtype}


def rounding(model: Model, outputs: Floats) -> float | None:
    """The rounding in outputs of this size, if the model is a module that computes in half precision."""
    if not is_module(model):
        return None
    dtype = placement(model)["dtype"]
    if dtype.itemsize > 2:
        return None
    return float(sys.modules["torch"].finfo(dtype).eps * max(np.abs(outputs).max(), 1))


def to_device(array: np.ndarray, device: "torch.device") -> "torch.Tensor":
    """An array as a tensor. A copy to CUDA is queued behind the work there, and does not wait for it."""
    tensor = sys.modules["torch"].from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
