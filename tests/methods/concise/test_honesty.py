"""`Concise` prints the interactions that are there, and no others."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import interplay as ip
from interplay.core.subsets import all_masks, shapley_values
from tests.support import planted_scores

# Each takes the sum as a share of its largest value.
CURVES = {
    "exponential": lambda share: 1 - np.exp(-4 * share),
    "sigmoid": lambda share: expit(10 * (share - 0.45)),
    "square root": np.sqrt,
    "clipped": lambda share: np.minimum(share, 0.55),
}


def interactions(result):
    return {key: effect for key, effect in result.listed.as_dict().items() if len(key[1]) > 1}


def saturating(curve, n, seed=0):
    weights = np.random.default_rng(seed).uniform(0.5, 1.5, n)
    return lambda masks: 8 * CURVES[curve](masks @ weights / weights.sum())


def noisy(score, deviation, seed):
    rng = np.random.default_rng(seed)
    return lambda masks: score(masks) + rng.normal(0, deviation, len(masks))


@pytest.mark.parametrize("n", [6, 9, 12, 30, 100])
@pytest.mark.parametrize("curve", CURVES)
def test_a_saturating_sum_is_one_curve_and_no_term(curve, n):
    result = ip.explain(ip.Game(saturating(curve, n), n))
    assert not interactions(result)
    assert result.fidelity > 0.98
    assert result.curve.name == ("levelling off at both ends" if curve == "sigmoid" else "diminishing returns")
    assert result.curve.effect < 0
    assert abs(result.residual) < 0.1 * (result.prediction - result.baseline)
    assert result.baseline + result.terms.effect.sum() + result.residual == pytest.approx(result.prediction)
    assert result.predict([[False] * n, [True] * n]) == pytest.approx([result.baseline, result.prediction])
    assert result.terms.kind.isin(["and", "or", "curve"]).sum() <= 10


@pytest.mark.parametrize("n", [8, 12, 40])
@pytest.mark.parametrize("size", [0.6, 3])
@pytest.mark.parametrize("curve", CURVES)
def test_terms_beside_a_curve_come_back(curve, size, n):
    terms = {("and", (0, 1)): size, ("or", (2, 3, 4)): -1.5 * size}
    bend = saturating(curve, n, seed=1)
    result = ip.explain(ip.Game(lambda masks: bend(masks) + planted_scores(terms, masks), n))
    assert interactions(result) == pytest.approx(terms, rel=0.1)
    assert result.curve is not None


@pytest.mark.parametrize("n", [8, 13, 30])
@pytest.mark.parametrize("seed", range(8))
def test_overlapping_terms_come_back_without_a_curve(seed, n):
    rng = np.random.default_rng(seed)
    sets = {tuple(sorted(rng.choice(8, rng.integers(2, 5), replace=False).tolist())) for _ in range(5)}
    terms = {(str(rng.choice(["and", "or"])), members): rng.uniform(1, 3) * rng.choice([-1, 1]) for members in sets}
    result = ip.explain(ip.Game(lambda masks: planted_scores(terms, masks), n))
    assert result.listed.as_dict() == pytest.approx(terms)
    assert result.curve is None


@pytest.mark.parametrize("budget", [100, 200, 600, None])
@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize("kind", ["and", "or"])
def test_one_term_beats_the_curve_that_could_imitate_it(kind, order, budget):
    terms = {(kind, tuple(range(order))): 1.0}
    result = ip.explain(ip.Game(lambda masks: planted_scores(terms, masks), 20), ip.Concise(budget=budget))
    assert result.listed.as_dict() == pytest.approx(terms)
    assert result.curve is None


@pytest.mark.parametrize("kind", ["and", "or"])
@pytest.mark.parametrize("seed", range(3))
def test_a_term_of_12_among_40_players_is_found(kind, seed):
    terms = {(kind, tuple(range(5, 17))): 2.0, ("and", (30,)): 1.0}
    result = ip.explain(ip.Game(lambda masks: planted_scores(terms, masks), 40), seed=seed)
    assert result.listed.as_dict() == pytest.approx(terms)
    assert (result.totals.iloc[17:30] == 0).all()


@pytest.mark.parametrize("n", [3, 5, 8, 12, 30])
def test_pure_noise_gets_no_terms_and_no_fidelity(n):
    results = [ip.explain(ip.Game(noisy(lambda masks: 0, 1, seed), n), seed=seed) for seed in range(10)]
    assert sum(len(result.terms) > 0 for result in results) <= 1
    assert abs(np.median([result.fidelity for result in results])) < (0.3 if n < 8 else 0.05)
    assert np.median([result.score_noise for result in results]) == pytest.approx(1, rel=0.3)


@pytest.mark.parametrize("n", [6, 25])
def test_intervals_cover_planted_effects_under_noise(n):
    terms = {("and", (0, 1)): 3.0, ("or", (2, 3, 4)): -4.0, ("and", (5,)): 2.0}
    covered = []
    n_wrong = 0
    for seed in range(60):
        game = ip.Game(noisy(lambda masks: planted_scores(terms, masks), 0.3, seed), n)
        found = ip.explain(game, ip.Concise(budget=600), seed=seed).terms.query("kind != 'others'")
        assert (found.low * found.high > 0).all()
        planted = [row for row in found.itertuples() if (row.kind, row.indices) in terms]
        covered += [row.low <= terms[row.kind, row.indices] <= row.high for row in planted]
        n_wrong += len(planted) < len(found)
    assert len(covered) >= 175
    assert 0.91 <= np.mean(covered) <= 0.99
    assert n_wrong <= 2


def test_scores_that_do_not_vary_have_no_fidelity():
    result = ip.explain(ip.Game(lambda masks: 1.0 * masks.all(1), 40))
    assert (result.fidelity, result.scores_vary) == (None, False)


@pytest.mark.parametrize("n", [6, 12, 30, 150])
@pytest.mark.parametrize("link", ["identity", "sigmoid", "exponential", "softmax"])
def test_an_additive_model_has_no_interaction_and_its_unread_columns_get_nothing(link, n):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, n)) + rng.normal(size=(500, 1))
    weights = rng.normal(size=(n, 3)) * 2 / n**0.5
    weights[::3] = 0
    model = {
        "identity": lambda x: np.sin(x) @ weights[:, 0],
        "sigmoid": lambda x: expit(x @ weights[:, 0]),
        "exponential": lambda x: np.exp(x @ weights[:, 0] / 2),
        "softmax": lambda x: softmax(x @ weights, 1),
    }[link]
    for row in rows[:3]:
        result = ip.explain(ip.tabular(model, row, rows), reruns=0)
        assert not interactions(result)
        assert not len(result.joint)
        assert result.curve is None or link in ("sigmoid", "exponential")
        assert not any(index % 3 == 0 for indices in result.terms.indices for index in indices)
        assert (result.totals.iloc[::3] == 0).all()
        assert (result.totals.iloc[1::3] != 0).all()


def test_a_real_interaction_of_columns_has_an_interval_over_the_whole_background():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(5000, 14))
    row = np.full(14, 2.0)
    # With independent, centred columns, the product's AND term is its value at the row.
    truth = ((row[0] - rows[:, 0]) * (row[1] - rows[:, 1])).mean()
    covered = []
    for seed in range(20):
        game = ip.tabular(lambda x: x[:, 0] * x[:, 1] + x[:, 2:].sum(1) / 4, row, rows, seed=seed)
        [term] = ip.explain(game, reruns=0, seed=seed).terms.query("order > 1").itertuples()
        assert (term.kind, term.indices) == ("and", (0, 1))
        covered.append(term.low <= truth <= term.high)
    assert np.mean(covered) >= 0.85


def test_a_player_who_matters_only_in_the_middle_is_no_dummy():
    def score(masks):
        return 2.0 * (masks[:, 0] & masks[:, 1] & ~masks[:, 2] & ~masks[:, 3]) + masks[:, 4]

    result = ip.explain(ip.Game(score, 30))
    expected = shapley_values(score(all_masks(5)))
    assert result.totals.to_numpy()[:5] == pytest.approx(expected, abs=0.05)
    assert (result.totals.iloc[5:] == 0).all()
    assert result.fidelity > 0.999


def test_without_others_there_are_terms_alone():
    result = ip.explain(ip.Game(saturating("exponential", 10), 10), ip.Concise(others=False))
    assert set(result.terms.kind) <= {"and", "or"}
    assert result.fidelity > 0.8


# Four positive columns, and then four flags. Each rule adds up on the log or the logit scale in most random trials.
RULES = {
    "price times quantity": (lambda x: x[:, 0] * x[:, 1], ("and", (0, 1))),
    "a ratio": (lambda x: x[:, 0] / x[:, 1], ("and", (0, 1))),
    "both flags": (lambda x: x[:, 4] * x[:, 5], ("and", (4, 5))),
    "half for both flags": (lambda x: 0.5 * x[:, 4] * x[:, 5], ("and", (4, 5))),
    "either flag": (lambda x: x[:, 4:6].max(1), ("or", (4, 5))),
    "any of three flags": (lambda x: x[:, 4:7].max(1), ("or", (4, 5, 6))),
    "a gate on a sigmoid": (lambda x: x[:, 4:6].max(1) * expit(x[:, :4].sum(1) - 5), ("or", (4, 5))),
}


@pytest.mark.parametrize("name", RULES)
def test_products_and_rules_are_interactions_and_no_curved_sum(name):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.lognormal(0, 0.5, (2000, 4)), rng.random((2000, 4)) < 0.5])
    model, term = RULES[name]
    for seed in range(12):
        result = ip.explain(ip.tabular(model, [2, 2, 2, 2, 1, 1, 1, 1], rows, seed=seed), seed=seed, reruns=0)
        assert term in interactions(result)


def test_a_product_of_three_columns_is_no_curve():
    rows = 1.0 * (np.random.default_rng(0).random((2000, 5)) < 0.5)
    for seed in range(8):
        result = ip.explain(ip.tabular(lambda x: x[:, :3].prod(1), np.ones(5), rows, seed=seed), reruns=0)
        assert result.curve is None
        assert ("and", (0, 1, 2)) in interactions(result)
