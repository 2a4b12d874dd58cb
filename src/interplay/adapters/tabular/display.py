"""A row's values as the text that results show."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

# Numbers whose size is in this range are shown with all their digits and no decimals, and others with four digits.
_MIN_SHOWN_IN_FULL = 1e3
_MAX_SHOWN_IN_FULL = 1e15
# A group's value shows this many of its columns.
_MAX_SHOWN_COLUMNS = 3


def format_level(value: Any) -> str:
    return "missing" if pd.isna(value) is True else str(value)


def format_number(value: float) -> str:
    if math.isnan(value):
        return "missing"
    if _MIN_SHOWN_IN_FULL <= abs(value) < _MAX_SHOWN_IN_FULL:
        return f"{value:.0f}"
    return f"{value:.4g}"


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
) -> tuple[str, ...]:
    """Each player's value in a row of typed values."""
    texts = [
        format_number(float(value)) if is_number and not pd.isna(value) else format_level(value)
        for value, is_number in zip(row, numeric, strict=True)
    ]
    return tuple(format_player(members, texts, names) for members in player_columns)
