"""The result of an AND-OR method."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from interplay.core.game import Game
from interplay.core.subsets import Floats, Masks, Members, all_masks, and_effects, as_masks, to_members
from interplay.results.curve import Curve
from interplay.results.formatting import NOT_MEASURED, count, percent, rounded_percent
from interplay.results.result import InteractionValues, Result
from interplay.results.rows import NEGLIGIBLE_SHARE, AxisLabels, Listing, Row
from interplay.results.terms import Effects, Terms
from interplay.results.validation import PlayerSet, check_number, check_terms

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import RenderableType

    from interplay.results.result import Plots

_EXACT_METHODS = ("Harsanyi", "Sparsest", "OnManifold")
_MAX_TABLE_PLAYERS = 20  # Up to this, OR terms are rewritten as AND terms through a table of all subsets.
_ROUNDING_SHARE = 1e-9  # An effect under this share of the largest is rounding error.


class Certificate(Struct, frozen=True):
    """Proof of how close a solver came: the optimum of its linear program lies between two bounds.

    Attributes:
        objective: The value of the solution that was found.
        lower_bound: No solution has a lower value.
        converged: Whether the gap that was asked for was reached.
        iterations: The iterations that the solver took.
        gap: The distance between the bounds, as a share of `objective`.

    Example:
        >>> import interplay as ip
        >>> certificate = ip.Certificate(objective=8.0, lower_bound=7.9, converged=True, iterations=40)
        >>> round(certificate.gap, 4)
        0.0125
    """

    objective: float
    lower_bound: float
    converged: bool
    iterations: int

    @property
    def gap(self) -> float:
        return 1 - self.lower_bound / self.objective if self.objective else 0.0


class Scored(Struct, frozen=True):
    """Some of the model's own scores.

    Attributes:
        packed: A row of bits for each mask, with player i as bit i.
        scores: The score of each mask.
        uniform: This many masks, at the start, are all that there are, or a uniform sample.
    """

    packed: bytes = b""
    scores: tuple[float, ...] = ()
    uniform: int = 0

    @classmethod
    def from_masks(cls, masks: Masks, scores: Floats, uniform: int) -> "Scored":
        packed = np.packbits(masks, axis=1, bitorder="little").tobytes()
        return cls(packed, tuple(scores.tolist()), uniform)

    def masks(self, n_players: int) -> Masks:
        bytes_per_mask = math.ceil(n_players / 8)
        rows = np.frombuffer(self.packed, np.uint8).reshape(len(self.scores), bytes_per_mask)
        return np.unpackbits(rows, axis=1, count=n_players, bitorder="little").view(np.bool_)


class Explanation(Result, frozen=True, kw_only=True, dict=True, tag="explanation"):
    """AND and OR terms with `baseline + terms.effect.sum() + residual == prediction`.

    Attributes:
        terms: A frame with one row a term, largest first: players, indices, order, effect and kind.
        totals: Each player's Shapley value: exact after a whole table, and estimated after sampling. For a result
            of `from_terms`, its even shares of the terms.
        prediction: The score with every player present.
        baseline: The score with every player removed.
        residual: What the terms miss of the prediction.
        fidelity: R² of `predict` on uniformly random masks, or None if it was not measured.
        near_fidelity: The same with one to three players removed.
        sampled: Whether fidelity was measured on a sample of masks that the fit never saw.
        churn: The share of a perturbed input's salient terms that are not salient here, or None if not measured.
        certificate: How close the solver came to the optimum, for `Sparsest` and `OnManifold`.
        noise_bound: For exact methods, how far the noise term may take `predict` from a score. None if not known.
        tolerance: For exact methods, how much further the small effects left out may take it. None if not known.
        perturbed_terms: The terms of the perturbed inputs that were solved with this one.
        others: The single effects that share the row for the other players.
        joint: The largest Banzhaf interactions of two and three players. They merge AND and OR, and come before
            any cut. Empty for your own method.
        scored: Some of the model's own scores, for the report and the fidelity plot.
        curve: How the model bends the sum of its players, if `Concise` found that it does.
        first_step: For `Concise`, the part of the residual that lies between the empty mask and all others. The rest
            lies between all others and the input, so `predict` passes through both.
        shapley_half_widths: How far the 95 % interval of each total reaches to either side, if that is known.
        score_noise: The standard deviation of a score between calls, if repeated masks showed any.
        scores_vary: False if the masks that were to measure fidelity all have one score, which leaves it undefined.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: 4.0 * (masks[:, 0] & masks[:, 1]) - masks[:, 2], ["not", "bad", "plot"])
        >>> explanation = ip.explain(game)
        >>> explanation.terms[["players", "kind", "effect"]].round(2)
              players kind  effect
        0  (not, bad)  and     4.0
        1     (plot,)  and    -1.0
        >>> round(explanation.fidelity, 2)
        1.0
    """

    baseline: float
    listed: Terms
    others: Effects = Effects((), ())
    joint: Effects = Effects((), ())
    shapley: tuple[float, ...] = ()
    fidelity: float | None = None
    near_fidelity: float | None = None
    churn: float | None = None
    scored: Scored = Scored()
    sampled: bool = False
    certificate: Certificate | None = None
    noise_bound: float | None = None
    tolerance: float | None = None
    perturbed: tuple[Terms, ...] = ()
    curve: Curve | None = None
    first_step: float | None = None
    shapley_half_widths: tuple[float, ...] | None = None
    score_noise: float | None = None
    scores_vary: bool = True

    @classmethod
    def from_terms(
        cls, game: Game, terms: Mapping[tuple[str, PlayerSet], float], *, prediction: float, baseline: float
    ) -> "Explanation":
        """Build the result of your own `Method`.

        Args:
            game: The game that was explained.
            terms: A mapping from `("and", players)` or `("or", players)` to effects. Players are indices or names.
            prediction: The score with every player present. What the terms miss of it is the `residual`.
            baseline: The score with every player removed.

        Returns:
            A result whose totals are the terms' even shares, and whose fidelity is not measured.

        Example:
            >>> import interplay as ip
            >>> game = ip.Game.from_table([0, 1, 0, 5], players=["a", "b"])
            >>> terms = {("and", ("a", "b")): 4, ("and", ("a",)): 1}
            >>> ip.Explanation.from_terms(game, terms, prediction=5, baseline=0).totals.to_dict()
            {'a': 3.0, 'b': 2.0}
        """
        effects = check_terms(terms, game.players)
        kinds = [kind for kind, _ in effects]
        sets = [members for _, members in effects]
        listed = Terms.ranked(sets, list(effects.values()), kinds=kinds)
        return cls(
            players=game.players,
            facts=game.facts,
            prediction=check_number("prediction", prediction),
            baseline=check_number("baseline", baseline),
            listed=listed,
            shapley=tuple(listed.shares(len(game.players)).tolist()),
        )

    def check(self) -> None:
        super().check()
        self.scored.masks(len(self.players))  # This raises ValueError if the bits do not fit the scores.
        if self.curve is not None:
            self.curve.check(len(self.players))
        others_are_single = all(len(members) == 1 for members in self.others.indices)
        if len(self.shapley) != len(self.players) or not others_are_single:
            raise ValueError("its totals do not match its players")

    @property
    def terms(self) -> "pd.DataFrame":
        """One row a term, largest first: players, indices, order, effect and kind."""
        frame = self.listed.frame(self.players)
        for row in self._curve_rows() + self._others_rows():
            names = tuple(self.players[index] for index in row.members)
            bounds = (row.interval or (math.nan, math.nan)) if "low" in frame else ()
            frame.loc[len(frame)] = [names, row.members, 1, row.effect, row.kind, *bounds]
        return frame.sort_values("effect", key=abs, ascending=False, kind="stable", ignore_index=True)

    def _curve_rows(self) -> list[Row]:
        curve = self.curve
        if curve is None:
            return []
        interval = curve.effect - curve.half_width, curve.effect + curve.half_width
        return [Row("curve", curve.members, curve.effect, interval, title=curve.name)]

    def _others_rows(self) -> list[Row]:
        if not len(self.others):
            return []
        members = tuple(sorted(self.others.members.tolist()))
        return [
            Row("others", members, math.fsum(self.others.effects), title=count(len(members), "smaller single effect"))
        ]

    @property
    def perturbed_terms(self) -> "list[pd.DataFrame]":
        return [terms.frame(self.players) for terms in self.perturbed]

    @property
    def residual(self) -> float:
        bend = 0.0 if self.curve is None else self.curve.effect
        return self.prediction - math.fsum((self.baseline, *self.listed.effects, *self.others.effects, bend))

    def player_totals(self) -> Floats:
        return np.array(self.shapley)

    def predict(self, masks: ArrayLike) -> Floats:
        """Compute the scores that the terms imply. It calls no model.

        Args:
            masks: One mask, or an array of shape (m, players), true where a player is kept.

        Returns:
            One score for each mask.
        """
        kept = as_masks(masks, len(self.players))
        other_players = np.einsum("mn,n->m", kept, self.others.singles(len(self.players)))
        implied = self.baseline + self.listed.sums(kept) + other_players
        if self.curve is not None:
            implied += self.curve.predict(kept)
        if self.first_step is not None:
            implied += self.first_step * kept.any(1) + (self.residual - self.first_step) * kept.all(1)
        return implied

    @property
    def masked_score(self) -> float:
        return self.baseline

    @property
    def effect_scale(self) -> float:
        return max(self.listed.largest_size, max(map(abs, self.shapley), default=0.0))

    @property
    def salience_threshold(self) -> float | None:
        return self.facts.salience * self.listed.largest_size if len(self.listed) else None

    @property
    def noise_used(self) -> str | None:
        return self.facts.noise

    @property
    def is_exact(self) -> bool:
        return self.method in _EXACT_METHODS and self.tolerance is not None

    @property
    def axis_labels(self) -> AxisLabels:
        pairs = "Shapley interaction (positive for synergy)"
        return AxisLabels(bars="total", bar_noun="player", totals="total", pairs=pairs)

    def caption(self) -> list[str]:
        parts = self._fidelity_caption()
        if self.churn is None:
            parts.append(f"churn {NOT_MEASURED}")
        else:
            parts.append(f"{rounded_percent(self.churn)} of salient terms change on a rerun")
        if self.certificate is not None:
            parts.append(f"certified gap {self.certificate.gap:.1g}")
        return parts

    def _fidelity_caption(self) -> list[str]:
        subject = count(len(self.listed), "term")
        if len(self.others):
            subject += " and the other players"
        if self.fidelity is None:
            return [subject, f"fidelity {NOT_MEASURED}"]
        verb = "explains" if subject == "1 term" else "explain"
        masks = "unseen masks" if self.sampled else "masks"
        near = NOT_MEASURED if self.near_fidelity is None else percent(self.near_fidelity)
        return [f"{subject} {verb} {percent(self.fidelity)} of the variation over {masks}", f"{near} near the input"]

    def quality_figures(self) -> dict[str, str]:
        return {
            "fidelity": NOT_MEASURED if self.fidelity is None else percent(self.fidelity),
            "churn": NOT_MEASURED if self.churn is None else rounded_percent(self.churn),
        }

    def summary_rows(self, limit: int) -> Listing:
        """List the largest terms, and remainders that make the rows add up from the baseline to the prediction."""
        rows, n_smaller = self.listed.largest(limit)
        if n_smaller:
            rows.append(self.listed.remainder(limit, "term"))
        rows += self._curve_rows() + self._others_rows()
        residual = self.prediction - self.baseline - math.fsum(row.effect for row in rows)
        if abs(residual) > NEGLIGIBLE_SHARE * self.effect_scale:
            rows.append(Row("residual", (), residual, title="residual"))
        return Listing(rows, 0)

    def bar_rows(self, limit: int) -> Listing:
        """List the players with the largest totals."""
        ranking = np.argsort(-np.abs(self.shapley), kind="stable").tolist()
        rows = [Row("and", (player,), self.shapley[player]) for player in ranking[:limit]]
        return Listing(rows, len(ranking) - len(rows))

    def pair_matrix(self, players: Sequence[int]) -> Floats:
        """Compute each pair's Shapley interaction index from the terms.

        A term of k players gives effect / (k − 1) to each of its pairs, with the opposite sign if it is an OR term.
        """
        terms = self.listed
        has_player = np.zeros((len(terms), len(self.players)), bool)
        has_player[np.repeat(np.arange(len(terms)), terms.orders), terms.members] = True
        has_player = has_player[:, players]
        signs = np.where(terms.is_or, -1, 1)
        shares = signs * np.array(terms.effects) / np.maximum(terms.orders - 1, 1)
        return (has_player.T * shares) @ has_player

    def interaction_values(self) -> InteractionValues:
        """Restate the terms as AND terms alone (the Möbius transform), because shapiq has no OR."""
        fits_a_table = len(self.players) <= _MAX_TABLE_PLAYERS
        values = self._and_terms_from_table() if fits_a_table else self._and_terms_by_expansion()
        return InteractionValues("Moebius", self.baseline, values)

    def _and_terms_from_table(self) -> dict[Members, float]:
        n_players = len(self.players)
        effects = and_effects(self.predict(all_masks(n_players)) - self.baseline)
        codes = np.flatnonzero(np.abs(effects) > _ROUNDING_SHARE * np.abs(effects).max())
        return dict(zip(to_members(codes, n_players), effects[codes].tolist(), strict=True))

    def _and_terms_by_expansion(self) -> dict[Members, float]:
        values = defaultdict(float, zip(self.others.indices, self.others.effects, strict=True))
        for (kind, members), effect in self.listed.as_dict().items():
            if kind == "and":
                values[members] += effect
                continue
            # By inclusion and exclusion, an OR term is the alternating sum of the AND terms of its subsets.
            for size in range(1, len(members) + 1):
                for subset in combinations(members, size):
                    values[subset] += effect * (-1) ** (size + 1)
        return dict(values)

    def _page(self) -> str:
        from interplay.views.pages.report import interactive_page

        return interactive_page(self)

    def _plots(self) -> "Plots":
        from interplay.views.plots import explanation_plots

        return explanation_plots(self)

    def __rich__(self) -> "RenderableType":
        from interplay.views.terminal import render_explanation

        return render_explanation(self)
