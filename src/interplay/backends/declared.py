"""Inputs as a model's graph declares them, and calling a graph whose batch size is fixed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class DeclaredInput(NamedTuple):
    """One input of a Keras model or an ONNX graph.

    Attributes:
        dtype: Its NumPy dtype, which is `object` for text.
        shape: With the batch first, and None for a free length. It is empty if the model does not say.
    """

    name: str
    dtype: np.dtype
    shape: tuple[int | None, ...]

    def cast(self, values: object) -> np.ndarray:
        """The values in this input's dtype. Floats may be rounded to its precision, but integers must be exact."""
        array = np.asarray(values)
        try:
            with np.errstate(invalid="ignore"):
                cast = array.astype(self.dtype, copy=False)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The model's input {self.name!r} takes {self.dtype}: {error}") from None
        if self.dtype.kind in "iub" and array.dtype != self.dtype and not np.array_equal(cast, array):
            value = array[cast != array].flat[0]
            raise ValueError(
                f"The model's input {self.name!r} takes {self.dtype}, which cannot hold {value}. Pass the data in that "
                "type, and mask it with values that occur in it."
            )
        return cast


class NamedOutputs(list[Any]):
    """A graph's outputs in the list that its library returns. Each can also be picked by its name."""

    def __init__(self, names: Sequence[str], outputs: Sequence[Any]) -> None:
        super().__init__(outputs)
        self.names = list(names)

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self.names.index(key) if isinstance(key, str) else key)


def fixed_batches(n_rows: int, size: int) -> np.ndarray:
    """The indices of the rows in each batch of exactly this size. The last row fills up the last batch."""
    n_batches = -(-n_rows // size)
    return np.arange(n_batches * size).clip(max=n_rows - 1).reshape(n_batches, size)


def run_in_fixed_batches(
    run: Callable[[list[np.ndarray]], Sequence[np.ndarray]], inputs: Sequence[np.ndarray], size: int | None
) -> list[np.ndarray]:
    """The outputs of a graph that takes exactly `size` rows at once, or any number if that is None."""
    n_rows = len(inputs[0])
    if size in (None, n_rows):
        return list(run(list(inputs)))
    assert size is not None
    batches = [run([values[rows] for values in inputs]) for rows in fixed_batches(n_rows, size)]
    return [np.concatenate(parts)[:n_rows] for parts in zip(*batches, strict=True)]
