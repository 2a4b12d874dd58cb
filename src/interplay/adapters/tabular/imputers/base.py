"""The two halves of a table's imputer: the options that a user passes, and the masker that is fitted from them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from interplay._utils.validation import check_int
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.rare import RareRows
from interplay.core.masker import Masker
from interplay.core.rare_values import BackgroundMasker, RareValues
from interplay.core.subsets import Floats, Masks

# Each draw costs a row of model input for every mask, so more than this is surely a mistake.
_MAX_DRAWS = 1 << 20


class TableMasker(Masker):
    """An imputer fitted to a background. It works on rows encoded as floats by `Columns`.

    Attributes:
        conditional: Whether the stand-ins depend on which columns are kept.
    """

    conditional = False

    @abstractmethod
    def fill(self, original: Floats, removed: Masks, samples: Floats) -> Floats:
        """Make one encoded row for each row of `removed` and `samples`. Only its removed columns are read."""


class RandomMasker(TableMasker, BackgroundMasker):
    """A masker that draws. It knows the background's rare values, so that intervals cover what its samples miss."""

    def __init__(self, background: Background, n_samples: int) -> None:
        self.n_samples = n_samples
        self._background = background
        self._rare_rows = RareRows(background, self.conditional)

    def rare_values_among(self, n_draws: int) -> RareValues:
        return self._rare_rows.likely_missed_by(n_draws)


@dataclass(frozen=True)
class RandomImputer(ABC):
    """The options of a built-in imputer that draws at random.

    Args:
        draws: How many draws a score averages.
    """

    draws: int = 100

    def __post_init__(self) -> None:
        check_int("draws", self.draws, minimum=1, maximum=_MAX_DRAWS)

    @abstractmethod
    def fit(self, background: Background) -> TableMasker:
        """Make the masker for this background."""
