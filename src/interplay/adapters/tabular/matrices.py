"""A quicker way to a model that takes a frame of numbers: the matrix that its library would make of that frame.

Building a frame and taking it apart again costs milliseconds, which is most of the time of a call on a few rows.
"""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from interplay._utils.types import Model, ModelOutput
from interplay.adapters.tabular.columns import Columns
from interplay.backends import boosters
from interplay.backends.linear import has_coefficients
from interplay.backends.predictor import Predict, Predictor
from interplay.backends.wrappers import PREDICTION_METHODS, is_overridden, library, method_name
from interplay.core.subsets import Floats

# These and linear models read a frame's columns by position alone. Other estimators may hand the frame on.
_TREE_MODULE = "sklearn.tree._classes"
_FOREST_MODULE = "sklearn.ensemble._forest"


class Matrices:
    """Turns encoded rows into numbers, for columns of NumPy's numbers and booleans, and perhaps of categories."""

    def __init__(self, dtype: np.dtype, rounded: Sequence[int], numbers_of_codes: dict[int, Floats]) -> None:
        self._dtype = dtype
        self._rounded = rounded
        self._coded = np.array(list(numbers_of_codes), np.intp)
        self._starts = np.cumsum([0, *map(len, numbers_of_codes.values())])[:-1]
        self._numbers = np.concatenate([[], *numbers_of_codes.values()])

    @classmethod
    def of(cls, columns: Columns, categories: Sequence[Sequence[object]] | None = None) -> "Matrices | None":
        """None if a column is of another type. A category becomes its index in the model's list for its column."""
        lists = list(categories or ())
        numbers_of_codes = {}
        rounded = []
        for column, (dtype, levels) in enumerate(zip(columns.dtypes, columns.levels, strict=True)):
            if levels is not None and isinstance(dtype, pd.CategoricalDtype) and lists:
                indices = pd.Index(lists.pop(0)).get_indexer(levels)
                numbers_of_codes[column] = np.where(indices < 0, np.nan, indices)
            elif not isinstance(dtype, np.dtype) or dtype == np.float16:
                return None
            elif levels is not None and dtype.kind == "b":
                numbers_of_codes[column] = levels.to_numpy(float)
            elif levels is not None:
                return None
            elif dtype == np.float32:
                rounded.append(column)
        is_single = len(rounded) == len(columns.dtypes)
        return None if lists else cls(np.dtype(np.float32 if is_single else float), rounded, numbers_of_codes)

    def __call__(self, encoded: Floats) -> np.ndarray:
        """It may share `encoded`'s memory."""
        if self._dtype == np.float32 or not (self._rounded or len(self._coded)):
            return encoded.astype(self._dtype, copy=False)
        matrix = encoded.copy()
        if self._rounded:
            matrix[:, self._rounded] = encoded[:, self._rounded].astype(np.float32)
        matrix[:, self._coded] = self._numbers[self._starts + encoded[:, self._coded].astype(np.intp)]
        return matrix


def call_on_matrices(model: Model, predictor: Predictor) -> Predict | None:
    """The predictor's call for a matrix, if the model's library has one. Whoever uses it must check it."""
    if predictor.prepare is not None or is_overridden(model, *PREDICTION_METHODS):
        return None
    if library(model) in ("xgboost", "lightgbm", "catboost"):
        return boosters.margins_of_matrices(model)
    name = method_name(predictor.final)
    if library(model) != "sklearn" or name is None:
        return None
    if type(model).__module__ == _FOREST_MODULE:
        return partial(_mean_of_trees, model, name)
    if has_coefficients(model) or type(model).__module__ == _TREE_MODULE:
        return partial(_call_without_names, model, name)
    return None


def _mean_of_trees(forest: Model, method: str, matrix: np.ndarray) -> ModelOutput:
    """A forest hands each tree to joblib, which takes far longer than the tree does."""
    with np.errstate(over="ignore"):
        features = np.ascontiguousarray(matrix, np.float32)
    if not np.isfinite(features).all():  # Only the forest itself knows which of these it refuses.
        return _call_without_names(forest, method, matrix)
    outputs = sum(tree.tree_.predict(features) for tree in forest.estimators_) / len(forest.estimators_)
    return np.reshape(outputs, (len(features), -1))


def _call_without_names(model: Model, method: str, matrix: np.ndarray) -> ModelOutput:
    """An estimator that was fitted on a frame warns of an array, so a copy that knows no names gets it."""
    nameless = copy.copy(model)
    vars(nameless).pop("feature_names_in_", None)
    return getattr(nameless, method)(matrix)
