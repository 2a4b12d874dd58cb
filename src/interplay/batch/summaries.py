"""What the sets of a run's inputs show as a whole, for one target. The tables are read a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interplay.batch import coverage as coverages
from interplay.batch.coverage import Coverage
from interplay.batch.selection import Selection
from interplay.batch.tables import SEPARATOR
from interplay.core.subsets import Floats

_Z_95 = 1.96
_MAX_PARTIAL_SUMS = 16
_MIN_BATCH_ROWS = 20_000  # Grouping fewer rows than this costs as much as grouping this many.
# What is summed over the inputs that list a set.
_MOMENTS: dict[str, Callable[[Any], Any]] = {
    "effect": lambda effects: effects,
    "strength": abs,
    "square": np.square,
    "positive": lambda effects: effects > 0,
    "negative": lambda effects: effects < 0,
}
# Of the inputs where a set has no row and need not be 0: their number, the number without a bound, and the bounds' sum.
_GAPS = ["unlisted", "unbounded", "cutoffs"]


def summarise(selection: Selection, also: Iterable[Sequence[str]] = ()) -> pd.DataFrame:
    """Each set's mean |effect| over the inputs, with its 95 % interval, its mean effect, and the counts of its signs.

    Where a set is `unlisted` on some inputs, its strength is a lower bound, `high` allows for the most that it can be
    there, and its mean effect is over the others. The sets in `also` get a row even if no input lists them.
    """
    n_inputs = len(selection.finished)
    coverage = coverages.of(selection.listed)
    exact_sums, n_exact_by_order = _exact_sums(selection)
    sums = _add_up([_sums_by_set(selection.listed.tables("sets"), coverage), *exact_sums])
    keys = {(SEPARATOR.join(players), len(players)) for players in also}
    if keys:
        sums = sums.reindex(sums.index.union(pd.MultiIndex.from_tuples(keys, names=["key", "order"])), fill_value=0)
    sums = sums.reset_index()
    players = pd.Series([tuple(key.split(SEPARATOR)) for key in sums.key], dtype=object)
    gaps = _gaps_by_set(players, sums.order, coverage) - sums[_GAPS]
    for order, n_exact in n_exact_by_order.items():
        gaps.loc[sums.order > order, ["unlisted", "unbounded"]] += n_exact
    unlisted = gaps.unlisted.round().astype(int)
    unseen = gaps.cutoffs.clip(lower=0).where(unlisted > 0, 0).mask(gaps.unbounded.round() > 0, np.inf)

    is_unknown = (unlisted > 0) & (sums.listed == 0)  # Nothing that was measured says that these are 0.
    strengths = (sums.strength / max(n_inputs, 1)).mask(is_unknown)
    variances = (sums.square / max(n_inputs, 1) - strengths**2).clip(lower=0)
    margins = _Z_95 * np.sqrt(variances / max(n_inputs - 1, 1))
    summary = pd.DataFrame(
        {
            "players": players,
            "order": sums.order.astype(int),
            "strength": strengths,
            "low": (strengths - margins).clip(lower=0),
            "high": strengths + margins + unseen / max(n_inputs, 1),
            "effect": (sums.effect / (n_inputs - unlisted).clip(lower=1)).mask(is_unknown),
            "unlisted": unlisted,
            "positive": sums.positive.astype(int),
            "negative": sums.negative.astype(int),
            "inputs": n_inputs,
        }
    )
    return summary.sort_values("strength", ascending=False, ignore_index=True)


def _exact_sums(selection: Selection) -> tuple[list[pd.DataFrame], dict[int, int]]:
    """The sums of the exact chunks, and how many of their inputs are measured up to each order."""
    sums_by_sets: dict[tuple[tuple[str, ...], ...], Floats] = {}
    n_by_order = {1: 0, 2: 0}
    for block in selection.exact_blocks:
        layout = selection.layout(block)
        n_by_order[1 if layout.pairs is None else 2] += len(block.numbers)
        matrices: dict[tuple[tuple[str, ...], ...], Floats] = {}
        matrices[tuple((name,) for name in layout.players)] = selection.matrix("totals", block)
        if layout.pairs:
            matrices[tuple(layout.pair_names())] = selection.matrix("pairs", block)
        for sets, matrix in matrices.items():
            sums = [np.full(len(sets), len(matrix)), *(of(matrix).sum(axis=0) for of in _MOMENTS.values())]
            sums_by_sets[sets] = sums_by_sets.get(sets, 0) + np.column_stack(sums)
    frames = []
    for sets, all_sums in sums_by_sets.items():
        index = pd.MultiIndex.from_tuples([(SEPARATOR.join(each), len(each)) for each in sets], names=["key", "order"])
        frames.append(pd.DataFrame(all_sums, index, ["listed", *_MOMENTS]).assign(**dict.fromkeys(_GAPS, 0.0)))
    return frames, n_by_order


def _with_keys(sets: pa.Table) -> pa.Table:
    return sets.append_column("key", pc.binary_join(sets["players"], SEPARATOR)).drop_columns("players")


def _add_up(partial_sums: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(partial_sums).groupby(["key", "order"]).sum()


def _in_batches(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    batch: list[pa.Table] = []
    n_rows = 0
    for table in tables:
        if n_rows >= _MIN_BATCH_ROWS:
            yield pa.concat_tables(batch)
            batch, n_rows = [], 0
        batch.append(table)
        n_rows += len(table)
    yield pa.concat_tables(batch)


def _sums_by_set(chunks_of_sets: Iterable[pa.Table], coverage: Coverage) -> pd.DataFrame:
    """Over the inputs that list a set: their number, the moments of its effect, and the gaps that its rows fill."""
    partial_sums: list[pd.DataFrame] = []
    cutoffs = cache(coverage.cutoffs)
    for chunk in _in_batches(chunks_of_sets):
        sets = _with_keys(chunk).to_pandas()
        # A word may stand in a text more than once.
        effects = sets.groupby(["key", "order", "input"]).effect.sum()
        moments = pd.DataFrame({"listed": 1, **{name: of(effects) for name, of in _MOMENTS.items()}})
        orders = effects.index.get_level_values("order").to_numpy()
        positions = coverage.inputs.get_indexer(effects.index.get_level_values("input"))
        own_cutoffs = np.zeros(len(effects))
        for order in np.unique(orders).tolist():
            own_cutoffs[orders == order] = cutoffs(order)[positions[orders == order]]
        moments[_GAPS] = _gaps(own_cutoffs)
        partial_sums.append(moments.groupby(["key", "order"]).sum())
        if len(partial_sums) > _MAX_PARTIAL_SUMS:
            partial_sums = [_add_up(partial_sums)]
    return _add_up(partial_sums)


def _gaps(cutoffs: Floats) -> Floats:
    """What an input with each cutoff adds to the `_GAPS` of a set that it has no row for."""
    is_unbounded = np.isinf(cutoffs)
    return np.column_stack([cutoffs > 0, is_unbounded, np.where(is_unbounded, 0, cutoffs)])


def _gaps_by_set(sets: pd.Series, orders: pd.Series, coverage: Coverage) -> pd.DataFrame:
    """The gaps that each set would have if no input listed it."""
    gaps = np.zeros((len(sets), len(_GAPS)))
    for order in orders.unique().tolist():
        has_order = (orders == order).to_numpy()
        gaps[has_order] = coverage.sums(sets[has_order].tolist(), _gaps(coverage.cutoffs(order)))
    return pd.DataFrame(gaps, columns=_GAPS)
