"""What `compare` returns."""

import math
from typing import TYPE_CHECKING, Literal

import numpy as np

from interplay.core.subsets import Floats, Masks
from interplay.results.formatting import count
from interplay.results.quality import Fidelity
from interplay.results.result import Record
from interplay.results.rows import NEGLIGIBLE_SHARE, Row
from interplay.results.terms import Effects

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import RenderableType

    from interplay.results.result import Plots


class Changes(Effects, frozen=True, dict=True, omit_defaults=True):
    """Rows whose `effects` are changes, with their effects before and after.

    A side is None where its explanation neither lists the row nor proves it to be 0. Such rows come last, and add 0
    to the change. `half_widths` are those of the changes' 95 % intervals, where both sides have one.
    """

    kinds: tuple[Literal["and", "or", "curve"], ...]
    before: tuple[float | None, ...]
    after: tuple[float | None, ...]
    half_widths: tuple[float | None, ...] | None = None

    def check(self, n_players: int) -> None:
        super().check(n_players)
        is_known = self.is_known
        if not is_known[: is_known.sum()].all() or np.array(self.effects)[~is_known].any():
            raise ValueError("it has a change for a term that one side does not list")

    @property
    def is_known(self) -> Masks:
        """Which rows have an effect on both sides."""
        return ~np.isnan(np.array([self.before, self.after], float)).any(axis=0)

    def row(self, position: int) -> Row:
        kind = self.kinds[position]
        change = self.effects[position]
        half_width = self.half_widths[position] if self.half_widths else None
        interval = () if half_width is None else (change - half_width, change + half_width)
        return Row(kind, self.indices[position], change, interval, title="curve" if kind == "curve" else "")


class Comparison(Record, frozen=True, kw_only=True, dict=True, tag="comparison"):
    """The change between two explanations, with `change == baseline_change + terms.change.sum() + residual_change`.

    Attributes:
        terms: A frame with each term's effect before and after, and its change. A term that one side neither lists
            nor proves to be 0 is NaN there, and so is its change.
        by_order: A frame with the changes summed by order.
        predictions: The two predictions.
        fidelities: Those of the two explanations.
        change: The second prediction less the first.
        baseline_change: The change in the score with every player removed.
        residual_change: The part of the change that neither the baseline nor the terms' changes hold.

    Example:
        >>> import interplay as ip
        >>> before = ip.explain(ip.Game.from_table([0, 1, 2, 7]), ip.Harsanyi())
        >>> after = ip.explain(ip.Game.from_table([0, 1, 2, 4]), ip.Harsanyi())
        >>> comparison = ip.compare(before, after)
        >>> comparison.terms.players[0], round(comparison.change, 2)
        (('x0', 'x1'), -3.0)
    """

    predictions: tuple[float, float]
    baseline_change: float
    listed: Changes
    fidelities: tuple[float | None, float | None] = (None, None)

    @property
    def change(self) -> float:
        return self.predictions[1] - self.predictions[0]

    @property
    def residual_change(self) -> float:
        return self.change - self.baseline_change - math.fsum(self.listed.effects)

    @property
    def terms(self) -> "pd.DataFrame":
        """Each term `before` and `after`, its `change`, and whether it is salient in "both", "a", "b" or "neither".

        Where the explanations have intervals, `low` and `high` bound that of the change.
        """
        import pandas as pd

        listed = self.listed
        before, after = np.array([listed.before, listed.after], float)
        in_a = self._is_salient(before)
        in_b = self._is_salient(after)
        frame = listed.frame(self.players).rename(columns={"effect": "change"})
        frame = frame.assign(
            order=np.where(self._is_curve, 1, listed.orders),
            change=frame.change.where(listed.is_known),
            kind=pd.Series(listed.kinds, dtype=str),
            before=before,
            after=after,
            salient=np.select([in_a & in_b, in_a, in_b], ["both", "a", "b"], "neither"),
        )
        if listed.half_widths is None:
            return frame
        half_widths = np.array(listed.half_widths, float)
        return frame.assign(low=frame.change - half_widths, high=frame.change + half_widths)

    @property
    def _is_curve(self) -> Masks:
        return np.array(self.listed.kinds, object) == "curve"

    def _is_salient(self, effects: Floats) -> Masks:
        sizes = np.nan_to_num(np.abs(effects))
        return (sizes >= self.facts.salience * sizes[~self._is_curve].max(initial=0)) & (sizes > 0)

    @property
    def by_order(self) -> "pd.DataFrame":
        """The summed `change`, and the `mean_size` of a change over all possible terms: the adversarial change.

        The curve is no interaction, so its change counts under order 1. An order is NaN if it has terms, but none
        that both sides know.
        """
        import pandas as pd

        orders = np.where(self._is_curve, 1, self.listed.orders)
        highest = int(orders.max(initial=1))

        def summed(values: Floats | Masks) -> Floats:
            return np.bincount(orders, values, highest + 1)[1:].astype(float)

        changes = np.array(self.listed.effects, float)
        sizes = summed(np.where(self._is_curve, 0, np.abs(changes)))
        columns = {"change": summed(changes), "mean_size": sizes / possible_terms(len(self.players), highest)}
        frame = pd.DataFrame(columns, pd.RangeIndex(1, highest + 1, name="order"))
        is_known = self.listed.is_known
        frame.loc[(summed(~is_known) > 0) & (summed(is_known) == 0)] = np.nan
        return frame

    @property
    def n_one_sided(self) -> int:
        """How many rows one side does not list, so that their change is not known."""
        return int((~self.listed.is_known).sum())

    @property
    def fidelity_warning(self) -> str:
        sides = zip(("before", "after"), map(Fidelity, self.fidelities), strict=True)
        low = [f"{fidelity.figure} {side}" for side, fidelity in sides if fidelity.is_low]
        return f"low fidelity: {', '.join(low)}" if low else ""

    def summary_rows(self, limit: int) -> list[Row]:
        """List the comparison as a view does.

        Args:
            limit: The most terms to list.

        Returns:
            The largest changes, and remainders that make the rows add up from one prediction to the other.
        """
        rows, n_smaller = self.listed.largest(limit, where=self.listed.is_known)
        smaller = math.fsum(self.listed.effects[len(rows) :])
        remainders = [
            Row("smaller", (), smaller, title=count(n_smaller, "smaller change")),
            Row("residual", (), self.baseline_change, title="all masked"),
            Row("residual", (), self.residual_change, title="not assigned to a term"),
        ]
        scale = max(abs(row.effect) for row in rows + remainders)
        return rows + [row for row in remainders if abs(row.effect) > NEGLIGIBLE_SHARE * scale]

    def _plots(self) -> "Plots":
        from interplay.views.plots.analyses import COMPARISON_PLOTS

        return COMPARISON_PLOTS

    def __rich__(self) -> "RenderableType":
        from interplay.views.summaries import render_comparison

        return render_comparison(self)


def possible_terms(n: int, highest: int) -> Floats:
    """How many terms `n` players can form, for each order from 1 to `highest`."""
    counts = np.array([math.comb(n, order) for order in range(1, highest + 1)], float)
    counts[1:] *= 2  # A single player has one term, and a larger set has an AND and an OR term.
    return counts
