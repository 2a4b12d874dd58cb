"""A tree ensemble over a table's players, checked against the real model."""

from collections.abc import Callable, Sequence

import numpy as np

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.row_model import RowModel
from interplay.adapters.tabular.trees import kernels
from interplay.adapters.tabular.trees.leaves import Leaves
from interplay.adapters.tabular.trees.reading import UnsupportedTreesError, read
from interplay.backends.wrappers import split_pipeline
from interplay.core.exact_values import ExactValues
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Integers

# The background is thinned to at most this many numbers, and this many rows × leaves.
_MAX_VALUES = 1 << 26
_MAX_ROWS_TIMES_LEAVES = 1 << 32
# The leaves must give the model's own outputs on this many masked rows, and on a few more for each row explained.
_CHECKED_ONCE = 1024
_CHECKED_FOR_EACH_ROW = 8
# They may differ by single precision's rounding over many trees, but never by more than a share of the outputs'
# spread. The last share is double precision's rounding, for an output that hardly varies.
_SIZE_TOLERANCE = 1e-5
_SPREAD_TOLERANCE = 1e-3
_DOUBLE_ROUNDING = 1e-12
# The rows, besides those with a feature's extremes, on which a pipeline's steps are traced.
_TRACED_ROWS = 32


class Ensemble:
    """The trees of a model, and what a background comes to at their leaves.

    A *feature* is a number that the splits test. A pipeline's steps may make several from one column.

    Raises:
        UnsupportedTreesError: If the leaves cannot give the model's outputs.
    """

    def __init__(self, model: RowModel, background: Background, rows: Floats) -> None:
        self._model = model
        self._background = background
        self._nodes, self._node_values, self._encode_features = read(model.model)
        n_features = self.features(rows[:1]).shape[1]
        n_leaves = np.count_nonzero(self._nodes.left < 0)
        max_rows = min(_MAX_VALUES // n_features, _MAX_ROWS_TIMES_LEAVES // n_leaves)
        rng = np.random.default_rng(0)
        self._rows = rows if len(rows) <= max_rows else rows[rng.choice(len(rows), max_rows, replace=False)]
        self._features = self.features(self._rows)
        self._player_of_feature = self._trace_features()
        self._intercept = model.run(self._rows[:1]) - self._sum_of_leaves(self._features[:1])
        picks = rng.integers(len(self._rows), size=_CHECKED_ONCE)
        self._spread: Floats | float = 0.0
        self._spread = self._check(self._rows[picks], self._features[picks], _CHECKED_ONCE, model.run)
        self.leaves = Leaves(self._nodes, self._player_of_feature, len(background.players), self._features)
        self._leaf_scores: dict[Readout, tuple[Floats, float]] = {}

    def features(self, rows: Floats) -> Floats:
        return self._encode_features(self._background.columns.decode(rows.copy()))

    def check_row(self, row: Floats, features: Floats, run: Callable[[Floats], Floats]) -> None:
        """Check the leaves on one row, which may hold values that the background does not."""
        self._check(row, features, _CHECKED_FOR_EACH_ROW, run)

    def exact_values(self, rows: Floats, readouts: Sequence[Readout], with_pairs: bool) -> ExactValues:
        """The Shapley values of encoded rows for each readout, and the indices of their pairs if asked for."""
        leaf_scores = [self.leaf_scores(readout) for readout in readouts]
        features = self.features(rows)
        if len(rows):
            self._check(rows, features, len(rows), self._model.run, keep_all=True)
        pair_players = np.transpose(np.triu_indices(len(self._background.players), 1))
        totals = np.zeros((len(rows), len(readouts), len(self._background.players)))
        pairs = np.zeros((len(rows), len(readouts), len(pair_players) if with_pairs else 0))
        any_row = self.leaves.failed_patterns(self._features[0])
        baselines = np.array([self.leaves.shapley(values, any_row)[1] + constant for values, constant in leaf_scores])
        for row, row_features in enumerate(features):
            failed = self.leaves.failed_patterns(row_features)
            for target, (values, _) in enumerate(leaf_scores):
                totals[row, target] = self.leaves.shapley(values, failed)[0]
                if with_pairs:
                    pairs[row, target] = self.leaves.pairs(values, failed)[tuple(pair_players.T)]
        return ExactValues(totals, baselines, pairs, pair_players) if with_pairs else ExactValues(totals, baselines)

    def leaf_scores(self, readout: Readout) -> tuple[Floats, float]:
        """What each leaf adds to the score, and the score's constant. The readout must be linear in the outputs."""
        if readout not in self._leaf_scores:
            width = self._node_values.shape[1]
            trials = np.vstack([np.zeros(width), np.eye(width), np.random.default_rng(0).random((3, width))]) + 1
            scores = readout(trials)
            weights = scores[1 : width + 1] - scores[0]
            if not np.allclose(scores, scores[0] + (trials - 1) @ weights, rtol=0, atol=1e-9):
                raise UnsupportedTreesError(f"this {readout.scale} is no sum over the trees")
            constant = scores[0] + (self._intercept[0] - 1) @ weights
            self._leaf_scores[readout] = self._node_values[self.leaves.leaf_nodes] @ weights, float(constant)
        return self._leaf_scores[readout]

    def _sum_of_leaves(self, features: Floats) -> Floats:
        sums = np.zeros((len(features), self._node_values.shape[1]))
        kernels.predict(self._nodes, self._node_values, np.ascontiguousarray(features), sums)
        return sums

    def _trace_features(self) -> Integers:
        """The player that each feature comes from, found by changing one player at a time."""
        player_of_column = self._background.player_of_column
        steps, estimator = split_pipeline(self._model.model)
        if not steps and getattr(estimator, "_preprocessor", None) is None:
            return player_of_column
        explained = self._background.columns.rows[:_CHECKED_ONCE]
        rows = np.vstack([self._rows, explained])
        features = _comparable(np.vstack([self._features, self.features(explained)]))
        # Every feature varies on the rows that hold its extremes.
        picks = np.unique([*features.argmin(0), *features.argmax(0), *range(min(len(rows), _TRACED_ROWS))])
        changed = []
        for player in range(len(self._background.players)):
            swapped = np.where(player_of_column == player, rows[np.roll(picks, 1)], rows[picks])
            changed.append((_comparable(self.features(swapped)) != features[picks]).any(0))
        if np.sum(changed, axis=0).max() > 1:
            raise UnsupportedTreesError("a step of the pipeline mixes players")
        return np.argmax(changed, axis=0)

    def _check(
        self, rows: Floats, features: Floats, n_masks: int, run: Callable[[Floats], Floats], keep_all: bool = False
    ) -> Floats:
        """Masked rows must get the model's own outputs. The first keeps every player. Returns each output's spread."""
        rng = np.random.default_rng(1)
        masks = rng.random((n_masks, len(self._background.players))) < 0.5
        masks[: n_masks if keep_all else 1] = True
        picks = rng.integers(len(self._rows), size=n_masks)
        real = run(np.where(masks[:, self._background.player_of_column], rows, self._rows[picks]))
        masked_features = np.where(masks[:, self._player_of_feature], features, self._features[picks])
        ours = self._sum_of_leaves(masked_features) + self._intercept
        size = np.abs(real).max()
        spread = np.maximum(np.ptp(real, axis=0), self._spread)
        allowed = np.minimum(_SIZE_TOLERANCE * size, _SPREAD_TOLERANCE * spread) + _DOUBLE_ROUNDING * size
        if real.shape != ours.shape or (np.abs(real - ours) > allowed).any():
            raise UnsupportedTreesError("the leaves do not add up to the model's outputs")
        return spread


def _comparable(features: Floats) -> Floats:
    """A missing value equals another."""
    return np.nan_to_num(features, nan=-np.inf)
