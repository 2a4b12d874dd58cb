"""A whole run as text, and the ways to its plots and its report."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import Group
from rich.text import Text

from interplay._utils.types import FilePath
from interplay.batch.run import Run
from interplay.views import run_formatting, summaries, terminal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def as_text(run: Run) -> str:
    """How the run went, and its strongest sets of players."""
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


def to_html(run: Run, path: FilePath | None) -> str:
    """The report of a run, which is also written if there is a path."""
    from interplay.views.pages.rendering import write_page
    from interplay.views.pages.runs import run_page

    return write_page(run_page(run), path)


def plot(run: Run, kind: str, of: Run | Iterable[object] | None, ax: "Axes | None", most: int) -> "Axes":
    """Draw a run. `of` is the players of a dependence plot, or the run or inputs to set against it."""
    from interplay.views.plots.runs import plot_run

    return plot_run(run, kind, of, ax, most)
