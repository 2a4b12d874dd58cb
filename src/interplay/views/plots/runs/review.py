"""Mean effects in groups of inputs, with their signs: cohorts, and a model's mistakes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from interplay.batch.run import Run
from interplay.core.subsets import Floats
from interplay.results.formatting import NOT_LISTED
from interplay.views import formatting
from interplay.views.plots import canvas
from interplay.views.plots.runs import rows
from interplay.views.plots.runs.subject import Subject
from interplay.views.shortening import short_labels

_MAX_ROWS = 26
_MAX_COHORTS = 12
_MAX_KINDS_OF_MISTAKE = 4
_WIDTH = 6.8  # inches, with the figures


def cohorts(
    run: Run, by: str | Iterable[object], bins: int | Sequence[float] | None, ax: Axes | None, most: int
) -> Axes:
    """Under each of the sets that differ most between the cohorts, a bar for each cohort."""
    subject = Subject.of_one_target(run)
    found = run.cohorts(by, bins=bins)  # An array has a value for each input of the whole run.
    if run.targets:
        found = found[[target == subject.run.targets[0] for target in found.target]]
    sizes = found.groupby("cohort", sort=False).n.max()
    largest = sizes.nlargest(_MAX_COHORTS).index
    sets = list(dict.fromkeys(found.players))
    shown_sets = sets[: min(most, _MAX_ROWS // (len(largest) + 1))]
    shown = found[found.cohort.isin(largest) & found.players.isin(shown_sets)]
    groups = [shown[[players == names for players in shown.players]] for names in shown_sets]
    shown = pd.concat(groups)

    names = short_labels([str(cohort) for cohort in sizes.index])
    name_of = dict(zip(sizes.index, names, strict=True))
    labels = [[name_of[cohort] for cohort in group.cohort] for group in groups]
    ax, ys = rows.under_headings(ax, list(zip(rows.set_labels(shown_sets), labels, strict=True)), _WIDTH)
    signs = shown.players.map(len).map(subject.sign)
    _draw_means(ax, ys, signs * shown.effect, shown.high - shown.effect, shown.n)
    _label_axis(ax, subject, signs)
    column = by if isinstance(by, str) else getattr(by, "name", None)
    notes = [canvas.omitted(len(sizes) - len(largest), "cohort"), canvas.omitted(len(sets) - len(groups), "difference")]
    what = "cohorts" if column is None else f"the cohorts of {short_labels([str(column)])[0]}"
    subject.set_title(ax, f"What differs most between {what}", *notes)
    return ax


def mistakes(run: Run, labels: Iterable[object] | None, ax: Axes | None, most: int) -> Axes:
    """Under each kind of mistake, what pushes most towards it, and the same effect on correct inputs."""
    subject = Subject.of(run)
    found = run.mistakes(labels)
    if found.empty:
        raise ValueError("The model makes no mistake on these inputs, so there is nothing to plot.")
    signs = found.players.map(len).map(subject.sign)
    found = found.assign(sign=signs, margin=found.wrong_high - found.wrong)
    found = found.assign(wrong=signs * found.wrong, correct=signs * found.correct)
    found = found.iloc[np.argsort(-found.wrong * found.n_wrong, kind="stable")]
    kinds = [group for _, group in found.groupby(list(found.filter(["label", "predicted"])), sort=False)]
    n_sets = max(most // min(len(kinds), _MAX_KINDS_OF_MISTAKE), 1)
    groups = [group.head(n_sets) for group in kinds[:_MAX_KINDS_OF_MISTAKE]]
    shown = pd.concat(groups)

    labelled = [(_kind_of_mistake(group.iloc[0]), rows.set_labels(group.players.tolist())) for group in groups]
    ax, ys = rows.under_headings(ax, labelled, _WIDTH)
    _draw_means(ax, ys, shown.wrong, shown.margin, shown.n_wrong)
    ax.plot(shown.correct, ys, "D", color="black", markerfacecolor="white", markersize=5)
    _label_axis(ax, subject, shown.sign, "bars: the wrong inputs · ◇: correct ones")
    n_left_out = len(kinds) - len(groups)
    more = f"{formatting.count(n_left_out, 'more kind')} of mistake not shown" if n_left_out else ""
    direction = "+ pushes towards the mistake, − away from it"
    replace(subject, names_target=False).set_title(ax, "What pushes the wrong inputs", more, direction=direction)
    return ax


def _kind_of_mistake(row: pd.Series) -> str:
    label, predicted = short_labels([str(row.get("label")), str(row.predicted)])
    return canvas.wrapped(f"truly {label}, predicted {predicted}" if "label" in row else f"predicted {predicted}")


def _draw_means(ax: Axes, ys: Floats, means: pd.Series, margins: pd.Series, counts: pd.Series) -> None:
    colours = list(map(canvas.colour, means))
    ax.barh(ys, means, rows.BAR_HEIGHT, color=colours, xerr=margins.fillna(0), error_kw={"linewidth": 1})
    ax.use_sticky_edges = False
    scale = means.abs().max()
    texts = [
        f"{formatting.signed(mean, scale)}   n = {count:,}" if count else NOT_LISTED
        for mean, count in zip(means, counts, strict=True)
    ]
    rows.write_beside(ax, texts, ys)


def _label_axis(ax: Axes, subject: Subject, signs: pd.Series, *details: str) -> None:
    lines = [f"mean effect ({subject.score}), with its 95 % interval", *details]
    canvas.set_x_label(ax, "\n".join([*lines, canvas.REVERSED_NOTE] if (signs < 0).any() else lines))
