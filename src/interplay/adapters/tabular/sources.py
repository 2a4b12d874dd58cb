"""Many rows to explain, which are read and encoded only when their turn comes."""

from collections.abc import Sequence

import pandas as pd

from interplay._utils.types import ModelInput
from interplay.adapters.tabular.columns import Columns
from interplay.core.subsets import Floats


class EncodedRows(Sequence[Floats]):
    """Rows as floats. An index gives one, and a slice a matrix."""

    def __init__(self, rows: ModelInput, columns: Columns) -> None:
        self._rows = columns.rows
        self._columns = columns
        self.labels: pd.Index = rows.index if isinstance(rows, pd.DataFrame) else pd.RangeIndex(len(self._rows))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int | slice) -> Floats:  # type: ignore[override]
        return self._rows[index]

    def frame(self, start: int, stop: int) -> pd.DataFrame:
        frame = self._columns.frame(self._rows[start:stop].copy())
        return frame.set_axis(self._columns.names, axis=1).set_axis(self.labels[start:stop])
