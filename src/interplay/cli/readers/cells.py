"""Cells of text as values. A column's type is what all of its cells say, and doubt is an error."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interplay.cli.readers.tables import FileOptions

# Among numbers, these are missing values in any letter case. Among texts, only as pandas spells them.
MISSING = frozenset(["", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "#na"])
_MISSING_TEXTS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "<NA>", "#N/A", "#NA")
_GROUPING = {".": "[, '’\u00a0\u202f]", ",": "[. '’\u00a0\u202f]"}  # Between thousands, by decimal mark.
_WHOLE = {mark: rf"(?:[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+|\d+)" for mark, grouping in _GROUPING.items()}
_NUMBER = {
    mark: rf"(?i)^[+-]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity|nan)$"
    for mark, whole in _WHOLE.items()
}
_NO_CATEGORY = r"\s*(?:[^\w]*|\([\d., ]+\)|[\d., ]+-)\s*"  # Bare signs, and negative numbers as accountants write them.
_FIRST_CELLS = 1024  # These are tried alone, since most columns that fail a test do so there.
_NUMBERS_PER_STRAY = 4  # With this many numbers for each other cell, a column is taken for numbers with typos.


def infer_types(cells: pd.DataFrame, path: Path, options: FileOptions) -> pd.DataFrame:
    """Convert the columns of numbers and of truth values. A cell that has a type keeps its value."""
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , and not {options.decimal!r}.")
    if cells.attrs.get("typed"):
        return cells
    texts = {name: _Texts(column, options) for name, column in cells.items()}
    # Columns that read under one decimal mark only settle it for the file.
    shown = {column.marks[0] for column in texts.values() if len(column.marks) == 1}
    doubtful = "[.,]" if shown or cells.attrs.get("separator") == ";" else ","
    found = {}
    for name, column in texts.items():
        marks = [mark for mark in column.marks if options.decimal in (None, mark)]
        if len(marks) == 2 and len(shown) == 1:
            marks = list(shown)
        elif len(marks) == 2 and not column.are_whole and len(doubts := column.find(doubtful)):
            cause = f"{doubts.iloc[0]!r} in {name!r} could be a fraction or thousands"
            raise ValueError(f"{path}, line {doubts.index[0]}: {cause}. Pass --decimal.")
        found[name] = _convert(column, marks, path, options)
    return pd.DataFrame(found, cells.index, copy=False)


def spelled(cells: pd.Series, options: FileOptions) -> pd.Series:
    """The cells as text. Only empty ones, and those that --na names, are missing."""
    return _as_text(cells, ["", *options.missing])


def _as_text(cells: pd.Series, missing: list[str]) -> pd.Series:
    values = cells.astype(str)
    return values.mask(values.str.strip().isin(missing))


class _Texts:
    """The cells of a column that are text.

    Attributes:
        is_typed: Which cells are not text. Only a workbook has any.
        values: The cells, stripped and in lower case unless they are plain numbers. Null where typed or missing.
        plain: Their numbers, if Arrow reads them all.
        marks: The decimal marks under which they are all numbers.
    """

    def __init__(self, cells: pd.Series, options: FileOptions) -> None:
        self.cells = cells
        self.in_workbook = cells.dtype == object
        self.is_typed = cells.map(type).ne(str).to_numpy() if self.in_workbook else np.zeros(len(cells), bool)
        self.values = pa.array(cells.mask(self.is_typed) if self.in_workbook else cells, pa.large_string())
        self.plain = None if options.missing else _plain_numbers(self.values)
        if self.plain is None:
            stripped = pc.utf8_trim_whitespace(self.values)
            lowered = pc.replace_substring(pc.ascii_lower(stripped), "−", "-")
            self.values = pc.if_else(pc.or_(_among(lowered, MISSING), _among(stripped, options.missing)), None, lowered)
            self.plain = _plain_numbers(self.values)
        self.are_whole = self.plain is not None and self.plain.type == pa.int64()
        certain = "" if self.plain is None else ".," if self.are_whole else "."
        self.marks = [mark for mark in ".," if mark in certain or self.all_match(_NUMBER[mark])]

    def all_match(self, pattern: str) -> bool:
        parts = self.values[:_FIRST_CELLS], self.values[_FIRST_CELLS:]
        return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in parts)

    def find(self, pattern: str) -> pd.Series:
        return self.cells[np.asarray(pc.match_substring_regex(self.values, pattern).fill_null(False))]

    def numbers(self, mark: str) -> pa.Array:
        if self.are_whole or (mark == "." and self.plain is not None):
            return self.plain
        digits = pc.replace_substring_regex(self.values, _GROUPING[mark], "")
        return _plain_numbers(pc.replace_substring(digits, ",", "."))


def _convert(column: _Texts, marks: list[str], path: Path, options: FileOptions) -> pd.Series:
    cells = column.cells
    # A workbook holds codes such as 007 as text, to keep their zeros.
    are_codes = column.in_workbook and len(column.find(r"^0\d+$")) > 0
    if marks and not are_codes:
        values = pd.Series(np.asarray(column.numbers(marks[0])), cells.index)
    elif column.all_match("^(?:true|false)$"):
        values = pd.Series(np.asarray(pc.equal(column.values, "true")), cells.index).fillna(np.nan)
    else:
        if not are_codes:
            _refuse_stray_text(column, path)
        missing = ["", *options.missing, *(() if column.in_workbook else _MISSING_TEXTS)]
        values = _as_text(cells, missing)
    if column.is_typed.any():
        values = values.astype(object).mask(column.is_typed, cells).infer_objects()
    return values


def _refuse_stray_text(column: _Texts, path: Path) -> None:
    name = column.cells.name
    numbers = column.find("|".join(_NUMBER.values()))
    n_numbers = len(numbers) + column.is_typed.sum()
    if not n_numbers:
        return
    strays = column.find("").drop(numbers.index)
    if strays.empty:
        raise ValueError(f"{path}: column {name!r} mixes decimal points and decimal commas. Use one of them.")
    if n_numbers >= _NUMBERS_PER_STRAY * len(strays) or strays.str.fullmatch(_NO_CATEGORY).all():
        raise ValueError(
            f"{path}, line {strays.index[0]}: column {name!r} holds numbers, but {strays.iloc[0]!r} is not one. "
            "Correct it, or pass --na if it means a missing value, or --text if the column holds codes."
        )


def _among(values: pa.Array, words: Iterable[str]) -> pa.Array:
    return pc.is_in(values, pa.array(words, values.type))


def _plain_numbers(values: pa.Array) -> pa.Array | None:
    """The values as integers or else as floats, if Arrow reads them so."""
    with suppress(pa.ArrowInvalid):
        first = values[:_FIRST_CELLS].cast(pa.float64())
        if pc.all(pc.equal(first, pc.floor(first)), min_count=0).as_py():
            with suppress(pa.ArrowInvalid):
                return values.cast(pa.int64())
        return values.cast(pa.float64())
    return None
