"""The questions of a model review, as a run is asked them. `batch/review.py` works out the answers."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from interplay.batch import review, targets
from interplay.batch.run.summaries import RunSummaries


class RunReview(RunSummaries):
    """The members of `Run` that compare groups of inputs, or two runs."""

    @property
    def _reviewed(self) -> review.Reviewed:
        by_target = {label: run._selection for label, run in self._by_target.items()}
        return review.Reviewed(self._selection, by_target, self._index)

    def mistakes(self, labels: Iterable[object] | None = None, *, tolerance: float | None = None) -> pd.DataFrame:
        """Set the inputs that the model gets wrong beside correct ones.

        Args:
            labels: The true label of each input. A Series is matched by its index. A run of the loss has its own.
            tolerance: The largest error of a regressor that counts as correct; by default all but the worst tenth do.

        Returns:
            One row for each true `label`, wrongly `predicted` class, and player or pair, by its summed push. `wrong` is
            its mean effect on those inputs, positive towards the mistake, with a 95 % interval and a count. `correct`
            is the same on the inputs rightly predicted as that class or, for a loss, on those with that label.

        Example:
            >>> import interplay as ip
            >>> judge = lambda texts: [[1, 2 * ("good" in text) + 2 * ("Ada" in text)] for text in texts]
            >>> run = ip.explain_many(ip.text_many(judge, ["good film", "dull Ada film"], classes=["no", "yes"]))
            >>> run.mistakes(["yes", "no"]).loc[0, ["label", "predicted", "players"]].tolist()
            ['no', 'yes', ('ada',)]
        """
        return review.mistakes(self._reviewed, labels, tolerance)

    def cohorts(self, by: str | Iterable[object], *, bins: int | Sequence[float] | None = None) -> pd.DataFrame:
        """Compare the effects in groups of inputs.

        Args:
            by: A column of `data`, or a value for each input. A Series is matched by its index.
            bins: For numbers: how many bins of equal size, or the values to cut at. By default more than 10 distinct
                numbers are cut at their quartiles.

        Returns:
            For each `target`, one row for each player or pair and each `cohort`, from those that differ most between
            cohorts: the mean `effect` over the `n` inputs where it was measured, with a 95 % interval.

        Example:
            >>> import pandas as pd
            >>> import interplay as ip
            >>> rows = pd.DataFrame({"town": ["Ayr", "Ayr", "Ely"], "size": [1.0, 2.0, 6.0]})
            >>> run = ip.explain_many(ip.tabular_many(lambda d: d["size"], rows, rows), ip.Shapley())
            >>> run.cohorts("town").loc[:1, ["players", "cohort", "effect", "n"]]
               players cohort  effect  n
            0  (size,)    Ayr    -1.5  2
            1  (size,)    Ely     3.0  1
        """
        return review.cohorts(self._reviewed, by, bins)

    def partners(self, player: str) -> pd.DataFrame:
        """Rank the players that act together with a given one. A run that measured no such pair is refused.

        Args:
            player: A column, such as a protected one, or a word.

        Returns:
            For each `target`, one row for each `partner`. Over the `n` inputs where their pair was measured, it has the
            `strength` (mean |effect|), the mean `effect` with a 95 % interval, and the counts of its signs.

        Example:
            >>> import numpy as np
            >>> import interplay as ip
            >>> rows = np.random.default_rng(0).normal(size=(20, 3))
            >>> run = ip.explain_many(ip.tabular_many(lambda x: x[:, 0] * x[:, 2], rows, rows), ip.Shapley("SII"))
            >>> run.partners("x0").partner.tolist()
            ['x2', 'x1']
        """
        return review.partners(self._reviewed, player)

    def versus(self, other: "RunReview | Iterable[object]", *, paired: bool = True) -> pd.DataFrame:
        """Compare with another version of the model, or some inputs with the rest.

        Args:
            other: Another run, or some inputs of this one to set beside the rest.
            paired: Whether another run's rows are matched to these by their index. It must then have the same rows,
                scale, classes, background and masking. Answers are never paired.

        Returns:
            Both summaries, with the suffixes `_a` and `_b`, by the size of the `difference` of their strengths. A set
            that one side never lists is NaN there, unless it is known to be 0.

            Paired runs are ranked by `distance` instead, the mean |other − this| over the `n` rows where both measured
            the set. `change` is the mean of other − this, with a 95 % interval.

        Example:
            >>> import numpy as np
            >>> import interplay as ip
            >>> rows = np.array([[1.0, 1.0], [-1.0, -1.0]])
            >>> old = ip.explain_many(ip.tabular_many(lambda x: x @ [2, 1], rows, rows), ip.Shapley())
            >>> new = ip.explain_many(ip.tabular_many(lambda x: x @ [-2, 2], rows, rows), ip.Shapley())
            >>> old.versus(new)[["players", "distance", "difference"]]
              players  distance  difference
            0   (x0,)       4.0         0.0
            1   (x1,)       1.0         1.0
        """
        if not isinstance(other, RunReview):
            own = self._of_inputs(other)
            return own._beside(self._of_numbers(np.setdiff1d(self._selection.numbers, own._selection.numbers)))
        if not paired or self.has_answers:
            return self._beside(other)
        pairing = review.pair_up(self._reviewed, other._reviewed)
        own = self._of_numbers(pairing.own)
        other = other._of_numbers(np.sort(pairing.other))
        return review.with_changes(own._beside(other, pairing.own_target), own._reviewed, other._reviewed, pairing)

    def _beside(self, other: "RunReview", own_target: Mapping[Hashable, Hashable] | None = None) -> pd.DataFrame:
        """`own_target` says what this run calls each target of the other, where the two may differ."""
        second = other._summary(also=self._summary().players)
        first = self._summary(also=second.players)
        if own_target is not None:
            second["target"] = targets.as_index([own_target[target] for target in second.target])
        keys = [name for name in ("players", "order", "target") if name in first and name in second]
        both = pd.merge(first, second, "outer", keys, suffixes=("_a", "_b"))
        both["difference"] = both.strength_b - both.strength_a
        return both.loc[review.size_of_difference(both).sort_values(ascending=False).index].reset_index(drop=True)
