"""The default method's short fit: the evidence that it asks of a term, and how hard it searches."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants import games
from benchmarks.constants.fits import MARGIN, PRICES, fit, two_fits
from benchmarks.constants.harness import Case, Objective, sweeps


def _cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    sampled = ip.Concise(budget=768)
    for known in games.real(data, seed, min_players=12):
        yield partial(two_fits, known, sampled, seed)
    for known in games.real(data, seed)[seed % 2 :: 2]:
        yield partial(fit, known, ip.Concise(), seed)
    for number, known in enumerate(games.perturbed(data)[seed % 2 :: 2]):
        yield partial(two_fits, known, ip.Concise(others=number % 2 == 0), seed)
    yield partial(two_fits, games.real(data, seed)[0], ip.Concise(others=False, budget=768), seed)
    for n_players, n_terms, noise, bends in [
        (5, 1, 0, True),
        (12, 6, 0, False),
        (16, 3, 0, True),
        (20, 0, 0.5, False),
        (20, 0, 0.2, True),
        (20, 5, 0.3, False),
        (40, 4, 0.1, True),
    ]:
        yield partial(fit, games.planted(rng, n_players, n_terms, noise, bends), sampled, seed)


def _wide_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for noise, bends in (0.1, False), (0.1, True), (0.3, True):
        yield partial(fit, games.planted(rng, 400, 3, noise, bends), ip.Concise(budget=2500), seed)


def _guided_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for n_players in 40, 60, 90, 130, 200:
        yield partial(fit, games.network(rng, n_players), ip.Concise(), seed, games.GuidedGame)


# Twice the time for a fit has to buy 0.005 of R².
_TIME = {"seconds": 0.005}
EVIDENCE = Objective(_cases, PRICES, margin=MARGIN)
SEARCH = Objective(_cases, PRICES, _TIME, MARGIN)
WIDE = Objective(_wide_cases, PRICES, _TIME, MARGIN)
GUIDED = Objective(_guided_cases, PRICES, margin=MARGIN)

_SHORT = "methods.concise.short"
SWEEPS = [
    *sweeps(
        EVIDENCE,
        f"{_SHORT}.selection",
        "MIN_GAIN CURVE_MISFIT _L1_SHARE _L1_SHARE_WITHOUT_SUM _L1_STANDARD_ERRORS _L2_SHARE _MIN_LEAD _MAJOR_SHARE",
        _TABLE_L1_GROWTH=(1.25, 2.5),
        _TABLE_L1_GROWTH_WITHOUT_SUM=(1.4, 3.0),
        _SAMPLE_L1_GROWTH=(2.0, 4.5),
        _LAST_GROWING_ORDER=(3, 7),
    ),
    *sweeps(
        EVIDENCE,
        f"{_SHORT}.choice",
        """_ANEW_TOLERANCE _MUCH_BETTER _FAR_BETTER _CHANCE_GAIN _MAX_PRICE_OF_STABILITY _RIVAL_TERMS _FADED_SHARE
        _MIN_LATE_CURVE_GAIN _MIN_CURVE_PLAYERS _SMALL_CURVE_MISFIT _MAX_CURVE_VARIANCE _CURVE_COST _WEIGHT_COST
        _NEGLIGIBLE_WEIGHT _LARGE_SINGLE_RATIO _MAX_SINGLES_SHARE""",
    ),
    *sweeps(
        EVIDENCE,
        f"{_SHORT}.evidence",
        """_MIN_EFFECT_SHARE _MIN_GAIN_BESIDE_CURVE _MAX_COMMON_ORDER _MIN_SUPPORT _MISFIT_PROVING_RARE_TERM
        _FAINT_STANDARD_ERRORS _TABLE_PIN_SHARE _CURVE_PIN_MISFIT _POINTS_PER_KNOT""",
    ),
    *sweeps(
        EVIDENCE,
        f"{_SHORT}.data",
        "_EVEN_SHARE _EVEN_SHARE_WITHOUT_SUM _MIN_TABLE_MASKS _CHANCE_MARGIN _SINGLES_CHANCE_MARGIN",
    ),
    *sweeps(EVIDENCE, f"{_SHORT}.regression", "_DIRECT_RIDGE _ROUGHNESS"),
    *sweeps(EVIDENCE, f"{_SHORT}.rows", "_STRETCH_SHARE"),
    *sweeps(EVIDENCE, f"{_SHORT}.spline", "_DENSE_DEVIATIONS", N_KNOTS=(7, 14)),
    *sweeps(EVIDENCE, "methods.concise.scoring", "_TABLE_MIDDLE_SHARE"),
    *sweeps(EVIDENCE, "methods.sampling.design", "MIDDLE_SHARE _MAX_SINGLES_SHARE"),
    *sweeps(
        SEARCH,
        f"{_SHORT}.choice",
        """_FIRST_STEPS _STEPS FINAL_STEPS _SPARE_TERMS _MAX_GREEDY_ROUNDS _ROOM_ON_THE_WAY _CLOSING_IN _NEARLY_EXACT
        _PROMISING _HINT_SHARE""",
    ),
    *sweeps(
        SEARCH,
        f"{_SHORT}.search",
        "_BEAM_WIDTH _NARROW_BEAM_WIDTH _NARROW_FROM_ORDER _MIN_LAST_ORDER _NEIGHBOURS_PER_TERM _DIRECT_SINGLES",
    ),
    *sweeps(SEARCH, f"{_SHORT}.selection", "_ENTERING_TERMS"),
    *sweeps(
        SEARCH,
        f"{_SHORT}.regression",
        "_RIDGE_ROUNDS _SETTLED_NOISE _MIN_RELATIVE_GAIN",
        _STEP_LENGTHS=[(1.0, 0.3), (1.0, 0.5, 0.25, 0.1)],
    ),
    *sweeps(SEARCH, f"{_SHORT}.compiled.stepwise", "_MIN_STEP_GAIN"),
    *sweeps(SEARCH, "methods.concise.scoring", "_TABLE_PAIR_BOUNDS _TABLE_MASKS_PER_PAIR"),
    *sweeps(WIDE, f"{_SHORT}.data", "MAX_FREE_PLAYERS _CHEAP_GRAM"),
    *sweeps(WIDE, f"{_SHORT}.faint", "_MIN_KEPT_SHARE _N_FOLDS _MIN_Z_SCORE _MAX_STEPS _MIN_GAIN"),
    *sweeps(GUIDED, f"{_SHORT}.data", "_BELIEF_EXPONENT"),
    *sweeps(GUIDED, f"{_SHORT}.prior", "_DEGREES_OF_FREEDOM _N_ROUNDS _GUESS_SHARE"),
    *sweeps(GUIDED, "methods.concise.scoring", "_HIGH_MIDDLE_SHARE _SCARCE_MASKS_PER_PLAYER"),
    *sweeps(GUIDED, "methods.sampling.allocation", "_MIN_GUIDED_PLAYERS _GRADIENT_POINTS"),
]
