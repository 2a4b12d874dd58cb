import random

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
import xgboost
from scipy.special import expit, logit, softmax
from sklearn import ensemble, linear_model, naive_bayes, neural_network, svm
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import interplay as ip
from interplay.core.subsets import all_masks
from tests.support import AND_OR_METHODS, interaction_share, name_of, shared

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 5))
SIGNAL = X @ [2, -1.5, 1, 0.5, -1]
TWO = (SIGNAL + rng.logistic(size=300) > 0).astype(int)
THREE = np.digitize(SIGNAL + rng.normal(size=300), [-1, 1])
COUNTS = rng.poisson(np.exp(SIGNAL / 4))
FULL = np.ones((1, 5), bool)


def spy(seen, function=lambda rows: np.zeros(len(rows))):
    return lambda rows: seen.append(rows) or function(rows)


@pytest.fixture
def mixed():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, 200).astype("int32"),
            "weight": rng.normal(70, 10, 200).astype("float32"),
            "size": pd.Categorical(rng.choice(["s", "m"], 200), categories=["xl", "s", "m"], ordered=True),
            "city": pd.array(rng.choice(["Oslo", "Lima", None], 200), "string"),
            "note": pd.Series(rng.choice(["a", "b"], 200), dtype=object),
            "member": rng.random(200) < 0.5,
            "joined": pd.to_datetime(rng.integers(0, 999, 200), unit="D", utc=True),
            "visits": pd.array([None, *rng.integers(100, 900, 199)], "Int64"),
            "agreed": pd.array(rng.choice([True, False, None], 200), "boolean"),
            "id": 2**60 + np.arange(200),
        }
    )


def test_scores_are_the_mean_over_background_rows():
    background = np.round(X[:20])  # many values equal the row's, so many model rows repeat
    seen, function = [], lambda rows: np.sin(rows).prod(1) + rows[:, 0]
    game, masks = ip.tabular(spy(seen, function), background[3], background), all_masks(5)
    seen.clear()
    e = ip.explain(game, ip.Harsanyi(), reruns=0)
    np.testing.assert_allclose(
        game(masks), [function(np.where(mask, background[3], background)).mean() for mask in masks], atol=1e-12
    )
    assert e.calls == sum(map(len, seen)) == game.table_rows() < 32 * 20


@pytest.mark.parametrize("method", AND_OR_METHODS, ids=name_of)
@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (linear_model.LogisticRegression(), TWO),
        (make_pipeline(StandardScaler(), svm.LinearSVC()), TWO),
        (naive_bayes.GaussianNB(), TWO),
        (ensemble.GradientBoostingClassifier(max_depth=1), TWO),
        (xgboost.XGBClassifier(max_depth=1), TWO),
        (lightgbm.LGBMClassifier(num_leaves=2, verbose=-1), TWO),
        (xgboost.XGBRegressor(objective="survival:cox", max_depth=1), np.exp(-SIGNAL / 3) * np.where(TWO, 1, -1)),
        (make_pipeline(StandardScaler(), xgboost.XGBRegressor(objective="count:poisson", max_depth=1)), COUNTS),
        (lightgbm.LGBMRegressor(objective="tweedie", num_leaves=2, verbose=-1), COUNTS),
        (linear_model.PoissonRegressor(), COUNTS),
        (ensemble.HistGradientBoostingRegressor(loss="poisson", max_depth=1, max_iter=30), COUNTS),
    ],
    ids=name_of,
)
def test_an_additive_model_shows_no_interaction(model, labels, method):
    model.fit(X, labels)
    for row in X[:4]:
        assert interaction_share(ip.explain(ip.tabular(model, row, X), method, reruns=0)) <= 0.02


@pytest.mark.parametrize("columns", [14, 42, 500])
def test_a_wide_additive_model_is_sampled_and_shows_no_interaction(columns):
    rng = np.random.default_rng(columns)
    rows, weights = rng.normal(size=(400, columns)), rng.normal(size=columns) / np.arange(1, columns + 1)
    e = ip.explain(ip.tabular(lambda rows: rows @ weights, rows[0], rows))
    assert e.sampled
    assert interaction_share(e) <= 0.02
    assert e.fidelity > 0.95
    assert e.calls <= max(100_000, 400 * columns)


def test_a_raw_adult_row_takes_at_most_100000_model_rows():
    rows = pd.read_csv(shared("data/adult/train.csv"), na_values="?")
    labels, rows = rows.pop("income"), rows.apply(lambda c: c if c.dtype.kind == "i" else c.astype("category"))
    model, seen = lightgbm.LGBMClassifier(n_estimators=30, verbose=-1).fit(rows, labels), []
    for place in range(10):
        seen.clear()
        e = ip.explain(ip.tabular(spy(seen, model.predict_proba), rows.iloc[place], rows))
        assert e.calls <= sum(map(len, seen)) <= 100_000
        assert e.fidelity > 0.8


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("labels", [TWO, THREE], ids=["two", "three"])
@pytest.mark.parametrize(
    "model",
    [
        linear_model.LogisticRegression(),
        GridSearchCV(
            make_pipeline(StandardScaler(), linear_model.LogisticRegression()), {"logisticregression__C": [1, 2]}
        ),
        neural_network.MLPClassifier((8,), max_iter=50, random_state=0),
        ensemble.HistGradientBoostingClassifier(max_iter=10),
        xgboost.XGBClassifier(n_estimators=5),
        lightgbm.LGBMClassifier(n_estimators=5, verbose=-1),
    ],
    ids=name_of,
)
def test_classifiers_give_the_log_odds_of_their_own_probabilities(model, labels):
    p = model.fit(X, labels).predict_proba(X[:1])[0]
    default = ip.tabular(model, X[0], X)
    if len(p) == 2:
        assert default(FULL) == pytest.approx(logit(p[1]), abs=1e-4)
    else:
        assert (default.facts.score, default.facts.probability) == ("margin", pytest.approx(p.max(), abs=1e-6))
    first = ip.tabular(model.predict_proba, X[0], X, target=0, output="log-odds")
    assert first(FULL) == pytest.approx(logit(p[0]), abs=1e-4)
    assert ip.tabular(model, X[0], X, target=(1, 0))(FULL) == pytest.approx(np.log(p[1] / p[0]), abs=1e-4)
    assert ip.tabular(model, X[0], X, target=1, output="probability")(FULL) == pytest.approx(p[1], abs=1e-6)


@pytest.mark.parametrize("labels", [TWO, THREE], ids=["two", "three"])
def test_native_boosters_match_their_wrappers(labels):
    boosted, light = (
        xgboost.XGBClassifier(n_estimators=5).fit(X, labels),
        lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(X, labels),
    )
    for model, booster in (boosted, boosted.get_booster()), (light, light.booster_):
        np.testing.assert_allclose(
            ip.tabular(booster, X[0], X)(all_masks(5)), ip.tabular(model, X[0], X)(all_masks(5)), atol=1e-6
        )


def test_a_linked_regression_can_be_read_on_either_scale():
    model = linear_model.PoissonRegressor().fit(X, COUNTS)
    assert ip.tabular(model, X[0], X).facts.score == "margin"
    assert ip.tabular(model, X[0], X, output="prediction")(FULL) == pytest.approx(model.predict(X[:1]))


@pytest.mark.parametrize(
    "function",
    [
        lambda z: z,
        lambda z: z[:, None],
        lambda z: expit(z),
        lambda z: np.stack([0 * z + 1, z + 1], 1),
        lambda z: softmax(np.stack([0 * z, z], 1), 1),
    ],
)
def test_every_output_shape_gives_the_same_answer(function):
    game = ip.tabular(
        lambda rows: function(rows[:, 0] * rows[:, 1] - rows[:, 2]), X[0], X[:30], classes=["no", "yes"], target="yes"
    )
    expected = ip.tabular(lambda rows: rows[:, 0] * rows[:, 1] - rows[:, 2], X[0], X[:30])
    np.testing.assert_allclose(game(all_masks(5)), expected(all_masks(5)), atol=1e-9)
    assert all(words in str(ip.explain(game)) for words in ("+ toward yes, − toward no", "log-odds"))


def test_string_labels_name_the_class():
    model = linear_model.LogisticRegression().fit(X, np.array(["low", "mid", "high"])[THREE])
    assert ip.tabular(model, X[0], X).facts.target == model.predict(X[:1])[0]
    assert interaction_share(ip.explain(ip.tabular(model, X[0], X, target=("high", "low")))) == 0


def test_a_forest_is_read_as_a_probability_and_its_zeros_get_a_recorded_floor():
    forest = ensemble.RandomForestClassifier(20, random_state=0).fit(X, SIGNAL > 0)
    row = X[SIGNAL.argmax()]
    assert forest.predict_proba([row]).max() == 1
    for model in forest, lambda rows: forest.predict_proba(rows):
        assert ip.explain(ip.tabular(model, row, X)).prediction == pytest.approx(1)
    e = ip.explain(ip.tabular(forest, row, X, output="log-odds"))
    assert e.prediction == pytest.approx(-np.log(e.facts.floor))
    assert e.terms.effect.abs().max() < 6
    assert "probability of 0" in str(e)


def test_a_pipeline_gets_its_columns_by_name_and_in_order(mixed):
    encoder = make_column_transformer((OneHotEncoder(), ["size", "note"]), (StandardScaler(), ["age"]))
    rows = mixed[["note", "age", "size"]]
    model = make_pipeline(encoder, linear_model.LogisticRegression()).fit(rows, mixed.member)
    for row in mixed.iloc[4], mixed.iloc[[4], ::-1], mixed.iloc[4].to_dict():
        game = ip.tabular(model, row, mixed, target=True)
        assert game.players == ("note", "age", "size")
        assert game([1, 1, 1]) == pytest.approx(model.decision_function(rows.iloc[[4]]))


@pytest.mark.parametrize("imputer", ["marginal", "mean", "shift"])
@pytest.mark.parametrize("place", [0, 5])
def test_every_dtype_survives_masking_and_perturbation(mixed, imputer, place):
    seen = []
    game = ip.tabular(spy(seen), mixed.iloc[place], mixed, imputer=imputer)
    game.perturbed(1)(all_masks(10)[::37])
    game(all_masks(10)[::37])
    game(np.ones(10, bool))
    for frame in seen:
        pd.testing.assert_series_equal(frame.dtypes, mixed.dtypes)
        assert frame["size"].cat.categories.tolist() == ["xl", "s", "m"]
        assert frame.id.isin(mixed.id).all()
    pd.testing.assert_frame_equal(seen[-1].iloc[:1], mixed.iloc[[place]].reset_index(drop=True))


def test_polars_frames_reach_the_model_as_polars(mixed):
    rows, seen = pl.from_pandas(mixed[["age", "weight", "city", "visits"]]), []
    ip.explain(ip.tabular(spy(seen, lambda rows: rows["weight"].to_numpy()), rows[3], rows))
    assert all(frame.schema == rows.schema for frame in seen)


def test_a_row_is_not_rounded_to_an_integer_background():
    assert ip.tabular(lambda rows: rows[:, 0], [0.5, 1], np.array([[1, 2], [3, 4]]))([1, 0]) == 0.5


def test_missing_values_reach_the_model_as_missing():
    rows = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    rows[0] = [np.nan, 1, 2, np.nan, 0.5]
    model, seen = ensemble.HistGradientBoostingRegressor(max_iter=20).fit(rows, SIGNAL), []
    game = ip.tabular(spy(seen, model.predict), rows[0], rows)
    game.perturbed(0)(FULL)
    assert np.isnan(seen[-1][0]).tolist() == [True, False, False, True, False]
    assert game(FULL) == pytest.approx(model.predict(rows[:1]))
    assert all(np.isfinite(ip.explain(game, method).terms.effect).all() for method in AND_OR_METHODS)


@pytest.mark.parametrize("imputer", ["marginal", "mean", "shift"])
def test_one_hot_columns_are_one_player_and_stay_valid(imputer):
    rows = pd.get_dummies(pd.DataFrame({"x": X[:, 0], "c": np.arange(300) % 3}), columns=["c"], dtype=float)
    seen = []
    e = ip.explain(
        ip.tabular(
            spy(seen, lambda f: f.x * f.c_1), rows.iloc[1], rows, groups={"c": ["c_0", "c_1", "c_2"]}, imputer=imputer
        )
    )
    assert (e.players, e.facts.values[1]) == (("x", "c"), "c_1")
    codes = pd.concat(seen).iloc[:, 1:]
    assert codes.isin([0, 1]).all(axis=None)
    assert (codes.sum(axis=1) == 1).all()


def test_noise_respects_the_data():
    rng = np.random.default_rng(0)
    gain = np.where(np.arange(2000) % 10, 0, rng.uniform(0, 1e5, 2000))
    rows = pd.DataFrame(
        {
            "real": rng.normal(0, 1000, 2000),
            "count": rng.integers(100, 900, 2000),
            "gain": gain,
            "code": rng.integers(0, 41, 2000),
            "top": rng.random(2000),
        }
    )
    seen, row = [], {"real": 5.0, "count": 500, "gain": 0, "code": 20, "top": rows.top.max()}
    game = ip.tabular(spy(seen), row, rows, imputer="mean")
    seen.clear()
    for seed in range(200):
        game.perturbed(seed)(FULL)
    noisy = pd.concat(seen)
    assert noisy.real.std() == pytest.approx(50, rel=0.2)
    assert noisy["count"].dtype == rows["count"].dtype
    assert noisy["count"].nunique() > 10
    assert (set(noisy.gain), set(noisy.code), noisy.top.max()) == ({0}, {20}, rows.top.max())


def test_an_all_categorical_row_cannot_be_perturbed(mixed):
    game = ip.tabular(lambda rows: rows.member * 1.0, mixed.iloc[0], mixed[["size", "member"]])
    assert ip.explain(game).churn is None
    with pytest.raises(ValueError, match="cannot be perturbed"):
        ip.explain(game, ip.OnManifold())


def test_fixed_maskings():
    background, seen = np.array([[-1.5, -2.5, 0.5], [1.5, 2.5, 1.5]]), []
    for imputer, expected in ("shift", [2.25, 0, -0.75]), ("mean", [0, 0, 1]), (ip.Baseline([7, 8, 9]), [7, 8, 9]):
        ip.tabular(spy(seen), [3.0, 0.5, -1.0], background, imputer=imputer)([0, 0, 0])
        assert seen[-1].tolist() == [expected]


def test_the_result_says_how_many_background_rows_were_used():
    assert "100 of 300 background rows" in str(ip.explain(ip.tabular(lambda rows: rows.sum(1), X[0], X)))


def test_chosen_background_rows_follow_the_columns_better_than_random_ones():
    rows = np.random.default_rng(0).normal(size=(5000, 8))
    errors = [
        ip.tabular(lambda r: r.sum(1), rows[0], rows, seed=seed)(np.zeros(8, bool))[0] - rows.sum(1).mean()
        for seed in range(20)
    ]
    assert np.sqrt(np.mean(np.square(errors))) < 0.4 * np.sqrt(8 / 100)


def test_a_module_in_training_mode_and_the_global_seeds_are_left_as_found():
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Linear(5, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(), torch.nn.Tanh(), torch.nn.Linear(8, 3)
    )
    model(torch.randn(9, 5)).sum().backward()
    model[3].eval()

    def state():
        tensors = [*model.state_dict().values(), *(p.grad for p in model.parameters()), torch.get_rng_state()]
        return (
            [t.tolist() for t in tensors],
            [m.training for m in model.modules()],
            str(np.random.get_state()),  # noqa: NPY002
            random.getstate(),
        )

    before = state()
    e = ip.explain(ip.tabular(model, X[0], X, target=(0, 1)), ip.OnManifold())
    assert state() == before
    logits = model.eval()(torch.tensor(X[:1]).float())[0].tolist()
    assert e.prediction == pytest.approx(logits[0] - logits[1], abs=1e-5)


def test_a_module_that_ends_in_a_sigmoid_is_read_before_it_only_if_told():
    model = torch.nn.Sequential(torch.nn.Linear(5, 1), torch.nn.Sigmoid())
    assert ip.tabular(model, X[0], X)(FULL) == pytest.approx(model(torch.tensor(X[:1]).float()).item())
    assert interaction_share(ip.explain(ip.tabular(model, X[0], pd.DataFrame(X), returns="probabilities"))) == 0


def test_a_model_that_writes_to_its_input_changes_nothing():
    rows = X.copy()
    e = ip.explain(ip.tabular(lambda x: np.square(x, out=x).sum(1), rows[0], rows))
    assert e == ip.explain(ip.tabular(lambda x: np.square(x).sum(1), X[0], X))
    np.testing.assert_array_equal(rows, X)


def test_batches_shrink_when_memory_runs_out():
    def small(rows):
        if len(rows) > 50:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return rows.prod(1)

    assert ip.explain(ip.tabular(small, X[0], X)) == ip.explain(ip.tabular(lambda rows: rows.prod(1), X[0], X))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"groups": {"g": [0, 1], "h": [1]}}, "'g' and 'h' overlap"),
        ({"groups": {"g": []}}, "'g' is empty"),
        ({"groups": {"g": ["x9"]}}, "Group 'g': There is no column 'x9'"),
        ({"target": "cat"}, "no class 'cat'"),
        ({"target": (1, 1)}, "different classes"),
        ({"output": "logodds"}, "no output 'logodds'"),
        ({"imputer": "marginl"}, "Did you mean 'marginal'"),
        ({"noise": -1}, "noise must"),
        ({"row": X[0, :3]}, "row has 3 columns"),
        ({"row": X[:2]}, "one row"),
        ({"background": X[:0]}, "background is empty"),
        ({"row": {"a": 1}, "background": pd.DataFrame({"a": [1], "b": [2]})}, "no column 'b'"),
        ({"row": ["x"], "background": [["x"]], "imputer": ip.Baseline(["z"])}, "column 'x0' like 'z'"),
        ({"model": lambda rows: np.full(len(rows), np.nan)}, "NaN"),
        ({"model": lambda rows: rng.random(len(rows))}, "differ by .* between calls"),
        ({"model": lambda rows: rows[:3]}, r"not shape \(3, 5\)"),
        ({"model": lambda rows: ["cat"] * len(rows)}, "must return numbers"),
    ],
)
def test_bad_input_names_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        ip.tabular(**{"model": lambda rows: rows[:, :2], "row": X[0], "background": X} | options)
