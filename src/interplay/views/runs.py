"""A whole run as text, and the ways to its plots and its report."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.text import Text

from interplay._utils.types import FilePath
from interplay.batch.run import Run
from interplay.views import answer_runs, run_formatting, summaries, terminal

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def as_text(run: Run) -> str:
    """How the run went, and its strongest sets of players."""
    if run.has_answers:
        return _answers_as_text(run)
    groups, note = run_formatting.strongest(run.summary(), run_formatting.MAX_SETS)
    lines: list[RenderableType] = list(map(Text, run_formatting.header_lines(run)))
    for heading, sets in groups:
        lines += ["", Text(heading), _sets_table(sets)] if heading else ["", _sets_table(sets)]
    notes = [note, run_formatting.UNLISTED_NOTE if any(sets.unlisted.any() for _, sets in groups) else ""]
    lines += ["", *filter(None, notes)] if any(notes) else []
    return terminal.plain(Group(*lines))


def _sets_table(sets: "pd.DataFrame") -> RenderableType:
    cells = []
    row: Any
    for row, name in zip(sets.itertuples(), run_formatting.set_names(sets.players), strict=True):
        strength = run_formatting.strength(row.strength, row.unlisted)
        interval = run_formatting.interval(row.low, row.high)
        cells.append([strength, interval, f"{row.positive:,}", f"{row.negative:,}", name])
    return summaries.table(["strength", "95 % interval", "up", "down", "players"], cells, n_text_columns=1)


def _answers_as_text(run: Run) -> str:
    """How many answers have sources, and how often each part and each pair is one."""
    lines: list[RenderableType] = [*map(Text, run_formatting.header_lines(run)), Text(answer_runs.verdict_line(run))]
    for frame, headings, as_cells in (
        (run.summary(), answer_runs.PART_HEADINGS, answer_runs.part_cells),
        (run.cited_pairs(), answer_runs.PAIR_HEADINGS, answer_runs.pair_cells),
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
