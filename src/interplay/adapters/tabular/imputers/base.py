"""What the tabular game needs of an imputer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from interplay._utils.validation import (
    check_int,
)
from interplay.adapters.tabular.background import Background
from interplay.core.masker import Masker
from interplay.core.subsets import Floats, Masks


class TableMasker(Masker):
    """An imputer fitted to a background."""

    conditional = False  # whether values depend on which columns are kept

    @abstractmethod
    def fill(self, row: Floats, removed: Masks, seeds: Floats) -> Floats:
        """One row for each row of `removed` and `seeds`. Only its removed columns are read."""


@dataclass(frozen=True)
class BuiltIn(ABC):
    draws: int = 100  # that a score averages

    def __post_init__(self) -> None:
        check_int("draws", self.draws, 1, 1 << 20)

    @abstractmethod
    def fit(self, table: Background) -> TableMasker: ...
