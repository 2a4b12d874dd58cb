"""The report of several targets."""

from interplay.results.by_target import Explanations
from interplay.results.result import Result
from interplay.views.pages.rendering import in_frame, render
from interplay.views.pages.report import page_variables
from interplay.views.pages.story_view import StoryView
from interplay.views.story.overview import Overview
from interplay.views.story.targets import is_predicted

_MAX_TARGETS = 12
_MAX_PLAYERS = 40
_MAX_OTHER_ENTRIES = 8  # for each target but the first
_FRAME_HEIGHT = 720  # pixels


def targets_page(results: Explanations[Result]) -> str:
    """The report of the leading target, a table of all targets' totals, and the story of each other target."""
    overview = Overview(results, _MAX_TARGETS, _MAX_PLAYERS)
    lead = next((column for column in overview.columns if is_predicted(column.result)), overview.columns[0])
    others = [column for column in overview.columns if column is not lead]
    return render(
        "by_target.html",
        **page_variables(lead.result, [column.result for column in others], _MAX_PLAYERS),
        overview=overview,
        n_targets=len(results),
        lead=lead,
        columns=[(column, StoryView(column.result, _MAX_OTHER_ENTRIES)) for column in (lead, *others)],
        notes=overview.notes(),
        settings=overview.cost_and_settings(),
    )


def notebook_frame(results: Explanations[Result]) -> str:
    return in_frame(results.to_html(), _FRAME_HEIGHT)
