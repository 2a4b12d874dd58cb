"""Which device a PyTorch model runs on."""

import copy
import os
from typing import TYPE_CHECKING

from interplay._utils.extras import import_extra
from interplay._utils.hooks import lasting_hooks
from interplay._utils.types import Model
from interplay.backends.torch import is_module, placement

if TYPE_CHECKING:
    import torch

# Weights may take this share of a device's memory. The rest is for the batches.
WEIGHTS_SHARE = 0.8


def named_device(device: "str | torch.device") -> "torch.device":
    """The device that the user has named, with its index. One that this machine lacks is refused."""
    torch = import_extra("torch", "torch")
    try:
        torch.device(device)
    except (RuntimeError, TypeError):
        raise ValueError(f"There is no device {device!r}. Choose 'auto', 'cpu', 'cuda', 'cuda:1' or 'mps'.") from None
    try:
        return torch.empty(1, device=device).device
    except Exception as error:  # Each backend has its own way to say that it is missing.
        reason = str(error).strip().splitlines()[0].partition(". ")[0].rstrip(".")
        raise ValueError(f"PyTorch cannot use the device {device!r} here: {reason}. Leave out device=.") from None


def accelerator() -> "torch.device | None":
    """CUDA's current device or Apple's MPS, where there is one."""
    import torch

    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("mps", 0) if torch.backends.mps.is_available() else None


def total_memory(device: "torch.device") -> float:
    """A device's memory in bytes. What is free just now must not decide anything that changes a result."""
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    if device.type == "mps" and hasattr(torch.mps, "recommended_max_memory"):
        return torch.mps.recommended_max_memory()
    if device.type == "cpu" and hasattr(os, "sysconf"):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return float("inf")


def weight_bytes(module: "torch.nn.Module") -> int:
    return sum(weights.numel() * weights.element_size() for weights in module.parameters())


def device_for_loaded(module: "torch.nn.Module", device: "str | torch.device") -> "torch.device":
    """Where a model goes that was loaded by name: by default to an accelerator that has room for it."""
    import torch

    if device != "auto":
        return named_device(device)
    found = accelerator()
    if found is None or weight_bytes(module) > WEIGHTS_SHARE * total_memory(found):
        return torch.device("cpu")
    return found


def on_device(model: Model, device: "str | torch.device") -> Model:
    """A user's model itself if it is on the device or that is "auto", and else a copy there.

    Only a PyTorch module can be copied. A pipeline that is on another device, and any other model, is refused.
    """
    if device == "auto":
        return model
    module: Model = model if is_module(model) else getattr(model, "model", None)
    if not is_module(module):
        raise ValueError("device= applies only to a PyTorch model, or to a name. Leave it out.")
    wanted = named_device(device)
    tensors = [*module.parameters(), *module.buffers()]
    if {tensor.device for tensor in tensors} == {wanted} or (not tensors and wanted.type == "cpu"):
        return model
    way_out = f"Put it on {wanted} yourself, and leave out device=."
    if module is not model or not tensors or any(tensor.is_meta for tensor in tensors) or is_dispatched(module):
        raise ValueError(f"This {type(model).__name__} is on {placement(module)['device']} and stays there. {way_out}")
    try:
        return copy_with(module, {id(tensor): tensor.detach().to(wanted) for tensor in tensors})
    except Exception as error:  # A module may hold anything.
        raise ValueError(f"The model could not be copied to {wanted}: {error}. {way_out}") from error


def is_dispatched(module: "torch.nn.Module") -> bool:
    """Whether Accelerate or a parallel wrapper sends the inputs to devices of its own choice."""
    return any("_hf_hook" in vars(part) or vars(part).get("device_ids") for part in module.modules())


def copy_with(module: "torch.nn.Module", replacements: "dict[int, torch.Tensor]") -> "torch.nn.Module":
    """A copy of a module, with these tensors in place of those with these ids. No weight is copied twice."""
    import torch

    memo: dict[int, object] = dict(replacements)
    for weights in module.parameters():
        memo[id(weights)] = torch.nn.Parameter(replacements.get(id(weights), weights.detach()), requires_grad=False)
    for part in module.modules():
        # A module may keep a result of its last call, which `deepcopy` refuses if it has a gradient function.
        kept = (value for value in vars(part).values() if isinstance(value, torch.Tensor) and not value.is_leaf)
        memo |= {id(value): value.detach() for value in kept}
    # Another thread's game may add and remove hooks meanwhile, so the tables of hooks are filled in afterwards.
    tables = {id(vars(part)[name]): hooks for part in module.modules() for name, hooks in lasting_hooks(part).items()}
    copied_tables = {key: type(hooks)() for key, hooks in tables.items()}
    memo |= copied_tables
    copied = copy.deepcopy(module, memo)
    for key, hooks in tables.items():
        copied_tables[key].update(copy.deepcopy(hooks, memo))
    return copied
