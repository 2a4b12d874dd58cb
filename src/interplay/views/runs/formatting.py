"""A run in words, the same in its text and its report."""

import math
from collections.abc import Hashable, Iterable
from itertools import chain

import pandas as pd

from interplay.batch.run import Run
from interplay.results.by_target import target_text
from interplay.results.quality import PLAIN_NAMES
from interplay.views import formatting
from interplay.views.shortening import short_labels

MAX_SETS = 20
MIN_SETS_PER_TARGET = 3
UNLISTED_NOTE = "≥: on some inputs the set is not listed, which need not mean 0."
_MAX_SUGGESTED_GROUPS = 10
MAX_TARGETS = 10
_MIN_IN_FULL = 999.5
_MAX_IN_FULL = 1e9


def short_names(sets: Iterable[tuple[str, ...]]) -> list[list[str]]:
    """The labels of each set's players. Players that differ keep labels that differ."""
    sets = list(sets)
    names = list(dict.fromkeys(chain.from_iterable(sets)))
    label_of = dict(zip(names, short_labels(names), strict=True))
    return [[label_of[name] for name in players] for players in sets]


def set_names(sets: Iterable[tuple[str, ...]]) -> list[str]:
    return [" × ".join(labels) for labels in short_names(sets)]


def target_names(targets: Iterable[Hashable]) -> list[str]:
    return short_labels(["no target" if target is None else target_text(target) for target in targets])


def by_target(summary: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows of each target, from the one with the most inputs down."""
    codes, _ = summary.target.factorize(use_na_sentinel=False)
    return sorted((sets for _, sets in summary.groupby(codes)), key=lambda sets: -sets.inputs.iloc[0])


def strongest(summary: pd.DataFrame, most: int) -> tuple[list[tuple[str, pd.DataFrame]], str]:
    """About `most` sets in all: each target's heading and its share of them, and a note on the targets left out.

    A run of one target has no heading.
    """
    groups = by_target(summary)
    if len(groups) <= 1:
        return [("", summary.head(most))], ""
    shown = groups[:MAX_TARGETS]
    n_sets = max(most // len(shown), MIN_SETS_PER_TARGET)
    names = target_names(sets.target.iloc[0] for sets in shown)
    headings = [
        f"Target {name}, {formatting.count(sets.inputs.iloc[0], 'input')}"
        for name, sets in zip(names, shown, strict=True)
    ]
    n_more = len(groups) - len(shown)
    note = f"{formatting.count(n_more, 'more target')} not shown" if n_more else ""
    return [(heading, sets.head(n_sets)) for heading, sets in zip(headings, shown, strict=True)], note


def signs(n_positive: int, n_negative: int) -> str:
    return f"{n_positive:,} up, {n_negative:,} down"


def size(value: float) -> str:
    """At least three digits, and an exponent only for a very large or small number."""
    return f"{value:,.0f}" if _MIN_IN_FULL <= value < _MAX_IN_FULL else f"{value:.3g}"


def strength(value: float, n_unlisted: int) -> str:
    """A set that some inputs do not list is at least this strong."""
    return f"≥ {size(value)}" if n_unlisted else size(value)


def interval(low: float, high: float) -> str:
    return f"{size(low)} … {size(high)}" if math.isfinite(high) else f"{size(low)} or more"


def footer_lines(run: Run) -> list[str]:
    """One line on how the run went, and one for each pair of columns that is worth grouping."""
    lines = [" · ".join(_outcome(run))]
    for pair in run.suggested_groups[:_MAX_SUGGESTED_GROUPS]:
        first, second = short_labels(pair)
        lines.append(f"Consider grouping {first} and {second}: one is a function of the other.")
    return [formatting.printable(line) for line in lines]


def _outcome(run: Run) -> list[str]:
    inputs = run.figures(["fidelity", "churn"])
    n_failed = len(run.errors)
    all_inputs = formatting.count(run.description["count"], "input")
    method = run.description["method"][0]
    parts = [f"{len(run) - n_failed:,} of {all_inputs} explained by {method}"]
    if n_failed:
        parts.append(f"{n_failed:,} failed")
    if inputs.fidelity.notna().any():
        parts.append(f"{PLAIN_NAMES['fidelity']}: {formatting.percent(inputs.fidelity.median())} (median)")
    if inputs.churn.notna().any():
        parts.append(f"{PLAIN_NAMES['churn']}: {formatting.rounded_percent(inputs.churn.mean())} (mean)")
    return parts
