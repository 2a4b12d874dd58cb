"""The game of one row, scored by the model itself."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from interplay._utils.types import ModelInput
from interplay.adapters.tabular import unseen
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers import fit_imputer
from interplay.adapters.tabular.imputers.base import TableMasker
from interplay.adapters.tabular.noise import Noise
from interplay.adapters.tabular.numeric import same_values
from interplay.adapters.tabular.row_model import CallModel, RowModel
from interplay.core.adapter import Adapter, Batch, Identity
from interplay.core.cache.format_1 import Format1Identity
from interplay.core.evaluator import Evaluator
from interplay.core.facts import Facts
from interplay.core.game import Game
from interplay.core.identity.fingerprint import fingerprint
from interplay.core.imputed_game import ImputedGame
from interplay.core.masker import Masker
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Integers, Masks, to_keys

# The default budget in rows. With the rows that setting up takes, it stays under 100,000.
_BUDGET_ROWS = 99_000
_BUDGET_ROWS_PER_PLAYER = 100
# Up to this many players a mask is an integer, and up to this many it can index an array.
_MAX_KEY_BITS = 63
_MAX_INDEX_BITS = 16


@dataclass(frozen=True, eq=False)
class TableSetup:
    """All that the games of one model and background share.

    Attributes:
        masker_is_default: Whether the user left the imputer open, so that PredDiff may use a conditional one.
        example_outputs: The model's outputs for a few background rows.
        narrower: The set-up that this one was widened from, for a row with new values.
    """

    model: RowModel
    background: Background
    masker: Masker
    masker_is_default: bool
    noise: Noise
    example_outputs: Floats
    narrower: "TableSetup | None" = None

    @cached_property
    def conditional_masker(self) -> Masker:
        if self.masker_is_default and self.narrower is not None:
            return self.narrower.conditional_masker
        return fit_imputer("conditional", self.background) if self.masker_is_default else self.masker

    @cached_property
    def background_digest(self) -> str:
        """Covers the values, and the container, names and types that the model gets them in."""
        columns = self.background.columns
        first_row = columns.decode(self.background.rows[:1].copy())
        return fingerprint([self.background.rows, columns.identity(), first_row, self.background.player_of_column])


@dataclass(frozen=True, eq=False)
class RowAdapter(Adapter):
    setup: TableSetup
    row: Floats
    call: CallModel

    def outputs(self, batch: Batch) -> Floats:
        hidden = self._over_columns(batch.hidden)
        stand_ins = batch.stand_ins(lambda samples: batch.masker.fill(self.row, hidden, samples), self._over_columns)
        return self.setup.model.outputs(_select(self._over_columns(batch.kept), self.row, stand_ins), self.call)

    def _over_columns(self, masks: Masks) -> Masks:
        player_of_column = self.setup.background.player_of_column
        has_groups = len(player_of_column) != masks.shape[1]
        return masks.take(player_of_column, 1) if has_groups else masks

    def predict(self, inputs: ModelInput) -> Floats:
        return self.setup.model.predict(inputs)

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        return self.setup.model.gains_from_bfloat16(n_rows)

    def in_bfloat16(self) -> "RowAdapter":
        return replace(self, setup=replace(self.setup, model=self.setup.model.in_bfloat16))

    def perturbed(self, rng: np.random.Generator) -> "RowAdapter":
        return RowAdapter(self.setup, self.setup.noise.perturb(self.row, self.setup.background, rng), self.call)

    def identity(self) -> Identity:
        setup = self.setup
        predictor = setup.model.predictor
        # One model may be called in several ways, which differ in what they return.
        way_of_calling = predictor.call, predictor.returns, setup.model.score
        noise = setup.noise.sigma, setup.noise.plain
        return Identity(setup.model.model, (way_of_calling, setup.background_digest, noise), self.row)


class RowGame(ImputedGame):
    """Where a sample has the row's own value, keeping and removing make the same model row, which is run once."""

    def __init__(
        self, evaluator: Evaluator, readout: Readout, rounding: float | None, original_output: Floats | None = None
    ) -> None:
        self._adapter = cast(RowAdapter, evaluator.adapter)
        setup = self._adapter.setup
        background = setup.background
        can_perturb = setup.noise.stds(self._adapter.row, background).any()
        texts, typed_values = background.describe_players(self._adapter.row)
        facts = Facts(
            noise=str(setup.noise) if can_perturb else None,
            values=texts,
            typed_values=typed_values,
            rounding=rounding,
            notes=unseen.notes(background, self._adapter.row),
        )
        super().__init__(background.players, evaluator, readout, facts, original_output)
        self.training_size = len(background.rows)

    @property
    def default_budget(self) -> float:
        return budget_in_rows(len(self.players))

    def table_rows(self) -> float:
        if self._differences is None:
            return super().table_rows()
        return float((2.0 ** self._differences.sum(1)).sum())

    def sample_values(self) -> Floats | None:
        """A group of columns has the sum of their standardised values, and a missing value counts as the mean."""
        stand_ins = self._fixed_stand_ins()
        if stand_ins is None:
            return None
        means, stds = self._adapter.setup.background.moments
        standardised = np.divide(stand_ins - means, stds, out=np.zeros(stand_ins.shape), where=stds > 0)
        return self._sum_by_player(np.nan_to_num(standardised, posinf=0, neginf=0))

    def sample_differs(self) -> Masks | None:
        stand_ins = self._fixed_stand_ins()
        return None if stand_ins is None else self._sum_by_player(~same_values(stand_ins, self._adapter.row)) > 0

    def _sum_by_player(self, by_column: np.ndarray) -> Floats:
        sums = np.zeros((len(self.players), len(by_column)))
        np.add.at(sums, self._adapter.setup.background.player_of_column, by_column.T.astype(float))
        return sums.T

    def _fixed_stand_ins(self) -> Floats | None:
        """Each sample's values for all columns; None where those depend on the mask."""
        masker = self._evaluator.masker
        if not isinstance(masker, TableMasker) or masker.conditional:
            return None
        row = self._adapter.row
        samples = self._evaluator.samples
        return masker.fill(row, np.ones((len(samples), len(row)), bool), samples)

    @cached_property
    def _differences(self) -> Masks | None:
        """`sample_differs`, where a mask fits into an integer."""
        return self.sample_differs() if len(self.players) <= _MAX_KEY_BITS else None

    def _has_repeated_rows(self) -> bool:
        return self._differences is not None and not self._differences.all()

    def _has_one_row_per_mask(self) -> bool:
        return self.n_samples == 1 and not self._has_repeated_rows()

    def sample_scores(self, masks: Masks, mask_of_row: Integers, sample_of_row: Integers) -> Floats:
        if self._differences is None or not self._has_repeated_rows() or len(masks) < len(mask_of_row):
            return super().sample_scores(masks, mask_of_row, sample_of_row)
        # A cache that holds a whole table has each distinct row under the first mask that makes it.
        first_masks = masks[mask_of_row] & self._differences[sample_of_row]
        return super().sample_scores(first_masks, np.arange(len(first_masks)), sample_of_row)

    def _sum_by_block(self, masks: Masks, blocks: Integers) -> tuple[Integers, Floats]:
        if self._differences is None or not self._has_repeated_rows():
            return super()._sum_by_block(masks, blocks)
        n_players = len(self.players)
        keys = to_keys(masks)
        is_whole_table = len(masks) == 1 << n_players
        # For each sample: the masks that are run, and which of those each mask is equal to.
        chosen, equal_to = zip(
            *(_distinct(keys & differing, n_players, is_whole_table) for differing in to_keys(self._differences)),
            strict=True,
        )
        mask_of_row = np.concatenate(chosen)
        sizes = list(map(len, chosen))
        scores = self._row_scores(masks, mask_of_row, np.repeat(np.arange(self.n_samples), sizes))
        sums = np.zeros((blocks[-1] + 1, len(masks)))
        for block, sample_scores, places in zip(blocks, np.split(scores, np.cumsum(sizes)[:-1]), equal_to, strict=True):
            sums[block] += sample_scores[places]
        return np.bincount(mask_of_row, minlength=len(masks)), sums.T

    def _on_other_input(self, evaluator: Evaluator) -> Game:
        return RowGame(evaluator, self._readout, self._facts.rounding)

    def _conditional_masker(self) -> Masker:
        return self._adapter.setup.conditional_masker

    def _format_1_identity(self, key: str | None, probes: Floats | None) -> Format1Identity:
        identity = super()._format_1_identity(key, probes)
        setup = self._adapter.setup
        if identity.probes is None:
            # A key vouches for the model, but not for our way of calling it. Probes bring on a spot check.
            return identity if setup.model.is_users_own else identity._replace(probes=setup.example_outputs.ravel())
        summary = identity.summary, self._adapter.row.tolist(), setup.background.moments[0].tolist()
        return identity._replace(summary=summary, probes=np.append(identity.probes, setup.example_outputs))


def budget_in_rows(n_players: int) -> int:
    return max(_BUDGET_ROWS, _BUDGET_ROWS_PER_PLAYER * n_players)


def _select(kept: Masks, row: Floats, stand_ins: Floats) -> Floats:
    """`np.where` on the numbers' bits. It has no branch to mispredict, so random masks take a third of the time."""
    bits = stand_ins.view(np.int64) ^ row.view(np.int64)
    bits *= kept
    bits ^= stand_ins.view(np.int64)
    return bits.view(np.float64)


def _distinct(keys: Integers, n_bits: int, pick_first: bool) -> tuple[np.ndarray, np.ndarray]:
    """The index of one occurrence of each distinct key, and each key's number among those.

    Cache files hold the masks that are picked, the first or else the last, so the choice must not change.
    """
    if n_bits <= _MAX_INDEX_BITS:
        n_slots = 1 << n_bits
    else:
        keys = pd.factorize(keys)[0]
        n_slots = len(keys)
    slots = np.empty(n_slots, np.int32)
    indices = np.arange(len(keys), dtype=np.int32)
    step = -1 if pick_first else 1
    slots[keys[::step]] = indices[::step]  # The last write to a slot stays.
    picked = np.flatnonzero(slots[keys] == indices)
    slots[keys[picked]] = indices[: len(picked)]
    return picked, slots[keys]
