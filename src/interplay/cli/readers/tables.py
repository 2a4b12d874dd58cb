"""The cells of tables as people save them."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from interplay.adapters.tabular.columns import match_columns, name_key
from interplay.cli.readers.cells import CsvDialect

_SEPARATORS = ",;\t|"
# The separator and the header are found from this much of a file's start.
_STUDIED_LINES = 200
_STUDIED_BYTES = 1 << 22


def read_cells(path: Path, dialect: CsvDialect, expected: Sequence[str] = ()) -> pd.DataFrame:
    """The rows below the header, indexed by their line. Cells of a text file or a spreadsheet are still text."""
    if path.suffix.lower() in (".parquet", ".pq"):
        cells = pd.read_parquet(path).reset_index(drop=True)
        cells.attrs["typed"] = True
        return cells
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        cells = pd.read_excel(path, header=None, dtype=str, keep_default_na=False).fillna("")
        cells.index += 1
    else:
        cells = _delimited(path, dialect.encoding)
    cells = _without_rows(cells, _blank)
    cells = cells.drop(
        columns=[name for name, column in cells.items() if _blank(column[:9]).all() and _blank(column).all()]
    )
    if len(cells) < 2:
        raise ValueError(f"{path} needs a header and at least one row.")
    line = _header_line(cells.head(_STUDIED_LINES), expected)
    names = [name.strip() or f"Unnamed: {place}" for place, name in cells.loc[line].items()]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"{path}, line {line}: the header has two columns named {repeated[0]!r}.")
    header = cells.loc[line]  # Files that were joined repeat it.
    return _without_rows(cells.loc[line + 1 :], lambda column: column == header[column.name]).set_axis(names, axis=1)


def _blank(column: pd.Series) -> pd.Series:
    return column.str.strip() == ""


def _without_rows(cells: pd.DataFrame, test: Callable[[pd.Series], pd.Series]) -> pd.DataFrame:
    """Drop the rows in which every cell passes the test. A row is tested only until one fails."""
    places = np.arange(len(cells))
    for _, column in cells.items():
        left = column.iloc[places] if len(places) < len(cells) else column
        places = places[test(left).to_numpy(bool)]
        if not len(places):
            return cells
    return cells.drop(index=cells.index[places])


def read_texts(path: Path, column: str | None, encoding: str) -> list[str]:
    """The lines that are not empty, or a table's column."""
    if column is None:
        return [line.strip() for line in _text(path, encoding).split("\n") if line.strip()]
    cells = read_cells(path, CsvDialect(encoding=encoding), [column])
    return list(cells.iloc[:, match_columns([column], list(cells.columns), f"file {path}")[0]].fillna("").astype(str))


def _text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding)
    except UnicodeError:
        raise ValueError(
            f"{path} is not text in {encoding}. Save it as UTF-8, or name its encoding with --encoding."
        ) from None


def _delimited(path: Path, encoding: str) -> pd.DataFrame:
    content = (_text(path, encoding) or "\n").encode()
    uneven: dict[int, list[str]] = {}  # The rows with another number of cells than most, by their number.
    start = content[:_STUDIED_BYTES].decode(errors="ignore")

    def usual_width(separator: str) -> tuple[int, int]:
        lines = islice(csv.reader(io.StringIO(start), delimiter=separator), _STUDIED_LINES)
        widths = Counter(len(cells) for cells in lines if len(cells) > 1)
        return max(((times, width) for width, times in widths.items()), default=(0, 1))

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = next(csv.reader([row.text], delimiter=separator))
        return "skip"

    try:
        separator = max(_SEPARATORS, key=usual_width)
        _, width = usual_width(separator)
        names = [str(index) for index in range(width)]
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_STUDIED_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        ).to_pandas()
    except (csv.Error, pa.ArrowInvalid) as error:
        raise ValueError(f"{path} is not a table: {error}") from None
    cells.index = np.setdiff1d(np.arange(1, len(cells) + len(uneven) + 1), list(uneven))
    first = min(_without_rows(cells[:_STUDIED_LINES], _blank).index, default=0)
    if uneven:
        evened = [(row + [""] * width)[:width] for row in uneven.values()]
        cells = pd.concat([cells, pd.DataFrame(evened, list(uneven), names, str)]).sort_index()
    if content.count(b"\n", 0, -1) >= len(cells):  # Some cells hold line breaks.
        cells.index += cells.apply(lambda column: column.str.count("\n")).sum(axis=1).cumsum().shift(fill_value=0)
    for number, row in uneven.items():
        if number > first and "".join(row if len(row) < width else row[width:]).strip():
            line = cells.index[number - 1]
            raise ValueError(f"{path}, line {line}: it has {len(row)} cells, and the other lines have {width}.")
    cells.attrs["separator"] = separator
    return cells


def _header_line(cells: pd.DataFrame, expected: Sequence[str]) -> int:
    """The line with most of the expected names, or else the first that is about as full as the rows."""
    wanted = {name_key(name) for name in expected}
    lines = cells.to_numpy().tolist()
    hits = np.array([len(wanted.intersection(map(name_key, set(line)))) for line in lines])
    counts = np.array([sum(bool(cell.strip()) for cell in line) for line in lines])
    full = counts >= max(np.median(counts) - 1, min(2, counts.max()))
    return int(cells.index[(hits if hits.any() else full).argmax()])
