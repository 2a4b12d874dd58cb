"""Scores that are means over background rows: which rows are drawn, how many each mask gets, and the intervals.

This holds for the default method's totals and for PredDiff's relevances.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants.estimates import DOUBLINGS, MARGIN, judged
from benchmarks.constants.harness import Case, Figures, Objective, sweeps
from interplay.core.subsets import Floats, all_masks, shapley_values

_N_ROWS = 3000
_TRUE_DRAWS = 10_000


class _Model:
    """A sum of functions of one to three columns, so that its values over the whole background are cheap."""

    def __init__(self, rng: np.random.Generator, n_columns: int) -> None:
        self._weights = rng.normal(size=n_columns)
        self._sets = [rng.choice(n_columns, size, replace=False) for size in (2, 2, 3)]

    @staticmethod
    def _joint(values: Floats) -> Floats:
        return values[:, 0] * values[:, 1] if values.shape[1] == 2 else 3.0 * (values.sum(1) > 1)

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self._weights + sum(self._joint(rows[:, columns]) for columns in self._sets)

    def shapley_values(self, row: Floats, background: Floats) -> Floats:
        values = self._weights * (row - background.mean(0))
        for columns in self._sets:
            mixed = [np.where(mask, row[columns], background[:, columns]) for mask in all_masks(len(columns))]
            values[columns] += shapley_values(np.array([self._joint(rows).mean() for rows in mixed]))
        return values


def _backgrounds(rng: np.random.Generator, n_columns: int) -> Iterator[Floats]:
    """Correlated columns, heavy tails, and rare flags."""
    shape = _N_ROWS, n_columns
    yield 0.6 * rng.normal(size=shape) + 0.8 * rng.normal(size=(_N_ROWS, 1))
    yield rng.lognormal(0, 1.2, shape)
    yield 1.0 * (rng.random(shape) < np.geomspace(0.002, 0.3, n_columns))


def _totals(model: _Model, background: Floats, seed: int) -> Figures:
    game = ip.tabular(model, background[0], background, seed=seed)
    result = ip.explain(game, seed=seed, reruns=0)
    totals = result.player_totals()
    reach = result.total_half_widths()
    figures = judged(totals, totals - reach, totals + reach, model.shapley_values(background[0], background))
    return figures | {"rows": game.n_model_rows}


def _relevances(model: _Model, background: Floats, truth: Floats, seed: int) -> Figures:
    game = ip.tabular(model, background[0], background, imputer="trees")
    terms = ip.explain(game, ip.PredDiff(), seed=seed).terms.sort_values("indices")
    return judged(*terms[["effect", "low", "high"]].to_numpy().T, truth) | {"rows": game.n_model_rows}


def _cases(data: Path, seed: int, widths: tuple[int, ...] = (7, 8, 20)) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for n_columns in widths:
        for background in _backgrounds(rng, n_columns):
            yield partial(_totals, _Model(rng, n_columns), background, seed)


def _combination_cases(data: Path, seed: int) -> Iterator[Case]:
    """The usual cases, and columns of four levels, where the model's rule on three columns holds on one row in 64."""
    yield from _cases(data, seed)
    rng = np.random.default_rng(seed)
    for n_columns in [4, 6, 8] * 6:
        yield partial(_totals, _Model(rng, n_columns), rng.choice([0, 0.1, 0.2, 0.35], (_N_ROWS, n_columns)), seed)


def _preddiff_cases(data: Path, seed: int) -> Iterator[Case]:
    """Under a conditional imputer, the truth is taken from a hundred times the draws."""
    rng = np.random.default_rng(seed)
    for n_columns in 6, 10:
        for background in _backgrounds(rng, n_columns):
            model = _Model(rng, n_columns)
            game = ip.tabular(model, background[0], background, imputer="trees")
            truth = ip.explain(game, ip.PredDiff(draws=_TRUE_DRAWS), seed=_TRUE_DRAWS).player_totals()
            yield partial(_relevances, model, background, truth, seed)


# Under independent draws, twice the rows of model input lower the loss by 0.5. So that is their price.
_DOUBLINGS = DOUBLINGS | {"rows": 0.5}
TOTALS = Objective(_cases, doublings=_DOUBLINGS, margin=MARGIN)
COMBINATIONS = Objective(_combination_cases, doublings=_DOUBLINGS, margin=MARGIN)
NARROW_TOTALS = Objective(partial(_cases, widths=(3, 4, 5, 6)), doublings=_DOUBLINGS, margin=MARGIN)
WIDE_TOTALS = Objective(partial(_cases, widths=(200,)), doublings=_DOUBLINGS, margin=MARGIN)
PREDDIFF = Objective(_preddiff_cases, doublings=_DOUBLINGS, margin=MARGIN)

_SAMPLING = "methods.sampling"
_IMPUTERS = "adapters.tabular.imputers"
SWEEPS = [
    *sweeps(TOTALS, f"{_SAMPLING}.balance", "_MAX_FEATURES _SAMPLES_PER_FEATURE _MIN_RESIDUAL_SHARE _CHANCE_FACTOR"),
    *sweeps(NARROW_TOTALS, f"{_SAMPLING}.balance", _HIGH_LEVERAGE=(0.1, 0.25, 0.9)),
    *sweeps(WIDE_TOTALS, f"{_SAMPLING}.balance", "_CROWDED_CHANCE_FACTOR _CROWDED_FREEDOM_FACTOR"),
    *sweeps(
        TOTALS,
        f"{_SAMPLING}.missed",
        "_PROBES_PER_PLAYER _SPARE_PROBES _OUTLIERS_PER_SAMPLE _OUTLIER_SHARE_OF_TABLE _MAX_TRACED",
    ),
    *sweeps(COMBINATIONS, f"{_SAMPLING}.missed", "_RANDOM_ROWS_PER_SAMPLE _RANDOM_ROW_GAP"),
    *sweeps(TOTALS, f"{_SAMPLING}.allocation", "_DEFAULT_FIT_MASKS_OF_MEANS _HELD_OUT_ONE_IN_OF_MEANS"),
    *sweeps(TOTALS, f"{_SAMPLING}.intervals", "_NOISE_BLOCKS"),
    *sweeps(TOTALS, f"{_SAMPLING}.sample", "_MIN_GROUPS"),
    *sweeps(TOTALS, f"{_SAMPLING}.deviations", "_MIN_PAIRS_PER_PLAYER"),
    *sweeps(
        WIDE_TOTALS,
        f"{_SAMPLING}.deviations",
        "_OWN_SLOPE_SPREADS _PAIRS_PER_OWN_SLOPE _MAX_LINEAR_STEPS _MIN_LINEAR_GAIN",
    ),
    *sweeps(TOTALS, "core.rare_values", "MARGIN"),
    *sweeps(TOTALS, "core.protocols", N_BLOCKS=(25, 50)),
    *sweeps(TOTALS, "adapters.tabular.game", "_BUDGET_ROWS"),
    *sweeps(
        TOTALS,
        f"{_IMPUTERS}.marginal",
        "_MIN_FREQUENCY _MAX_FREQUENCY _N_CANDIDATES _PRODUCT_ROWS",
        _MAX_PRODUCT_COLUMNS=(6, 12),
        _QUANTILES=[np.linspace(0.1, 0.9, 5), np.linspace(0.02, 0.98, 25)],
    ),
    *sweeps(
        NARROW_TOTALS,
        "core.balanced_sample",
        "_MAX_CHECKED_FEATURES _N_SWEEPS",
        _MAX_PAIR_ERROR=(0.6, 2.5, 10, 1000),
    ),
    *sweeps(TOTALS, f"{_IMPUTERS}.rare", "_DONORS_OF_ONE_VALUE _N_WHOLE_ROWS"),
    *sweeps(WIDE_TOTALS, f"{_SAMPLING}.allocation", "_DEFAULT_FIT_MASKS_OF_MEANS_PER_PLAYER"),
    *sweeps(WIDE_TOTALS, "adapters.tabular.game", _BUDGET_ROWS_PER_PLAYER=(600, 1200)),
    *sweeps(PREDDIFF, "methods.preddiff.expectation", "_UNSEEN_COUNT"),
    *sweeps(PREDDIFF, "core.rare_values", "RARE_COUNT"),
]
