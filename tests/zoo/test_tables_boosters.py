"""XGBoost, LightGBM and CatBoost against their own methods."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit, logit

import interplay as ip
from tests.support import name_of
from tests.zoo.tables import (
    COUNTS,
    FRAME,
    LABELS,
    MIXED,
    NAMED,
    NOISY,
    POSITIVE,
    REAL,
    THREE,
    TWO,
    X,
    assert_conforms,
)

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
CAT = {"iterations": 4, "depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
LIGHT = {"n_estimators": 4, "verbose": -1, "n_jobs": 1}
ON_LEAVES = "exact, from the trees' leaves"


def train(labels, **settings):
    return xgboost.train(settings, xgboost.DMatrix(X, labels), 4)


@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBRegressor(n_estimators=4, objective="reg:logistic"),
        xgboost.XGBRegressor(n_estimators=4, objective="binary:logistic"),
        lightgbm.LGBMRegressor(objective="cross_entropy", **LIGHT),
    ],
    ids=name_of,
)
def test_a_regressor_with_a_logistic_link_has_no_classes(model):
    model.fit(X, expit(REAL))
    game = assert_conforms(model, lambda d: logit(model.predict(d)), scale="margin")
    assert (game.facts.target, game.facts.route) == (None, ON_LEAVES)
    for output in "prediction", "probability":
        assert assert_conforms(model, model.predict, scale=output, output=output).facts.target is None


def test_after_early_stopping_a_booster_and_its_wrapper_each_keep_their_own_trees():
    model = xgboost.XGBRegressor(early_stopping_rounds=5, learning_rate=1)
    booster = model.fit(X[:80], REAL[:80], eval_set=[(X[80:], REAL[80:])], verbose=False).get_booster()
    assert not np.allclose(model.predict(X), booster.predict(xgboost.DMatrix(X)))
    assert assert_conforms(model, model.predict).facts.route == ON_LEAVES
    assert assert_conforms(booster, lambda d: booster.predict(xgboost.DMatrix(d))).facts.route == ON_LEAVES


@pytest.mark.parametrize(
    ("labels", "settings", "scale"),
    [
        (TWO, {"objective": "binary:logistic"}, "log-odds"),
        (TWO, {"objective": "binary:logitraw"}, "log-odds"),
        (TWO, {"objective": "binary:hinge"}, "margin"),
        (THREE, {"objective": "multi:softmax", "num_class": 3}, "margin"),
        (THREE, {"objective": "multi:softprob", "num_class": 3}, "margin"),
        (LABELS, {"objective": "binary:logistic"}, "log-odds"),
        (COUNTS, {"objective": "count:poisson"}, "margin"),
        (REAL, {"booster": "gblinear"}, "prediction"),
        (REAL, {"booster": "dart"}, "prediction"),
        (THREE, {"objective": "rank:pairwise"}, "prediction"),
    ],
    ids=range(10),
)
def test_bare_xgboost_boosters(labels, settings, scale):
    booster = train(labels, **settings)

    def margins(rows):
        return booster.predict(xgboost.DMatrix(rows), output_margin=True).reshape(len(rows), -1)

    has_several = margins(X).shape[1] > 1
    assert_conforms(booster, lambda d: margins(d)[:, -1], scale=scale, target=2 if has_several else None)
    assert_conforms(
        booster, lambda d: booster.predict(xgboost.DMatrix(d)).reshape(len(d), -1)[:, 0], score=first_column
    )


def first_column(outputs):
    return outputs.reshape(len(outputs), -1)[:, 0]


@pytest.mark.parametrize(("objective", "scale"), [("binary:logitraw", "margin"), ("binary:hinge", "margin")])
def test_wrappers_whose_predict_proba_gives_no_probabilities(objective, scale):
    model = xgboost.XGBClassifier(n_estimators=4, objective=objective).fit(X, TWO)
    assert_conforms(model, lambda d: model.predict(d, output_margin=True), scale=scale)


@pytest.mark.parametrize(
    ("model", "option"),
    [(xgboost.XGBClassifier(n_estimators=4), "output_margin"), (lightgbm.LGBMClassifier(**LIGHT), "raw_score")],
    ids=name_of,
)
def test_the_default_margin_of_three_classes_comes_from_the_leaves(model, option):
    own = model.fit(X, THREE).predict(X[-1:])[0]
    game = assert_conforms(model, lambda d: model.predict(d, **{option: True})[:, own], scale="margin")
    assert game.facts.route == ON_LEAVES
    assert game.facts.probability == pytest.approx(model.predict_proba(X[-1:]).max(), abs=1e-6)


@pytest.mark.parametrize("objective", ["cross_entropy_lambda", "gamma"])
def test_any_link_of_lightgbm_is_found(objective):
    model = lightgbm.LGBMRegressor(objective=objective, **LIGHT).fit(X, expit(REAL))
    assert_conforms(model, lambda d: model.predict(d, raw_score=True), scale="margin")
    assert_conforms(model, model.predict, output="prediction")


def test_a_custom_objective_gives_margins():
    def logistic(labels, margins):
        return expit(margins) - labels, expit(margins) * expit(-margins)

    model = lightgbm.LGBMClassifier(objective=logistic, **LIGHT).fit(X, TWO)
    assert_conforms(model, lambda d: model.predict(d, raw_score=True), scale="margin")


@pytest.mark.parametrize(
    ("base", "settings"),
    [(xgboost.XGBRegressor, {"n_estimators": 4}), (lightgbm.LGBMRegressor, LIGHT), (catboost.CatBoostRegressor, CAT)],
    ids=range(3),
)
def test_a_subclass_with_its_own_predict(base, settings):
    class Clipped(base):
        def predict(self, rows):
            return super().predict(rows).clip(0)

    model = Clipped(**settings).fit(X, REAL)
    assert assert_conforms(model, model.predict).facts.route != ON_LEAVES


def test_names_with_two_levels():
    rows = FRAME.set_axis(pd.MultiIndex.from_tuples([("price", "mean"), ("price", "max"), ("stock", "")]), axis=1)
    for model in xgboost.XGBRegressor(n_estimators=4), catboost.CatBoostRegressor(**CAT):
        model.fit(rows, REAL)
        assert_conforms(model, model.predict, rows)
        assert ip.tabular(model, rows.iloc[0, ::-1], rows.iloc[:, ::-1])([1] * 3) == pytest.approx(
            model.predict(rows[:1])
        )


def raw(model, rows):
    return catboost.CatBoost.predict(model, rows, prediction_type="RawFormulaVal").reshape(len(rows), -1)


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.parametrize(
    ("loss", "labels", "target"),
    [
        ("Logloss", np.array(["no", "yes"])[TWO], None),
        ("CrossEntropy", expit(REAL), None),
        ("MultiClass", NAMED, "z"),
        ("MultiClassOneVsAll", NAMED, "z"),
        ("MultiLogloss", LABELS, 2),
        ("MultiLogloss", LABELS[:, :2], 1),
    ],
    ids=range(6),
)
def test_catboost_classifiers(loss, labels, target, is_bare):
    settings = CAT | {"loss_function": loss}
    model = catboost.CatBoost(settings) if is_bare else catboost.CatBoostClassifier(**settings)
    model.fit(FRAME, labels)
    assert_conforms(model, lambda d: raw(model, d)[:, -1], FRAME, target=target)
    options = {"target": target, "output": "probability"}
    assert_conforms(model, lambda d: model.predict(d, prediction_type="Probability")[:, -1], FRAME, **options)


@pytest.mark.parametrize(
    ("loss", "labels", "scale"),
    [
        ("RMSE", REAL, "prediction"),
        ("Poisson", COUNTS, "margin"),
        ("Tweedie:variance_power=1.5", POSITIVE, "margin"),
        ("MultiRMSE", NOISY, "prediction"),
        ("MultiQuantile:alpha=0.1,0.9", REAL, "prediction"),
        ("RMSEWithUncertainty", REAL, "prediction"),
    ],
    ids=range(6),
)
def test_catboost_regressors(loss, labels, scale):
    model = catboost.CatBoostRegressor(loss_function=loss, **CAT).fit(X, labels)
    last = raw(model, X).shape[1] - 1

    def own(rows):
        return model.predict(rows).reshape(len(rows), -1)[:, last]

    assert_conforms(model, (lambda d: np.log(own(d))) if scale == "margin" else own, scale=scale, target=last)
    assert_conforms(model, own, output="prediction", target=last)


def test_a_catboost_ranker():
    model = catboost.CatBoostRanker(**CAT).fit(FRAME, THREE, group_id=np.arange(len(X)) // 10)
    assert_conforms(model, model.predict, FRAME, "prediction")


@pytest.mark.parametrize("dtype", [object, "category", "str"])
def test_catboost_gets_its_columns_by_name_with_their_categories(dtype):
    rows = MIXED.astype({"kind": dtype})
    model = catboost.CatBoostRegressor(cat_features=["kind"], **CAT).fit(rows, NOISY[:, 2])
    assert_conforms(model, model.predict, rows)
    shuffled = rows.assign(label=TWO).iloc[:, ::-1]
    e = ip.explain(ip.tabular(model, shuffled.iloc[0], shuffled))
    assert (e.players, e.prediction) == (("a", "b", "kind"), pytest.approx(model.predict(rows[:1])[0]))


def test_catboost_with_a_text_column():
    rows = FRAME[["a", "b"]].assign(review=np.array(["a bad dull film", "a good fine film"])[TWO])
    dictionary = [{"dictionary_id": "Word", "occurrence_lower_bound": "1"}]
    settings = CAT | {"text_features": ["review"], "dictionaries": dictionary, "feature_calcers": ["BoW"]}
    model = catboost.CatBoostClassifier(**settings).fit(rows, TWO)
    assert_conforms(model, lambda d: logit(model.predict_proba(d)[:, 1]), rows, "log-odds")


def test_a_wrapper_with_raw_logits_names_its_own_class_and_no_probability():
    model = xgboost.XGBClassifier(n_estimators=4, objective="binary:logitraw").fit(X, TWO)
    margins = model.predict(X, output_margin=True)
    row = np.flatnonzero((margins > 0) & (margins < 0.5))[0]
    facts = ip.tabular(model, X[row], X, target="predicted").facts
    assert (facts.target, facts.score, facts.probability) == (f"class {model.predict(X)[row]}", "margin", None)


@pytest.mark.parametrize("thing", [lightgbm.CVBooster(), lightgbm.Dataset(X), xgboost.DMatrix(X), catboost.Pool(X)])
def test_what_is_no_model_is_refused_by_name(thing):
    with pytest.raises(TypeError, match=f"{type(thing).__name__} is not one model"):
        ip.tabular(thing, X[0], X)


def test_a_margin_needs_a_known_link():
    model = xgboost.XGBRegressor(n_estimators=4).fit(X, REAL)
    assert_conforms(model, model.predict, scale="margin", output="margin")
    with pytest.raises(ValueError, match="No link function is known"):
        ip.tabular(lambda rows: expit(rows[:, 0]), X[0], X, output="margin")
