"""Pick the conditional imputer that best predicts held-out background rows."""

from dataclasses import dataclass

import numpy as np

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import BuiltIn, TableMasker
from interplay.adapters.tabular.imputers.gaussian import Copula, Gaussian
from interplay.adapters.tabular.imputers.marginal import Marginal
from interplay.adapters.tabular.imputers.neighbours import Neighbours
from interplay.adapters.tabular.imputers.trees import Trees
from interplay.core.subsets import Floats, Masks

_LEAST_ROWS, _HELD_OUT, _COLUMNS, _DRAWS = 20, 64, 12, 16
_FITTED = 4000


@dataclass(frozen=True)
class Conditional(BuiltIn):
    """The imputer with the least error on held-out background rows. The result names it, with all errors."""

    def fit(self, table: Background) -> TableMasker:
        if len(table.background) < _LEAST_ROWS:
            return Marginal(self.draws).fit(table)
        candidates: dict[str, BuiltIn] = {
            "trees": Trees(self.draws),
            "neighbours": Neighbours(self.draws),
            "marginal": Marginal(self.draws),
        }
        if table.columns.numeric.all() and np.isfinite(table.sample).all():  # the Gaussians never draw a missing value
            candidates["copula"] = Copula(self.draws)
            if not table.discrete.any():
                candidates["gaussian"] = Gaussian(self.draws)
        rows = table.shuffled(_FITTED + _HELD_OUT)
        held_out, rest = np.split(rows, [min(_HELD_OUT, len(rows) // 4)])
        smaller, masks = table.with_background(rest), _masks(table)
        errors = {name: _error(imputer.fit(smaller), held_out, masks, table) for name, imputer in candidates.items()}
        ranked = sorted(errors, key=errors.__getitem__)
        sampler = candidates[ranked[0]].fit(table)
        sampler.held_out_errors = {name: errors[name] for name in ranked}
        return sampler


def _masks(table: Background) -> Masks:
    """Some players removed alone, and in random halves."""
    rng = np.random.default_rng(0)
    players = rng.permutation(len(table.players))[:_COLUMNS]
    alone = table.owner == players[:, None]
    return np.vstack([alone, (rng.random((2, len(players))) < 0.5) @ alone])


def _error(sampler: TableMasker, rows: Floats, masks: Masks, table: Background) -> float:
    """The energy score E|draw − truth| − E|draw − draw′|/2 of each removed value, which only honest draws minimise."""
    places = np.flatnonzero(masks.any(0))
    numeric, spreads = table.columns.numeric[places], np.where(table.moments[1] > 0, table.moments[1], 1)[places]

    def distance(a: Floats, b: Floats) -> Floats:
        gaps = np.where(numeric, np.abs(a - b) / spreads, a != b)
        return np.where(np.isfinite(gaps), np.minimum(gaps, 5), np.isnan(a) != np.isnan(b))

    rng, removed, total = np.random.default_rng(0), masks.repeat(_DRAWS, 0), 0.0
    for row in rows:
        filled = np.where(removed, sampler.fill(row, removed, sampler.draw(len(removed), rng)), row)
        draws = filled[:, places].reshape(len(masks), _DRAWS, -1)
        total += (distance(draws, row[places]) - distance(draws, np.roll(draws, 1, 1)) / 2).sum()
    return float(total / (len(rows) * removed.sum()))
