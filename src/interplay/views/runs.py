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
    cells = [
        [f"{row.strength:.3g}", f"{row.low:.3g} … {row.high:.3g}", run_formatting.set_name(row.players)]
        for row in run.summary().head(run_formatting.MAX_SETS).itertuples()
    ]
    table = summaries.table(["strength", "95 % interval", "players"], cells, n_text_columns=1)
    return terminal.plain(Group(*map(Text, run_formatting.header_lines(run)), "", table))


def to_html(run: Run, path: FilePath | None) -> str:
    """The report of a run, which is also written if there is a path."""
    from interplay.views.pages.rendering import write_page
    from interplay.views.pages.runs import run_page

    return write_page(run_page(run), path)


def plot(run: Run, kind: str, of: Run | Iterable[object] | None, ax: "Axes | None", most: int) -> "Axes":
    """Draw a run. `of` is the players of a dependence plot, or the run or inputs to set against it."""
    from interplay.views.plots.runs import plot_run

    return plot_run(run, kind, of, ax, most)
