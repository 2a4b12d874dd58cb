"""Conditional draws from a Gaussian, fitted to the columns or to their normal scores."""

from dataclasses import dataclass

import numpy as np

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.columns import transposed
from interplay.adapters.tabular.imputers.base import BuiltIn, TableMasker
from interplay.core.subsets import Floats, Masks, runs_of_equal_masks

_LEAST_VARIANCE = 1e-9  # of any direction, so that constant and duplicate columns can be conditioned on
_MOST_REMEMBERED = 1 << 22  # regression weights


@dataclass(frozen=True)
class Gaussian(BuiltIn):
    """Removed columns are drawn given the kept ones, from a Gaussian. Integer columns are rounded."""

    def fit(self, table: Background) -> TableMasker:
        return _Normal(table, self.draws)


@dataclass(frozen=True)
class Copula(BuiltIn):
    """A Gaussian copula: only the dependence is Gaussian, and every value drawn is one that its column has."""

    def fit(self, table: Background) -> TableMasker:
        return _Copula(table, self.draws)


class _Normal(TableMasker):
    conditional, title = True, "a Gaussian"

    def __init__(self, table: Background, draws: int) -> None:
        for place in np.flatnonzero(~table.columns.numeric)[:1]:
            raise ValueError(
                f"Column {table.columns.names[place]!r} does not hold numbers, so {self.title} cannot impute it. "
                "Use imputer='trees' or 'neighbours'."
            )
        self._table, self.n_samples, self.name = table, draws, f"draws from {self.title} (conditional)"
        self._weights: dict[bytes, Floats] = {}
        scores = self._to_normal(table.sample)
        present, count = np.isfinite(scores).astype(float), scores.shape[1]
        scores = np.where(present, scores, 0)
        covariance = scores.T @ scores / np.maximum(present.T @ present, 1)
        if len(scores) < 5 * count:  # so few rows would make the columns seem to determine each other
            from sklearn.covariance import ledoit_wolf_shrinkage

            shrinkage = max(ledoit_wolf_shrinkage(scores, assume_centered=True), 0.01)
            covariance = (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal())
        variances, axes = np.linalg.eigh(covariance)
        variances = np.maximum(variances, max(_LEAST_VARIANCE, -variances.min()))  # missing values make some negative
        self._root, self._precision = (axes * np.sqrt(variances)) @ axes.T, (axes / variances) @ axes.T

    def _to_normal(self, rows: Floats) -> Floats:
        means, spreads = self._table.moments
        return (rows - means) / np.where(spreads > 0, spreads, np.inf)

    def _from_normal(self, scores: Floats, place: int) -> Floats:
        values = self._table.moments[0][place] + self._table.moments[1][place] * scores
        if self._table.columns.dtypes[place].kind == "f" or not len(known := self._table.distinct[place]):
            return values
        return values.round().clip(known[0], known[-1])

    def identity(self) -> object:
        return ("gaussian",)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((count, len(self._root))) @ self._root

    def fill(self, row: Floats, removed: Masks, seeds: Floats) -> Floats:
        """A free draw z becomes a conditional one as z_R + Σ_RK·Σ_KK⁻¹·(x − z)_K, computed from the precision."""
        scores, out = self._to_normal(row), np.empty(removed.shape)
        missing = ~np.isfinite(scores)
        scores[missing] = 0
        for rows, mask in runs_of_equal_masks(removed):
            unknown = mask | missing
            out[rows, unknown] = scores[unknown] - (scores - seeds[rows]) @ self._regression(unknown)
        for place in np.flatnonzero(removed.any(0)).tolist():
            drawn = np.flatnonzero(removed[:, place])
            out[drawn, place] = self._from_normal(out[drawn, place], place)
        return out

    def _regression(self, unknown: Masks) -> Floats:
        if (weights := self._weights.get(key := unknown.tobytes())) is None:
            weights = np.linalg.solve(self._precision[np.ix_(unknown, unknown)], self._precision[unknown]).T
            if (len(self._weights) + 1) * max(weights.size, 1024) < _MOST_REMEMBERED:
                self._weights[key] = weights
        return weights


class _Copula(_Normal):
    title = "a Gaussian copula"

    def __init__(self, table: Background, draws: int) -> None:
        self._sorted = [values.repeat(counts) for values, counts in table.counts]
        super().__init__(table, draws)

    def identity(self) -> object:
        return ("copula",)

    def _to_normal(self, rows: Floats) -> Floats:
        from scipy.special import ndtri

        columns = transposed(np.atleast_2d(rows))
        for column, known in zip(columns, self._sorted, strict=True):
            values, places = np.unique(column, return_inverse=True) if len(column) > 1 else (column, 0)
            ranks = known.searchsorted(values) + known.searchsorted(values, "right")
            column[:] = ndtri((ranks + 1) / (2 * len(known) + 2))[places]
        return np.where(np.isnan(rows), np.nan, columns.T.reshape(rows.shape))

    def _from_normal(self, scores: Floats, place: int) -> Floats:
        from scipy.special import ndtr

        if not len(known := self._sorted[place]):
            return np.full(len(scores), np.nan)
        return known[np.minimum(ndtr(scores) * len(known), len(known) - 1).astype(np.intp)]
