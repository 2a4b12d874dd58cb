"""The values of a run's columns, as a page draws them and forms cohorts of them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from interplay.adapters.tabular.display import format_level, format_number
from interplay.batch.cohorts import MISSING, form_cohorts
from interplay.batch.effects import SetEffects
from interplay.batch.moments import Measured, Moments
from interplay.batch.selection import Selection
from interplay.core.subsets import Floats
from interplay.views.runs.columns import as_codes, commonest, typed
from interplay.views.shortening import short_labels

MAX_LEVELS = 20  # The rarer categories of a column share one place on an axis, and one cohort.
COHORT_LINES = 10

_OTHERS = "(any other)"
_CELLS_AT_ONCE = 20_000_000


def _as_categories(values: pd.Series) -> pd.Series:
    """Each value's text, in the column's own order. Missing values stay missing."""
    codes, distinct = as_codes(values)
    kept = commonest(codes[codes >= 0], len(distinct), MAX_LEVELS)
    texts = np.full(len(distinct) + 1, _OTHERS, object)
    texts[kept] = short_labels([format_level(level) for level in distinct[kept]])
    texts[-1] = None
    levels = list(dict.fromkeys([*texts[kept], *([_OTHERS] if len(kept) < len(distinct) else [])]))
    return pd.Series(pd.Categorical(texts[codes], levels))


def drawn_column(name: str, values: pd.Series) -> dict[str, object]:
    """Each value's text and its place: a number, a time in milliseconds or a category's code. NaN has none."""
    values = typed(values)
    if values.dtype.kind in "iuf":
        numbers = values.to_numpy(float, na_value=np.nan)
        texts = list(map(format_number, numbers.tolist()))
        return {"name": name, "kind": "number", "texts": texts, "places": numbers.tolist()}
    if values.dtype.kind == "M":
        times = values.dt.tz_localize(None)
        has_clock = (times.dropna() != times.dropna().dt.normalize()).any()
        texts = list(map(format_level, values if has_clock else times.dt.date))
        places = (times - pd.Timestamp(0).as_unit("s")).dt.total_seconds() * 1000
        return {"name": name, "kind": "date", "texts": texts, "places": places.tolist()}
    categories = _as_categories(values).cat
    levels = categories.categories.tolist()
    missing = len(levels) if values.isna().any() else None
    return {
        "name": name,
        "kind": "category",
        "texts": short_labels(list(map(format_level, values))),
        "places": np.where(categories.codes < 0, len(levels), categories.codes).tolist(),
        "levels": levels if missing is None else [*levels, "missing"],
        "missing": missing,
    }


def _columns(selection: Selection, players: Sequence[str]) -> Iterator[tuple[str, pd.Series]]:
    """The values of all inputs, of as many columns at a time as fit in memory."""
    step = max(_CELLS_AT_ONCE // len(selection.numbers), 1)
    for start in range(0, len(players), step):
        for name, values in SetEffects(selection).values(players[start : start + step]).items():
            yield str(name), values


def cohorts(
    selection: Selection, label_of: dict[str, str], effects: Floats, names: Sequence[str]
) -> list[dict[str, object]]:
    """For each column, the mean effects in its cohorts, of the sets that differ most between them.

    Args:
        selection: All inputs of a target.
        label_of: The columns, with their names as they are shown.
        effects: Inputs × sets.
        names: Those of the sets.
    """
    is_known = ~np.isnan(effects)
    measured = Measured(np.where(is_known, effects, 0), is_known.astype(float))
    found: list[dict[str, object]] = []
    for column, raw in _columns(selection, list(label_of)):
        values = typed(raw)
        cohort_names, of_input = form_cohorts(values if values.dtype.kind in "iufM" else _as_categories(values), None)
        sizes = np.bincount(of_input)
        present = np.flatnonzero(sizes).tolist()
        if len(present) < 2:
            continue
        moments = Moments(len(sizes), len(names))
        moments.add(measured, of_input)
        frames = [moments.frame(cohort) for cohort in present]
        shown = np.argsort(-moments.between_groups(), kind="stable")[:COHORT_LINES].tolist()
        groups = [
            {"name": _cohort_name(cohort_names[cohort]), "n": int(sizes[cohort]), "means": means(frame.iloc[shown])}
            for cohort, frame in zip(present, frames, strict=True)
        ]
        found.append({"by": label_of[column], "names": [names[place] for place in shown], "groups": groups})
    return found


def _cohort_name(name: object) -> str:
    if isinstance(name, float):
        return format_number(name)
    return "missing" if name is MISSING else format_level(name)


def means(frame: pd.DataFrame) -> list[Any]:
    """Each line's `mean`, how far its interval reaches up to `high`, and its `n`."""
    return list(zip(frame["mean"].tolist(), (frame.high - frame["mean"]).tolist(), frame.n.tolist(), strict=True))
