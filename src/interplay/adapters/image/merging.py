"""The masked copies of several pictures in one pass. Only inputs of the same shape are merged."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from interplay._utils.types import ModelInput
from interplay.adapters.image.models import ImageModel, Inputs
from interplay.backends.passes import Queued, collect
from interplay.backends.torch import is_tensor, rounding
from interplay.core.batch_context import FULL_PRECISION_TOLERANCE, HALF_PRECISION_TOLERANCE, Call, merged_or_alone
from interplay.core.subsets import Floats

# On a processor, a network's pass of this many pixels costs as little for each as a larger one.
_CPU_FILLING_PIXELS = 1 << 16


def queue_shared(model: ImageModel, inputs: Inputs, pass_size: int, n_pixels: int, is_in_bfloat16: bool) -> Queued:
    """`model.queue(inputs)`, in a pass that other pictures of a data set may fill up."""

    def describe() -> Call:
        shapes = [(name, tuple(values.shape[1:]), str(values.dtype)) for name, values in inputs.items()]
        kind = id(model.model), type(model), repr(model.settings()), *shapes
        is_local_network = model.is_on_cpu and not model.is_function
        capacity = min(pass_size, _CPU_FILLING_PIXELS // n_pixels) if is_local_network else pass_size
        is_half = is_in_bfloat16 or rounding(model.model, np.ones(1)) is not None
        return Call(
            kind=kind,
            n_rows=len(next(iter(inputs.values()))),
            take=lambda rows: {name: values[rows] for name, values in inputs.items()},
            run=partial(_run, model),
            capacity=capacity,
            tolerance=HALF_PRECISION_TOLERANCE if is_half else FULL_PRECISION_TOLERANCE,
        )

    if not all(isinstance(values, np.ndarray) or is_tensor(values) for values in inputs.values()):
        return model.queue(inputs)
    return merged_or_alone(describe, lambda: model.queue(inputs))


def _run(model: ImageModel, pieces: Sequence[Inputs]) -> Floats:
    return collect([model.queue({name: _concatenate([piece[name] for piece in pieces]) for name in pieces[0]})])


def _concatenate(parts: list[ModelInput]) -> ModelInput:
    """Always a copy, since a model may write into its input."""
    if not is_tensor(parts[0]):
        return np.concatenate(parts)
    import torch

    return torch.cat(parts)
