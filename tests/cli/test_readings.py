"""Columns with two readings, which only the model can tell apart."""

import zlib

import joblib
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import interplay as ip

AGE = np.arange(30) % 7 + 20


def frame(values):
    return pd.DataFrame({"code": np.resize(np.array(values, object), len(AGE)), "age": AGE}).infer_objects()


def is_among(rows, wanted):
    return rows.assign(code=[float(type(cell) is type(wanted) and cell == wanted) for cell in rows.code.tolist()])


def is_missing(rows):
    return rows.assign(code=rows.code.isna())


def hashed(rows):
    return rows.assign(code=[zlib.crc32(str(cell).encode()) % 97 for cell in rows.code])


def prefixes(rows):
    return rows.assign(code=rows.code.str[:1] == "0", other=rows.other.str[:1] == "0")


def fit(rows, function, **arguments):
    step = FunctionTransformer(function, kw_args=arguments)
    return make_pipeline(step, LinearRegression()).fit(rows, 10 * (np.arange(len(rows)) % 3 == 0) + AGE)


@pytest.fixture
def predict(cli):
    def run(model, rows, *options, name="rows.csv"):
        if not isinstance(model, str):
            [model] = joblib.dump(model, "model.joblib")
        if name.endswith(".parquet"):
            rows.to_parquet(name)
        elif name.endswith(".xlsx"):
            rows.to_excel(name, index=False)
        else:
            rows.to_csv(name, index=False, na_rep="NA")
        cli("table", model, name, "--out", "e.json", "--reruns", 0, "--method", "shapley", *options)
        return ip.load("e.json").prediction

    return run


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx"])
@pytest.mark.parametrize(
    "values",
    [
        ["02134", "10001", "94105"],
        ["12134", "10001", "94105"],
        ["1.10", "1.1", "2"],
        ["None", "NY", "SF"],
        ["None", "01", "02"],
        ["true", "false", "false"],
        ["True", "False", "False"],
        [True, False, False],
        [30, 4, 100],
    ],
    ids=str,
)
def test_a_step_gets_the_reading_that_it_knows(predict, values, name):
    rows = frame(values)
    assert predict(fit(rows, is_among, wanted=values[0]), rows, name=name) == pytest.approx(30)


@pytest.mark.parametrize("values", [[np.nan, 1.5, 2.5], [np.nan, "NY", "SF"]], ids=str)
def test_na_stays_missing(predict, values):
    rows = frame(values)
    assert predict(fit(rows, is_missing), rows) == pytest.approx(30)


def test_padded_numbers_are_numbers_for_a_model_that_computes_with_them(predict):
    model = fit(frame([1, 2, 2]), np.sqrt)
    assert predict(model, frame(["01", "02", "02"])) == pytest.approx(model.predict(frame([1, 2, 2]))[0])


def test_two_columns_that_both_must_be_text(predict):
    rows = frame(["01", "11", "12"]).assign(other=["07", "17"] * 15)
    assert predict(fit(rows, prefixes), rows) == pytest.approx(30)


def test_a_background_without_the_code_is_read_alike(predict):
    rows = frame(["02134", "10001", "94105"])
    rows[rows.code != "02134"].to_csv("others.csv", index=False)
    assert predict(fit(rows, is_among, wanted="02134"), rows, "--background", "others.csv") == pytest.approx(30)


def test_the_user_says_what_the_model_cannot(predict):
    rows = frame(["02134", "10001", "94105"])
    model = fit(rows, hashed)
    with pytest.raises(SystemExit, match="--text 'code' or --parse 'code'"):
        predict(model, rows)
    assert predict(model, rows, "--text", "code") == pytest.approx(model.predict(rows)[0])
    assert predict(model, rows, "--parse", "code") == pytest.approx(model.predict(rows.astype(int))[0])
    with pytest.raises(SystemExit, match="cannot apply"):
        predict(model, rows, "--text", "code", name="rows.parquet")


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx"])
@pytest.mark.parametrize("values", [[True, False, False], ["True", "False", "False"], ["01", "1", "NA"]], ids=str)
@pytest.mark.parametrize("row", [0, 1])
def test_catboosts_categories(predict, values, name, row):
    catboost = pytest.importorskip("catboost")
    rows = frame(values)
    model = catboost.CatBoostRegressor(iterations=5, cat_features=["code"], verbose=0, allow_writing_files=False)
    model.fit(rows, 10 * (rows.code == values[0]) + AGE).save_model("model.cbm")
    assert predict("model.cbm", rows, "--row", row, name=name) == pytest.approx(model.predict(rows)[row])


def test_catboosts_file_keeps_its_link(predict):
    catboost = pytest.importorskip("catboost")
    rows = frame([1, 2, 3])
    model = catboost.CatBoostRegressor(iterations=5, loss_function="Poisson", verbose=0, allow_writing_files=False)
    model.fit(rows, AGE - 20).save_model("model.cbm")
    assert predict("model.cbm", rows, "--output", "prediction") == pytest.approx(model.predict(rows)[0])


@pytest.mark.parametrize("kind", [xgboost.XGBClassifier, xgboost.XGBRegressor])
def test_xgboosts_file_stops_where_its_wrapper_does(predict, kind):
    rows = frame([1, 2, 3])
    labels = (AGE > 22).astype(int)
    model = kind(n_estimators=9, early_stopping_rounds=4).fit(rows, labels, eval_set=[(rows, 1 - labels)], verbose=0)
    model.save_model("model.json")
    assert predict("model.json", rows) == pytest.approx(model.predict(rows, output_margin=True)[0], abs=1e-5)
    model.get_booster().save_model("bare.json")
    all_trees = model.get_booster().inplace_predict(rows, predict_type="margin")
    assert predict("bare.json", rows) == pytest.approx(all_trees[0], abs=1e-5)


def test_an_index_in_parquet_is_a_column_if_the_model_takes_it(predict):
    rows = frame([1, 2, 3])
    model = LinearRegression().fit(rows, rows.code + AGE)
    assert predict(model, rows.assign(id=7).set_index(["id", "age"]), name="rows.parquet") == pytest.approx(21)
