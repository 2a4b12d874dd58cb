"""How a fit of `Concise` is judged, in the unit of its misfit, 1 − R²."""

import numpy as np

import interplay as ip
from benchmarks.constants import games
from benchmarks.constants.games import Known
from benchmarks.constants.harness import Figures, timed
from interplay.core.subsets import shapley_values

# An interaction has to explain 0.2 % of the variance to be worth reading. One that another run does not list costs
# five times that, and one that is not in the model ten times.
PRICES = {"misfit": 1, "interactions": 0.002, "unstable": 0.01, "false": 0.02, "residual": 0.02, "totals' error": 0.1}
MARGIN = 0.002


def _interactions(result: ip.Explanation) -> set[tuple[int, ...]]:
    # The AND and the OR of a pair differ only by single effects, so the players alone say which interaction it is.
    return {members for _, members in result.listed.as_dict() if len(members) > 1}


def one_fit(known: Known, method: ip.Concise, seed: int, kind: type[ip.Game]) -> tuple[ip.Explanation, Figures]:
    """The misfit is that against the scores without noise. "misstated" is how far the stated fidelity is from it."""
    game = known.game(seed, kind)
    result, seconds = timed(lambda: ip.explain(game, method, seed=seed, reruns=0))
    masks = games.uniform_masks(known.n_players)
    truth = known.score(masks)
    misfit = np.mean((result.predict(masks) - truth) ** 2) / truth.var()
    figures = {"misfit": misfit, "masks": game.n_model_rows, "seconds": seconds}
    if not known.noise:
        figures["misstated"] = abs(1 - misfit - result.fidelity)
    if method.terms is None:
        return result, figures
    figures["interactions"] = len(_interactions(result))
    figures["residual"] = abs(result.residual) / np.ptp(truth)
    if known.terms is not None:
        figures["false"] = len(_interactions(result) - {members for _, members in known.terms})
    if known.table is not None:
        values = shapley_values(known.table)
        figures["totals' error"] = np.linalg.norm(result.player_totals() - values) / np.linalg.norm(values)
    return result, figures


def fit(known: Known, method: ip.Concise, seed: int, kind: type[ip.Game] = ip.Game) -> Figures:
    return one_fit(known, method, seed, kind)[1]


def two_fits(known: Known, method: ip.Concise, seed: int, kind: type[ip.Game] = ip.Game) -> Figures:
    """The mean of two runs, the second with another seed and any perturbed input, and what only one of them lists."""
    first, first_figures = one_fit(known, method, 2 * seed, kind)
    second, second_figures = one_fit(known.perturbed or known, method, 2 * seed + 1, kind)
    figures = {name: (value + second_figures[name]) / 2 for name, value in first_figures.items()}
    return figures | {"unstable": len(_interactions(first) ^ _interactions(second)) / 2}
