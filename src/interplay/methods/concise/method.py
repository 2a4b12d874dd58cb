"""`Concise`, the default method: a few terms that add up to the prediction and that survive a rerun.

It takes three steps: score a whole table or a sample of masks (`sampling`), fit terms to the scores (`fitting`), and
judge the terms (`fidelity`). A rerun that measures churn needs only the first two.
"""

from dataclasses import dataclass
from typing import final

import numpy as np

from interplay._utils.validation import check_int
from interplay.core.game import Game
from interplay.core.subsets import Floats, Masks, end_masks
from interplay.methods.base import Method, cost_of_tables
from interplay.methods.concise.fitting import MAX_TERMS, TermEffects, fit_sample, fit_table
from interplay.methods.context import RunContext
from interplay.methods.fidelity import judged_on_sample, judged_on_table, r_squared, with_fidelity_note
from interplay.methods.sampling import (
    MAX_TABLE_PLAYERS,
    MaskAllocation,
    allocate_masks,
    near_masks,
    paired_masks,
    uniform_masks,
)
from interplay.results.explanation import Explanation
from interplay.results.terms import Effects, Terms

# Without a budget, the masks stop doubling once a doubling gains less R² than this.
_MIN_DOUBLING_GAIN = 0.004
# The doubling starts from no fewer masks than this, and no fewer than this many for each player.
_MIN_FIRST_MASKS = 256
_MIN_FIRST_MASKS_PER_PLAYER = 4

_TABLE_ADVICE = "more terms (terms=20 or terms=None), or fewer, larger players"
_SAMPLE_ADVICE = f"a larger budget, {_TABLE_ADVICE}"


@dataclass(frozen=True)
class _SampledRun:
    """Terms fitted to sampled masks, and what is needed to judge them."""

    explanation: Explanation
    long_fit: TermEffects
    score_range: float
    held_out: Masks  # Like `near`, these are neither fitted nor scored yet.
    near: Masks


@final
@dataclass(frozen=True)
class Concise(Method[Explanation]):
    """A few AND and OR terms that add up to the prediction, found by sparse regression. This is the default method.

    An AND term counts when all of its players are kept, and an OR term when any is. Of the sets of terms that fit about
    equally well, it prefers the one least likely to change with a slightly different input. It scores all 2**n masks
    where that is cheap, and otherwise a random sample, so it takes any number of players.

    With it, `explain` returns an `Explanation`. Its `terms` sum to `prediction − baseline`, `fidelity` is their R² on
    random masks, and `totals` are Shapley values. If `sampled` is true, the last two are estimates.

    Args:
        terms: The most terms to list, up to 1,000. None gives the most faithful fit of any length.
        others: Whether the small single effects that get no row of their own share one more row. Otherwise they are
            left out of the fit.
        budget: The most masks to score, including those that measure fidelity and churn. By default the game's cost
            decides, and sampling stops early once more masks do not help.

    Example:
        >>> import interplay as ip
        >>> def score(masks):
        ...     a, b, c, d = masks.T
        ...     return 3.0 * (a & b) - 2.0 * (c | d)
        >>> result = ip.explain(ip.Game(score, ["a", "b", "c", "d"]), ip.Concise(terms=5))
        >>> for term in result.terms.itertuples():
        ...     print(term.kind, term.players, round(term.effect, 3))
        and ('a', 'b') 3.0
        or ('c', 'd') -2.0
        >>> round(result.fidelity, 3)
        1.0
    """

    terms: int | None = 10
    others: bool = True
    budget: int | None = None

    def __post_init__(self) -> None:
        if self.terms is not None:
            check_int("terms", self.terms, 1, MAX_TERMS)
        if self.budget is not None:
            check_int("budget", self.budget, 1)

    def cost(self, game: Game, n_reruns: int, n_screening_masks: int = 0) -> tuple[int, float]:
        n_runs = 1 + n_reruns
        allocation = allocate_masks(game, self.budget, n_runs, n_screening_masks)
        if allocation is None:
            return cost_of_tables(self, game, MAX_TABLE_PLAYERS, n_runs)
        return allocation.cost(game, n_runs)

    def run(self, game: Game, context: RunContext) -> Explanation:
        allocation = self._allocate(game, context)
        if allocation is None:
            table = context.table(game)
            explanation = self._fit_table(game, table)
            return with_fidelity_note(judged_on_table(explanation, table), _TABLE_ADVICE)
        sampled = self._fit_sample(game, context, allocation)
        return with_fidelity_note(_judge_sample(game, context, sampled), _SAMPLE_ADVICE)

    def rerun_terms(self, game: Game, context: RunContext) -> Terms:
        allocation = self._allocate(game, context)
        if allocation is None:
            return self._fit_table(game, context.table(game)).listed
        return self._fit_sample(game, context, allocation).explanation.listed

    def _allocate(self, game: Game, context: RunContext) -> MaskAllocation | None:
        return allocate_masks(game, self.budget, 1 + context.n_reruns, context.n_screening_masks)

    def _fit_table(self, game: Game, table: Floats) -> Explanation:
        fit = fit_table(table, self.terms, self.others)
        return self._explanation(game, fit, baseline=table[0], prediction=table[-1])

    def _fit_sample(self, game: Game, context: RunContext, allocation: MaskAllocation) -> _SampledRun:
        """Score and fit ever more random masks, until the allocation is spent or more masks stop helping."""
        n_players = len(game.players)
        ends = end_masks(n_players)
        prediction, baseline = context.score(game, ends)

        # Each purpose has its own generator, so that a larger budget goes on where a smaller one ended.
        near_rng, held_out_rng, fit_rng, samples_rng = context.rng.spawn(4)
        near = near_masks(n_players, allocation.n_near, near_rng)
        held_out = uniform_masks(n_players, allocation.n_held_out, held_out_rng, avoid=ends)
        draw_masks = paired_masks if allocation.subsamples(game) else uniform_masks
        masks = draw_masks(n_players, allocation.n_fit, fit_rng, avoid=np.concatenate([ends, near, held_out]))

        scores = np.zeros(0)
        previous: Explanation | None = None
        for n_masks in self._sample_sizes(game, allocation):
            new_masks = masks[len(scores) : n_masks]
            if allocation.subsamples(game):
                new_scores = context.estimate_scores(game, new_masks, allocation.n_samples, samples_rng)
            else:
                new_scores = context.score(game, new_masks)
            scores = np.append(scores, new_scores)
            fit = fit_sample(masks[:n_masks], scores, baseline, prediction, self.terms, self.others)
            explanation = self._explanation(game, fit.short, baseline, prediction)
            if previous is not None and n_masks < allocation.n_fit:
                gain = _r_squared_gain(previous, explanation, new_masks, new_scores)
                if context.shared_choice(gain < _MIN_DOUBLING_GAIN):
                    break
            previous = explanation

        score_range = float(np.ptp(np.append(scores, [baseline, prediction])))
        return _SampledRun(explanation, fit.long, score_range, held_out, near)

    def _sample_sizes(self, game: Game, allocation: MaskAllocation) -> list[int]:
        """The numbers of masks to fit in turn, each twice the one before."""
        # A user's budget is there to be spent, and noisy scores are estimated all at once.
        if self.budget is not None or allocation.subsamples(game):
            return [allocation.n_fit]
        smallest = max(_MIN_FIRST_MASKS, _MIN_FIRST_MASKS_PER_PLAYER * len(game.players))
        n_doublings = max(int(np.log2(allocation.n_fit / smallest)), 0)
        return [allocation.n_fit // 2**n_halvings for n_halvings in range(n_doublings, -1, -1)]

    def _explanation(self, game: Game, fit: TermEffects, baseline: float, prediction: float) -> Explanation:
        """List every interaction, and the largest single effects that there is room for. The rest share a row."""
        singles = [term for term in fit if len(term.members) == 1]
        singles.sort(key=lambda term: -abs(fit[term]))
        n_interactions = len(fit) - len(singles)
        n_listed_singles = len(singles) if self.terms is None else self.terms - n_interactions
        shared = {term: fit[term] for term in singles[n_listed_singles:]}
        listed = {term: effect for term, effect in fit.items() if term not in shared}
        kinds = ["or" if term.is_or else "and" for term in listed]
        return Explanation(
            players=game.players,
            facts=game.facts,
            prediction=float(prediction),
            baseline=float(baseline),
            listed=Terms.ranked([term.members for term in listed], list(listed.values()), kinds=kinds),
            others=Effects.ranked([term.members for term in shared], list(shared.values())),
            # There is no noise term, and no effect is dropped after the fit. Its misfit is the fidelity.
            noise_bound=0.0,
            tolerance=0.0,
        )


def _r_squared_gain(before: Explanation, after: Explanation, masks: Masks, scores: Floats) -> float:
    """How much better `after` follows the scores of these masks than `before` does."""
    return r_squared(scores, after.predict(masks), scale=0) - r_squared(scores, before.predict(masks), scale=0)


def _judge_sample(game: Game, context: RunContext, sampled: _SampledRun) -> Explanation:
    """Score the masks that were kept from the fit, and judge the terms on them."""
    return judged_on_sample(
        sampled.explanation,
        sampled.long_fit,
        held_out=sampled.held_out,
        held_out_scores=context.score(game, sampled.held_out),
        near=sampled.near,
        near_scores=context.score(game, sampled.near),
        score_range=sampled.score_range,
    )
