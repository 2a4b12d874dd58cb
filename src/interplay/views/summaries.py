"""The analyses as text."""

from functools import singledispatch

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from interplay.results.analyses import Comparison, Faithfulness, Stability
from interplay.views import formatting, rows

_MOST_ROWS = 12


def table(headings: list[str], cells: list[list[str]], text_columns: int = 0) -> Table:
    """Numbers to the right, and then the last `text_columns` to the left."""
    grid = Table(box=None, header_style="dim")
    for place, heading in enumerate(headings):
        grid.add_column(
            Text(heading), justify="left" if place >= len(headings) - text_columns else "right", overflow="fold"
        )
    for row in cells:
        grid.add_row(*map(Text, row))
    return grid


@singledispatch
def render(record: object) -> RenderableType:
    raise TypeError(f"{type(record).__name__} has no text form.")


@render.register
def _(stability: Stability) -> RenderableType:
    parts: list[RenderableType] = [stability.explanation]
    for name, figures in stability.protocols.items():
        cells = [
            [str(order), *("–" if value != value else f"{value:.3g}" for value in row)]
            for order, *row in figures.by_order.itertuples()
        ]
        inputs = formatting.count(figures.inputs, "perturbed input")
        heading = f"\n{name.capitalize()} protocol, {inputs}: OOD ratio {100 * figures.ood_ratio:.0f} %"
        parts += [Text(heading, "bold"), table(["order", "similarity", "consistency", "variance"], cells)]
    return Group(*parts)


@render.register
def _(comparison: Comparison) -> RenderableType:
    listed, names = comparison.listed, formatting.names(comparison)
    scale = max(map(abs, (*listed.before, *listed.after, comparison.change)))
    cells = []
    for place, row in enumerate(rows.change_rows(comparison, _MOST_ROWS)):
        sides = [formatting.signed(side[place], scale) if row.is_term else "" for side in (listed.before, listed.after)]
        cells.append([formatting.signed(row.effect, scale), *sides, row.label(names)])
    first, second, change = (formatting.signed(value, scale) for value in (*comparison.predictions, comparison.change))
    heading = formatting.printable(f"{comparison.facts.target or ''}   {comparison.facts.score}").strip()
    orders = " · ".join(
        f"{order}: {formatting.signed(value, scale)}" for order, value in comparison.by_order.change.items()
    )
    return Group(
        Text(f"{heading} {first} → {second} ({change})\n"),
        table(["change", "before", "after", "term"], cells, 1),
        Text(f"\n by order  {orders}"),
    )


@render.register
def _(curves: Faithfulness) -> RenderableType:
    areas = (
        formatting.signed(area, max(curves.deletion) - min(curves.deletion))
        for area in (curves.deletion_area, curves.insertion_area)
    )
    text = "Mean {} over {}: {} under deletion (lower is better), {} under insertion (higher is better)"
    return Text(
        text.format(formatting.printable(curves.facts.score), formatting.count(len(curves.counts) - 1, "step"), *areas)
    )
