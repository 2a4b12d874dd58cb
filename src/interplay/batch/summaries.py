"""What the sets of a run's inputs show as a whole. The tables are read a chunk at a time."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interplay._utils.validation import unknown_name_error

_SEPARATOR = "\x1f"  # Joins the names of a set into one key.
_Z_95 = 1.96
_MAX_PARTIAL_SUMS = 16


def _with_keys(sets: pa.Table) -> pa.Table:
    return sets.append_column("key", pc.binary_join(sets["players"], _SEPARATOR)).drop_columns("players")


def _add_up(partial_sums: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(partial_sums).groupby(["key", "order"]).sum()


def summarise(chunks_of_sets: Iterable[pa.Table], inputs: pd.Index) -> pd.DataFrame:
    """Each set's mean |effect| over these inputs, with its 95 % interval, and its mean effect."""
    partial_sums: list[pd.DataFrame] = []
    for chunk in chunks_of_sets:
        sets = _with_keys(chunk).to_pandas()
        # A word may stand in a text more than once.
        effects = sets[sets.input.isin(inputs)].groupby(["key", "order", "input"]).effect.sum()
        moments = pd.DataFrame({"effect": effects, "strength": effects.abs(), "square": effects**2})
        partial_sums.append(moments.groupby(["key", "order"]).sum())
        if len(partial_sums) > _MAX_PARTIAL_SUMS:
            partial_sums = [_add_up(partial_sums)]
    means = (_add_up(partial_sums) / max(len(inputs), 1)).reset_index()
    variances = (means.square - means.strength**2).clip(lower=0)
    margins = _Z_95 * np.sqrt(variances / max(len(inputs) - 1, 1))
    summary = means.assign(
        players=pd.Series([tuple(key.split(_SEPARATOR)) for key in means.key], dtype=object),
        low=(means.strength - margins).clip(lower=0),
        high=means.strength + margins,
    )
    summary = summary[["players", "order", "strength", "low", "high", "effect"]]
    return summary.sort_values("strength", ascending=False, ignore_index=True)


def effects_by_input(
    chunks_of_results: Iterable[pa.Table], chunks_of_sets: Iterable[pa.Table], sets: Sequence[Sequence[str]]
) -> list[pd.DataFrame]:
    """For each set, its effect on each input, largest first, beside its players' values if they have any."""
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
        effects = found[found.key == key].groupby("input").effect.sum().reindex(values.index, fill_value=0.0)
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
