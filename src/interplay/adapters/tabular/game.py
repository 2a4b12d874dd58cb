"""The game of one row, scored by the model itself."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from interplay.adapters.tabular.imputers import TableMasker
from interplay.core.facts import Facts
from interplay.core.game import Game
from interplay.core.imputed_game import Batch, ImputedGame
from interplay.core.protocols import SampleOutputs
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Integers, Masks, to_keys

if TYPE_CHECKING:
    from interplay.adapters.tabular.model import TabularModel

_DIRECT_BITS = 16  # of keys that index an array themselves


class RowGame(ImputedGame):
    def __init__(
        self, setup: "TabularModel", row: Floats, readout: Readout, seeds: Floats, rounding: float | None
    ) -> None:
        self.setup, self.row, table = setup, row, setup.table
        moves = bool(setup.noise.spreads(row, table).any())
        facts = Facts(noise=str(setup.noise) if moves else None, values=table.values(row), rounding=rounding)
        super().__init__(table.players, facts, readout, setup.sampler, seeds, setup.batcher)
        self.default_budget, self.training_size = (
            max(Game.default_budget - 1000, 400 * len(table.players)),
            len(table.background),
        )

    def _noisy(self, seed: int, redraw: bool = False) -> "RowGame":
        rng = np.random.default_rng(seed)
        row = self.setup.noise.added(self.row, self.setup.table, rng)
        seeds = self.source.draw_for_game(rng) if redraw else self.seeds
        return RowGame(self.setup, row, self.readout, seeds, self.facts.rounding)

    def identity(self) -> object:
        return super().identity(), self.row.tolist(), self.setup.table.moments[0].tolist()

    def fingerprint(self) -> Floats:
        return np.append(super().fingerprint(), self.setup.samples)

    def conditional_source(self) -> TableMasker:
        return self.setup.conditional

    def sample_outputs(self) -> SampleOutputs:
        drawing = super().sample_outputs()
        drawing.facts = replace(drawing.facts, route=None)  # draws always come from the model
        return drawing

    def other_outputs(self, inputs: Any) -> Floats:
        return self.setup.given(inputs)

    def outputs(self, batch: Batch) -> Floats:
        owner = self.setup.table.owner

        def columns(masks: Masks) -> Masks:
            return masks if len(owner) == masks.shape[1] else masks.take(owner, 1)

        fills = batch.drawn(partial(batch.source.fill, self.row, columns(batch.hidden)), columns)
        return self.setup.outputs(_where(columns(batch.kept), self.row, fills))

    def _evaluate(self, masks: Masks) -> tuple[Floats, Integers | int]:
        """Where a draw has the row's own value, keeping and removing make the same model row, which is scored once."""
        count, differs = len(masks), self._differences()
        if differs is None or differs.all():
            return super()._evaluate(masks)
        keys, n = to_keys(masks), len(self.players)
        found = [_distinct(keys & players, n, count == 1 << n) for players in to_keys(differs)]
        mask_of, sizes = np.concatenate([first for first, _ in found]), [len(first) for first, _ in found]
        scores = np.split(
            self._scores(masks, mask_of, np.repeat(np.arange(self.n_samples), sizes)), np.cumsum(sizes)[:-1]
        )
        total = sum((part[places] for part, (_, places) in zip(scores, found, strict=True)), np.zeros(count))
        return total / self.n_samples, np.bincount(mask_of, minlength=count)

    def table_rows(self) -> float:
        differs = self._differences()
        return super().table_rows() if differs is None else float((2.0 ** differs.sum(1)).sum())

    def _differences(self) -> Masks | None:
        """For each draw, the players in which it differs from the row."""
        if self.setup.sampler.conditional or len(self.players) > 63:
            return None
        fills = self.setup.sampler.fill(self.row, np.ones((self.n_samples, len(self.row)), bool), self.seeds)
        differs = (fills != self.row) & ~(np.isnan(fills) & np.isnan(self.row))
        return differs @ (self.setup.table.owner[:, None] == np.arange(len(self.players)))


def _where(kept: Masks, row: Floats, fills: Floats) -> Floats:
    """`np.where` on the numbers' bits. It has no branch to mispredict, so random masks take a third of the time."""
    bits = fills.view(np.int64) ^ row.view(np.int64)
    bits *= kept
    bits ^= fills.view(np.int64)
    return bits.view(np.float64)


def _distinct(keys: Integers, bits: int, first: bool) -> tuple[np.ndarray, np.ndarray]:
    """The `first` or last place of each distinct key, and each key's number among them. Caches hold those masks."""
    keys, size = (keys, 1 << bits) if bits <= _DIRECT_BITS else (pd.factorize(keys)[0], len(keys))
    slots, every, step = np.empty(size, np.int32), np.arange(len(keys), dtype=np.int32), -1 if first else 1
    slots[keys[::step]] = every[::step]  # the last write to a slot stays
    places = np.flatnonzero(slots[keys] == every)
    slots[keys[places]] = every[: len(places)]
    return places, slots[keys]
