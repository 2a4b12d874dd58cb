"""A run: each input's result, their matrices, and what they show as a whole.

`Run` has many members. Each module here adds those of one job to the class before it: `sequence`, `frames`,
`summaries` and `review`. This one adds files and views.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from interplay._utils.types import FilePath
from interplay.batch import saving
from interplay.batch.folder import FolderStore
from interplay.batch.review import errors
from interplay.batch.run.review import RunReview

if TYPE_CHECKING:
    import shap
    from matplotlib.axes import Axes


class Run(RunReview):
    """The results of `explain_many`, in memory or in a folder. It is read a chunk at a time, and needs no model.

    It is a sequence of whole results, which are built on demand: one for each input, or an `Explanations` if the run
    was made with `targets=`. Iterating skips the inputs that failed, and a forward slice is a `Run`. In a whole
    folder, `run[number]` goes by the input's number, which is its position unless the run has a `first=` or gaps.

    Its frames have the index that the inputs came with, and else their numbers.

    Args:
        folder: The `out` of `explain_many`.

    Attributes:
        description: The content of the folder's run.json.

    Example:
        >>> import pandas as pd
        >>> import interplay as ip
        >>> rows = pd.DataFrame({"price": [1.0, 3.0], "sold": [2.0, 4.0]}, index=["tea", "jam"])
        >>> _ = ip.explain_many(ip.tabular_many(lambda d: d.price * d.sold, rows, rows), out="run")
        >>> run = ip.Run("run")
        >>> run.totals
             price  sold
        tea   -3.0  -2.0
        jam    3.0   2.0
        >>> run[1].prediction
        12.0
    """

    def save(self, folder: FilePath) -> None:
        """Write the run into a folder that `Run` opens. One that was made in memory cannot go on there.

        Args:
            folder: A new or empty folder.
        """
        saving.save(self._slots, FolderStore(folder))

    def export(self, path: FilePath) -> None:
        """Write the totals as a table, with a row for each input and target.

        Its columns are input, target, prediction, baseline and error, the inputs' own index if they have one, and then
        one for each player. A player whose name is taken gets an underscore. What was not measured is empty.

        Args:
            path: A file that ends in .csv or .parquet.

        Example:
            >>> import pandas as pd
            >>> import interplay as ip
            >>> rows = pd.DataFrame({"price": [1.0, 3.0], "sold": [2.0, 4.0]})
            >>> ip.explain_many(ip.tabular_many(lambda d: d.price * d.sold, rows, rows)).export("totals.csv")
            >>> pd.read_csv("totals.csv").price.round(2).tolist()
            [-3.0, 3.0]
        """
        from interplay.views.runs.exports import export_totals

        export_totals(self, self._has_each_target, path)

    def to_shap(self) -> "shap.Explanation":
        """Convert the totals for shap's plots of many rows, such as its beeswarm, scatter and bar.

        Returns:
            The inputs that did not fail × players, and × targets for a run made with `targets=`. Its `data` is numeric:
            a category has its code there, and itself in `display_data`.
        """
        from interplay.views.runs.exports import to_shap

        return to_shap(self._of_numbers(self._finished()), self._has_each_target)

    def plot(
        self,
        kind: str | None = None,
        of: "Run | Iterable[object] | None" = None,
        *,
        ax: "Axes | None" = None,
        most: int = 15,
        colour: str | bool | None = None,
        bins: int | Sequence[float] | None = None,
        names: tuple[str, str] | None = None,
    ) -> "Axes":
        """Draw the run, without showing it. No plot mixes targets, and one that draws a sample says so.

        Args:
            kind: "beeswarm", "summary", "importance", "dependence", "pair", "pairs", "partners", "cohorts",
                "mistakes", "versus" or "orders". By default a table with one target gets the first, and any other run
                the second.
            of: A player or a set for "dependence", and two players for "pair". For "partners", "cohorts", "mistakes"
                and "versus", the first argument of the method of that name.
            ax: The Matplotlib axes to draw on; by default those of a new figure.
            most: The most players or sets shown.
            colour: For "dependence": the column that colours the points, or False for none. By default it is the
                strongest partner.
            bins: For "cohorts", as in `cohorts`.
            names: For "versus": what the two sides are called.

        Returns:
            The axes.

        Example:
            >>> import pandas as pd
            >>> import interplay as ip
            >>> rows = pd.DataFrame({"price": [1.0, 3.0], "sold": [2.0, 4.0]})
            >>> run = ip.explain_many(ip.tabular_many(lambda d: d.price * d.sold, rows, rows))
            >>> run.plot("dependence", "price", colour="sold").get_xlabel()
            'price'
        """
        from interplay.views.plots.runs import plot_run

        return plot_run(self, kind, of, ax, most, colour=colour, bins=bins, names=names)

    def to_html(
        self, path: FilePath | None = None, *, labels: Iterable[object] | None = None, tolerance: float | None = None
    ) -> str:
        """Make a page to explore the run in. It is one file, which makes no network request.

        Args:
            path: Where to write it, if anywhere.
            labels: The true labels, to set the mistakes beside the correct inputs. A run of the loss has its own.
            tolerance: As for `mistakes`.

        Returns:
            The page. It holds the values or texts of the inputs that it shows.

        Example:
            >>> import numpy as np
            >>> import interplay as ip
            >>> rows = np.random.default_rng(0).normal(size=(20, 2))
            >>> run = ip.explain_many(ip.tabular_many(lambda x: x[:, 0], rows, rows), ip.Shapley())
            >>> "What matters most is x0" in run.to_html(labels=rows.sum(axis=1))
            True
        """
        from interplay.views.pages.rendering import write_page
        from interplay.views.pages.runs.page import run_page
        from interplay.views.runs.story import RunStory

        reviewed = self._reviewed
        page = run_page(RunStory(self, reviewed.by_target), errors(reviewed, labels, tolerance))
        return write_page(page, path)

    def __repr__(self) -> str:
        from interplay.views.runs.story import RunStory
        from interplay.views.terminal.run import as_text

        return as_text(RunStory(self, {label: run._selection for label, run in self._by_target.items()}))
