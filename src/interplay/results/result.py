"""What every result has: its players, how it was made, what it cost, and the ways to show and keep it.

The views are imported only when one is asked for, so that explaining loads no plotting library.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, astuple

from interplay._utils.types import FilePath
from interplay._utils.validation import check_choice
from interplay.core.facts import Facts
from interplay.core.subsets import Floats, Members
from interplay.results import file_format, replies
from interplay.results.evidence import Scored
from interplay.results.rows import AxisLabels, Listing, Row
from interplay.results.terms import Effects

if TYPE_CHECKING:
    from collections.abc import Callable

    import pandas as pd
    import shap
    import shapiq
    from matplotlib.axes import Axes
    from rich.console import RenderableType

    # Functions by the kind of plot. Each takes a record, the axes or None, and optionally `most`.
    Plots = dict[str, Callable[..., Axes]]

TABLES = ("terms", "citations")  # What `export` can write.
NO_CITATIONS = "Only the AND-OR explanations of one ip.answer game have citations, such as those of the default method."


class Record(Struct, frozen=True, kw_only=True, dict=True, tag_field="kind"):
    """Anything that can be printed, plotted and saved.

    The `tag` of a subclass, and the names and order of its fields, are part of the file format.

    Attributes:
        players: The players' names.
        facts: What the game said about itself: its target, scale, masking and input.
    """

    players: tuple[str, ...]
    facts: Facts

    def check(self) -> None:
        """Raise ValueError where the parts of a loaded record contradict each other."""
        n_players = len(self.players)
        if n_players == 0 or not {len(self.facts.values), len(self.facts.typed_values)} <= {0, n_players}:
            raise ValueError("its facts do not match its players")
        for field in astuple(self):
            parts = field if isinstance(field, tuple) else [field]
            for part in parts:
                if isinstance(part, Effects):
                    part.check(n_players)

    def to_json(self) -> str:
        """Encode the record.

        Returns:
            The text that `save` writes.
        """
        return file_format.encode(self).decode()

    def to_dict(self) -> dict[str, Any]:
        """Describe the record for another program, as the reply of a service does.

        Returns:
            Strict JSON values, with players by name and numbers unrounded. What was not measured is None.

            Every record has "kind", "target", "scale" and "players". A player has its "name" and "value", and in a
            result its "total" with the bounds "low" and "high". Infinity is "inf", and a time is ISO 8601.

            A result also has these keys:

            - "summary", "outcome", "probability" and, for a loss, "truth": what the model predicts.
            - "prediction", "baseline" and "residual". PredDiff has no baseline.
            - "baseline_half_width": the baseline's 95 % margin, if it is from a part of the background.
            - "terms", largest first, each with "players", "indices", "kind", "effect", "low" and "high". The kind
              is "and", "or", "curve" or "others", or "joint" for Shapley and PredDiff.
            - "fidelity", "churn", "exact", "masking", "route" and "notes": how far to trust it.
            - "method", "options", "seed", "masks" and "calls": how it was made.
            - "index" and "unlisted" for Shapley, "set_relevances" and "confidence" for PredDiff, and "citation"
              for an answer.

            A comparison has "predictions", "change", "baseline_change", "residual_change", "fidelities" and "terms".
            `Stability` has "explanation", "joint" and "rerun". `Faithfulness` has its attributes.

        Example:
            >>> import interplay as ip
            >>> reply = ip.explain(ip.Game.from_table([0, 1, 2, 7], players=["a", "b"]), ip.Shapley()).to_dict()
            >>> reply["prediction"], [(player["name"], round(player["total"], 2)) for player in reply["players"]]
            (7.0, [('a', 3.0), ('b', 4.0)])
        """
        return replies.strict(self._reply())

    def _reply(self) -> dict[str, Any]:
        """The content of `to_dict`, which may still hold tuples and NaN."""
        return replies.subject(str(self.__struct_config__.tag), self.players, self.facts)

    def save(self, path: FilePath) -> None:
        """Write versioned JSON that `load` opens. The file is whole or as it was, whatever happens on the way.

        Args:
            path: The file to write.
        """
        file_format.save(self, path)

    @property
    def plot_kinds(self) -> tuple[str, ...]:
        """The kinds of plot that suit this record, the default first."""
        return tuple(self._plots())

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None, most: int | None = None) -> "Axes":
        """Draw a plot, without showing it.

        A result has some of these kinds:

        - "waterfall": steps to the prediction. OR terms are hatched, the curve is dotted, and remainders are grey.
          PredDiff's relevances need not add up, so their start may be no score of the model.
        - "bars": totals or estimates, with their intervals.
        - "graph", "pairs": the players linked to their terms; a matrix of pairs, with ? where one is not listed.
        - "curve": the score over the players' sum.
        - "orders", "sorted", "fidelity": effects by order; their sizes by rank; fidelity by the number of terms.
        - "text", "image", "grid": the input, shaded by the totals, with its interactions marked.
        - "panels", "heatmap", "reference": a picture for each term; the totals written on the picture; PredDiff's
          joint effects with one region.

        Scripts are drawn with any installed font that has them. Arabic and Hebrew words need Matplotlib 3.11.

        Args:
            kind: One of `plot_kinds`; by default the first.
            ax: The Matplotlib axes to draw on; by default those of a new figure.
            most: A limit on the terms or players shown.

        Returns:
            The axes.
        """
        from interplay.views.plots import plot

        return plot(self, self._plots(), kind, ax, most)

    @property
    def fidelity_warning(self) -> str:
        """What every plot says if the record rests on terms that follow the model badly, or else nothing."""
        return ""

    def _plots(self) -> "Plots":
        raise NotImplementedError

    def __rich__(self) -> "RenderableType":
        raise NotImplementedError

    def __repr__(self) -> str:
        from interplay.views.terminal.rendering import plain

        return plain(self.__rich__())


class InteractionValues(NamedTuple):
    """A result in shapiq's conventions: the name of an index, the empty set's value, and the other sets' values."""

    index_name: str
    baseline: float
    values: dict[Members, float]


class Result(Record, frozen=True, kw_only=True, dict=True):
    """What a method makes of a game.

    Attributes:
        prediction: The score with every player present.
        method: The name of the method.
        options: The method's options, as JSON values.
        seed: The seed that it ran with.
        masks: The masks scored, the checks included.
        calls: The rows of model input that they took.
        notes: What a reader must know to trust the result.
    """

    prediction: float
    method: str = ""
    options: dict[str, Any] = {}
    seed: int = 0
    masks: int = 0
    calls: int = 0
    notes: tuple[str, ...] = ()

    if TYPE_CHECKING:
        # Each subclass declares this field itself, because the order of the fields is part of the file format.
        @property
        def listed(self) -> Effects: ...

    def check(self) -> None:
        super().check()
        facts = self.facts
        if len(facts.places) not in (0, len(self.players)):
            raise ValueError("its facts do not match its players")
        if facts.spans and not all(0 <= place < len(facts.spans) for group in self.places for place in group):
            raise ValueError("a player has no place in its texts")
        if not all(0 <= span.text < len(facts.texts) for span in facts.spans):
            raise ValueError("a player lies outside its texts")
        if (self.masked_half_width or 0) < 0:
            raise ValueError("the margin of its baseline is negative")

    @property
    def summary(self) -> str:
        """The result in a few plain sentences: the prediction, what pushed it, what acts together, and the trust.

        They are made from the numbers by rule. Their wording may change between releases, so do not parse them.
        """
        from interplay.views.story import Story

        return " ".join(Story.of(self).sentences)

    @property
    def terms(self) -> "pd.DataFrame":
        """One row a set of players, largest first: players, indices, order, effect and any bounds."""
        return self.listed.frame(self.players)

    @property
    def totals(self) -> "pd.Series":
        """One number for each player: its Shapley value, or else its own value or its relevance."""
        import pandas as pd

        return pd.Series(self.player_totals(), index=list(self.players), name="total")

    @property
    def total_intervals(self) -> "pd.DataFrame":
        """Each player's `total`, with the bounds `low` and `high` of its interval, or NaN if not measured.

        The interval of an exact total has no width.
        """
        low, high = self.total_bounds()
        return self.totals.to_frame().assign(low=low, high=high)

    @property
    def citation_table(self) -> "pd.DataFrame":
        """For the explanation of an answer: its citation as a frame, as in `Explanations.citation_table`."""
        raise ValueError(NO_CITATIONS)

    @property
    def places(self) -> tuple[tuple[int, ...], ...]:
        """Each player's places among the input's own players. They differ after a focus or a grouping."""
        return self.facts.places or tuple((place,) for place in range(len(self.players)))

    def player_totals(self) -> Floats:
        """Compute `totals` without pandas.

        Returns:
            One number for each player.
        """
        raise NotImplementedError

    def _reply(self) -> dict[str, Any]:
        reply = super()._reply()
        rows = [self.listed.row(position) for position in range(len(self.listed))]
        replies.add_totals(reply["players"], self.player_totals(), self.total_bounds())
        pooled = [row for row in self.extra_rows() if row.members]
        rows = sorted(rows + pooled, key=lambda row: -abs(row.effect))
        return reply | {
            "summary": self.summary,
            "outcome": None if self.facts.outcome is None else asdict(self.facts.outcome),
            "prediction": self.prediction,
            "baseline": self.masked_score,
            "baseline_half_width": self.masked_half_width,
            "probability": self.facts.probability,
            "terms": [replies.term(row, self.players) for row in rows],
            "residual": None,
            "fidelity": None,
            "churn": None,
            "exact": self.is_exact,
            "method": self.method,
            "options": self.options,
            "seed": self.seed,
            "masks": self.masks,
            "calls": self.calls,
            "notes": self.notes,
        }

    def to_html(self, path: FilePath | None = None) -> str:
        """Make a report in one file, which makes no network request.

        Args:
            path: Where to write it, if anywhere.

        Returns:
            The page.
        """
        from interplay.views.pages.rendering import write_page

        return write_page(self._page(), path)

    def export(self, path: FilePath, *, table: str = "terms") -> None:
        """Write a table.

        Args:
            path: A file that ends in .csv or .parquet.
            table: "terms", or "citations" for the `citation_table` of an answer.
        """
        from interplay.views.exports import export, export_citations

        check_choice("table", table, TABLES)
        if table == "citations":
            export_citations(self, path)
        else:
            export(self, path)

    def to_shap(self) -> "shap.Explanation":
        """Convert the result for shap's plots.

        Returns:
            The totals, with the base value that makes them add up to the prediction.
        """
        from interplay.views.exports import to_shap

        return to_shap(self)

    def to_shapiq(self) -> "shapiq.InteractionValues":
        """Convert the result for shapiq's plots.

        Returns:
            The terms, with pairs positive for synergy. An explanation becomes the AND terms of the same function.
            Above 20 players a curve and a part of the remainder cannot, and a warning says where they went.
            shapiq reads a set that is not listed as 0, although its value may be unknown.
        """
        from interplay.views.exports import to_shapiq

        return to_shapiq(self)

    # The members below are what the views ask of a result.

    @property
    def has_citations(self) -> bool:
        """Whether it reads as the citation of an answer."""
        return False

    @property
    def masked_score(self) -> float | None:
        """The score with every player removed, if the method scored it."""
        return None

    @property
    def masked_half_width(self) -> float | None:
        """How far the 95 % interval of `masked_score` reaches, if that was measured on a part of the background."""
        return None

    @property
    def effect_scale(self) -> float:
        """The size of the largest effect, which sets the digits shown."""
        return self.listed.largest_size

    @property
    def salience_threshold(self) -> float | None:
        """The size from which an effect is salient, if the method tells salient effects from others."""
        return None

    @property
    def noise_used(self) -> str | None:
        """How the input is perturbed, if the result can depend on that."""
        return None

    @property
    def is_exact(self) -> bool:
        """Whether the effects are known to be computed exactly, not sampled or fitted."""
        return False

    @property
    def why_no_terms(self) -> str:
        """The reason why no term is listed, if none is."""
        return ""

    def total_half_widths(self) -> Floats:
        """Say how far the 95 % intervals of the totals reach to either side.

        Returns:
            One number for each player: 0 for an exact total, and NaN where it is not known.
        """
        return np.full(len(self.players), 0.0 if self.is_exact else np.nan)

    def total_bounds(self) -> Floats:
        """Compute `total_intervals` without pandas.

        Returns:
            Shape (2, players): the low and the high bounds, or NaN where they are not known.
        """
        return self.player_totals() + np.outer([-1, 1], self.total_half_widths())

    def own_scores(self) -> Scored:
        """Collect what the result holds of the model's own scores.

        Returns:
            Masks with their scores, for a report to show when players are switched off.
        """
        return Scored()

    def extra_rows(self) -> list[Row]:
        """List what a view of the terms alone leaves out.

        Returns:
            The small single effects, the curve and the remainder, as far as the result has them.
        """
        return []

    @property
    def axis_labels(self) -> AxisLabels:
        raise NotImplementedError

    def caption(self) -> list[str]:
        """Say what the numbers are, and how far they can be trusted.

        Returns:
            Short phrases, for a view to join.
        """
        raise NotImplementedError

    def quality_figures(self) -> dict[str, str]:
        """Format the fidelity and the churn, for results that have them.

        Returns:
            Each figure as text, by its name.
        """
        return {}

    def summary_rows(self, limit: int) -> Listing:
        """List the result as a report does.

        Args:
            limit: The most terms to list.

        Returns:
            The largest terms, any remainders, and the count of terms that no row stands for.
        """
        return self.listed.largest(limit)

    def bar_rows(self, limit: int) -> Listing:
        """List the result as a bar plot does.

        Args:
            limit: The most bars.

        Returns:
            The largest bars, and the count of the rest.
        """
        return self.listed.largest(limit)

    def pair_matrix(self, players: Sequence[int]) -> Floats:
        """Collect the effects of pairs.

        Args:
            players: Indices of players, in rising order.

        Returns:
            A square matrix with each pair's effect below the diagonal, or NaN if the pair has none.
        """
        position_of = {player: position for position, player in enumerate(players)}
        matrix = np.full((len(players), len(players)), np.nan)
        for pair in np.flatnonzero(self.listed.orders == 2):
            first, second = self.listed.indices[pair]
            if first in position_of and second in position_of:
                matrix[position_of[second], position_of[first]] = self.listed.effects[pair]
        return matrix

    def interaction_values(self) -> InteractionValues:
        """Restate the terms in shapiq's conventions.

        Returns:
            What `to_shapiq` is built from.
        """
        raise NotImplementedError

    def _page(self) -> str:
        from interplay.views.pages.report import report_page

        return report_page(self)

    def _repr_html_(self) -> str:
        from interplay.views.pages.report import notebook_frame

        return notebook_frame(self)
