"""Checks of what a model returns."""

from collections.abc import Mapping

import numpy as np

from interplay._utils.types import ModelOutput
from interplay._utils.validation import format_names
from interplay.core.subsets import Floats

# Two calls on the same inputs may differ by this share of the outputs' size, and by this many units of rounding.
_REPEAT_TOLERANCE = 1e-4
_ROUNDING_UNITS = 4


def as_real_array(values: ModelOutput) -> Floats:
    """An array, a list or a tensor as an array of doubles. Raises TypeError or ValueError for anything else."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double()
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise TypeError("they are complex")
    return array.astype(np.float64, copy=False)


def pick_output(outputs: ModelOutput) -> ModelOutput:
    """Of a model's several outputs, the one named "logits", or the only one. A position says nothing."""
    if isinstance(outputs, tuple) and hasattr(outputs, "_asdict"):
        outputs = outputs._asdict()
    if isinstance(outputs, Mapping):
        if "logits" in outputs:
            return outputs["logits"]
        if len(outputs) == 1:
            return next(iter(outputs.values()))
        raise ValueError(
            f"The model returns {format_names(outputs)}, and none is named 'logits'. Say what to explain, as in "
            f"score=lambda out: out[{next(iter(outputs), 'name')!r}][:, 0], or wrap the model to return one of them."
        )
    if isinstance(outputs, tuple) and not all(isinstance(part, float | int | np.generic) for part in outputs):
        if len(outputs) == 1:
            return outputs[0]
        raise ValueError(
            f"The model returns a tuple of {len(outputs)} outputs without names. Say what to explain, as in "
            "score=lambda out: out[1][:, 0], or wrap the model to return one of them."
        )
    # A frame has an attribute for each of its columns.
    return outputs if hasattr(outputs, "shape") else getattr(outputs, "logits", outputs)


def as_outputs(outputs: ModelOutput, n_rows: int) -> Floats:
    """What a model returned for `n_rows` inputs, as a finite matrix with one row for each."""
    outputs = pick_output(outputs)
    try:
        array = as_real_array(outputs)
    except (TypeError, ValueError):
        raise ValueError(
            f"The model must return numbers (scores, logits or probabilities), not {str(outputs)[:80]!r}."
        ) from None
    if n_rows == 1 and array.ndim < 2:  # Some models squeeze their output.
        array = array.reshape(1, -1)
    if array.ndim not in (1, 2) or len(array) != n_rows or not array.size:
        raise ValueError(
            f"For {n_rows} inputs the model must return shape ({n_rows},) or ({n_rows}, outputs), "
            f"not shape {array.shape}."
        )
    if not np.isfinite(array).all():
        raise ValueError(
            "The model returned NaN or an infinite value. Scores must be finite: check how it treats missing values "
            "and masked inputs, or mask in another way."
        )
    return array.reshape(n_rows, -1)


def is_repeatable(first: Floats, again: Floats, rounding: float | None = None) -> bool:
    """Whether the outputs of two calls on the same inputs differ by no more than the model's `rounding`."""
    tolerance = _REPEAT_TOLERANCE * np.abs(first).max() + _ROUNDING_UNITS * (rounding or 0)
    return not np.abs(again - first).max() > tolerance


def require_repeatable(first: Floats, again: Floats, rounding: float | None = None) -> None:
    """Refuse a model whose outputs differ between two calls on the same inputs, beyond its `rounding`."""
    if not is_repeatable(first, again, rounding):
        drift = np.abs(again - first).max()
        raise ValueError(
            f"The model's outputs for the same input differ by {drift:.2g} between calls, and that would show as "
            "interactions. Fix its seed, and turn off dropout, sampling and batch statistics."
        )
