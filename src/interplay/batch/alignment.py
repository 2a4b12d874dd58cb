"""Values that the user gives for each input, such as labels or cohorts, in the order of the inputs."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from interplay._utils.validation import format_names

_N_NAMED = 3  # rows in an error
_BY_POSITION = "To match by position, pass its .to_numpy()."


class InputIndex(NamedTuple):
    """What a Series can be matched to.

    Attributes:
        labels: The index of the inputs.
        counted: If that only counts them, the numbers of the whole run. None if the inputs came with their index.
        is_regrouped: Whether the count runs over several files, and so not in the order of the table that they hold.
    """

    labels: pd.Index
    counted: pd.Index | None = None
    is_regrouped: bool = False

    def require_match(self, given: pd.Index, subject: str) -> None:
        """A mere count does not say which rows of a longer or shuffled Series the inputs are."""
        if self.counted is None:
            return
        if self.is_regrouped:
            raise ValueError(
                f"The rows come from several files without an index, so {subject} cannot be matched to them. Write "
                "the files with index=True, or pass an array in the order in which they are read."
            )
        if not given.equals(self.labels) and not given.equals(self.counted):
            raise ValueError(
                f"The {len(self.labels):,} inputs came without an index to match that of {subject} to, which has "
                f"{len(given):,} rows. Pass exactly their values, in their order, with .to_numpy()."
            )


def one_for_each(values: Iterable[object], name: str, index: InputIndex) -> pd.Series:
    """The values by position. A Series goes by its index, and may hold further rows if the inputs have one too.

    Args:
        values: What the user gave.
        name: The argument's name.
        index: That of the inputs.
    """
    series = _as_series(values, name)
    if isinstance(values, pd.Series):
        index.require_match(series.index, f"{name}=")
        series = series.iloc[places_in(series.index, index.labels, f"The index of {name}=", _BY_POSITION)]
    n_inputs = len(index.labels)
    if len(series) != n_inputs:
        raise ValueError(f"There are {n_inputs:,} inputs, but {name}= has {len(series):,} values. Give one for each.")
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
