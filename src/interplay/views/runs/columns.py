"""A column's values with the type that says what they are, for the plots and the page of a run."""

import pandas as pd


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
