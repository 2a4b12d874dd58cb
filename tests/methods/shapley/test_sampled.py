"""Shapley: sampled values and indices, and all intervals."""

from itertools import product

import numpy as np
import pytest

import interplay as ip
from interplay.core.subsets import all_masks, shapley_values, to_keys
from interplay.methods.sampling.design import MIDDLE_SHARE, PairStreams, spread_pairs
from interplay.methods.shapley import features, regression
from interplay.methods.shapley.indices import Index, exact_index
from tests.support import network_tables, planted_game

INDICES = [("SV", 1), ("BV", 1), *product(["SII", "k-SII", "FSII", "FBII"], [2, 3])]
PLANTED = {("and", (0, 1)): 4, ("or", (2, 3, 4)): -3, ("and", (1, 2, 5, 6)): 2, ("and", (7,)): 1}


def by_set(result):
    return dict(zip(result.listed.indices, result.listed.effects, strict=True))


def exact(table, *index):
    return by_set(ip.explain(ip.Game.from_table(table), ip.Shapley(*index)))


def covered(result, truth):
    listed = result.listed
    true = np.array([truth[members] for members in listed.indices])
    return ((np.array(listed.low) - 1e-12 <= true) & (true <= np.array(listed.high) + 1e-12)).tolist()


@pytest.mark.parametrize(("name", "order"), INDICES)
@pytest.mark.parametrize("is_odd", [True, False])
def test_features_know_their_indices(name, order, is_odd):
    index = Index(name, order)
    masks = all_masks(8)
    signs = masks.T * 2.0 - 1
    weights = np.random.default_rng(0).normal(size=8)
    kinds = [
        features.curve(signs, weights, is_odd),
        features.slopes_in_context(signs, np.arange(3), weights**2, is_odd),
    ]
    if features.BySize.suits(index):
        kinds.append(features.by_size(masks, is_odd))
    for kind, size in product(kinds, range(1, order + 1)):
        codes, expected = exact_index(kind.values, index)
        is_of_size = np.bitwise_count(codes) == size
        sets = np.nonzero(masks[codes[is_of_size]])[1].reshape(-1, size)
        found = kind.indices(index, sets, is_odd) if index.depends_on(size, is_odd) else 0
        np.testing.assert_allclose(found, expected[:, is_of_size].T, atol=1e-8)


@pytest.mark.parametrize(("name", "order"), INDICES)
def test_planted_terms_give_every_index_exactly(name, order):
    truth = exact(planted_game(PLANTED, 8)(all_masks(8)), name, order)
    result = ip.explain(planted_game(PLANTED, 30), ip.Shapley(name, order, budget=2000))
    assert result.masks <= 2000
    assert not result.is_exact
    for members, value in by_set(result).items():
        assert value == (pytest.approx(truth[members], abs=1e-4) if max(members) < 8 else 0)


@pytest.mark.parametrize(("name", "order"), [("SV", 1), ("BV", 1), ("k-SII", 2), ("FSII", 2), ("FBII", 2), ("FSII", 3)])
@pytest.mark.parametrize("budget", [150, 600])
def test_intervals_cover(name, order, budget):
    hits = []
    for seed in range(30 if order == 1 else 8):
        table = network_tables(seed, 13)[0]
        result = ip.explain(ip.Game.from_table(table), ip.Shapley(name, order, budget), seed=seed)
        hits += covered(result, exact(table, name, order))
        if name not in ("BV", "FBII"):
            assert result.residual == pytest.approx(0, abs=1e-10)
    assert 0.9 <= np.mean(hits) <= 0.995


def test_errors_are_small_and_the_defaults_totals_nearly_as_small():
    errors = []
    for seed in range(6):
        table = network_tables(seed, 14)[0]
        truth = shapley_values(table)
        results = [ip.explain(ip.Game.from_table(table), method(budget=1024)) for method in (ip.Shapley, ip.Concise)]
        errors.append([np.linalg.norm(result.totals - truth) / np.linalg.norm(truth) for result in results])
    of_shapley, of_concise = np.mean(errors, axis=0)
    assert of_shapley < 0.04
    assert of_concise < 1.4 * of_shapley


@pytest.mark.parametrize("n", [6, 14, 100])
def test_a_sum_is_exact_from_three_masks_for_each_player(n):
    weights = np.random.default_rng(0).normal(size=n)
    result = ip.explain(ip.Game(lambda masks: masks @ weights, n), ip.Shapley(budget=3 * n + 8))
    np.testing.assert_allclose(result.totals, weights, atol=1e-5)


def test_a_game_of_the_size_alone_is_shared_equally():
    result = ip.explain(ip.Game(lambda masks: np.sqrt(masks.sum(1)) + masks.all(1), 100), ip.Shapley(budget=1000))
    np.testing.assert_allclose(result.totals, 0.11, rtol=0.01)


def test_few_players_who_matter_are_found_from_fewer_pairs_than_players():
    weights = np.zeros(100)
    weights[[3, 40, 41, 77]] = 4, -3, 2, 1
    result = ip.explain(ip.Game(lambda masks: masks @ weights, 100), ip.Shapley(budget=128))
    np.testing.assert_allclose(result.totals, weights, atol=0.1)


def test_with_many_players_only_sets_that_matter_are_listed(tmp_path):
    weights = np.random.default_rng(0).uniform(0.01, 0.02, 200)

    def score(masks):
        return 3.0 * (masks[:, 17] ^ masks[:, 150]) + (masks @ weights) ** 2

    result = ip.explain(ip.Game(score, 200), ip.Shapley("k-SII", budget=3000))
    assert by_set(result)[17, 150] == pytest.approx(-6, abs=0.01)
    assert result.n_unlisted == 200 + 19_900 - len(result.terms) > 10_000
    assert f"{result.n_unlisted:,} more sets not listed" in repr(result)
    np.testing.assert_allclose(result.totals, weights * weights.sum(), atol=1e-3)
    listed_pairs = sum(2 * weights[list(members)].prod() for members in result.listed.indices if len(members) == 2)
    assert result.residual == pytest.approx(weights.sum() ** 2 - weights @ weights - listed_pairs, rel=0.05)
    assert np.isnan(result.pair_matrix(range(200))[np.tril_indices(200, -1)]).sum() == result.n_unlisted
    result.save(tmp_path / "result.json")
    assert ip.load(tmp_path / "result.json") == result


def test_features_in_blocks_give_the_same_result(monkeypatch):
    game = ip.Game.from_table(network_tables(0, 12)[0])
    whole = ip.explain(game, ip.Shapley("FSII", budget=400)).terms
    monkeypatch.setattr(regression, "_ENTRIES_PER_BLOCK", 500)
    monkeypatch.setattr(features, "_ENTRIES_PER_BLOCK", 500)
    in_blocks = ip.explain(game, ip.Shapley("FSII", budget=400)).terms
    np.testing.assert_allclose(in_blocks[["effect", "error"]], whole[["effect", "error"]], atol=1e-4)


@pytest.mark.parametrize("budget", [None, 400])
@pytest.mark.parametrize("name", ["SV", "FSII"])
def test_a_player_that_is_never_read_gets_exactly_zero(name, budget):
    table = network_tables(0, 9)[0]
    result = ip.explain(ip.Game(lambda masks: table[to_keys(masks[:, 2:])], 11), ip.Shapley(name, budget=budget))
    assert all((value == 0) == (members[0] < 2) for members, value in by_set(result).items())


@pytest.mark.parametrize("budget", [None, 120])
@pytest.mark.parametrize("name", ["SV", "k-SII"])
def test_noise_enters_the_intervals(name, budget):
    table = network_tables(0, 7)[0]
    rng = np.random.default_rng(0)
    hits = []
    for seed in range(30):
        game = ip.Game(lambda masks: table[to_keys(masks)] + 0.3 * rng.normal(size=len(masks)), 7)
        result = ip.explain(game, ip.Shapley(name, budget=budget), seed=seed)
        hits += covered(result, exact(table, name))
    assert not result.is_exact
    assert 0.9 <= np.mean(hits) <= 0.995


@pytest.mark.parametrize("name", ["SV", "k-SII"])
def test_a_table_is_exact_only_over_the_whole_background(name):
    def model(rows):
        return rows[:, 0] * rows[:, 1] + np.tanh(rows[:, 2] + rows[:, 3])

    background = np.random.default_rng(0).normal(size=(1000, 4))
    row = np.ones(4)
    truth = exact([model(np.where(mask, row, background)).mean() for mask in all_masks(4)], name)
    results = [ip.explain(ip.tabular(model, row, background, seed=seed), ip.Shapley(name)) for seed in range(25)]
    assert not results[0].is_exact
    assert np.mean([covered(result, truth) for result in results]) >= 0.9
    assert ip.explain(ip.tabular(model, row, background[:50]), ip.Shapley(name)).is_exact


@pytest.mark.parametrize("n", [4, 9, 14, 60, 300])
def test_a_larger_sample_begins_with_a_smaller_one_and_repeats_no_mask(n):
    streams = PairStreams(n, np.random.default_rng(0))
    few, many = (spread_pairs(n, min(count, 2 ** (n - 1)), MIDDLE_SHARE) for count in (100, 3000))
    few = np.minimum(few, many)
    masks = streams.take(0, many)
    in_two_parts = np.vstack([streams.take(0, few), streams.take(few, many)])
    assert len(np.unique(to_keys(masks))) == len(masks) == 2 * many.sum()
    assert np.array_equal(np.sort(to_keys(in_two_parts)), np.sort(to_keys(masks)))


def test_dummies_are_found_among_many_players():
    weights = np.random.default_rng(0).normal(size=300) * (np.arange(300) % 3 > 0)
    result = ip.explain(ip.Game(lambda masks: np.tanh(masks @ weights / 10), 300), ip.Shapley(budget=1800))
    assert result.masks <= 1800
    assert np.array_equal(result.totals == 0, weights == 0)


def test_a_column_that_matters_only_in_rare_rows_is_no_dummy():
    background = np.random.default_rng(0).normal(size=(3000, 3))
    background[:, 2] = np.arange(3000) < 6
    for seed in range(5):
        game = ip.tabular(lambda rows: rows[:, 0] * rows[:, 1] + 50 * rows[:, 2], [1, 1, 0], background, seed=seed)
        rare = ip.explain(game, ip.Shapley()).terms.sort_values("indices").iloc[2]
        assert rare.low <= -0.1 <= rare.high


def test_intervals_cover_the_pairs_that_the_sample_cannot_resolve():
    rng = np.random.default_rng(0)
    pairs = np.triu(rng.normal(size=(30, 30)), 1)
    game = ip.Game(lambda masks: ((masks @ pairs) * masks).sum(1), 30)
    terms = ip.explain(game, ip.Shapley("SII", budget=400)).terms.query("order == 2")
    truth = np.array([pairs[members] for members in terms.indices])
    assert 0.88 <= np.mean((terms.low <= truth) & (truth <= terms.high)) <= 0.995
