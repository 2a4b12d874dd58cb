"""What the sets of a run's inputs show as a whole. The tables are read a chunk at a time."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interplay._utils.validation import unknown_name_error
from interplay.batch.coverage import Coverage
from interplay.core.subsets import Floats

_SEPARATOR = "\x1f"  # Joins the names of a set into one key.
_Z_95 = 1.96
_MAX_PARTIAL_SUMS = 16
# Of the inputs where a set has no row and need not be 0: their number, the number without a bound, and the bounds' sum.
_GAPS = ["unlisted", "unbounded", "cutoffs"]


def _with_keys(sets: pa.Table) -> pa.Table:
    return sets.append_column("key", pc.binary_join(sets["players"], _SEPARATOR)).drop_columns("players")


def _add_up(partial_sums: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(partial_sums).groupby(["key", "order"]).sum()


def summarise(
    chunks_of_sets: Iterable[pa.Table], coverage: Coverage, also: Iterable[Sequence[str]] = ()
) -> pd.DataFrame:
    """Each set's mean |effect| over the covered inputs, with its 95 % interval, and its mean effect.

    Where a set is `unlisted` on some inputs, its strength is a lower bound, and `high` allows for the most that it can
    be there. The sets in `also` get a row even if no input lists them.
    """
    n_inputs = len(coverage.inputs)
    sums = _sums_by_set(chunks_of_sets, coverage)
    keys = {(_SEPARATOR.join(players), len(players)) for players in also}
    if keys:
        sums = sums.reindex(sums.index.union(pd.MultiIndex.from_tuples(keys, names=["key", "order"])), fill_value=0)
    sums = sums.reset_index()
    players = pd.Series([tuple(key.split(_SEPARATOR)) for key in sums.key], dtype=object)
    gaps = _gaps_by_set(players, sums.order, coverage) - sums[_GAPS]
    unlisted = gaps.unlisted.round().astype(int)
    unseen = gaps.cutoffs.clip(lower=0).where(unlisted > 0, 0).mask(gaps.unbounded.round() > 0, np.inf)

    means = sums[["effect", "strength", "square"]] / max(n_inputs, 1)
    means = means.mask((unlisted > 0) & (sums.listed == 0))  # Nothing that was measured says that these are 0.
    variances = (means.square - means.strength**2).clip(lower=0)
    margins = _Z_95 * np.sqrt(variances / max(n_inputs - 1, 1))
    summary = pd.DataFrame(
        {
            "players": players,
            "order": sums.order,
            "strength": means.strength,
            "low": (means.strength - margins).clip(lower=0),
            "high": means.strength + margins + unseen / max(n_inputs, 1),
            "effect": means.effect,
            "unlisted": unlisted,
        }
    )
    return summary.sort_values("strength", ascending=False, ignore_index=True)


def _sums_by_set(chunks_of_sets: Iterable[pa.Table], coverage: Coverage) -> pd.DataFrame:
    """Over the inputs that list a set: their number, the moments of its effect, and the gaps that its rows fill."""
    partial_sums: list[pd.DataFrame] = []
    cutoffs = cache(coverage.cutoffs)
    for chunk in chunks_of_sets:
        sets = _with_keys(chunk).to_pandas()
        # A word may stand in a text more than once.
        effects = sets[sets.input.isin(coverage.inputs)].groupby(["key", "order", "input"]).effect.sum()
        moments = pd.DataFrame({"listed": 1, "effect": effects, "strength": effects.abs(), "square": effects**2})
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


def effects_by_input(
    chunks_of_results: Iterable[pa.Table],
    chunks_of_sets: Iterable[pa.Table],
    coverage: Coverage,
    sets: Sequence[Sequence[str]],
) -> list[pd.DataFrame]:
    """For each set, its effect on each input, largest first, beside its players' values if they have any.

    The effect is NaN where the input neither lists the set nor shows it to be 0.
    """
    names = sorted({name for players in sets for name in players})
    values, players_with_values = _values_by_input(chunks_of_results, names)
    if players_with_values:
        for name in names:
            if name not in players_with_values:
                raise unknown_name_error("player", name, players_with_values)
        keys = [_SEPARATOR.join(sorted(players, key=players_with_values.index)) for players in sets]
    else:  # Words are stored in lower case and in alphabetical order.
        keys = [_SEPARATOR.join(sorted(map(str.casefold, players))) for players in sets]
    wanted = pa.array(keys, pa.string())
    keyed = map(_with_keys, chunks_of_sets)
    found = pa.concat_tables(chunk.filter(pc.is_in(chunk["key"], wanted)) for chunk in keyed).to_pandas()
    frames = []
    for key, players in zip(keys, sets, strict=True):
        effects = found[found.key == key].groupby("input").effect.sum().reindex(coverage.inputs)
        effects = effects.mask(effects.isna() & coverage.is_zero_without_row(players), 0.0)
        frame = pd.concat([effects, values[list(players) if players_with_values else []]], axis=1)
        frames.append(frame.iloc[np.argsort(-np.abs(effects.to_numpy()), kind="stable")])
    return frames


def _values_by_input(chunks_of_results: Iterable[pa.Table], names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """These players' values for each input that did not fail, and all players that have values, in their order."""
    rows: dict[int, list[str | None]] = {}
    players_with_values: dict[str, None] = {}
    for chunk in chunks_of_results:
        for row in chunk.drop_null().to_pylist():
            value_of = dict(zip(row["players"], row["values"], strict=False))
            rows[row["input"]] = [value_of.get(name) for name in names]
            players_with_values |= dict.fromkeys(value_of)
    values = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="input"), names)
    return values.apply(_as_numbers_if_all_are), list(players_with_values)


def _as_numbers_if_all_are(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if (numbers.notna() | (column == "missing")).all() else column
