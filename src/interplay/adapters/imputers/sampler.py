"""What the tabular game needs of an imputer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from interplay.adapters.table import Table
from interplay.subsets import Floats, Masks


class Sampler(ABC):
    """An imputer fitted to a background. A draw is a seed, which `fill` turns into values without further chance.

    So one set of seeds serves every mask, and a score does not depend on the batch that it was in.
    """

    name: str  # completes "masked with …"
    draws: int  # that a score averages
    conditional = False  # whether values depend on which columns are kept

    @abstractmethod
    def seeds(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws, one row each."""

    def representative(self, rng: np.random.Generator) -> Floats:
        """The `draws` seeds that define a game."""
        return self.seeds(self.draws, rng)

    @abstractmethod
    def fill(self, row: Floats, removed: Masks, seeds: Floats) -> Floats:
        """One row for each row of `removed` and `seeds`. Only its removed columns are read."""


@dataclass(frozen=True)
class BuiltIn(ABC):
    @abstractmethod
    def fit(self, table: Table) -> Sampler: ...
