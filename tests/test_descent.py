import numpy as np
import pytest

import interplay as ip
from experiments.descent import descend


def noisy_tables(seed, n_players=4):
    rng = np.random.default_rng(seed)
    return rng.normal(size=2**n_players) + rng.normal(0, 0.05, (4, 2**n_players))


@pytest.mark.parametrize("dense", [True, False])
def test_the_descent_nears_the_certified_optimum_from_above(dense):
    tables = noisy_tables(0)
    certificate = ip.explain(ip.Game.from_table(tables[0], tables[1:]), ip.OnManifold(), reruns=0).certificate
    found = descend(tables, 2000, rate=1e-3, dense=dense)
    assert certificate.lower_bound <= found.objective <= 1.02 * certificate.objective


@pytest.mark.parametrize("dense", [True, False])
def test_without_noise_the_effects_add_up_to_every_score(dense):
    tables = noisy_tables(1, n_players=5)
    found = descend(tables, 50, tau=0, start=noisy_tables(2, n_players=5)[0], dense=dense)
    sets = np.arange(32)
    overlaps = sets[:, None] & sets
    scores = found.and_effects @ (overlaps == sets[:, None]) + found.or_effects @ (overlaps > 0)
    assert scores == pytest.approx(tables - tables[:, :1], abs=1e-3)


def test_games_side_by_side_do_not_affect_each_other():
    games = np.array([noisy_tables(0), 10 * noisy_tables(1)])
    together = descend(games, 20)
    for position, tables in enumerate(games):
        assert together.or_effects[position] == pytest.approx(descend(tables, 20).or_effects, abs=1e-3)


def test_tables_of_another_length_are_refused():
    with pytest.raises(ValueError, match="shape"):
        descend(np.zeros((4, 6)))
