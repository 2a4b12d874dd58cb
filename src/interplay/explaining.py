"""The verb: run a method and its checks."""

from typing import Any, overload

import numpy as np
from msgspec.structs import replace

from interplay import checks
from interplay.analysis.salience import ood_ratio
from interplay.game import Game
from interplay.methods.concise import Concise
from interplay.methods.method import Ledger, Method, R
from interplay.results.explanation import Explanation


@overload
def explain(game: Game, method: None = None, *, seed: int = 0, reruns: int = 1) -> Explanation: ...
@overload
def explain(game: Game, method: Method[R], *, seed: int = 0, reruns: int = 1) -> R: ...
def explain(game: Game, method: Method[Any] | None = None, *, seed: int = 0, reruns: int = 1) -> Any:
    """Explain a game, by default with `Concise()`.

    Churn is measured by explaining `reruns` perturbed inputs from scratch. Each costs about as much as the
    explanation itself, and `reruns=0` skips the check.
    """
    method = Concise() if method is None else method
    if not isinstance(game, Game):
        raise TypeError(f"explain takes a game, such as ip.tabular(model, row, background), not {type(game).__name__}.")
    if not isinstance(method, Method):
        raise TypeError(f"method must be a method object, such as ip.Concise() or ip.OnManifold(), not {method!r}.")
    seed, reruns = checks.whole("seed", seed, 0), checks.whole("reruns", reruns, 0)
    ledger = Ledger(seed, reruns if game.can_perturb else 0)
    result = method.run(game, ledger)
    if isinstance(result, Explanation):
        result = replace(result, churn=_churn(result, game, method, ledger))
    options = {
        name: value.item() if isinstance(value, np.generic) else value for name, value in method.options().items()
    }
    return replace(
        result, method=type(method).__name__, options=options, seed=seed, masks=ledger.masks, calls=ledger.calls
    )


def _churn(explanation: Explanation, game: Game, method: Method[Explanation], ledger: Ledger) -> float | None:
    ledger.rerunning, ratios = True, []
    for _ in range(ledger.reruns):
        if (seed := ledger.fresh_seed(game)) is not None and method.can_rerun(rerun := game.rerun(seed)):
            ratios.append(ood_ratio(explanation.listed, method.run(rerun, ledger).listed, game.facts.salience))
    return float(np.mean(ratios)) if ratios else None
