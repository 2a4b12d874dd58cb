"""Rows of any column types as one float matrix, and back to what the model was given."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from interplay._utils.validation import (
    format_names,
    unknown_name_error,
)
from interplay.backends.torch import is_torch
from interplay.core.subsets import Floats

_EXACT_INTEGERS, _STRIP = 2**53, 64


def _is_polars(rows: Any) -> bool:
    return type(rows).__module__.partition(".")[0] == "polars"


def _as_frame(rows: Any, what: str) -> pd.DataFrame:
    if _is_polars(rows):
        rows = rows.to_pandas()
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, pd.Series | Mapping):
        return pd.DataFrame([list(dict(rows).values())], columns=list(rows.keys()), dtype=object)
    if hasattr(rows, "toarray"):
        raise ValueError(f"The {what} is a sparse matrix. Pass it dense, with .toarray().")
    array = rows.detach().cpu().numpy() if is_torch(rows, "Tensor") else np.asarray(rows)
    if array.dtype.kind in "US" and not isinstance(rows, np.ndarray):  # a list that mixes numbers and strings
        array = np.asarray(rows, object)
    if array.ndim not in (1, 2):
        raise ValueError(f"The {what} must be a row or a table, but it has shape {array.shape}.")
    return pd.DataFrame(np.atleast_2d(array), dtype=object if array.dtype.kind in "OUS" else None)


def _each(frame: pd.DataFrame) -> Iterator[pd.Series]:
    return (column for _, column in frame.items())


def transposed(rows: Any) -> Floats:
    """A contiguous copy, made in strips that stay in the processor's cache: several times faster than at once."""
    out = np.empty((len(rows[0]), len(rows)))
    for start in range(0, len(rows), _STRIP):
        out[:, start : start + _STRIP] = np.transpose(rows[start : start + _STRIP])
    return out


def name_key(name: object) -> str:
    """Letter case, spaces, underscores and the way accents are stored do not tell names apart."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def match(wanted: Sequence[Any], present: Sequence[Any], what: str) -> list[int]:
    """The place in `present` of each wanted name."""
    exact, loose = {name: place for place, name in enumerate(present)}, dict[str, list[int]]()
    for place, name in enumerate(present):
        loose.setdefault(name_key(name), []).append(place)
    if missing := [name for name in wanted if name not in exact and len(loose.get(name_key(name), ())) != 1]:
        raise ValueError(f"The {what} has no column {format_names(missing)}. It has {format_names(present)}.")
    return [exact[name] if name in exact else loose[name_key(name)][0] for name in wanted]


class Columns:
    """The background and the rows to explain as floats: numbers as they are, other values as codes.

    `expected` are the columns that the model was fitted on. They are picked by name, so others do no harm.
    """

    def __init__(
        self, background: Any, rows: Any, expected: Sequence[Any] | None = None, names: Sequence[str] | None = None
    ) -> None:
        frame = _as_frame(background, "background")
        named = isinstance(background, pd.DataFrame | pd.Series | Mapping) or _is_polars(background)
        if not frame.size:
            raise ValueError("The background is empty. It needs at least one row, and a column for each player.")
        if frame.columns.has_duplicates:
            raise ValueError(f"The background has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")
        if isinstance(background, pd.Series | Mapping):
            frame = frame.infer_objects()
        if expected is not None and named:
            frame = frame.iloc[:, match(expected, list(frame.columns), "background")]
        if expected is not None:
            if len(expected) != frame.shape[1]:
                raise ValueError(f"The background has {frame.shape[1]} columns, but the model takes {len(expected)}.")
            frame = frame.set_axis(expected, axis=1)
        self.labels, self.named = frame.columns, named or expected is not None
        self.names = [str(label) if self.named else f"x{label}" for label in self.labels]
        if names is not None:
            if len(names) != len(self.names):
                raise ValueError(f"There are {len(names)} names for {len(self.names)} columns.")
            self.names = [str(name) for name in names]
        self._container = (
            "polars"
            if _is_polars(background)
            else "frame"
            if self.named
            else "tensor"
            if is_torch(background, "Tensor")
            else "array"
        )
        self._schema = background.schema if _is_polars(background) else None
        own = self.aligned(rows, "row")
        self.dtypes, self.levels = list(frame.dtypes), list[Any]([None] * frame.shape[1])
        coded = transposed(
            [self._learn(place, *pair) for place, pair in enumerate(zip(_each(own), _each(frame), strict=True))]
        )
        self.rows, self.background = coded[: len(own)], coded[len(own) :]
        self.numeric = np.array([levels is None for levels in self.levels])

    def aligned(self, rows: Any, what: str) -> pd.DataFrame:
        """Rows with the background's columns in its order: by name where both have names, else by place."""
        frame = _as_frame(rows, what)
        if self.named and not isinstance(frame.columns, pd.RangeIndex):
            return frame.iloc[:, match(list(self.labels), list(frame.columns), what)]
        if frame.shape[1] != len(self.labels):
            raise ValueError(f"The {what} has {frame.shape[1]} columns, but the background has {len(self.labels)}.")
        return frame

    def _learn(self, place: int, own: pd.Series, column: pd.Series) -> Floats:
        dtype = column.dtype
        if dtype.kind == "f" or (dtype.kind in "iu" and not (column.abs() >= _EXACT_INTEGERS).any()):
            values = np.concatenate([self._numbers(place, own), column.to_numpy(float, na_value=np.nan)])
            if dtype.kind != "f" and not _fits_integers(values[: len(own)], dtype):
                self.dtypes[place] = np.dtype(float)  # the row's value is never rounded to suit the background
            return values
        values = pd.concat([self._cast(place, own), column], ignore_index=True)
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        self.levels[place] = values.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)
        self.dtypes[place] = values.dtype
        return codes

    def _numbers(self, place: int, values: pd.Series) -> Floats:
        try:
            return pd.to_numeric(values).to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Column {self.names[place]!r} holds numbers in the background: {error}") from None

    def _cast(self, place: int, values: pd.Series) -> pd.Series:
        dtype, present = self.dtypes[place], values.dropna()
        allowed = (
            dtype.categories if isinstance(dtype, pd.CategoricalDtype) else [False, True] if dtype.kind == "b" else None
        )
        if allowed is not None and len(strange := [value for value in present.unique() if value not in allowed]):
            raise unknown_name_error(f"value in column {self.names[place]!r} like", strange[0], allowed)
        return values.astype(object if dtype == np.bool_ and len(present) < len(values) else dtype)

    def encode(self, place: int, values: pd.Series) -> Floats:
        """Further values of one column. A value that is not a number must be one that the column already has."""
        if (levels := self.levels[place]) is None:
            return self._numbers(place, values)
        codes = pd.Index(levels).get_indexer(self._cast(place, values))
        if (codes < 0).any():
            raise unknown_name_error(f"value in column {self.names[place]!r} like", values.iloc[codes.argmin()], levels)
        return codes.astype(float)

    def encode_rows(self, rows: Any, what: str) -> Floats:
        frame = self.aligned(rows, what)
        return np.stack([self.encode(place, frame.iloc[:, place]) for place in range(frame.shape[1])], 1)

    def frame(self, coded: Floats) -> pd.DataFrame:
        if self.numeric.all() and len(set(self.dtypes)) == 1 and isinstance(self.dtypes[0], np.dtype):
            return pd.DataFrame(coded.astype(self.dtypes[0], copy=False), columns=self.labels, copy=False)
        parts = {}
        for place, (dtype, levels) in enumerate(zip(self.dtypes, self.levels, strict=True)):
            values = coded[:, place] if levels is None else levels.array.take(coded[:, place].astype(np.intp))
            parts[place] = pd.Series(
                values.astype(dtype) if isinstance(dtype, np.dtype) else values, dtype=dtype, copy=False
            )
        return pd.DataFrame(parts, copy=False).set_axis(self.labels, axis=1)

    def decode(self, coded: Floats) -> Any:
        """Model input in the container, the order and the types of the background."""
        if self._container == "frame":
            return self.frame(coded)
        if self._container == "polars":
            import polars

            frame = polars.from_pandas(self.frame(coded))
            # pandas has floats for integers with nulls. They go back, unless the row itself holds a fraction.
            fractional = {n for n in frame.columns if frame[n].dtype.is_float() and (frame[n] % 1 != 0).any()}
            types = (self._schema or {}).items()
            return frame.cast({n: t for n, t in types if n in frame and not (t.is_integer() and n in fractional)})
        array = (
            coded.astype(np.result_type(*self.dtypes), copy=False)
            if self.numeric.all()
            else self.frame(coded).to_numpy()
        )
        if self._container == "tensor":
            import torch

            return torch.from_numpy(array)
        return array

    def spell(self, place: int, code: float) -> str:
        levels = self.levels[place]
        if code != code if levels is None else pd.isna(value := levels.iloc[int(code)]):
            return "missing"
        return str(value) if levels is not None else f"{code:.0f}" if 1e3 <= abs(code) < 1e15 else f"{code:.4g}"


def _fits_integers(values: Floats, dtype: Any) -> bool:
    limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
    present = values if isinstance(dtype, np.dtype) else values[~np.isnan(values)]
    return bool(((present == present.round()) & (present >= limits.min) & (present <= limits.max)).all())
