"""Whether two runs measure their effects from the same background, under the same masking.

Two versions of a model may take other columns, or the same ones in other types. So a run records a profile of each
column of its background, and not a digest of all.
"""

import re
from typing import TypeAlias

import numpy as np
import pandas as pd

from interplay.adapters.tabular.background import Background
from interplay.batch.moments import facts_of
from interplay.batch.selection import Selection
from interplay.core.identity.fingerprint import fingerprint
from interplay.core.subsets import Floats

# The mean and the standard deviation of numbers, or else a digest of the values' counts.
Profile: TypeAlias = list[float] | str

# Single precision moves a column's moments by less than this share of their size.
_TOLERANCE = 1e-6
# One route averages some of a background's rows and another all, as in "100 of 300 background rows".
_ROWS_USED = re.compile(r"^[\d,]+ of ")


def profile(background: Background) -> dict[str, Profile]:
    columns = background.columns
    moments = np.nan_to_num(np.transpose(background.moments)).tolist()
    return {
        name: moments[column] if levels is None else _of_levels(levels, background.rows[:, column])
        for column, (name, levels) in enumerate(zip(columns.names, columns.levels, strict=True))
    }


def _of_levels(levels: pd.Index, codes: Floats) -> Profile:
    counts = np.bincount(codes.astype(np.intp), minlength=len(levels))
    is_used = (counts > 0) & ~pd.isna(levels)
    values = levels[is_used].tolist()
    counts = counts[is_used]
    if not values or not all(isinstance(value, int | float) and np.isfinite(float(value)) for value in values):
        return fingerprint(sorted(zip(map(str, values), counts.tolist(), strict=True)))
    numbers = np.array(values, float)
    mean = np.average(numbers, weights=counts)
    return [float(mean), float(np.sqrt(np.average((numbers - mean) ** 2, weights=counts)))]


def difference(own: Selection, other: Selection) -> str | None:
    """In what the stand-ins of two runs differ, in words."""
    first, second = (_ROWS_USED.sub("", facts_of(each).masking or "") for each in (own, other))
    if first != second:
        return f"their masking, {first!r} and {second!r}"
    own_profile, other_profile = (each.store.description().get("background") or {} for each in (own, other))
    for name in own_profile:
        if name in other_profile and _differ(own_profile[name], other_profile[name]):
            return f"the column {name!r} of their backgrounds"
    return None


def _differ(first: Profile, second: Profile) -> bool:
    if isinstance(first, str) or isinstance(second, str):
        return type(first) is type(second) and first != second
    return bool(np.abs(np.subtract(first, second)).max() > _TOLERANCE * np.abs(first).max())
