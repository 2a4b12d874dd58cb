import numpy as np
import pytest
import shapiq
from hypothesis import given
from hypothesis import strategies as st

import interplay as ip
from interplay.core.subsets import all_masks, shapley_values, to_keys
from tests.support import AND_OR_METHODS, name_of, network_tables, planted_game, seeds, shared, table_game

games = given(seeds, st.integers(2, 8))


def values(e):
    return e.terms.sort_values("indices").effect.to_numpy()


def shapley(table, **options):
    return values(ip.explain(ip.Game.from_table(table), ip.Shapley(**options)))


def random_table(seed, n):
    return np.random.default_rng(seed).normal(size=1 << n)


@games
def test_efficiency(seed, n):
    table = random_table(seed, n)
    for index in "SV", "k-SII", "STII", "FSII":
        assert shapley(table, index=index).sum() == pytest.approx(table[-1] - table[0])


@games
def test_symmetry(seed, n):
    table = random_table(seed, n)
    found = shapley(table + table[to_keys(all_masks(n)[:, [1, 0, *range(2, n)]])])
    assert found[0] == pytest.approx(found[1])


@games
def test_dummy(seed, n):
    assert shapley(np.tile(random_table(seed, n), 2))[-1] == pytest.approx(0, abs=1e-12)


@games
def test_linearity(seed, n):
    v, w = random_table(seed, n), random_table(seed + 1, n)
    np.testing.assert_allclose(shapley(v - 3 * w), shapley(v) - 3 * shapley(w), atol=1e-10)


@pytest.mark.parametrize("name", ["random", "housing_net_1", "vit9_2", "bike_forest_3"])
def test_every_index_agrees_with_shapiq(name):
    table = random_table(0, 6) if name == "random" else np.load(shared(f"games/plain/{name}.npy"))
    n = len(table).bit_length() - 1
    computer = shapiq.ExactComputer(n_players=n, game=lambda masks: table[to_keys(masks)] - table[0])
    for index in "SV", "BV", "SII", "k-SII", "STII", "FSII", "FBII":
        for order in (1,) if index.endswith("V") else (2, 3) if n < 12 else (2,):
            e, expected = ip.explain(ip.Game.from_table(table), ip.Shapley(index, order)), computer(index, order)
            np.testing.assert_allclose(
                e.terms.effect, [expected[members] for members in e.terms.indices], atol=1e-8, rtol=0
            )


@pytest.mark.parametrize("method", AND_OR_METHODS, ids=name_of)
def test_shapley_values_are_read_off_an_explanation(method):
    tables = network_tables(0, 7)
    np.testing.assert_allclose(ip.explain(table_game(tables), method).totals, shapley(tables[0]), atol=1e-12)


@pytest.mark.parametrize("budget", [100, 400, 2000])
def test_sampled_values_add_up_and_their_intervals_mostly_hold(budget):
    covered = []
    for seed in range(20):
        table = network_tables(seed, 13)[0]
        e = ip.explain(ip.Game.from_table(table), ip.Shapley(budget=budget), seed=seed)
        terms, truth = e.terms.sort_values("indices"), shapley_values(table)
        assert e.masks <= budget
        assert terms.effect.sum() == pytest.approx(table[-1] - table[0])
        covered += list((terms.low <= truth) & (truth <= terms.high))
    assert np.mean(covered) >= 0.88


@pytest.mark.parametrize("n", [25, 300])
def test_any_number_of_players(n):
    e = ip.explain(planted_game({("and", (0, 1)): 4, ("or", (2, 3, 4)): -3, ("and", (n - 1,)): 1}, n), ip.Shapley())
    np.testing.assert_allclose(values(e), [2, 2, -1, -1, -1, *[0] * (n - 6), 1], atol=0.05)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"order": 2}, "order 1 only"),
        ({"index": "SHAP"}, "no index"),
        ({"index": "FSII"}, "limit is 20"),
        ({"budget": 40}, "at least 98"),
    ],
)
def test_what_cannot_be_done_is_refused_at_once(options, cause):
    with pytest.raises(ValueError, match=cause):
        ip.explain(ip.Game(lambda masks: pytest.fail("scored"), 30), ip.Shapley(**options))
