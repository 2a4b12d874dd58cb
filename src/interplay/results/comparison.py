"""What `compare` returns."""

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from interplay.core.subsets import Floats, Masks
from interplay.results.formatting import count
from interplay.results.quality import LOW_FIDELITY_WARNING, Fidelity
from interplay.results.result import Record
from interplay.results.rows import NEGLIGIBLE_SHARE, Row
from interplay.results.terms import Effects

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import RenderableType

    from interplay.results.result import Plots


class Changes(Effects, frozen=True, dict=True, omit_defaults=True):
    """Rows whose `effects` are changes, with their effects before and after.

    A side is None where its explanation neither lists the row nor proves it to be 0.
    `half_widths` are those of the changes' 95 % intervals, where both sides have one.
    """

    kinds: tuple[Literal["and", "or", "curve"], ...]
    before: tuple[float | None, ...]
    after: tuple[float | None, ...]
    half_widths: tuple[float | None, ...] | None = None

    def row(self, position: int) -> Row:
        kind = self.kinds[position]
        change = self.effects[position]
        half_width = self.half_widths[position] if self.half_widths else None
        interval = () if half_width is None else (change - half_width, change + half_width)
        return Row(kind, self.indices[position], change, interval, title="curve" if kind == "curve" else "")


class Comparison(Record, frozen=True, kw_only=True, dict=True, tag="comparison"):
    """The change between two explanations, with `change == baseline_change + terms.change.sum() + residual_change`.

    A pair that is an AND on one side and an OR of the opposite sign on the other is one row, of the first side's kind,
    since a OR b = a + b − (a AND b). The interval of a change takes the two sides as independent.

    Attributes:
        terms: A frame with each term's effect before and after, and its change. A term that one side neither lists
            nor proves to be 0 is NaN there, and so is its change. So is a change that such terms could account for.
        by_order: A frame with the changes summed by order.
        n_uncompared: How many of the last `terms` have no known change.
        total_changes: The change in each player's total, which does not depend on the terms that are listed.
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
    n_uncompared: int = 0
    total_changes: tuple[float, ...] = ()
    fidelities: tuple[float | None, float | None] = (None, None)

    def check(self) -> None:
        super().check()
        listed = self.listed
        n_compared = len(listed) - self.n_uncompared
        has_gap = None in listed.before[:n_compared] + listed.after[:n_compared]
        if not 0 <= n_compared <= len(listed) or has_gap or any(listed.effects[n_compared:]):
            raise ValueError("it has a change for a term that was not compared")
        if len(self.total_changes) not in (0, len(self.players)):
            raise ValueError("its totals do not match its players")

    @property
    def _is_compared(self) -> Masks:
        return np.arange(len(self.listed)) < len(self.listed) - self.n_uncompared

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
            change=frame.change.where(self._is_compared),
            kind=pd.Series(listed.kinds, dtype=str),
            before=before,
            after=after,
            salient=np.select([in_a & in_b, in_a, in_b], ["both", "a", "b"], "neither"),
        )
        if listed.half_widths is None:
            return frame
        half_widths = np.array(listed.half_widths, float)
        return frame.assign(low=frame.change - half_widths, high=frame.change + half_widths)

    def _reply(self) -> dict[str, Any]:
        reply = super()._reply()
        for player, change in zip(reply["players"], self.total_changes or [None] * len(self.players), strict=True):
            player["change"] = change
        return reply | {
            "predictions": self.predictions,
            "change": self.change,
            "baseline_change": self.baseline_change,
            "residual_change": self.residual_change,
            "fidelities": self.fidelities,
            "terms": self.terms.to_dict("records"),
        }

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
        that were compared.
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
        frame.loc[(summed(~self._is_compared) > 0) & (summed(self._is_compared) == 0)] = np.nan
        return frame

    @property
    def fidelity_warning(self) -> str:
        sides = zip(("before", "after"), map(Fidelity, self.fidelities), strict=True)
        low = [f"{fidelity.figure} {side}" for side, fidelity in sides if fidelity.is_low]
        return f"{LOW_FIDELITY_WARNING}: {', '.join(low)}" if low else ""

    def summary_rows(self, limit: int) -> list[Row]:
        """List the comparison as a view does.

        Args:
            limit: The most terms to list.

        Returns:
            The largest changes, and remainders that make the rows add up from one prediction to the other.
        """
        rows, n_smaller = self.listed.largest(limit, where=self._is_compared)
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
        from interplay.views.terminal.analyses import render_comparison

        return render_comparison(self)


def possible_terms(n: int, highest: int) -> Floats:
    """How many terms `n` players can form, for each order from 1 to `highest`."""
    counts = np.array([math.comb(n, order) for order in range(1, highest + 1)], float)
    counts[1:] *= 2  # A single player has one term, and a larger set has an AND and an OR term.
    return counts
