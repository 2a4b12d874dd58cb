"""`Concise`, the default method: a few rows, each with evidence, that add up to the prediction.

It takes three steps: score a whole table or a sample of masks (`scoring`), fit rows to the scores (`short`, or `lasso`
for a fit of any length), and judge the rows (`fidelity`). A rerun that measures churn needs only the first two.
"""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple, cast, final

import numpy as np
from msgspec.structs import replace

from interplay._utils.validation import check_float, check_int
from interplay.core.game import Game
from interplay.core.subsets import all_masks
from interplay.methods.base import Method, check_spread, cost_of_tables
from interplay.methods.concise import lasso
from interplay.methods.concise.judging import judged
from interplay.methods.concise.rerun import perturbed_scores
from interplay.methods.concise.scarce.fit import scarce_fit
from interplay.methods.concise.scarce.scoring import scarce_samples
from interplay.methods.concise.scoring import Scores, growing_samples, table_scores
from interplay.methods.concise.short import ShortFit, short_fit
from interplay.methods.concise.short.choice import MAX_PLAYERS_WITHOUT_CURVE
from interplay.methods.concise.short.data import MAX_FREE_PLAYERS
from interplay.methods.concise.short.warm_up import warm_up
from interplay.methods.concise.stages import FREE_MASKS
from interplay.methods.concise.stopping import is_settled
from interplay.methods.concise.terms import renumbered
from interplay.methods.context import RunContext
from interplay.methods.fidelity import with_fidelity_note
from interplay.methods.interruption import Clock, Interrupted
from interplay.methods.sampling import allocation
from interplay.methods.sampling.additivity import additive_link
from interplay.methods.sampling.sample import Sample
from interplay.results.explanation import Explanation
from interplay.results.terms import Effects, Terms

# Under a limit on time, a table is scored whole if this many of its masks say that it takes at most this share.
_PILOT_MASKS = 8
_TABLE_TIME_SHARE = 0.7
# A network's rerun takes about this share of a run's time.
_RERUN_TIME_SHARE = 0.12
# So many rows of so many players are settled by `FREE_MASKS` scores from a tree's leaves.
_FEW_ROWS = 10
_FEW_PLAYERS = 24
# Where scores are noisy, a fit of any length also needs evidence for its terms. It looks for up to this many.
_MAX_NOISY_TERMS = 100
# Otherwise it takes the curve from a short fit of this many rows.
_ROWS_BESIDE_CURVE = 20
# The lasso is made for uniformly random masks, so it gets those whose size is within this many deviations of theirs.
_TYPICAL_DEVIATIONS = 3

_TABLE_ADVICE = "more terms (terms=20 or terms=None), or fewer, larger parts"
# Where noise is over this share of the variance, more terms are no remedy.
_MOSTLY_NOISE = 0.3
_NOISE_ADVICE = "averaging several calls to the model, since much of the variation is noise"
_SAMPLE_ADVICE = f"a larger budget, {_TABLE_ADVICE}"


class _FirstRun(NamedTuple):
    scores: Scores
    fit: ShortFit
    explanation: Explanation


@final
@dataclass(frozen=True)
class Concise(Method[Explanation]):
    """A few AND and OR terms, and perhaps one curve, found by sparse regression. This is the default method.

    An AND term counts when all of its players are kept, and an OR term when any is. A model that adds its players up
    and then saturates has no such term: its bend is one row of the kind "curve". Every term has a 95 % interval that
    excludes 0, and what no row explains is left as the `residual`. It scores all 2**n masks where that is cheap, and
    otherwise a random sample, so it takes any number of players.

    With it, `explain` returns an `Explanation`, whose `fidelity` is the R² of the rows on random masks, and whose
    `totals` are Shapley values. If `sampled` is true, both are estimates. With only a few dozen masks none is held
    out: fidelity is cross-validated, and a note says so.

    Args:
        terms: The most rows to list, up to 1,000, with the curve as one. None gives the most faithful fit of any
            length, whose terms have no intervals and are not meant to be read one by one.
        others: Whether there may be a curve, and one more row that the small single effects share. Otherwise there
            are AND and OR terms alone.
        budget: The most masks to score, including those that measure fidelity and churn. By default the game's cost
            decides, and sampling stops early once the answer is settled. A game that `is_costly` gets about 64.
        seconds: About the longest to take. The result then depends on the machine, and says if it was cut short.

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
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.terms is not None:
            check_int("terms", self.terms, 1, lasso.MAX_TERMS)
        if self.budget is not None:
            check_int("budget", self.budget, 1)
        if self.seconds is not None:
            check_float("seconds", self.seconds, minimum=0)

    def options(self) -> dict[str, object]:
        return {name: value for name, value in super().options().items() if name != "seconds" or value is not None}

    def cost(self, game: Game, n_reruns: int, n_screening_masks: int = 0) -> tuple[int, float]:
        n_runs = 1 + n_reruns
        allocated = allocation.allocate_masks(game, self.budget, n_runs, n_screening_masks)
        if allocated is not None:
            return allocated.cost(game, n_runs)
        n_repeats = allocation.table_repeats(game, self.budget, n_runs, n_screening_masks)
        if _has_short_reruns(game):
            n_masks = 2 ** len(game.players) + n_repeats + n_reruns * allocation.table_rerun_masks(game)
            return n_masks, n_masks * game.n_samples
        n_masks, n_rows = cost_of_tables(self, game, allocation.MAX_TABLE_PLAYERS, n_runs)
        n_repeats *= n_runs
        return n_masks + n_repeats, n_rows + n_repeats + n_runs * allocation.check_rows(game)

    def prepare(self, game: Game, context: RunContext, n_rows: int | None = None) -> Game:
        if self.seconds is not None and context.clock is None:
            context.clock = Clock(self.seconds)
            warm_up()  # Otherwise the first fit of a process would load its code after the time is spent.
        if n_rows is None:
            n_rows = int(self.cost(game, context.n_reruns, context.n_screening_masks)[1])
        quick_game, error = game.quickened(n_rows)
        is_lowered = context.shared_choice(quick_game is not game)
        context.rounding_error = error if is_lowered else 0.0
        return quick_game if is_lowered else game

    def run(self, game: Game, context: RunContext) -> Explanation:
        rerun_share = _RERUN_TIME_SHARE if _has_short_reruns(game) else 1
        clock = context.clock and context.clock.share(1 / (1 + rerun_share * context.n_reruns))
        stages: list[Scores] = []
        try:
            scores, fit = self._score_and_fit(game, context, clock, stages)
        except KeyboardInterrupt:
            if not stages:
                raise
            so_far = self._judged(game, context, stages[-1], self._fit(game, context, stages[-1]))
            raise Interrupted(_cut_short(so_far, "Interrupted")) from None
        explanation = self._judged(game, context, scores, fit)
        context.first_run = _FirstRun(scores, fit, explanation)
        return _cut_short(explanation, "Out of time") if clock and not scores.is_complete else explanation

    def rerun_terms(self, game: Game, context: RunContext) -> Explanation:
        return self._explanation(game, *self._score_and_fit(game, context, context.clock, []))

    def rerun_for_churn(self, game: Game, context: RunContext) -> Explanation:
        first_run = cast(_FirstRun, context.first_run)
        scores, _, first = first_run
        if not _has_short_reruns(game) and not scores.is_cross_validated:
            # Where scores need no model, as from a tree's leaves, a second fit would take half of all the time.
            earlier = None if game.table_rows() else first_run
            return self._explanation(game, *self._score_and_fit(game, context, context.clock, [], earlier))
        allocated = self._allocate(game, context)
        n_masks = allocation.table_rerun_masks(game) if allocated is None else allocated.n_rerun
        if not scores.is_complete:
            n_masks = min(n_masks, max(int(_RERUN_TIME_SHARE * len(scores.fitted.scores)), _PILOT_MASKS))
        moved = perturbed_scores(game, context, scores, first, n_masks)
        return self._explanation(game, moved, self._fit(game, context, moved))

    def _allocate(self, game: Game, context: RunContext) -> allocation.MaskAllocation | None:
        allocated = allocation.allocate_masks(game, self.budget, 1 + context.n_reruns, context.n_screening_masks)
        is_small = len(game.players) <= _FEW_PLAYERS and self.terms is not None and self.terms <= _FEW_ROWS
        if allocated is not None and self.budget is None and is_small and not game.table_rows():
            return dataclasses.replace(allocated, n_fit=min(allocated.n_fit, FREE_MASKS))
        return allocated

    def _judged(self, game: Game, context: RunContext, scores: Scores, fit: ShortFit) -> Explanation:
        def explain(sample: Sample) -> Explanation:
            part = dataclasses.replace(scores, fitted=sample)
            return self._explanation(game, part, self._fit(game, context, part))

        explanation = judged(self._explanation(game, scores, fit), game, context, scores, fit, explain)
        if scores.noise.variance > _MOSTLY_NOISE * scores.fitted.scores.var():
            return with_fidelity_note(explanation, _NOISE_ADVICE)
        return with_fidelity_note(explanation, _SAMPLE_ADVICE if scores.table is None else _TABLE_ADVICE)

    def _score_and_fit(
        self, game: Game, context: RunContext, clock: Clock | None, stages: list[Scores], first: _FirstRun | None = None
    ) -> tuple[Scores, ShortFit]:
        """Score a table, or else ever more masks. Each finished stage is appended to `stages`."""
        allocated = self._allocate(game, context)
        if allocated is None and clock is not None and not _has_time_for_table(game, context, clock):
            allocated = allocation.instead_of_table(game)
        if allocated is None:
            n_repeats = allocation.table_repeats(game, self.budget, 1 + context.n_reruns, context.n_screening_masks)
            scores = table_scores(game, context, n_repeats)
            return scores, self._fit(game, context, scores, first)

        previous: Explanation | None = None
        if allocated.is_cross_validated:
            samples = scarce_samples(game, context, allocated, clock)
        else:
            samples = growing_samples(game, context, allocated, clock, is_long=self.terms is None)
        for scores in samples:
            stages[:] = [scores]
            # A user's budget is there to be spent.
            if scores.is_checkpoint and not scores.is_complete and self.budget is None:
                fit = self._fit(game, context, scores, first)
                explanation = self._explanation(game, scores, fit)
                if context.shared_choice(is_settled(previous, explanation, scores.fitted, game.is_network)):
                    return scores, fit
                previous = explanation
        return scores, self._fit(game, context, scores, first)

    def _fit(self, game: Game, context: RunContext, scores: Scores, first: _FirstRun | None = None) -> ShortFit:
        """A rerun that is given its `first` run leaves out the work whose outcome that run has settled."""
        check_spread(scores.fitted.scores)
        if first is not None and _is_same_table(scores, first.scores):
            return first.fit
        if scores.is_cross_validated:
            is_long = self.terms is None and not scores.noise.variance
            fit = scarce_fit(scores.fitted, self.terms or _MAX_NOISY_TERMS, self.others, needs_evidence=not is_long)
            return dataclasses.replace(fit, half_widths={}) if is_long else fit
        check_rng = context.rng.spawn(1)[0]
        if self.terms is None and not scores.noise.variance:
            fit = _long_fit(scores, self.others)
        else:
            fit = short_fit(
                scores.fitted,
                scores.players,
                self.terms or _MAX_NOISY_TERMS,
                self.others,
                slopes=scores.slopes,
                table=scores.table,
                is_plain=first is not None and first.fit.is_plain,
            )
        interactions = [term for term in fit.proven if len(term.members) > 1]
        is_plain_sum = fit.curve is None and not interactions
        # Knowing that a model is additive also sharpens a fit of scores that come from some of the samples only.
        is_worth_checking = game.n_samples > 1 and (not is_plain_sum or len(game.players) > MAX_FREE_PLAYERS)
        is_worth_checking &= game.can_subsample and not game.is_costly
        strongest = max(interactions, key=lambda term: abs(fit.proven[term]), default=None)
        link = additive_link(game, context, check_rng, strongest) if is_worth_checking else None
        # A product is the exponential of a sum too. That of a few players, as price × quantity, is an interaction.
        n_acting = len({player for term in fit.proven for player in term.members})
        if link is None or (link == "log" and n_acting <= MAX_PLAYERS_WITHOUT_CURVE):
            return fit
        max_rows = self.terms or lasso.MAX_TERMS
        return short_fit(scores.fitted, scores.players, max_rows, self.others, False, may_bend=link != "identity")

    def _explanation(self, game: Game, scores: Scores, fit: ShortFit) -> Explanation:
        """List every interaction, and the largest single effects that there is room for. The rest share a row."""
        singles = sorted((term for term in fit.proven if len(term.members) == 1), key=lambda t: -abs(fit.proven[t]))
        n_other_rows = len(fit.proven) - len(singles) + (fit.curve is not None)
        n_listed_singles = len(singles) if self.terms is None else self.terms - n_other_rows
        shared = fit.faint | {term: fit.proven[term] for term in singles[n_listed_singles:]}
        listed = {term: effect for term, effect in fit.proven.items() if term not in shared}
        effects = np.array(list(listed.values()))
        columns: dict[str, list[str] | np.ndarray] = {"kinds": ["or" if term.is_or else "and" for term in listed]}
        if fit.half_widths or self.terms is not None:
            half_widths = np.array([fit.half_widths[term] for term in listed])
            columns |= {"low": effects - half_widths, "high": effects + half_widths}
        return Explanation(
            players=game.players,
            facts=game.facts,
            prediction=scores.fitted.prediction,
            baseline=scores.fitted.baseline,
            listed=Terms.ranked([term.members for term in listed], effects, **columns),
            others=Effects.ranked([term.members for term in shared], list(shared.values())),
            curve=fit.curve,
            first_step=fit.first_step,
            # There is no noise term, and no effect is dropped after the fit. Its misfit is the fidelity.
            noise_bound=0.0,
            tolerance=0.0,
        )


def _has_short_reruns(game: Game) -> bool:
    return game.is_network or game.is_costly


def _is_same_table(scores: Scores, other: Scores) -> bool:
    return scores.table is not None and other.table is not None and np.array_equal(scores.table, other.table)


def _long_fit(scores: Scores, has_curve: bool) -> ShortFit:
    """The lasso explains what the curve of a short fit leaves."""
    sample = scores.fitted
    players = scores.players
    curve = short_fit(sample, players, _ROWS_BESIDE_CURVE, has_sum=True).curve if has_curve else None
    if scores.table is not None:
        bends = 0 if curve is None else curve.predict(all_masks(sample.masks.shape[1]))
        return ShortFit(lasso.fit_table(scores.table - bends), {}, {}, curve)
    unbent = sample.scores - (0 if curve is None else curve.predict(sample.masks))
    n_players = sample.masks.shape[1]
    is_typical = np.abs(sample.sizes - n_players / 2) <= _TYPICAL_DEVIATIONS * np.sqrt(n_players) / 2
    fit = lasso.fit_sample(
        sample.masks[is_typical][:, players], unbent[is_typical], baseline=unbent[1], prediction=unbent[0]
    )
    return ShortFit(renumbered(fit, players), {}, {}, curve)


def _has_time_for_table(game: Game, context: RunContext, clock: Clock) -> bool:
    n_players = len(game.players)
    seconds_before = clock.seconds_left
    context.score(game, all_masks(n_players)[-1 - _PILOT_MASKS : -1])
    seconds = (seconds_before - clock.seconds_left) * 2**n_players / _PILOT_MASKS
    return context.shared_choice(seconds <= _TABLE_TIME_SHARE * clock.seconds_left)


def _cut_short(explanation: Explanation, reason: str) -> Explanation:
    note = f"{reason}: this is the best result so far, from fewer model runs than were planned."
    return replace(explanation, notes=(note, *explanation.notes))
