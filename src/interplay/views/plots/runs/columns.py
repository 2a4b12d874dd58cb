"""A column's values as what they are: numbers, dates or categories, any of which may be missing."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from interplay.adapters.tabular.display import format_level, format_number
from interplay.batch.cohorts import form_cohorts
from interplay.core.subsets import Floats, Integers, Masks
from interplay.views import formatting
from interplay.views.plots import canvas
from interplay.views.runs.columns import as_codes, commonest, typed
from interplay.views.shortening import short_labels

LEVEL_WIDTH = 24  # characters
_MAX_NUMBERS_AS_LEVELS = 3  # A column of so few numbers, such as 0 and 1, is a set of categories.
_MAX_LEVEL_CHARACTERS = 60  # Names that take more than this side by side are slanted.
_JITTER = 0.3  # Points of one category are spread this far to each side.
_MISSING_GAP = 0.15  # Missing values are drawn this share of the numbers' range to their left.
_MIN_DAYS_WITHOUT_TIMES = 5  # Dates that lie closer together are written with their times.
_TIME_UNITS = {"days": pd.Timedelta(days=1), "hours": pd.Timedelta(hours=1), "seconds": pd.Timedelta(seconds=1)}


@dataclass(frozen=True)
class Column:
    """The values of one player.

    Attributes:
        name: Its label.
        kind: What the values are.
        numbers: The numbers, Matplotlib's days, or each category's place in `levels`. NaN is missing.
        levels: The labels of the categories.
        is_ordered: Whether the order of `levels` means something.
    """

    name: str
    kind: Literal["numbers", "dates", "categories"]
    numbers: Floats
    levels: tuple[str, ...] = ()
    is_ordered: bool = True

    @classmethod
    def of(cls, values: pd.Series) -> "Column":
        [name] = short_labels([str(values.name)])
        values = typed(values)
        if values.dtype.kind == "M":
            return cls(name, "dates", dates.date2num(values.dt.tz_localize(None).to_numpy()))
        if values.dtype.kind == "m":
            longest = values.abs().max()
            unit = next((unit for unit, length in _TIME_UNITS.items() if longest >= 2 * length), "seconds")
            return cls(f"{name} ({unit})", "numbers", (values / _TIME_UNITS[unit]).to_numpy(float, na_value=np.nan))
        if values.dtype.kind in "iuf" and values.nunique() > _MAX_NUMBERS_AS_LEVELS:
            return cls(name, "numbers", values.to_numpy(float, na_value=np.nan))
        is_ordered = values.dtype.kind in "biuf" or bool(getattr(values.dtype, "ordered", False))
        codes, levels = as_codes(values)
        texts = list(map(format_number if values.dtype.kind == "f" else format_level, levels))
        if len(set(texts)) < len(texts):  # Rounding must not give two numbers one name.
            texts = list(map(str, levels))
        return cls(name, "categories", np.where(codes < 0, np.nan, codes), tuple(texts), is_ordered)

    @property
    def is_known(self) -> Masks:
        return np.isfinite(self.numbers)

    @property
    def unknown_label(self) -> str:
        return "missing or infinite" if np.isinf(self.numbers).any() else "missing"

    @property
    def labels(self) -> list[str]:
        return short_labels(self.levels, LEVEL_WIDTH)

    def text(self, number: float) -> str:
        """A number or a date of this column in words."""
        if self.kind != "dates":
            return format_number(number)
        is_short = np.ptp(self.numbers[self.is_known]) < _MIN_DAYS_WITHOUT_TIMES
        return f"{dates.num2date(number):%Y-%m-%d %H:%M}" if is_short else f"{dates.num2date(number):%Y-%m-%d}"

    def with_levels(self, kept: Integers) -> "Column":
        """These categories in this order, and one more for all others."""
        places = np.full(len(self.levels), len(kept))
        places[kept] = np.arange(len(kept))
        levels = [self.levels[level] for level in kept]
        if len(kept) < len(self.levels):
            levels.append(f"({formatting.count(len(self.levels) - len(kept), 'other')})")
        numbers = self.numbers.copy()
        numbers[self.is_known] = places[self._codes]
        return replace(self, numbers=numbers, levels=tuple(levels))

    def most_common(self, limit: int, weights: Floats | None = None) -> "Column":
        """At most `limit` categories, of which the last stands for the rare or the light ones."""
        if len(self.levels) <= limit:
            return self
        known_weights = None if weights is None else weights[self.is_known]
        return self.with_levels(commonest(self._codes, len(self.levels), limit - 1, known_weights))

    def sorted_by(self, effects: Floats) -> "Column":
        """Categories without an order of their own, by their mean effect."""
        if self.is_ordered:
            return self
        counts = np.bincount(self._codes, minlength=len(self.levels))
        sums = np.bincount(self._codes, effects[self.is_known], len(self.levels))
        return self.with_levels(np.argsort(sums / counts.clip(min=1), kind="stable"))

    @property
    def _codes(self) -> Integers:
        return self.numbers[self.is_known].astype(int)

    def groups(self, limit: int) -> tuple[Integers, list[str]]:
        """Each value's group, and their labels: up to `limit` categories or ranges, and then the missing values."""
        codes = np.zeros(len(self.numbers), int)
        if self.kind == "categories":
            common = self.most_common(limit)
            codes[self.is_known], labels = common._codes, common.labels
        else:
            codes[self.is_known], labels = self._ranges(limit)
        codes[~self.is_known] = len(labels)
        return codes, labels if self.is_known.all() else [*labels, self.unknown_label]

    def _ranges(self, limit: int) -> tuple[Integers, list[str]]:
        """Equally full ranges. A value that most inputs share, such as 0, leaves the others theirs."""
        known = self.numbers[self.is_known]
        distinct, codes, counts = np.unique(known, return_inverse=True, return_counts=True)
        if len(distinct) > limit:
            capped = np.repeat(np.arange(len(distinct)), np.minimum(counts, _fair_count(counts, limit)))
            bin_of_rank = np.zeros(len(distinct), int)
            bin_of_rank[capped] = form_cohorts(pd.Series(capped), limit).of_input
            codes = bin_of_rank[codes]
        extremes = pd.Series(known).groupby(codes).agg(["min", "max"]).to_numpy()
        return codes, [" to ".join(dict.fromkeys(map(self.text, ends))) for ends in extremes]

    def place_on_x_axis(self, ax: Axes) -> Floats:
        """Label the axis, and return where each value lies on it. Missing ones get a strip of their own."""
        ax.set_xlabel(canvas.literal(self.name), **canvas.font([self.name], size=canvas.FONT_SIZE + 1))
        jitter = np.random.default_rng(0).uniform(-_JITTER, _JITTER, len(self.numbers))
        if self.kind == "categories":
            codes, labels = self.groups(len(self.levels))
            label_x_ticks(ax, np.arange(len(labels)), labels)
            ax.set_xlim(-0.6, len(labels) - 0.4)
            return codes + jitter
        known = self.numbers[self.is_known]
        low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
        ticks = self._ticks(low, high) if low < high else known[:1]
        labels = list(map(self.text, ticks))
        gap = _MISSING_GAP * ((high - low) or 1)
        if not self.is_known.all():
            ticks = np.append(low - gap, ticks)
            labels.insert(0, self.unknown_label)
            ax.axvline(low - gap / 2, color=canvas.GREY, linewidth=0.8)
        if self.kind == "dates" or not self.is_known.all():
            label_x_ticks(ax, ticks, labels)
        return np.where(self.is_known, self.numbers, low - gap + gap * jitter)

    def _ticks(self, low: float, high: float) -> Floats:
        if self.kind == "dates":
            ticks = dates.AutoDateLocator(minticks=3).tick_values(dates.num2date(low), dates.num2date(high))
        else:
            ticks = MaxNLocator(6).tick_values(low, high)
        return np.array([tick for tick in ticks if low <= tick <= high])


def _fair_count(counts: Integers, n_bins: int) -> int:
    """How many inputs a bin holds, once each value that would overfill one has its own."""
    falling = np.sort(counts)[::-1]
    shares = (counts.sum() - np.append(0, falling[: n_bins - 1].cumsum())) / np.arange(n_bins, 0, -1)
    return max(int(shares.min()), 1)


def label_x_ticks(ax: Axes, places: np.ndarray, labels: list[str]) -> None:
    is_crowded = len(labels) * max(map(len, labels), default=0) > _MAX_LEVEL_CHARACTERS
    slant = canvas.SLANTED if is_crowded else {}
    ax.set_xticks(places, list(map(canvas.literal, labels)), **canvas.font(labels), **slant)
