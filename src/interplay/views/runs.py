"""A whole run as text, and the ways to its plots and its report."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from interplay._utils.types import FilePath
from interplay.batch.run import Run
from interplay.views import answer_runs, run_formatting, summaries, terminal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def as_text(run: Run) -> str:
    """How the run went, and its strongest sets of players."""
    if run.has_answers:
        return _answers_as_text(run)
    strongest = run.summary().head(run_formatting.MAX_SETS)
    sets = zip(strongest.players, strongest.strength, strongest.low, strongest.high, strongest.unlisted, strict=True)
    cells = [
        [
            run_formatting.strength(strength, n_unlisted),
            run_formatting.interval(low, high),
            run_formatting.set_name(players),
        ]
        for players, strength, low, high, n_unlisted in sets
    ]
    table = summaries.table(["strength", "95 % interval", "players"], cells, n_text_columns=1)
    notes = ["", run_formatting.UNLISTED_NOTE] if strongest.unlisted.any() else []
    return terminal.plain(Group(*map(Text, run_formatting.header_lines(run)), "", table, *notes))


def _answers_as_text(run: Run) -> str:
    """How many answers have sources, and how often each part and each pair is one."""
    lines: list[RenderableType] = [*map(Text, run_formatting.header_lines(run)), Text(answer_runs.verdict_line(run))]
    for frame, headings, as_cells in (
        (run.summary(), answer_runs.PART_HEADINGS, answer_runs.part_cells),
        (run.pairs(), answer_runs.PAIR_HEADINGS, answer_runs.pair_cells),
    ):
        if len(frame):
            lines += ["", summaries.table(headings, as_cells(frame.head(run_formatting.MAX_SETS)), n_text_columns=1)]
        if more := answer_runs.left_out(frame, run_formatting.MAX_SETS, headings[-1]):
            lines.append(more)
    return terminal.plain(Group(*lines, "", answer_runs.LEGEND))


def to_html(run: Run, path: FilePath | None) -> str:
    """The report of a run, which is also written if there is a path."""
    from interplay.views.pages.rendering import write_page
    from interplay.views.pages.runs import answers_page, run_page

    return write_page(answers_page(run) if run.has_answers else run_page(run), path)


def plot(run: Run, kind: str, of: Run | Iterable[object] | None, ax: "Axes | None", most: int) -> "Axes":
    """Draw a run. `of` is the players of a dependence plot, or the run or inputs to set against it."""
    from interplay.views.plots.runs import plot_run

    return plot_run(run, kind, of, ax, most)
