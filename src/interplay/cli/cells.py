"""Cells of text as values. A column's type is what all of its cells say, and doubt is an error."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

MISSING = frozenset(["", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "#na"])
_GROUPING = "[ '’\u00a0\u202f{}]"


@dataclass(frozen=True)
class Format:
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    encoding: str = "utf-8-sig"


class _Column:
    """Each distinct cell is studied once. `values` holds those that are not missing, by their code."""

    def __init__(self, cells: pd.Series, form: Format) -> None:
        codes, distinct = cells.factorize()
        self.cells, self._codes, stripped = cells, codes.astype("int32"), pd.Series(distinct).str.strip()
        self.values = stripped[~(stripped.str.lower().isin(MISSING) | stripped.isin(form.missing))].str.replace(
            "−", "-"
        )
        self.marks = [mark for mark in ".," if self.all_match(_number(mark))]  # the decimal marks that it reads under

    def all_match(self, pattern: str) -> bool:
        return all(part.str.fullmatch(pattern).all() for part in (self.values[:64], self.values))

    def spread(self, values: pd.Series) -> pd.Series:
        """One for each cell, from one for each distinct value."""
        return values.reindex(self._codes).set_axis(self.cells.index)

    def numbers(self, mark: str) -> pd.Series:
        plain = self.values.str.replace(_GROUPING.format(_other(mark)) + r"|^\+", "", regex=True).str.replace(",", ".")
        whole = not plain.str.contains(".", regex=False).any() and plain.str.fullmatch(r"-?\d{1,18}").all()
        parsed = pa.array(plain, pa.large_string()).cast(pa.int64() if whole else pa.float64())
        return self.spread(pd.Series(parsed.to_numpy(), plain.index))


def typed(cells: pd.DataFrame, path: Path, form: Format) -> pd.DataFrame:
    """Columns of numbers and of truth values as such. The others stay text."""
    if form.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , and not {form.decimal!r}.")
    if cells.attrs.get("typed"):
        return cells
    columns = {name: _Column(column, form) for name, column in cells.items()}
    # Columns that read under one decimal mark only settle it for the file.
    shown = {column.marks[0] for column in columns.values() if len(column.marks) == 1}
    doubtful = "[.,]" if shown or cells.attrs.get("separator") == ";" else ","
    found = {}
    for name, column in columns.items():
        marks = [mark for mark in column.marks if form.decimal in (None, mark)]
        if len(marks) == 2 and len(shown) == 1:
            marks = list(shown)
        elif len(marks) == 2 and (marked := column.values.str.contains(doubtful)).any():
            doubts = column.spread(column.values[marked]).dropna()
            raise ValueError(
                f"{path}, line {doubts.index[0]}: {doubts.iloc[0]!r} in {name!r} could be a fraction or thousands. "
                "Pass --decimal."
            )
        if marks:
            found[name] = column.numbers(marks[0])
        elif (lowered := column.values.str.lower()).isin(["true", "false"]).all():
            found[name] = column.spread(lowered == "true")
        else:
            _refuse_stray_text(column, path)
            found[name] = column.cells.where(column.spread(column.values).notna())
    return pd.DataFrame(found).reset_index(drop=True)


def _other(mark: str) -> str:
    return "." if mark == "," else ","


def _number(mark: str) -> str:
    grouped = r"[1-9]\d{0,2}(?:" + _GROUPING.format(_other(mark)) + r"\d{3})+"
    return rf"[+-]?(?:(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?|[iI]nf)"


def _refuse_stray_text(column: _Column, path: Path) -> None:
    name, is_number = column.cells.name, column.values.str.fullmatch(f"(?:{_number('.')}|{_number(',')})")
    if is_number.all():
        raise ValueError(f"{path}: column {name!r} mixes decimal points and decimal commas. Use one of them.")
    if not is_number.any():
        return
    strays = column.spread(column.values[~is_number]).dropna()
    if len(strays) <= 0.2 * column.spread(column.values).count() or not strays.str.contains(r"\w").any():
        raise ValueError(
            f"{path}, line {strays.index[0]}: column {name!r} holds numbers, but {strays.iloc[0]!r} is not one. "
            f"Correct it, or pass --na if it means a missing value."
        )
