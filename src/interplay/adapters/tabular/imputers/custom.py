"""Imputers and maskers that users write. They see the row as the model does, and not its encoding as floats."""

from collections.abc import Hashable
from functools import partial
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from interplay._utils.types import ModelInput
from interplay.adapters.tabular.columns import Columns
from interplay.adapters.tabular.reading import as_frame, has_labels, is_arrow_table
from interplay.core.masker import ConvertingMasker, Masker, SamplingMasker
from interplay.core.subsets import Floats, Masks

_DEFAULT_DRAWS = 100


@runtime_checkable
class Imputer(Protocol):
    """Any object with this one method can be a table's `imputer=`.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> class Small:
        ...     def sample(self, row, removed, draws, rng):
        ...         return rng.uniform(0, 0.001, (draws, len(removed)))
        >>> rows = np.array([[2.0, 4.0], [0.0, 1.0]])
        >>> ip.tabular(lambda x: x.sum(axis=1), rows[0], rows, imputer=Small())([[True, False]]).round(2)
        array([2.])
    """

    def sample(self, row: ModelInput, removed: list[Hashable], draws: int, rng: np.random.Generator) -> ModelInput:
        """Draw the removed columns, given the others.

        Args:
            row: One row, as the model gets it.
            removed: The removed columns' names or, for an array, their indices.
            draws: How many independent draws to make.
            rng: The source of all chance.

        Returns:
            An array or a frame of shape (draws, len(removed)).
        """


def from_imputer(imputer: Imputer, columns: Columns) -> Masker:
    return SamplingMasker(imputer, _DEFAULT_DRAWS, partial(_sample, imputer, columns))


def from_masker(masker: Masker, columns: Columns) -> Masker:
    return ConvertingMasker(masker, partial(_fill, masker, columns))


def _sample(
    imputer: Imputer, columns: Columns, row: Floats, removed: Masks, n_draws: int, rng: np.random.Generator
) -> Floats:
    encoded = np.zeros((n_draws, len(row)))
    indices = np.flatnonzero(removed).tolist()
    if not indices:
        return encoded
    labels = list(columns.labels[indices])
    returned = imputer.sample(columns.decode(row[None].copy()), labels, n_draws, rng)
    drawn = as_frame(returned, "imputer's output") if is_arrow_table(returned) else pd.DataFrame(returned)
    if drawn.shape != (n_draws, len(indices)):
        raise ValueError(f"The imputer must return shape ({n_draws}, {len(indices)}), not {drawn.shape}.")
    if columns.named and has_labels(returned) and set(drawn.columns) == set(labels):
        drawn = drawn[labels]
    for column, (_, values) in zip(indices, drawn.items(), strict=True):
        encoded[:, column] = columns.encode(column, values)
    return encoded


def _fill(masker: Masker, columns: Columns, row: Floats, removed: Masks, samples: Floats) -> Floats:
    filled = columns.aligned(masker.fill(columns.decode(row[None].copy()), removed.copy(), samples), "masker's output")
    if len(filled) != len(removed):
        raise ValueError(f"The masker must return one row for each mask: {len(removed)}, not {len(filled)}.")
    encoded = np.zeros(removed.shape)
    for column in np.flatnonzero(removed.any(0)).tolist():
        encoded[removed[:, column], column] = columns.encode(column, filled.iloc[removed[:, column], column])
    return encoded
