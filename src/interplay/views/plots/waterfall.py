"""Effects as steps that lead to the prediction. Where a method's numbers do not add up, the plot shows the gap."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from interplay.results.estimates import Attribution, Relevance
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.results.rows import NEGLIGIBLE_SHARE, Row
from interplay.views import formatting
from interplay.views.plots import canvas
from interplay.views.plots.terms import DrawnTerms
from interplay.views.story import Story

_START = "all parts removed"
_GAP = "gap: they do not add up"
_INDICES_THAT_OVERLAP = ("SII", "FBII")  # A set's value is in its players' totals already.
_INDICES_THAT_ADD_UP = ("SV", "k-SII", "STII", "FSII")


class End(NamedTuple):
    """Where the steps begin or end. One that is no score of the model is drawn hollow."""

    label: str
    score: float
    is_measured: bool = True
    half_width: float | None = None


def of_explanation(explanation: Explanation, ax: Axes | None, most: int = 12) -> Axes:
    """The terms as steps from the baseline to the prediction."""
    rows = explanation.summary_rows(most).rows
    return _draw(explanation, ax, rows, _start(explanation), explanation.why_no_terms)


def of_attribution(attribution: Attribution, ax: Axes | None, most: int = 12) -> Axes:
    """The values from the baseline on, and what they miss of the prediction."""
    note = ""
    if attribution.index in _INDICES_THAT_OVERLAP:
        rows = _totals(attribution, most)
        note = "each part's total, which includes its interactions"
    else:
        rows, n_smaller = attribution.listed.largest(most)
        rows += [attribution.listed.remainder(most, "effect")] if n_smaller else []
    is_cut = attribution.index in _INDICES_THAT_ADD_UP and attribution.n_unlisted
    title = f"{formatting.count(attribution.n_unlisted, 'set')} not listed" if is_cut else _GAP
    rows += _gap(attribution, attribution.baseline, rows, title)
    return _draw(attribution, ax, rows, _start(attribution), note)


def of_relevance(relevance: Relevance, ax: Axes | None, most: int = 12) -> Axes:
    """The relevances, ending at the prediction. PredDiff knows the baseline only if one set has all players."""
    rows = _totals(relevance, most)
    note = "a bar: what the score loses without that part"
    sets = zip(relevance.sets.indices, relevance.sets.effects, strict=True)
    whole = next((effect for members, effect in sets if len(members) == len(relevance.players)), None)
    if whole is not None:
        baseline = relevance.prediction - whole
        return _draw(relevance, ax, rows + _gap(relevance, baseline, rows, _GAP), End(_START, baseline), note)
    start = End("their sum starts from", relevance.prediction - math.fsum(row.effect for row in rows), False)
    warning = "They need not add up: ◇ is no score of the model, and its gap to the baseline was not measured"
    return _draw(relevance, ax, rows, start, note, warning)


def _start(result: Explanation | Attribution) -> End:
    return End(_START, result.baseline, half_width=result.baseline_half_width)


def _totals(result: Result, most: int) -> list[Row]:
    entries = Story.of(result).entries
    rows = []
    for player, _, total, margin, _ in entries[:most]:
        rows.append(Row("joint", (player,), total, (total - margin, total + margin) if margin > 0 else ()))
    if smaller := entries[most:]:
        title = formatting.count(len(smaller), "smaller part")
        rows.append(Row("smaller", (), math.fsum(entry.total for entry in smaller), title=title))
    return rows


def _gap(result: Result, baseline: float, rows: list[Row], title: str) -> list[Row]:
    gap = result.prediction - baseline - math.fsum(row.effect for row in rows)
    return [Row("residual", (), gap, title=title)] if abs(gap) > NEGLIGIBLE_SHARE * result.effect_scale else []


def _draw(result: Result, ax: Axes | None, rows: list[Row], start: End, *details: str) -> Axes:
    terms = DrawnTerms(result, rows)
    ax = draw_steps(
        ax,
        terms.rows,
        terms.labels(formatting.labels(result)),
        start=start,
        end=End("prediction" if result.facts.truth is None else "this input", result.prediction),
        scale=result.effect_scale,
        score=result.facts.score,
    )
    canvas.result_title(ax, result, *details)
    return ax


def draw_steps(
    ax: Axes | None, rows: list[Row], labels: list[str], *, start: End, end: End, scale: float, score: str
) -> Axes:
    """Draw each row as a bar that begins where the last one ended."""
    ax, centres = canvas.labelled_rows(ax, [start.label, *labels, end.label])
    levels = start.score + np.cumsum([0, *(row.effect for row in rows)])
    reach = [*levels, end.score]
    for row, level, y in zip(rows, levels[:-1], centres[1:-1], strict=True):
        ax.barh(y, row.effect, height=canvas.BAR_HEIGHT, left=level, **canvas.bar_style(row))
        bounds = canvas.draw_interval(ax, row, y, scale, start=level)
        canvas.value_beside(ax, formatting.signed(row.effect, scale), max(level, level + row.effect, *bounds), y)
        reach += bounds
    ax.vlines(levels, centres[:-1], centres[1:], color=canvas.GREY, linewidth=0.7, zorder=0)
    for (_, value, is_measured, half_width), y in (start, centres[0]), (end, centres[-1]):
        ax.plot(value, y, "D", color="black", markerfacecolor="black" if is_measured else "white", markersize=4)
        text = f" {formatting.signed(value, scale)} {formatting.margin(half_width or 0, scale)}"
        canvas.value_beside(ax, text.rstrip(), value, y)
    canvas.leave_room_for_values(ax, reach)
    canvas.set_x_label(ax, formatting.printable(score))
    _draw_legend(ax, rows, scale)
    return ax


def _draw_legend(ax: Axes, rows: list[Row], scale: float) -> None:
    """It explains only what is drawn."""
    joiners = {row.joiner for row in rows}
    handles: list[Artist] = []
    if "AND" in joiners:
        handles.append(Patch(facecolor=canvas.NEUTRAL, label="AND: only together"))
    if "OR" in joiners:
        handles.append(Patch(facecolor=canvas.NEUTRAL, label="OR: either is enough", **canvas.OR_HATCHING))
    if any(formatting.margin(row.half_width, scale) for row in rows):
        handles.append(Line2D([], [], color="black", linewidth=1, label="interval"))
    if handles:
        canvas.legend_below(ax, len(handles), handles)
