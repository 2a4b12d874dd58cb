"""The game of a loss, held to scikit-learn's losses of the model's own mean predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss
from sklearn.svm import SVC

import interplay as ip
from interplay.core.subsets import all_masks

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(60, 3)), columns=list("abc"))
TWO = np.where(ROWS.a + ROWS.b * ROWS.c > 0, "yes", "no")
THREE = np.array(["ant", "bee", "cat"])[(ROWS.a > 0).astype(int) + (ROWS.b > 0)]
MASKS = all_masks(3)


def mean_under_masks(call, row=0):
    return np.array([call(ROWS.mask(np.tile(mask, (len(ROWS), 1)), ROWS.iloc[row], axis=1)).mean(0) for mask in MASKS])


def game_of(model, label, **options):
    return ip.tabular(model, ROWS.iloc[0], ROWS, label=label, **options)


@pytest.mark.parametrize("labels", [TWO, THREE])
@pytest.mark.parametrize("use_leaves", [True, False])
def test_a_booster_has_the_log_loss_of_its_mean_margins(labels, use_leaves):
    model = GradientBoostingClassifier(n_estimators=8, random_state=0).fit(ROWS, labels)
    margins = mean_under_masks(model.decision_function).reshape(len(MASKS), -1)
    probabilities = softmax(margins if margins.shape[1] > 1 else margins * [0, 1], axis=1)
    for column, label in enumerate(model.classes_):
        game = game_of(model, label, use_leaves=use_leaves)
        assert game(MASKS) == pytest.approx(-np.log(probabilities[:, column]), abs=1e-5)
        result = ip.explain(game, ip.Shapley())
        assert result.prediction == pytest.approx(
            log_loss([label], model.predict_proba(ROWS[:1]), labels=model.classes_), abs=1e-5
        )
        assert (result.calls == 0) == use_leaves
        assert (result.facts.truth.label, result.facts.truth.predicted) == (label, model.predict(ROWS[:1])[0])


def test_a_forest_has_the_log_loss_of_its_mean_votes_and_a_floor():
    model = RandomForestClassifier(10, random_state=0).fit(ROWS, THREE)
    votes = mean_under_masks(model.predict_proba)
    assert votes.min() == 0
    for column, label in enumerate(model.classes_):
        game = game_of(model, label)
        assert game(MASKS) == pytest.approx(-np.log(votes[:, column].clip(game.facts.floor)), abs=1e-5)
        assert 0 < game.facts.floor <= 0.005


def test_probabilities_are_averaged_on_request():
    model = LogisticRegression().fit(ROWS, TWO)
    expected = -np.log(mean_under_masks(model.predict_proba)[:, 0])
    assert game_of(model, "no", output="probability")(MASKS) == pytest.approx(expected)


METHODS = [ip.Concise(), ip.Shapley(), ip.Shapley("SII"), ip.Sparsest(), ip.OnManifold(), ip.Harsanyi()]


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_every_method_explains_a_squared_error(method):
    model = LinearRegression().fit(ROWS, 2 * ROWS.a - ROWS.b)
    game = game_of(model, 1.5)
    table = (mean_under_masks(model.predict) - 1.5) ** 2
    assert game(MASKS) == pytest.approx(table)
    result = ip.explain(game, method)
    assert (result.prediction, result.facts.score) == (pytest.approx(table[-1]), "squared error")
    assert result.totals["c"] == pytest.approx(0, abs=1e-6)
    assert ip.estimate(game, method).masks >= len(MASKS)


def test_many_players_stay_within_the_budget_and_their_intervals_cover_the_background():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(3000, 18))
    weights = np.append([2.0, -1.5, 1.0], np.zeros(15))
    game = ip.loss(ip.tabular(lambda x: x @ weights, rows[0], rows), 4.0)
    n_rows = game.n_model_rows
    result = ip.explain(game)
    assert result.calls <= 100_000
    assert game.n_model_rows - n_rows <= 100_000

    means = np.where(MASKS, rows[0, :3], rows[:, :3].mean(0)) @ weights[:3]
    exact = ip.explain(ip.Game.from_table((means - 4) ** 2), ip.Shapley()).totals.to_numpy()
    sampled = ip.explain(game, ip.Shapley()).terms.set_index("players").loc[[("x0",), ("x1",), ("x2",)]]
    assert ((sampled.low <= exact) & (exact <= sampled.high) & (sampled.high - sampled.low < 5)).all()
    assert result.totals.to_numpy()[:3] == pytest.approx(exact, abs=0.1 * np.abs(exact).max())


def test_a_samples_scores_average_to_the_loss():
    game = game_of(LogisticRegression().fit(ROWS, THREE), "bee", use_leaves=False)
    assert game.block_scores(MASKS).mean(1) == pytest.approx(game(MASKS))


def judge(texts):
    return np.array([[0, 3.0 * ("good" in text) - 4.0 * ("not" in text), 1.0] for text in texts])


def test_a_text_names_the_word_that_misleads(tmp_path):
    game = ip.text(judge, "not only good", classes=["bad", "fine", "flat"], label="FINE")
    result = ip.explain(game)
    assert result.prediction == pytest.approx(-np.log(softmax([0, -1, 1])[1]))
    assert result.totals["not"] > 0 > result.totals["good"]
    heading = " ".join(str(result).split())
    assert "The model predicts flat, and the truth is fine." in heading
    assert "+ worse, − better" in heading
    result.save(tmp_path / "result.json")
    assert ip.load(tmp_path / "result.json") == result
    assert ip.explain(game, ip.PredDiff()).totals["not"] == pytest.approx(
        result.prediction + np.log(softmax([0, 3, 1])[1])
    )
    assert ip.explain(game, focus=["not", "good"]).facts.truth == result.facts.truth


def test_the_game_keeps_the_contract():
    ip.testing.check_game(lambda: ip.text(judge, "not only good", label=1))


def test_a_picture_takes_a_label():
    game = ip.image(lambda batch: batch.mean(axis=(1, 2, 3)), np.eye(4), segments=(2, 2), label=1.0)
    assert game.prediction() == pytest.approx(0.75**2)


def test_slopes_follow_the_chain_rule():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, 2))
    picture = np.random.default_rng(0).random((4, 4, 3))
    plain = ip.image(network, picture, segments=(2, 2), target=1)
    point = np.ones((1, 4))
    expected = -plain.slopes(point) / (1 + np.exp(plain.prediction()))
    assert ip.loss(plain, 1).slopes(point) == pytest.approx(expected, abs=1e-6)


def test_a_cache_serves_the_prediction_and_every_label(tmp_path):
    model = LogisticRegression().fit(ROWS, THREE)
    path = tmp_path / "scores.db"
    ip.tabular(model, ROWS.iloc[0], ROWS).cached(path)(MASKS)
    for label in model.classes_:
        game = game_of(model, label).cached(path)
        n_rows = game.n_model_rows
        assert game(MASKS) == pytest.approx(game_of(model, label)(MASKS))
        assert game.n_model_rows - n_rows < len(ROWS)  # A few rows check that the model is the same.


def test_perturbed_games_keep_their_own_label():
    plain = ip.tabular(LogisticRegression().fit(ROWS, TWO), ROWS.iloc[0], ROWS)
    log_odds = plain.perturbed(0)(MASKS)
    assert ip.loss(plain, "no").perturbed(0)(MASKS) == pytest.approx(np.logaddexp(0, log_odds))
    assert ip.loss(plain, "yes").perturbed(0)(MASKS) == pytest.approx(np.logaddexp(0, -log_odds))


def test_one_of_several_labels():
    def game(**options):
        return ip.tabular(lambda x: x.to_numpy(), ROWS.iloc[0], ROWS, returns="labels", **options)

    assert ip.loss(game(target=1), 0).prediction() == pytest.approx(np.logaddexp(0, ROWS.b[0]))
    with pytest.raises(ValueError, match="Choose one with target="):
        ip.loss(game(), 1)


@pytest.mark.parametrize(
    ("model", "labels", "label", "options", "message"),
    [
        (LogisticRegression(), TWO, "maybe", {}, "no class 'maybe'.*'no', 'yes'"),
        (LogisticRegression(), TWO, np.nan, {}, "missing"),
        (LogisticRegression(), TWO, TWO, {}, "one class or number"),
        (LogisticRegression(), THREE, "ant", {"target": ("ant", "bee")}, "contrast"),
        (SVC(), TWO, "yes", {}, "no probabilities"),
        (LinearRegression(), ROWS.a, "yes", {}, "finite number"),
        (PoissonRegressor(), ROWS.a.abs(), 1, {"output": "margin"}, "output='prediction'"),
    ],
)
def test_what_has_no_loss_is_refused(model, labels, label, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        game_of(model.fit(ROWS, labels), label, **options)


def test_preddiff_refuses_a_mean_over_samples():
    with pytest.raises(ValueError, match="Use Concise"):
        ip.explain(game_of(LogisticRegression().fit(ROWS, TWO), "no", use_leaves=False), ip.PredDiff())
