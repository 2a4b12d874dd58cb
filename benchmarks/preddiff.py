"""PredDiff with its set-up and intervals, against the bare model on the same rows. Processor time."""

from functools import partial
from pathlib import Path

import pandas as pd
import xgboost

import interplay as ip
from benchmarks.measuring import processor_seconds, share


def _relevances(model, rows, background, imputer):
    games = ip.tabular_many(model, rows, background, imputer=imputer)
    return ip.explain_many(games, ip.PredDiff(draws=200), parallel=False)


def run(data: Path):
    houses = pd.read_csv(data / "california_housing/california_housing.csv")
    prices = houses.pop("MedHouseVal")
    models = {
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
