"""Reads a tree ensemble from XGBoost, LightGBM or scikit-learn through Treelite, and one from CatBoost directly.

A tree's splits do not test the table's columns, but what the library makes of them: the output of a pipeline's
steps, codes for categories, numbers in single precision. So `read` also returns the function that gives those features.
"""

import copy
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from interplay._utils.types import Model, ModelInput
from interplay.adapters.tabular.trees.catboost import read_catboost
from interplay.adapters.tabular.trees.nodes import MAX_NODES, Forest, Indices, Nodes, UnsupportedTreesError, as_nodes
from interplay.backends import estimators
from interplay.backends.boosters import booster_of
from interplay.backends.classifiers import has_half_logits
from interplay.backends.wrappers import is_overridden
from interplay.core.subsets import Floats, Masks

if TYPE_CHECKING:
    import treelite

_BOOSTING_LIBRARIES = ("xgboost", "lightgbm", "catboost")
_SKLEARN_ENSEMBLES = {
    f"{kind}{task}"
    for kind in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting")
    for task in ("Classifier", "Regressor")
}

# Treelite's codes for a split's comparison, and for a node's type.
_LESS_THAN = 2
_AT_MOST = 3
_CATEGORICAL_NODE = 2

# Gives one of Treelite's arrays for a tree, by its name.
_FieldGetter: TypeAlias = Callable[[str], np.ndarray]


@dataclass(frozen=True)
class _FeatureEncoder:
    """Turns model input into the matrix of features that the splits test, as the model's library does.

    Attributes:
        steps: The transformers that come before the trees.
        single_precision: Whether the library rounds features to float32.
        categories: For each categorical column, the model's own list of categories. None uses the frame's lists.
        sparse_fill: What an entry that a sparse matrix leaves out stands for.
    """

    steps: list[Model]
    single_precision: bool
    categories: list[list[object]] | None = None
    sparse_fill: float = 0.0

    def __call__(self, rows: ModelInput) -> Floats:
        rows = estimators.apply_steps(self.steps, rows)
        if hasattr(rows, "tocoo"):
            rows = self._from_sparse(rows)
        elif isinstance(rows, pd.DataFrame) and not _has_plain_dtypes(rows):
            rows = self._from_frame(rows)
        precision = np.float32 if self.single_precision else np.float64
        return np.asarray(rows, precision).astype(float, order="C")

    def _from_sparse(self, matrix: ModelInput) -> Floats:
        entries = matrix.tocoo()
        dense = np.full(matrix.shape, self.sparse_fill)
        dense[entries.row, entries.col] = entries.data
        return dense

    def _from_frame(self, frame: pd.DataFrame) -> Floats:
        """A category becomes its index in its column's list, or NaN if it is not in there."""
        model_categories = iter(self.categories or ())
        features = []
        for _, values in frame.items():
            if isinstance(values.dtype, pd.CategoricalDtype):
                categories = next(model_categories, values.cat.categories)
                codes = pd.Index(categories).get_indexer(values)
                features.append(np.where(codes < 0, np.nan, codes))
            else:
                features.append(values.to_numpy(float, na_value=np.nan))
        return np.stack(features, axis=1)


def is_ensemble(model: Model) -> bool:
    """Whether the model, or the last step of its pipeline, is of a kind that `read` knows."""
    _, estimator = estimators.split_pipeline(model)
    return estimators.library(estimator) in _BOOSTING_LIBRARIES or type(estimator).__name__ in _SKLEARN_ENSEMBLES


def read(model: Model) -> Forest:
    """Read a tree ensemble, or a pipeline that ends in one.

    Raises:
        UnsupportedTreesError: If the model has no trees, or they are too large or of an unknown form.
    """
    steps, estimator = estimators.split_pipeline(model)
    if is_overridden(estimator, "predict_proba" if hasattr(estimator, "predict_proba") else "predict"):
        raise UnsupportedTreesError("the model has a prediction method of its own")
    library = estimators.library(estimator)
    if library == "catboost":
        return read_catboost(estimator, steps)
    if library == "xgboost":
        imported, encoder = _import_xgboost(estimator, steps)
    elif library == "lightgbm":
        imported, encoder = _import_lightgbm(estimator, steps)
    else:
        imported, encoder = _import_sklearn(estimator, steps)
    nodes, leaf_values = _flatten(imported)
    if has_half_logits(estimator):
        leaf_values = 2 * leaf_values
    return Forest(nodes, leaf_values, encoder)


def _import_xgboost(estimator: Model, steps: list[Model]) -> tuple["treelite.Model", _FeatureEncoder]:
    import treelite

    booster = booster_of(estimator)
    best_iteration = booster.attr("best_iteration")
    if best_iteration is not None and booster is not estimator:
        # After early stopping, a wrapper leaves out the later trees. A bare booster uses them all.
        booster = booster[: int(best_iteration) + 1]
    description = json.loads(booster.save_raw("json"))
    gradient_booster = description["learner"]["gradient_booster"]
    if gradient_booster["name"] == "gblinear":
        raise UnsupportedTreesError("the model has no trees")
    # Treelite cannot read the model's lists of categories, so the frame's are used. If they differ, the check of the
    # leaves against the model fails.
    gradient_booster.get("gbtree", gradient_booster).get("model", {}).pop("cats", None)  # DART wraps its trees.
    imported = treelite.frontend.from_xgboost_json(json.dumps(description))
    return imported, _FeatureEncoder(steps, single_precision=True, sparse_fill=np.nan)


def _import_lightgbm(estimator: Model, steps: list[Model]) -> tuple["treelite.Model", _FeatureEncoder]:
    import treelite

    booster = booster_of(estimator)
    try:
        imported = treelite.frontend.from_lightgbm(booster)
    except treelite.TreeliteError:
        if "\nis_linear=1" in booster.model_to_string():
            raise UnsupportedTreesError("its leaves hold linear models (linear_tree=True)") from None
        raise
    return imported, _FeatureEncoder(steps, single_precision=False, categories=booster.pandas_categorical)


def _import_sklearn(estimator: Model, steps: list[Model]) -> tuple["treelite.Model", _FeatureEncoder]:
    import treelite

    single_precision = not type(estimator).__name__.startswith("HistGradientBoosting")
    ensemble = _copy_as_ensemble(estimator)
    # Histogram gradient boosting encodes categories itself. Treelite cannot follow that for strings, so the encoder
    # becomes a step of the pipeline.
    category_encoder = getattr(ensemble, "_preprocessor", None)
    if category_encoder is not None:
        steps = [*steps, category_encoder]
        ensemble._preprocessor = None
    # Importing a large forest is slow, so its size is checked first.
    trees = np.array(getattr(ensemble, "estimators_", []), object).ravel()
    if sum(tree.tree_.node_count for tree in trees) > MAX_NODES:
        raise UnsupportedTreesError("the trees are too large")
    return treelite.sklearn.import_model(ensemble), _FeatureEncoder(steps, single_precision)


def _copy_as_ensemble(estimator: Model) -> Model:
    """A shallow copy, which is safe to change. A single tree becomes a forest of one, which Treelite can read."""
    if not hasattr(estimator, "tree_"):
        return copy.copy(estimator)

    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    forest_type = RandomForestClassifier if hasattr(estimator, "classes_") else RandomForestRegressor
    forest = forest_type(n_estimators=1)
    fitted_attributes = {name: value for name, value in vars(estimator).items() if name.endswith("_")}
    vars(forest).update(fitted_attributes, estimators_=[estimator])
    return forest


def _flatten(model: "treelite.Model") -> tuple[Nodes, Floats]:
    """All trees' nodes, and what each leaf adds to each output."""
    header = model.get_header_accessor()
    outputs_per_target = header.get_field("num_class")
    if len(outputs_per_target) > 1 or not model.num_tree:
        raise UnsupportedTreesError("the model has several targets, or no trees")
    n_outputs = int(outputs_per_target[0])
    output_of_tree = header.get_field("class_id")  # −1 for a tree that adds to all outputs

    trees = []
    leaf_values = []
    n_nodes = 0
    n_sides = 0
    for index in range(model.num_tree):
        get_field = model.get_tree_accessor(index).get_field
        tree = _read_nodes(get_field, first_node=n_nodes, first_side=n_sides)
        trees.append(tree)
        leaf_values.append(_read_leaf_values(get_field, tree.left < 0, output_of_tree[index], n_outputs))
        n_nodes += len(tree.left)
        n_sides += len(tree.sides)

    nodes = as_nodes([np.concatenate(parts) for parts in zip(*trees, strict=True)])
    values = np.concatenate(leaf_values)
    if header.get_field("average_tree_output")[0]:
        n_trees_per_output = np.count_nonzero(output_of_tree <= 0)
        values /= n_trees_per_output
    return nodes, values


def _read_nodes(get_field: _FieldGetter, first_node: int, first_side: int) -> Nodes:
    """One tree, numbered to follow the `first_node` nodes and `first_side` entries of `sides` that come before it."""
    left = get_field("cleft")
    right = get_field("cright")
    comparison = get_field("cmp")
    categorical = get_field("node_type") == _CATEGORICAL_NODE
    numerical = (left >= 0) & ~categorical
    has_known_splits = ((comparison == _LESS_THAN) | (comparison == _AT_MOST))[numerical].all()
    if not has_known_splits or first_node + len(left) > MAX_NODES:
        raise UnsupportedTreesError("the trees are too large, or split in another way")

    # x < t is the same as x ≤ the float just below t.
    threshold = get_field("threshold").astype(float)
    cut = np.where(comparison == _LESS_THAN, np.nextafter(threshold, -np.inf), threshold)
    category_start, category_count, sides = _read_categorical_splits(get_field, categorical, first_side)
    return Nodes(
        roots=np.array([first_node]),
        left=np.where(left < 0, -1, left + first_node),
        right=np.where(right < 0, -1, right + first_node),
        feature=get_field("split_index"),
        threshold=cut,
        missing_left=get_field("default_left") > 0,
        category_start=category_start,
        category_count=category_count,
        sides=sides,
    )


def _read_categorical_splits(
    get_field: _FieldGetter, categorical: Masks, first_side: int
) -> tuple[Indices, Indices, Masks]:
    """One tree's `category_start`, `category_count` and `sides`, as `Nodes` describes them."""
    starts = np.full(len(categorical), -1, np.int32)
    counts = np.full(len(categorical), -1, np.int32)
    if not categorical.any():
        return starts, counts, np.zeros(0, bool)

    # Treelite lists some categories for each split, and says which way the listed ones go.
    categories = get_field("category_list")
    list_begin = get_field("category_list_begin")
    list_end = get_field("category_list_end")
    listed_go_right = get_field("category_list_right_child")
    sides = []
    next_side = first_side
    for node in np.flatnonzero(categorical):
        listed = categories[list_begin[node] : list_end[node]].astype(int)
        is_listed = np.bincount(listed + 1, minlength=1) > 0
        sides.append(~is_listed if listed_go_right[node] else is_listed)
        starts[node] = next_side
        counts[node] = len(is_listed)
        next_side += len(is_listed)
    return starts, counts, np.concatenate(sides)


def _read_leaf_values(get_field: _FieldGetter, is_leaf: Masks, output: int, n_outputs: int) -> Floats:
    """What each leaf of one tree adds: a number to the tree's one `output`, or a vector to all outputs."""
    values = np.zeros((len(is_leaf), n_outputs))
    vectors = get_field("leaf_vector")
    if output >= 0 and not len(vectors):
        values[:, output] = get_field("leaf_value")
    else:
        vector_starts = get_field("leaf_vector_begin")[is_leaf].astype(int)
        values[is_leaf] = vectors[vector_starts[:, None] + np.arange(n_outputs)]
    return values


def _has_plain_dtypes(frame: pd.DataFrame) -> bool:
    """Whether NumPy can convert the frame as it is, since it has no categories, nullable numbers or objects."""
    return all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in frame.dtypes)
