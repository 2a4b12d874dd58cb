"""Imputers that users write."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import TableMasker
from interplay.core.imputed_game import call_seeds
from interplay.core.subsets import Floats, Masks, runs_of_equal_masks


@runtime_checkable
class Imputer(Protocol):
    def sample(self, row: Any, removed: list[Any], draws: int, rng: np.random.Generator) -> Any:
        """Independent draws of the `removed` columns given the rest of `row`, with shape (draws, len(removed)).

        `row` is one row as the model gets it. `removed` holds column names, or places for an array. All chance
        must come from `rng`.
        """


class Custom(TableMasker):
    conditional, n_samples = True, 100

    def __init__(self, imputer: Imputer, table: Background) -> None:
        self._imputer, self._columns, self.name = imputer, table.columns, f"draws from {type(imputer).__name__}"

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return call_seeds(count, rng)

    def fill(self, row: Floats, removed: Masks, seeds: Floats) -> Floats:
        out, given = np.empty(removed.shape), self._columns.decode(row[None].copy())
        for rows, mask in runs_of_equal_masks(removed):
            if not len(places := np.flatnonzero(mask).tolist()):
                continue
            seed, count = map(int, seeds[rows.start, :2])
            names = list(self._columns.labels[places])
            drawn = pd.DataFrame(self._imputer.sample(given, names, count, np.random.default_rng(seed)))
            if drawn.shape != (count, len(places)):
                raise ValueError(f"The imputer must return shape ({count}, {len(places)}), not {drawn.shape}.")
            drawn = drawn[names] if self._columns.named and set(drawn.columns) == set(names) else drawn
            for place, (_, values) in zip(places, drawn.items(), strict=True):
                out[rows, place] = self._columns.encode(place, values)[seeds[rows, 2].astype(np.intp)]
        return out
