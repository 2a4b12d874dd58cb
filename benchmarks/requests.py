"""One request after the set-up, against the faster of shap and shapiq. Medians of processor time.

Our values are over the whole background. The peers give their path-dependent values for trees, which is their quickest
route and another question. shapiq gets arrays, and the others frames.
"""

import json
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import shap
import shapiq
import xgboost
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import interplay as ip
from benchmarks.data import adult, nhanes
from benchmarks.measuring import Headings, Row, peak_bytes, processor_seconds, share

HEADINGS = (
    "Model",
    "Shapley values of a one-row frame",
    "shap",
    "shapiq",
    "Ours ÷ the faster peer's",
    "The same from a dict to JSON text",
    "The default method",
)
_N_REQUESTS = 60
_N_ROUNDS = 3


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


def _compare(name: str, model: object, rows: pd.DataFrame, is_linear: bool = False) -> tuple[str, ...]:
    prepared = ip.TabularModel(model, rows)
    frames = [rows.iloc[[index]] for index in range(_N_REQUESTS)]
    dicts = rows[:_N_REQUESTS].to_dict("records")

    def values(row):
        return ip.explain(prepared.game(row), ip.Shapley())

    if is_linear:
        peers = [(shap.LinearExplainer(model, rows).shap_values, frames)]
    else:
        arrays = rows[:_N_REQUESTS].to_numpy(float)  # shapiq takes no frames.
        peers = [(shap.TreeExplainer(model).shap_values, frames), (shapiq.TreeExplainer(model).explain, arrays)]
    ours, as_json, default, *theirs = _request_seconds(
        [
            (values, frames),
            (lambda row: json.dumps(values(row).to_dict()), dicts),
            (lambda row: ip.explain(prepared.game(row)), frames[:10]),
            *peers,
        ]
    )
    times = [f"{1000 * each:.3g} ms" for each in (ours, *theirs)]
    if is_linear:
        times.append("–")
    return name, *times, *(f"{each / min(theirs):.3g}" for each in (ours, as_json, default))


def requests(data: Path):
    people, years = nhanes(data)
    cox = xgboost.XGBRegressor(objective="survival:cox", n_estimators=300, max_depth=6, learning_rate=0.03, n_jobs=1)
    yield _compare("300 XGBoost trees of depth 6, NHANES", cox.fit(people, years), people)

    rows, labels = adult(data)
    one_hot = pd.get_dummies(rows)
    booster = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(one_hot, labels)
    yield _compare("A default LightGBM, one-hot Adult", booster, one_hot)

    numbers = rows.select_dtypes("number")
    numbers = (numbers - numbers.mean()) / numbers.std()
    forest = RandomForestClassifier(20, max_depth=4, random_state=0).fit(numbers, labels)
    yield _compare("20 trees of depth 4, 6 columns", forest, numbers)
    yield _compare(
        "A logistic regression, 6 columns", LogisticRegression().fit(numbers, labels), numbers, is_linear=True
    )


def sparse_rows():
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
    rows, _ = adult(data)
    prepared = ip.TabularModel(lambda frame: frame.age, rows)
    many = rows.sample(1_000_000, replace=True, random_state=0, ignore_index=True)
    yield Row("The games of a million Adult rows", f"{processor_seconds(lambda: prepared.games(many), 1):.2g} s")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.parquet"
        many.to_parquet(path, row_group_size=100_000)
        yield Row("The same from a Parquet file", f"{processor_seconds(lambda: prepared.games(path), 1):.2g} s")


def run(data: Path):
    yield from requests(data)
    yield Headings("What", "Measured")
    yield from sparse_rows()
    yield from long_tables(data)
