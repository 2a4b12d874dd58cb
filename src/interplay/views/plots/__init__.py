"""Matplotlib pictures of results. Each draws on the axes that it is given, returns them, and shows nothing."""

from collections.abc import Callable

from matplotlib.axes import Axes

from interplay._utils.validation import check_choice, check_int
from interplay.results.estimates import Attribution, Relevance
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.views.plots import answer, bars, curves, grid, photo, regions, saturation, waterfall, words

# Functions by the kind of plot, the default first. Each takes a record, the axes or None, and optionally `most`.
Plots = dict[str, Callable[..., Axes]]

_ON_PICTURE: Plots = {"image": photo.photo, "panels": regions.panels, "heatmap": regions.heatmap}
_FOR_EVERY_RESULT: Plots = {
    "bars": bars.bars,
    "graph": bars.graph,
    "pairs": bars.pairs,
    "orders": curves.orders,
    "sorted": curves.ranked,
}


def plot(record: object, plots: Plots, kind: str | None, ax: Axes | None, most: int | None) -> Axes:
    """Draw one of a record's `plots`."""
    kind = kind or next(iter(plots))
    check_choice("plot of this result called", kind, plots)
    if most is None:
        return plots[kind](record, ax)
    return plots[kind](record, ax, check_int("most", most, minimum=1))


def explanation_plots(explanation: Explanation) -> Plots:
    plots = _input_plots(explanation, _ON_PICTURE)
    if explanation.has_citations:
        plots["citations"] = answer.citations_of_one
    plots["waterfall"] = waterfall.of_explanation
    if explanation.curve is not None:
        plots["curve"] = saturation.curve
    plots.update(_FOR_EVERY_RESULT)
    if explanation.fidelity is not None and explanation.scored.uniform:
        plots["fidelity"] = curves.fidelity
    return plots


def attribution_plots(attribution: Attribution) -> Plots:
    return _input_plots(attribution, _ON_PICTURE) | _FOR_EVERY_RESULT | {"waterfall": waterfall.of_attribution}


def relevance_plots(relevance: Relevance) -> Plots:
    on_picture: Plots = {} if relevance.reference is None else {"reference": regions.reference}
    plots = _input_plots(relevance, on_picture | _ON_PICTURE)
    return plots | _FOR_EVERY_RESULT | {"waterfall": waterfall.of_relevance}


def _input_plots(result: Result, on_picture: Plots) -> Plots:
    """The plots that draw on the text, the picture or the grid that was explained."""
    plots: Plots = {}
    if result.facts.texts:
        plots["text"] = words.text
    if result.facts.picture:
        plots.update(on_picture)
    if result.facts.grid is not None:
        plots["grid"] = grid.grid
    return plots
