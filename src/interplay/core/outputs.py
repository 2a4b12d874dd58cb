"""Checks of what a model returns."""

import numpy as np

from interplay._utils.types import ModelOutput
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


def as_outputs(outputs: ModelOutput, n_rows: int) -> Floats:
    """What a model returned for `n_rows` inputs, as a finite matrix with one row for each."""
    outputs = getattr(outputs, "logits", outputs)
    if isinstance(outputs, tuple) and outputs and hasattr(outputs[0], "detach"):
        outputs = outputs[0]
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


def require_repeatable(first: Floats, again: Floats, rounding: float | None = None) -> None:
    """Refuse a model whose outputs differ between two calls on the same inputs, beyond its `rounding`."""
    drift = np.abs(again - first).max()
    if drift > _REPEAT_TOLERANCE * np.abs(first).max() + _ROUNDING_UNITS * (rounding or 0):
        raise ValueError(
            f"The model's outputs for the same input differ by {drift:.2g} between calls, and that would show as "
            "interactions. Fix its seed, and turn off dropout, sampling and batch statistics."
        )
