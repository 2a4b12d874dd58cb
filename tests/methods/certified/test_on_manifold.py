"""OnManifold: its noise term, its warnings, and perturbed inputs on which the model jumps."""

import numpy as np
import pytest

import interplay as ip
from interplay.core.subsets import all_masks
from interplay.methods import pruning
from tests.support import assert_same_effects, effects_of, network_tables, shared, table_game


def test_perturbed_effects_stay_on_the_result():
    tables = network_tables(0, 6)
    result = ip.explain(table_game(tables), ip.OnManifold())
    assert result.noise_bound == pytest.approx(0.02 * np.abs(tables[:, -1] - tables[:, 0]).mean())
    assert [len(frame) for frame in result.perturbed_terms] == [len(terms) for terms in result.perturbed]
    for table, terms in zip(tables[1:], result.perturbed, strict=True):
        implied_scores = table[0] + terms.sums(all_masks(6))
        assert np.abs(implied_scores - table).max() <= result.noise_bound + result.tolerance + 1e-12


def test_without_the_noise_term_the_terms_are_exact():
    tables = network_tables(0, 6)
    result = ip.explain(table_game(tables), ip.OnManifold(noise_tau=0, rest=0, top=2))
    assert np.abs(result.predict(all_masks(6)) - tables[0]).max() <= result.tolerance


def test_not_converging_warns_and_is_noted_on_the_result():
    with pytest.warns(ip.ConvergenceWarning):
        result = ip.explain(table_game(network_tables(0, 8)), ip.OnManifold(iterations=20))
    assert not result.certificate.converged
    assert result.certificate.iterations == 20
    assert "did not converge" in str(result)


def test_a_table_that_jumps_is_replaced_and_reported():
    tables = np.load(shared("games/perturbed/sentence_a.npy"))
    without_jump = ip.explain(table_game(tables[[0, 1, 3, 4]]), ip.OnManifold())
    tables[2, 700] = 36  # One score of one perturbed input jumps.
    result = ip.explain(table_game(tables), ip.OnManifold())
    assert result.listed == without_jump.listed
    assert "jumped on 1 of 4" in str(result)


def test_a_jump_is_left_out_even_with_no_table_to_replace_it():
    tables = network_tables(0, 6)
    without_jump = ip.explain(table_game(tables[:3]), ip.OnManifold(perturbations=2))
    tables[3, 21] += 0.5 * np.ptp(tables[0])  # This is a jump only in comparison with the other tables.
    result = ip.explain(table_game(tables), ip.OnManifold())
    assert result.listed == without_jump.listed
    assert "2 were used" in result.notes[0]


def test_games_without_enough_perturbations_say_so():
    with pytest.raises(ValueError, match="cannot be perturbed"):
        ip.explain(ip.Game(lambda masks: pytest.fail("scored"), 3), ip.OnManifold())
    with pytest.raises(ValueError, match="perturbations=2"):
        ip.explain(table_game(network_tables(0, 3, copies=2)), ip.OnManifold())


def test_sixteen_players_give_back_their_planted_terms():
    masks = all_masks(16)
    table = 3.0 * masks[:, :3].all(axis=1) + 2.0 * masks[:, 3:5].any(axis=1) + masks[:, 5:].sum(axis=1)
    result = ip.explain(table_game(np.outer([1, 1.01, 0.99, 1.02], table)), ip.OnManifold(gap=0.01), reruns=0)
    assert result.certificate.converged
    planted = {("and", (0, 1, 2)): 3.0, ("or", (3, 4)): 2.0} | {("and", (player,)): 1.0 for player in range(5, 16)}
    assert_same_effects(effects_of(result), planted, 0.01)


@pytest.mark.parametrize("reduce", [np.all, np.any])
@pytest.mark.parametrize(("order", "n_pairs"), [(1, 0), (2, 1), (3, 1.5), (4, 1.5), (5, 1.25), (7, 21 / 32)])
def test_no_term_makes_more_pairs_interact_than_pruning_allows_for(reduce, order, n_pairs):
    table = reduce(all_masks(8)[:, 1 : 1 + order], axis=1).astype(float)
    assert pruning._mean_interacting_pairs(table, threshold=0.1) == n_pairs <= pruning._MAX_PAIRS_PER_TERM
