"""Giving a table's rows to a PyTorch module, in the dtype and the batches that it takes."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from interplay._utils.types import Model, ModelInput, ModelOutput
from interplay.backends.declared import fixed_batches
from interplay.backends.torch import evaluating, is_module, is_tensor, placement

if TYPE_CHECKING:
    import torch


def as_module(model: Model) -> Model | None:
    """The model if it is a module, and the module of an `ExportedProgram`."""
    export = sys.modules.get("torch.export")
    if export is not None and isinstance(model, export.ExportedProgram):
        return model.module()
    return model if is_module(model) else None


@dataclass(frozen=True)
class ModuleCall:
    """A module as a function of rows in any container.

    Attributes:
        dtype: What the rows are cast to. Rows with fractions are never cast to integers.
    """

    module: Model
    dtype: "torch.dtype"

    def __call__(self, rows: ModelInput) -> ModelOutput:
        tensor = _as_tensor(rows)
        place = placement(self.module)
        if self.dtype.is_floating_point or not tensor.is_floating_point():
            place["dtype"] = self.dtype
        tensor = tensor.to(**place)
        size = _required_batch_size(self.module, len(tensor))
        with evaluating(self.module):
            if size == len(tensor):
                return self.module(tensor)
            return _joined([self.module(tensor[batch]) for batch in fixed_batches(len(tensor), size)], len(tensor))


def module_call(module: Model, sample: ModelInput) -> ModuleCall:
    """Try the module on the sample where more than one dtype could be right. Integers stay so if it takes them."""
    import torch

    tensor = _as_tensor(sample)
    float_types = [placement(module)["dtype"]]
    if not any(weights.is_floating_point() for weights in module.parameters()):  # Freezing hides the weights.
        float_types += [torch.float64, torch.bfloat16, torch.float16]
    if tensor.is_floating_point() and len(float_types) == 1:
        return ModuleCall(module, float_types[0])

    as_floats = ModuleCall(module, float_types[0])
    from_floats = None
    for dtype in float_types:
        from_floats = _try(ModuleCall(module, dtype), tensor)
        if from_floats is not None:
            as_floats = ModuleCall(module, dtype)
            break
    if tensor.is_floating_point():
        return as_floats
    # A user's tensor goes in as it is. Arrays and frames have to be converted, so their narrow types are widened.
    for dtype in dict.fromkeys([tensor.dtype, torch.int64] if is_tensor(sample) else [torch.int64, tensor.dtype]):
        from_integers = _try(ModuleCall(module, dtype), tensor)
        if from_integers is None:
            continue
        # A module for floats may also run on integers, and truncate what it writes into them.
        floats_are_exact = torch.equal(tensor.to(as_floats.dtype).to(tensor.dtype), tensor)
        if from_floats is None or is_tensor(sample) or not floats_are_exact or _agree(from_floats, from_integers):
            return ModuleCall(module, dtype)
    return as_floats


def _try(call: ModuleCall, tensor: "torch.Tensor") -> ModelOutput | None:
    try:
        return call(tensor.clone())
    except Exception:  # If no dtype works, the module's own error comes with the first real call.
        return None


def _agree(first: ModelOutput, second: ModelOutput) -> bool:
    import torch

    try:
        torch.testing.assert_close(first, second)
    except (AssertionError, TypeError):
        return False
    return True


def _as_tensor(rows: ModelInput) -> "torch.Tensor":
    import torch

    if is_tensor(rows):
        return rows
    array = np.asarray(rows)
    try:
        if array.dtype == object and not any(isinstance(cell, str) for cell in array[0]):
            # A frame that mixes booleans, categories or nullable columns with numbers.
            is_whole = all(isinstance(cell, int | np.integer | np.bool_) for cell in array[0])
            array = array.astype(np.int64 if is_whole else float)
        return torch.from_numpy(np.require(array, requirements=["C_CONTIGUOUS", "WRITEABLE"]))
    except (TypeError, ValueError):
        raise ValueError(
            "A PyTorch module takes only numbers. Pass a function that encodes the other columns."
        ) from None


def _required_batch_size(module: Model, n_rows: int) -> int:
    """The batch size nearest to `n_rows` that an exported graph allows. Any other module takes all rows."""
    if not hasattr(module, "range_constraints"):
        return n_rows
    first_input = next(node for node in module.graph.nodes if node.op == "placeholder")
    size = first_input.meta["val"].shape[0]
    if isinstance(size, int):
        return size
    bounds = module.range_constraints.get(size.node.expr)
    return n_rows if bounds is None else int(min(max(n_rows, bounds.lower), bounds.upper))


def _joined(parts: list[ModelOutput], n_rows: int) -> ModelOutput:
    """The outputs of several batches as those of one, without the rows that filled up the last."""
    import torch

    first = parts[0]
    if is_tensor(first):
        return torch.cat([torch.atleast_1d(part) for part in parts])[:n_rows]
    if isinstance(first, Mapping):
        return {name: _joined([part[name] for part in parts], n_rows) for name in first}
    joined = [_joined(list(outputs), n_rows) for outputs in zip(*parts, strict=True)]
    return type(first)(*joined) if hasattr(first, "_fields") else tuple(joined)
