"""Values that the user gives for each input, such as labels or cohorts, in the order of the inputs."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from interplay._utils.validation import format_names

_N_NAMED = 3  # rows in an error
_BY_POSITION = "To match by position, pass its .to_numpy()."


def one_for_each(values: Iterable[object], name: str, index: pd.Index, is_own_index: bool) -> pd.Series:
    """The values by position. A Series goes by its index, and may hold further rows.

    Args:
        values: What the user gave.
        name: The argument's name.
        index: That of the inputs.
        is_own_index: Whether the inputs came with it. A mere count says nothing about a shuffled Series.
    """
    series = _as_series(values, name)
    if isinstance(values, pd.Series) and not series.index.equals(index):
        if not is_own_index and not series.index.is_monotonic_increasing:
            raise ValueError(f"The inputs came without an index to match that of {name}= to. {_BY_POSITION}")
        series = series.iloc[places_in(series.index, index, f"The index of {name}=", _BY_POSITION)]
    if len(series) != len(index):
        raise ValueError(f"There are {len(index):,} inputs, but {name}= has {len(series):,} values. Give one for each.")
    return series.reset_index(drop=True)


def places_in(given: pd.Index, wanted: pd.Index, subject: str, advice: str) -> np.ndarray:
    """Where each of the wanted rows is among the given ones."""
    if given.equals(wanted):
        return np.arange(len(given))
    if not given.is_unique:
        raise ValueError(f"{subject} repeats and differs from the inputs', so rows cannot be matched. {advice}")
    places = given.get_indexer(wanted) if given.nlevels == wanted.nlevels else np.full(len(wanted), -1)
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
