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


# Twice the time has to lower the squared error by 7 %.
FIT = Objective(_cases, doublings={"error": 1}, margin=0.03)
EFFORT = Objective(_cases, doublings={"error": 1, "seconds": 0.1}, margin=0.03)

_IMPUTERS = "adapters.tabular.imputers"
SWEEPS = [
    *sweeps(FIT, f"{_IMPUTERS}.trees", "_MIN_LEAF_ROWS _DOMINANT_IMPORTANCE"),
    *sweeps(FIT, f"{_IMPUTERS}.neighbours", "_DEFAULT_K_PER_ROOT _MIN_DEFAULT_K"),
    *sweeps(FIT, f"{_IMPUTERS}.gaussian", "_MIN_ROWS_PER_COLUMN _MIN_SHRINKAGE"),
    *sweeps(FIT, f"{_IMPUTERS}.conditional", "_MAX_DISTANCE"),
    *sweeps(EFFORT, f"{_IMPUTERS}.trees", "_MAX_PREDICTORS"),
    *sweeps(EFFORT, f"{_IMPUTERS}.conditional", "_MAX_HELD_OUT_ROWS _MAX_TESTED_PLAYERS _N_RANDOM_MASKS _N_TEST_DRAWS"),
]
