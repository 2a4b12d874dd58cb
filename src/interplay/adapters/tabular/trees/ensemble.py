"""A tree ensemble over a table's players, checked against the real model."""

from typing import TYPE_CHECKING

import numpy as np

from interplay.adapters.tabular.trees import kernels
from interplay.adapters.tabular.trees.leaves import Leaves
from interplay.adapters.tabular.trees.reading import UnsuitedError, read
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Integers

if TYPE_CHECKING:
    from interplay.adapters.tabular.model import TabularModel

_MOST_VALUES, _MOST_COUNTED = 1 << 26, 1 << 32  # numbers of the background; rows × leaves
_CHECKED_ONCE, _CHECKED_EACH = 1024, 8  # masked rows


class Ensemble:
    def __init__(self, setup: "TabularModel", background: Floats) -> None:
        self._setup, self._owner = setup, setup.table.owner
        self._nodes, self._values, self._numbers = read(setup.model)
        width, leaves = self.features(background[:1]).shape[1], np.count_nonzero(self._nodes.left < 0)
        most = min(_MOST_VALUES // width, _MOST_COUNTED // leaves)
        rng = np.random.default_rng(0)
        self._rows = (
            background if len(background) <= most else background[rng.choice(len(background), most, replace=False)]
        )
        self._features = self.features(self._rows)
        self._feature_owner = self._feature_owners()
        self._offset = setup.run(self._rows[:1]) - self._predict(self._features[:1])
        picks = rng.integers(len(self._rows), size=_CHECKED_ONCE)
        self.check(self._rows[picks], self._features[picks], _CHECKED_ONCE)
        self.leaves, self._scoring = (
            Leaves(self._nodes, self._feature_owner, len(setup.table.players), self._features),
            dict[Readout, tuple[Floats, float]](),
        )

    def features(self, rows: Floats) -> Floats:
        return self._numbers(self._setup.table.columns.decode(rows.copy()))

    def _predict(self, features: Floats) -> Floats:
        kernels.predict(
            self._nodes,
            self._values,
            np.ascontiguousarray(features),
            out := np.zeros((len(features), self._values.shape[1])),
        )
        return out

    def _feature_owners(self) -> Integers:
        """The player that each of the model's features comes from, found by changing one player at a time."""
        if not self._setup.predictor.prepare and getattr(self._setup.model, "_preprocessor", None) is None:
            return self._owner
        explained = self._setup.table.columns.rows[:_CHECKED_ONCE]
        rows, features = np.vstack([self._rows, explained]), np.vstack([self._features, self.features(explained)])
        filled = np.nan_to_num(features, nan=-np.inf)
        picks = np.unique(
            [*filled.argmin(0), *filled.argmax(0), *range(min(len(rows), 32))]
        )  # every feature varies on these
        players = np.arange(len(self._setup.table.players))
        swapped = np.where((self._owner == players[:, None])[:, None], rows[np.roll(picks, 1)], rows[picks])
        changed = np.array(
            [(np.nan_to_num(self.features(part), nan=-np.inf) != filled[picks]).any(0) for part in swapped]
        )
        if changed.sum(0).max() > 1:
            raise UnsuitedError("a step of the pipeline mixes players")
        return changed.argmax(0)

    def check(self, rows: Floats, features: Floats, count: int = _CHECKED_EACH) -> None:
        """Masked rows must get the model's own outputs. The first keeps every player."""
        rng = np.random.default_rng(1)
        masks, picks = (
            rng.random((count, len(self._setup.table.players))) < 0.5,
            rng.integers(len(self._rows), size=count),
        )
        masks[0] = True
        run = self._setup.outputs if count == _CHECKED_EACH else self._setup.run
        real = run(np.where(masks[:, self._owner], rows, self._rows[picks]))
        ours = self._predict(np.where(masks[:, self._feature_owner], features, self._features[picks])) + self._offset
        if real.shape != ours.shape or np.abs(real - ours).max() > 1e-5 * np.abs(real).max():
            raise UnsuitedError("the leaves do not add up to the model's outputs")

    def scoring(self, readout: Readout) -> tuple[Floats, float]:
        """What each leaf adds to the score, and the score's constant."""
        if readout not in self._scoring:
            width = self._values.shape[1]
            trials = np.vstack([np.zeros(width), np.eye(width), np.random.default_rng(0).random((3, width))]) + 1
            scores = readout(trials)
            weights = scores[1 : width + 1] - scores[0]
            if not np.allclose(scores, scores[0] + (trials - 1) @ weights, rtol=0, atol=1e-9):
                raise UnsuitedError(f"this {readout.scale} is no sum over the trees")
            constant = scores[0] + (self._offset[0] - 1) @ weights
            self._scoring[readout] = self._values[self.leaves.nodes] @ weights, float(constant)
        return self._scoring[readout]
