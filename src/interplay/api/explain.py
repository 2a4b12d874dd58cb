"""Explaining one game: for its target, for each of its targets, or together with other games."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Sequence
from typing import overload

import numpy as np
from msgspec.structs import replace

from interplay._utils.progress import ExplanationWork, tracking
from interplay._utils.types import Target
from interplay._utils.validation import check_int
from interplay.analysis.comparison import require_alike
from interplay.analysis.salience import churn
from interplay.api.arguments import (
    check_game,
    check_method,
    check_reruns,
    planned_cost,
    showing_progress,
    with_provenance,
)
from interplay.api.limits import check_size, check_target_count
from interplay.core.game import Game
from interplay.methods.base import Method, R
from interplay.methods.certified.on_manifold import MAX_PERTURBATIONS, OnManifold
from interplay.methods.certified.sparsest import Sparsest
from interplay.methods.concise.method import Concise
from interplay.methods.context import RunContext
from interplay.methods.interruption import Interrupted
from interplay.methods.screening import Focus, apply_focus, focus_or_zoom, n_screening_masks
from interplay.results.by_target import Explanations
from interplay.results.explanation import Explanation
from interplay.results.result import Result


@overload
def explain(
    game: Game,
    method: None = None,
    *,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
    zoom: bool | int = False,
    seconds: float | None = None,
) -> Explanation: ...
@overload
def explain(
    game: Game,
    method: Method[R],
    *,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
    zoom: bool | int = False,
    seconds: float | None = None,
) -> R: ...
def explain(
    game: Game,
    method: Method[Result] | None = None,
    *,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
    zoom: bool | int = False,
    seconds: float | None = None,
) -> Result:
    """Explain a game.

    Args:
        game: From an adapter such as `tabular` or `text`, your own `Game`, or a game of shapiq's.
        method: By default `Concise()`.
        seed: The seed of all the method's random choices.
        reruns: How many perturbed inputs are explained anew to measure churn. Each costs up to as much as
            the explanation itself, and 0 skips the check.
        focus: Explain only this many players, or the players listed. The others stay, as context.
        pick: How that many are picked: the most "relevant", or at "random".
        zoom: For a document or a fine picture: score its sentences or large areas first, and split only those that
            matter into words or regions. A number says how many to split. The others are players as wholes.
        seconds: About the longest to take, as with `Concise(seconds=)`.

    Returns:
        An `Explanation` from an AND-OR method, a `Relevance` from `PredDiff`, or an `Attribution` from `Shapley`.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: 4.0 * masks[:, :2].all(axis=1) - masks[:, 2], ["not", "bad", "thin"])
        >>> ip.explain(game).terms[["players", "effect", "kind"]].round(2)
              players  effect kind
        0  (not, bad)     4.0  and
        1     (thin,)    -1.0  and
    """
    focus = focus_or_zoom(focus, zoom, pick)
    return _explain_targets([check_game(game)], _within(check_method(method), seconds), seed, reruns, focus, pick)[0]


@overload
def explain_each(
    game: Game,
    method: None = None,
    *,
    targets: Iterable[Target] | None = None,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
    zoom: bool | int = False,
    seconds: float | None = None,
) -> Explanations[Explanation]: ...
@overload
def explain_each(
    game: Game,
    method: Method[R],
    *,
    targets: Iterable[Target] | None = None,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
    zoom: bool | int = False,
    seconds: float | None = None,
) -> Explanations[R]: ...
def explain_each(
    game: Game,
    method: Method[Result] | None = None,
    *,
    targets: Iterable[Target] | None = None,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
    zoom: bool | int = False,
    seconds: float | None = None,
) -> Explanations[Result]:
    """Explain each class, label or output of a game's model, from one set of model calls.

    On a whole table each result is what `explain` gives for that target. Where masks are sampled, the game's own
    target decides how many, and all targets are fitted to the same ones.

    Args:
        game: From an adapter, or your own `Game(..., targets=)`.
        method: By default `Concise()`.
        targets: Labels, or pairs of labels to contrast; by default all that the model has.
        seed: The seed of all the method's random choices.
        reruns: How many perturbed inputs are explained from scratch to measure churn.
        focus: Explain only this many players, or the players listed. They are the same for all targets.
        pick: How that many are picked: the most "relevant" over all targets, or at "random".
        zoom: As for `explain`. The same sentences or areas are split for all targets.
        seconds: About the longest to spend in the model, for all targets together.

    Returns:
        A mapping from each target to its result. It prints as a table of players × targets.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: masks @ [[1.0, 0.0], [2.0, -1.0]], ["a", "b"], targets=["up", "down"])
        >>> results = ip.explain_each(game)
        >>> results["up"].totals.round(2).tolist()
        [1.0, 2.0]
    """
    game = check_game(game)
    focus = focus_or_zoom(focus, zoom, pick)
    if targets is None:
        check_target_count(game, len(game.targets), focus)
    games = game.for_targets(targets)
    check_target_count(game, len(games), focus)
    labels = list(games)
    # The target that is explained first makes the choices that the others follow.
    in_turn = sorted(games, key=lambda target: target != game.target)
    results = _explain_targets(
        [games.pop(target) for target in in_turn], _within(check_method(method), seconds), seed, reruns, focus, pick
    )
    result_of = dict(zip(in_turn, results, strict=True))
    return Explanations.from_results({target: result_of[target] for target in labels})


def _within(method: Method[Result], seconds: float | None) -> Method[Result]:
    if seconds is None:
        return method
    if not isinstance(method, Concise):
        raise ValueError(f"{type(method).__name__} cannot stop early, so seconds= does not apply. Use Concise().")
    return dataclasses.replace(method, seconds=seconds)


def _explain_targets(
    games: list[Game], method: Method[Result], seed: int, reruns: int, focus: Focus, pick: str
) -> list[Result]:
    """All targets get the same random numbers, so they ask for the same masks.

    It empties `games`, so that what each target remembers is freed once it is explained.
    """
    check_int("seed", seed, minimum=0)
    check_size(games[0], len(games), method, reruns, focus, pick)
    shared_choices: dict[int, object] = {}
    contexts = [RunContext(seed, check_reruns(reruns, game), shared_choices) for game in games]
    results = []
    with showing_progress(games[0], method, reruns, focus, pick, len(games)) as work:
        waiting = deque(zip(narrow(games, contexts, method, focus, pick), contexts, strict=True))
        games.clear()
        contexts.clear()
        while waiting:
            game, context = waiting.popleft()
            results.append(_explain_one(method.prepare(game, context), method, seed, context))
            work.finish_target()
    return results


def _explain_one(game: Game, method: Method[Result], seed: int, context: RunContext) -> Result:
    try:
        result = method.run(game, context)
    except Interrupted as interruption:
        raise Interrupted(with_provenance(interruption.result, method, seed, context)) from None
    if isinstance(result, Explanation):
        try:
            result = replace(result, churn=_churn(result, game, method, context))
        except KeyboardInterrupt:
            note = "Interrupted before the explanation was repeated on a slightly changed input."
            so_far = replace(result, notes=(note, *result.notes))
            raise Interrupted(with_provenance(so_far, method, seed, context)) from None
    return with_provenance(result, method, seed, context)


def narrow(
    games: list[Game], contexts: list[RunContext], method: Method[Result], focus: Focus, pick: str
) -> list[Game]:
    """Apply the focus. What the method would refuse is refused before screening is paid for."""
    screened = games
    n_masks = n_screening_masks(games[0], focus, pick)
    if n_masks:
        planned_cost(games[0], method, contexts[0].n_reruns, focus, pick)
        pairs = zip(games, contexts, strict=True)
        screened = [method.prepare(game, context, n_masks * game.n_samples) for game, context in pairs]
    return apply_focus(games, screened, contexts, focus, pick, method.named_players())


def _churn(explanation: Explanation, game: Game, method: Method[Result], context: RunContext) -> float | None:
    """The share of salient terms that change on a rerun, averaged over the reruns that were possible."""
    ratios = []
    for _ in range(context.n_reruns):
        seed = context.perturbation_seed(game)
        if seed is None or (context.clock is not None and context.shared_choice(context.clock.seconds_left <= 0)):
            break
        rerun = game.rerun(seed)
        if method.can_rerun(rerun):
            ratios.append(churn(explanation, method.rerun_for_churn(rerun, context)))
    return float(np.mean(ratios)) if ratios else None


def explain_jointly(
    games: Sequence[Game], method: Method[Explanation] | None = None, *, seed: int = 0
) -> list[Explanation]:
    """Explain games of the same players with one split into AND and OR, so that no difference is an accident of it.

    Args:
        games: Games with the same players, target and scale.
        method: `OnManifold`, the default where all games can be perturbed, or else `Sparsest`.
        seed: The seed of the perturbations.

    Returns:
        One explanation for each game. Each states the cost of all games together, and churn is not measured.

    Example:
        >>> import interplay as ip
        >>> before, after = ip.explain_jointly([ip.Game.from_table([0, 0, 0, 2]), ip.Game.from_table([0, 0, 0, 3])])
        >>> round(ip.compare(before, after).change, 2)
        1.0
    """
    games = [check_game(game) for game in games]
    if method is None:
        method = OnManifold() if all(game.can_perturb for game in games) else Sparsest()
    check_method(method)
    tables_per_game = 1 + method.perturbations if isinstance(method, OnManifold) else 1
    if not 1 <= len(games) * tables_per_game <= MAX_PERTURBATIONS + 1:
        raise ValueError(f"From 1 to {MAX_PERTURBATIONS + 1} tables can be solved together, perturbed ones included.")
    for game in games[1:]:
        require_alike(games[0], game)
    context = RunContext(check_int("seed", seed, minimum=0))
    with tracking(ExplanationWork(lambda: tables_per_game * sum(game.table_rows() for game in games))):
        return [with_provenance(result, method, seed, context) for result in method.run_jointly(games, context)]
