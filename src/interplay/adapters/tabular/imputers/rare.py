"""Finding the background's values that some samples lack, and the rows that probe them.

A probe is a background row, the *donor*, in which one player's columns come from another, the *source*. All probes of
a column share a donor, so they differ in nothing but that player.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from interplay.adapters.tabular.background import Background
from interplay.core.masker import Masker
from interplay.core.rare_values import RARE_COUNT, RareValues
from interplay.core.subsets import Floats, Integers, Masks

# Frequencies come from this many values of the background, but from no fewer than this many rows.
_MAX_SEARCHED_VALUES = 1 << 20
_MIN_SEARCHED_ROWS = 20_000
# The edges of a column's tails are quantiles of this many values.
_MAX_QUANTILE_VALUES = 4096
# The most categories of one column that are probed: rare ones, and common ones that a row may make rare.
_MAX_RARE_CATEGORIES = 64
_MAX_COMMON_CATEGORIES = 4
# A game's own samples are probed only once, so more of the categories that they lack can be.
_MAX_UNSEEN_CATEGORIES = 256
# A column with a single rare value, such as a flag, has probes to spare. It is tried in this many donors.
_DONORS_OF_ONE_VALUE = 3
# This many rows are outliers, and as many are random.
_N_WHOLE_ROWS = 256
# Outliers are picked from fewer rows than the probes if the columns are many, but from no fewer than this.
_MIN_OUTLIER_CANDIDATES = 2048
# The probes of this many sets of samples are remembered.
_MAX_REMEMBERED = 8


class _Probe(NamedTuple):
    """A source, its twin's source, and the share of the background that it stands for. Rows are searched ones."""

    source: int
    twin: int
    weight: float
    share: float = 0.0  # That of its own category, where that may be more.


class RareRows(Masker):
    """The masker of the probes. A sample is three indices: the donor, the player and the source.

    Args:
        background: Whose values are probed.
        conditional: Whether the kept columns can make a common value rare.
    """

    name = "rare values of the background"

    def __init__(self, background: Background, conditional: bool) -> None:
        self._background = background
        self._conditional = conditional
        self._found: dict[bytes | int, RareValues] = {}

    def identity(self) -> object:
        return ("rare values",)

    def fill(self, original: Floats, removed: Masks, samples: Floats) -> Floats:
        rows = self._background.rows
        donors, players, sources = samples.astype(np.intp).T
        filled = rows[donors]
        probes, columns = np.nonzero(self._background.player_of_column == players[:, None])
        filled[probes, columns] = rows[sources[probes], columns]
        return filled

    @cached_property
    def outliers(self) -> RareValues:
        """The rows that are furthest out in two columns at once, which no probe of a single column resembles."""
        background = self._background
        n_candidates = max(_MAX_SEARCHED_VALUES // background.rows.shape[1], _MIN_OUTLIER_CANDIDATES)
        candidates = self._searched[:: -(-len(self._searched) // n_candidates)]
        distances = np.abs(background.rows[candidates] - background.moments[0]) / background.distance_scales()
        distances[~np.isfinite(distances)] = 0
        largest_two = np.partition(distances, max(distances.shape[1] - 2, 0), axis=1)[:, -2:]
        rows = candidates[np.argsort(-largest_two.prod(1), kind="stable")[:_N_WHOLE_ROWS]]
        return self._whole_rows(rows, 1 / len(candidates))

    @cached_property
    def random_rows(self) -> RareValues:
        """Further rows, which may hold a rare combination of common values."""
        n_rows = len(self._background.rows)
        rows = np.random.default_rng(0).choice(n_rows, min(_N_WHOLE_ROWS, n_rows), replace=False)
        return self._whole_rows(rows, 1 / len(rows))

    def _whole_rows(self, rows: Integers, share: float) -> RareValues:
        players = np.zeros_like(rows)
        samples = np.column_stack([rows, players, rows]).astype(float)
        shares = np.full(len(rows), share)
        return RareValues(self, samples, players, rows, np.arange(len(rows)), shares, shares)

    def missing_from(self, rows: Floats) -> RareValues:
        """Probes of the categories that none of these rows has, and of the numbers beyond their range."""
        of_columns = self._remembered(rows.tobytes(), len(rows), rows)
        return replace(of_columns, outliers=self.outliers, random_rows=self.random_rows)

    def likely_missed_by(self, n_draws: int) -> RareValues:
        """Probes of the values of which this many draws hold few or none."""
        return self._remembered(n_draws, n_draws, None)

    def _remembered(self, key: bytes | int, n_samples: int, seen_rows: Floats | None) -> RareValues:
        found = self._found.get(key)
        if found is None:
            if len(self._found) >= _MAX_REMEMBERED:
                self._found.clear()
            found = self._found[key] = self._find(min(RARE_COUNT / n_samples, 1 / RARE_COUNT), seen_rows)
        return found

    @cached_property
    def _searched(self) -> Integers:
        """All rows of the background, or else random ones and those that hold each column's extremes."""
        rows = self._background.rows
        n_searched = max(_MAX_SEARCHED_VALUES // rows.shape[1], _MIN_SEARCHED_ROWS)
        if len(rows) <= n_searched:
            return np.arange(len(rows))
        extremes = [(rows == extreme.reduce(rows)).argmax(0) for extreme in (np.fmin, np.fmax)]
        return np.unique(np.concatenate([np.random.default_rng(0).choice(len(rows), n_searched, False), *extremes]))

    def _find(self, max_share: float, seen_rows: Floats | None) -> RareValues:
        background = self._background
        searched = self._searched
        is_whole = len(searched) == len(background.rows)
        columns = background.rows.T if is_whole else background.rows[searched].T
        samples: list[tuple[int, int, int]] = []
        twins: list[int] = []
        weights: list[float] = []
        shares: list[float] = []
        for column in np.argsort(background.player_of_column, kind="stable").tolist():
            values = np.ascontiguousarray(columns[column])
            seen = None if seen_rows is None else seen_rows[:, column]
            if background.discrete[column]:
                probes = _category_probes(values, seen, max_share, self._conditional)
            else:
                probes = _number_probes(values, seen, max_share)
            donors = _donors(values, probes)
            by_source = {probe.twin: _Probe(probe.twin, probe.twin, 0) for probe in probes}
            by_source |= {probe.source: probe for probe in probes}
            for donor in donors:
                place_of = {source: len(samples) + place for place, source in enumerate(by_source)}
                for source, twin, weight, share in by_source.values():
                    samples.append((searched[donor], background.player_of_column[column], searched[source]))
                    twins.append(place_of[twin])
                    weights.append(weight / len(donors))
                    shares.append(max(weight, share) / len(donors))
        table = np.array(samples, np.int64).reshape(-1, 3)
        _, players, sources = table.T
        twin_of = np.array(twins, np.int64)
        return RareValues(self, table.astype(float), players, sources, twin_of, np.array(weights), np.array(shares))


def _donors(values: Floats, probes: list[_Probe]) -> list[int]:
    """The row of the heaviest probe, or several rows with its value if it is the only one."""
    if not probes:
        return []
    heaviest = max(probes, key=lambda probe: probe.weight)
    if len(probes) > 1 or not heaviest.weight:
        return [heaviest.source]
    alike = np.flatnonzero(values == values[heaviest.source])
    return alike[:: -(-len(alike) // _DONORS_OF_ONE_VALUE)].tolist() if len(alike) else [heaviest.source]


def _category_probes(values: Floats, seen: Floats | None, max_share: float, conditional: bool) -> list[_Probe]:
    """A probe for each rare category. Their twin is the most frequent of the others."""
    categories, sources, counts = np.unique(values, return_index=True, return_counts=True)
    by_frequency = np.argsort(counts, kind="stable")
    categories = categories[by_frequency]
    sources = sources[by_frequency]
    shares = counts[by_frequency] / len(values)
    if seen is None:
        is_rare = shares.cumsum() <= max_share
    else:
        is_rare = ~np.isin(categories, seen) & ~(np.isnan(categories) & np.isnan(seen).any())
    if is_rare.all():
        is_rare[-1] = False
    twin, *common = sources[~is_rare][::-1][: _MAX_COMMON_CATEGORIES if conditional else 1].tolist()
    probes = [_Probe(source, twin, 0) for source in common]
    most = _MAX_RARE_CATEGORIES if seen is None else _MAX_UNSEEN_CATEGORIES
    probed = np.flatnonzero(is_rare)[-most:]
    if len(probed):
        # The kept columns can make a rare category more frequent than the background does.
        rare_share = np.clip(shares[is_rare].sum(), max_share / 2 if conditional else 0, max_share)
        weights = shares[probed] * rare_share / shares[probed].sum()
        for source, weight, share in zip(sources[probed], weights, shares[probed], strict=True):
            probes.append(_Probe(source, twin, weight, share))
    return probes


def _number_probes(values: Floats, seen: Floats | None, max_share: float) -> list[_Probe]:
    """Probes of both tails, and of missing and infinite values if those are rare."""
    is_finite = np.isfinite(values)
    all_finite = is_finite.all()
    finite = values if all_finite else values[is_finite]
    if not len(finite):
        return []
    seen_finite = finite[:0] if seen is None else seen[np.isfinite(seen)]
    if len(seen_finite):
        edges = [seen_finite.min(), seen_finite.max()]
    else:
        ordered = np.sort(finite[:: -(-len(finite) // _MAX_QUANTILE_VALUES)])
        n_in_tail = int(min(max_share * len(values) / len(finite) * len(ordered), (len(ordered) - 1) // 2))
        edges = [ordered[n_in_tail], ordered[-1 - n_in_tail]]
    low, high = (_nearest_row(values, edge) for edge in edges)
    probes = [
        *_tail_probes(values, is_finite & (values < values[low]), low),
        *_tail_probes(values, is_finite & (values > values[high]), high),
    ]
    if seen is None and low != high:
        probes.append(_Probe(low, high, 0))
    if not all_finite:
        for is_special in np.isnan, np.isposinf, np.isneginf:
            rows = np.flatnonzero(is_special(values))
            share = len(rows) / len(values)
            is_rare = share <= max_share if seen is None else not is_special(seen).any()
            if len(rows) and is_rare:
                probes.append(_Probe(int(rows[0]), high, share))
    return probes


def _nearest_row(values: Floats, value: float) -> int:
    """A sample's value need not be in a searched row."""
    row = int((values == value).argmax())
    return row if values[row] == value else int(np.nanargmin(np.abs(values - value)))


def _tail_probes(values: Floats, is_in_tail: Masks, edge: int) -> Iterator[_Probe]:
    """Two strata of the values beyond that of the row `edge`, each with about half of their excess over it.

    A stratum is probed at its far end, which bounds what any monotonic model makes of it.
    """
    rows = np.flatnonzero(is_in_tail)
    if not len(rows):
        return
    distances = np.abs(values[rows] - values[edge])
    order = np.argsort(distances)
    rows = rows[order]
    excess = distances[order].cumsum()
    n_inner = int(np.searchsorted(excess, excess[-1] / 2, side="right"))
    if n_inner:
        yield _Probe(int(rows[n_inner - 1]), edge, n_inner / len(values))
    yield _Probe(int(rows[-1]), edge, (len(rows) - n_inner) / len(values))
