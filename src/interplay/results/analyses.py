"""What the analyses return."""

import math
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from interplay.core.subsets import Floats, Masks
from interplay.results.explanation import Explanation
from interplay.results.result import Record
from interplay.results.rows import NEGLIGIBLE_SHARE, Row
from interplay.results.terms import Terms

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import RenderableType

    from interplay.results.result import Plots

# One figure for each order, from order 1. It is None where no effect defines it.
ByOrder = tuple[float | None, ...]


class StabilityMetrics(Struct, frozen=True):
    """Stability under one protocol.

    Attributes:
        inputs: The number of perturbed inputs.
        ood_ratio: The mean share of their salient terms that are not salient on the original input.
        similarity: By order, how alike their effects are to the original's.
        consistency: By order, how well each effect keeps its sign.
        variance: By order, how much the effects vary.
        rank_tracks: For some ranks on the original, that term's rank on each perturbed input, or None if it is absent.
    """

    inputs: int
    ood_ratio: float
    similarity: ByOrder
    consistency: ByOrder
    variance: ByOrder
    rank_tracks: dict[int, tuple[int | None, ...]]

    @property
    def by_order(self) -> "pd.DataFrame":
        """The similarity, consistency and variance, with one row an order."""
        import pandas as pd

        columns = {"similarity": self.similarity, "consistency": self.consistency, "variance": self.variance}
        return pd.DataFrame(columns, pd.RangeIndex(1, len(self.variance) + 1, name="order"), dtype=float)


class Stability(Record, frozen=True, kw_only=True, dict=True, tag="stability"):
    """How an explanation changes on perturbed inputs.

    A protocol is None where it had no perturbed input, as for a rerun of `OnManifold` on stored tables.

    Attributes:
        explanation: The explanation of the original input.
        joint: The figures for perturbed inputs that share the original's random draws, or were solved with it.
        rerun: The figures for perturbed inputs that were explained from scratch.
        protocols: Those of the two that are not None, by name.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game.from_table([0, 1, 2, 7], perturbed=[[0, 1.1, 2, 7], [0, 1, 2.1, 7], [0, 1, 2, 7.1]])
        >>> stability = ip.stability(game, ip.Harsanyi())
        >>> stability.rerun.inputs, round(stability.rerun.ood_ratio, 2)
        (3, 0.0)
    """

    explanation: Explanation
    joint: StabilityMetrics | None
    rerun: StabilityMetrics | None

    def check(self) -> None:
        super().check()
        self.explanation.check()

    @property
    def protocols(self) -> dict[str, StabilityMetrics]:
        both = {"joint": self.joint, "rerun": self.rerun}
        return {name: figures for name, figures in both.items() if figures is not None}

    def _plots(self) -> "Plots":
        from interplay.views.plots.analyses import STABILITY_PLOTS

        return STABILITY_PLOTS

    def __rich__(self) -> "RenderableType":
        from interplay.views.summaries import render_stability

        return render_stability(self)


class Changes(Terms, frozen=True, dict=True, kw_only=True):
    """Terms whose `effects` are changes, with their effects before and after."""

    before: tuple[float, ...]
    after: tuple[float, ...]


class Comparison(Record, frozen=True, kw_only=True, dict=True, tag="comparison"):
    """The change between two explanations, with `change == baseline_change + terms.change.sum() + residual_change`.

    Attributes:
        terms: A frame with each term's effect before and after, and its change.
        by_order: A frame with the changes summed by order.
        predictions: The two predictions.
        change: The second prediction less the first.
        baseline_change: The change in the score with every player removed.
        residual_change: The part of the change that neither the baseline nor the terms hold.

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

    @property
    def change(self) -> float:
        return self.predictions[1] - self.predictions[0]

    @property
    def residual_change(self) -> float:
        return self.change - self.baseline_change - math.fsum(self.listed.effects)

    @property
    def terms(self) -> "pd.DataFrame":
        """Each term `before` and `after`, its `change`, and whether it is salient in "both", "a", "b" or "neither"."""
        in_a = self._is_salient(self.listed.before)
        in_b = self._is_salient(self.listed.after)
        salient = np.select([in_a & in_b, in_a, in_b], ["both", "a", "b"], "neither")
        frame = self.listed.frame(self.players).rename(columns={"effect": "change"})
        return frame.assign(before=self.listed.before, after=self.listed.after, salient=salient)

    def _is_salient(self, effects: tuple[float, ...]) -> Masks:
        sizes = np.abs(np.array(effects, float))
        return (sizes >= self.facts.salience * sizes.max(initial=0)) & (sizes > 0)

    @property
    def by_order(self) -> "pd.DataFrame":
        """The summed `change`, and the `mean_size` of a change over all possible terms: the adversarial change."""
        import pandas as pd

        orders = self.listed.orders
        changes = np.array(self.listed.effects, float)
        highest = int(orders.max(initial=1))
        sums = np.bincount(orders, changes, highest + 1)[1:]
        sizes = np.bincount(orders, np.abs(changes), highest + 1)[1:]
        columns = {"change": sums, "mean_size": sizes / possible_terms(len(self.players), highest)}
        return pd.DataFrame(columns, pd.RangeIndex(1, highest + 1, name="order"))

    def summary_rows(self, limit: int) -> list[Row]:
        """List the comparison as a view does.

        Args:
            limit: The most terms to list.

        Returns:
            The largest changes, and remainders that make the rows add up from one prediction to the other.
        """
        rows = self.listed.largest(limit).rows
        remainders = [
            self.listed.remainder(limit, "change"),
            Row("residual", (), self.baseline_change, title="all masked"),
            Row("residual", (), self.residual_change, title="residual"),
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


class Faithfulness(Record, frozen=True, kw_only=True, dict=True, tag="faithfulness"):
    """Deletion and insertion curves, which test a ranking of the players.

    Attributes:
        ranking: The players' indices, best first.
        counts: How many players of the ranking are removed or added at each step.
        deletion: The scores as they are removed from the input.
        insertion: The scores as they are added to the masked input.
        deletion_area: The mean score along the deletion curve. Lower is better.
        insertion_area: The mean score along the insertion curve. Higher is better.

    Example:
        >>> import interplay as ip
        >>> curves = ip.faithfulness(ip.Game.from_table([0, 1, 2, 7], players=["a", "b"]), ["b", "a"])
        >>> curves.deletion, round(curves.deletion_area, 2)
        ((7.0, 1.0, 0.0), 2.25)
    """

    ranking: tuple[int, ...]
    counts: tuple[int, ...]
    deletion: tuple[float, ...]
    insertion: tuple[float, ...]

    def check(self) -> None:
        super().check()
        same_length = len(self.counts) == len(self.deletion) == len(self.insertion)
        if not same_length or len(self.counts) < 2 or self.counts[-1] < 1:
            raise ValueError("its curves differ in length")

    @property
    def deletion_area(self) -> float:
        return self._mean_score(self.deletion)

    @property
    def insertion_area(self) -> float:
        return self._mean_score(self.insertion)

    def _mean_score(self, curve: tuple[float, ...]) -> float:
        return float(np.trapezoid(curve, self.counts) / self.counts[-1])

    def _plots(self) -> "Plots":
        from interplay.views.plots.analyses import FAITHFULNESS_PLOTS

        return FAITHFULNESS_PLOTS

    def __rich__(self) -> "RenderableType":
        from interplay.views.summaries import render_faithfulness

        return render_faithfulness(self)
