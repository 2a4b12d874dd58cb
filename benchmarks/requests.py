"""One request after the set-up, against shap's explainers on the same row; and sparse rows and long tables."""

import json
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import shap
import xgboost
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import interplay as ip
from benchmarks.measuring import Row, peak_bytes, share

_N_REQUESTS = 60
_N_ROUNDS = 3


def _adult(data: Path) -> tuple[pd.DataFrame, pd.Series]:
    """As in `adapters`, which needs PyTorch. This suite also runs beside the newest shap, without it."""
    rows = pd.read_csv(data / "adult/train.csv", na_values="?")
    return rows, rows.pop("income")


def _request_seconds(requests: Sequence[tuple[Callable[[object], object], Sequence[object]]]) -> list[float]:
    """For each function, its median processor time over its rows. The functions take turns."""
    times: list[list[float]] = [[] for _ in requests]
    for _ in range(_N_ROUNDS):
        for own, (answer, rows) in zip(times, requests, strict=True):
            for row in rows:
                start = time.process_time()
                answer(row)
                own.append(time.process_time() - start)
    return [float(np.median(own)) for own in times]


def _compare(name: str, model: object, rows: pd.DataFrame, explainer: shap.Explainer, target: str):
    prepared = ip.TabularModel(model, rows)
    frames = [rows.iloc[[index]] for index in range(_N_REQUESTS)]
    dicts = rows[:_N_REQUESTS].to_dict("records")

    def values(row):
        return ip.explain(prepared.game(row), ip.Shapley())

    ours, as_json, default, theirs = _request_seconds(
        [
            (values, frames),
            (lambda row: json.dumps(values(row).to_dict()), dicts),
            (lambda row: ip.explain(prepared.game(row)), frames[:3]),
            (explainer.shap_values, frames),
        ]
    )
    peer = f"shap's {type(explainer).__name__}"
    yield share(f"{name}: Shapley values of a one-row frame, against {peer}", ours, theirs)
    yield share("The same from a dict to JSON text", as_json, theirs)
    yield share("The default method", default, theirs)


def requests(data: Path):
    people = pd.read_csv(data / "nhanes1/nhanes1.csv")
    years = people.pop("y")
    cox = xgboost.XGBRegressor(objective="survival:cox", n_estimators=300, max_depth=6, learning_rate=0.03, n_jobs=1)
    cox.fit(people, years)
    yield from _compare("300 XGBoost trees on NHANES", cox, people, shap.TreeExplainer(cox), "1 at most")

    rows, labels = _adult(data)
    one_hot = pd.get_dummies(rows)
    booster = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(one_hot, labels)
    yield from _compare("A default LightGBM on one-hot Adult", booster, one_hot, shap.TreeExplainer(booster), "")

    numbers = rows.select_dtypes("number")
    numbers = (numbers - numbers.mean()) / numbers.std()
    forest = RandomForestClassifier(20, max_depth=4, random_state=0).fit(numbers, labels)
    yield from _compare("20 trees of depth 4 on 6 columns", forest, numbers, shap.TreeExplainer(forest), "")
    linear = LogisticRegression().fit(numbers, labels)
    yield from _compare("A logistic regression", linear, numbers, shap.LinearExplainer(linear, numbers), "")


def _timed(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def sparse_rows(data: Path):
    """The same entries among ever more columns."""
    rng = np.random.default_rng(0)
    places = np.arange(5000).repeat(40), rng.zipf(1.2, 200_000) % 5000
    entries = rng.random(200_000)
    labels = rng.integers(2, size=5000)
    for model in LogisticRegression(), xgboost.XGBClassifier(n_estimators=30, n_jobs=1):
        times = []
        for width in 5000, 50_000:
            rows = sparse.csr_matrix((entries, places), shape=(5000, width))
            prepared = ip.TabularModel(model.fit(rows, labels), rows)

            def values(row, prepared=prepared):
                return ip.explain(prepared.game(row), ip.Shapley())

            times += _request_seconds([(values, [rows[0], rows[1]])])
        what = f"{type(model).__name__}: a sparse row among 50,000 columns, against 5,000"
        yield share(what, times[1], times[0])
        yield Row("Its peak memory", f"{peak_bytes(lambda rows=rows, values=values: values(rows[0])) / 1e6:.2g} MB")


def long_tables(data: Path):
    rows, _ = _adult(data)
    prepared = ip.TabularModel(lambda frame: frame.age, rows)
    many = rows.sample(1_000_000, replace=True, random_state=0, ignore_index=True)
    yield Row("The games of a million Adult rows", f"{_timed(lambda: prepared.games(many)):.2g} s")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.parquet"
        many.to_parquet(path, row_group_size=100_000)
        yield Row("The same from a Parquet file", f"{_timed(lambda: prepared.games(path)):.2g} s")


def run(data: Path):
    for part in requests, sparse_rows, long_tables:
        yield from part(data)
