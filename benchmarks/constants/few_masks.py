"""The default method on a few dozen masks, as for a language model's answer."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants import games
from benchmarks.constants.fits import MARGIN, PRICES, fit, two_fits
from benchmarks.constants.games import CostlyGame
from benchmarks.constants.harness import Case, Objective, sweeps


def _cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for known in games.passages(data)[seed % 2 :: 2]:
        yield partial(two_fits, known, ip.Concise(), seed, CostlyGame)
    for known in games.real(data, seed)[seed % 2 :: 2]:
        yield partial(fit, known, ip.Concise(), seed, CostlyGame)
    for n_players, n_terms, noise, bends in [
        (10, 2, 0, False),
        (10, 0, 0.3, False),
        (10, 2, 0.2, False),
        (12, 1, 0.1, True),
        (20, 2, 0.1, False),
    ]:
        yield partial(fit, games.planted(rng, n_players, n_terms, noise, bends), ip.Concise(), seed, CostlyGame)


def _prior(mean: float, deviation: float, *bounds: float) -> list[tuple[float, ...]]:
    return [(mean + shift, deviation, *bounds) for shift in (-deviation, deviation)]


# Masks are dear here, so the time of a fit counts for little. No mask is held out, so the stated fidelity counts too.
_PRICES = PRICES | {"misstated": 0.2}
FIT = Objective(_cases, _PRICES, margin=MARGIN)
SEARCH = Objective(_cases, _PRICES, {"seconds": 0.002}, MARGIN)

_SCARCE = "methods.concise.scarce"
SWEEPS = [
    *sweeps(FIT, f"{_SCARCE}.design", "_MAX_ONE_REMOVED_SHARE _MAX_ONE_KEPT_SHARE _INTERACTION _CENTRE _NOISE"),
    *sweeps(
        FIT,
        f"{_SCARCE}.fit",
        """_READ_MIDDLE_SHARE _EVEN_SHARE _MIN_GAIN _MIN_GAIN_SHARE _CURVE_Z_SCORE _MIN_CURVE_PLAYERS _MAX_LEADING_SHARE
        _RIVAL_TERMS _RIVAL_SHARE _SPARE_MASKS_PER_TERM _MIN_SUPPORT""",
        _ORDER_PREMIUM=(1.0, 1.4),
    ),
    *sweeps(
        FIT,
        f"{_SCARCE}.surrogate",
        "_LEVEL _REACH",
        _RELEVANCE_PRIOR=[(0.0, 0.75, -12.0, 12.0), (0.0, 3.0, -12.0, 12.0)],
        _CENTRE_PRIOR=_prior(0.5, 0.3, 0.0, 1.0),
        _INTERACTION_PRIOR=_prior(-1.0, 1.5, -8.0, 1.0),
        _SIGNAL_PRIOR=_prior(-1.0, 2.0, -12.0, 4.0),
        _ROUGHNESS_PRIOR=_prior(-5.0, 2.5, -13.0, 1.0),
    ),
    *sweeps(SEARCH, f"{_SCARCE}.design", "_N_CANDIDATES"),
    *sweeps(
        SEARCH,
        f"{_SCARCE}.fit",
        "_READ_PAIRS _READ_PAIRS_PER_PLAYER _PAIRED_PLAYERS _N_WEIGHED _FIRST_STEPS _STEPS",
        _GROUPED_PLAYERS=(4, 8),
    ),
    *sweeps(SEARCH, f"{_SCARCE}.surrogate", "_TOLERANCE _MAX_STEPS"),
    *sweeps(SEARCH, f"{_SCARCE}.judging", "_N_FOLDS _ENOUGH_PREDICTED"),
]
