"""A linear model over a table's players, checked against the real model.

A *feature* is a number that a coefficient multiplies. A pipeline's steps may make several from one column.
"""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from interplay._utils.types import ModelInput
from interplay.adapters.tabular.game import TableSetup
from interplay.adapters.tabular.tracing import NO_PLAYER, TRACED_ROWS, trace_features
from interplay.backends.linear import coefficients
from interplay.backends.wrappers import apply_steps, split_pipeline
from interplay.core.exact_values import ExactValues
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Integers, Masks

# The coefficients must give the model's own outputs on this many masked rows, and after a pipeline's steps on a few
# more for each row explained.
_CHECKED_ONCE = 1024
_CHECKED_FOR_EACH_ROW = 8
# They may differ by single precision's rounding, as a share of the sizes of all that is added up.
TOLERANCE = 1e-5
# The background goes through a pipeline's steps in blocks of this many rows.
_BLOCK_ROWS = 8192


class NotAdditiveError(Exception):
    """The coefficients do not give the model's outputs player by player."""


class Contributions(NamedTuple):
    """What each player adds to each output, in shape (rows, outputs, players), and the outputs without any."""

    amounts: Floats
    baseline: Floats


class LinearForm:
    """The coefficients of a model, and the mean of each feature over a background. They are read on first use."""

    def __init__(self, setup: TableSetup, background_rows: Floats) -> None:
        self._setup = setup
        self.background_rows = background_rows
        self._steps, self._estimator = split_pipeline(setup.model.model)

    def with_setup(self, setup: TableSetup) -> Self:
        """A copy for wider columns, which shares what has been read."""
        other = copy.copy(self)
        other._setup = setup
        return other

    @cached_property
    def is_valid(self) -> bool:
        """Reads the coefficients, and holds them to the model."""
        rows = self.background_rows
        try:
            self._read()
            picks = np.random.default_rng(0).integers(len(rows), size=_CHECKED_ONCE)
            self._check_masked(rows[picks], self._amounts(rows[picks])[0], _CHECKED_ONCE, self._setup.model.run)
        except Exception:  # Whatever cannot be read, the model itself can still score.
            return False
        return True

    def _read(self) -> None:
        rows = self.background_rows
        total = 0.0
        extremes: list[Integers] = [np.arange(min(len(rows), TRACED_ROWS))]
        for start in range(0, len(rows), _BLOCK_ROWS):
            features = self._features(rows[start : start + _BLOCK_ROWS])
            total += features.sum(axis=0)
            if self._steps:
                extremes.append(start + _extreme_rows(features))
        self._means = np.asarray(total / len(rows))
        self._weights = coefficients(self._estimator, len(self._means))
        self._first = _dense(self._features(rows[:1]))[0]
        self._baseline = self._setup.model.run(rows[:1])[0] + (self._means - self._first) @ self._weights
        self._size_of_baseline = np.abs(self._baseline) + np.abs(self._means) @ np.abs(self._weights)
        self._owners = self._setup.background.player_of_column
        if self._steps:
            self._owners = self._trace(rows[np.unique(np.concatenate(extremes))])
        self._by_player = self._weights_by_player(self._owners)

    def contributions(
        self, rows: Floats, outputs: Floats | None, run: Callable[[Floats], Floats]
    ) -> Contributions | None:
        """The contributions in encoded rows, or None if they are not the model's.

        Args:
            rows: At least one.
            outputs: The model's outputs for them, if they are known.
            run: Calls the model, to check a pipeline on masked rows.
        """
        if not self.is_valid:
            return None
        try:
            amounts, sizes = self._amounts(rows)
            if outputs is not None:
                self._require_close(amounts.sum(axis=2), outputs, sizes)
            if self._steps:
                self._check_masked(rows, amounts, max(len(rows), _CHECKED_FOR_EACH_ROW), run)
        except NotAdditiveError:
            return None
        return Contributions(amounts, self._baseline)

    def exact_values(self, rows: Floats, readouts: Sequence[Readout], with_pairs: bool) -> ExactValues | None:
        """The values of encoded rows, held to the model's own predictions. None if they take masks after all."""
        model = self._setup.model
        weights = [readout.linear_weights(self._setup.example_outputs.shape[1]) for readout in readouts]
        if not self.is_valid or any(each is None for each in weights):
            return None
        some_rows = rows if len(rows) else self.background_rows[:1]
        outputs = model.run(some_rows)
        found = self.contributions(some_rows, outputs, model.run)
        if found is None:
            return None
        totals = np.array(weights).reshape(len(readouts), len(found.baseline)) @ found.amounts[: len(rows)]
        baselines = np.array([readout(found.baseline[None])[0] for readout in readouts])
        if not with_pairs:
            return ExactValues(totals, baselines, outputs[: len(rows)])
        return ExactValues(totals, baselines, outputs[: len(rows)], totals[:, :, :0], np.zeros((0, 2), np.int64))

    def _features(self, rows: Floats) -> Floats | sparse.csr_array:
        if not self._steps:
            return np.asarray(self._setup.model.as_numbers(rows), float)
        features: ModelInput = apply_steps(self._steps, self._setup.background.columns.decode(rows.copy()))
        return sparse.csr_array(features, dtype=float) if sparse.issparse(features) else np.asarray(features, float)

    def _amounts(self, rows: Floats) -> tuple[Floats, Floats]:
        """The contributions, and for each row and output the size of all that the model adds up."""
        features = self._features(rows)
        by_player = self._by_player
        strays = self._strays(features)
        if len(strays):
            # A feature that is constant in the background, such as a rare category's, shows its player only now.
            owners = self._trace(np.vstack([self.background_rows[:1], rows[strays]]))
            by_player = self._weights_by_player(np.where(self._owners == NO_PLAYER, owners, self._owners))
        if sparse.issparse(features):
            amounts = (features @ by_player.T).toarray() - by_player @ self._means
        else:
            amounts = (by_player @ (features - self._means).T).T
        sizes = abs(features) @ np.abs(self._weights) + self._size_of_baseline
        return amounts.reshape(len(rows), len(self._baseline), -1), sizes

    def _weights_by_player(self, owners: Integers) -> sparse.csr_array:
        """The matrix that takes features to the contributions of each output and player."""
        n_players = len(self._setup.background.players)
        features, outputs = np.nonzero(self._weights * (owners != NO_PLAYER)[:, None])
        places = outputs * n_players + owners[features], features
        shape = self._weights.shape[1] * n_players, len(owners)
        return sparse.csr_array((self._weights[features, outputs], places), shape)

    def _strays(self, features: Floats | sparse.csr_array) -> Integers:
        """Some rows in which every feature varies that has no player yet, if it varies in any."""
        unowned = np.flatnonzero(self._owners == NO_PLAYER)
        if not len(unowned):
            return unowned
        features = features[:, unowned]
        has_moved = [
            _dense(extreme(axis=0)).ravel() != self._first[unowned] for extreme in (features.min, features.max)
        ]
        return _extreme_rows(features[:, np.flatnonzero(np.any(has_moved, axis=0))])

    def _trace(self, rows: Floats) -> Integers:
        """The player of each feature that varies among these rows, found by changing one player at a time."""
        owners = trace_features(rows, self._setup.background, self._features)
        if owners is None:
            raise NotAdditiveError
        return owners

    def _check_masked(self, rows: Floats, amounts: Floats, n_masks: int, run: Callable[[Floats], Floats]) -> None:
        background = self._setup.background
        rng = np.random.default_rng(1)
        masks: Masks = rng.random((n_masks, len(background.players))) < 0.5
        own = np.arange(n_masks) % len(rows)
        stand_ins = self.background_rows[rng.integers(len(self.background_rows), size=n_masks)]
        other_amounts, sizes = self._amounts(stand_ins)
        real = run(np.where(masks[:, background.player_of_column], rows[own], stand_ins))
        ours = np.where(masks[:, None], amounts[own], other_amounts).sum(axis=2)
        self._require_close(ours, real, sizes + np.abs(amounts[own]).sum(axis=2))

    def _require_close(self, sums: Floats, outputs: Floats, sizes: Floats) -> None:
        if outputs.shape != sums.shape or not (np.abs(self._baseline + sums - outputs) <= TOLERANCE * sizes).all():
            raise NotAdditiveError


def _dense(values: Floats | sparse.sparray) -> Floats:
    return values if isinstance(values, np.ndarray) else values.toarray()


def _extreme_rows(features: Floats | sparse.csr_array) -> Integers:
    """Rows among which every feature varies that varies at all."""
    if not features.shape[1]:
        return np.zeros(0, np.int64)
    return np.unique([features.argmin(axis=0), features.argmax(axis=0)])
