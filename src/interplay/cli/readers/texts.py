"""Files of texts."""

import sys
import unicodedata
from pathlib import Path

import pandas as pd

from interplay.adapters.tabular.columns import match_columns
from interplay.cli.readers.files import open_text
from interplay.cli.readers.tables import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, FileOptions, read_cells

_TABLE_SUFFIXES = (".csv", ".tsv", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)


def read_texts(path: Path, column: str | None, options: FileOptions) -> list[str]:
    """The lines that are not empty, or a table's column. Accents are composed, as keyboards type them."""
    if column is not None:
        texts = _read_column(path, column, options)
    elif path.suffix.lower() in _TABLE_SUFFIXES:
        raise ValueError(f"{path} is a table. Name the column of texts with --column, or call a file of lines .txt.")
    else:
        with open_text(path, options.encoding) as file:
            texts = [line.strip() for line in file if line.strip()]
    if not texts:
        raise ValueError(f"{path} has no texts.")
    return [unicodedata.normalize("NFC", text) for text in texts]


def _read_column(path: Path, column: str, options: FileOptions) -> list[str]:
    cells = read_cells(path, options, [column])
    [index] = match_columns([column], list(cells.columns), f"file {path}")
    texts = ["" if pd.isna(cell) else str(cell) for cell in cells.iloc[:, index].tolist()]
    if "" in texts:
        place = f"row {texts.index('')}" if cells.attrs.get("typed") else f"line {cells.index[texts.index('')]}"
        print(f"Note: {path} has rows without a text, first on {place}. They keep their numbers.", file=sys.stderr)
    return texts
