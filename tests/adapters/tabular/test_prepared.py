"""A model that is set up once gives each row what `tabular` gives it."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import interplay as ip
from interplay.adapters.tabular.columns import Columns
from interplay.core.identity.fingerprint import fingerprint

NUMBERS = np.random.default_rng(0).normal(size=(120, 4))
CLASSES = NUMBERS[:, :3].argmax(1)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (LogisticRegression(), {}),
        (LogisticRegression(), {"target": (0, 2)}),
        (LinearSVC(), {}),
        (GaussianNB(), {"output": "log-odds"}),
        (RandomForestClassifier(5, random_state=0), {}),
    ],
)
def test_many_rows_get_the_targets_and_predictions_of_their_own_games(model, options):
    games = ip.tabular_many(model.fit(NUMBERS, CLASSES), NUMBERS[:20] * 3, NUMBERS, **options)
    found = games.prepared.predictions(games.inputs[:])
    assert [found.readouts[number].target for number in found.readout_of_row] == [game.target for game in games]
    np.testing.assert_allclose(found.scores, [game.prediction() for game in games])


def test_games_keep_the_index_and_the_typed_values_of_their_rows():
    rows = pd.DataFrame({"n": [1, 2, 3], "kind": ["a", "b", "a"]}, index=["x", "y", "z"])
    games = ip.tabular_many(lambda frame: frame.n * 2.0, rows, rows)
    assert games.index.equals(rows.index)
    pd.testing.assert_frame_equal(games.frame(1, 3), rows[1:])


def people(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "pay": rng.normal(size=n_rows).astype("float32"),
            "job": pd.Categorical(rng.choice(["a", "b", "c"], n_rows), ["a", "b", "c", "d"]),
            "owns": rng.random(n_rows) < 0.4,
            "kids": np.zeros(n_rows),
        }
    )


def formula(rows):
    age = rows.age.to_numpy(float, na_value=0)
    return age * rows.pay.fillna(0) + 20 * rows.job.isin(["b", "d", "new"]) * rows.owns + 9 * rows.kids


TRAINING = people(600)
TRAINING.loc[400:, "kids"] = 2.0
TRAINING.loc[500:, "job"] = "d"
BACKGROUND = TRAINING[:300]  # It lacks the job "d", and any kids.
USUAL = {"kids": 0, "owns": True, "job": "b", "pay": 0.1, "age": 40}
LATE_ROWS = [
    USUAL,
    USUAL | {"id": "ignored by a model that knows its columns"},
    USUAL | {"job": "d"},
    USUAL | {"job": "new"},
    USUAL | {"job": None, "age": None, "pay": float("nan")},
    USUAL | {"age": 40.5, "pay": np.float64(0.1)},
    USUAL | {"kids": 2},
    USUAL | {"owns": 2},
    TRAINING.iloc[550],
    TRAINING.iloc[[7], ::-1],
    TRAINING.iloc[8].to_numpy(),
    TRAINING.iloc[9].tolist(),
]


def fitted(kind):
    one_hot = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job"]), remainder="passthrough")
    models = {
        "lightgbm": lightgbm.LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1),
        "pipeline": make_pipeline(one_hot, DecisionTreeRegressor(max_depth=7, random_state=0)),
    }
    return formula if kind == "function" else models[kind].fit(TRAINING, formula(TRAINING))


@pytest.mark.parametrize("kind", ["function", "lightgbm", "pipeline"])
def test_a_late_row_gets_what_tabular_gives_and_changes_nothing(kind):
    model = fitted(kind)
    prepared = ip.TabularModel(model, BACKGROUND)
    first = ip.explain(prepared.game(USUAL), ip.Shapley())
    for row in LATE_ROWS:
        found = ip.explain(prepared.game(row), ip.Shapley())
        expected = ip.explain(ip.tabular(model, row, BACKGROUND), ip.Shapley())
        assert found.facts == expected.facts
        np.testing.assert_allclose(found.totals, expected.totals, atol=1e-9)
    assert ip.explain(prepared.game(USUAL), ip.Shapley()) == first


def test_a_pickled_model_answers_many_threads_without_setting_up_again(monkeypatch):
    model = xgboost.XGBRegressor(n_estimators=10, enable_categorical=True, n_jobs=1).fit(TRAINING, formula(TRAINING))
    prepared = ip.TabularModel(model, BACKGROUND)
    rows = [USUAL | {"age": age, "job": job} for age in (20, 50.5, None) for job in "abd"] * 4
    expected = [ip.explain(prepared.game(row), ip.Shapley()) for row in rows]
    ip.explain_many(prepared.games(BACKGROUND[:3]), ip.Shapley())
    copy = pickle.loads(pickle.dumps(prepared))
    monkeypatch.setattr(Columns, "__init__", None)
    monkeypatch.setattr("interplay.adapters.tabular.trees.ensemble.Ensemble.__init__", None)
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda row: ip.explain(copy.game(row), ip.Shapley()), rows))
    assert found == expected
    assert all("leaves" in result.facts.route and "exact" in result.facts.route for result in found)


@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBClassifier(n_estimators=5, missing=40, n_jobs=1),
        lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
        lightgbm.LGBMClassifier(n_estimators=5, sigmoid=2, verbose=-1, n_jobs=1),
        catboost.CatBoostClassifier(5, verbose=0, thread_count=1, allow_writing_files=False),
        RandomForestClassifier(3, random_state=0),
        LogisticRegression(max_iter=1000),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("error::UserWarning", "error::FutureWarning")
def test_a_row_that_skips_its_frame_gets_the_models_own_prediction(model):
    rows = TRAINING.drop(columns="job")
    prepared = ip.TabularModel(model.fit(rows, formula(TRAINING) > 5), rows, output="probability")
    for row in USUAL, USUAL | {"owns": False, "age": 77}:
        expected = model.predict_proba(pd.DataFrame([row])[rows.columns].astype(rows.dtypes))[0, 1]
        assert prepared.game(row).prediction() == pytest.approx(expected, abs=1e-6)


def long_table():
    rows = people(5000, seed=1).astype({"pay": float}).set_axis(pd.Index(np.arange(5000)[::-1] * 3, name="id"))
    rows["job"] = rows.job.cat.add_categories("new")
    rows.iloc[4000, 2] = "new"
    rows.iloc[4500, 1] = 0.1  # The only pay that float32 cannot hold.
    return rows


def test_a_long_table_is_encoded_in_parts_as_it_would_be_at_once():
    rows = long_table()
    at_once = Columns(BACKGROUND, rows)
    games = ip.tabular_many(formula, rows, BACKGROUND)
    assert len(games.prepared.columns.rows) < 1100
    assert games.prepared.columns.dtypes == at_once.dtypes
    np.testing.assert_array_equal(games.inputs[:], at_once.rows)
    np.testing.assert_array_equal(games.inputs[-1], at_once.rows[-1])
    assert fingerprint(games.inputs) == fingerprint(at_once.rows)


@pytest.mark.parametrize("form", ["frame", "path", "dataset"])
def test_games_read_a_parquet_file_by_row_groups(form, tmp_path):
    rows = long_table()
    path = tmp_path / "rows.parquet"
    rows.to_parquet(path, row_group_size=700)
    given = {"frame": rows, "path": path, "dataset": pyarrow.dataset.dataset(path)}[form]
    games = ip.TabularModel(formula, BACKGROUND).games(given)
    assert games.index.equals(rows.index)
    assert games.frame(690, 1410).index.equals(rows.index[690:1410])
    assert games.frame(4000, 4001).job.item() == "new"
    np.testing.assert_array_equal(games.prepared.predictions(games.inputs[:]).scores, formula(rows))
    assert games[4500].prediction() == formula(rows).iloc[4500]


def test_a_gap_in_a_late_row_group_widens_its_column(tmp_path):
    table = pa.table({"n": [1] * 1500 + [None, 3]})
    pyarrow.dataset.write_dataset(table, tmp_path / "rows", format="parquet", max_rows_per_group=500)
    games = ip.tabular_many(lambda rows: rows.n.fillna(-1), tmp_path / "rows", pd.DataFrame({"n": [1, 2]}))
    assert [games[index].prediction() for index in (1501, 0, 1500)] == [3, 1, -1]
    assert games.index.equals(pd.RangeIndex(1502))


def test_a_file_that_is_not_parquet_is_refused(tmp_path):
    BACKGROUND.to_csv(tmp_path / "rows.csv")
    with pytest.raises(ValueError, match="is not Parquet"):
        ip.TabularModel(formula, BACKGROUND).games(tmp_path / "rows.csv")
