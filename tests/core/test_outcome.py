import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import SVC

import interplay as ip

ROWS = np.random.default_rng(0).normal(size=(60, 3))
LABELS = {2: np.where(ROWS[:, 0] > 0, "yes", "no"), 3: np.array(["a", "b", "c"])[ROWS.argmax(1)]}
MODELS = [LogisticRegression(), RidgeClassifier(), RandomForestClassifier(5, max_depth=3, random_state=0)]


@pytest.mark.parametrize("targets", [None, "all"])
@pytest.mark.parametrize("n_classes", LABELS)
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_run_and_a_single_result_have_the_models_own_prediction(model, n_classes, targets, tmp_path):
    model.fit(ROWS, LABELS[n_classes])
    games = ip.tabular_many(model, ROWS[:8], ROWS, target=model.classes_[0])
    ip.explain_many(games, ip.Shapley(), targets=targets, out=tmp_path / "run")
    assert (tmp_path / "run/outcomes").exists()
    for row, game, stored in zip(ROWS[:8, None], games, ip.Run(tmp_path / "run"), strict=True):
        for result in ip.explain(game, ip.Shapley()), stored[model.classes_[0]] if targets else stored:
            outcome = result.facts.outcome
            assert (outcome.predicted, outcome.n_classes) == (model.predict(row)[0], n_classes)
            assert outcome.rival == ("yes" if n_classes == 2 else None)
            if isinstance(model, RidgeClassifier):
                assert outcome.probability is outcome.target_probability is None
            else:
                [probabilities] = model.predict_proba(row)
                assert outcome.probability == pytest.approx(probabilities.max())
                assert outcome.target_probability == pytest.approx(probabilities[0])


def test_a_models_own_rule_is_never_guessed():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.95).fit(ROWS, LABELS[2])
    row = np.array([0.3, 0, 0])
    assert ip.tabular(model, row, ROWS).facts.outcome.predicted == "no"
    asked = ip.tabular(model, row, ROWS, target="predicted").facts.outcome
    assert asked.predicted == model.predict([row])[0] == "no"
    assert asked.probability < 0.5


def test_a_run_of_all_targets_follows_a_models_own_rule():
    model = SVC(kernel="linear").fit(ROWS, LABELS[3])
    run = ip.explain_many(ip.tabular_many(model, ROWS[:8], ROWS), ip.Shapley(), targets="all")
    assert [each["b"].facts.outcome.predicted for each in run] == model.predict(ROWS[:8]).tolist()


def test_every_method_keeps_the_outcome_and_it_costs_no_call(tmp_path):
    calls = []

    def model(texts):
        calls.append(len(texts))
        return softmax([[0.0, 2 * ("good" in text), "film" in text] for text in texts], axis=1)

    game = ip.text(model, "a good film", classes=["bad", "good", "flat"])
    n_calls = len(calls)
    outcome = game.facts.outcome
    assert len(calls) == n_calls
    assert (outcome.predicted, outcome.probability) == ("good", pytest.approx(softmax([0, 2, 1])[1]))
    for result in ip.explain(game, focus=2), ip.explain(game, ip.PredDiff()), ip.explain_each(game)["good"]:
        result.save(tmp_path / "r.json")
        assert ip.load(tmp_path / "r.json").facts.outcome == outcome


def test_plain_values_and_a_loss_have_none():
    assert ip.tabular(lambda rows: rows.sum(1), ROWS[0], ROWS).facts.outcome is None
    assert ip.tabular(LogisticRegression().fit(ROWS, LABELS[2]), ROWS[0], ROWS, label="no").facts.outcome is None
