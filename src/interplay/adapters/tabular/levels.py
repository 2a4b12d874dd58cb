"""Columns of anything but numbers: categories, texts, dates, booleans, decimals, and integers too large for a float.

A value is encoded as its index among the column's levels. Decoding takes the levels themselves, so nothing is
converted on the way to the model.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from interplay.adapters.tabular.display import PlainValue, format_level, plain_level
from interplay.adapters.tabular.numeric import ColumnValues, Dtype, as_objects, dtype_like
from interplay.core.subsets import Floats, Integers


@dataclass(frozen=True, eq=False)
class Levels:
    """The encoding of a column by codes.

    Attributes:
        values: The distinct values of the rows and the background, in the order of their first occurrence.
        background_dtype: The background's dtype. That of `values` is wider if a row needs it.
    """

    values: pd.Series
    background_dtype: Dtype
    _described: dict[float, tuple[str, PlainValue]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def fit(cls, rows: pd.Series, background: pd.Series) -> tuple["Levels", Floats]:
        """The encoding, and the encoded values: the rows', then the background's."""
        values = pd.concat(_in_one_dtype(rows, background), ignore_index=True)
        codes = _factorize(values)
        return cls(_first_of_each(values, codes), background.dtype), codes.astype(float)

    def including(self, rows: pd.Series) -> tuple["Levels", Floats]:
        """This encoding or, if the rows hold new values, one that has them as its last levels; and the rows' codes."""
        new, known = _in_one_dtype(rows, self.values)
        values = pd.concat([known, new], ignore_index=True)
        codes = _factorize(values)
        is_same = codes.max() < len(known) and values.dtype == self.dtype
        encoding = self if is_same else Levels(_first_of_each(values, codes), self.background_dtype)
        return encoding, codes[len(known) :].astype(float)

    @property
    def dtype(self) -> Dtype:
        return self.values.dtype

    def encode(self, values: pd.Series) -> Floats:
        """The codes of further values, or −1 for one that is no level."""
        new, known = _in_one_dtype(values, self.values)
        codes = _factorize(pd.concat([known, new], ignore_index=True))[len(known) :]
        for code in np.unique(codes[codes >= len(known)]):
            # A stand-in may be written as 0 for the level 0.0, or as None for NaN.
            occurrences = codes == code
            value = new.iloc[occurrences.argmax()]
            codes[occurrences] = next((index for index, level in enumerate(known) if _equal(value, level)), -1)
        return codes.astype(float)

    def describe(self, code: float) -> tuple[str, PlainValue]:
        """A level as text, and as a value of JSON."""
        if code not in self._described:
            value = self.values.iloc[int(code)]
            self._described[code] = format_level(value), plain_level(value)
        return self._described[code]

    def decode(self, encoded: Floats) -> ColumnValues:
        source = self.values.to_numpy() if isinstance(self.dtype, np.dtype) else self.values.array
        values = source.take(encoded.astype(np.intp))
        if not isinstance(self.background_dtype, pd.CategoricalDtype) or self.dtype == self.background_dtype:
            return values
        # Some models refuse a new category even in the list, so only the batches that hold one list it.
        usual = self.background_dtype.categories
        needed = {*usual, *values.remove_unused_categories().categories}
        if len(needed) == len(usual):
            return values.set_categories(usual)
        return values.set_categories(values.categories[[category in needed for category in values.categories]])


def first_occurrences(values: pd.Series) -> Integers:
    """The positions at which a column has a value for the first time."""
    codes = _factorize(values)
    # Codes count up from 0, so a new one exceeds all before it.
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _first_of_each(values: pd.Series, codes: Integers) -> pd.Series:
    return values.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)


def _factorize(values: pd.Series) -> Integers:
    """Number the values by first occurrence. Unlike pandas, this keeps None and NaN, or 1, 1.0 and True, apart."""
    if values.dtype != object:
        try:
            return pd.factorize(values, use_na_sentinel=False)[0]
        except NotImplementedError:
            # Arrow cannot number lists and structs.
            values = as_objects(values)
    objects = values.to_numpy()
    if pd.api.types.infer_dtype(objects, skipna=True) == "string":
        codes = pd.factorize(objects)[0]
    else:
        codes = np.full(len(objects), -1)
    others = np.flatnonzero(codes < 0)
    numbered: dict[Hashable, int] = {}
    codes[others] = [len(objects) + numbered.setdefault(_key(value), len(numbered)) for value in objects[others]]
    return pd.factorize(codes)[0]


def _key(value: object) -> Hashable:
    """What two objects share only if no model could tell them apart."""
    if type(value) is str:
        return value
    if not pd.api.types.is_hashable(value):
        return id(value)
    # The text tells Decimal("1.0") from Decimal("1.00"), and one instant in two time zones.
    return type(value), repr(value), None if _is_missing(value) else value


def _is_missing(value: object) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def _equal(first: object, second: object) -> bool:
    if _is_missing(first) or _is_missing(second):
        return _is_missing(first) and _is_missing(second)
    if isinstance(first, np.ndarray):
        return np.array_equal(first, np.asarray(second))
    return bool(np.all(first == second))


def _in_one_dtype(new: pd.Series, known: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Both columns in the dtype of `known` or, where that would change a new value, in a wider one."""
    dtype = known.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _with_all_categories(new, known)
    if new.dtype == dtype:
        return new, known
    objects = as_objects(new)
    if pd.api.types.is_object_dtype(dtype):
        return objects, known

    codes = _factorize(objects)
    distinct = _first_of_each(objects, codes)
    for candidate in _candidate_dtypes(dtype):
        try:
            cast = distinct.where(distinct.notna(), None).astype(candidate)
            if all(_survives(old, value, candidate) for old, value in zip(distinct, cast, strict=True)):
                return cast.take(codes), known.astype(candidate)
        except (TypeError, ValueError, OverflowError, NotImplementedError):
            continue
    is_mistyped_boolean = dtype.kind == "b" and not distinct.dropna().isin([False, True]).all()
    if isinstance(dtype, pd.ArrowDtype) or dtype.kind in "mM" or is_mistyped_boolean:
        raise ValueError(_misfit_message(distinct, dtype))
    return objects, as_objects(known)


def _candidate_dtypes(dtype: Dtype) -> Iterator[Dtype]:
    """A dtype, and then the wider ones for the same kind of value."""
    yield dtype
    if dtype.kind in "iu":
        yield dtype_like(dtype, np.dtype(np.int64))
        yield dtype_like(dtype, np.dtype(np.uint64))
    elif isinstance(dtype, pd.ArrowDtype):
        yield from map(pd.ArrowDtype, _finer_arrow_types(dtype))
    elif dtype.kind in "mM":
        for unit in "ms", "us", "ns":
            if isinstance(dtype, pd.DatetimeTZDtype):
                finer = pd.DatetimeTZDtype(unit, dtype.tz)
            else:
                finer = np.dtype(f"{dtype.kind}8[{unit}]")
            if np.can_cast(dtype.base, finer.base):
                yield finer


def _finer_arrow_types(dtype: pd.ArrowDtype) -> Iterator[object]:
    import pyarrow

    arrow_type = dtype.pyarrow_dtype
    if pyarrow.types.is_timestamp(arrow_type):
        yield pyarrow.timestamp("ns", arrow_type.tz)
    elif pyarrow.types.is_duration(arrow_type):
        yield pyarrow.duration("ns")
    elif pyarrow.types.is_decimal128(arrow_type):
        most_digits = 38
        yield from (pyarrow.decimal128(most_digits, scale) for scale in range(arrow_type.scale, most_digits))


def _survives(old: object, cast: object, dtype: Dtype) -> bool:
    """Whether a cast left a value as it was. A date may be given as text, and must keep its time on the clock."""
    if dtype.kind not in "mM" or _is_missing(old) or _is_missing(cast):
        return _equal(old, cast)
    if isinstance(old, int | float):
        return False
    if dtype.kind == "m":
        return bool(pd.Timedelta(old) == pd.Timedelta(cast))
    before = pd.Timestamp(old)
    after = pd.Timestamp(cast)
    return bool(before == after and before.utcoffset() == after.utcoffset())


def _misfit_message(values: pd.Series, dtype: Dtype) -> str:
    shown = ", ".join(map(repr, values.dropna().iloc[:3]))
    way_out = "Give both the same type and time zone." if dtype.kind == "M" else "Give both the same type."
    return f"{shown} would change in the background's dtype, {dtype}. {way_out}"


def _with_all_categories(new: pd.Series, known: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Unseen categories go last, so that the others keep their codes, unless the rows state their place in an order."""
    categories = known.cat.categories
    if isinstance(new.dtype, pd.CategoricalDtype) and new.cat.categories.equals(categories):
        return pd.Series(pd.Categorical.from_codes(new.cat.codes, dtype=known.dtype)), known
    objects = as_objects(new)
    listed = set(categories)
    unseen = [value for value in dict.fromkeys(objects.dropna()) if value not in listed]
    if unseen:
        states_order = isinstance(new.dtype, pd.CategoricalDtype) and new.cat.ordered and known.cat.ordered
        if states_order and categories.isin(new.cat.categories).all():
            categories = new.cat.categories
        else:
            categories = categories.append(pd.Index(unseen, tupleize_cols=False))
        known = known.cat.set_categories(categories)
    code_of = {category: code for code, category in enumerate(categories)}
    codes = [code_of.get(value, -1) for value in objects]
    return pd.Series(pd.Categorical.from_codes(codes, dtype=known.dtype)), known
