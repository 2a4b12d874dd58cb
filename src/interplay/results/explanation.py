"""The result of an AND-OR method."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from interplay.core.game import Game
from interplay.core.subsets import Floats, Masks, all_masks, as_masks
from interplay.results import moebius, quality
from interplay.results.citation_table import citation_table
from interplay.results.citations import Citation, cite
from interplay.results.curve import Curve
from interplay.results.evidence import Certificate, Scored
from interplay.results.formatting import NOT_MEASURED, count, rounded_percent
from interplay.results.quality import Fidelity
from interplay.results.result import InteractionValues, Result
from interplay.results.rows import NEGLIGIBLE_SHARE, REMAINDER_TITLE, AxisLabels, Listing, Row
from interplay.results.terms import Effects, Terms
from interplay.results.validation import PlayerSet, check_number, check_terms

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import RenderableType

    from interplay.results.result import Plots

__all__ = ["MAX_JOINT", "MAX_JOINT_ORDER", "Certificate", "Explanation", "Scored"]

# `Explanation.joint` holds at most this many sets, of at most this many players.
MAX_JOINT = 100
MAX_JOINT_ORDER = 3

_EXACT_METHODS = ("Harsanyi", "Sparsest", "OnManifold")
_EXACT_MISFIT = 1e-9  # A fit that misses no more than this share of the variance is exact.


class Explanation(Result, frozen=True, kw_only=True, dict=True, tag="explanation"):
    """AND and OR terms, and perhaps a curve, with `baseline + terms.effect.sum() + residual == prediction`.

    Attributes:
        terms: A frame, largest first: players, indices, order, effect, kind and, where they are known, the bounds
            low and high of a 95 % interval. The kind is "and", "or", "curve", or "others" for the small single effects.
        totals: Each player's Shapley value, whatever the terms leave out. For a result of `from_terms`, its even
            shares of the terms.
        total_intervals: A frame with each player's total and the bounds of its 95 % interval.
        prediction: The score with every player present.
        baseline: The score with every player removed.
        baseline_half_width: How far its 95 % interval reaches to either side, if the scores average a part of the
            background. Otherwise None.
        residual: What the rows miss of the prediction. Views call it the unexplained remainder.
        fidelity: R² of `predict` on uniformly random masks, or None if it is undefined or was not measured.
        near_fidelity: The same with one to three players removed.
        sampled: Whether fidelity was measured on a sample of masks that the fit never saw.
        churn: The share of salient terms that appear, vanish or change sign on a rerun, or None if not measured.
        certificate: How close the solver came to the optimum, for `Sparsest` and `OnManifold`.
        noise_bound: For exact methods, how far the noise term may take `predict` from a score. None if not known.
        tolerance: For exact methods, how much further the small effects left out may take it. None if not known.
        perturbed_terms: The terms of the perturbed inputs that were solved with this one.
        others: The small single effects, which share one row.
        joint: The largest Banzhaf interactions of two and three players, apart from the curve. They merge AND and
            OR. Empty for your own method.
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
    baseline_half_width: float | None = None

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
        n_players = len(self.players)
        self.scored.check(n_players)
        if self.curve is not None:
            self.curve.check(n_players)
        others_are_single = all(len(members) == 1 for members in self.others.indices)
        if len(self.shapley) != n_players or not others_are_single:
            raise ValueError("its totals do not match its players")
        half_widths = self.shapley_half_widths
        if half_widths is not None and (len(half_widths) != n_players or min(half_widths) < 0):
            raise ValueError("the intervals of its totals do not match its players")
        if self.score_noise is not None and self.score_noise < 0:
            raise ValueError("its noise is negative")
        if not self.scores_vary and self.fidelity is not None:
            raise ValueError("it has a fidelity although its scores do not vary")

    @property
    def terms(self) -> "pd.DataFrame":
        """One row a term, largest first. The curve and the small single effects are no interactions: order 1."""
        frame = self.listed.frame(self.players)
        for row in self._pooled_rows():
            names = tuple(self.players[index] for index in row.members)
            bounds = (row.interval or (math.nan, math.nan)) if "low" in frame else ()
            frame.loc[len(frame)] = [names, row.members, 1, row.effect, row.kind, *bounds]
        return frame.sort_values("effect", key=abs, ascending=False, kind="stable", ignore_index=True)

    def _pooled_rows(self) -> list[Row]:
        """The rows that many players share: the small single effects, and the curve that bends the sum of all."""
        rows = []
        if len(self.others):
            members = tuple(sorted(self.others.members.tolist()))
            title = count(len(members), "small single effect")
            rows.append(Row("others", members, math.fsum(self.others.effects), title=title))
        if self.curve is not None:
            rows.append(self.curve.row())
        return rows

    def extra_rows(self) -> list[Row]:
        rows = self._pooled_rows()
        if self._has_remainder:
            rows.append(Row("residual", (), self.residual, title=REMAINDER_TITLE))
        return rows

    @property
    def _has_remainder(self) -> bool:
        return max(abs(self.residual), abs(self.first_step or 0)) > NEGLIGIBLE_SHARE * self.effect_scale

    @cached_property
    def citation(self) -> Citation:
        """For the explanation of an answer: the parts that it rests on, and those that work against it."""
        return cite(self)

    @property
    def has_citations(self) -> bool:
        return self.facts.answer is not None

    @property
    def citation_table(self) -> "pd.DataFrame":
        return citation_table([self.citation])

    def total_half_widths(self) -> Floats:
        if self.shapley_half_widths is None:
            return super().total_half_widths()
        return np.array(self.shapley_half_widths)

    @property
    def perturbed_terms(self) -> "list[pd.DataFrame]":
        return [terms.frame(self.players) for terms in self.perturbed]

    @cached_property
    def residual(self) -> float:
        bend = 0.0 if self.curve is None else self.curve.effect
        return self.prediction - math.fsum((self.baseline, *self.listed.effects, *self.others.effects, bend))

    def player_totals(self) -> Floats:
        return np.array(self.shapley)

    def predict(self, masks: ArrayLike) -> Floats:
        """Compute the scores that the rows imply. It calls no model.

        Args:
            masks: One mask, or an array of shape (m, players), true where a player is kept.

        Returns:
            One score for each mask.
        """
        kept = as_masks(masks, len(self.players))
        small_effects = np.einsum("mn,n->m", kept, self.others.singles(len(self.players)))
        implied = self.baseline + self.listed.sums(kept) + small_effects
        if self.curve is not None:
            implied += self.curve.predict(kept)
        if self.first_step is not None:
            n_kept = np.einsum("mn->m", kept, dtype=np.int64)  # Quicker than `any` and `all` along a short axis.
            implied += self.first_step * (n_kept > 0) + (self.residual - self.first_step) * (n_kept == kept.shape[1])
        return implied

    @property
    def masked_score(self) -> float:
        return self.baseline

    @property
    def masked_half_width(self) -> float | None:
        return self.baseline_half_width

    def own_scores(self) -> Scored:
        return self.scored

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
        return self.is_decomposition and self.baseline_half_width is None

    @property
    def is_decomposition(self) -> bool:
        """Whether the terms are solved for from all scores, and not fitted. The scores themselves may be estimates."""
        return self.method in _EXACT_METHODS and self.tolerance is not None

    @property
    def is_constant(self) -> bool:
        """Whether every mask that is known to have been scored has the same score."""
        has_rows = len(self.listed) > 0 or bool(self.extra_rows())
        return not has_rows and not any(self.shapley) and set(self.scored.scores) == {self.prediction}

    @cached_property
    def is_complete(self) -> bool:
        """Whether the rows reproduce every score that was checked, so that a term which is not among them is 0."""
        if self.is_decomposition or self.is_constant:
            return True
        if self.fidelity is None or self._has_remainder:
            return False
        measured = [fidelity for fidelity in (self.fidelity, self.near_fidelity) if fidelity is not None]
        return min(measured) >= 1 - _EXACT_MISFIT

    @cached_property
    def is_dummy(self) -> Masks:
        """For each player, whether it was found to change no score. Any term of such a one is 0."""
        n_players = len(self.players)
        if not self.scored.scores:
            return np.zeros(n_players, bool)
        is_dummy = (self.player_totals() == 0) & ~(self.total_half_widths() > 0)
        for effects in self.listed, self.others, self.joint:
            is_dummy[effects.members] = False
        return is_dummy & self.scored.changes_nothing(n_players, self.prediction) if is_dummy.any() else is_dummy

    @property
    def joint_cutoff(self) -> float | None:
        """No pair or triple that `joint` lacks has a larger interaction than this. None if there is no such bound."""
        # Otherwise `joint` holds only what the listed terms imply.
        is_from_table = not self.sampled and not self.score_noise and bool(self.listed.largest_interactions(1))
        if not self.is_complete and not (is_from_table and self.scored.scores):
            return None
        return abs(self.joint.effects[-1]) if len(self.joint) >= MAX_JOINT else 0.0

    @property
    def axis_labels(self) -> AxisLabels:
        pairs = "Shapley interaction (positive for synergy)"
        if not self.is_complete:
            pairs += "\nof the listed terms" + (", apart from the curve" if self.curve else "")
        return AxisLabels(bars="total", bar_noun="part", totals="total", pairs=pairs)

    @property
    def fidelities(self) -> tuple[Fidelity, Fidelity]:
        """`fidelity` and `near_fidelity`, each with the reason if it is None."""
        near_scores = self.scored.scores[self.scored.uniform :]
        overall = Fidelity(self.fidelity, is_undefined=not self.scores_vary and self.scored.uniform > 1)
        was_near_scored = len(set(near_scores)) == 1 if self.sampled else bool(self.scored.scores)
        return overall, Fidelity(self.near_fidelity, is_undefined=was_near_scored)

    @property
    def fidelity_warning(self) -> str:
        overall, _ = self.fidelities
        if overall.is_undefined and not self.is_constant:
            return "not checked: random combinations of parts all have one score"
        return overall.warning

    def caption(self) -> list[str]:
        has_curve = self.curve is not None
        has_others = len(self.others) > 0
        parts = quality.fidelity_caption(len(self.listed), has_curve, has_others, *self.fidelities, self.sampled)
        if self.score_noise:
            parts.append(f"a score varies by {self.score_noise:.2g} between calls")
        parts.append(quality.churn_caption(self.churn))
        if self.certificate is not None:
            parts.append(f"certified gap {self.certificate.gap:.1g}")
        return parts

    def quality_figures(self) -> dict[str, str]:
        overall, _ = self.fidelities
        figures = {
            "fidelity": overall.figure,
            "churn": NOT_MEASURED if self.churn is None else rounded_percent(self.churn),
        }
        if self.score_noise:
            figures["noise between calls"] = f"{self.score_noise:.2g}"
        return figures

    @property
    def why_no_terms(self) -> str:
        if len(self.listed):
            return ""
        if self.is_constant:
            return "no removal changed the score" if self.sampled else "the score does not depend on the parts"
        return "no term has evidence" if self.method == "Concise" else "the method found no term"

    def summary_rows(self, limit: int) -> Listing:
        """List the largest terms, and the rows that make them add up from the baseline to the prediction."""
        rows, n_smaller = self.listed.largest(limit)
        if n_smaller:
            rows.append(self.listed.remainder(limit, "term"))
        return Listing(rows + self.extra_rows(), 0)

    def bar_rows(self, limit: int) -> Listing:
        """List the players with the largest totals."""
        ranking = np.argsort(-np.abs(self.shapley), kind="stable").tolist()
        half_widths = self.total_half_widths()
        rows = []
        for player in ranking[:limit]:
            total = self.shapley[player]
            half_width = float(half_widths[player])
            rows.append(
                Row("and", (player,), total, (total - half_width, total + half_width) if half_width > 0 else ())
            )
        return Listing(rows, len(ranking) - len(rows))

    def pair_matrix(self, players: Sequence[int]) -> Floats:
        """Compute each pair's Shapley interaction index from the terms, which leaves the curve out.

        A term of k players gives effect / (k − 1) to each of its pairs, with the opposite sign if it is an OR term.
        A pair that is in no term is NaN, unless the result proves that it is 0.
        """
        terms = self.listed
        has_player = np.zeros((len(terms), len(self.players)), bool)
        has_player[np.repeat(np.arange(len(terms)), terms.orders), terms.members] = True
        has_player = has_player[:, players]
        signs = np.where(terms.is_or, -1, 1)
        shares = signs * terms.values / np.maximum(terms.orders - 1, 1)
        matrix = (has_player.T * shares) @ has_player
        if self.is_complete:
            return matrix
        is_dummy = self.is_dummy[list(players)]
        is_known = (has_player.T @ has_player) | is_dummy | is_dummy[:, None]
        return np.where(is_known, matrix, np.nan)

    def interaction_values(self) -> InteractionValues:
        """Restate the rows as AND terms alone (the Möbius transform), because shapiq has no OR and no curve."""
        n_players = len(self.players)
        if n_players <= moebius.MAX_TABLE_PLAYERS:
            values = moebius.and_terms_of_table(self.predict(all_masks(n_players)) - self.baseline)
            return InteractionValues("Moebius", self.baseline, values)
        steps = (0.0, 0.0) if self.first_step is None else (self.first_step, self.residual - self.first_step)
        first_step, last_step = (step if abs(step) > NEGLIGIBLE_SHARE * self.effect_scale else 0.0 for step in steps)
        singles = self.others.singles(n_players)
        values = moebius.and_terms_by_expansion(self.listed, singles, self.curve, last_step)
        moebius.warn_of_what_is_lost(n_players, has_curve=self.curve is not None, has_first_step=bool(first_step))
        return InteractionValues("Moebius", self.baseline + steps[0], values)

    def _reply(self) -> dict[str, Any]:
        reply = super()._reply() | {"residual": self.residual, "fidelity": self.fidelity, "churn": self.churn}
        if self.has_citations:
            citation = self.citation._asdict()
            sources = {side: [source._asdict() for source in citation[side]] for side in ("sources", "against")}
            reply["citation"] = citation | sources
        return reply

    def _page(self) -> str:
        from interplay.views.pages.answer import answer_page
        from interplay.views.pages.report import report_page

        return answer_page([self]) if self.has_citations else report_page(self)

    def _plots(self) -> "Plots":
        from interplay.views.plots import explanation_plots

        return explanation_plots(self)

    def __rich__(self) -> "RenderableType":
        from interplay.views.terminal.answer import render_answer
        from interplay.views.terminal.result import render_result

        return render_answer([self]) if self.has_citations else render_result(self)
