"""An outcome as a Markdown table."""

import numpy as np

from benchmarks.constants.harness import Outcome, Trial


def _mean(outcome: Outcome, trial: Trial, name: str) -> str:
    values = [figures[name] for figures in trial.figures if name in figures]
    if not values:
        return "–"
    is_geometric = name in outcome.sweep.objective.doublings
    return f"{np.exp(np.mean(np.log(values))) if is_geometric else np.mean(values):.4g}"


def _row(outcome: Outcome, trial: Trial, names: list[str]) -> list[str]:
    is_in_use = trial is outcome.trials[0]
    marks = ["in use"] if is_in_use else []
    if trial is outcome.picked:
        marks.append("picked")
    mean, error = outcome.excess(trial)
    excess = "" if is_in_use else trial.error or f"{mean:+.2g} ± {error:.2g}"
    return [
        str(np.round(trial.value, 12).tolist()),
        *(_mean(outcome, trial, name) for name in names),
        excess,
        ", ".join(marks),
    ]


def table(outcome: Outcome) -> str:
    heading = f"### {outcome.sweep}: {outcome.verdict}"
    if not outcome.trials:
        return f"{heading}\n\nNo case runs a line that reads it.\n"
    in_use = outcome.trials[0]
    names = list(dict.fromkeys(name for figures in in_use.figures for name in figures))
    if "seconds" in names and "seconds" not in outcome.sweep.objective.doublings:
        names.remove("seconds")  # Those of the value in use come from a run that was slowed by tracing.
    headings = ["Value", *names, "Loss over the value in use", ""]
    trials = sorted(outcome.trials, key=lambda trial: np.ravel(trial.value).tolist())
    rows = [headings, ["---"] * len(headings), *(_row(outcome, trial, names) for trial in trials)]
    rule = f"{len(in_use.figures)} cases. Rule: {outcome.sweep.objective.rule(names)}."
    return "\n".join([heading, "", rule, "", *(f"| {' | '.join(row)} |" for row in rows), ""])
