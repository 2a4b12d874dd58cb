"""Measuring how an explanation changes on perturbed inputs."""

import numpy as np
from msgspec.structs import replace

from interplay._utils.progress import ExplanationWork, tracking
from interplay._utils.validation import check_int
from interplay.analysis.salience import churn, listed_terms
from interplay.analysis.stability import stability_metrics
from interplay.api.arguments import check_game, check_method, planned_cost, with_provenance
from interplay.api.explain import narrow
from interplay.core.game import Game
from interplay.methods.base import Method
from interplay.methods.certified.on_manifold import OnManifold
from interplay.methods.context import RunContext
from interplay.methods.preddiff.method import PredDiff
from interplay.methods.screening import Focus, focus_or_zoom
from interplay.methods.shapley.method import Shapley
from interplay.results.analyses import Stability
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.results.terms import Terms

# Under the joint protocol, a method that solves no tables together explains this many perturbed inputs, as the paper's.
_JOINT_INPUTS = 3
_REFUSAL = "Stability takes an AND-OR method, and a game that can be perturbed."


def stability(
    game: Game,
    method: Method[Explanation] | None = None,
    *,
    seed: int = 0,
    reruns: int = 3,
    focus: Focus = None,
    pick: str = "relevant",
    zoom: bool | int = False,
) -> Stability:
    """Measure how an explanation changes on perturbed inputs, under the paper's joint protocol and under reruns.

    Under the joint protocol, `OnManifold` is compared with the tables that it solved together. Other methods explain
    three perturbed inputs alone, with the same draws. A rerun also makes the draws anew.

    Args:
        game: One that can be perturbed.
        method: An AND-OR method; by default `Concise()`.
        seed: The seed of all random choices.
        reruns: How many perturbed inputs are explained from scratch.
        focus: Explain only this many players, or the players listed.
        pick: How that many are picked: the most "relevant", or at "random".
        zoom: As for `explain`.

    Returns:
        The explanation, with the figures of both protocols.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game.from_table([0, 1, 0, 4], perturbed=[[0, 1, 0, 4.1], [0, 0.9, 0, 4], [0, 1, 0, 3.9]])
        >>> ip.stability(game, ip.Harsanyi()).rerun.ood_ratio
        0.0
    """
    game = check_game(game)
    chosen = check_method(method)
    if not game.can_perturb or isinstance(chosen, PredDiff | Shapley):
        raise ValueError(_REFUSAL)
    context = RunContext(check_int("seed", seed, minimum=0), check_int("reruns", reruns, minimum=0) + _JOINT_INPUTS)
    focus = focus_or_zoom(focus, zoom, pick)

    def plan() -> float | None:
        cost = planned_cost(game, chosen, 0, focus, pick)
        is_rerun_new = game.n_samples > 1 or isinstance(chosen, OnManifold)
        n_joint = 0 if isinstance(chosen, OnManifold) else _JOINT_INPUTS
        return cost and (cost[1] or cost[0]) * (1 + (reruns + n_joint if is_rerun_new else max(reruns, n_joint)))

    with tracking(ExplanationWork(plan)):
        [narrowed] = narrow([game], [context], chosen, focus, pick)
        return _measure(narrowed, chosen, context, seed, reruns)


def _measure(game: Game, chosen: Method[Result], context: RunContext, seed: int, reruns: int) -> Stability:
    explanation = chosen.run(game, context)
    if not isinstance(explanation, Explanation):
        raise ValueError(_REFUSAL)

    solves_together = isinstance(chosen, OnManifold)
    n_seeds = reruns if solves_together else max(reruns, _JOINT_INPUTS)
    drawn = [context.perturbation_seed(game) for _ in range(n_seeds)]
    seeds = [each for each in drawn if each is not None]
    # Where nothing is drawn at random, both protocols have the same games, which are explained once.
    terms_of: dict[Game, Explanation | Terms] = {}

    def terms(copies: list[Game]) -> list[Explanation | Terms]:
        possible = [copy for copy in copies if chosen.can_rerun(copy)]
        for copy in possible:
            if copy not in terms_of:
                terms_of[copy] = chosen.rerun_terms(copy, context)
        return [terms_of[copy] for copy in possible]

    if solves_together:
        joint = stability_metrics(explanation, explanation.perturbed)
    else:
        with_same_draws = terms([game.perturbed(each) for each in seeds[:_JOINT_INPUTS]])
        joint = stability_metrics(explanation, list(map(listed_terms, with_same_draws)))
    from_scratch = terms([game.rerun(each) for each in seeds[:reruns]])
    rerun = stability_metrics(explanation, list(map(listed_terms, from_scratch)))
    churns = [churn(explanation, other) for other in from_scratch]
    explanation = replace(explanation, churn=float(np.mean(churns)) if churns else None)
    return Stability(
        players=game.players,
        facts=game.facts,
        explanation=with_provenance(explanation, chosen, seed, context),
        joint=joint,
        rerun=rerun,
    )
