"""The report of several targets."""

from interplay.results.by_target import Explanations
from interplay.results.result import Result
from interplay.views.overview import Overview
from interplay.views.pages.rendering import in_frame, render

_MAX_TARGETS = 12
_MAX_PLAYERS = 40
_MAX_TERMS = 10
_FRAME_HEIGHT = 720  # pixels


def targets_page(results: Explanations[Result]) -> str:
    """The table of totals, and then each target's largest terms."""
    overview = Overview(results, _MAX_TARGETS, _MAX_PLAYERS)
    rows = [row for column in overview.columns for row in column.result.summary_rows(_MAX_TERMS).rows]
    return render("by_target.html", overview=overview, max_terms=_MAX_TERMS, in_full=overview.in_full(rows))


def notebook_frame(results: Explanations[Result]) -> str:
    return in_frame(results.to_html(), _FRAME_HEIGHT)
