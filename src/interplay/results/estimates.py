"""Results that put one number on each set of players: Shapley indices and PredDiff effects."""

from typing import TYPE_CHECKING

from interplay.core.subsets import Floats
from interplay.results.result import Result
from interplay.results.terms import Effects

if TYPE_CHECKING:
    import pandas as pd


class Estimates(Effects, frozen=True, dict=True, omit_defaults=True):
    """Effects with the bounds of their intervals, unless they are exact."""

    low: tuple[float, ...] | None = None
    high: tuple[float, ...] | None = None
    errors: tuple[float, ...] | None = None  # standard errors

    def frame(self, players: tuple[str, ...]) -> "pd.DataFrame":
        columns = {"low": self.low, "high": self.high, "error": self.errors}
        return super().frame(players).assign(**{name: values for name, values in columns.items() if values is not None})


class Attribution(Result, frozen=True, kw_only=True, dict=True):
    """The values of a Shapley or Banzhaf `index`. A pair's is positive for synergy."""

    baseline: float
    index: str
    listed: Estimates

    def player_totals(self) -> Floats:
        """Shapley or Banzhaf values. Three of the indices share the Shapley values out, and are added up again."""
        n = len(self.players)
        return self.listed.shares(n) if self.index in ("k-SII", "STII", "FSII") else self.listed.singles(n)

    @property
    def terms(self) -> "pd.DataFrame":
        """One row a set, largest first: players, indices, order, effect and, if sampled, low, high and error."""
        return self.listed.frame(self.players)


class Parts(Effects, frozen=True, dict=True):
    """The effects within the sets that were drawn together. Those of one set sum to its relevance."""

    within: tuple[int, ...]  # a place in `Relevance.sets`
    shielded: tuple[float, ...]
    low: tuple[float, ...] | None = None
    high: tuple[float, ...] | None = None
    shielded_low: tuple[float, ...] | None = None
    shielded_high: tuple[float, ...] | None = None


class Relevance(Result, frozen=True, kw_only=True, dict=True):
    """PredDiff's relevances and joint effects. A pair's joint effect is negative for synergy."""

    listed: Estimates
    sets: Estimates = Estimates((), ())  # the relevance of each set as a whole
    parts: Parts = Parts((), (), (), ())
    reference: int | None = None
    draws: int = 1
    confidence: float = 0.95
    factorised: bool = False
    training_size: int | None = None  # of the Laplace correction
    temperature: float | None = None

    def player_totals(self) -> Floats:
        return self.listed.singles(len(self.players))

    def check(self) -> None:
        super().check()
        if not all(0 <= place < len(self.sets) for place in self.parts.within) or not 0 <= (self.reference or 0) < len(
            self.players
        ):
            raise ValueError("it refers to a set or a player that does not exist")

    @property
    def terms(self) -> "pd.DataFrame":
        """The relevance of each player and the joint effect of each set, largest first, with low and high."""
        return self.listed.frame(self.players)

    @property
    def set_relevances(self) -> "pd.DataFrame":
        return self.sets.frame(self.players)

    @property
    def within(self) -> "pd.DataFrame":
        """For each `set`, the raw `effect` and the `shielded` one of each of its subsets.

        Under a conditional imputer these main effects depend on the set, and are not the relevances.
        """
        import pandas as pd

        names = ["low", "high", "shielded", "shielded_low", "shielded_high"]
        columns = {name: values for name in names if (values := getattr(self.parts, name)) is not None}
        frame = self.parts.frame(self.players).assign(**columns)
        frame.insert(0, "set", pd.Series([self.sets.indices[place] for place in self.parts.within], dtype=object))
        return frame.sort_values(["set", "order", "indices"], ignore_index=True)
