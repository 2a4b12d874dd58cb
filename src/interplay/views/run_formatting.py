"""A run in words, the same in its text and its report."""

import math

from interplay.batch.run import Run
from interplay.views import formatting

MAX_SETS = 20
UNLISTED_NOTE = "≥: on some inputs the set is not listed, which need not mean 0."
_MAX_SUGGESTED_GROUPS = 10


def set_name(players: tuple[str, ...]) -> str:
    return formatting.printable(" × ".join(players))


def strength(value: float, n_unlisted: int) -> str:
    """A set that some inputs do not list is at least this strong."""
    return f"≥ {value:.3g}" if n_unlisted else f"{value:.3g}"


def interval(low: float, high: float) -> str:
    return f"{low:.3g} … {high:.3g}" if math.isfinite(high) else f"{low:.3g} or more"


def header_lines(run: Run) -> list[str]:
    """One line on how the run went, and one for each pair of columns that is worth grouping."""
    lines = [" · ".join(_outcome(run))]
    for first, second in run.suggested_groups[:_MAX_SUGGESTED_GROUPS]:
        lines.append(f"Consider grouping {first} and {second}: one is a function of the other.")
    return [formatting.printable(line) for line in lines]


def _outcome(run: Run) -> list[str]:
    inputs = run.inputs
    n_failed = int(inputs.error.notna().sum())
    all_inputs = formatting.count(run.description["count"], "input")
    method = run.description["method"][0]
    parts = [f"{len(inputs) - n_failed:,} of {all_inputs} explained by {method}"]
    if n_failed:
        parts.append(f"{n_failed:,} failed")
    if inputs.fidelity.notna().any():
        parts.append(f"median fidelity {formatting.percent(inputs.fidelity.median())}")
    if inputs.churn.notna().any():
        parts.append(f"mean churn {formatting.rounded_percent(inputs.churn.mean())}")
    return parts
