"""A run of answers in words, the same in its text, its plot and its report."""

from typing import Any

import pandas as pd

from interplay.batch.run import Run
from interplay.results.formatting import NOT_MEASURED
from interplay.views import formatting
from interplay.views.shortening import short_labels

PART_HEADINGS = ["present", "source", "against", "mean total", "95 %", "part"]
PAIR_HEADINGS = ["present", "either of", "only together", "against", "pair"]
LEGEND = "Counts are of answers. A part counts only where the chat has it."
_MAX_NAME_LENGTH = 60
_VERDICTS = ("cited", "not from the context", "unclear")


def name(players: tuple[str, ...]) -> str:
    return ", ".join(short_labels(players, _MAX_NAME_LENGTH))


def verdict_line(run: Run) -> str:
    """How many answers have sources, and how many have none."""
    verdicts = run.verdicts.dropna()
    if verdicts.empty:
        return f"Sources are {NOT_MEASURED}: this method gives no citations."
    counts = verdicts.value_counts().reindex(_VERDICTS, fill_value=0)
    return " · ".join(
        f"{count:,} {verdict} ({formatting.rounded_percent(count / len(verdicts))})"
        for verdict, count in counts.items()
        if count or verdict != "unclear"
    )


def part_cells(parts: pd.DataFrame) -> list[list[str]]:
    """The rows of a summary, under `PART_HEADINGS`."""
    scale = parts.effect.abs().max()
    cells = []
    row: Any
    for row in parts.itertuples():
        total = "–" if pd.isna(row.effect) else formatting.signed(row.effect, scale)
        margin = "–" if pd.isna(row.effect_high) else formatting.margin(row.effect_high - row.effect, scale)
        unmeasured = f" ({NOT_MEASURED} in {row.unlisted:,})" if row.unlisted else ""
        cells.append([*_counts(row.present, row.source, row.against), total, margin, name(row.players) + unmeasured])
    return cells


def pair_cells(pairs: pd.DataFrame) -> list[list[str]]:
    """The rows of `Run.cited_pairs`, under `PAIR_HEADINGS`."""
    return [[*_counts(*counts), name(players)] for players, *counts in pairs.itertuples(index=False)]


def _counts(*counts: int) -> list[str]:
    return ["–" if pd.isna(count) else f"{count:,}" for count in counts]


def left_out(frame: pd.DataFrame, n_shown: int, noun: str) -> str:
    return f"{formatting.count(len(frame) - n_shown, 'more ' + noun)} not shown" if len(frame) > n_shown else ""
