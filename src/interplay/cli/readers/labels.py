"""A table's column of true labels."""

from collections.abc import Iterable
from pathlib import Path

from interplay._utils.types import Label
from interplay.adapters.tabular.columns import match_columns
from interplay.cli.readers.cells import infer_types, spelled
from interplay.cli.readers.parquet_parts import count_long_file, read_column
from interplay.cli.readers.tables import FileOptions, read_cells


def read_labels(path: Path, column: str, options: FileOptions, classes: Iterable[Label] | None = None) -> list[Label]:
    """Cells that spell the model's `classes`, such as 007 or None, stay text. Others are parsed like any column."""
    cells = read_column(path, column) if count_long_file(path) else read_cells(path, options, [column])
    cells = cells.iloc[:, match_columns([column], list(cells.columns), f"file {path}")]
    if classes is not None:
        texts = spelled(cells.iloc[:, 0], options)
        if texts.dropna().isin(list(classes)).all():
            return texts.tolist()
    return infer_types(cells, path, options).iloc[:, 0].tolist()
