"""Results that put one number on each set of players: Shapley indices and PredDiff effects."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from interplay.core.game import Game
from interplay.core.subsets import Floats, Members
from interplay.results import replies
from interplay.results.evidence import Scored
from interplay.results.formatting import count, printable
from interplay.results.result import InteractionValues, Result
from interplay.results.rows import AxisLabels, Row
from interplay.results.terms import Effects
from interplay.results.validation import Values, check_number, check_values

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import RenderableType

    from interplay.results.result import Plots

_FULL_NAMES = {
    "SV": "Shapley values",
    "BV": "Banzhaf values",
    "SII": "Shapley interactions",
    "k-SII": "Shapley interactions that add up",
    "STII": "Shapley-Taylor interactions",
    "FSII": "faithful Shapley interactions",
    "FBII": "faithful Banzhaf interactions",
}
_INTERACTION_INDICES = ("SII", "k-SII", "STII", "FSII", "FBII")  # A pair's value is positive for synergy.
_EFFICIENT_INDICES = ("k-SII", "STII", "FSII")  # Even shares of their values add up to the Shapley values.


class Estimates(Effects, frozen=True, dict=True, omit_defaults=True):
    """Effects with the bounds of their intervals and their standard errors, where those are known."""

    low: tuple[float, ...] | None = None
    high: tuple[float, ...] | None = None
    errors: tuple[float, ...] | None = None

    def check(self, n_players: int) -> None:
        super().check(n_players)
        if (self.low is None) != (self.high is None):
            raise ValueError("its intervals have one bound only")

    def frame(self, players: tuple[str, ...]) -> "pd.DataFrame":
        return _with_columns(super().frame(players), low=self.low, high=self.high, error=self.errors)

    def row(self, position: int) -> Row:
        interval = tuple(bounds[position] for bounds in (self.low, self.high) if bounds is not None)
        return Row("joint", self.indices[position], self.effects[position], interval)

    def single_bounds(self, n_players: int) -> Floats:
        """Shape (2, players): the low and the high bound of each player's own value, or NaN where it has none."""
        bounds = np.full((2, n_players), np.nan)
        if self.low is not None:
            is_single = self.orders == 1
            players = self.members[self.orders.cumsum() - 1][is_single]
            bounds[:, players] = np.array([self.low, self.high], float)[:, is_single]
        return bounds


def _with_columns(frame: "pd.DataFrame", **columns: tuple[float, ...] | None) -> "pd.DataFrame":
    """The frame with those of the columns that are not None."""
    return frame.assign(**{name: values for name, values in columns.items() if values is not None})


class Attribution(Result, frozen=True, kw_only=True, dict=True, tag="attribution"):
    """One value for each player or set of players: a Shapley or Banzhaf index, or the numbers of your own method.

    It prints, plots, saves and exports with the same methods as an `Explanation`.

    Attributes:
        terms: A frame with one row a set, largest first: players, indices, order, effect, low, high and error. The
            interval of an exact value has no width. Your own method's values have the bounds that you gave.
        totals: Each player's Shapley value, or its Banzhaf value for "BV" and "FBII". For your own method, its value.
        total_intervals: A frame with each player's total and the bounds of its 95 % interval. They are NaN for a total
            that is made of shares of sampled sets, as for "k-SII".
        n_unlisted: How many sets `terms` leaves out, because there are too many. Their values are unknown, not 0.
        residual: What `terms` leave of prediction − baseline. For "k-SII" and "FSII" it is the unlisted sets' sum.
        whole_totals: The totals, where the listed sets alone do not give them.
        scored: The model's own scores with one player removed, as far as the method met them, for the report.
        index: What the values are, such as "SV" or "k-SII". A pair's Shapley or Banzhaf index is positive for synergy.
        prediction: The score with every player present.
        baseline: The score with every player removed.
        baseline_half_width: How far its 95 % interval reaches to either side, if `Shapley` averaged a part of the
            background. Otherwise None.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game.from_table([0, 1, 2, 7], players=["a", "b"])
        >>> ip.explain(game, ip.Shapley()).totals.round(2).to_dict()
        {'a': 3.0, 'b': 4.0}
    """

    baseline: float
    index: str
    listed: Estimates
    n_unlisted: int = 0
    whole_totals: tuple[float, ...] | None = None
    scored: Scored = Scored()
    baseline_half_width: float | None = None

    def check(self) -> None:
        super().check()
        self.scored.check(len(self.players))
        if self.whole_totals is not None and len(self.whole_totals) != len(self.players):
            raise ValueError("its totals do not match its players")

    @classmethod
    def from_values(
        cls,
        game: Game,
        values: Values,
        *,
        prediction: float,
        baseline: float,
        index: str,
        low: Values | None = None,
        high: Values | None = None,
    ) -> "Attribution":
        """Build the result of your own `Method`.

        Args:
            game: The game that was explained.
            values: One number for each player, or a mapping from tuples of players' indices or names to numbers.
            prediction: The score with every player present.
            baseline: The score with every player removed.
            index: Any name for what the numbers are.
            low: The low bounds of the values' intervals, given as `values` is.
            high: The high bounds.

        Returns:
            A result that prints, plots, saves and exports, and that does not claim to be exact.

        Example:
            >>> import interplay as ip
            >>> game = ip.Game.from_table([0, 1, 2, 7], players=["a", "b"])
            >>> values = {("a",): 1, ("b",): 2, ("a", "b"): 4}
            >>> result = ip.Attribution.from_values(game, values, prediction=7, baseline=0, index="dividend")
            >>> result.terms.players.tolist()
            [('a', 'b'), ('b',), ('a',)]
        """
        if not isinstance(index, str) or not index.strip():
            raise ValueError(f"index must be a name for what the values are, such as 'gain', not {index!r}.")
        effects = check_values("values", values, game.players)
        bounds = _check_bounds(low, high, list(effects), game.players)
        return cls(
            players=game.players,
            facts=game.facts,
            prediction=check_number("prediction", prediction),
            baseline=check_number("baseline", baseline),
            index=str(index),
            listed=Estimates.ranked(list(effects), list(effects.values()), **bounds),
        )

    def player_totals(self) -> Floats:
        listed = self.listed
        if self.whole_totals is not None:
            return np.array(self.whole_totals)
        if self.index in _EFFICIENT_INDICES:
            return listed.shares(len(self.players))
        if self.index == "FBII":
            # A set counts for a member whenever the others are kept, which each is half the time.
            gains = np.repeat(listed.effects * 0.5 ** (listed.orders - 1), listed.orders)
            return np.bincount(listed.members, gains, len(self.players)).astype(float)
        return listed.singles(len(self.players))

    def total_bounds(self) -> Floats:
        has_sets = self.listed.orders.max(initial=0) > 1 or self.n_unlisted > 0
        are_shares = has_sets and self.index in (*_EFFICIENT_INDICES, "FBII")
        return super().total_bounds() if self.is_exact or are_shares else self.listed.single_bounds(len(self.players))

    @property
    def terms(self) -> "pd.DataFrame":
        """Exact values have bounds too, so that a program need not know which route the model took."""
        frame = super().terms
        return frame.assign(low=frame.effect, high=frame.effect, error=0.0) if self.is_exact else frame

    @property
    def residual(self) -> float:
        return self.prediction - self.baseline - math.fsum(self.listed.effects)

    @property
    def masked_score(self) -> float:
        return self.baseline

    @property
    def masked_half_width(self) -> float | None:
        return self.baseline_half_width

    def own_scores(self) -> Scored:
        return self.scored

    @property
    def is_exact(self) -> bool:
        return self._is_from_shapley and self.listed.low is None

    @property
    def _is_from_shapley(self) -> bool:
        """Only of the built-in method is it known that values are exact, or else have 95 % intervals."""
        return self.method == "Shapley" and self.options.get("index") == self.index

    @property
    def axis_labels(self) -> AxisLabels:
        label = _FULL_NAMES.get(self.index, printable(self.index))
        if self.index in _INTERACTION_INDICES and self.options.get("order") != 1:
            label += " (a pair is positive for synergy)"
        return AxisLabels(bars=label, bar_noun="effect", totals="total", pairs=label)

    def caption(self) -> list[str]:
        name = _FULL_NAMES.get(self.index, printable(self.index))
        if self.is_exact:
            parts = [f"exact {name}"]
        elif self._is_from_shapley:
            parts = [f"sampled {name}, with 95 % intervals"]
        elif self.listed.low is not None:
            parts = [f"{name}, with the method's own intervals"]
        else:
            parts = [name, "error not measured"]
        if self.n_unlisted:
            their_sum = f" (together {self.residual:+.3g})" if self.index in _EFFICIENT_INDICES else ""
            parts.append(f"{count(self.n_unlisted, 'more set')} not listed{their_sum}")
        return parts

    def interaction_values(self) -> InteractionValues:
        values = dict(zip(self.listed.indices, self.listed.effects, strict=True))
        return InteractionValues(self.index, self.baseline, values)

    def _reply(self) -> dict[str, Any]:
        return super()._reply() | {"residual": self.residual, "index": self.index, "unlisted": self.n_unlisted}

    def _plots(self) -> "Plots":
        from interplay.views.plots import attribution_plots

        return attribution_plots(self)

    def __rich__(self) -> "RenderableType":
        from interplay.views.terminal.result import render_result

        return render_result(self)


def _check_bounds(
    low: Values | None, high: Values | None, sets: list[Members], players: Sequence[str]
) -> dict[str, list[float]]:
    """The columns "low" and "high" in the order of `sets`, or no columns."""
    if low is None and high is None:
        return {}
    if low is None or high is None:
        raise ValueError("An interval has two bounds. Give both low= and high=, or neither.")
    lows = check_values("low", low, players)
    highs = check_values("high", high, players)
    if not lows.keys() == highs.keys() == set(sets):
        raise ValueError("low and high must have a number for exactly the players or sets that values has.")
    for members in sets:
        if lows[members] > highs[members]:
            names = tuple(players[player] for player in members)
            raise ValueError(f"low is above high for {names}: {lows[members]:g} against {highs[members]:g}.")
    return {"low": [lows[members] for members in sets], "high": [highs[members] for members in sets]}


class Parts(Effects, frozen=True, dict=True):
    """The effects within the sets that were drawn together. Those of one set sum to its relevance."""

    within: tuple[int, ...]  # The position of each effect's set in `Relevance.sets`.
    shielded: tuple[float, ...]
    low: tuple[float, ...] | None = None
    high: tuple[float, ...] | None = None
    shielded_low: tuple[float, ...] | None = None
    shielded_high: tuple[float, ...] | None = None


class Relevance(Result, frozen=True, kw_only=True, dict=True, tag="relevance"):
    """PredDiff's relevances and joint effects. A pair's joint effect is negative for synergy.

    It prints, plots, saves and exports with the same methods as an `Explanation`.

    Attributes:
        terms: A frame with the relevance of each player and the joint effect of each set, largest first, with the
            bounds low and high if they are sampled, or if the scores differ between calls.
        totals: Each player's relevance: what the score loses when it is replaced.
        total_intervals: A frame with each relevance and the bounds of its interval, at the level `confidence`.
        set_relevances: A frame with the relevance of each set as a whole.
        within: A frame with the raw and the shielded effects within each set.
        prediction: The score with every player present.
        reference: The index of the player that every other was paired with, if any.
        draws: The number of imputations that each effect averages.
        confidence: The level of the intervals.
        factorised: Whether the players of a set were imputed independently.
        training_size: The number of rows in the Laplace correction, if there is one.
        temperature: The temperature that the probabilities were calibrated with, if any.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game.from_table([0, 1, 2, 7], players=["a", "b"])
        >>> ip.explain(game, ip.PredDiff()).totals.round(2).to_dict()
        {'a': 5.0, 'b': 6.0}
    """

    listed: Estimates
    sets: Estimates = Estimates((), ())
    parts: Parts = Parts((), (), (), ())
    reference: int | None = None
    draws: int = 1
    confidence: float = 0.95
    factorised: bool = False
    training_size: int | None = None
    temperature: float | None = None

    def check(self) -> None:
        super().check()
        sets_exist = all(0 <= position < len(self.sets) for position in self.parts.within)
        reference_exists = self.reference is None or 0 <= self.reference < len(self.players)
        if not sets_exist or not reference_exists:
            raise ValueError("it refers to a set or a player that does not exist")

    def player_totals(self) -> Floats:
        return self.listed.singles(len(self.players))

    def total_bounds(self) -> Floats:
        return super().total_bounds() if self.is_exact else self.listed.single_bounds(len(self.players))

    def own_scores(self) -> Scored:
        """A relevance is what the score loses, so the prediction less the relevance is what remains."""
        listed = zip(self.listed.indices, self.listed.effects, strict=True)
        relevances: dict[Members, float] = {members: effect for members, effect in listed if len(members) == 1}
        relevances.update(zip(self.sets.indices, self.sets.effects, strict=True))
        masks = np.ones((len(relevances), len(self.players)), bool)
        for mask, members in zip(masks, relevances, strict=True):
            mask[list(members)] = False
        return Scored.from_masks(masks, self.prediction - np.array(list(relevances.values())), uniform=0)

    @property
    def set_relevances(self) -> "pd.DataFrame":
        """What the score loses when all players of a set are replaced."""
        return self.sets.frame(self.players)

    @property
    def within(self) -> "pd.DataFrame":
        """For each `set`, the raw `effect` and the `shielded` one of each of its subsets.

        Under a conditional imputer these main effects depend on the set, and are not the relevances.
        """
        import pandas as pd

        parts = self.parts
        frame = _with_columns(
            parts.frame(self.players),
            low=parts.low,
            high=parts.high,
            shielded=parts.shielded,
            shielded_low=parts.shielded_low,
            shielded_high=parts.shielded_high,
        )
        sets = [self.sets.indices[position] for position in parts.within]
        frame.insert(0, "set", pd.Series(sets, dtype=object))
        return frame.sort_values(["set", "order", "indices"], ignore_index=True)

    @property
    def is_exact(self) -> bool:
        return self.method == "PredDiff" and self.listed.low is None

    @property
    def axis_labels(self) -> AxisLabels:
        label = "relevance or joint effect (negative for synergy)" if len(self.sets) else "relevance"
        return AxisLabels(bars=label, bar_noun="effect", totals="relevance", pairs=label)

    def caption(self) -> list[str]:
        parts = []
        if self.draws > 1:
            draws = "factorised draws" if self.factorised else "draws"
            parts.append(f"{100 * self.confidence:g} % intervals from {self.draws:,} {draws}")
        elif self.listed.low is not None:
            parts.append(f"{100 * self.confidence:g} % intervals from the noise between calls")
        if self.training_size:
            parts.append(f"Laplace correction for {count(self.training_size, 'row')}")
        if self.temperature:
            parts.append(f"temperature {self.temperature:.3g}")
        return parts

    def interaction_values(self) -> InteractionValues:
        # Flipping the sets of even size makes pairs positive for synergy.
        effects = np.array(self.listed.effects)
        flipped = np.where(self.listed.orders % 2 == 0, -effects, effects)
        values = dict(zip(self.listed.indices, flipped.tolist(), strict=True))
        return InteractionValues("Co-Moebius", self.prediction, values)

    def _reply(self) -> dict[str, Any]:
        sets = [replies.term(self.sets.row(position), self.players) for position in range(len(self.sets))]
        return super()._reply() | {"set_relevances": sets, "confidence": self.confidence}

    def _plots(self) -> "Plots":
        from interplay.views.plots import relevance_plots

        return relevance_plots(self)

    def __rich__(self) -> "RenderableType":
        from interplay.views.terminal.result import render_result

        return render_result(self)
