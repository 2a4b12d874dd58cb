"""`Concise(terms=None)`: the lasso's path, and the regression that refines it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants import games
from benchmarks.constants.fits import MARGIN, fit
from benchmarks.constants.harness import Case, Objective, sweeps


def _cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    sampled = ip.Concise(terms=None, budget=400)
    for known in games.real(data, seed, min_players=14):
        yield partial(fit, known, sampled, seed)
    yield partial(fit, games.network(rng, 30), sampled, seed)
    yield partial(fit, games.planted(rng, 24, 12), sampled, seed)
    yield partial(fit, games.network(rng, 8), sampled, seed)


def _wide_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for n_terms in 4, 10:
        yield partial(fit, games.planted(rng, 600, n_terms), ip.Concise(terms=None, budget=2000), seed)


# Such a fit is there for its fidelity alone.
PENALTIES = Objective(_cases, {"misfit": 1}, margin=MARGIN)
SEARCH = Objective(_cases, {"misfit": 1}, {"seconds": 0.005}, MARGIN)
WIDE = Objective(_wide_cases, {"misfit": 1}, {"seconds": 0.005}, MARGIN)

_LASSO = "methods.concise.lasso"
SWEEPS = [
    *sweeps(PENALTIES, f"{_LASSO}.lasso_path", "_SAMPLE_L2_SHARE _MAX_TERMS_PER_MASK", _SAMPLE_L1_GROWTH=(1.05, 1.4)),
    *sweeps(PENALTIES, f"{_LASSO}.elimination", "_MIN_EFFECT_SHARE"),
    *sweeps(PENALTIES, f"{_LASSO}.fit", "_MAX_MISFIT_WITH_RARE_TERM _FAINT_STANDARD_ERRORS"),
    *sweeps(
        PENALTIES,
        f"{_LASSO}.refinement",
        """_MIN_ERROR_SHARE _NOISE_SHARE _PRIOR_SHARE_BY_ORDER _OWN_PRIOR_SHARE _INFLUENCE_EXPONENT
        _INFLUENCE_FLOOR_SHARE""",
    ),
    *sweeps(PENALTIES, "methods.concise.method", "_ROWS_BESIDE_CURVE _TYPICAL_DEVIATIONS"),
    *sweeps(
        SEARCH,
        f"{_LASSO}.lasso_path",
        """_FIRST_PENALTY _COARSE_STEP _FINE_STEP _FINE_STEP_TERMS _FINE_STEP_ERROR _SEARCHES_PER_STEP _CLOSING_IN_SHARE
        _CLOSING_IN_ROOM _MIN_GAIN _MIN_RELATIVE_GAIN _TINY_FIT_TERMS _SMALL_FIT_TERMS _PATIENCE _LARGE_FIT_TERMS""",
    ),
    *sweeps(SEARCH, f"{_LASSO}.elastic_net", "_NEW_CANDIDATES _NEW_TERMS _MAX_TERMS_FOR_LINE_SEARCH"),
    *sweeps(SEARCH, f"{_LASSO}.candidates", MAX_COMMON_ORDER=(5, 7)),
    *sweeps(SEARCH, f"{_LASSO}.sample_candidates", "_MAX_PARENT_INTERACTIONS"),
    *sweeps(SEARCH, f"{_LASSO}.refinement", "_MAX_SETS _MAX_PARENTS"),
    *sweeps(WIDE, f"{_LASSO}.sample_candidates", "_MAX_PARENT_SINGLES"),
]
