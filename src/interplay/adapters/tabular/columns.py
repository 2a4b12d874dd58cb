"""Encodes a table of any column types as one float matrix, and decodes such a matrix into model input.

Imputers, noise and games work only on the encoded matrix. In it, a number is itself, with NaN for a missing one
(`numeric.py`). Any other value is a code: its index among its column's levels (`levels.py`). Decoding restores the
container, the column order and the dtypes that the model expects (`containers.py`). No value of a row is changed to
suit the background: the dtype widens, or the row is refused.
"""

import copy
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral

import numpy as np
import pandas as pd

from interplay._utils.types import ModelInput
from interplay._utils.validation import unknown_name_error
from interplay.adapters.tabular import containers
from interplay.adapters.tabular.containers import Container, Encoding
from interplay.adapters.tabular.display import PlainValue, number_describer
from interplay.adapters.tabular.labels import are_placeholders
from interplay.adapters.tabular.labels import match_columns as match_columns
from interplay.adapters.tabular.labels import name_key as name_key
from interplay.adapters.tabular.levels import Levels
from interplay.adapters.tabular.numeric import (
    EXACT_INTEGER_LIMIT,
    Numbers,
    as_objects,
    dtype_like,
    dtype_to_hold,
    numpy_dtype,
    with_plain_gaps,
)
from interplay.adapters.tabular.reading import as_frame, has_labels, is_arrow_table, library_of
from interplay.backends.torch import is_tensor
from interplay.core.subsets import Floats, Masks

# How many rows are transposed at once, so that they stay in the processor's cache.
_TRANSPOSE_BLOCK_ROWS = 64


class Columns:
    """The columns of a table: their names, their types, and the encoding of their values as floats.

    Args:
        background: Rows like the ones to explain. They decide the container and the dtypes.
        rows: The rows to explain, or None. They may hold values that the background does not.
        expected: The columns that the model was fitted on. They are picked by name, so others do no harm.
        names: The names to show, in place of the columns' own.

    Attributes:
        labels: The columns' labels as the model gets them. Those of an array are 0, 1, 2 and so on.
        named: Whether the labels are real names, from a frame or from the model.
        names: The columns' names as results show them.
        dtypes: The dtype that each column is decoded to.
        levels: For each column, the values that its codes stand for, or None for a column of numbers.
        integer_typed: Which columns hold codes, or numbers of an integer dtype in the background.
        numeric: Which columns hold numbers and not codes.
        rows: The rows to explain, encoded. While none are known, the background's first stands for them.
        background: The background, encoded.
    """

    def __init__(
        self,
        background: ModelInput,
        rows: ModelInput,
        expected: Sequence[Hashable] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self.named = has_labels(background) or expected is not None
        # Only an array can take its mask to the model. In a frame, a masked value is a missing one.
        keeps_masks = not self.named and not is_tensor(background) and any(map(np.ma.isMA, (rows, background)))
        given = _background_frame(_unmasked(background) if keeps_masks else background)
        self._given_width = given.shape[1]
        self._picked = _expected_columns(given, has_labels(background), expected)
        background_frame = given if expected is None else _relabelled(given.iloc[:, self._picked], expected)
        self.labels = background_frame.columns
        self.names = _display_names(self.labels, self.named, names)

        if rows is None:
            row_frame = background_frame.iloc[:0]
        else:
            row_frame = self.frame_of(_unmasked(rows) if keeps_masks else rows)
        encodings, encoded = self._fit(row_frame, background_frame, is_upcast=isinstance(rows, pd.Series))
        self._use(encodings)
        self.rows = encoded[: 1 if rows is None else len(row_frame)]
        self.background = encoded[len(row_frame) :]

        self._container: Container
        if self.named:
            self._container = self._frames_like(background)
            return
        self._array_dtype = background_frame.dtypes.iloc[0]
        self._given_dtype = background.dtype if isinstance(background, np.ndarray) else None
        arrays = self._arrays()
        if keeps_masks:
            self._container = self._with_masks(arrays, encoded, rows, background)
        elif is_tensor(background):
            self._container = containers.Tensors(arrays, background, rows)
        else:
            self._container = arrays

    def _use(self, encodings: list[Encoding]) -> None:
        self._encodings = encodings
        self._describers = [
            each.describe if isinstance(each, Levels) else number_describer(numpy_dtype(each.dtype))
            for each in encodings
        ]
        self.dtypes = [encoding.dtype for encoding in encodings]
        self.levels = [encoding.values if isinstance(encoding, Levels) else None for encoding in encodings]
        self.numeric = np.array([levels is None for levels in self.levels])
        self.integer_typed = np.array([isinstance(each, Levels) or each.is_integer for each in encodings])

    def including(self, rows: ModelInput, known: tuple[Floats, Masks] | None = None) -> "tuple[Columns, Floats] | None":
        """Encode rows that come after the set-up, and may hold new values. The background keeps its encoded values.

        Args:
            rows: The user's rows.
            known: The rows as far as they are encoded already, and in which columns.

        Returns:
            These columns or, if they cannot hold the rows, a wider copy; and the encoded rows. None if the background
            would have to be encoded in another way.
        """
        if not self.suits(rows):
            return None
        frame = self.frame_of(rows)
        encoded, is_known = known or (np.empty(frame.shape), np.zeros(frame.shape[1], bool))
        encodings = list(self._encodings)
        for column in np.flatnonzero(~is_known).tolist():
            widened = self._widen(column, frame.iloc[:, column], is_upcast=isinstance(rows, pd.Series))
            if widened is None:
                return None
            encodings[column], encoded[:, column] = widened
        if all(new is old for new, old in zip(encodings, self._encodings, strict=True)):
            return self, encoded
        if isinstance(self._container, containers.MaskedArrays):
            return None
        wider = copy.copy(self)
        wider._use(encodings)
        wider.rows = encoded
        if self.named:
            wider._container = self._container.with_encodings(encodings)
        elif isinstance(self._container, containers.Tensors):
            wider._container = self._container.with_arrays(wider._arrays())
        else:
            wider._container = wider._arrays()
        return wider, encoded

    def suits(self, rows: ModelInput) -> bool:
        """Whether the container of these rows leaves the model's container as it is."""
        if isinstance(self._container, containers.Tensors):
            return self._container.suits(rows)
        return self.named or not np.ma.isMA(rows)

    def _widen(self, column: int, new: pd.Series, is_upcast: bool) -> tuple[Encoding, Floats] | None:
        old = self._encodings[column]
        if isinstance(old, Levels):
            if old.dtype.kind == "b" and _has_other_numbers(new):
                return None
            with self._naming(column, is_numeric=False):
                _refuse_rounded_integers(new, old.values, is_upcast)
                return old.including(new)
        values = old.decode(self.background[:, column])
        known = pd.Series(values, dtype=values.dtype, copy=False)
        if not _floats_can_hold(new, known):
            return None
        with self._naming(column, is_numeric=True):
            _refuse_rounded_integers(new, known, is_upcast)
            encoding, encoded = Numbers.fit(new, known)
        return old if encoding == old else encoding, encoded[: len(new)]

    def frame_of(self, rows: ModelInput) -> pd.DataFrame:
        """Rows to explain as a frame of the model's columns."""
        return self.aligned(rows, "row", self._picked)

    def order_of(self, labels: Sequence[Hashable] | None, width: int, is_mapping: bool = False) -> Sequence[int] | None:
        """Where rows with these labels, or with none, have the model's columns. None unless that is plain to see."""
        if labels is None:
            return self._picked if width == self._given_width else None
        wanted = self._labels_to_match(list(labels), is_mapping)
        if wanted is None:
            return self.order_of(None, width)
        position = {label: index for index, label in enumerate(labels)}
        if len(position) < width or not all(label in position for label in wanted):
            return None
        return [position[label] for label in wanted]

    def aligned(self, rows: ModelInput, what: str, picked: Sequence[int] | None = None) -> pd.DataFrame:
        """Put rows into the model's column order: by label where they have labels, and otherwise by position.

        Rows without labels are in the model's order already or, given the columns `picked` from the background, in
        the background's.
        """
        frame = as_frame(rows, what)
        if has_labels(rows):
            present = list(frame.columns)
            wanted = self._labels_to_match(present, is_mapping=isinstance(rows, Mapping))
            if wanted is not None:
                return frame if present == wanted else frame.iloc[:, match_columns(wanted, present, what)]
        if picked is not None and frame.shape[1] == self._given_width:
            return frame.iloc[:, picked]
        if frame.shape[1] != len(self.labels):
            raise ValueError(f"The {what} has {frame.shape[1]} columns, but the background has {len(self.labels)}.")
        return frame

    def encode(self, column: int, values: pd.Series) -> Floats:
        """Encode further values of one column. A value that is not a number must be one that the column has."""
        with self._naming(column, self.numeric[column]):
            encoded = self._encodings[column].encode(values)
        levels = self.levels[column]
        if levels is not None and (encoded < 0).any():
            raise unknown_name_error(
                f"value in column {self.names[column]!r} like", values.iloc[encoded.argmin()], levels
            )
        return encoded

    def encode_rows(self, rows: ModelInput, what: str) -> Floats:
        """Encode further rows of the user's. `what` names them in error messages."""
        frame = self.aligned(rows, what, self._picked)
        dtypes = {*frame.dtypes, *self.dtypes}
        if self.numeric.all() and all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
            return with_plain_gaps(np.array(frame.to_numpy(float), order="C"))
        return transposed([self.encode(column, values) for column, (_, values) in enumerate(frame.items())])

    def decode(self, encoded: Floats) -> ModelInput:
        """Make model input in the background's container, column order and dtypes. It may share `encoded`'s memory."""
        return self._container.decode(encoded)

    def decode_row(self, encoded: Floats) -> ModelInput:
        return self.decode(encoded[None].copy())

    def frame(self, encoded: Floats) -> pd.DataFrame:
        """Decode rows into a pandas frame, whatever the background's container is."""
        return containers.PandasFrames(self.labels, self._encodings).decode(encoded)

    def identity(self) -> object:
        """What the encoded values stand for."""
        if isinstance(self._container, containers.MaskedArrays):
            return self._container.hidden_values
        return self.levels

    def describe(self, row: Floats) -> tuple[list[str], list[PlainValue]]:
        """Each value of an encoded row as the text that results show, and as JSON with all that the model gets."""
        texts = []
        values = []
        for number, describe in zip(row.tolist(), self._describers, strict=True):
            text, value = describe(number)
            texts.append(text)
            values.append(value)
        return texts, values

    def _labels_to_match(self, present: list[Hashable], is_mapping: bool) -> list[Hashable] | None:
        """The labels by which rows with the `present` ones are matched, or None if they go by position."""
        labels = self.labels.tolist()
        if self.named:
            return None if are_placeholders(present, labels) else labels
        # An array's columns are known by the names shown and, to a mapping, by their indices.
        if set(self.names) <= set(present):
            return list(self.names)
        return labels if is_mapping and set(labels) == set(present) else None

    def _fit(self, rows: pd.DataFrame, background: pd.DataFrame, is_upcast: bool) -> tuple[list[Encoding], Floats]:
        """Each column's encoding, and the encoded rows followed by the encoded background."""
        encodings: list[Encoding] = []
        encoded_columns = []
        for column, ((_, new), (_, known)) in enumerate(zip(rows.items(), background.items(), strict=True)):
            if known.dtype.kind == "b" and _has_other_numbers(new):
                known = known.astype(dtype_like(known.dtype, np.dtype(np.uint8)))
            is_numeric = _floats_can_hold(new, known)
            with self._naming(column, is_numeric):
                _refuse_rounded_integers(new, known, is_upcast)
                encoding, encoded = Numbers.fit(new, known) if is_numeric else Levels.fit(new, known)
            encodings.append(encoding)
            encoded_columns.append(encoded)
        return encodings, transposed(encoded_columns)

    @contextmanager
    def _naming(self, column: int, is_numeric: bool) -> Iterator[None]:
        """Put the column's name into the error for a value that does not suit it."""
        try:
            yield
        except (TypeError, ValueError) as error:
            cause = " holds numbers in the background" if is_numeric else ""
            raise ValueError(f"Column {self.names[column]!r}{cause}: {error}") from None

    def _frames_like(self, background: ModelInput) -> Container:
        """A model that knows its column names gets a frame even if the background is an array."""
        if not is_arrow_table(background):
            return containers.PandasFrames(self.labels, self._encodings)
        if library_of(background) == "pyarrow":
            return containers.ArrowTables(self.labels, self._encodings)
        dtypes = background.dtypes
        return containers.PolarsFrames(self.labels, self._encodings, [dtypes[column] for column in self._picked])

    def _arrays(self) -> containers.Arrays:
        dtype = self._array_dtype
        numbers = None
        if self.numeric.all():
            widened = {each for each in self.dtypes if each != dtype}
            if widened:
                # An array has one dtype, so a column that needs a wider one widens all.
                dtype = dtype_to_hold(dtype, np.result_type(*widened), self.rows, self.background)
            numbers = Numbers(dtype, dtype.kind != "f")
        given = dtype if self._given_dtype is None else self._given_dtype
        return containers.Arrays(self.labels, self._encodings, numbers, given)

    def _with_masks(
        self, arrays: containers.Arrays, encoded: Floats, rows: ModelInput, background: ModelInput
    ) -> Container:
        """Turn the masked values in `encoded` into gaps."""
        rows_shape = len(encoded) - len(self.background), encoded.shape[1]
        mask = np.vstack([_mask_of(rows, rows_shape), _mask_of(background, self.background.shape)])
        if mask[:, ~self.numeric].any():
            raise ValueError("Only numbers can be masked in an array. Pass a frame with missing values instead.")
        container = containers.MaskedArrays(arrays, encoded[mask])
        encoded[mask] = container.encode_hidden(encoded[mask])
        return container


def transposed(rows: Floats | Sequence[Floats]) -> Floats:
    """A contiguous transposed copy. It is made in blocks, which is several times faster than all at once."""
    result = np.empty((len(rows[0]), len(rows)))
    for start in range(0, len(rows), _TRANSPOSE_BLOCK_ROWS):
        block = slice(start, start + _TRANSPOSE_BLOCK_ROWS)
        result[:, block] = np.transpose(rows[block])
    return result


def _unmasked(rows: ModelInput) -> ModelInput:
    return rows.data if np.ma.isMA(rows) else rows


def _mask_of(rows: ModelInput, shape: tuple[int, ...]) -> np.ndarray:
    return np.broadcast_to(rows.mask if np.ma.isMA(rows) else False, shape)


def _background_frame(background: ModelInput) -> pd.DataFrame:
    """The background as a checked frame."""
    frame = as_frame(background, "background")
    if not frame.size:
        raise ValueError("The background is empty. It needs at least one row, and a column for each player.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"The background has two columns named {repeated!r}.")
    if isinstance(background, list | tuple) and not has_labels(background):
        # Plain lists of numbers reach the model as NumPy would read them.
        array = np.asarray(background)
        return as_frame(array, "background") if array.dtype.kind in "iufb" else frame
    if np.ma.isMA(background) and background.mask.any():
        return frame.where(frame.notna(), np.nan).infer_objects()
    return frame.infer_objects() if isinstance(background, pd.Series | Mapping | list) else frame


def _expected_columns(background: pd.DataFrame, is_labelled: bool, expected: Sequence[Hashable] | None) -> list[int]:
    """The index in the background of each column that the model takes."""
    if expected is not None and is_labelled:
        return match_columns(expected, list(background.columns), "background")
    if expected is not None and len(expected) != background.shape[1]:
        raise ValueError(f"The background has {background.shape[1]} columns, but the model takes {len(expected)}.")
    return list(range(background.shape[1]))


def _relabelled(frame: pd.DataFrame, labels: Sequence[Hashable]) -> pd.DataFrame:
    # A frame that has these labels keeps its own index, with that index's type and names.
    return frame if list(frame.columns) == list(labels) else frame.set_axis(labels, axis=1)


def _display_names(labels: pd.Index, named: bool, names: Sequence[str] | None) -> list[str]:
    if names is not None:
        if len(names) != len(labels):
            raise ValueError(f"There are {len(names)} names for {len(labels)} columns.")
        return [str(name) for name in names]
    if named:
        return [str(label) for label in labels]
    return [f"x{label}" for label in labels]


def _floats_can_hold(rows: pd.Series, background: pd.Series) -> bool:
    """Whether a column holds numbers that become floats without loss."""
    kind = background.dtype.kind
    if kind not in "iuf" or not np.can_cast(numpy_dtype(background.dtype), float):
        return False
    if kind != "f" and has_huge_values(background):
        return False
    if rows.dtype.kind == "f" or (rows.dtype.kind in "iu" and not has_huge_values(rows)):
        return True
    return all(float(int(value)) == int(value) for value in as_objects(rows) if isinstance(value, Integral))


def _refuse_rounded_integers(rows: pd.Series, background: pd.Series, is_upcast: bool) -> None:
    if is_upcast and background.dtype.kind in "iu" and rows.dtype.kind == "f" and has_huge_values(rows):
        raise ValueError("a Series of floats has rounded its integer. Pass a frame, as in rows.iloc[[0]].")


def has_huge_values(numbers: pd.Series) -> bool:
    sizes = np.abs(numbers.to_numpy(float, na_value=np.nan))
    return bool(((sizes >= EXACT_INTEGER_LIMIT) & np.isfinite(sizes)).any())


def _has_other_numbers(values: pd.Series) -> bool:
    """Whether values for a column of booleans are numbers, and not only 0 and 1."""
    present = values.dropna().infer_objects()
    return present.dtype.kind in "iuf" and not present.isin([0, 1]).all()
