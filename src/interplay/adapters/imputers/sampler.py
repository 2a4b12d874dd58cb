"""What the tabular game needs of an imputer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from interplay import checks
from interplay.adapters.drawn import Source
from interplay.adapters.table import Table
from interplay.subsets import Floats, Masks


class Sampler(Source):
    """An imputer fitted to a background."""

    conditional = False  # whether values depend on which columns are kept
    choice: dict[str, float] | None = None  # the held-out errors that it was picked by

    @abstractmethod
    def fill(self, row: Floats, removed: Masks, seeds: Floats) -> Floats:
        """One row for each row of `removed` and `seeds`. Only its removed columns are read."""


@dataclass(frozen=True)
class BuiltIn(ABC):
    draws: int = 100  # that a score averages

    def __post_init__(self) -> None:
        checks.whole("draws", self.draws, 1, 1 << 20)

    @abstractmethod
    def fit(self, table: Table) -> Sampler: ...
