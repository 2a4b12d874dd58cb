"""The verbs: run a method and its checks, or say what that would cost."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import msgspec
import numpy as np
from msgspec.structs import replace

from interplay._utils.validation import (
    check_int,
)
from interplay.analysis.comparison import require_alike
from interplay.analysis.salience import ood_ratio
from interplay.analysis.stability import figures
from interplay.core.game import Game
from interplay.methods.base import Method, R
from interplay.methods.certified.base import Certified
from interplay.methods.certified.on_manifold import MOST_PERTURBATIONS, OnManifold
from interplay.methods.certified.sparsest import Sparsest
from interplay.methods.concise.method import Concise
from interplay.methods.context import RunContext
from interplay.methods.harsanyi import Harsanyi
from interplay.methods.screening import in_focus, screening_masks
from interplay.results.analyses import Stability
from interplay.results.explanation import Explanation
from interplay.results.terms import Terms

_ALONE = 3
Focus = int | Sequence[int | str] | None


@overload
def explain(
    game: Game, method: None = None, *, seed: int = 0, reruns: int = 1, focus: Focus = None, pick: str = "relevant"
) -> Explanation: ...
@overload
def explain(
    game: Game, method: Method[R], *, seed: int = 0, reruns: int = 1, focus: Focus = None, pick: str = "relevant"
) -> R: ...
def explain(
    game: Game,
    method: Method[Any] | None = None,
    *,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
) -> Any:
    """Explain a game, by default with `Concise()`.

    Churn is measured by explaining `reruns` perturbed inputs from scratch. Each costs about as much as the
    explanation itself, and `reruns=0` skips the check. `focus` keeps that many players, picked as the most
    "relevant" or at "random", or the players listed; the others stay as context.
    """
    game, method = checked(game, method)
    context = RunContext(check_int("seed", seed, 0), check_int("reruns", reruns, 0) * game.can_perturb)
    game = _narrowed(game, method, focus, pick, context)
    result = method.run(game, context)
    if isinstance(result, Explanation):
        result = replace(result, churn=_churn(result, game, method, context))
    return signed(result, method, int(seed), context)


def _narrowed(game: Game, method: Method[Any], focus: Focus, pick: str, context: RunContext) -> Game:
    if screening_masks(game, focus, pick):  # what would be refused is refused before screening is paid for
        estimate(game, method, reruns=context.n_reruns, focus=focus, timed=False)
    return in_focus(game, focus, pick, context)


def explain_jointly(
    games: Sequence[Game], method: Method[Explanation] | None = None, *, seed: int = 0
) -> list[Explanation]:
    """Explain games of the same players with one split into AND and OR, so that no difference is an accident of it.

    The method is `OnManifold` (the default where all games can be perturbed) or `Sparsest`. The costs that the
    results state are those of all games together, and churn is not measured.
    """
    games = [checked(game, None)[0] for game in games]
    default = OnManifold() if all(game.can_perturb for game in games) else Sparsest()
    method = checked_method(method or default)
    if not 1 <= len(games) * (1 + getattr(method, "perturbations", 0)) <= MOST_PERTURBATIONS + 1:
        raise ValueError(f"From 1 to {MOST_PERTURBATIONS + 1} tables can be solved together, perturbed ones included.")
    for game in games[1:]:
        require_alike(games[0], game)
    context = RunContext(check_int("seed", seed, 0), 0)
    return [signed(result, method, int(seed), context) for result in method.run_jointly(games, context)]


def checked(game: Any, method: Method[Any] | None) -> tuple[Game, Method[Any]]:
    if hasattr(game, "value_function") and hasattr(game, "n_players"):  # shapiq's
        lookup = getattr(game, "player_name_lookup", None)
        game = Game(game, sorted(lookup, key=lookup.get) if lookup else game.n_players)
    if not isinstance(game, Game):
        raise TypeError(f"This takes a game, such as ip.tabular(model, row, background), not {type(game).__name__}.")
    return game, checked_method(method)


def checked_method(method: Method[Any] | None) -> Method[Any]:
    if not isinstance(method := Concise() if method is None else method, Method):
        raise TypeError(f"method must be a method object, such as ip.Concise() or ip.OnManifold(), not {method!r}.")
    return method


def plain_options(method: Method[Any]) -> dict[str, Any]:
    """As they will be after saving and loading."""
    return msgspec.json.decode(msgspec.json.encode(method.options(), enc_hook=lambda value: np.asarray(value).tolist()))


def signed(result: R, method: Method[Any], seed: int, context: RunContext) -> R:  # type: ignore[misc]
    """The result with how it was made and what it cost."""
    return replace(
        result,
        method=type(method).__name__,
        options=plain_options(method),
        seed=seed,
        masks=context.n_masks,
        calls=context.n_rows,
    )


def _churn(explanation: Explanation, game: Game, method: Method[Explanation], context: RunContext) -> float | None:
    ratios = []
    for _ in range(context.n_reruns):
        if (seed := context.perturbation_seed(game)) is not None and method.can_rerun(rerun := game.rerun(seed)):
            ratios.append(ood_ratio(explanation.listed, method.rerun_terms(rerun, context), game.facts.salience))
    return float(np.mean(ratios)) if ratios else None


def stability(
    game: Game,
    method: Method[Explanation] | None = None,
    *,
    seed: int = 0,
    reruns: int = 3,
    focus: Focus = None,
    pick: str = "relevant",
) -> Stability:
    """How an explanation changes on perturbed inputs, under the paper's joint protocol and under `reruns` from scratch.

    `OnManifold` is compared with the tables that it solved together. Other methods explain three perturbed inputs
    alone, with the same draws.
    """
    game, method = checked(game, method)
    if not game.can_perturb or not isinstance(method, Concise | Harsanyi | Certified):
        raise ValueError("Stability takes an AND-OR method, and a game that can be perturbed.")
    context = RunContext(check_int("seed", seed, 0), check_int("reruns", reruns, 0) + _ALONE)
    game = _narrowed(game, method, focus, pick, context)
    explanation, solved = method.run(game, context), dict[Game, Terms]()
    together = isinstance(method, OnManifold)
    drawn = (context.perturbation_seed(game) for _ in range(max(reruns, _ALONE * (not together))))
    seeds = [fresh for fresh in drawn if fresh is not None]

    def terms(copies: list[Game]) -> list[Terms]:
        solved.update(
            {
                copy: method.rerun_terms(copy, context)
                for copy in copies
                if copy not in solved and method.can_rerun(copy)
            }
        )
        return [solved[copy] for copy in copies if copy in solved]

    joint = list(explanation.perturbed) if together else terms([game.perturbed(seed) for seed in seeds[:_ALONE]])
    protocols = [figures(explanation, found) for found in (joint, terms([game.rerun(seed) for seed in seeds[:reruns]]))]
    explanation = replace(explanation, churn=protocols[1] and protocols[1].ood_ratio)
    return Stability(
        players=game.players,
        facts=game.facts,
        explanation=signed(explanation, method, int(seed), context),
        joint=protocols[0],
        rerun=protocols[1],
    )


@dataclass(frozen=True)
class Cost:
    """At most this many `masks` and rows of model input (`calls`), and about this many `seconds` in the model."""

    masks: int
    calls: int
    seconds: float | None


def estimate(
    game: Game, method: Method[Any] | None = None, *, reruns: int = 1, focus: Focus = None, timed: bool = True
) -> Cost:
    """What `explain` would spend. Timing scores at most 1 % of the masks, or two; `timed=False` scores none."""
    game, method = checked(game, method)
    screened, context = screening_masks(game, focus, "relevant"), RunContext(0, 0)
    narrowed = in_focus(game, focus, "random", context)
    runs = min(check_int("reruns", reruns, 0) * game.can_perturb, game.max_perturbations)
    masks, calls = method.cost(narrowed, int(runs), screened)
    masks, calls = masks + screened, int(calls) + screened * game.n_samples
    count, spent, seconds = 2, 0.0, None
    while timed and (seconds is None or (spent < 0.2 and 4 * count / 3 <= masks / 100)):
        probe = context.rng.integers(2, size=(count, len(game.players)), dtype=np.bool_)
        start = time.perf_counter()
        rows = game.evaluate(probe)[1].sum()
        spent = time.perf_counter() - start
        seconds, count = spent / max(rows, 1) * calls, 4 * count
    return Cost(masks, calls, seconds)
