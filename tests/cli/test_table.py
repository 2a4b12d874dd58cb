import json
import unicodedata
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import interplay as ip
from tests.support import name_of

rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"floor area": rng.uniform(20, 90, 40).round(2), "Rent": rng.integers(500, 3000, 40), "town": ["Île", "Bern"] * 20}
)
PRICE = ROWS["floor area"] + ROWS.Rent / 50 + 30 * (ROWS.town == "Bern")
MODEL = make_pipeline(
    make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["town"]), remainder="passthrough"),
    LinearRegression(),
).fit(ROWS, PRICE)
CLEAN = ROWS.to_csv(index=False)


@pytest.fixture
def explain(cli):
    joblib.dump(MODEL, "model.joblib")

    def run(content, *options, model="model.joblib", data="rows.csv"):
        if content is not None:
            Path(data).write_bytes(content if isinstance(content, bytes) else content.encode())
        cli("table", model, data, "--row", 2, "--out", "e.json", *options)
        return ip.load("e.json")

    return run


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        ROWS.to_csv(index=False, sep=";", decimal=","),
        ROWS.assign(Rent=ROWS.Rent.map("{:,}".format).str.replace(",", ".")).to_csv(index=False, sep=";", decimal=","),
        ROWS.assign(Rent=ROWS.Rent.map("{:,}".format)).to_csv(index=False),
        ROWS.to_csv(index=False, sep="\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("floor area,Rent,town", " Floor_Area , RENT,Town "),
        CLEAN.replace(",", ", ").replace("Bern", "BERN"),
        unicodedata.normalize("NFD", CLEAN),
        "Flats, 2026\n\n" + CLEAN.replace("\n", "\n,,\n\n", 3),
        ROWS.assign(price=PRICE, id="x").iloc[:, ::-1].to_csv(),
    ],
    ids=range(11),
)
def test_files_as_people_save_them_give_the_clean_result(explain, content):
    assert explain(content) == ip.explain(ip.tabular(MODEL, ROWS.iloc[2], ROWS))


def test_parquet_and_excel(explain):
    ROWS.to_parquet("rows.parquet")
    ROWS.to_excel("rows.xlsx", index=False, startrow=2, startcol=1)
    assert explain(None, data="rows.parquet") == explain(None, data="rows.xlsx") == explain(CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "about 30,700,Bern\n", "line 42: column 'floor area' holds numbers, but 'about 30'"),
        (CLEAN + '\n30,700,"two\nlines"\n30,700\n', "line 45: it has 2 cells"),
        (CLEAN + "30,5,700,Bern\n", "line 42: it has 4 cells"),
        ("floor area;Rent;town\n" + "30;1,200;Bern\n" * 3, "line 2: '1,200'.*--decimal"),
        (CLEAN.replace("Rent", "Fee"), "no column 'Rent'"),
        (CLEAN.encode("latin-1"), "--encoding"),
        ("floor area,Rent,town\n30,700,Bern\n", "no row 2"),
        ("", "needs a header"),
    ],
    ids=range(8),
)
def test_doubtful_files_name_the_cause(explain, content, cause):
    with pytest.raises(SystemExit, match=cause):
        explain(content)


@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBRegressor(n_estimators=5, enable_categorical=True),
        lightgbm.LGBMRegressor(n_estimators=5, min_child_samples=2, min_data_per_group=2, verbose=-1),
        HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=2),
    ],
    ids=name_of,
)
def test_a_boosted_models_categories_match_however_they_are_spelled(explain, model):
    rows = ROWS.replace("Île", "Chur").assign(
        floor=[7, 3, 5, 3] * 10, size=pd.Categorical(["S", "L"] * 20, ordered=True)
    )
    rows = rows.astype({"town": pd.CategoricalDtype(["Zug", "Chur", "Bern"]), "floor": "category"})
    joblib.dump(model.fit(rows, PRICE + 9 * (rows.floor == 5)), "boosted.joblib")
    found = explain(rows.to_csv(index=False).replace(",", ", ").replace("Bern", "BERN"), model="boosted.joblib")
    expected = ip.explain(ip.tabular(model, rows.iloc[2], rows))
    assert (found.prediction, found.baseline) == pytest.approx((expected.prediction, expected.baseline))
    assert found.facts.route == expected.facts.route


def test_an_xgboost_model_without_its_categories_needs_a_file_that_has_them(explain):
    rows = ROWS.astype({"town": "category"})
    model = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True).fit(rows, PRICE)
    described = json.loads(model.get_booster().save_raw("json"))
    described["learner"]["gradient_booster"]["model"].pop("cats", None)  # as before version 3.1
    Path("old.json").write_text(json.dumps(described))
    with pytest.raises(SystemExit, match="categories of 'town'"):
        explain(CLEAN, model="old.json")
    rows.to_parquet("rows.parquet")
    assert explain(None, model="old.json", data="rows.parquet").prediction == pytest.approx(model.predict(rows)[2])


def test_model_files_of_each_library(explain):
    rows = ROWS.astype({"town": "category"})
    boosted = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True).fit(rows, PRICE)
    light = lightgbm.LGBMRegressor(n_estimators=5, min_child_samples=2, verbose=-1).fit(rows, PRICE)
    boosted.save_model("model.ubj")
    light.booster_.save_model("model.txt")
    skops.io.dump(plain := LinearRegression().fit(ROWS.iloc[:, :2].to_numpy(), PRICE), "model.skops")
    Path("my_models.py").write_text("def rent(rows):\n    return rows['Rent']\n")
    assert explain(CLEAN, model="model.ubj").prediction == pytest.approx(boosted.predict(rows)[2])
    assert explain(CLEAN, model="model.txt").prediction == pytest.approx(light.predict(rows)[2])
    assert explain(CLEAN, model="my_models:rent").prediction == ROWS.Rent[2]
    e = explain(CLEAN, "--drop", "town", "--group", "all=floor area,Rent", model="model.skops")
    assert (e.players, e.prediction) == (("all",), pytest.approx(plain.predict(ROWS.iloc[:, :2].to_numpy())[2]))
    with pytest.raises(SystemExit, match="--drop"):
        explain(CLEAN, model="model.skops")


def test_many_rows_go_to_a_folder_and_failures_to_the_exit_status(cli, explain):
    one = explain(CLEAN)
    printed = cli(
        "table", "model.joblib", "rows.csv", "--rows", "2:9", "--out", "run", "--workers", 1, "--html", "run.html"
    )
    assert "7 of 7 inputs explained" in printed
    assert cli("show", "run", "--plot", "run.png") == printed
    np.testing.assert_allclose(ip.Run("run")[2].totals, one.totals)
    Path("gaps.csv").write_text(CLEAN + ",700,Bern\n")
    with pytest.raises(SystemExit, match="1 of 3 inputs failed, first input 40"):
        cli("table", "model.joblib", "gaps.csv", "--rows", "38:", "--out", "gaps", "--background", "rows.csv")
    with pytest.raises(SystemExit, match="within 0:40"):
        cli("table", "model.joblib", "rows.csv", "--rows", "5:99", "--out", "other")


def test_a_column_of_labels_explains_the_loss(explain, cli):
    explain(ROWS.assign(price=PRICE + 3).to_csv(index=False), "--labels", "price")
    assert ip.load("e.json").prediction == pytest.approx(9)
    classes = np.where(ROWS.Rent > 1500, "007", "None")
    joblib.dump(LogisticRegression().fit(ROWS[["Rent"]].to_numpy(), classes), "nameless.joblib")
    ROWS[["Rent"]].assign(kind=classes).to_csv("kinds.csv", index=False)
    cli("table", "nameless.joblib", "kinds.csv", "--labels", "kind", "--rows", "2:9", "--out", "run")
    assert [result.facts.truth.label for result in ip.Run("run")] == classes[2:9].tolist()


def test_a_run_exports_its_totals_and_spares_its_inputs(cli):
    joblib.dump(MODEL, "model.joblib")
    Path("rows.csv").write_text(CLEAN, encoding="utf-8")
    command = ("table", "model.joblib", "rows.csv", "--rows", "2:6", "--method", "shapley", "--out", "run", "--export")
    cli(*command, "first.csv")
    table = pd.read_csv("first.csv")
    assert table.input.tolist() == [2, 3, 4, 5]
    np.testing.assert_allclose(table[list(ROWS)], ip.Run("run").totals)
    for _ in range(2):  # An earlier export may be replaced.
        cli("show", "run", "--export", "run/again.csv")
    assert Path("run/again.csv").read_bytes() == Path("first.csv").read_bytes()

    for refused in (*command, "rows.csv"), ("show", "run", "--export", next(Path("run").rglob("*.parquet"))):
        with pytest.raises(SystemExit, match="is an input"):
            cli(*refused)
    assert Path("rows.csv").read_text(encoding="utf-8") == CLEAN
