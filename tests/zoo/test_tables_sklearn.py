"""scikit-learn's estimators and wrappers, and users' subclasses, against their own methods."""

import inspect

import numpy as np
import pytest
from scipy.special import logit
from sklearn import cluster, compose, ensemble, linear_model, mixture, model_selection, multioutput, svm
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils import all_estimators

import interplay as ip
from interplay.backends.estimators import make_predictor
from tests.support import interaction_share, name_of
from tests.zoo.tables import (
    COUNTS,
    FRAME,
    LABELS,
    NAMED,
    NOISY,
    POSITIVE,
    REAL,
    THREE,
    TWO,
    X,
    assert_conforms,
    centred,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning")
LOGISTIC = linear_model.LogisticRegression()
FOREST = ensemble.RandomForestClassifier(4, max_depth=3, random_state=0)
SMALL = {"n_estimators": 3, "cv": 2, "random_state": 0, "n_components": 1, "n_iter": 1, "use_legacy_attributes": False}
ONLY_LABELS = {"OutputCodeClassifier", "VotingClassifier"}


def build(kind, inner):
    """A small instance of an estimator's class. A wrapper gets `inner`."""
    parameters = inspect.signature(kind).parameters
    settings = SMALL | {"estimator": inner, "regressor": inner, "estimators": [("one", inner), ("two", inner)]}
    settings |= {"param_grid": {}, "param_distributions": {}, "steps": [("scale", StandardScaler()), ("last", inner)]}
    if kind.__name__.startswith(("HistGradient", "MLP")):
        settings["max_iter"] = 5
    if kind.__name__ == "RANSACRegressor":
        settings["min_samples"] = 10
    if kind.__name__.startswith("Halving"):
        settings["min_resources"] = 60
    return kind(**{name: value for name, value in settings.items() if name in parameters})


def zoo(inner, is_kind, skipped):
    kinds = [kind for name, kind in all_estimators() if name not in skipped and hasattr(kind, "predict")]
    models = [build(kind, inner) for kind in kinds if kind is not FrozenEstimator]
    return [model for model in models if is_kind(model)]


# The skipped ones take one column, only codes, or several targets.
CLASSIFIERS = zoo(LOGISTIC, is_classifier, ["CategoricalNB", "ClassifierChain", "MultiOutputClassifier"])
REGRESSORS = zoo(linear_model.Ridge(), is_regressor, ["IsotonicRegression"])


@pytest.mark.parametrize("labels", [np.array(["yes", "no"])[TWO], NAMED], ids=["two", "three"])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=name_of)
def test_every_classifier(model, labels):
    if "Threshold" in name_of(model) and len(set(labels)) > 2:
        return
    rows = FRAME.abs() if name_of(model) in ("MultinomialNB", "ComplementNB") else FRAME
    if name_of(model) == "RadiusNeighborsClassifier":
        model.set_params(radius=3)
    model = clone(model).fit(rows, labels.astype(object))
    if name_of(model) in ONLY_LABELS:
        with pytest.raises(ValueError, match=f"{name_of(model)} gives only labels"):
            ip.tabular(model, rows[:1], rows)
        return
    if hasattr(model, "predict_proba"):
        options = {"target": model.classes_[1], "output": "probability", "use_leaves": False}
        assert_conforms(model, lambda d: model.predict_proba(d)[:, 1], rows, **options)
    else:
        assert_conforms(
            model, lambda d: model.decision_function(d).reshape(len(d), -1)[:, -1], rows, target=model.classes_[-1]
        )
    games = ip.tabular_many(model, rows[:10], rows[:10], target="predicted", use_leaves=False)
    assert [game.facts.target for game in games] == list(model.predict(rows[:10]))


@pytest.mark.parametrize("model", REGRESSORS, ids=name_of)
def test_every_regressor(model):
    has_several = name_of(model).startswith(("Multi", "RegressorChain"))
    model.fit(FRAME, NOISY if has_several else POSITIVE)
    options = {"output": "prediction", "target": 0, "use_leaves": False}
    assert_conforms(model, lambda d: model.predict(d).reshape(len(d), -1)[:, 0], FRAME, **options)


@pytest.mark.filterwarnings("error:X .* feature names")
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: FrozenEstimator(clone(model).fit(FRAME, TWO)),
        lambda model: model_selection.TunedThresholdClassifierCV(model, cv=2, thresholds=5),
        lambda model: model_selection.GridSearchCV(make_pipeline(make_pipeline(StandardScaler()), model), {}, cv=2),
        lambda model: Pipeline([("none", "passthrough"), ("last", make_pipeline(StandardScaler(), model))]),
        lambda model: RFE(model, n_features_to_select=2),
        lambda model: SelfTrainingClassifier(model),
    ],
    ids=["frozen", "tuned", "search", "nested", "rfe", "self-training"],
)
@pytest.mark.filterwarnings("ignore:y contains no unlabeled")
def test_a_wrapper_keeps_the_scale_and_the_leaves(wrap):
    forest, linear = wrap(FOREST).fit(FRAME, TWO), wrap(LOGISTIC).fit(FRAME, TWO)
    game = assert_conforms(forest, lambda d: forest.predict_proba(d)[:, 1], FRAME, "probability")
    assert game.facts.route == "exact, from the trees' leaves"
    assert_conforms(linear, lambda d: logit(linear.predict_proba(d)[:, 1]), FRAME, "log-odds")


def test_bagged_probabilities_are_averages_whatever_the_members():
    model = ensemble.BaggingClassifier(LOGISTIC, 3, random_state=0).fit(X, TWO)
    assert_conforms(model, lambda d: model.predict_proba(d)[:, 1], scale="probability")
    assert_conforms(model.decision_function, model.decision_function, scale="margin")


def test_a_method_that_is_passed_is_not_swapped_for_an_unrelated_one():
    model = ensemble.AdaBoostClassifier(n_estimators=3).fit(X, THREE)
    assert_conforms(model, lambda d: model.decision_function(d)[:, 1], target=1)
    assert_conforms(model.predict_proba, lambda d: centred(np.log(model.predict_proba(d)))[:, 1], target=1)


def test_saturated_probabilities_do_not_make_margins_logits():
    model = linear_model.SGDClassifier(loss="modified_huber", random_state=0).fit(X * 1e3, TWO)
    assert_conforms(model, model.decision_function, X * 1e3, "margin", atol=1e-3)


def test_naive_bayes_gives_no_margin_to_a_column_that_moves_all_classes_alike():
    model = GaussianNB().fit(X, THREE)
    assert_conforms(model, lambda d: centred(model.predict_joint_log_proba(d))[:, 1], target=1)


@pytest.mark.parametrize(
    "model",
    [multioutput.MultiOutputClassifier(LOGISTIC), multioutput.ClassifierChain(LOGISTIC), FOREST],
    ids=name_of,
)
def test_several_binary_outputs_are_labels(model):
    model = clone(model).fit(X, LABELS)

    def last_label(rows):
        probabilities = model.predict_proba(rows)
        return probabilities[2][:, 1] if isinstance(probabilities, list) else probabilities[:, 2]

    assert_conforms(model, last_label, target=2, output="probability")
    assert ip.tabular(model, X[0], X).facts.score == ("probability" if "Forest" in name_of(model) else "log-odds")


def test_several_outputs_of_many_classes_are_refused():
    model = clone(FOREST).fit(X, np.c_[TWO, THREE])
    with pytest.raises(ValueError, match="RandomForestClassifier has several outputs"):
        ip.tabular(model, X[0], X)
    assert_conforms(model, lambda d: model.predict_proba(d)[1][:, 2], score=lambda out: out[1][:, 2])


def test_a_transformed_target_is_read_before_its_inverse_on_request():
    model = compose.TransformedTargetRegressor(linear_model.Ridge(), func=np.log, inverse_func=np.exp).fit(X, POSITIVE)
    assert_conforms(model, model.predict, scale="prediction")
    assert_conforms(model, lambda d: np.log(model.predict(d)), output="margin")


@pytest.mark.parametrize("n_clusters", [2, 3])
def test_k_means_is_read_by_squared_distances_toward_the_rows_own_cluster(n_clusters):
    model = make_pipeline(StandardScaler(), cluster.KMeans(n_clusters, random_state=0)).fit(FRAME)
    own = model.predict(FRAME[-1:])[0]
    factor = 2 if n_clusters == 2 else 1  # Two scores are read as their difference.
    game = assert_conforms(model, lambda d: factor * centred(-(model.transform(d) ** 2))[:, own], FRAME, "margin")
    assert game.facts.target == f"cluster {own}"
    assert interaction_share(ip.explain(game)) == 0
    games = ip.tabular_many(model, FRAME[:9], FRAME)
    assert [game.facts.target for game in games] == [f"cluster {label}" for label in model.predict(FRAME[:9])]


@pytest.mark.parametrize(
    "model",
    [cluster.Birch(), cluster.BisectingKMeans(4), cluster.MeanShift(bandwidth=1.5), cluster.AffinityPropagation()],
    ids=name_of,
)
def test_other_clusterers_are_read_by_membership(model):
    own = model.fit(X[:60]).predict(X[-1:])[0]
    assert_conforms(model, lambda d: model.predict(d) == own)


@pytest.mark.parametrize("kind", [mixture.GaussianMixture, mixture.BayesianGaussianMixture])
def test_mixtures(kind):
    model = kind(n_components=3, random_state=0).fit(FRAME)
    own = model.predict(FRAME[-1:])[0]
    assert_conforms(model, lambda d: centred(np.log(model.predict_proba(d)))[:, own], FRAME, "margin")
    assert_conforms(model.score_samples, model.score_samples, FRAME, "prediction")


@pytest.mark.parametrize(
    "model",
    [ensemble.IsolationForest(n_estimators=5), svm.OneClassSVM(), LocalOutlierFactor(novelty=True)],
    ids=name_of,
)
def test_outlier_detectors(model):
    model = make_pipeline(StandardScaler(), model).fit(X)
    assert assert_conforms(model, model.decision_function, scale="margin").facts.target is None


@pytest.mark.parametrize("model", [cluster.DBSCAN(), LocalOutlierFactor(), StandardScaler()], ids=name_of)
def test_a_model_that_cannot_take_new_rows_is_refused_by_name(model):
    with pytest.raises((TypeError, ValueError), match=name_of(model)):
        ip.tabular(model.fit(X), X[0], X)


def is_rare(rows):
    """True of only one masked row, which no check on a sample need meet."""
    rows = np.asarray(rows)
    return (rows[:, 0] == X[-1, 0]) & (rows[:, 1] == X[3, 1]) & (rows[:, 2] == X[-1, 2])


class WithRule:
    def predict_proba(self, rows):
        return np.where(is_rare(rows)[:, None], [0.99, 0.01], super().predict_proba(rows))


class WithCap:
    def predict(self, rows):
        return np.where(is_rare(rows), 0, super().predict(rows))


@pytest.mark.parametrize(
    ("base", "arguments"),
    [
        (linear_model.LogisticRegression, ()),
        (ensemble.GradientBoostingClassifier, ()),
        (GaussianNB, ()),
        (Pipeline, ([("scale", StandardScaler()), ("last", LOGISTIC)],)),
        (model_selection.GridSearchCV, (LOGISTIC, {})),
    ],
    ids=range(5),
)
def test_an_overridden_predict_proba_is_what_is_explained(base, arguments):
    model = type(base.__name__, (WithRule, base), {})(*arguments).fit(X, TWO)
    assert_conforms(model, lambda d: logit(model.predict_proba(d)[:, 1]), scale="log-odds")


@pytest.mark.parametrize("base", [linear_model.PoissonRegressor, ensemble.GradientBoostingRegressor])
def test_an_overridden_predict_is_what_is_explained(base):
    model = type(base.__name__, (WithCap, base), {})().fit(X, COUNTS)
    assert_conforms(model, model.predict, scale="prediction")


def test_an_override_has_no_margin_before_the_link():
    model = type("Capped", (WithCap, linear_model.PoissonRegressor), {})().fit(X, COUNTS)
    with pytest.raises(ValueError, match=r"Capped\.predict is not its library's link"):
        ip.tabular(model, X[0], X, output="margin")


def test_a_call_that_does_not_reproduce_the_probabilities_gives_way():
    class Sharpened(ensemble.HistGradientBoostingClassifier):
        def decision_function(self, rows):
            return 2 * super().decision_function(rows)

    model = Sharpened(max_iter=5).fit(X, TWO)
    assert_conforms(model, lambda d: logit(model.predict_proba(d)[:, 1]), output="log-odds")


def test_score_gets_the_models_own_outputs():
    linear, poisson = clone(LOGISTIC).fit(X, TWO), linear_model.PoissonRegressor().fit(X, COUNTS)
    assert_conforms(linear, lambda d: linear.predict_proba(d)[:, 0] ** 2, score=lambda out: out[:, 0] ** 2)
    assert_conforms(linear.decision_function, lambda d: linear.decision_function(d) ** 2, score=np.square)
    assert_conforms(linear.predict, lambda d: linear.predict(d) == 0, score=lambda out: out == 0)
    assert_conforms(poisson, lambda d: poisson.predict(d) ** 2, scale="prediction", score=np.square)
    options = {"score": lambda out: out[:, 1], "returns": "probabilities"}
    assert_conforms(linear, linear.decision_function, scale="log-odds", **options)


def test_returns_is_about_the_models_own_outputs():
    linear = clone(LOGISTIC).fit(X, TWO)
    assert_conforms(linear, linear.decision_function, returns="probabilities")
    with pytest.raises(ValueError, match="returns='logits' cannot apply"):
        ip.tabular(clone(FOREST).fit(X, TWO), X[0], X, returns="logits")


def test_one_row_that_the_model_refuses_does_not_stop_the_others():
    model = clone(LOGISTIC).fit(X, TWO)
    games = iter(ip.tabular_many(model, np.vstack([X[0], [np.nan, 0, 0]]), X))
    assert next(games)([True] * 3) == pytest.approx(model.decision_function(X[:1]))


def test_a_pipeline_for_texts():
    texts = ["good film", "bad film", "good", "very bad"]
    model = make_pipeline(CountVectorizer(), clone(LOGISTIC)).fit(texts, ["up", "down", "up", "down"])
    predictor = make_predictor(model, texts[:1], None)
    assert (predictor.returns, list(predictor.classes)) == ("logits", ["down", "up"])
    np.testing.assert_allclose(predictor(texts), model.decision_function(texts))


def test_leaves_give_way_where_a_large_offset_would_hide_their_error():
    class Nudged(ensemble.GradientBoostingRegressor):
        def _raw_predict(self, rows):
            return super()._raw_predict(rows) + rows[:, [2]]

    Nudged.__name__ = "GradientBoostingRegressor"
    model = Nudged(n_estimators=5).fit(X, REAL + 1e7)
    assert "not its leaves" in assert_conforms(model, model.predict).facts.route


def test_the_exponential_loss_has_log_odds():
    model = ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=5).fit(X, TWO)
    game = assert_conforms(model, lambda d: logit(model.predict_proba(d)[:, 1]), scale="log-odds")
    assert "not its leaves" not in ip.explain(game).facts.route
