"""A tree ensemble as flat arrays, through Treelite, and the matrix of numbers that its splits test."""

import copy
import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from interplay.backends import estimators
from interplay.backends.boosters import booster_of
from interplay.core.subsets import Floats, Integers, Masks

_SKLEARN = {
    f"{kind}{task}"
    for kind in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting")
    for task in ("Classifier", "Regressor")
}
_MOST_NODES = 1 << 19
_LESS, _AT_MOST, _CATEGORICAL = 2, 3, 2  # Treelite's codes


class UnsuitedError(Exception):
    """Why the leaves cannot give this game. It completes "… since"."""


class Nodes(NamedTuple):
    """All trees, one after another. A value goes left if it is at most `cut`, or as its category's entry says."""

    roots: Integers
    left: Integers  # −1 at a leaf
    right: Integers
    feature: Integers
    cut: Floats
    missing_left: Masks
    sides_start: (
        Integers  # −1 unless categorical: entry c + 1 of `sides` from here is category c, and entry 0 any other
    )
    sides_count: Integers
    sides: Masks


def is_ensemble(model: Any) -> bool:
    final = estimators.split_pipeline(model)[1]
    return estimators.library(final) in ("xgboost", "lightgbm") or type(final).__name__ in _SKLEARN


def read(model: Any) -> tuple[Nodes, Floats, Callable[[Any], Floats]]:
    """The nodes, what each leaf adds to each output, and the function from model input to the tested numbers."""
    import treelite

    steps, final = estimators.split_pipeline(model)
    library, categories, single = estimators.library(final), None, True
    if library == "xgboost":
        booster = booster_of(final)
        best = booster.attr("best_iteration")
        described = json.loads((booster if best is None else booster[: int(best) + 1]).save_raw("json"))
        if described["learner"]["gradient_booster"]["name"] == "gblinear":
            raise UnsuitedError("the model has no trees")
        # Treelite cannot read the lists of categories, so a frame's own are used. The checks tell if they differ.
        described["learner"]["gradient_booster"].get("model", {}).pop("cats", None)
        read_in = treelite.frontend.from_xgboost_json(json.dumps(described))
    elif library == "lightgbm":
        booster = booster_of(final)
        read_in, categories, single = treelite.frontend.from_lightgbm(booster), booster.pandas_categorical, False
    else:
        final, single = _as_ensemble(final), not type(final).__name__.startswith("Hist")
        if (coder := getattr(final, "_preprocessor", None)) is not None:  # Treelite cannot follow its string categories
            steps, final._preprocessor = [*steps, coder], None
        if (
            sum(tree.tree_.node_count for tree in np.ravel(np.array(getattr(final, "estimators_", []), object)))
            > _MOST_NODES
        ):
            raise UnsuitedError("the trees are too large")
        read_in = treelite.sklearn.import_model(final)
    return *_flattened(read_in), partial(_numbers, steps, categories, single, library == "xgboost")


def _as_ensemble(model: Any) -> Any:
    if not hasattr(model, "tree_"):
        return copy.copy(model)
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    forest = (RandomForestClassifier if hasattr(model, "classes_") else RandomForestRegressor)(n_estimators=1)
    vars(forest).update({name: value for name, value in vars(model).items() if name.endswith("_")}, estimators_=[model])
    return forest


def _flattened(model: Any) -> tuple[Nodes, Floats]:
    header = model.get_header_accessor()
    classes, averaged = header.get_field("class_id"), header.get_field("average_tree_output")[0]
    width, trees, values, sides = int(header.get_field("num_class")[0]), [], [], [np.zeros(0, bool)]
    if len(header.get_field("num_class")) > 1 or not model.num_tree:
        raise UnsuitedError("the model has several targets, or no trees")
    start = used = 0
    for number in range(model.num_tree):
        field = model.get_tree_accessor(number).get_field
        left, right, cut, test = field("cleft"), field("cright"), field("threshold").astype(float), field("cmp")
        categorical, places = field("node_type") == _CATEGORICAL, np.full((2, len(left)), -1)
        if not np.isin(test[(left >= 0) & ~categorical], (_LESS, _AT_MOST)).all() or start + len(left) > _MOST_NODES:
            raise UnsuitedError("the trees are too large, or split in another way")
        if categorical.any():
            listed, begin, end, goes_right = (
                field(f"category_list{part}") for part in ("", "_begin", "_end", "_right_child")
            )
            for node in np.flatnonzero(categorical):
                inside = np.bincount(listed[begin[node] : end[node]].astype(int) + 1, minlength=1) > 0
                sides.append(inside != goes_right[node])
                places[:, node], used = (used, len(inside)), used + len(inside)
        cut = np.where(test == _LESS, np.nextafter(cut, -np.inf), cut)
        children = (np.where(side < 0, -1, side + start) for side in (left, right))
        trees.append(([start], *children, field("split_index"), cut, field("default_left") > 0, *places))
        values.append(added := np.zeros((len(left), width)))
        if classes[number] >= 0 and not len(field("leaf_vector")):
            added[:, classes[number]] = field("leaf_value")
        else:
            added[left < 0] = field("leaf_vector")[
                field("leaf_vector_begin")[left < 0, None].astype(int) + np.arange(width)
            ]
        start += len(left)
    columns = [np.concatenate(column) for column in zip(*trees, strict=True)]
    columns = [column.astype(np.int64) if column.dtype.kind in "iu" else column for column in columns]
    count = np.count_nonzero(classes <= 0) if averaged else 1
    return Nodes._make([*columns, np.concatenate(sides)]), np.concatenate(values) / count


def _numbers(
    steps: list[Any], categories: list[list[Any]] | None, single: bool, gaps_are_missing: bool, rows: Any
) -> Floats:
    rows = estimators.through(steps, rows)
    if hasattr(rows, "tocoo"):
        entries, dense = rows.tocoo(), np.full(rows.shape, np.nan if gaps_are_missing else 0.0)
        dense[entries.row, entries.col] = entries.data
        rows = dense
    elif isinstance(rows, pd.DataFrame) and not all(
        isinstance(kind, np.dtype) and kind.kind != "O" for kind in rows.dtypes
    ):
        known, columns = iter(categories or ()), []
        for _, column in rows.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                codes = pd.Index(next(known, column.cat.categories)).get_indexer(column)
                columns.append(np.where(codes < 0, np.nan, codes))
            else:
                columns.append(column.to_numpy(float, na_value=np.nan))
        rows = np.stack(columns, 1)
    return np.asarray(rows, np.float32 if single else float).astype(float, "C")
