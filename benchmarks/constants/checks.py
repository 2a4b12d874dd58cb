"""The checks that spend a few more calls: for players that never matter, for a plain sum, and for noise."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants import games
from benchmarks.constants.harness import Case, Figures, Objective, sweeps
from interplay.core.subsets import Floats, Masks
from interplay.methods.context import RunContext
from interplay.methods.sampling.additivity import additive_link

_N_PLAIN = 8
_N_DUMMIES = 10


def _dummies(n_hidden: int, n_conditions: int, budget: int, seed: int) -> Figures:
    """A hidden player acts only if one plain player is removed and some are kept, so neither end shows it."""
    rng = np.random.default_rng([seed, n_hidden, n_conditions, budget])
    weights = rng.normal(size=_N_PLAIN)
    conditions = [rng.choice(_N_PLAIN, n_conditions, replace=False) for _ in range(n_hidden)]
    effects = rng.laplace(0, 2, n_hidden)

    def score(masks: Masks) -> Floats:
        are_met = np.array([~masks[:, first] & masks[:, others].all(1) for first, *others in conditions]).T
        return masks[:, :_N_PLAIN] @ weights + (are_met & masks[:, _N_PLAIN:-_N_DUMMIES]) @ effects

    game = ip.Game(score, _N_PLAIN + n_hidden + _N_DUMMIES)
    is_dummy = ip.explain(game, ip.Concise(budget=budget), seed=seed, reruns=0).is_dummy
    return {"missed": 1 - is_dummy[-_N_DUMMIES:].mean(), "false": is_dummy[:-_N_DUMMIES].sum()}


def _dummy_cases(data: Path, seed: int) -> Iterator[Case]:
    for budget in 150, 300, 700, 1500:
        for n_hidden, n_conditions in (1, 2), (4, 2), (2, 3), (2, 5):
            yield partial(_dummies, n_hidden, n_conditions, budget, seed)


def _additivity(rows: Floats, rarity: float, seed: int) -> Figures:
    """A sum, and a product of two columns that acts on this share of the rows."""
    bound = np.quantile(rows[:, 2], 1 - rarity) if rarity else np.inf
    game = ip.tabular(lambda x: x.sum(1) + x[:, 0] * x[:, 1] * (x[:, 2] >= bound), rows[rows[:, 2].argmin()], rows)
    link = additive_link(game, RunContext(seed), np.random.default_rng(seed))
    return {"wrong": float((link is None) != (rarity > 0)), "rows": game.n_model_rows}


def _additivity_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for number, rarity in enumerate([0, 1, 1, 0.5, 0.2, 0.05] * 8):
        yield partial(_additivity, rng.normal(size=(100, 12)), rarity, 100 * seed + number)


def _noise(is_vote: bool, noisy_share: float, seed: int) -> Figures:
    """Noise reaches a share of the calls. A vote shows it only where the score is near its median."""
    rng = np.random.default_rng(seed)
    known = games.network(rng, 12)
    usual = known.score(games.uniform_masks(12))

    def score(masks: Masks) -> Floats:
        noise = 0.2 * usual.std() * rng.normal(size=len(masks)) * (rng.random(len(masks)) < noisy_share)
        scores = known.score(masks) + noise
        return 1.0 * (scores > np.median(usual)) if is_vote else scores

    game = ip.Game(score, 12)
    result = ip.explain(game, ip.Concise(budget=1000), seed=seed, reruns=0)
    return {"missed": float(noisy_share > 0 and not result.score_noise), "masks": game.n_model_rows}


def _noise_cases(data: Path, seed: int) -> Iterator[Case]:
    for number, noisy_share in enumerate([0, 0, 1, 1, 0.3] * 2):
        yield from (partial(_noise, is_vote, noisy_share, 100 * seed + number) for is_vote in (False, True))


# To call one player a dummy falsely is as bad as to find none of the true ones.
DUMMIES = Objective(_dummy_cases, {"missed": 1, "false": 1}, margin=0.03)
# A wrong answer is worth 5,000 rows of a table, or 500 masks of another game.
ADDITIVITY = Objective(_additivity_cases, {"wrong": 1, "rows": 0.0002}, margin=0.01)
NOISE = Objective(_noise_cases, {"missed": 1, "masks": 0.002}, margin=0.01)

_SAMPLING = "methods.sampling"
SWEEPS = [
    *sweeps(DUMMIES, f"{_SAMPLING}.dummies", "_FIRST_ROUND_SHARE _PLAIN_STANDARD_ERRORS _MIN_MASKS_PER_PLAYER"),
    *sweeps(ADDITIVITY, f"{_SAMPLING}.additivity", "_FIRST_TRIALS _N_TRIALS"),
    *sweeps(NOISE, f"{_SAMPLING}.noise", "FIRST_REPEATS _FIRST_REPEATS_IF_DISCRETE"),
]
