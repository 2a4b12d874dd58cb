"""The default: few terms that add up to the prediction and survive a rerun."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from interplay._utils.validation import (
    check_int,
)
from interplay.core.game import Game
from interplay.core.subsets import end_masks
from interplay.methods import sampling
from interplay.methods.base import Method, cost_of_tables
from interplay.methods.concise.fitting import MOST_TERMS, Term, fit_sample, fit_table
from interplay.methods.context import RunContext
from interplay.methods.fidelity import joint_of_terms, judged_on_table, r_squared, with_fidelity_note
from interplay.results.explanation import Explanation, Scored
from interplay.results.terms import Effects, Terms

_WORTHWHILE_GAIN = 0.004  # of R², from doubling the masks


@dataclass(frozen=True)
class Concise(Method[Explanation]):
    """At most `terms` AND/OR terms; `terms=None` gives the most faithful fit of any length.

    With `others`, the small single effects that get no row of their own share one. `budget` caps the masks
    scored, the checks included. Without it, the cost decides between a whole table and sampling.
    """

    terms: int | None = 10
    others: bool = True
    budget: int | None = None

    def __post_init__(self) -> None:
        if self.terms is not None:
            check_int("terms", self.terms, 1, MOST_TERMS)
        if self.budget is not None:
            check_int("budget", self.budget, 1)

    def cost(self, game: Game, reruns: int, screened: int = 0) -> tuple[int, float]:
        plan = sampling.plan(game, self.budget, 1 + reruns, screened)
        return (
            cost_of_tables(self, game, sampling.LARGEST_TABLE, 1 + reruns)
            if plan is None
            else plan.cost(game, 1 + reruns)
        )

    def run(self, game: Game, context: RunContext) -> Explanation:
        advice = "more terms (terms=20 or terms=None), or fewer, larger players"
        if (plan := sampling.plan(game, self.budget, 1 + context.n_reruns, context.n_screening_masks)) is not None:
            return with_fidelity_note(self._sample(game, context, plan), f"a larger budget, {advice}")
        table = context.table(game)
        explanation = self._explanation(game, fit_table(table, self.terms, self.others), table[0], table[-1])
        return with_fidelity_note(judged_on_table(explanation, table), advice)

    def rerun_terms(self, game: Game, context: RunContext) -> Terms:
        plan = sampling.plan(game, self.budget, 1 + context.n_reruns, context.n_screening_masks)
        return (self.run(game, context) if plan is None else self._sample(game, context, plan, True)).listed

    def _sample(self, game: Game, context: RunContext, plan: sampling.Plan, terms_only: bool = False) -> Explanation:
        n, noisy = len(game.players), plan.draws < game.n_samples
        ends = end_masks(n)
        full, empty = context.score(game, ends)
        rngs = context.rng.spawn(4)  # one for each purpose, so that a larger budget goes on where a smaller one ended
        near = sampling.near_masks(n, plan.near, rngs[0])
        held_out = sampling.uniform_masks(n, plan.held_out, rngs[1], ends)
        masks = sampling.uniform_masks(n, plan.fitted, rngs[2], np.concatenate([ends, near, held_out]), noisy)
        scores, last = np.zeros(0), None
        # A budget is there to be spent. Without one, the masks double until the fit stops gaining from them.
        halvings = 0 if self.budget or noisy else max(int(np.log2(plan.fitted / max(256, 4 * n))), 0)
        for count in (plan.fitted >> halving for halving in range(halvings, -1, -1)):
            new = masks[len(scores) : count]
            if noisy:
                new_scores = context.estimate_scores(game, new, plan.draws, rngs[3])
            else:
                new_scores = context.score(game, new)
            scores = np.append(scores, new_scores)
            fit, wide = fit_sample(masks[:count], scores, empty, full, self.terms, self.others)
            earlier, last = last, self._explanation(game, fit, empty, full)
            if earlier is not None and count < plan.fitted:
                before, after = (r_squared(new_scores, found.predict(new), 0) for found in (earlier, last))
                if context.shared_choice(after - before < _WORTHWHILE_GAIN):
                    break
        assert last is not None
        if terms_only:
            return last
        scale = float(np.ptp(np.append(scores, [empty, full])))
        checked = [context.score(game, part) for part in (held_out, near)]
        return replace(
            last,
            scored=Scored.of(np.concatenate([held_out, near]), np.concatenate(checked), len(held_out)),
            sampled=True,
            fidelity=r_squared(checked[0], last.predict(held_out), scale),
            near_fidelity=r_squared(checked[1], last.predict(near), scale),
            shapley=tuple(Effects(tuple(term.members for term in wide), tuple(wide.values())).shares(n).tolist()),
            joint=joint_of_terms(wide),
        )

    def _explanation(self, game: Game, fit: dict[Term, float], empty: float, full: float) -> Explanation:
        singles = sorted((term for term in fit if len(term.members) == 1), key=lambda term: -abs(fit[term]))
        room = len(fit) if self.terms is None else self.terms - (len(fit) - len(singles))
        hidden = dict.fromkeys(singles[room:])
        shown = [term for term in fit if term not in hidden]
        kinds = ["or" if term.is_or else "and" for term in shown]
        return Explanation(
            players=game.players,
            facts=game.facts,
            prediction=float(full),
            baseline=float(empty),
            listed=Terms.ranked([term.members for term in shown], [fit[term] for term in shown], kinds=kinds),
            others=Effects.ranked([term.members for term in hidden], [fit[term] for term in hidden]),
        )
