"""Conditional draws for mixed columns: a decision tree for each column, whose leaves hold background values."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_info

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import BuiltIn, TableMasker
from interplay.core.subsets import Floats, Integers, Masks

_MOST_ROWS, _MOST_VALUES = 20_000, 1 << 20
_MOST_PREDICTORS, _MOST_CLASSES, _LEAF = 16, 64, 12
_DOMINANT = 0.8  # of a tree's importance


@dataclass(frozen=True)
class Trees(BuiltIn):
    """Removed columns are drawn one after another, each given the kept ones and those drawn before it.

    A value is always one that its column has in the background, a missing one included.
    """

    def fit(self, table: Background) -> TableMasker:
        return _Forest(table, self.draws)


class _Tree:
    def __init__(self, rows: Floats, place: int, predictors: Integers, discrete: bool) -> None:
        from scipy.stats import rankdata
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        column = rows[:, place]
        if discrete:
            _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
            kind, target = DecisionTreeClassifier, np.minimum((-counts).argsort().argsort()[codes], _MOST_CLASSES)
        else:
            ranks = np.nan_to_num(rankdata(column, nan_policy="omit") / len(column), nan=0.5)
            kind, target = DecisionTreeRegressor, np.stack([ranks, np.isnan(column)], 1)
        inputs = _single(rows[:, predictors]) if len(predictors) else np.zeros((len(rows), 1))
        model = kind(min_samples_leaf=_LEAF, random_state=0, **({"criterion": "entropy"} if discrete else {}))
        tree, leaves = model.fit(inputs, target).tree_, model.apply(inputs)
        self.dominant = predictors[model.feature_importances_[: len(predictors)] > _DOMINANT]
        self._left, self._right, self._cut = (
            tree.children_left.copy(),
            tree.children_right.copy(),
            tree.threshold.copy(),
        )
        self._column = np.append(predictors, 0)[np.maximum(tree.feature, 0)]
        self._missing_left, self._size = tree.missing_go_to_left.astype(bool), tree.n_node_samples.copy()
        self._values, self._start = (
            column[leaves.argsort(kind="stable")],
            np.searchsorted(np.sort(leaves), np.arange(tree.node_count)),
        )

    def draw(self, rows: Floats, unknown: Masks, which: Integers, luck: Floats) -> Floats:
        """A value for the rows `which`. A split on an unknown column is passed by chance, as the background does.

        Each choice uses up part of one uniform number, and what is left picks the value in the leaf.
        """
        nodes, going = np.zeros(len(which), np.intp), np.arange(len(which))
        while len(going := going[self._left[nodes[going]] >= 0]):
            node, u = nodes[going], luck[going]
            at = which[going], self._column[node]
            value, blind, share = rows[at], unknown[at], self._size[self._left[node]] / self._size[node]
            left = np.where(
                blind, u < share, np.where(np.isnan(value), self._missing_left[node], _single(value) <= self._cut[node])
            )
            luck[going] = np.where(blind, np.where(left, u / share, (u - share) / (1 - share)), u)
            nodes[going] = np.where(left, self._left[node], self._right[node])
        return self._values[
            self._start[nodes] + np.minimum(luck * self._size[nodes], self._size[nodes] - 1).astype(np.intp)
        ]


def _single(values: Floats) -> np.ndarray:
    """scikit-learn's trees compare in single precision."""
    return values.clip(-1e38, 1e38).astype(np.float32)


class _Forest(TableMasker):
    conditional, name = True, "draws from a tree for each column (conditional)"

    def __init__(self, table: Background, draws: int) -> None:
        self.n_samples, self._discrete = draws, table.discrete
        self._rows = table.shuffled(min(_MOST_ROWS, _MOST_VALUES // len(table.owner)))
        self._trees: dict[tuple[int, ...], _Tree] = {}

    @cached_property
    def _association(self) -> Floats:
        """For each pair of columns, the largest correlation between their ranks or their commonest categories."""
        from scipy.stats import rankdata

        features, starts = list[np.ndarray](), []
        for column, discrete in zip(self._rows.T, self._discrete, strict=True):
            starts.append(len(features))
            values, counts = np.unique(column, return_counts=True)
            features += [column == value for value in values[np.argsort(-counts)[:4]]] if discrete else []
            features.append(rankdata(np.nan_to_num(column, nan=-np.inf)))
        centred = np.array(features, float) - np.mean(features, 1, keepdims=True)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-300
        return np.maximum.reduceat(np.maximum.reduceat(np.abs(centred @ centred.T), starts, 0), starts, 1)

    def _tree(self, place: int, *without: int) -> _Tree:
        if (key := (place, *without)) not in self._trees:
            ranked = np.argsort(-self._association[place], kind="stable")
            predictors = ranked[~np.isin(ranked, key)][:_MOST_PREDICTORS]
            self._trees[key] = _Tree(self._rows, place, predictors, bool(self._discrete[place]))
        return self._trees[key]

    def _grow(self, places: list[int]) -> None:
        """On as many threads as the numerical libraries may use, which in a worker is one."""
        if len(places) > 1:
            self._tree(places[0])  # what the trees share is made once
            threads = min((library["num_threads"] for library in threadpool_info()), default=1)
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(self._tree, places[1:]))

    def identity(self) -> object:
        return ("trees",)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.random((count, self._rows.shape[1]))

    def fill(self, row: Floats, removed: Masks, seeds: Floats) -> Floats:
        out, unknown = np.tile(row, (len(removed), 1)), removed.copy()
        places = np.flatnonzero(removed.any(0)).tolist()
        self._grow([place for place in places if (place,) not in self._trees])
        for place in places:
            which, tree = np.flatnonzero(removed[:, place]), self._tree(place)
            # A tree that leans on one column knows nothing without it, so another is grown for that case.
            lost = unknown[which[:, None], tree.dominant].any(1)
            out[which[~lost], place] = tree.draw(out, unknown, which[~lost], seeds[which[~lost], place])
            if lost.any():
                spare = self._tree(place, *tree.dominant.tolist())
                out[which[lost], place] = spare.draw(out, unknown, which[lost], seeds[which[lost], place])
            unknown[:, place] = False
        return out
