"""The report of several targets."""

from interplay.results.by_target import Explanations
from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.overview import Column, Overview
from interplay.views.pages.rendering import in_frame, render
from interplay.views.pages.report import page_variables
from interplay.views.pages.telling import Telling, cost_sentence

_MAX_TARGETS = 12
_MAX_PLAYERS = 40
_MAX_OTHER_ENTRIES = 8  # for each target but the first
_FRAME_HEIGHT = 720  # pixels


def targets_page(results: Explanations[Result]) -> str:
    """The report of the leading target, a table of all targets' totals, and the story of each other target."""
    overview = Overview(results, _MAX_TARGETS, _MAX_PLAYERS)
    lead = _leading(overview.columns)
    others = [column for column in overview.columns if column is not lead]
    # The targets share their model calls, so the cost is that of the dearest one.
    dearest = max(results.values(), key=lambda result: (result.calls, result.masks))
    return render(
        "by_target.html",
        **page_variables(lead.result, [column.result for column in others], _MAX_PLAYERS),
        overview=overview,
        lead=lead,
        columns=[(column, Telling(column.result, _MAX_OTHER_ENTRIES)) for column in (lead, *others)],
        notes=overview.notes(),
        cost=cost_sentence(dearest),
        settings=list(dict.fromkeys(part for each in overview.columns for part in formatting.settings(each.result))),
    )


def _leading(columns: list[Column]) -> Column:
    """That of the predicted class, or else the first."""
    for column in columns:
        outcome = column.result.facts.outcome
        if outcome is not None and outcome.target == outcome.predicted and not outcome.is_contrast:
            return column
    return columns[0]


def notebook_frame(results: Explanations[Result]) -> str:
    return in_frame(results.to_html(), _FRAME_HEIGHT)
