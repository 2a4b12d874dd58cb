"""Bars as long as the mean |effect|, with its negative part to the left and its positive part to the right."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from interplay.adapters.tabular.display import format_level
from interplay.batch.run import Run
from interplay.core.subsets import Floats
from interplay.results.formatting import NOT_LISTED
from interplay.views import formatting
from interplay.views.plots import canvas
from interplay.views.plots.runs import rows
from interplay.views.plots.runs.subject import Subject
from interplay.views.runs import formatting as run_formatting
from interplay.views.shortening import short_labels

_WIDTH = 7.4  # inches, with the figures
_MAX_SETS_COMPARED = 10


def seen_again_first(summary: pd.DataFrame, subject: Subject) -> pd.DataFrame:
    """One text says nothing about a data set, however large a word's or a pair's effect on it."""
    if not subject.is_of_texts or subject.run.has_answers:
        return summary
    return summary.iloc[np.argsort(summary.positive + summary.negative < 2, kind="stable")]


def summary(run: Run, ax: Axes | None, most: int, only_players: bool = False) -> Axes:
    """The strongest sets, or single players, of each target."""
    subject = Subject.of(run)
    ranked = seen_again_first(run.summary(), subject)
    if only_players:
        ranked = ranked[ranked.order == 1]
    groups, note = ([("", ranked.head(most))], "") if run.has_answers else run_formatting.strongest(ranked, most)
    sets = pd.concat([sets for _, sets in groups])
    labels = iter(rows.set_labels(sets.players.tolist()))
    labelled = [(heading, [next(labels) for _ in range(len(own))]) for heading, own in groups]
    ax, ys = rows.under_headings(ax, labelled, _WIDTH)
    _draw(ax, subject, sets, ys)
    what = "The parts that matter most" if only_players else "The parts and sets that matter most"
    once = "those seen in one text only come last" if subject.is_of_texts and not run.has_answers else ""
    subject.set_title(ax, what, once, note)
    return ax


def partners(subject: Subject, player: str, ax: Axes | None, most: int) -> Axes:
    """The pairs that a player is in. As in `Run.partners`, means are over the inputs that list the pair."""
    found = subject.run.partners(player)
    shown = found.head(most).assign(order=2, unlisted=0)
    ax, ys = rows.under_headings(ax, [("", short_labels(shown.partner.tolist()))], _WIDTH)
    _draw(ax, subject, shown, ys)
    is_partial = (shown.n < subject.n_inputs).any()
    notes = ["means over the inputs that list the pair" if is_partial else ""]
    notes.append(canvas.omitted(len(found) - len(shown), "pair"))
    subject.set_title(ax, f"What acts together with {short_labels([player])[0]}", *notes)
    return ax


def versus(run: Run, other: Run | Iterable[object], names: tuple[str, str] | None, ax: Axes | None, most: int) -> Axes:
    """A bar for each side under each set. Paired runs get a third, since equal strengths may hide a change."""
    if names is not None and (isinstance(names, str) or len(names) != 2):
        raise ValueError(f"names must be two names, one for each side, not {names!r}.")
    subject = Subject.of(run)
    both = run.versus(other)
    sets = both.head(min(most, _MAX_SETS_COMPARED))
    sides = short_labels([str(name) for name in names or _names_of_sides(run, other)])
    headings = rows.set_labels(sets.players.tolist())
    if not subject.has_one_target:
        targets = run_formatting.target_names(sets.target)
        headings = [f"{heading} (target {target})" for heading, target in zip(headings, targets, strict=True)]
    labels = [*sides, "row-by-row change"] if "distance" in sets else sides
    ax, centres = rows.under_headings(ax, [(heading, labels) for heading in headings], _WIDTH)
    ys = centres.reshape(len(sets), len(labels)).T
    scale = sets.filter(["strength_a", "strength_b", "distance"]).max().max()
    for suffix, own_ys in zip(("_a", "_b"), ys, strict=False):
        own = sets.filter(regex=f"{suffix}$").rename(columns=lambda name: name[:-2])
        _draw(ax, subject, own.assign(order=sets.players.map(len)), own_ys, scale)
    if "distance" in sets:
        ax.barh(ys[2], sets.distance, rows.BAR_HEIGHT, color=canvas.GREY)
        rows.write_beside(ax, [_size(distance, scale) for distance in sets.distance], ys[2])
    _label_axis(ax, subject, sets)
    subject.set_title(ax, f"{sides[0]} beside {sides[1]}", canvas.omitted(len(both) - len(sets), "difference"))
    return ax


def _names_of_sides(run: Run, other: Run | Iterable[object]) -> tuple[str, str]:
    """Truth values such as `rows.sex == "Female"` keep their column's name, and the run knows its values."""
    if isinstance(other, Run):
        return "this run", "the other run"
    if not isinstance(other, pd.Series) or other.name is None:
        return "the chosen inputs", "the rest"
    if other.dtype == bool and len(other) == len(run) and other.name in (run.description.get("players") or ()):
        values = run.values_of([str(other.name)]).iloc[:, 0].map(format_level)
        chosen, rest = set(values[other.to_numpy()]), set(values[~other.to_numpy()])
        if len(chosen) == 1 and not chosen & rest:
            return f"{other.name} = {chosen.pop()}", f"{other.name} = {rest.pop()}" if len(rest) == 1 else "the rest"
    return f"chosen by {other.name}", "the rest"


def _draw(ax: Axes, subject: Subject, sets: pd.DataFrame, ys: Floats, scale: float | None = None) -> None:
    """The two parts of a strength follow from it and the mean effect: (strength ± mean) / 2."""
    listed_share = 1 - sets.unlisted / sets.inputs if "inputs" in sets and not subject.run.has_answers else 1
    signs = sets.order.map(subject.sign) if "order" in sets else pd.Series(1, sets.index)
    means = signs * sets.effect * listed_share
    ax.barh(ys, (sets.strength + means) / 2, rows.BAR_HEIGHT, color=canvas.PLUS)
    ax.barh(ys, -(sets.strength - means) / 2, rows.BAR_HEIGHT, color=canvas.MINUS)
    ax.use_sticky_edges = False
    scale = sets.strength.max() if scale is None else scale
    rows.write_beside(ax, [_figures(row, sign, scale) for row, sign in zip(sets.itertuples(), signs, strict=True)], ys)
    _label_axis(ax, subject, sets)


def _size(value: float, scale: float) -> str:
    return NOT_LISTED if np.isnan(value) else formatting.signed(value, scale)[1:]


def _figures(row: Any, sign: int, scale: float) -> str:
    text = _size(row.strength, scale)
    if np.isnan(row.strength):
        return text
    if row.unlisted:
        text = f"≥ {text}"
    elif hasattr(row, "inputs"):
        text = f"{text} {formatting.margin(row.high - row.strength, scale)}".rstrip()
    if not hasattr(row, "positive"):
        return text
    counts = int(row.positive), int(row.negative)
    return f"{text}   {run_formatting.signs(*counts[::sign])}"


def _label_axis(ax: Axes, subject: Subject, sets: pd.DataFrame) -> None:
    lines = [f"mean size of the effect ({subject.score}):", "its negative part to the left, its positive to the right"]
    if "order" in sets and (sets.order.map(subject.sign) < 0).any():
        lines.append(canvas.REVERSED_NOTE)
    if sets.filter(like="unlisted").fillna(0).to_numpy().any():
        lines.append(canvas.wrapped(run_formatting.UNLISTED_NOTE, canvas.TITLE_WIDTH))
    canvas.set_x_label(ax, "\n".join(lines))


def orders(subject: Subject, ax: Axes | None) -> Axes:
    strengths = subject.run.by_order()
    ax = canvas.curve_axes(ax, "parts in a set", "summed strength")
    ax.bar(strengths.index, strengths, color=canvas.NEUTRAL)
    ax.set_xticks(strengths.index)
    subject.set_title(ax, "Strength by the size of the set", direction="")
    return ax
