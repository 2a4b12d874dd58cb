"""The conditional imputers, and the choice among them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import interplay as ip
from benchmarks.constants.harness import Case, Figures, Objective, sweeps, timed

_N_HELD_OUT = 12
_N_MASKS = 10


def _measure(rows: pd.DataFrame, imputer: str, seed: int) -> Figures:
    """The squared error of a masked score, as a forecast of the held-out row's own. The true conditional is best."""
    rng = np.random.default_rng(seed)
    held_out, background = rows[:_N_HELD_OUT], rows[_N_HELD_OUT:]
    centres, scales = background.median().to_numpy(), background.std().to_numpy() + 1e-9
    weights = rng.normal(size=rows.shape[1])
    masks = rng.random((_N_HELD_OUT, _N_MASKS, rows.shape[1])) < 0.7

    def model(frame: pd.DataFrame) -> np.ndarray:
        return np.nan_to_num(np.tanh((frame.to_numpy(float) - centres) / scales)) @ weights

    def scores() -> np.ndarray:
        prepared = ip.TabularModel(model, background, imputer=imputer, seed=seed)
        return np.array([prepared.game(held_out.iloc[[row]])(masks[row]) for row in range(_N_HELD_OUT)])

    found, seconds = timed(scores)
    return {"error": np.mean((found - model(held_out)[:, None]) ** 2) / model(background).var(), "seconds": seconds}


def _cases(data: Path, seed: int) -> Iterator[Case]:
    for name, labels in [
        ("california_housing", ["MedHouseVal"]),
        ("nhanes1", ["y"]),
        ("tv_news", ["channel", "label"]),
    ]:
        rows = pd.read_csv(data / name / f"{name}.csv").drop(columns=labels).dropna().astype(float)
        rows = rows.sample(1000, random_state=seed)
        for imputer in "trees", "neighbours", "conditional":
            yield partial(_measure, rows, imputer, seed)
        for imputer in "gaussian", "neighbours":
            yield partial(_measure, rows[:70], imputer, seed)


def _category_cases(data: Path, seed: int) -> Iterator[Case]:
    """Wide tables, in which each numeric column follows one category of a column of codes."""
    rng = np.random.default_rng(seed)
    for n_categories in 5, 8, 10:
        shares = 1 / (3 + np.arange(n_categories))
        codes = rng.choice(rng.permutation(n_categories), (500, 24), p=shares / shares.sum())
        followers = (codes == rng.integers(n_categories, size=24)) + rng.normal(0, 0.1, codes.shape)
        yield partial(_measure, pd.DataFrame(np.hstack([codes, followers])), "trees", seed)


def _examples(windows: np.ndarray, seed: int) -> Figures:
    """The squared error of means over a game's sample of the examples, against those over all."""
    weights = np.random.default_rng(seed).normal(size=windows.shape[1:])
    make = partial(ip.series, lambda x: np.tanh(x * weights).sum((1, 2)), windows[0], windows, players=8, seed=seed)
    exact = make(draws=len(windows))
    masks = np.random.default_rng(seed).random((24, len(exact.players))) < 0.5
    found, seconds = timed(lambda: make()(masks))
    return {"error": np.mean((found - exact(masks)) ** 2) / exact(masks).var(), "seconds": seconds}


def _example_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for number in range(8):
        steps = rng.normal(size=(3000, 32, 2))
        yield from (partial(_examples, windows, 8 * seed + number) for windows in (steps, steps.cumsum(1) / 4))


# Twice the time has to lower the squared error by 7 %.
FIT = Objective(_cases, doublings={"error": 1}, margin=0.03)
EFFORT = Objective(_cases, doublings={"error": 1, "seconds": 0.1}, margin=0.03)
CATEGORIES = Objective(_category_cases, doublings={"error": 1, "seconds": 0.1}, margin=0.03)
EXAMPLES = Objective(_example_cases, doublings={"error": 1, "seconds": 0.1}, margin=0.1)

_IMPUTERS = "adapters.tabular.imputers"
SWEEPS = [
    *sweeps(FIT, f"{_IMPUTERS}.trees", "_MIN_LEAF_ROWS _DOMINANT_IMPORTANCE"),
    *sweeps(FIT, f"{_IMPUTERS}.neighbours", "_DEFAULT_K_PER_ROOT _MIN_DEFAULT_K"),
    *sweeps(FIT, f"{_IMPUTERS}.gaussian", "_MIN_ROWS_PER_COLUMN _MIN_SHRINKAGE"),
    *sweeps(FIT, f"{_IMPUTERS}.conditional", "_MAX_DISTANCE"),
    *sweeps(EFFORT, f"{_IMPUTERS}.trees", "_MAX_PREDICTORS"),
    *sweeps(EFFORT, f"{_IMPUTERS}.conditional", "_MAX_HELD_OUT_ROWS _MAX_TESTED_PLAYERS _N_RANDOM_MASKS _N_TEST_DRAWS"),
    *sweeps(CATEGORIES, f"{_IMPUTERS}.trees", "_N_ASSOCIATED_CATEGORIES"),
    *sweeps(EXAMPLES, "core.examples", "_N_CANDIDATES", _QUANTILES=[(0.33, 0.67), np.linspace(0.1, 0.9, 9)]),
]
