"""Which rows of a file are data: not the titles above the header, a repeated header, a total or a footnote."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from interplay.adapters.tabular.columns import name_key

Rows: TypeAlias = list[list[str]]

_SUMMARY_LABEL = re.compile(r"((grand |sub-?)?totals?|sum|average|mean|median)\W*", re.IGNORECASE)
_SUBTOTAL_LABELS = ("Subtotal", "Sub-total", "SUBTOTAL", "subtotal")
_MIN_SUMMANDS = 4  # Fewer small counts add up to the next one by chance.
_SUM_TOLERANCE = 1e-4  # A total and its parts are rounded separately.
_NOT_DATA_ADVICE = "Delete it, or pass --keep-rows if it is data."


def count_names(rows: Rows, expected: Sequence[str]) -> int:
    """The most of the expected names that one row holds."""
    wanted = set(map(name_key, expected))
    most = 0
    for row in rows:
        if most == len(wanted):
            break
        most = max(most, len(wanted.intersection(map(name_key, set(row)))))
    return most


def find_header(rows: Rows, expected: Sequence[str], path: Path) -> int:
    """The index of the row with most of the expected names. Without any, it is the first that is no title."""
    if rows and "".join(rows[0]).startswith("```"):
        raise ValueError(f"{path} is in a Markdown code fence. Delete its first and last lines.")
    # pandas gives the column of its index no name, so the first cell counts as filled.
    filled = {i: 1 + sum(map(bool, map(str.strip, row[1:]))) for i, row in enumerate(rows) if "".join(row).strip()}
    if not filled:
        raise ValueError(f"{path} needs a header and at least one row.")
    if n_found := count_names(rows, expected):
        # A title may be a column's name, so rows of one cell come last.
        titles_last = sorted(filled, key=lambda index: filled[index] == 1)
        return next(index for index in titles_last if count_names([rows[index]], expected) == n_found)
    usual = np.median(list(filled.values()))
    header = next(index for index, count in filled.items() if count > usual / 2)
    has_title = header != min(filled)
    numbers = pd.to_numeric(pd.Series([cell.replace(",", ".") for cell in rows[header] if cell]), errors="coerce")
    # Names that are numbers, such as positions or years, ascend.
    if numbers.notna().all() and (has_title or not (numbers.diff()[1:] > 0).all()):
        raise ValueError(f"{path}, line {header + 1}: it holds numbers, not names. Add a header with each column's.")
    if has_title:
        print(f"Note: line {header + 1} of {path} is taken for the header.", file=sys.stderr)
    return header


def name_columns(cells: pd.DataFrame, header: list[str], path: Path, keep_rows: bool) -> pd.DataFrame:
    """Put the header on the rows below it, whose columns are numbered. Empty columns without a name are left out."""
    names = {place: name.strip() for place, name in enumerate(header) if name.strip()}
    for place in cells.columns.difference(list(names)):
        filled = cells.index[cells[place].astype(str).str.strip() != ""]
        if len(filled) and place >= len(header):
            raise ValueError(f"{path}, line {filled[0]}: it has {cells.shape[1]} cells, and the header {len(header)}.")
        if len(filled):
            names[place] = f"Unnamed: {place}"
    cells = cells[sorted(names)].rename(columns=names)
    if cells.columns.has_duplicates:
        raise ValueError(f"{path}: the header has two columns named {cells.columns[cells.columns.duplicated()][0]!r}.")
    # In a single column, any of these may as well be a value.
    if not keep_rows and cells.shape[1] > 1 and len(cells) > 1:
        cells = _without_repeated_headers(cells, [header[place] for place in sorted(names)], path)
        _refuse_footer(cells, path)
        for line in cells.index[cells.iloc[:, 0].isin(_SUBTOTAL_LABELS)][:1]:
            raise ValueError(f"{path}, line {line}: it looks like a subtotal. {_NOT_DATA_ADVICE}")
    return cells


def _without_repeated_headers(cells: pd.DataFrame, header: list[str], path: Path) -> pd.DataFrame:
    """Files that were joined repeat their header, and with it any byte-order mark."""
    suspects = cells.iloc[np.flatnonzero(cells.iloc[:, -1] == header[-1])]
    keys = list(map(name_key, header))
    repeats = [
        line
        for line, *row in suspects.itertuples()
        if [name_key(str(cell).lstrip("\ufeff").strip('"')) for cell in row] == keys
    ]
    if not repeats:
        return cells
    print(f"Note: {path} repeats its header, first on line {repeats[0]}. It is left out.", file=sys.stderr)
    return cells.drop(index=repeats)


def _refuse_footer(cells: pd.DataFrame, path: Path) -> None:
    """Refuse a last row that begins with a text of its own, if that is all it holds or it announces a summary."""
    last = cells.iloc[-1]
    filled = last[[bool(str(cell).strip()) for cell in last]]
    label = filled.iloc[0]
    if not isinstance(label, str) or not any(map(str.isalpha, label)) or (cells[filled.index[0]] == label).sum() > 1:
        return
    if len(filled) == 1 and any(_stops_short(cells[name]) for name in cells.columns.drop(filled.index)):
        raise ValueError(f"{path}, line {last.name}: {label!r} looks like a note below the table. {_NOT_DATA_ADVICE}")
    if _SUMMARY_LABEL.fullmatch(label.strip()):
        raise ValueError(f"{path}, line {last.name}: {label!r} looks like a total of the rows. {_NOT_DATA_ADVICE}")


def _stops_short(column: pd.Series) -> bool:
    """Whether a column is filled from the top without a gap, so that its empty cells are not just missing values."""
    is_empty = column.astype(str).str.strip() == ""
    return not is_empty.iloc[0] and is_empty.is_monotonic_increasing


def refuse_totals(rows: pd.DataFrame, path: Path) -> None:
    """Refuse a row that is the sum of all others in most columns, wherever it stands and whatever it is called."""
    columns = [column.to_numpy() for _, column in rows.items() if column.dtype.kind in "if"]
    votes = np.zeros(len(rows), int)
    for values in columns:
        half = np.nansum(values) / 2
        if not half or not np.isfinite(half):
            continue
        margin = _SUM_TOLERANCE * abs(half)
        matches = np.flatnonzero((values >= half - margin) & (values <= half + margin))
        # Values of both signs cancel, so a match in only a column or two may be chance.
        if len(matches) and np.sum(abs(values) > 0) > _MIN_SUMMANDS and (len(columns) > 2 or np.nanmin(values) >= 0):
            votes[matches] += 1
    if votes.max() > len(columns) / 2:
        line = rows.index[votes.argmax()]
        raise ValueError(f"{path}, line {line}: it is the total of the other rows. {_NOT_DATA_ADVICE}")
