"""What we assume of other libraries' models, against those models' own answers."""

import lightgbm
import numpy as np
import pytest
import torch
import transformers
import xgboost
from scipy.special import expit
from sklearn import calibration, discriminant_analysis, ensemble, linear_model, neighbors, neural_network, svm
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier

import interplay as ip
from tests.support import name_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4))
NOISY = X[:, :3] + rng.normal(0, 0.5, (300, 3))
TWO, THREE, LABELS = (NOISY[:, 0] > 0).astype(int), NOISY.argmax(1), (NOISY > 0).astype(int)
NAMES = np.array(["z", "a", "m"])  # not in sorted order
LOGISTIC = linear_model.LogisticRegression()


def light(**options):
    return lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, **options)


def predictions(model, **options):
    games = list(ip.tabular_many(model, X[:20], X, **options))
    return [game.facts.target for game in games], np.array([game([True] * 4)[0] for game in games])


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (LOGISTIC, THREE),
        (FixedThresholdClassifier(LOGISTIC, threshold=0.9), TWO),
        (calibration.CalibratedClassifierCV(svm.LinearSVC()), THREE),
        (discriminant_analysis.QuadraticDiscriminantAnalysis(), THREE),
        (ensemble.AdaBoostClassifier(n_estimators=5), THREE),
        (ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=5), TWO),
        (neighbors.KNeighborsClassifier(), THREE),
        (OneVsRestClassifier(LOGISTIC), THREE),
        (light(sigmoid=2.0), TWO),
        (light(objective="ova", sigmoid=0.5), THREE),
        (light(boosting_type="rf", subsample=0.5, subsample_freq=1), THREE),
    ],
    ids=name_of,
)
def test_the_class_and_its_probability_are_the_models_own(model, labels):
    model.fit(X, NAMES[labels])
    classes, found = predictions(model, output="probability", target="predicted")
    assert classes == model.predict(X[:20]).tolist()
    places = np.searchsorted(model.classes_, classes)
    np.testing.assert_allclose(found, model.predict_proba(X[:20])[np.arange(20), places], atol=1e-6)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    "model",
    [xgboost.XGBClassifier(n_estimators=5), OneVsRestClassifier(LOGISTIC), neural_network.MLPClassifier(8, max_iter=9)],
    ids=name_of,
)
def test_labels_are_no_rivals(model, count):
    model.fit(X, LABELS[:, :count])
    np.testing.assert_allclose(expit(predictions(model, target=1)[1]), model.predict_proba(X[:20])[:, 1], atol=1e-6)


def test_labels_without_logits():
    ridge = linear_model.RidgeClassifier().fit(X, LABELS[:, :2])
    np.testing.assert_allclose(predictions(ridge, target=1)[1], ridge.decision_function(X[:20])[:, 1])
    assert ip.tabular(ridge, X[0], X).facts.probability is None
    forests = OneVsRestClassifier(ensemble.RandomForestClassifier(5)).fit(X, LABELS)
    np.testing.assert_allclose(predictions(forests, target=1)[1], forests.predict_proba(X[:20])[:, 1], atol=1e-12)


@pytest.mark.parametrize(
    "settings", [{"objective": "xentropy"}, {"application": "binary"}, {"objective": "softmax", "num_class": 2}]
)
def test_lightgbms_aliases(settings):
    booster = lightgbm.train(settings | {"verbose": -1}, lightgbm.Dataset(X, TWO), 5)
    expected = booster.predict(X[:20]).reshape(20, -1)[:, -1]
    np.testing.assert_allclose(expit(predictions(booster, target=1)[1]), expected)


SMALL = {"num_hidden_layers": 1, "hidden_size": 16, "num_attention_heads": 2, "initializer_range": 0.3}


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("bert", SMALL),
        ("roberta", SMALL),
        ("modernbert", SMALL),
        ("gpt2", SMALL),
        ("xlnet", {"d_model": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.3}),
        ("bart", {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "eos_token_id": 3, "init_std": 0.3}),
    ],
)
def test_a_masked_pair_of_texts_scores_as_the_tokenizer_and_the_model_say(kind, sizes, wordpiece):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(wordpiece), pad_token_id=0, num_labels=2, **sizes)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    game = ip.text(model, ("the film is unbelievable", "not bad"), tokenizer=wordpiece, target=1)
    inputs = wordpiece("the film is [MASK] [MASK] [MASK]", "[UNK] bad", return_tensors="pt")
    if kind in ("bart", "modernbert"):
        del inputs["token_type_ids"]
    assert game([1, 1, 1, 0, 0, 1]) == pytest.approx(model(**inputs).logits.diff().item(), abs=1e-4)
    assert game.perturbed(0)([1] * 6) != game([1] * 6)
