"""Conditional masking for columns of any type, by a decision tree for each column.

A column's tree predicts it from the other columns, and each leaf keeps the background values that fell into it.
A draw sends the row down the tree and picks one of its leaf's values. These trees are the imputer's own, and have
nothing to do with the model that is explained.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import final

import numpy as np
from threadpoolctl import threadpool_info

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import RandomImputer, RandomMasker, TableMasker
from interplay.core.subsets import Floats, Integers, Masks

# To bound the time of fitting, the trees see at most this many rows, and this many rows × columns.
_MAX_ROWS = 20_000
_MAX_VALUES = 1 << 20
# A tree may split on this many other columns: those most associated with its own.
_MAX_PREDICTORS = 16
# A tree tells this many of its column's most common categories apart, and treats the rest as one.
_MAX_CLASSES = 64
# Smaller leaves would follow the kept columns more closely, but leave too few values to draw from.
_MIN_LEAF_ROWS = 12
# A predictor with more than this share of a tree's importance dominates it.
_DOMINANT_IMPORTANCE = 0.8
# The association between columns looks at this many of a discrete column's most common categories.
_N_ASSOCIATED_CATEGORIES = 4
# Values are clipped to this size, which single precision can hold.
_FLOAT32_LIMIT = 1e38
# Added to a norm, so that a constant column has the correlation 0 and not 0/0.
_TINY = 1e-300


@final
@dataclass(frozen=True)
class Trees(RandomImputer):
    """Removed columns are drawn from decision trees that predict them from the others. Pass it as `imputer=`.

    They are drawn one after another, each given the kept ones and those drawn before it. Columns may be of any type.
    A value is always one that its column has in the background, a missing one included.

    Args:
        draws: How many draws a score averages.

    Example:
        A removed category is drawn to suit the kept age. With both removed, it is still drawn to suit the drawn age.

        >>> import interplay as ip
        >>> import pandas as pd
        >>> people = pd.DataFrame({"age": range(80), "stage": ["child"] * 18 + ["adult"] * 62})
        >>> def is_consistent(rows):
        ...     return ((rows.age < 18) == (rows.stage == "child")).astype(float)
        >>> game = ip.tabular(is_consistent, people.iloc[7], people, imputer=ip.Trees())
        >>> game([[True, False], [False, False]]).tolist()
        [1.0, 1.0]
    """

    def fit(self, background: Background) -> TableMasker:
        """Make the masker for this background."""
        return _TreesMasker(background, self.draws)


class _TreesMasker(RandomMasker):
    """A sample is one uniform number for each column. A column's tree is fitted when it is first removed."""

    name = "draws from a tree for each column (conditional)"
    conditional = True

    def __init__(self, background: Background, n_samples: int) -> None:
        super().__init__(background, n_samples)
        self._discrete = background.discrete
        self._rows = background.shuffled(min(_MAX_ROWS, _MAX_VALUES // len(background.player_of_column)))
        # The key is the column to predict, followed by the columns that the tree may not split on.
        self._trees: dict[tuple[int, ...], _ColumnTree] = {}

    def identity(self) -> object:
        return ("trees",)

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return rng.random((n_samples, self._rows.shape[1]))

    def fill(self, original: Floats, removed: Masks, samples: Floats) -> Floats:
        filled = np.tile(original, (len(removed), 1))
        unknown = removed.copy()
        columns = np.flatnonzero(removed.any(axis=0)).tolist()
        self._fit_in_parallel([column for column in columns if (column,) not in self._trees])
        for column in columns:
            tree = self._tree(column)
            to_fill = np.flatnonzero(removed[:, column])
            # A tree that leans on one predictor knows nothing without it, so such rows use a tree fitted without it.
            lacks_dominant = unknown[to_fill[:, None], tree.dominant_predictors].any(axis=1)
            rows = to_fill[~lacks_dominant]
            filled[rows, column] = tree.draw(filled, unknown, rows, samples[rows, column])
            if lacks_dominant.any():
                fallback = self._tree(column, *tree.dominant_predictors.tolist())
                rows = to_fill[lacks_dominant]
                filled[rows, column] = fallback.draw(filled, unknown, rows, samples[rows, column])
            unknown[:, column] = False
        return filled

    def _tree(self, column: int, *excluded: int) -> "_ColumnTree":
        """The tree that predicts `column` without the `excluded` columns. It is fitted on first use."""
        key = (column, *excluded)
        if key not in self._trees:
            by_association = np.argsort(-self._association[column], kind="stable")
            predictors = by_association[~np.isin(by_association, key)][:_MAX_PREDICTORS]
            self._trees[key] = _ColumnTree(self._rows, column, predictors, bool(self._discrete[column]))
        return self._trees[key]

    def _fit_in_parallel(self, columns: list[int]) -> None:
        """Fit several columns' trees on as many threads as the numerical libraries may use, which in a worker is 1."""
        if len(columns) <= 1:
            return
        # The first is fitted alone, so that the threads find the associations computed and the imports done.
        self._tree(columns[0])
        n_threads = min((library["num_threads"] for library in threadpool_info()), default=1)
        with ThreadPoolExecutor(n_threads) as pool:
            list(pool.map(self._tree, columns[1:]))

    @cached_property
    def _association(self) -> Floats:
        """For each pair of columns, the largest absolute correlation between a feature of one and one of the other.

        A column's features are its ranks and, if it is discrete, an indicator for each of its most common values.
        """
        from scipy.stats import rankdata

        features: list[np.ndarray] = []
        first_features = []
        for values, discrete in zip(self._rows.T, self._discrete, strict=True):
            first_features.append(len(features))
            if discrete:
                categories, counts = np.unique(values, return_counts=True)
                most_common = categories[np.argsort(-counts)[:_N_ASSOCIATED_CATEGORIES]]
                features += [values == category for category in most_common]
            features.append(rankdata(np.nan_to_num(values, nan=-np.inf)))

        normalised = np.array(features, float) - np.mean(features, axis=1, keepdims=True)
        normalised /= np.linalg.norm(normalised, axis=1, keepdims=True) + _TINY
        correlations = np.abs(normalised @ normalised.T)
        column_by_feature = np.maximum.reduceat(correlations, first_features, axis=0)
        return np.maximum.reduceat(column_by_feature, first_features, axis=1)


class _ColumnTree:
    """A decision tree that predicts one column, with the column's values at its leaves.

    Args:
        rows: The encoded rows to fit to.
        column: The column to predict.
        predictors: The columns that it may split on.
        discrete: Whether the column holds categories.

    Attributes:
        dominant_predictors: The predictor that dominates the tree, as an array of one column or of none.
    """

    def __init__(self, rows: Floats, column: int, predictors: Integers, discrete: bool) -> None:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        values = rows[:, column]
        if discrete:
            model = DecisionTreeClassifier(min_samples_leaf=_MIN_LEAF_ROWS, random_state=0, criterion="entropy")
            target = _classification_target(values)
        else:
            model = DecisionTreeRegressor(min_samples_leaf=_MIN_LEAF_ROWS, random_state=0)
            target = _regression_target(values)
        # Without predictors, a constant input gives a tree of one leaf.
        inputs = _as_float32(rows[:, predictors]) if len(predictors) else np.zeros((len(rows), 1))
        model.fit(inputs, target)
        importances = model.feature_importances_[: len(predictors)]
        self.dominant_predictors = predictors[importances > _DOMINANT_IMPORTANCE]

        # One entry for each node. They are copies, so that the rest of scikit-learn's tree can be freed.
        tree = model.tree_
        self._left = tree.children_left.copy()  # −1 at a leaf
        self._right = tree.children_right.copy()
        self._threshold = tree.threshold.copy()
        self._missing_goes_left = tree.missing_go_to_left.astype(bool)
        self._n_rows = tree.n_node_samples.copy()
        # A leaf's entry is never read. The appended 0 gives it one even if there are no predictors.
        self._split_column = np.append(predictors, 0)[np.maximum(tree.feature, 0)]

        # The values of leaf i are the `_n_rows[i]` entries of `_leaf_values` from `_leaf_start[i]` on.
        leaves = model.apply(inputs)
        self._leaf_values = values[leaves.argsort(kind="stable")]
        self._leaf_start = np.searchsorted(np.sort(leaves), np.arange(tree.node_count))

    def draw(self, batch: Floats, unknown: Masks, rows: Integers, uniforms: Floats) -> Floats:
        """Draw the column's value for some rows of a batch.

        At a split on an unknown column, a row goes left with the share of the background that does. Its uniform
        number decides, and is rescaled to be uniform again. At the leaf, it picks the value.

        Args:
            batch: Encoded rows.
            unknown: Which entries of `batch` are removed and not yet drawn.
            rows: The indices of the rows to draw for.
            uniforms: A number in [0, 1) for each of `rows`. They are overwritten.
        """
        nodes = np.zeros(len(rows), np.intp)
        # The positions in `rows` of those that have not reached a leaf.
        active = np.flatnonzero(self._left[nodes] >= 0)
        while len(active):
            node = nodes[active]
            uniform = uniforms[active]
            tested = (rows[active], self._split_column[node])
            is_unknown = unknown[tested]
            left_share = self._n_rows[self._left[node]] / self._n_rows[node]

            goes_left = np.where(is_unknown, uniform < left_share, self._goes_left(node, batch[tested]))
            rescaled = np.where(goes_left, uniform / left_share, (uniform - left_share) / (1 - left_share))
            uniforms[active] = np.where(is_unknown, rescaled, uniform)
            nodes[active] = np.where(goes_left, self._left[node], self._right[node])
            active = active[self._left[nodes[active]] >= 0]

        leaf_sizes = self._n_rows[nodes]
        picks = np.minimum(uniforms * leaf_sizes, leaf_sizes - 1).astype(np.intp)
        return self._leaf_values[self._leaf_start[nodes] + picks]

    def _goes_left(self, nodes: Integers, values: Floats) -> Masks:
        """Whether each known value goes left at its node."""
        below_threshold = _as_float32(values) <= self._threshold[nodes]
        return np.where(np.isnan(values), self._missing_goes_left[nodes], below_threshold)


def _classification_target(values: Floats) -> np.ndarray:
    """Each value's class: 0 for the most common category, 1 for the next, and one class for all rare ones."""
    _, categories, counts = np.unique(values, return_inverse=True, return_counts=True)
    frequency_ranks = (-counts).argsort().argsort()
    return np.minimum(frequency_ranks[categories], _MAX_CLASSES)


def _regression_target(values: Floats) -> Floats:
    """Two outputs: each value's quantile, so that outliers do not steer the splits, and whether it is missing."""
    from scipy.stats import rankdata

    quantiles = rankdata(values, nan_policy="omit") / len(values)
    return np.stack([np.nan_to_num(quantiles, nan=0.5), np.isnan(values)], axis=1)


def _as_float32(values: Floats) -> np.ndarray:
    """Values in single precision, in which scikit-learn's trees compare them."""
    return values.clip(-_FLOAT32_LIMIT, _FLOAT32_LIMIT).astype(np.float32)
