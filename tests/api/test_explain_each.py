import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression

import interplay as ip
from interplay.core.subsets import all_masks
from tests.support import AND_OR_METHODS, name_of

METHODS = [*AND_OR_METHODS, ip.PredDiff("pairs"), ip.Shapley("k-SII")]
RNG = np.random.default_rng(0)
ROWS, HIDDEN, OUT = RNG.normal(size=(150, 30)), RNG.normal(size=(30, 8)) / 3, RNG.normal(size=(8, 10))
ROWS[:, 1] = ROWS[:, 1] > 0  # Half the background has the row's own value here.


class Network:
    """Ten classes. It counts the rows that it gets."""

    def __init__(self):
        self.rows = 0

    def __call__(self, x):
        self.rows += len(x)
        return np.einsum("mh,hc->mc", np.tanh(np.einsum("mn,nh->mh", x, HIDDEN[: x.shape[1]])), OUT)


def letters(texts):
    return np.array([[text.count(letter) for letter in "abcdefghij"] for text in texts], float)


GAMES = {
    "table": lambda model, **options: ip.tabular(model, ROWS[0, :4], ROWS[:, :4], **options),
    "baseline": lambda model, **options: ip.tabular(model, ROWS[0, :4], ROWS[:, :4], imputer="mean", **options),
    "text": lambda model, **options: ip.text(lambda texts: model(letters(texts)), "a bad idea fetch", **options),
    "image": lambda model, **options: ip.image(
        lambda x: model(x.reshape(len(x), -1)[:, ::3][:, :30]), ROWS[:4, :4] % 1, segments=(2, 2), **options
    ),
}


@pytest.mark.parametrize("method", METHODS, ids=name_of)
@pytest.mark.parametrize("kind", GAMES)
def test_each_result_is_that_of_explain_and_all_cost_one(kind, method):
    if kind == "text" and isinstance(method, ip.OnManifold):
        method = ip.Sparsest()
    ip.explain(GAMES[kind](one := Network(), returns="logits"), method, seed=2)
    results = ip.explain_each(GAMES[kind](each := Network(), returns="logits"), method, seed=2)
    assert list(results) == list(range(10))
    for target in 0, 7:
        assert results[target] == ip.explain(GAMES[kind](Network(), returns="logits", target=target), method, seed=2)
    if not any(result.notes for result in results.values()):  # A target on which the model jumps takes more tables.
        assert each.rows <= 1.2 * one.rows


@pytest.mark.parametrize(
    ("method", "options", "focus"),
    [
        (ip.Concise(), {}, None),
        (ip.Concise(), {"imputer": "mean"}, None),
        (ip.Concise(budget=400), {"imputer": ip.Gaussian(5)}, None),
        (ip.Harsanyi(), {}, 5),
        (ip.Shapley(), {}, None),
        (ip.PredDiff(reference=0, calibration=(ROWS, np.arange(150) % 10)), {"imputer": "marginal"}, None),
    ],
)
def test_sampled_targets_share_their_calls_too(method, options, focus):
    ip.explain(ip.tabular(one := Network(), ROWS[0], ROWS, returns="logits", **options), method, focus=focus)
    game = ip.tabular(each := Network(), ROWS[0], ROWS, returns="logits", **options)
    results = ip.explain_each(game, method, focus=focus)
    assert each.rows <= 1.02 * one.rows
    assert results.totals.shape == (focus or 30, 10)


def two_scores(seen, shift=0.0):
    def score(masks):
        seen.extend((shift, mask.tobytes()) for mask in masks)
        return np.stack([4.0 * masks[:, :2].all(1) + shift * masks[:, 0], -2.0 * masks[:, 2:].any(1)], 1)

    return ip.Game(score, 4, lambda seed: two_scores(seen, 0.01), targets=["a", "b"])


def test_a_bare_game_with_targets():
    game = two_scores(seen := [])
    results = ip.explain_each(game)
    assert results["a"].listed.as_dict() == {("and", (0, 1)): pytest.approx(4)}
    assert results["b"].listed.as_dict() == {("or", (2, 3)): pytest.approx(-2)}
    assert (results["b"].facts.target, results["b"].churn) == ("b", 0)
    assert len(seen) == 2 * (16 + 16)  # Scores of so few values are all repeated, to measure noise.
    assert ip.explain_each(game, targets=[("a", "b")])["a", "b"].prediction == 6
    assert game(all_masks(4)).shape == (16, 2)
    assert len(set(seen)) == 32


def test_targets_share_a_cache_file(tmp_path):
    first = ip.explain_each(two_scores([]).cached(tmp_path / "c.db", key="k"), targets=["a"])
    assert ip.explain_each(two_scores(seen := []).cached(tmp_path / "c.db", key="k"))["a"] == first["a"]
    assert not seen


def test_a_single_number_is_one_target():
    game = ip.tabular(lambda x: x.sum(1), ROWS[0, :3], ROWS[:, :3])
    assert dict(ip.explain_each(game)) == {"prediction": ip.explain(game)}


def test_classes_keep_their_names_and_each_takes_its_own_route():
    iris = load_iris(as_frame=True)
    rows, labels = iris.data, iris.target_names[iris.target]
    for model in LogisticRegression(max_iter=500), HistGradientBoostingClassifier(max_iter=10):
        model.fit(rows, labels)
        targets = ["virginica", ("setosa", "versicolor")]
        results = ip.explain_each(ip.tabular(model, rows[:1], rows, output="log-odds"), targets=targets)
        assert dict(results) == {
            t: ip.explain(ip.tabular(model, rows[:1], rows, target=t, output="log-odds")) for t in targets
        }
    assert results["setosa", "versicolor"].calls == 0


def test_a_regressor_with_several_outputs_needs_no_target():
    model = RandomForestRegressor(5, random_state=0).fit(ROWS[:, :3], ROWS[:, 3:6])
    game = ip.tabular(model, ROWS[0, :3], ROWS[:, :3])
    assert [e.prediction for e in ip.explain_each(game).values()] == pytest.approx(model.predict(ROWS[:1, :3])[0])
    for method in ip.Concise(), ip.PredDiff(), ip.Shapley():
        with pytest.raises(ValueError, match=r"target=.*explain_each"):
            ip.explain(game, method)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ip.explain_each(two_scores([]), targets=["c"]), "no class 'c'"),
        (lambda: ip.explain_each(two_scores([]), targets="a"), "must be a list"),
        (lambda: ip.explain_each(two_scores([]), targets=[]), "empty"),
        (lambda: ip.Game(np.sum, 2, targets=["a", "a"]), "different names"),
        (lambda: ip.explain_each(ip.Game(lambda m: m.sum(1), 2, targets=["a", "b"])), r"shape \(4, 2\)"),
        (
            lambda: ip.explain_each(ip.Game(lambda m: m, 2, lambda _: ip.Game(np.sum, 2), targets=[0, 1])),
            "same targets",
        ),
    ],
)
def test_bad_targets_name_the_cause(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call()
