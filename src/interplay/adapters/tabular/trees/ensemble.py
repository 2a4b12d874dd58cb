"""A tree ensemble over a table's players, checked against the real model."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.row_model import RowModel
from interplay.adapters.tabular.tracing import NO_PLAYER, TRACED_ROWS, trace_features
from interplay.adapters.tabular.trees.joint import JointForest, max_background_rows
from interplay.adapters.tabular.trees.leaves import Leaves
from interplay.adapters.tabular.trees.nodes import UnsupportedTreesError
from interplay.adapters.tabular.trees.paths import predict
from interplay.adapters.tabular.trees.reading import read
from interplay.backends.wrappers import split_pipeline
from interplay.core.exact_values import ExactValues
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Integers, Masks

# The background is thinned to at most this many rows, this many numbers, and this many rows × leaves.
_MAX_ROWS = 1 << 20
_MAX_VALUES = 1 << 26
_MAX_ROWS_TIMES_LEAVES = 1 << 33
# Each row explained walks the large trees with all of the background. By default it is thinned so that a walk takes
# about a second: to this many rows × such trees, but to no fewer rows than the second number.
_MAX_ROWS_TIMES_WALKS = 1 << 18
_MIN_WALKED_ROWS = 1000
# The leaves must give the model's own outputs on this many masked rows, and on a few more for an unusual row.
_CHECKED_ONCE = 1024
_CHECKED_FOR_EACH_ROW = 8
# They may differ by single precision's rounding over many trees, but never by more than a share of the outputs'
# spread. The last share is double precision's rounding, for an output that hardly varies.
_SIZE_TOLERANCE = 1e-5
_SPREAD_TOLERANCE = 1e-3
_DOUBLE_ROUNDING = 1e-12


class LinearScore(NamedTuple):
    """A readout as a weighted sum of the trees' outputs and a constant, and so what each node adds to the score."""

    weights: Floats
    constant: float
    values: Floats


class _Traced(NamedTuple):
    """The leaves, and the rows that showed which player each feature comes from. A constant one could not be traced."""

    leaves: Leaves
    witnesses: Floats
    untraced: Integers


class Ensemble:
    """The trees of a model, and what a background comes to at their leaves.

    A *feature* is a number that the splits test. A pipeline's steps may make several from one column.

    Raises:
        UnsupportedTreesError: If the leaves cannot give the model's outputs.
    """

    def __init__(self, model: RowModel, background: Background, rows: Floats, limits_walks: bool) -> None:
        self._model = model
        self._background = background
        self._forest = forest = read(model.model)
        self._joint = JointForest(forest) if forest.joint_trees else None
        steps, estimator = split_pipeline(model.model)
        self._has_steps = bool(steps) or getattr(estimator, "_preprocessor", None) is not None
        n_features = self._encode(rows[:1]).shape[1]
        n_leaves = int(np.count_nonzero(forest.nodes.left < 0))
        max_rows = min(_MAX_ROWS, _MAX_VALUES // n_features, _MAX_ROWS_TIMES_LEAVES // n_leaves)
        if forest.joint_trees:
            max_rows = min(max_rows, max_background_rows(forest))
        rng = np.random.default_rng(0)
        self._rows = rows[_thinned(len(rows), max_rows, rng)]
        self._features = self._encode(self._rows)
        self._lowest, self._highest = np.fmin.reduce(self._features), np.fmax.reduce(self._features)
        self._lacks_gaps, self._lacks_zeros = ~np.isnan(self._features).any(0), ~(self._features == 0).any(0)
        self._skips_frames = self._reads_matrices()

        player_of_feature, witnesses, untraced = self._trace_features(self._rows, self._features)
        self._typical_output = model.run(self._rows[:1])
        self._intercept = self._typical_output - self._sum_of_leaves(self._features[:1])
        picks = rng.integers(len(self._rows), size=_CHECKED_ONCE)
        real, ours = self._masked_outputs(self._rows[picks], self._features[picks], player_of_feature, model.run)
        self._size, self._spread = np.abs(real).max(), np.ptp(real, axis=0)
        self._require_close(real, ours)
        leaves = self._count(player_of_feature)
        max_rows = max(_MAX_ROWS_TIMES_WALKS // max(leaves.n_walked_trees, 1), _MIN_WALKED_ROWS)
        if limits_walks and leaves.n_walked_trees and len(self._rows) > max_rows:
            kept = _thinned(len(self._rows), max_rows, rng)
            self._rows, self._features = self._rows[kept], self._features[kept]
            leaves = self._count(player_of_feature)
        self._traced = _Traced(leaves, witnesses, untraced)
        self._mean_of_leaves = self._traced.leaves.baselines(forest.values)
        self._has_untraced = len(untraced) > 0
        self._linear_scores: dict[Readout, LinearScore] = {}

    def with_columns(self, model: RowModel, background: Background) -> "Ensemble | None":
        """A copy for wider columns that shares the leaves, or None if the background's features change in them."""
        other = copy.copy(self)
        other._model = model
        other._background = background
        # A pipeline's steps may compute in the precision that they are given.
        dtypes = zip(background.columns.dtypes, self._background.columns.dtypes, strict=True)
        may_differ = self._has_steps and any(new != old and new.kind in "iuf" for new, old in dtypes)
        if may_differ and not np.array_equal(other._encode(self._rows), self._features, equal_nan=True):
            return None
        return other

    def _encode(self, rows: Floats) -> Floats:
        return self._forest.encode(self._background.columns.decode(rows.copy()))

    def _reads_matrices(self) -> bool:
        """Whether the background has the same features as a matrix of numbers that it has in its own container."""
        try:
            features = None if self._has_steps else self._forest.encode(self._model.as_numbers(self._rows))
        except (TypeError, ValueError, AttributeError):
            return False
        return features is not None and np.array_equal(features, self._features, equal_nan=True)

    def features(self, rows: Floats) -> Floats:
        """Decoding a row into a frame takes longer than explaining it, so that is left out where it changes nothing."""
        return self._forest.encode(self._model.as_numbers(rows)) if self._skips_frames else self._encode(rows)

    def _count(self, player_of_feature: Integers) -> Leaves:
        return Leaves(self._forest.nodes, self._joint, player_of_feature, len(self._background.players), self._features)

    def leaves_for(self, rows: Floats, features: Floats) -> Leaves:
        """The leaves, set up anew if the rows are the first to show where a feature comes from."""
        leaves, witnesses, untraced = self._traced
        if len(untraced) and (_comparable(features[:, untraced]) != _comparable(self._features[0, untraced])).any():
            rows = np.vstack([witnesses, rows])
            player_of_feature, witnesses, untraced = self._trace_features(rows, self._encode(rows))
            leaves = self._count(player_of_feature)
            self._traced = _Traced(leaves, witnesses, untraced)
        return leaves

    def check_row(self, row: Floats, features: Floats, output: Floats | None, run: Callable[[Floats], Floats]) -> None:
        """Hold the leaves to the model's `output` for a row. If that is None, `run` gives it."""
        self._check_unusual(row[None], features[None], run)
        self._require_close(run(row[None].copy()) if output is None else output[None], self._outputs(features[None]))

    def exact_values(self, rows: Floats, readouts: Sequence[Readout], with_pairs: bool) -> ExactValues:
        """The Shapley values of encoded rows for each readout, and the indices of their pairs if asked for."""
        n_players = len(self._background.players)
        n_outputs = self._forest.values.shape[1]
        scores = [self.linear_score(readout) for readout in readouts]
        weights = np.array([score.weights for score in scores]).reshape(len(scores), n_outputs)
        features = self.features(rows) if len(rows) else self._features[:0]
        leaves = self.leaves_for(rows, features)
        pair_players = None
        if with_pairs:  # Later rows may show more pairs, where features are still to be traced.
            pair_players = np.transpose(np.triu_indices(n_players, 1)) if self._has_untraced else leaves.pair_players

        # A boosted tree adds to one class, but to the centred margins of all, so its outputs can be the shorter way.
        if np.count_nonzero(self._forest.values) < sum(np.count_nonzero(score.values) for score in scores):
            results = weights @ leaves.values(features, self._forest.values, pair_players)
        else:
            results = leaves.values(features, self._forest.values @ weights.T, pair_players)
        totals = results[:, :, :n_players]
        baselines = np.array([self.baseline(score) for score in scores])

        real = np.zeros((0, n_outputs))
        if len(rows):
            self._check_unusual(rows, features, self._model.run)
            real = self._model.run(rows)
            errors = totals.sum(2) - (real - self._intercept - self._mean_of_leaves) @ weights.T
            if not (np.abs(errors) <= np.abs(weights) @ self._allowed_error(real)).all():
                raise UnsupportedTreesError("the leaves do not add up to the model's outputs")
        return ExactValues(totals, baselines, real, results[:, :, n_players:] if with_pairs else None, pair_players)

    def baseline(self, score: LinearScore) -> float:
        return float(self._mean_of_leaves @ score.weights + score.constant)

    def linear_score(self, readout: Readout) -> LinearScore:
        """The readout must be linear in the outputs."""
        if readout not in self._linear_scores:
            width = self._forest.values.shape[1]
            weights = readout.linear_weights(width)
            if weights is None:
                raise UnsupportedTreesError(f"this {readout.scale} is no sum over the trees")
            constant = readout(np.ones((1, width)))[0] + (self._intercept[0] - 1) @ weights
            self._linear_scores[readout] = LinearScore(weights, float(constant), self._forest.values @ weights)
        return self._linear_scores[readout]

    def _sum_of_leaves(self, features: Floats) -> Floats:
        sums = np.zeros((len(features), self._forest.values.shape[1]))
        if self._joint is not None:
            self._joint.predict(self._forest.values, features, sums)
        predict(self._forest.nodes, self._forest.values, np.ascontiguousarray(features), sums)
        return sums

    def _outputs(self, features: Floats) -> Floats:
        return self._sum_of_leaves(features) + self._intercept

    def _trace_features(self, rows: Floats, features: Floats) -> tuple[Integers, Floats, Integers]:
        """The player that each feature comes from, found by changing one at a time; and the rest of `_Traced`."""
        player_of_column = self._background.player_of_column
        if not self._has_steps:
            column_of_feature = self._forest.column_of_feature
            players = player_of_column if column_of_feature is None else player_of_column[column_of_feature]
            return players, rows[:0], np.zeros(0, np.int64)
        features = _comparable(features)
        # Every feature varies on the rows that hold its extremes.
        picks = np.unique([*features.argmin(0), *features.argmax(0), *range(min(len(rows), TRACED_ROWS))])
        owners = trace_features(rows[picks], self._background, lambda some: _comparable(self._encode(some)))
        if owners is None or (features[picks] != features[0])[:, owners == NO_PLAYER].any():
            raise UnsupportedTreesError("a step of the pipeline mixes players")
        tested = [element.feature for split in self._forest.joint_splits for element in split.elements]
        tested += np.unique(self._forest.nodes.feature[self._forest.nodes.left >= 0]).tolist()
        untraced = np.intersect1d(np.flatnonzero(owners == NO_PLAYER), np.array(tested, np.int64))
        return owners.clip(0), rows[picks], untraced

    def _is_unusual(self, features: Floats) -> Masks:
        """Whether a row has a kind of value that the background lacks, and that a library may treat in its own way."""
        is_usual = (features >= self._lowest) & (features <= self._highest) & ~((features == 0) & self._lacks_zeros)
        return ~(is_usual | (np.isnan(features) & ~self._lacks_gaps)).all(1)

    def _check_unusual(self, rows: Floats, features: Floats, run: Callable[[Floats], Floats]) -> None:
        """A row's own output tests only the splits on its own paths, so an unusual row is also checked under masks."""
        unusual = np.flatnonzero(self._is_unusual(features))
        if len(unusual):
            picks = np.repeat(unusual, min(max(_CHECKED_ONCE // len(unusual), 1), _CHECKED_FOR_EACH_ROW))
            player_of_feature = self.leaves_for(rows, features).player_of_feature
            self._require_close(*self._masked_outputs(rows[picks], features[picks], player_of_feature, run))

    def _masked_outputs(
        self, rows: Floats, features: Floats, player_of_feature: Integers, run: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats]:
        """The outputs of the model and of the leaves, for each row under a random mask."""
        rng = np.random.default_rng(1)
        masks = rng.random((len(rows), len(self._background.players))) < 0.5
        picks = rng.integers(len(self._rows), size=len(rows))
        real = run(np.where(masks[:, self._background.player_of_column], rows, self._rows[picks]))
        return real, self._outputs(np.where(masks[:, player_of_feature], features, self._features[picks]))

    def _allowed_error(self, real: Floats) -> Floats:
        size = max(np.abs(real).max(), self._size)
        spread = np.maximum(np.abs(real - self._typical_output).max(0), self._spread)
        return np.minimum(_SIZE_TOLERANCE * size, _SPREAD_TOLERANCE * spread) + _DOUBLE_ROUNDING * size

    def _require_close(self, real: Floats, ours: Floats) -> None:
        if real.shape != ours.shape or not (np.abs(real - ours) <= self._allowed_error(real)).all():
            raise UnsupportedTreesError("the leaves do not add up to the model's outputs")


def _thinned(n_rows: int, max_rows: int, rng: np.random.Generator) -> slice | Integers:
    return slice(None) if n_rows <= max_rows else rng.choice(n_rows, max_rows, replace=False)


def _comparable(features: Floats) -> Floats:
    """A missing value equals another."""
    return np.nan_to_num(features, nan=-np.inf)
