"""The ways to score a tree ensemble from its leaves. All give the same numbers, so only time counts."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import RandomForestRegressor

import interplay as ip
from benchmarks.constants import games
from benchmarks.constants.harness import Case, Figures, Objective, sweeps, timed
from benchmarks.data import adult


def _in_bulk(model, rows: pd.DataFrame, n_rows: int) -> Figures:
    games = ip.TabularModel(model, rows).games(rows[:n_rows])
    return {"seconds": timed(lambda: ip.explain_many(games, ip.Shapley(), parallel=False).totals)[1]}


def _one_by_one(model, rows: pd.DataFrame, n_rows: int) -> Figures:
    prepared = ip.TabularModel(model, rows)
    return {
        "seconds": timed(lambda: [ip.explain(prepared.game(rows[row:][:1]), ip.Shapley()) for row in range(n_rows)])[1]
    }


def _masks(model, rows: pd.DataFrame, n_masks: int) -> Figures:
    game = ip.tabular(model, rows[:1], rows)
    masks = np.random.default_rng(0).random((n_masks, rows.shape[1])) < 0.5
    return {"seconds": timed(lambda: game(masks))[1]}


def _default(model, rows: pd.DataFrame) -> Figures:
    game = ip.tabular(model, rows[:1], rows)
    result, seconds = timed(lambda: ip.explain(game))
    masks = games.uniform_masks(rows.shape[1])
    truth = game(masks)
    return {"misfit": np.mean((result.predict(masks) - truth) ** 2) / truth.var(), "seconds": seconds}


def tables(data: Path, seed: int) -> Iterator[tuple[pd.DataFrame, pd.Series]]:
    """Of 18 columns, of 14, and of 30."""
    rows = pd.read_csv(data / "nhanes1/nhanes1.csv").dropna().astype(float).sample(4000, random_state=seed)
    years = rows.pop("y")
    yield rows, years
    yield rows.iloc[:, :14], years
    yield rows.join((rows.iloc[:, :12] * rows.iloc[:, 6:].to_numpy()).add_suffix(" × another")), years


def fitted(rows: pd.DataFrame, years: pd.Series, seed: int) -> tuple[object, object]:
    """Many shallow trees, and a few deep ones."""
    boosted = xgboost.XGBRegressor(n_estimators=60, max_depth=6, n_jobs=1).fit(rows, years)
    return boosted, RandomForestRegressor(3, max_features=0.3, random_state=seed).fit(rows, years)


def _cases(data: Path, seed: int) -> Iterator[Case]:
    for rows, years in tables(data, seed):
        boosted, forest = fitted(rows, years, seed)
        yield partial(_in_bulk, boosted, rows[:500], 1000)
        yield partial(_in_bulk, forest, rows[:300], 36)
        yield partial(_one_by_one, boosted, rows[:500], 12)
        yield partial(_masks, boosted, rows[:500], 400)
        yield partial(_masks, forest, rows[:300], 96)


def _default_cases(data: Path, seed: int) -> Iterator[Case]:
    for rows, years in tables(data, seed):
        boosted = xgboost.XGBRegressor(n_estimators=60, max_depth=6, n_jobs=1).fit(rows, years)
        yield partial(_default, boosted, rows[:500])


def _combination_cases(data: Path, seed: int) -> Iterator[Case]:
    """CatBoost's splits on several columns of categories at once."""
    from catboost import CatBoostRegressor

    rows = adult(data)[0].dropna().sample(2000, random_state=seed)
    hours = rows.pop("hours_per_week")
    categories = list(rows.select_dtypes(exclude="number"))
    model = CatBoostRegressor(150, depth=4, max_ctr_complexity=2, thread_count=1, allow_writing_files=False)
    model.fit(rows, hours, cat_features=categories, verbose=False)
    yield partial(_in_bulk, model, rows[:500], 500)
    yield partial(_one_by_one, model, rows[:500], 12)


# A loss of 0.15 is a tenth of the time.
TIME = Objective(_cases, doublings={"seconds": 1}, margin=0.15)
COMBINATIONS = Objective(_combination_cases, doublings={"seconds": 1}, margin=0.15)
DEFAULT = Objective(_default_cases, {"misfit": 1}, {"seconds": 0.005}, margin=0.002)

_TREES = "adapters.tabular.trees"
SWEEPS = [
    *sweeps(TIME, f"{_TREES}.leaves", "_MAX_COUNTED_NODES _ROWS_WORTH_COUNTING _TREES_AT_ONCE"),
    *sweeps(TIME, f"{_TREES}.counted", "_ROWS_BEFORE_TABLES _MASKS_AT_ONCE", _MAX_SUBSET_SLOTS=(10, 16)),
    *sweeps(TIME, f"{_TREES}.counted_kernels", "_LEAVES_AHEAD", _FEW_SLOTS=(5, 6)),
    *sweeps(TIME, f"{_TREES}.walked", "_FEW_MASKS"),
    *sweeps(TIME, f"{_TREES}.game", "_MASKS_WORTH_A_TABLE", _ALWAYS_TABLE_PLAYERS=(13, 18)),
    *sweeps(DEFAULT, "methods.concise.stages", "FREE_MASKS"),
    *sweeps(DEFAULT, "methods.concise.method", _FEW_PLAYERS=(17, 32)),
    *sweeps(COMBINATIONS, f"{_TREES}.joint", "_TREES_AT_ONCE _ROWS_AT_ONCE"),
]
