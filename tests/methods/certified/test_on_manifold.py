import numpy as np
import pytest

import interplay as ip
from interplay.core.subsets import all_masks
from tests.support import network_tables, shared, table_game


def test_perturbed_effects_stay_on_the_result():
    tables = network_tables(0, 6)
    e = ip.explain(table_game(tables), ip.OnManifold())
    assert e.noise_bound == pytest.approx(0.02 * np.abs(tables[:, -1] - tables[:, 0]).mean())
    assert [len(frame) for frame in e.perturbed_terms] == [len(terms) for terms in e.perturbed]
    for table, terms in zip(tables[1:], e.perturbed, strict=True):
        assert np.abs(table[0] + terms.sums(all_masks(6)) - table).max() <= e.noise_bound + e.tolerance + 1e-12


def test_without_the_noise_term_the_terms_are_exact():
    tables = network_tables(0, 6)
    e = ip.explain(table_game(tables), ip.OnManifold(noise_tau=0, rest=0, top=2))
    assert np.abs(e.predict(all_masks(6)) - tables[0]).max() <= e.tolerance


def test_not_converging_is_said():
    with pytest.warns(ip.ConvergenceWarning):
        e = ip.explain(table_game(network_tables(0, 8)), ip.OnManifold(iterations=20))
    assert not e.certificate.converged
    assert e.certificate.iterations == 20
    assert "did not converge" in str(e)


def test_a_table_that_jumps_is_replaced_and_reported():
    tables = np.load(shared("games/perturbed/sentence_a.npy"))
    calm = ip.explain(table_game(tables[[0, 1, 3, 4]]), ip.OnManifold())
    tables[2, 700] = 36
    e = ip.explain(table_game(tables), ip.OnManifold())
    assert e.listed == calm.listed
    assert "jumped on 1 of 4" in str(e)


def test_a_jump_is_left_out_even_with_no_table_to_replace_it():
    tables = network_tables(0, 6)
    calm = ip.explain(table_game(tables[:3]), ip.OnManifold(perturbations=2))
    tables[3, 21] += 0.5 * np.ptp(tables[0])
    e = ip.explain(table_game(tables), ip.OnManifold())
    assert e.listed == calm.listed
    assert "2 were used" in e.notes[0]


def test_games_without_enough_perturbations_say_so():
    with pytest.raises(ValueError, match="cannot be perturbed"):
        ip.explain(ip.Game(lambda masks: pytest.fail("scored"), 3), ip.OnManifold())
    with pytest.raises(ValueError, match="perturbations=2"):
        ip.explain(table_game(network_tables(0, 3, copies=2)), ip.OnManifold())
