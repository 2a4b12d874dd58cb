"""Shapley: the axioms, and agreement with shapiq, on whole tables."""

from itertools import product

import numpy as np
import pytest
import shapiq
from hypothesis import given
from hypothesis import strategies as st

import interplay as ip
from interplay.core.subsets import all_masks, to_keys
from tests.support import AND_OR_METHODS, name_of, network_tables, seeds, shared, table_game

for_random_games = given(seeds, st.integers(2, 8))


def effects_in_player_order(result):
    return result.terms.sort_values("indices").effect.to_numpy()


def shapley(table, **options):
    return effects_in_player_order(ip.explain(ip.Game.from_table(table), ip.Shapley(**options)))


def random_table(seed, n):
    return np.random.default_rng(seed).normal(size=1 << n)


@for_random_games
def test_efficiency(seed, n):
    table = random_table(seed, n)
    for index in "SV", "k-SII", "STII", "FSII":
        assert shapley(table, index=index).sum() == pytest.approx(table[-1] - table[0])


@for_random_games
def test_symmetry(seed, n):
    table = random_table(seed, n)
    first_two_swapped = table[to_keys(all_masks(n)[:, [1, 0, *range(2, n)]])]
    values = shapley(table + first_two_swapped)
    assert values[0] == pytest.approx(values[1])


@for_random_games
def test_dummy(seed, n):
    ignoring_last_player = np.tile(random_table(seed, n), 2)
    assert shapley(ignoring_last_player)[-1] == pytest.approx(0, abs=1e-12)


@for_random_games
def test_linearity(seed, n):
    v = random_table(seed, n)
    w = random_table(seed + 1, n)
    np.testing.assert_allclose(shapley(v - 3 * w), shapley(v) - 3 * shapley(w), atol=1e-10)


@pytest.mark.parametrize("name", ["random", "housing_net_1", "vit9_2", "bike_forest_3"])
def test_every_index_agrees_with_shapiq(name):
    table = random_table(0, 6) if name == "random" else np.load(shared(f"games/plain/{name}.npy"))
    n = len(table).bit_length() - 1
    computer = shapiq.ExactComputer(n_players=n, game=lambda masks: table[to_keys(masks)] - table[0])
    interaction_orders = (2, 3) if n < 12 else (2,)
    cases = [("SV", 1), ("BV", 1), *product(["SII", "k-SII", "STII", "FSII", "FBII"], interaction_orders)]
    for index, order in cases:
        terms = ip.explain(ip.Game.from_table(table), ip.Shapley(index, order)).terms
        expected = computer(index, order)
        np.testing.assert_allclose(terms.effect, [expected[members] for members in terms.indices], atol=1e-8, rtol=0)


@pytest.mark.parametrize("method", AND_OR_METHODS, ids=name_of)
def test_shapley_values_are_read_off_an_explanation(method):
    tables = network_tables(0, 7)
    np.testing.assert_allclose(ip.explain(table_game(tables), method).totals, shapley(tables[0]), atol=1e-12)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_totals_are_the_values_that_an_index_refines(order):
    game = ip.Game.from_table(random_table(0, 6))
    for index in "SII", "k-SII", "STII", "FSII", "FBII":
        expected = ip.explain(game, ip.Shapley("BV" if index == "FBII" else "SV")).totals
        np.testing.assert_allclose(ip.explain(game, ip.Shapley(index, order)).totals, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"order": 2}, "order 1 only"),
        ({"index": "SHAP"}, "no index"),
        ({"index": "STII"}, "limit is 20"),
        ({"index": "FSII", "order": 4}, "order above 3"),
        ({"budget": 30}, "at least 37"),
    ],
)
def test_what_cannot_be_done_is_refused_at_once(options, cause):
    with pytest.raises(ValueError, match=cause):
        ip.explain(ip.Game(lambda masks: pytest.fail("scored"), 30), ip.Shapley(**options))
