"""A column's values as numbers, dates or categories, for the plots and the page of a run."""

import numpy as np
import pandas as pd

from interplay._utils.files import encodable
from interplay.core.subsets import Floats, Integers


def typed(values: pd.Series) -> pd.Series:
    """Periods, and objects that are all dates or all numbers, get the type that says so. Text stays text."""
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if values.dtype.kind == "M":
        return pd.to_datetime(values.astype(object)) if isinstance(values.dtype, pd.ArrowDtype) else values
    content = pd.api.types.infer_dtype(values) if values.dtype == object else ""
    if content in ("date", "datetime"):
        return pd.to_datetime(values, utc=True)
    if content in ("integer", "floating", "mixed-integer-float", "decimal"):
        return pd.to_numeric(values)
    return values


def as_codes(values: pd.Series) -> tuple[Integers, pd.Index]:
    """Each value's place among the sorted categories, which is −1 if it is missing, and those categories."""
    if values.dtype == object:  # Objects of several types have no order.
        values = values.map(lambda value: encodable(str(value)), na_action="ignore")
    return values.factorize(sort=True)


def commonest(codes: Integers, n_levels: int, limit: int, weights: Floats | None = None) -> Integers:
    """The `limit` categories with the most values, or with the largest sum of `weights`, in their own order."""
    sizes = np.bincount(codes, weights, n_levels)
    return np.sort(np.argsort(-sizes, kind="stable")[:limit])
