"""What the analyses return."""

import math
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from interplay.results.explanation import Explanation
from interplay.results.result import Record
from interplay.results.terms import Terms

if TYPE_CHECKING:
    import pandas as pd

ByOrder = tuple[float | None, ...]  # from order 1; None where no effect defines the figure


class Figures(Struct, frozen=True):
    """Stability under one protocol, over `inputs` perturbed inputs."""

    inputs: int
    ood_ratio: float
    similarity: ByOrder
    consistency: ByOrder
    variance: ByOrder
    # For some ranks on the original, that term's rank on each perturbed input, or None where it is absent.
    rank_tracks: dict[int, tuple[int | None, ...]]

    @property
    def by_order(self) -> "pd.DataFrame":
        import pandas as pd

        columns = {name: getattr(self, name) for name in ("similarity", "consistency", "variance")}
        return pd.DataFrame(columns, pd.RangeIndex(1, len(self.variance) + 1, name="order"), dtype=float)


class Stability(Record, frozen=True, kw_only=True, dict=True):
    """A protocol is None where it had no perturbed input, as for a rerun of `OnManifold` on stored tables."""

    explanation: Explanation
    joint: Figures | None
    rerun: Figures | None

    def check(self) -> None:
        super().check()
        self.explanation.check()

    @property
    def protocols(self) -> dict[str, Figures]:
        return {
            name: figures for name, figures in (("joint", self.joint), ("rerun", self.rerun)) if figures is not None
        }


class Changes(Terms, frozen=True, dict=True):
    """Terms whose `effects` are changes."""

    before: tuple[float, ...]
    after: tuple[float, ...]


class Comparison(Record, frozen=True, kw_only=True, dict=True):
    """`change == baseline_change + terms.change.sum() + residual_change`"""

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
        frame = self.listed.frame(self.players).rename(columns={"effect": "change"})
        sides = np.abs(np.array([self.listed.before, self.listed.after], float))
        in_a, in_b = (sides >= self.facts.salience * sides.max(1, keepdims=True, initial=0)) & (sides > 0)
        salient = np.array(["neither", "a", "b", "both"])[in_a + 2 * in_b]
        return frame.assign(before=self.listed.before, after=self.listed.after, salient=salient)

    @property
    def by_order(self) -> "pd.DataFrame":
        """The summed `change`, and the `mean_size` of a change over all possible terms: the adversarial change."""
        import pandas as pd

        orders, changes = self.listed.orders, np.array(self.listed.effects, float)
        index = pd.RangeIndex(1, orders.max(initial=1) + 1, name="order")
        sums, sizes = (np.bincount(orders, weights, len(index) + 1)[1:] for weights in (changes, np.abs(changes)))
        return pd.DataFrame({"change": sums, "mean_size": sizes / possible_terms(len(self.players), len(index))}, index)


def possible_terms(n: int, highest: int) -> np.ndarray:
    """Of each order from 1. A single player has one term, and a larger set an AND and an OR term."""
    return np.array([math.comb(n, order) * (1 + (order > 1)) for order in range(1, highest + 1)], float)


class Faithfulness(Record, frozen=True, kw_only=True, dict=True):
    """Scores as the first `counts` players of a ranking are removed from the input, or added to the masked input."""

    ranking: tuple[int, ...]
    counts: tuple[int, ...]
    deletion: tuple[float, ...]
    insertion: tuple[float, ...]

    def check(self) -> None:
        super().check()
        if not 2 <= len(self.counts) == len(self.deletion) == len(self.insertion) or self.counts[-1] < 1:
            raise ValueError("its curves differ in length")

    @property
    def deletion_area(self) -> float:
        """The mean score along the curve. Lower is better."""
        return float(np.trapezoid(self.deletion, self.counts) / self.counts[-1])

    @property
    def insertion_area(self) -> float:
        """Higher is better."""
        return float(np.trapezoid(self.insertion, self.counts) / self.counts[-1])
