"""The report of one result."""

from collections.abc import Sequence

from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.pages import inputs, switches
from interplay.views.pages.rendering import in_frame, render, script_json
from interplay.views.pages.story_view import StoryView
from interplay.views.story import MEANINGS

MAX_ENTRIES = 256
_FRAME_HEIGHT = 720  # pixels


def report_page(result: Result) -> str:
    """The story in words, the input with a switch on each player, the totals, and the interactions."""
    return render(
        "report.html",
        **page_variables(result, [], MAX_ENTRIES),
        notes=formatting.notes(result),
        settings=formatting.cost(result) + formatting.settings(result),
    )


def page_variables(lead: Result, targets: Sequence[Result], max_entries: int) -> dict[str, object]:
    """What the template needs to tell the story of `lead`, and to update its scores and those of the `targets`."""
    story_view = StoryView(lead, max_entries)
    return {
        "story_view": story_view,
        "view": inputs.view_of(lead, [entry.player for entry in story_view.entries]),
        "data": script_json(switches.script_data(lead, targets)),
        "has_switches": switches.has_switches(lead),
        "stand_in": switches.stand_in_sentence(lead.facts),
        "MEANINGS": MEANINGS,
    }


def notebook_frame(result: Result) -> str:
    return in_frame(result.to_html(), _FRAME_HEIGHT)
