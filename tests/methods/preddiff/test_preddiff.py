"""PredDiff: effects that can be checked by hand, its guarantees under every imputer, its intervals and its options."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

import interplay as ip
from tests.support import network_tables, seeds

rng = np.random.default_rng(0)
CORRELATED = rng.normal(size=(1000, 1)) + 0.5 * rng.normal(size=(1000, 4))
IMPUTERS = ["marginal", "gaussian", "copula", "trees", "neighbours", "conditional"]


def explain_against_zeros(function, row, sets):
    return ip.explain(ip.tabular(function, row, np.zeros((1, len(row)))), ip.PredDiff(sets))


def terms_by_set(result):
    return result.terms.set_index("indices")


def test_a_product_of_two():
    within = explain_against_zeros(lambda x: x.prod(1), [2.0, 3.0], "pairs").within
    assert within.effect.tolist() == [6, 6, -6]
    assert within.shielded.tolist() == [0, 0, 6]


def test_an_or_of_two():
    assert explain_against_zeros(lambda x: x.max(1), [1.0, 1.0], "pairs").within.effect.tolist() == [0, 0, 1]


def test_a_product_of_three():
    result = explain_against_zeros(lambda x: x.prod(1), [2.0, 3.0, 5.0], [(0, 1, 2)])
    assert result.within.effect.tolist() == [30, 30, 30, -30, -30, -30, 30]
    assert "low" not in result.terms


def test_only_the_pair_that_interacts_has_a_joint_effect():
    def function(x):
        a, b, c, d = x.T
        return a**2 + 3 * b + np.sin(np.pi * c) - d**3 / 2 + 2 * np.sign(a) * np.abs(b)

    background = np.random.default_rng(1).normal(size=(200_000, 4))
    game = ip.tabular(function, [-0.7, 2.0, 0.3, 1.0], background, imputer="marginal")
    joint = terms_by_set(ip.explain(game, ip.PredDiff("pairs", draws=20_000))).query("order == 2").effect.to_dict()
    assert joint.pop((0, 1)) == pytest.approx(2 * (2 - np.sqrt(2 / np.pi)), abs=0.06)
    assert np.abs(list(joint.values())).max() < 1e-10


@given(seeds, st.integers(2, 4), st.booleans())
def test_effects_within_a_set_sum_to_its_relevance(seed, order, classifies):
    weights = np.random.default_rng(seed).normal(size=(4, 3 if classifies else 1))
    game = ip.tabular(lambda x: 3 * np.tanh(x @ weights), CORRELATED[0], CORRELATED, imputer="gaussian")
    result = ip.explain(game, ip.PredDiff([range(order)], draws=20), seed=seed)
    assert len(result.within) == 2**order - 1
    assert result.within.effect.sum() == pytest.approx(result.set_relevances.effect[0])
    assert result.within.shielded.sum() == pytest.approx(result.set_relevances.effect[0])


@pytest.mark.parametrize("factorise", [False, True])
@pytest.mark.parametrize("imputer", IMPUTERS)
def test_an_additive_regression_has_no_joint_effects(imputer, factorise):
    game = ip.tabular(
        lambda x: np.sin(x).sum(1) + x[:, 0] ** 2, CORRELATED[0], CORRELATED, imputer=imputer, batch_size=77
    )
    result = ip.explain(game, ip.PredDiff([(0, 1), (1, 2, 3)], factorise=factorise))
    assert result.terms.query("order > 1")[["effect", "low", "high"]].abs().max(axis=None) < 1e-12
    assert result.terms.query("order == 1").effect.abs().max() > 0.01


def test_four_product_classes_have_no_joint_effect_only_when_factorised():
    def model(x):
        first, second = (np.stack([1 - expit(3 * column), expit(3 * column)], 1) for column in x.T)
        return (first[:, :, None] * second[:, None, :]).reshape(-1, 4)

    game = ip.tabular(model, [1.0, 0.8], CORRELATED[:, :2], imputer="marginal")

    def share_covering_zero(factorise):
        method = ip.PredDiff("pairs", draws=400, laplace=False, factorise=factorise)
        rows = [terms_by_set(ip.explain(game, method, seed=seed)).query("order == 2") for seed in range(40)]
        return np.mean([row.low.item() <= 0 <= row.high.item() for row in rows])

    assert share_covering_zero(None) >= 0.85
    assert share_covering_zero(False) == 0


@pytest.mark.parametrize("classifies", [False, True])
def test_intervals_cover_the_truth(classifies):
    def function(x):
        return expit(x[:, 0] * x[:, 1] + x[:, 0])

    background = CORRELATED[:, :2]
    row = np.array([1.0, 0.5])

    def u(*removed):
        """The exact expected prediction with these columns replaced."""
        mean = function(np.where(np.isin([0, 1], removed), background, row)).mean()
        return np.log2(mean) if classifies else mean

    truth = {(0,): u() - u(0), (0, 1): u(0) + u(1) - u(0, 1) - u()}
    game = ip.tabular(function, row, background, imputer="marginal", returns="probabilities" if classifies else None)
    method = ip.PredDiff("pairs", laplace=False, factorise=False)
    runs = [terms_by_set(ip.explain(game, method, seed=seed)) for seed in range(200)]
    for members, value in truth.items():
        covered = [terms.low.to_dict()[members] <= value <= terms.high.to_dict()[members] for terms in runs]
        assert 0.9 <= np.mean(covered) <= 0.99


def test_the_laplace_correction():
    game = ip.tabular(lambda x: np.stack([1 - x[:, 0], x[:, 0], 0 * x[:, 0]], 1), [1.0], np.zeros((1, 1)))
    # With 7 training rows and 3 classes, a probability of 1 becomes 8/10, and one of 0 becomes 1/10.
    result = ip.explain(game, ip.PredDiff(training_size=7))
    assert result.terms.effect[0] == pytest.approx(np.log2(8 / 10) - np.log2(1 / 10))
    with pytest.raises(ValueError, match="laplace=True"):
        ip.explain(game, ip.PredDiff(laplace=False))
    game = ip.tabular(lambda x: x[:, :2], CORRELATED[0], CORRELATED, returns="logits")
    assert ip.explain(game, ip.PredDiff()).training_size == 1000


def test_calibration_finds_the_temperature_of_an_overconfident_model():
    rows = np.random.default_rng(0).normal(size=(5000, 3))
    # Adding Gumbel noise and taking the largest draws a label from softmax(rows). The model's logits are 4 times those.
    noise = np.random.default_rng(1).gumbel(size=rows.shape)
    labels = np.array(["a", "b", "c"])[(rows + noise).argmax(axis=1)]
    game = ip.tabular(lambda x: 4 * x, rows[0], rows, classes=["a", "b", "c"], imputer="marginal")
    result = ip.explain(game, ip.PredDiff(calibration=(rows, labels), laplace=False))
    assert result.temperature == pytest.approx(4, rel=0.06)
    assert 2**result.prediction == pytest.approx(softmax(4 * rows[0] / result.temperature).max())


def test_ways_to_choose_sets_and_their_cost():
    batch_sizes = []

    def model(x):
        batch_sizes.append(len(x))
        return x @ [1, 0, 30, 20]

    game = ip.tabular(model, np.full(4, 5.0), CORRELATED, imputer="marginal")
    for method, sets in (ip.PredDiff(top=2), {(2, 3)}), (ip.PredDiff(reference="x1"), {(0, 1), (1, 2), (1, 3)}):
        batch_sizes.clear()
        result = ip.explain(game, method)
        assert set(result.set_relevances.indices) == sets
        # There are 100 draws for each player and for the 3 subsets of each pair, and one call for the input itself.
        # Six probes try each column's tails, under each subset that replaces it.
        assert result.calls == 100 * (4 + 3 * len(sets)) + 1 + 6 * (4 + 4 * len(sets))
        assert result.calls == sum(batch_sizes) + 1
        assert result.calls == ip.estimate(game, method, timed=False).calls
    grouped = ip.explain(game, ip.PredDiff("pairs", groups={"both": ["x2", "x3"]}))
    assert grouped.players == ("x0", "x1", "both")
    assert grouped.terms.effect[0] == pytest.approx(250, rel=0.06)


def test_a_bare_game_has_one_draw_and_scores_no_mask_twice():
    table = network_tables(0, 4)[0]
    result = ip.explain(ip.Game.from_table(table), ip.PredDiff("pairs"))
    joint_effect = terms_by_set(result).effect.to_dict()[0, 1]
    assert joint_effect == pytest.approx(table[0b1110] + table[0b1101] - table[0b1100] - table[15])
    assert result.masks == 1 + 4 + 6


def test_the_default_is_conditional_and_says_so():
    game = ip.tabular(lambda x: x[:, 0], np.full(4, 2.0), CORRELATED)
    result = ip.explain(game, ip.PredDiff())
    assert "(conditional)" in str(result)
    assert next(iter(result.facts.imputer_errors)) in ("gaussian", "copula")
    assert result.terms.effect[0] < 0.4
    assert "(marginal)" in str(ip.explain(game))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"interactions": "all"}, "no kind of interactions 'all'"),
        ({"interactions": ["x0", "x1"]}, "list of sets"),
        ({"interactions": [("x0", "x0")]}, "2 to 12 different"),
        ({"reference": "age"}, "no player 'age'"),
        ({"groups": {"g": [0], "h": [0, 1]}}, "'g' and 'h' overlap"),
        ({"temperature": 2}, "only a score"),
    ],
)
def test_bad_options_name_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        ip.explain(ip.Game(lambda masks: pytest.fail("scored"), 3), ip.PredDiff(**options))
