import tracemalloc

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from sklearn import ensemble, tree
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import interplay as ip
from interplay.adapters.tabular.trees import leaves
from interplay.core.subsets import all_masks
from tests.support import name_of

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 5)).round(1)  # tenths are not exact in float32, and often lie on a threshold
SIGNAL = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + (X[:, 3] > 0.3)
TWO, THREE = SIGNAL > 1, np.digitize(SIGNAL, [0.5, 1.5])
GAPPY = np.where(rng.random(X.shape) < 0.1, np.nan, X)
MIXED = pd.DataFrame(GAPPY[:, :3], columns=list("abc")).assign(
    kind=pd.Categorical(rng.choice(list("pqrs"), 600), list("pqrsz"))
)
MIXED.loc[::9, "kind"] = np.nan
PRICE = SIGNAL + 2 * MIXED.kind.isin(["q", "s"]) * (X[:, 0] > 0)
SMALL = {"n_estimators": 15, "random_state": 0}


def assert_routes_agree(model, rows, background, masks=None, **options):
    for place in range(len(rows)):
        fast, plain = (
            ip.tabular(model, rows[place : place + 1], background, use_leaves=use, **options) for use in (True, False)
        )
        is_whole = fast.facts.masking.split()[0] == fast.facts.masking.split()[2]
        assert fast.facts.route == "exact, " * is_whole + "from the trees' leaves"
        asked = all_masks(len(fast.players)) if masks is None else masks
        np.testing.assert_allclose(fast(asked), plain(asked), atol=1e-5, rtol=0)
    np.testing.assert_allclose(fast.perturbed(1)(asked), plain.perturbed(1)(asked), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("model", "rows", "labels", "options"),
    [
        (xgboost.XGBRegressor(**SMALL), GAPPY, SIGNAL, {}),
        (xgboost.XGBClassifier(**SMALL), GAPPY, THREE, {"target": (0, 2)}),
        (xgboost.XGBRegressor(**SMALL, objective="count:poisson"), X, THREE, {"groups": {"g": [0, 3]}}),
        (lightgbm.LGBMClassifier(**SMALL, verbose=-1), GAPPY, TWO, {}),
        (lightgbm.LGBMClassifier(**SMALL, verbose=-1), X, THREE, {}),
        (tree.DecisionTreeClassifier(random_state=0), GAPPY, THREE, {}),
        (tree.DecisionTreeRegressor(random_state=0), X, SIGNAL, {}),
        (ensemble.RandomForestClassifier(**SMALL), GAPPY, THREE, {}),
        (ensemble.ExtraTreesRegressor(**SMALL), X, SIGNAL, {}),
        (ensemble.GradientBoostingClassifier(**SMALL), X, TWO, {}),
        (ensemble.HistGradientBoostingClassifier(max_iter=15), GAPPY, TWO, {}),
        (ensemble.HistGradientBoostingRegressor(max_iter=15, loss="poisson"), X, THREE, {}),
    ],
    ids=name_of,
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_scores_equal_the_ordinary_routes(model, rows, labels, options):
    near = np.round(rng.normal(size=(2, 5)) * 20) / 20  # on the midpoints, where scikit-learn splits
    assert_routes_agree(model.fit(rows, labels), np.vstack([rows[:4], near]), rows[:60], **options)


def one_hot(final, **options):
    steps = (
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["c", "a", "b"]),
    )
    return make_pipeline(make_column_transformer(*steps, **options), final)


@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBRegressor(**SMALL, enable_categorical=True),
        lightgbm.LGBMRegressor(**SMALL, min_data_per_group=5, verbose=-1),
        ensemble.HistGradientBoostingRegressor(max_iter=15),
        one_hot(ensemble.RandomForestRegressor(**SMALL)),
        one_hot(xgboost.XGBRegressor(**SMALL), sparse_threshold=1),
    ],
    ids=range(5),
)
def test_categories_seen_missing_and_unseen(model):
    rows = MIXED[:4].copy()
    rows.loc[3, "kind"] = "z"
    assert_routes_agree(model.fit(MIXED, PRICE), rows, MIXED[:60])


def test_early_stopping():
    noisy, held_out = SIGNAL + rng.normal(size=600), [(X[400:], SIGNAL[400:])]
    boosted = xgboost.XGBRegressor(early_stopping_rounds=5).fit(X[:400], noisy[:400], eval_set=held_out, verbose=False)
    light = lightgbm.train(
        {"verbose": -1, "learning_rate": 0.5},
        lightgbm.Dataset(X[:400], noisy[:400]),
        valid_sets=[lightgbm.Dataset(*held_out[0])],
        callbacks=[lightgbm.early_stopping(5, verbose=False)],
        keep_training_booster=True,
    )
    assert boosted.best_iteration + 1 < boosted.get_booster().num_boosted_rounds()
    assert light.best_iteration < light.num_trees()
    for model in boosted, boosted.get_booster(), light:
        assert_routes_agree(model, X[:2], X[:50])


@pytest.fixture(scope="module")
def wide():
    rows = np.random.default_rng(1).normal(size=(500, 40))
    return ensemble.GradientBoostingRegressor(max_depth=5, **SMALL).fit(
        rows, np.sin(rows).sum(1) + rows[:, 0] * rows[:, 1]
    ), rows


def test_many_players_need_no_table(wide):
    model, rows = wide
    assert_routes_agree(model, rows[:1], rows[:30], masks=rng.random((1100, 40)) < 0.5)


def test_shapley_values_equal_tree_shaps(wide):
    model, rows = wide
    expected = shap.TreeExplainer(model, rows[100:180], feature_perturbation="interventional")(rows[:5])
    for e, values in zip(
        ip.explain_many(ip.tabular_many(model, rows[:5], rows[100:180]), ip.Shapley()), expected, strict=True
    ):
        np.testing.assert_allclose([*e.totals, e.baseline], [*values.values, values.base_values], atol=1e-6)


@pytest.mark.parametrize("index", ["SII", "k-SII"])
def test_pair_indices_from_the_leaves_equal_the_tables(index):
    model = lightgbm.LGBMRegressor(**SMALL, verbose=-1).fit(GAPPY, SIGNAL)
    direct, tabled = (
        ip.explain(ip.tabular(model, X[0], GAPPY[:50], use_leaves=use), ip.Shapley(index)) for use in (True, False)
    )
    assert (direct.masks, tabled.masks) == (0, 32)
    np.testing.assert_allclose(*(e.terms.sort_values("indices").effect for e in (direct, tabled)), atol=1e-9)


def test_many_rows_count_the_background_once(wide, monkeypatch):
    counted, count = [], leaves.count_tree
    monkeypatch.setattr(leaves, "count_tree", lambda *arguments: counted.append(1) or count(*arguments))
    ip.explain_many(ip.tabular_many(wide[0], wide[1][:9], wide[1]), ip.Shapley())
    assert len(counted) == wide[0].n_estimators


def test_the_whole_background_is_used_unless_told_otherwise():
    model = ensemble.GradientBoostingRegressor(**SMALL).fit(X, SIGNAL)
    e = ip.explain(ip.tabular(model, X[0], X))
    assert e.baseline == pytest.approx(model.predict(X).mean())
    assert all(words in str(e) for words in ("600 of 600 background rows", "from the trees' leaves"))
    assert_routes_agree(model, X[:1], X, imputer=ip.Marginal(25))


@pytest.mark.parametrize(
    ("model", "labels", "options", "reason"),
    [
        (xgboost.XGBClassifier(**SMALL), THREE, {"output": "log-odds"}, "no sum over the trees"),
        (xgboost.XGBRegressor(**SMALL, objective="count:poisson"), THREE, {"output": "prediction"}, "do not add up"),
        (make_pipeline(PCA(), tree.DecisionTreeRegressor(random_state=0)), SIGNAL, {}, "mixes players"),
        (xgboost.XGBRegressor(**SMALL, missing=0.0), SIGNAL, {}, "do not add up"),
        (xgboost.XGBRegressor(booster="gblinear"), SIGNAL, {}, "has no trees"),
    ],
    ids=range(5),
)
def test_what_the_leaves_cannot_give_takes_the_ordinary_route_and_says_so(model, labels, options, reason):
    model.fit(X, labels)
    e, plain = (ip.explain(ip.tabular(model, X[0], X, use_leaves=use, **options)) for use in (True, False))
    assert reason in e.facts.route
    assert e.listed == plain.listed


def test_a_deep_forest_works_in_bounded_memory():
    rows = np.random.default_rng(2).normal(size=(1500, 12))
    model = ensemble.RandomForestRegressor(100, max_features=2, random_state=0).fit(rows, np.sin(rows).sum(1))
    tracemalloc.start()
    score = ip.tabular(model, rows[0], rows)(np.ones(12, bool))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == pytest.approx(model.predict(rows[:1]))
    assert peak < 300e6


def test_dart_is_read_and_linear_leaves_are_named():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    dart = xgboost.XGBRegressor(n_estimators=5, booster="dart", rate_drop=0.5, n_jobs=1).fit(rows, rows.prod(1))
    game = ip.tabular(dart, rows[0], rows)
    assert game.facts.route == "exact, from the trees' leaves"
    assert game([[False, False]])[0] == pytest.approx(dart.predict(rows).mean(), abs=1e-5)
    linear = lightgbm.LGBMRegressor(n_estimators=2, linear_tree=True, verbose=-1, n_jobs=1).fit(rows, rows.prod(1))
    assert "linear_tree=True" in ip.tabular(linear, rows[0], rows).facts.route
