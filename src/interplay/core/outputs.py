"""Outputs."""

from typing import Any

import numpy as np

from interplay.core.subsets import Floats


def as_outputs(outputs: Any, rows: int) -> Floats:
    """What a model returned, as a finite matrix with one row for each input."""
    outputs = getattr(outputs, "logits", outputs)
    if isinstance(outputs, tuple) and outputs and hasattr(outputs[0], "detach"):
        outputs = outputs[0]
    try:
        array = np.asarray(outputs.detach().cpu().double() if hasattr(outputs, "detach") else outputs, np.float64)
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
