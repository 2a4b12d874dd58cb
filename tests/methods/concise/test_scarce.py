"""`Concise` on a few dozen masks."""

import re

import numpy as np
import pytest

import interplay as ip
from interplay.core.subsets import all_masks, shapley_values, to_keys
from interplay.methods.concise.scarce.design import design
from interplay.methods.concise.scarce.surrogate import Surrogate, _Settings, _surprise
from interplay.methods.sampling.sample import Sample

MASKS = all_masks(10)
WEIGHTS = np.array([0, 0, 0.6, -0.4, 0.3, 0.2, -0.1, 0, 0.5, 0.1])


def explain(table, budget=64, seed=0, **options):
    return ip.explain(ip.Game.from_table(table), ip.Concise(budget=budget, **options), seed=seed)


def log_probabilities(is_high, seed=0):
    nuisance = (2 * MASKS - 1) @ WEIGHTS + np.random.default_rng(seed).normal(0, 0.6, len(MASKS))
    return np.where(is_high, -0.3 + 0.3 * nuisance, -10 + nuisance)


def fidelity_on(table, result):
    return 1 - np.mean((table - result.predict(MASKS)) ** 2) / table.var()


@pytest.mark.parametrize("budget", [32, 64])
@pytest.mark.parametrize(
    ("term", "is_high"),
    [
        (("or", (0, 1)), MASKS[:, :2].any(1)),
        (("and", (0, 1)), MASKS[:, :2].all(1)),
        (("and", (1,)), MASKS[:, 1]),
    ],
)
def test_planted_structure_comes_first(term, is_high, budget):
    table = log_probabilities(is_high)
    for seed in range(2):
        result = explain(table, budget, seed)
        assert next(iter(result.listed.as_dict().items())) == (term, pytest.approx(9.7, abs=2))
        assert result.masks == budget
        assert fidelity_on(table, result) > 0.95


def test_a_few_terms_come_back_exactly():
    table = 3.0 * MASKS[:, :2].all(1) - 2 * MASKS[:, 2:5].any(1) + MASKS[:, 7]
    result = explain(table)
    assert result.listed.as_dict() == pytest.approx({("and", (0, 1)): 3, ("or", (2, 3, 4)): -2, ("and", (7,)): 1})
    assert result.totals.to_numpy() == pytest.approx(shapley_values(table))
    assert result.fidelity == pytest.approx(1)


def test_a_step_from_the_empty_mask_does_not_spoil_the_rest():
    table = 0.1 * (MASKS @ WEIGHTS + MASKS[:, 0]) + np.random.default_rng(0).normal(0, 0.01, len(MASKS))
    table[0] = -20
    result = explain(table)
    assert np.std(table - result.predict(MASKS)) < 0.25 * table[1:].std()
    assert result.first_step == pytest.approx(20, abs=0.1)
    assert (result.listed.orders == 1).all()


def test_saturation_is_a_curve():
    table = -np.exp(MASKS @ -np.linspace(0.2, 0.7, 10))
    result = explain(table)
    assert result.curve.name == "diminishing returns"
    assert fidelity_on(table, result) > 0.93


def test_noise_is_not_taken_for_interactions_or_for_fidelity():
    results = [explain(np.random.default_rng(seed).normal(size=len(MASKS)), seed=seed) for seed in range(8)]
    assert sum(len(result.listed) for result in results) <= 1
    assert np.mean([result.fidelity for result in results]) < 0.05


def test_fidelity_is_near_that_of_the_table_and_says_how_it_was_measured():
    table = MASKS @ WEIGHTS + np.random.default_rng(0).normal(0, 0.25, len(MASKS))
    results = [explain(table, seed=seed) for seed in range(6)]
    assert np.mean([result.fidelity - fidelity_on(table, result) for result in results]) == pytest.approx(0, abs=0.07)
    assert "cross-validated" in results[0].notes[0]


def test_noise_between_calls_enters_the_intervals():
    rng = np.random.default_rng(0)
    n_covered = 0
    for seed in range(10):
        game = ip.Game(lambda masks: 4.0 * masks[:, :2].any(1) + rng.normal(0, 0.4, len(masks)), 10)
        result = ip.explain(game, ip.Concise(budget=64), seed=seed)
        row = result.terms.iloc[0]
        assert (row.kind, row.indices) == ("or", (0, 1))
        assert result.score_noise > 0
        assert result.totals.sum() == pytest.approx(result.prediction - result.baseline)
        n_covered += row.low < 4 < row.high
    assert n_covered >= 8


def test_the_result_holds_the_score_without_each_player(tmp_path):
    table = log_probabilities(MASKS[:, 0])
    result = explain(table, 32)
    masks = result.scored.masks(10)
    assert (masks.sum(1) == 9).sum() == 10
    assert list(result.scored.scores) == table[to_keys(masks)].tolist()
    result.save(tmp_path / "result.json")
    assert ip.load(tmp_path / "result.json") == result


@pytest.mark.parametrize("options", [{"terms": 1}, {"terms": None}, {"others": False}, {"seconds": 60}])
def test_every_option_works(options):
    table = log_probabilities(MASKS[:, :2].any(1))
    result = explain(table, **options)
    assert ("or", (0, 1)) in result.listed.as_dict()
    assert len(result.listed) <= (options.get("terms") or 100)
    assert len(result.others) == 0 or options.get("others", True)
    assert result.predict(MASKS[[0, -1]]) == pytest.approx(table[[0, -1]])


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_scale_of_the_scores_changes_nothing(scale):
    table = log_probabilities(MASKS[:, :2].any(1))
    assert explain(scale * table).fidelity == pytest.approx(explain(table).fidelity, abs=1e-3)


@pytest.mark.parametrize("table", [np.zeros(len(MASKS)), 1.0 * MASKS.all(1), 1.0 * MASKS.any(1)])
def test_scores_that_hardly_vary_leave_fidelity_undefined(table):
    result = explain(table)
    assert result.fidelities[0].is_undefined
    assert len(result.listed) == 0


@pytest.mark.parametrize("n_players", [2, 4, 5, 6, 10, 31])
@pytest.mark.parametrize("can_perturb", [False, True])
def test_a_refusal_names_a_budget_that_works(n_players, can_perturb):
    def make(seed=0):
        return ip.Game(lambda masks: np.sqrt(masks.sum(1) + masks[:, 0]), n_players, make if can_perturb else None)

    with pytest.raises(ValueError, match="too small") as refusal:
        ip.explain(make(), ip.Concise(budget=3))
    budget = int(re.search(r"at least (\d+)", str(refusal.value))[1])
    assert ip.explain(make(), ip.Concise(budget=budget)).masks <= budget


def test_the_surrogate_has_the_shapley_values_of_its_own_table():
    masks = design(10, 64, np.random.default_rng(0))
    surrogate = Surrogate(Sample(masks, log_probabilities(MASKS[:, :2].any(1))[to_keys(masks)]))
    table = surrogate.predict(MASKS)
    assert surrogate.shapley_values() == pytest.approx(shapley_values(table - table[0]), abs=1e-8)


def test_the_gradient_of_the_likelihood_is_its_slope():
    rng = np.random.default_rng(0)
    masks = design(6, 20, rng)
    scores = rng.normal(size=20)
    vector = rng.normal(0, 0.5, 10)

    def surprise(at):
        return _surprise(_Settings.from_vector(at), masks, scores, 0.1)

    slopes = [(surprise(vector + step)[0] - surprise(vector - step)[0]) / 2e-6 for step in 1e-6 * np.eye(10)]
    assert surprise(vector)[1] == pytest.approx(slopes, abs=1e-5)
