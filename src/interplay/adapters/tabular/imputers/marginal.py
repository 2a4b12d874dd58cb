"""Marginal masking: removed columns take their values from background rows, whatever the kept columns hold.

A game averages over a small subset of the background. It is chosen by `balanced_sample`, so that events such as
"age ≤ its median" are about as frequent in the subset as in the whole background.
"""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, final

import numpy as np

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import RandomImputer, RandomMasker, TableMasker
from interplay.core.balanced_sample import balanced_sample
from interplay.core.rare_values import RareValues
from interplay.core.subsets import Floats, Integers, Masks

# Herding matches the distribution of a continuous column at these quantiles.
_QUANTILES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98])
# Herding ignores events outside these frequencies, since a hundred rows could not match them.
_MIN_FREQUENCY = 0.01
_MAX_FREQUENCY = 0.99
# Herding chooses among this many random rows, or fewer if candidates × events would pass the limit on memory.
_N_CANDIDATES = 2048
_MAX_INDICATORS = 1 << 22
# Whatever those two say, there are this many candidates for each row to choose.
_MIN_CANDIDATES_PER_SAMPLE = 4
# More random rows than this follow the distribution closely enough without herding.
_MAX_HERDED_SAMPLES = 1000
# Herding among few columns favours rows that are extreme in all of them, which biases products of columns. Up to this
# many columns, intervals are told of that, from this many rows.
_MAX_PRODUCT_COLUMNS = 24
_PRODUCT_ROWS = 5000


@final
@dataclass(frozen=True)
class Marginal(RandomImputer):
    """Removed columns take their values from background rows, whatever the kept ones hold. Pass it as `imputer=`.

    Args:
        draws: How many background rows a score averages, if there are that many. They are chosen to follow each
            column's distribution.

    Example:
        The two columns are equal. Yet the second, once removed, averages its background values and ignores the first.

        >>> import interplay as ip
        >>> import numpy as np
        >>> rows = np.array([[0.0, 0.0], [1.0, 1.0], [5.0, 5.0]])
        >>> game = ip.tabular(lambda x: x[:, 1], rows[2], rows, imputer=ip.Marginal())
        >>> game([[True, True], [True, False]]).tolist()
        [5.0, 2.0]
    """

    def fit(self, background: Background) -> TableMasker:
        """Make the masker for this background."""
        return MarginalMasker(background, min(self.draws, len(background.rows)))


class _Events(NamedTuple):
    """Events of the form "column = value" or "column ≤ value", with one entry for each in every field."""

    columns: Integers
    values: Floats
    is_equality: Masks
    frequencies: Floats  # in the background

    def standardised_indicators(self, rows: Floats) -> np.ndarray:
        """For each row and event, whether it happens, scaled to mean 0 and variance 1 over the background."""
        values = rows[:, self.columns]
        happens = (values <= self.values) & (values >= np.where(self.is_equality, self.values, -np.inf))
        stds = np.sqrt(self.frequencies * (1 - self.frequencies))
        if_so = ((1 - self.frequencies) / stds).astype(np.float32)
        if_not = (-self.frequencies / stds).astype(np.float32)
        return happens * if_so + ~happens * if_not


class MarginalMasker(RandomMasker):
    """The marginal masker. A sample is a background row, and is itself the stand-in under every mask."""

    def __init__(self, background: Background, n_samples: int) -> None:
        super().__init__(background, n_samples)
        self._event_order: Integers | None = None
        n_rows = len(background.rows)
        self.name = f"{n_samples:,} of {n_rows:,} background rows (marginal)"
        if n_rows > 1:
            self.independent_name = f"draws from {n_rows:,} background rows (marginal)"
        else:
            self.independent_name = "the one background row"

    @property
    def is_exhaustive(self) -> bool:
        return self.n_samples == len(self._background.rows)

    @property
    def unsampled_share(self) -> float:
        return 1 - self.n_samples / len(self._background.rows)

    def identity(self) -> object:
        return ("marginal",)

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        rows = self._background.rows
        return rows[rng.integers(len(rows), size=n_samples)]

    def fill(self, original: Floats, removed: Masks, samples: Floats) -> Floats:
        return samples

    def draw_for_game(self, rng: np.random.Generator) -> Floats:
        """Rows that together follow each column's distribution far more closely than random ones do."""
        rows = self._background.rows
        events = self._events
        if self.is_exhaustive:
            return rows
        if self._event_order is not None:
            events = _Events._make(field[self._event_order] for field in events)

        n_affordable = _MAX_INDICATORS // max(len(events.columns), 1)
        n_candidates = min(_N_CANDIDATES, n_affordable)
        n_candidates = max(n_candidates, _MIN_CANDIDATES_PER_SAMPLE * self.n_samples)
        n_candidates = min(n_candidates, len(rows))
        candidates = rows[rng.choice(len(rows), n_candidates, replace=False)]
        if self.n_samples > _MAX_HERDED_SAMPLES:
            return candidates[: self.n_samples]
        return candidates[balanced_sample(events.standardised_indicators(candidates), events.columns, self.n_samples)]

    def for_late_row(self, row: Floats) -> "MarginalMasker":
        """The masker that draws what one would have drawn that was set up with this encoded row.

        There the row's categories get the first codes, and the order of the events breaks herding's ties.
        """
        events = self._events
        is_own_code = ~self._background.columns.numeric[events.columns] & (events.values == row[events.columns])
        order = np.lexsort((~is_own_code, events.columns))
        if self.is_exhaustive or (np.diff(order) > 0).all():
            return self
        other = copy.copy(self)
        other._event_order = order
        return other

    def rare_values_beside(self, samples: Floats) -> RareValues | None:
        return None if self.is_exhaustive else self._rare_rows.missing_from(samples)

    def balance(self, samples: Floats) -> Floats | None:
        """The events that herding matches, each column's trend over them, and the products of those trends."""
        if self.is_exhaustive or self.n_samples > _MAX_HERDED_SAMPLES or not len(self._events.columns):
            return None
        indicators = self._events.standardised_indicators(samples)
        trends = self._trends(indicators)
        if trends.shape[1] > _MAX_PRODUCT_COLUMNS:
            return np.hstack([trends, indicators])
        first, second = np.triu_indices(trends.shape[1], 1)
        products = trends[:, first] * trends[:, second] - self._mean_products[first, second]
        return np.hstack([trends, indicators, products])

    def _trends(self, indicators: np.ndarray) -> Floats:
        """For each column with events, the staircase over them that follows its values. Its mean is 0."""
        _, starts = np.unique(self._events.columns, return_index=True)
        return np.add.reduceat(indicators * self._trend_steps, starts, axis=1)

    @cached_property
    def _trend_steps(self) -> Floats:
        """What each standardised event adds to its column's trend."""
        events = self._events
        steps = np.zeros(len(events.columns))
        for column in np.unique(events.columns).tolist():
            own = np.flatnonzero(events.columns == column)
            values, counts = self._background.value_counts[column]
            values = np.where(np.isfinite(values), values, 0)
            if events.is_equality[own[0]]:
                steps[own] = np.nan_to_num(events.values[own], posinf=0, neginf=0) - values @ counts / counts.sum()
            else:
                starts = np.append(0, np.searchsorted(self._background.value_counts[column][0], events.values[own]) + 1)
                starts = np.minimum(starts, len(values) - 1)
                bin_means = np.add.reduceat(values * counts, starts) / np.add.reduceat(counts, starts)
                steps[own] = -np.diff(bin_means)
            steps[own] /= np.abs(steps[own]).max() or 1
        return steps * np.sqrt(events.frequencies * (1 - events.frequencies))

    @cached_property
    def _mean_products(self) -> Floats:
        trends = self._trends(self._events.standardised_indicators(self._background.shuffled(_PRODUCT_ROWS)))
        return trends.T @ trends / len(trends)

    @cached_property
    def _events(self) -> _Events:
        """The events that herding matches: each value of a discrete column, and the quantiles of any other."""
        background = self._background
        events = []
        for column, (values, counts) in enumerate(background.value_counts):
            frequencies = counts / len(background.sample)
            is_equality = bool(background.discrete[column])
            if not is_equality:
                cumulative = frequencies.cumsum()
                # The frequencies add up to less than 1 if values are missing.
                at_quantiles = np.unique(np.searchsorted(cumulative, _QUANTILES * frequencies.sum()))
                values = values[at_quantiles]
                frequencies = cumulative[at_quantiles]
            for value, frequency in zip(values, frequencies, strict=True):
                if _MIN_FREQUENCY < frequency < _MAX_FREQUENCY:
                    events.append((column, value, is_equality, frequency))
        columns, values, equalities, frequencies = np.array(events).reshape(-1, 4).T
        return _Events(columns.astype(np.intp), values, equalities.astype(bool), frequencies)
