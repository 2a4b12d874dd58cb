"""The cells of a table's file, below the line that names the model's columns.

Python's `csv` module parses text, CleverCSV tells separators apart, calamine reads workbooks and Arrow reads Parquet.
"""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interplay._utils.extras import import_extra
from interplay.adapters.tabular.columns import name_key
from interplay.cli.readers.files import open_text
from interplay.cli.readers.layout import Rows, count_names, find_header, name_columns

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # The csv module needs one even for a single column. People do not type this one.
_HEAD_LINES = 100  # The header is looked for among these.
_SNIFFED_CHARACTERS = 8192
_BATCH_ROWS = 256  # Python's strings of so few rows stay in the processor's cache.
_LONGEST_CELL = 2**31 - 1
_QUOTE_ADVICE = "Close the quote, or pass --no-quoting if quotes are part of the text."


@dataclass(frozen=True)
class FileOptions:
    """What the user has said of a file. The fields are the options of the commands; `missing` is --na."""

    missing: tuple[str, ...] = ()
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    quoting: bool = True
    keep_rows: bool = False
    text: tuple[str, ...] = ()
    parse: tuple[str, ...] = ()


def read_cells(path: Path, options: FileOptions, expected: Sequence[str] = ()) -> pd.DataFrame:
    """The rows of a table that should have the `expected` columns.

    Parquet comes as it is, with `attrs["typed"]`. Other rows are indexed by their line. A text file's cells are text,
    with `attrs["separator"]`, and a workbook's have the types that they were saved with.
    """
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return typed_cells(pd.read_parquet(path.resolve(strict=True)), expected)  # An absolute path is no URL.
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path, options, expected)
    with open_text(path, options.encoding) as file:
        return _read_delimited(file, path, options, expected)


def typed_cells(frame: pd.DataFrame, expected: Sequence[str]) -> pd.DataFrame:
    """Rows of a Parquet file as cells. Their index is a column only if one of that name is `expected`."""
    absent = set(map(name_key, expected)) - set(map(name_key, frame.columns))
    levels = [name for name in frame.index.names if name is not None and name_key(name) in absent]
    cells = frame.reset_index(levels).reset_index(drop=True)
    cells.attrs["typed"] = True
    return cells


def _read_workbook(path: Path, options: FileOptions, expected: Sequence[str]) -> pd.DataFrame:
    """The first sheet that has as many of the expected columns as any."""
    calamine = import_extra("python_calamine", "excel")
    try:
        book = pd.ExcelFile(path.resolve(strict=True), engine="calamine")
    except calamine.CalamineError as error:
        raise ValueError(f"{path} is not a workbook: {error}") from None
    with book:
        heads = pd.read_excel(book, None, header=None, dtype=str, na_filter=False, nrows=_HEAD_LINES)
        head_rows = {name: head.to_numpy().tolist() for name, head in heads.items()}
        sheet = max(head_rows, key=lambda name: count_names(head_rows[name], expected))
        cells = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    header = find_header(head_rows[sheet], expected, path)
    cells = cells[header + 1 :].set_axis(cells.index[header + 1 :] + 1)
    is_filled = cells.map(lambda cell: bool(str(cell).strip())).any(axis=1)
    return name_columns(cells[is_filled], head_rows[sheet][header], path, options.keep_rows)


def _read_delimited(lines: TextIO, path: Path, options: FileOptions, expected: Sequence[str]) -> pd.DataFrame:
    csv.field_size_limit(_LONGEST_CELL)
    head = list(islice(lines, _HEAD_LINES))
    separator = _choose_separator(head, expected, path)
    header_index = find_header(_split(head, separator), expected, path)
    # A model that was fitted on the spaces after the separators has them in its names.
    is_padded = f"{separator} " in head[header_index] and not any(str(name).startswith(" ") for name in expected)
    quote = '"' if options.quoting else None
    body = chain(head[header_index:], lines)
    reader = csv.reader(body, strict=True, delimiter=separator, quotechar=quote, skipinitialspace=is_padded)
    rows, line_numbers = _parse(reader, header_index + 1, path)
    header = rows[0].as_py()
    rows = rows[1:]
    index = line_numbers[1:]

    width = _common_width(rows, header, index, path)
    flat = pc.list_flatten(rows).cast(pa.large_string()).combine_chunks()
    columns = {place: pd.arrays.ArrowExtensionArray(flat[place::width]) for place in range(width)}
    cells = name_columns(pd.DataFrame(columns, index, copy=False), header, path, options.keep_rows)
    cells.attrs["separator"] = separator
    return cells


def _split(lines: list[str], separator: str) -> Rows:
    """The row that starts on each line. A line inside a cell has an empty one."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: Rows = []
    for row in reader:
        rows += [row] + [[]] * (reader.line_num - len(rows) - 1)
    return rows


def _choose_separator(head: list[str], expected: Sequence[str], path: Path) -> str:
    """The separator that sets the expected names apart. Where they leave a choice, CleverCSV makes it."""
    text = "".join(head)
    split = {separator: _split(head, separator) for separator in _SEPARATORS if separator in text}
    counts = {each: count_names([row for row in rows if len(row) > 1], expected) for each, rows in split.items()}
    most = max(counts.values(), default=0)
    if not most and count_names(_split(head, _NO_SEPARATOR), expected):
        return _NO_SEPARATOR
    candidates = [separator for separator, count in counts.items() if count == most]
    if len(candidates) < 2:
        return next(iter(candidates), _NO_SEPARATOR)

    import clevercsv

    dialect = clevercsv.Sniffer().sniff(text[:_SNIFFED_CHARACTERS].replace("\0", ""), candidates)
    if dialect is None:
        raise ValueError(f"{path} could be separated by any of {candidates}. Save it with its texts in quotes.")
    return dialect.delimiter or _NO_SEPARATOR


def _parse(reader: Any, first_line: int, path: Path) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The rows that are not empty, as lists of text, and the line on which each starts."""
    batches: list[pa.Array] = []
    is_valid = True
    while is_valid and (not batches or len(batches[-1])):
        batch: Rows = []
        try:
            batch.extend(islice(reader, _BATCH_ROWS))
        except csv.Error:
            is_valid = False
        batches.append(pa.array(batch, pa.list_(pa.string())))
    rows = pa.chunked_array(batches)
    texts = pc.binary_join(rows, "")
    n_lines = np.ones(len(rows), int)
    if reader.line_num > len(rows):
        n_lines += pc.count_substring_regex(texts, r"\r\n?|\n").to_numpy()
        if reader.dialect.delimiter == "\t":
            # Texts have no tabs, so a cell with tabs and line breaks is rows that lie between two stray quotes.
            for place in np.flatnonzero(pc.match_substring(texts, "\t").to_numpy() & (n_lines > 1))[:1]:
                line = first_line + n_lines[:place].sum()
                raise ValueError(f"{path}, line {line}: a quote joins it to the next rows. {_QUOTE_ADVICE}")
    if not is_valid:
        line = first_line + n_lines.sum()
        raise ValueError(f"{path}, line {line}: a quote does not end where its cell does. {_QUOTE_ADVICE}")
    starts = first_line + n_lines.cumsum() - n_lines
    is_filled = pc.not_equal(pc.utf8_trim_whitespace(texts), "").to_numpy()
    return (rows, starts) if is_filled.all() else (rows.filter(is_filled), starts[is_filled])


def _common_width(rows: pa.ChunkedArray, header: list[str], lines: np.ndarray, path: Path) -> int:
    """The number of cells that all rows must have. It differs from the header's only by separators at the end."""
    widths = pc.list_value_length(rows).to_numpy()
    n_names = max(place for place, name in enumerate(header, 1) if name.strip())
    width = len(header)
    if len(widths) and width not in widths and widths[0] >= n_names:
        width = int(widths[0])
    for place in np.flatnonzero(widths != width)[:1]:
        raise ValueError(
            f"{path}, line {lines[place]}: it has {widths[place]} cells, and the table has {width}. Delete it if it "
            "is a note, or put cells that hold a separator in quotes."
        )
    return width
