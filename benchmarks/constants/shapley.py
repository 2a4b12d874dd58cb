"""Sampled Shapley values and pairs: the choice of masks, the surrogate, and its search."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants import games
from benchmarks.constants.estimates import DOUBLINGS, MARGIN, judged
from benchmarks.constants.games import Known
from benchmarks.constants.harness import Case, Figures, Objective, sweeps, timed
from interplay.core.subsets import all_masks

Truth = dict[tuple[int, ...], float]


def _exact(known: Known, order: int = 2) -> Truth:
    table = known.score(all_masks(known.n_players))
    listed = ip.explain(ip.Game.from_table(table), ip.Shapley("SII", order)).listed
    return dict(zip(listed.indices, listed.effects, strict=True))


def _overlapping(rng: np.random.Generator, n_players: int) -> tuple[Known, Truth]:
    """A sum of small networks that share players, as the trees of an ensemble do. Their exact values add up too."""
    popularity = 1 / (3 + np.arange(n_players))
    parts = []
    truth: Truth = {}
    for weight in np.geomspace(1, 0.1, 12):
        players = np.sort(rng.choice(n_players, 8, replace=False, p=popularity / popularity.sum()))
        part = games.network(rng, 8)
        parts.append((weight, players, part))
        for members, value in _exact(part).items():
            key = tuple(players[list(members)].tolist())
            truth[key] = truth.get(key, 0.0) + weight * value
    known = Known(lambda masks: sum(w * part.score(masks[:, players]) for w, players, part in parts), n_players)
    return known, truth


def _measure(known: Known, truth: Truth, order: int, budget: int | None, seed: int) -> Figures:
    game = known.game(seed)
    method = ip.Shapley("SV" if order == 1 else "SII", order, budget)
    result, seconds = timed(lambda: ip.explain(game, method, seed=seed))
    listed = result.listed
    found = dict(zip(listed.indices, zip(listed.effects, listed.low, listed.high, strict=True), strict=True))
    sets = list(combinations(range(known.n_players), order))
    estimates, lows, highs = np.array([found.get(members, (0, 0, 0)) for members in sets]).T
    figures = judged(estimates, lows, highs, np.array([truth.get(members, 0.0) for members in sets]))
    return figures | {"seconds": seconds}


def _cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for known in games.real(data, seed, min_players=14):
        truth = _exact(known)
        for order, budget in (1, 128), (1, 768), (2, 384):
            yield partial(_measure, known, truth, order, budget, seed)
    for n_players, order, budget in (30, 1, 512), (30, 2, 512), (60, 1, 160), (100, 1, 768), (160, 1, 768):
        yield partial(_measure, *_overlapping(rng, n_players), order, budget, seed)


def _triple_cases(data: Path, seed: int) -> Iterator[Case]:
    for known in games.real(data, seed, min_players=14):
        truth = _exact(known, 3)
        yield from (partial(_measure, known, truth, 3, budget, seed) for budget in (384, 1024))


def _large_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for n_players, budget in (40, 16_384), (600, 3000), (1100, 4000):
        yield partial(_measure, *_overlapping(rng, n_players), 1, budget, seed)


# Twice the masks would lower the loss by 0.5 or more. Twice the time outside the model has to lower it by 0.15.
PRIORS = Objective(_cases, doublings=DOUBLINGS, margin=MARGIN)
SEARCH = Objective(_cases, doublings=DOUBLINGS | {"seconds": 0.15}, margin=MARGIN)
TRIPLES = Objective(_triple_cases, doublings=SEARCH.doublings, margin=MARGIN)
LARGE = Objective(_large_cases, doublings=SEARCH.doublings, margin=MARGIN)

_SHAPLEY = "methods.shapley"
SWEEPS = [
    *sweeps(
        PRIORS,
        f"{_SHAPLEY}.features",
        "_WAVE_TURNS _MAX_FADING_SHARE",
        _WAVE_AMPLITUDES=[np.ones(4), 0.4 ** np.arange(4)],
        _FADING_LENGTHS=[2.0 ** np.arange(12), 6.0 ** np.arange(5)],
    ),
    *sweeps(
        PRIORS,
        f"{_SHAPLEY}.regression",
        "_MEDIAN_PRIOR_SHARE _FIRST_WIDE_NOISE _WIDE_ROWS_PER_SLOPE _MIN_WIDE_NOISE_SHARE _FALLING_NOISE_SHARE",
    ),
    *sweeps(
        PRIORS,
        f"{_SHAPLEY}.sampled",
        "_HELD_OUT_ONE_IN _MIN_HELD_OUT _SINGLES_FACTOR _LEANING_POWERS",
        _LEANING_PAIRS=[(0.5, 2.5), (2, 10)],
    ),
    *sweeps(
        PRIORS,
        f"{_SHAPLEY}.scoring",
        "_MAX_SINGLES_SHARE _MAX_FEW_PLAYERS _CHEAP_SINGLES_SHARE _N_TRIED_ALONE _LEANING_MIDDLE_SHARE",
    ),
    *sweeps(PRIORS, f"{_SHAPLEY}.search", "_LOG_ODDS_PER_PLAYER _HINT_WEIGHT _CHANCE_SQUARE _MIN_PRIOR"),
    *sweeps(
        PRIORS,
        f"{_SHAPLEY}.surrogate",
        """_IMPORTANCE_FLOOR _ROWS_PER_CONTEXT_PLAYER _MIN_FREEDOM _FLOOR_FACTOR _CONSTANT_FLOOR _EVEN_SHARE
        _MIN_SHOWN_SHARE""",
    ),
    *sweeps(
        PRIORS,
        "methods.sampling.design",
        _SPACING_GAINS=[(1.0, 0.6), (1.0, 1.0)],
        _SPACING_DENSITIES=[(0.3, 0.5), (0.5, 0.7)],
    ),
    *sweeps(SEARCH, f"{_SHAPLEY}.search", "_SEEDS_PER_PARITY _MIN_SEEDS _RELATIVES_PER_PARITY _N_EXTENSIONS"),
    *sweeps(
        SEARCH,
        f"{_SHAPLEY}.surrogate",
        """_SLOPE_STEPS _WIDE_SLOPE_STEPS _MAX_CONTEXT_PLAYERS _ROWS_PER_PARITY _PARITIES_PER_ROOT_ROW
        _ROWS_PER_EVEN_PARITY _ODD_EFFORT_BESIDE_PAIRS _PARITIES_FOR_ROUNDS""",
    ),
    *sweeps(SEARCH, "methods.sampling.design", "_MAX_SPACED_PLAYERS _STAGE_WORK _MAX_CANDIDATES"),
    *sweeps(SEARCH, "methods.sampling.spacing", "_BATCH_SIZE _MAX_MASKS_PER_BATCH"),
    *sweeps(TRIPLES, f"{_SHAPLEY}.surrogate", "_WIDER_SHARE"),
    *sweeps(TRIPLES, f"{_SHAPLEY}.covariance", "_MANY_MAPS_PER_FEATURE _MAX_DIRECT_ROWS"),
    *sweeps(LARGE, f"{_SHAPLEY}.surrogate", "_MAX_PARITIES _MANY_PLAYERS"),
]
