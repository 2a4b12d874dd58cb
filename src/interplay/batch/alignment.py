"""Values that the user gives for each input, such as labels or cohorts, in the order of the inputs."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from interplay._utils.validation import format_names

_N_NAMED = 3  # rows in an error


def one_for_each(values: Iterable[object], name: str, n_inputs: int, index: pd.Index | None) -> pd.Series:
    """The values by position. A Series goes by its index where the inputs have one, and may hold further rows."""
    series = _as_series(values, name)
    if isinstance(values, pd.Series) and index is not None and not series.index.equals(index):
        series = series.iloc[places_in(series.index, index, f"The index of {name}=")]
    if len(series) != n_inputs:
        raise ValueError(f"There are {n_inputs:,} inputs, but {name}= has {len(series):,} values. Give one for each.")
    return series.reset_index(drop=True)


def places_in(given: pd.Index, wanted: pd.Index, subject: str) -> np.ndarray:
    """Where each of the wanted rows is among the given ones."""
    advice = "To match by position, pass an array."
    if not given.is_unique:
        raise ValueError(f"{subject} repeats, and is not that of the inputs, so rows cannot be matched. {advice}")
    places = given.get_indexer(wanted)
    absent = wanted[places < 0]
    if len(absent):
        raise ValueError(f"{subject} lacks the rows {format_names(absent.tolist(), _N_NAMED)}. {advice}")
    return places


def _as_series(values: Iterable[object], name: str) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, str | Mapping | set) or not isinstance(values, Iterable):
        raise TypeError(f"{name}= takes a Series, an array or a list with a value for each input, not {values!r:.60}.")
    if isinstance(values, pd.Categorical | pd.Index):
        return pd.Series(values)
    shape = getattr(values, "shape", None)
    if shape is None:
        return pd.Series(list(values))
    if isinstance(values, pd.DataFrame) or tuple(shape[1:]) not in ((), (1,)):
        raise ValueError(f"{name}= takes one column, as a Series or an array, and this has the shape {tuple(shape)}.")
    return pd.Series(np.asarray(values).ravel())
