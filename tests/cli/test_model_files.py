"""Model files of other libraries, from the file to the explained prediction."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import interplay as ip

rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"cover": ["none", "NA", "full"] * 20, "zone": ["01", "1", "2", "3"] * 15, "age": rng.uniform(1, 4, 60).round(2)}
)
COST = 10 * (ROWS.cover == "none") + 5 * (ROWS.zone == "01") + ROWS.age


@pytest.fixture
def explain(cli):
    ROWS.assign(cost=COST).iloc[:, ::-1].to_csv("rows.csv", index=False)

    def run(model, *options):
        cli("table", model, "rows.csv", "--out", "e.json", "--reruns", 0, *options)
        return ip.load("e.json")

    return run


@pytest.mark.parametrize("is_classifier", [False, True])
def test_catboost(explain, is_classifier):
    catboost = pytest.importorskip("catboost")
    kind = catboost.CatBoostClassifier if is_classifier else catboost.CatBoostRegressor
    model = kind(iterations=10, cat_features=["cover", "zone"], verbose=0, allow_writing_files=False, thread_count=1)
    model.fit(ROWS, COST > 12 if is_classifier else COST).save_model("model.cbm")
    expected = model.predict(ROWS, prediction_type="RawFormulaVal")[0]
    assert explain("model.cbm").prediction == pytest.approx(expected)


@pytest.mark.parametrize("remove_data", [False, True])
def test_a_statsmodels_formula(explain, remove_data):
    formulas = pytest.importorskip("statsmodels.formula.api")
    results = formulas.ols("cost ~ cover + C(zone) + np.log(age)", ROWS.assign(cost=COST)).fit()
    expected = results.predict(ROWS)[0]
    results.save("model.pickle", remove_data=remove_data)
    assert explain("model.pickle").prediction == pytest.approx(expected)


def test_onnx(explain):
    pytest.importorskip("onnxruntime")
    skl2onnx = pytest.importorskip("skl2onnx")
    rows = ROWS.astype({"age": "float32", "cover": object, "zone": object})
    encoder = make_column_transformer((OneHotEncoder(), ["cover", "zone"]), remainder="passthrough")
    model = make_pipeline(encoder, LinearRegression()).fit(rows, COST)
    Path("named.onnx").write_bytes(skl2onnx.to_onnx(model, rows[:1]).SerializeToString())
    assert explain("named.onnx").prediction == pytest.approx(model.predict(rows)[0], rel=1e-5)

    ages = rows[["age"]].to_numpy()
    plain = LinearRegression().fit(ages, COST)
    Path("plain.onnx").write_bytes(skl2onnx.to_onnx(plain, ages).SerializeToString())
    with pytest.raises(SystemExit, match="--drop"):
        explain("plain.onnx")
    found = explain("plain.onnx", "--drop", "cost", "--drop", "zone", "--drop", "cover")
    assert found.prediction == pytest.approx(plain.predict(ages)[0], rel=1e-5)


@pytest.mark.heavy
def test_keras(explain):
    os.environ.setdefault("KERAS_BACKEND", "torch")
    keras = pytest.importorskip("keras")
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.save("model.keras")
    expected = model.predict(np.array([[COST[0], ROWS.age[0]]]), verbose=0).item()
    assert explain("model.keras", "--drop", "zone", "--drop", "cover").prediction == pytest.approx(expected, rel=1e-5)


def test_returns_and_classes_say_what_a_functions_outputs_are(explain, monkeypatch):
    module = type(sys)("own_scores")
    module.scores = lambda rows: np.c_[rows.age, rows.cost]
    monkeypatch.setitem(sys.modules, "own_scores", module)
    assert explain("own_scores:scores", "--target", 1).prediction == pytest.approx(COST[0])
    found = explain("own_scores:scores", "--returns", "logits", "--classes", "young, dear", "--target", "young")
    assert found.prediction == pytest.approx(ROWS.age[0] - COST[0])
