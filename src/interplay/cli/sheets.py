"""Tables as people save them. A column's type is what all of its cells say, and doubt is an error."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from interplay.adapters.columns import match, name_key

_SEPARATORS = ",;\t|"
_STUDIED_LINES = 200
MISSING = frozenset(["", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "#na"])
_GROUPING = "[ '’\u00a0\u202f{}]"


@dataclass(frozen=True)
class Format:
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    encoding: str = "utf-8-sig"


def read_cells(path: Path, form: Format, expected: Sequence[str] = ()) -> pd.DataFrame:
    """The rows below the header, indexed by their line. Cells of a text file or a spreadsheet are still text."""
    if path.suffix.lower() in (".parquet", ".pq"):
        return pd.read_parquet(path).reset_index(drop=True)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        cells = pd.read_excel(path, header=None, dtype=str, keep_default_na=False).fillna("")
        cells.index += 1
    else:
        cells = _delimited(path, form.encoding)
    filled = cells.apply(lambda column: column.str.strip() != "")
    cells, filled = (frame.loc[filled.any(axis=1), filled.any(axis=0)] for frame in (cells, filled))
    if len(cells) < 2:
        raise ValueError(f"{path} needs a header and at least one row.")
    line = _header_line(cells.head(_STUDIED_LINES), filled.head(_STUDIED_LINES), expected)
    names = [name.strip() or f"Unnamed: {place}" for place, name in cells.loc[line].items()]
    body = cells.loc[line + 1 :].set_axis(names, axis=1)
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"{path}, line {line}: the header has two columns named {repeated[0]!r}.")
    return body[(body != cells.loc[line].to_numpy()).any(axis=1)]  # files that were joined repeat their header


def read_texts(path: Path, column: str | None, encoding: str) -> list[str]:
    """The lines that are not empty, or a table's column."""
    if column is None:
        return [line.strip() for line in _text(path, encoding).split("\n") if line.strip()]
    cells = read_cells(path, Format(encoding=encoding), [column])
    return list(cells.iloc[:, match([column], list(cells.columns), f"file {path}")[0]].fillna("").astype(str))


def _text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding)
    except UnicodeError:
        raise ValueError(
            f"{path} is not text in {encoding}. Save it as UTF-8, or name its encoding with --encoding."
        ) from None


def _delimited(path: Path, encoding: str) -> pd.DataFrame:
    text = _text(path, encoding)

    def usual_width(separator: str) -> tuple[int, int]:
        lines = islice(csv.reader(io.StringIO(text), delimiter=separator), _STUDIED_LINES)
        widths = Counter(len(cells) for cells in lines if len(cells) > 1)
        return max(((times, width) for width, times in widths.items()), default=(0, 1))

    try:
        separator = max(_SEPARATORS, key=usual_width)
        reader = csv.reader(io.StringIO(text), delimiter=separator)
        lines = {reader.line_num: cells for cells in reader if "".join(cells).strip()}  # noqa: B035
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}") from None
    width = usual_width(separator)[1]
    first = next((line for line, cells in lines.items() if len(cells) == width), 0)
    for line, cells in lines.items():
        if line > first and (len(cells) < width or "".join(cells[width:]).strip()):
            raise ValueError(f"{path}, line {line}: it has {len(cells)} cells, and the other lines have {width}.")
    cells = pd.DataFrame([(cells + [""] * width)[:width] for cells in lines.values()], index=list(lines), dtype=str)
    cells.attrs["separator"] = separator
    return cells


def _header_line(cells: pd.DataFrame, filled: pd.DataFrame, expected: Sequence[str]) -> int:
    """The line with most of the expected names, or else the first that is about as full as the rows."""
    wanted = {name_key(name) for name in expected}
    hits = cells.apply(lambda line: len(wanted & set(map(name_key, line))), axis=1)
    counts = filled.sum(axis=1)
    return int(hits.idxmax() if hits.max() else (counts >= max(counts.median() - 1, min(2, counts.max()))).idxmax())


def typed(cells: pd.DataFrame, path: Path, form: Format) -> pd.DataFrame:
    """Columns of numbers and of truth values as such. The others stay text."""
    if form.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , and not {form.decimal!r}.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return cells
    stripped = cells.apply(lambda column: column.str.strip())
    present = stripped.apply(lambda column: ~(column.str.lower().isin(MISSING) | column.isin(form.missing)))
    values = {name: stripped[name][present[name]].str.replace("−", "-") for name in cells}
    readable = {mark: {name: column.str.fullmatch(_number(mark)) for name, column in values.items()} for mark in ".,"}
    # Columns that read under one decimal mark only settle it for the file.
    shown = {
        m for m, other in (".,", ",.") for name in cells if readable[m][name].all() and not readable[other][name].all()
    }
    doubtful = "[.,]" if shown or cells.attrs.get("separator") == ";" else ","
    columns = {}
    for name, column in values.items():
        marks = [mark for mark in form.decimal or ".," if readable[mark][name].all()]
        if len(marks) == 2 and len(shown) == 1:
            marks = list(shown)
        elif len(marks) == 2 and (marked := column.str.contains(doubtful)).any():
            line = marked.idxmax()
            raise ValueError(
                f"{path}, line {line}: {column[line]!r} in {name!r} could be a fraction or thousands. Pass --decimal."
            )
        if marks:
            plain = column.str.replace(_GROUPING.format("." if marks[0] == "," else ","), "", regex=True).str.replace(
                ",", "."
            )
            whole = plain.str.fullmatch(r"[+-]?\d{1,18}").all()
            columns[name] = plain.astype("int64" if whole else float).reindex(cells.index)
        elif (lowered := column.str.lower()).isin(["true", "false"]).all():
            columns[name] = (lowered == "true").reindex(cells.index)
        else:
            _refuse_stray_text(column, readable["."][name] | readable[","][name], path, name)
            columns[name] = cells[name].where(present[name])
    return pd.DataFrame(columns).reset_index(drop=True)


def _number(mark: str) -> str:
    grouped = r"[1-9]\d{0,2}(?:" + _GROUPING.format("." if mark == "," else ",") + r"\d{3})+"
    return rf"[+-]?(?:(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?|[iI]nf)"


def _refuse_stray_text(column: pd.Series, is_number: pd.Series, path: Path, name: str) -> None:
    if is_number.all():
        raise ValueError(f"{path}: column {name!r} mixes decimal points and decimal commas. Use one of them.")
    strays = column[~is_number]
    if is_number.mean() >= 0.8 or (is_number.any() and not strays.str.contains(r"\w").any()):
        raise ValueError(
            f"{path}, line {strays.index[0]}: column {name!r} holds numbers, but {strays.iloc[0]!r} is not one. "
            f"Correct it, or pass --na if it means a missing value."
        )
