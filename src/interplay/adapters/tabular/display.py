"""A row's values as the text that results show, and unrounded as values of JSON."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from interplay._utils.files import encodable

PlainValue: TypeAlias = bool | int | float | str | None

# Numbers whose size is in this range are shown with all their digits and no decimals, and others with four digits.
_MIN_SHOWN_IN_FULL = 1e3
_MAX_SHOWN_IN_FULL = 1e15
# A group's value shows this many of its columns.
_MAX_SHOWN_COLUMNS = 3


class PlayerValues(NamedTuple):
    """The players' values for `Facts.values` and `Facts.typed_values`. Typed, a group is a dict of its columns."""

    texts: tuple[str, ...]
    typed: tuple[object, ...]


def format_level(value: Any) -> str:
    """A time at midnight, without a zone, is only its date."""
    if pd.isna(value) is True:
        return "missing"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else encodable(str(value))


def format_number(value: float) -> str:
    if math.isnan(value):
        return "missing"
    if _MIN_SHOWN_IN_FULL <= abs(value) < _MAX_SHOWN_IN_FULL:
        return f"{value:.0f}"
    return f"{value:.4g}"


def plain_number(number: float) -> PlainValue:
    """JSON has no NaN and no infinity. A missing number is None, and the others are "inf" and "-inf"."""
    if math.isfinite(number):
        return number
    return None if math.isnan(number) else str(number)


def plain_level(value: object) -> PlainValue:
    """A time or a duration is text in ISO 8601, and whatever else JSON lacks is its own text."""
    if pd.isna(value) is True:
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating):
        return plain_number(float(value))
    return encodable(str(value.isoformat() if hasattr(value, "isoformat") else value))


def number_describer(dtype: np.dtype) -> Callable[[float], tuple[str, PlainValue]]:
    """The function from an encoded number of this dtype to its text and its value in JSON."""
    if dtype.kind != "f":
        return _describe_integer
    return _describe_float if dtype == np.float64 else partial(_describe_narrow_float, dtype.type)


def _describe_float(number: float) -> tuple[str, PlainValue]:
    return format_number(number), plain_number(number)


def _describe_narrow_float(precision: type[np.floating], number: float) -> tuple[str, PlainValue]:
    return format_number(number), plain_number(float(precision(number)))


def _describe_integer(number: float) -> tuple[str, PlainValue]:
    return format_number(number), int(number) if number.is_integer() else plain_number(number)


def format_player(members: Sequence[int], texts: Sequence[str], names: Sequence[str]) -> str:
    """A player's value from the texts of all columns. A one-hot group shows the name of the column that is on."""
    if len(members) == 1:
        return texts[members[0]]
    nonzero = [column for column in members if texts[column] not in ("0", "False")]
    if len(nonzero) == 1 and texts[nonzero[0]] in ("1", "True"):
        return names[nonzero[0]]
    shown = [texts[column] for column in members[:_MAX_SHOWN_COLUMNS]]
    if len(members) > _MAX_SHOWN_COLUMNS:
        shown.append("…")
    return ", ".join(shown)


def format_row(
    row: Sequence[Any], numeric: Sequence[bool], names: Sequence[str], player_columns: Sequence[Sequence[int]]
) -> PlayerValues:
    """Each player's value in a row of typed values."""
    texts = [
        format_number(float(value)) if is_number and not pd.isna(value) else format_level(value)
        for value, is_number in zip(row, numeric, strict=True)
    ]
    return player_values(texts, list(map(plain_level, row)), names, player_columns)


def player_values(
    texts: Sequence[str], values: Sequence[PlainValue], names: Sequence[str], player_columns: Sequence[Sequence[int]]
) -> PlayerValues:
    """The players' values from those of the columns."""
    if len(player_columns) == len(texts):
        return PlayerValues(tuple(texts), tuple(values))
    typed = tuple(
        values[members[0]] if len(members) == 1 else {names[column]: values[column] for column in members}
        for members in player_columns
    )
    return PlayerValues(tuple(format_player(members, texts, names) for members in player_columns), typed)
