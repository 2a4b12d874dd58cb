"""Masking by background rows, whatever the kept columns hold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import BuiltIn, TableMasker
from interplay.core.subsets import Floats, Masks

_QUANTILES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98])
_MOST_VALUES = 1 << 22


@dataclass(frozen=True)
class Marginal(BuiltIn):
    """Removed columns take their values from each of up to `draws` background rows, whatever the kept ones hold."""

    def fit(self, table: Background) -> TableMasker:
        return Rows(table, min(self.draws, len(table.background)))


class Rows(TableMasker):
    def __init__(self, table: Background, draws: int) -> None:
        self._table, self.n_samples, total = table, draws, len(table.background)
        self.name = f"{draws:,} of {total:,} background rows (marginal)"
        self.independent_name = (
            f"draws from {total:,} background rows (marginal)" if total > 1 else "the one background row"
        )

    @property
    def is_exhaustive(self) -> bool:
        return self.n_samples == len(self._table.background)

    def identity(self) -> object:
        return ("marginal",)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self._table.background[rng.integers(len(self._table.background), size=count)]

    def fill(self, row: Floats, removed: Masks, seeds: Floats) -> Floats:
        return seeds

    def draw_for_game(self, rng: np.random.Generator) -> Floats:
        """Rows that together follow each column's distribution far more closely than random ones (herding)."""
        background, (places, cuts, exact, rates) = self._table.background, self._events
        if self.n_samples == len(background):
            return background
        count = min(len(background), max(4 * self.n_samples, min(2048, _MOST_VALUES // max(len(places), 1))))
        candidates = background[rng.choice(len(background), count, replace=False)]
        if self.n_samples > 1000:  # so many rows need no help
            return candidates[: self.n_samples]
        happens = np.where(exact, candidates[:, places] == cuts, candidates[:, places] <= cuts)
        surprise = ((happens - rates) / np.sqrt(rates * (1 - rates))).astype(np.float32)
        imbalance, chosen = np.zeros(count, np.float32), []
        for _ in range(self.n_samples):
            chosen.append(int(imbalance.argmin()))
            imbalance += surprise @ surprise[chosen[-1]]
            imbalance[chosen[-1]] = np.inf
        return candidates[chosen]

    @cached_property
    def _events(self) -> tuple[np.ndarray, Floats, Masks, Floats]:
        """Events that are not rare, "column = value" or "column ≤ quantile": their columns, values, kinds and rates."""
        events = []
        for place, (values, counts) in enumerate(self._table.counts):
            rates = counts / len(self._table.sample)
            if not (exact := bool(self._table.discrete[place])):
                picks = np.unique(np.searchsorted(rates.cumsum(), _QUANTILES * rates.sum()))
                values, rates = values[picks], rates.cumsum()[picks]
            events += [
                (place, value, exact, rate) for value, rate in zip(values, rates, strict=True) if 0.01 < rate < 0.99
            ]
        places, cuts, kinds, rates = np.array(events).reshape(-1, 4).T
        return places.astype(np.intp), cuts, kinds.astype(bool), rates
