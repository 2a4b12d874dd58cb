"""PredDiff against the bare model, and how its cost grows with the columns."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import HistGradientBoostingRegressor

import interplay as ip
from benchmarks.measuring import Row, peak_bytes, processor_seconds, seconds, share


def _relevances(model, rows, background, imputer, draws=200):
    games = ip.tabular_many(model, rows, background, imputer=imputer)
    return ip.explain_many(games, ip.PredDiff(draws=draws), parallel=False)


def run(data: Path):
    houses = pd.read_csv(data / "california_housing/california_housing.csv")
    prices = houses.pop("MedHouseVal")
    models = {
        "HistGradientBoostingRegressor": HistGradientBoostingRegressor(random_state=0),
        "XGBoost, 100 trees": xgboost.XGBRegressor(n_jobs=1),
        "XGBoost, 1,000 trees": xgboost.XGBRegressor(n_estimators=1000, learning_rate=0.03, n_jobs=1),
    }
    rows = houses.sample(200, random_state=1)
    for name, model in models.items():
        model.fit(houses, prices)
        for imputer in "marginal", "gaussian":
            # The same kind of rows as ours, since a tree's time depends on how alike neighbouring rows are.
            batches = []
            _relevances(lambda frame: batches.append(frame) or model.predict(frame), rows, houses, imputer)  # noqa: B023
            bare = processor_seconds(lambda: [model.predict(batch) for batch in batches], 2)  # noqa: B023
            ours = processor_seconds(partial(_relevances, model, rows, houses, imputer), 2)
            yield share(f"PredDiff, 200 rows, 200 draws, {imputer}, {name}", ours, bare)

    rng = np.random.default_rng(0)
    for imputer in "marginal", "gaussian", "trees":
        for columns in 50, 500:
            background = rng.normal(size=(2000, 5)) @ rng.normal(size=(5, columns)) + rng.normal(size=(2000, columns))
            work = partial(_relevances, lambda rows: rows.sum(1), background[:1], background, imputer)
            found = []
            time = seconds(lambda: found.extend(work(100)), 1)  # noqa: B023
            peaks = [peak_bytes(partial(work, draws)) / 1e6 for draws in (1000, 4000)[: 1 + (imputer == "marginal")]]
            measured = f"{found[0].calls:,} rows, {time:.2g} s; " + " and ".join(f"{peak:.0f} MB" for peak in peaks)
            yield Row(f"PredDiff, {columns} columns, {imputer}: 100 draws; memory at 1,000 (and 4,000)", measured)
