"""The default method's own time: for one request, for a data set, and as the columns grow. All in processor time."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import shap
import xgboost

import interplay as ip
from benchmarks.data import adult
from benchmarks.measuring import Row, faster, processor_seconds, share

_N_REQUESTS = 40
_N_ROWS = 300
_EARLIER_COMMIT = "bb5659a"
# It uses only what that commit has too.
_DATA_SET = """
import sys, time, pandas as pd, interplay as ip
model, rows = pd.read_pickle(sys.argv[1])
ip.explain_many(ip.tabular_many(model, rows[:2], rows), parallel=False)
start = time.process_time()
ip.explain_many(ip.tabular_many(model, rows[: int(sys.argv[2])], rows), parallel=False)
print(time.process_time() - start)
"""


def _request(name: str, model, rows: pd.DataFrame) -> Row:
    prepared = ip.TabularModel(model, rows)
    explainer = shap.TreeExplainer(model)
    requests = [rows.iloc[[index]] for index in range(_N_REQUESTS)]
    ours = processor_seconds(lambda: [ip.explain(prepared.game(row)) for row in requests])
    theirs = processor_seconds(lambda: [explainer.shap_values(row) for row in requests])
    what = f"One request with churn, {name}, against shap's path-dependent values"
    return share(what, ours / _N_REQUESTS, theirs / _N_REQUESTS)


def _data_set(model, rows: pd.DataFrame) -> Row:
    what = f"{_N_ROWS} Adult rows through explain_many, against {_EARLIER_COMMIT}"
    repository = Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", _EARLIER_COMMIT, "src"], cwd=repository, capture_output=True)
        if archive.returncode:
            return Row(what, "not measured: it needs that commit")
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        pd.to_pickle((model, rows), f"{folder}/case")
        command = [sys.executable, "-c", _DATA_SET, f"{folder}/case", str(_N_ROWS)]
        ours, earlier = (
            float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": f"{root}/src"}))
            for root in (repository, folder)
        )
    return faster(what, ours, earlier)


def _wide(n_columns: int) -> float:
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, n_columns))
    weights = rng.normal(size=n_columns) / np.arange(1, n_columns + 1)
    game = partial(ip.tabular, lambda x: x @ weights + x[:, 0] * x[:, 1], rows[0], rows)
    return processor_seconds(lambda: ip.explain(game()), 1 if n_columns > 200 else 2)


def run(data: Path):
    people = pd.read_csv(data / "nhanes1/nhanes1.csv")
    years = people.pop("y")
    cox = xgboost.XGBRegressor(objective="survival:cox", n_estimators=300, max_depth=6, learning_rate=0.03, n_jobs=1)
    yield _request("300 trees on NHANES", cox.fit(people, years), people)

    rows, labels = adult(data)
    rows = rows.apply(lambda column: column if column.dtype.kind == "i" else column.astype("category").cat.codes)
    model = xgboost.XGBClassifier(n_jobs=1).fit(rows, labels == ">50K")
    yield _request("100 trees on Adult", model, rows)
    yield _data_set(model, rows)
    yield share("A function of 2,000 columns, against one of 200", _wide(2000), _wide(200))
