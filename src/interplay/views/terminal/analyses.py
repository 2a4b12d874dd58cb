"""The analyses as text."""

import math

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from interplay.results.analyses import Faithfulness, Stability, StabilityMetrics
from interplay.results.comparison import Comparison
from interplay.results.formatting import NOT_LISTED
from interplay.views import formatting

_MAX_CHANGES = 12
_MAX_UNCOMPARED = 8
_MAX_TOTALS = 4
_UNKNOWN = "?"


def table(headings: list[str], cells: list[list[str]], n_text_columns: int = 0) -> Table:
    """A table of numbers, aligned right, whose last `n_text_columns` hold text and are aligned left."""
    grid = Table(box=None, header_style="dim")
    n_number_columns = len(headings) - n_text_columns
    for position, heading in enumerate(headings):
        grid.add_column(Text(heading), justify="right" if position < n_number_columns else "left", overflow="fold")
    for row in cells:
        grid.add_row(*map(Text, row))
    return grid


def render_stability(stability: Stability) -> RenderableType:
    """The explanation, and a table by order for each protocol."""
    parts: list[RenderableType] = [stability.explanation]
    for name, figures in stability.protocols.items():
        inputs = formatting.count(figures.inputs, "perturbed input")
        ood_ratio = formatting.rounded_percent(figures.ood_ratio)
        parts.append(Text(f"\n{name.capitalize()} protocol, {inputs}: OOD ratio {ood_ratio}", "bold"))
        parts.append(_figures_table(figures))
    return Group(*parts)


def _figures_table(figures: StabilityMetrics) -> Table:
    cells = []
    for order, *values in figures.by_order.itertuples():
        texts = ["–" if math.isnan(value) else f"{value:.3g}" for value in values]
        cells.append([str(order), *texts])
    return table(["order", "similarity", "consistency", "variance"], cells)


def render_comparison(comparison: Comparison) -> RenderableType:
    """The two predictions, the terms that changed most, those that were not compared, and sums by order."""
    changes = comparison.listed
    names = formatting.names(comparison)
    effects = [abs(effect) for effect in (*changes.before, *changes.after) if effect is not None]
    scale = max([*effects, abs(comparison.change)])

    def signed(value: float | None) -> str:
        return NOT_LISTED if value is None else formatting.signed(value, scale)

    def sides(position: int) -> list[str]:
        return [signed(changes.before[position]), signed(changes.after[position])]

    cells = []
    for position, row in enumerate(comparison.summary_rows(_MAX_CHANGES)):
        change = [signed(row.effect), formatting.margin(row.half_width, scale)]
        cells.append([*change, *(sides(position) if row.members else ["", ""]), row.label(names)])
    uncompared = range(len(changes) - comparison.n_uncompared, len(changes))
    for position in uncompared[:_MAX_UNCOMPARED]:
        cells.append([_UNKNOWN, "", *sides(position), changes.row(position).label(names)])
    if len(uncompared) > _MAX_UNCOMPARED:
        cells.append([_UNKNOWN, "", "", "", f"{len(uncompared) - _MAX_UNCOMPARED:,} more"])
    headings = ["change", "95 %", "before", "after", "term"]
    if not any(line[1] for line in cells):
        for line in headings, *cells:
            del line[1]

    subject = formatting.printable(f"{comparison.facts.target or ''}   {comparison.facts.score}").strip()
    first, second = comparison.predictions
    by_order = " · ".join(
        f"{order}: {_UNKNOWN if math.isnan(change) else signed(change)}"
        for order, change in comparison.by_order.change.items()
    )
    parts: list[RenderableType] = [
        Text(f"{subject} {signed(first)} → {signed(second)} ({signed(comparison.change)})\n"),
        table(headings, cells, n_text_columns=1),
        Text(f"\n by order  {by_order}"),
    ]
    if uncompared and comparison.total_changes:
        largest = sorted(zip(names, comparison.total_changes, strict=True), key=lambda pair: -abs(pair[1]))
        by_player = " · ".join(f"{name}: {signed(change)}" for name, change in largest[:_MAX_TOTALS])
        parts.append(Text(f" totals    {by_player}"))
    if uncompared:
        parts.append(
            Text(f" {_UNKNOWN}: one side does not list this term, or one that could account for the difference", "dim")
        )
    if comparison.fidelity_warning:
        parts.append(Text(f" {comparison.fidelity_warning}", "yellow"))
    return Group(*parts)


def render_faithfulness(curves: Faithfulness) -> RenderableType:
    """The areas under the two curves."""
    scale = max(curves.deletion) - min(curves.deletion)
    score = formatting.printable(curves.facts.score)
    steps = formatting.count(len(curves.counts) - 1, "step")
    deletion = formatting.signed(curves.deletion_area, scale)
    insertion = formatting.signed(curves.insertion_area, scale)
    return Text(
        f"Mean {score} over {steps}: {deletion} under deletion (lower is better), "
        f"{insertion} under insertion (higher is better)"
    )
