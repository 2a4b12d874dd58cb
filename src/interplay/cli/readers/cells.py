"""Cells of text as values. A column's type is what all of its cells say, and doubt is an error."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = frozenset(["", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "#na"])
_GROUPING = "[ '’\u00a0\u202f{}]"
_FIRST_VALUES = 1024
_NUMBERS_PER_STRAY = 4  # With this many numbers for each other cell, a column is taken for numbers with typos.


@dataclass(frozen=True)
class CsvDialect:
    """What the user has said of a file: further spellings of a missing value, its decimal mark and encoding."""

    missing: tuple[str, ...] = ()
    decimal: str | None = None
    encoding: str = "utf-8-sig"


class _Column:
    """Each distinct cell is studied once. `values` are the distinct cells, stripped, and null where missing."""

    def __init__(self, cells: pd.Series, dialect: CsvDialect) -> None:
        coded = pa.chunked_array(pa.array(cells, pa.large_string())).combine_chunks().dictionary_encode()
        self.cells = cells
        self._codes = coded.indices
        stripped = pc.utf8_trim_whitespace(coded.dictionary)
        missing = pc.or_(_among(pc.ascii_lower(stripped), MISSING), _among(stripped, dialect.missing))
        self.values = pc.if_else(missing, None, pc.replace_substring(stripped, "−", "-"))
        # The decimal marks under which every cell is a number.
        self.marks = [mark for mark in ".," if _all_match(self.values, _number(mark))]

    def spread(self, values: pa.Array) -> np.ndarray:
        """Expand one value for each distinct cell into one for each cell."""
        return values.take(self._codes).to_numpy(zero_copy_only=False)

    def cells_where(self, chosen: pa.Array) -> pd.Series:
        return self.cells[self.spread(chosen.fill_null(False))]

    def numbers(self, mark: str) -> np.ndarray:
        plain = pc.replace_substring_regex(self.values, _GROUPING.format(_other(mark)) + r"|^\+", "")
        plain = pc.replace_substring(plain, ",", ".")
        return self.spread(plain.cast(pa.int64() if _all_match(plain, r"-?\d{1,18}") else pa.float64()))


def _among(values: pa.Array, words: Iterable[str]) -> pa.Array:
    return pc.is_in(values, pa.array(words, values.type))


def _match(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def _all_match(values: pa.Array, pattern: str) -> bool:
    """The first values are tried alone, since most columns that fail do so there."""
    parts = values[:_FIRST_VALUES], values[_FIRST_VALUES:]
    return all(pc.all(_match(part, pattern), min_count=0).as_py() for part in parts)


def infer_types(cells: pd.DataFrame, path: Path, dialect: CsvDialect) -> pd.DataFrame:
    """Convert the columns of numbers and of truth values. The others stay text."""
    if dialect.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , and not {dialect.decimal!r}.")
    if cells.attrs.get("typed"):
        return cells
    columns = {name: _Column(column, dialect) for name, column in cells.items()}
    # Columns that read under one decimal mark only settle it for the file.
    shown = {column.marks[0] for column in columns.values() if len(column.marks) == 1}
    doubtful = "[.,]" if shown or cells.attrs.get("separator") == ";" else ","
    found = {}
    for name, column in columns.items():
        marks = [mark for mark in column.marks if dialect.decimal in (None, mark)]
        if len(marks) == 2 and len(shown) == 1:
            marks = list(shown)
        elif len(marks) == 2:
            _refuse_doubtful_numbers(column, doubtful, path)
        if marks:
            found[name] = column.numbers(marks[0])
        elif _all_match(lowered := pc.ascii_lower(column.values), "true|false"):
            truths = column.spread(pc.equal(lowered, "true"))
            found[name] = pd.Series(truths).where(pd.notna(truths), np.nan)
        else:
            _refuse_stray_text(column, path)
            found[name] = column.cells.where(column.spread(column.values.is_valid())).reset_index(drop=True)
    return pd.DataFrame(found, copy=False)


def _other(mark: str) -> str:
    return "." if mark == "," else ","


def _number(mark: str) -> str:
    grouped = r"[1-9]\d{0,2}(?:" + _GROUPING.format(_other(mark)) + r"\d{3})+"
    return rf"[+-]?(?:(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?|[iI]nf)"


def _refuse_doubtful_numbers(column: _Column, pattern: str, path: Path) -> None:
    doubts = column.cells_where(pc.match_substring_regex(column.values, pattern))
    if len(doubts):
        raise ValueError(
            f"{path}, line {doubts.index[0]}: {doubts.iloc[0]!r} in {column.cells.name!r} could be a fraction or "
            "thousands. Pass --decimal."
        )


def _refuse_stray_text(column: _Column, path: Path) -> None:
    name = column.cells.name
    is_number = _match(column.values, f"{_number('.')}|{_number(',')}")
    numbers = column.cells_where(is_number)
    strays = column.cells_where(pc.invert(is_number))
    if not len(strays):
        raise ValueError(f"{path}: column {name!r} mixes decimal points and decimal commas. Use one of them.")
    if len(numbers) >= _NUMBERS_PER_STRAY * len(strays) or (len(numbers) and not strays.str.contains(r"\w").any()):
        raise ValueError(
            f"{path}, line {strays.index[0]}: column {name!r} holds numbers, but {strays.iloc[0]!r} is not one. "
            f"Correct it, or pass --na if it means a missing value."
        )
