"""Matplotlib pictures of results. Each draws on the axes that it is given, returns them, and shows nothing."""

from collections.abc import Callable
from typing import Any

from interplay._utils.validation import check_choice, check_int
from interplay.results.explanation import Explanation
from interplay.views.plots import analyses, bars, curves, regions, words


def kinds(result: Any) -> dict[str, Callable[..., Any]]:
    """The plots that suit a result, the best first."""
    if (analysis := analyses.PLOTS.get(type(result))) is not None:
        return analysis
    terms, picture = isinstance(result, Explanation), bool(result.facts.picture)
    offered: list[tuple[str, Callable[..., Any], bool]] = [
        ("text", words.text, bool(result.facts.texts)),
        ("image", regions.image, picture and terms),
        ("reference", regions.reference, picture and getattr(result, "reference", None) is not None),
        ("heatmap", regions.heatmap, picture),
        ("image", regions.image, picture),
        ("waterfall", bars.waterfall, terms),
        ("bars", bars.bars, True),
        ("graph", bars.graph, True),
        ("pairs", bars.pairs, True),
        ("orders", curves.orders, True),
        ("sorted", curves.ranked, True),
        ("fidelity", curves.fidelity, terms),
    ]
    return {name: draw for name, draw, suits in offered if suits}


def plot(result: Any, kind: str | None, ax: Any, most: int | None) -> Any:
    offered = kinds(result)
    check_choice("plot of this result called", kind := kind or next(iter(offered)), offered)
    return offered[kind](result, ax, *([] if most is None else [check_int("most", most, 1)]))
