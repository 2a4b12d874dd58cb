"""What `stability` and `faithfulness` return."""

from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct

from interplay.results.explanation import Explanation
from interplay.results.result import Record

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

    A protocol is None where it had no perturbed input, as for a rerun of `OnManifold` on stored tables. Each
    has the on-manifold paper's figures, in which a term that is not listed counts as absent and a curve is left out:

    - `ood_ratio`: of the terms that are salient on a perturbed input, the share that is not on the original.
    - `similarity`: for each order, Σ min |I| / Σ max |I| across the perturbed inputs.
    - `consistency`: among the original's 400 largest effects of an order, the share of perturbed inputs that keep at
      least 0.85 of the effect.
    - `variance`: an effect's variance across the perturbed inputs, averaged over all possible terms of an order.
    - `rank_tracks`: where the original's 1st, 100th … 500th effect, or its first ten, rank on each perturbed input.

    It prints, plots and saves like a result. The plots are "similarity", "consistency", "variance" and "ranks".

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
    def fidelity_warning(self) -> str:
        return self.explanation.fidelity_warning

    @property
    def protocols(self) -> dict[str, StabilityMetrics]:
        both = {"joint": self.joint, "rerun": self.rerun}
        return {name: figures for name, figures in both.items() if figures is not None}

    def _reply(self) -> dict[str, Any]:
        return super()._reply() | {"explanation": self.explanation._reply(), "joint": self.joint, "rerun": self.rerun}

    def _plots(self) -> "Plots":
        from interplay.views.plots.analyses import STABILITY_PLOTS

        return STABILITY_PLOTS

    def __rich__(self) -> "RenderableType":
        from interplay.views.terminal.analyses import render_stability

        return render_stability(self)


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

    def _reply(self) -> dict[str, Any]:
        return super()._reply() | {
            "ranking": [self.players[player] for player in self.ranking],
            "counts": self.counts,
            "deletion": self.deletion,
            "insertion": self.insertion,
            "deletion_area": self.deletion_area,
            "insertion_area": self.insertion_area,
        }

    def _mean_score(self, curve: tuple[float, ...]) -> float:
        return float(np.trapezoid(curve, self.counts) / self.counts[-1])

    def _plots(self) -> "Plots":
        from interplay.views.plots.analyses import FAITHFULNESS_PLOTS

        return FAITHFULNESS_PLOTS

    def __rich__(self) -> "RenderableType":
        from interplay.views.terminal.analyses import render_faithfulness

        return render_faithfulness(self)
