"""What every AND-OR method promises."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import interplay as ip
from interplay.core.subsets import all_masks, to_keys
from tests.support import (
    AND_OR_METHODS,
    assert_same_effects,
    disjoint_terms,
    effects_of,
    interaction_share,
    name_of,
    network_tables,
    planted_game,
    seeds,
    table_game,
)

every_method = pytest.mark.parametrize("method", AND_OR_METHODS, ids=name_of)
exact_methods = pytest.mark.parametrize("method", [*AND_OR_METHODS[1:], ip.Harsanyi("or")], ids=name_of)


@every_method
@given(seeds, st.integers(1, 8))
def test_terms_add_up_to_the_prediction(method, seed, n):
    tables = network_tables(seed, n)
    result = ip.explain(table_game(tables), method)
    assert (result.baseline, result.prediction) == (tables[0, 0], tables[0, -1])
    assert result.baseline + result.terms.effect.sum() + result.residual == pytest.approx(result.prediction, abs=1e-12)
    assert not result.is_exact or abs(result.residual) <= result.noise_bound + result.tolerance + 1e-9
    assert result.totals.sum() == pytest.approx(result.prediction - result.baseline)
    assert result.terms.effect.abs().is_monotonic_decreasing
    assert (result.terms.kind[result.terms.order == 1] != "or").all()


@exact_methods
@given(seeds, st.integers(1, 8))
def test_predict_matches_every_mask(method, seed, n):
    tables = network_tables(seed, n)
    result = ip.explain(table_game(tables), method, reruns=0)
    assert np.abs(result.predict(all_masks(n)) - tables[0]).max() <= result.noise_bound + result.tolerance + 1e-12
    assert result.tolerance <= 1e-3 * np.ptp(tables[0])
    assert result.predict(all_masks(n)[-1]) == pytest.approx(result.predict(all_masks(n))[-1])


@pytest.mark.parametrize("method", AND_OR_METHODS[:3], ids=name_of)
@given(seeds, st.integers(2, 10), st.sampled_from([2, 3, 5]))
def test_planted_terms_come_back(method, seed, n, highest):
    terms = disjoint_terms(np.random.default_rng(seed), n, highest)
    result = ip.explain(planted_game(terms, n, offset=3), method, reruns=0)
    found = effects_of(result)
    largest = max(map(abs, terms.values()))
    assert all(abs(effect) <= 0.02 * largest for key, effect in found.items() if key not in terms)
    assert_same_effects(found, terms, 0.02 + 4 * result.noise_bound / largest)
    assert found.keys() >= terms.keys()


@pytest.mark.parametrize("kind", ["and", "or"])
def test_harsanyi_is_exact_for_terms_of_its_kind(kind):
    terms = {(kind, (0, 1, 2)): 2.0, (kind, (1, 3)): -1.0, ("and", (4,)): 0.5}
    assert effects_of(ip.explain(planted_game(terms, 6), ip.Harsanyi(kind))) == pytest.approx(terms)


@pytest.mark.parametrize("method", [ip.Concise(), ip.Sparsest(), ip.Harsanyi(), ip.OnManifold(tau=0)], ids=name_of)
def test_a_tied_pair_is_rewritten_as_singles(method):
    result = ip.explain(planted_game({("and", (0, 1)): 3, ("or", (0, 1)): 1}, 2, jitter=0), method)
    assert_same_effects(effects_of(result), {("and", (0, 1)): 2, ("and", (0,)): 1, ("and", (1,)): 1}, 2e-3)


@every_method
@given(seeds, st.integers(2, 12))
@settings(max_examples=12)
def test_an_additive_game_shows_no_interaction(method, seed, n):
    weights = np.random.default_rng(seed).normal(size=n)
    game = planted_game({("and", (i,)): weight for i, weight in enumerate(weights)}, n, jitter=0.05)
    assert interaction_share(ip.explain(game, method, reruns=0)) <= 0.02


@every_method
@pytest.mark.parametrize("dummy_in", ["every table", "the input's table"])
def test_a_dummy_is_in_no_term(method, dummy_in):
    tables = np.tile(network_tables(1, 6), 2)
    if dummy_in == "the input's table":
        tables[1:, 64:] *= 1.05
    result = ip.explain(table_game(tables), method)
    assert not any(6 in indices for indices in result.terms.indices)
    assert result.totals.iloc[6] == pytest.approx(0, abs=1e-12)


@every_method
@given(seeds, st.sampled_from([-1, 1e-9, -3.7, 1e12]), st.sampled_from([0, 100]))
@settings(max_examples=8)
def test_results_follow_scale_sign_shift_and_relabelling(method, seed, factor, shift):
    tables = network_tables(seed, 7)
    order = np.random.default_rng(seed).permutation(7)
    moved = factor * (tables[:, to_keys(all_masks(7)[:, np.argsort(order)])] + shift)
    expected = effects_of(ip.explain(table_game(tables), method, reruns=0))
    found = effects_of(ip.explain(table_game(moved), method, reruns=0))
    back = {
        (kind, tuple(sorted(order[list(players)].tolist()))): effect / factor
        for (kind, players), effect in found.items()
    }
    assert_same_effects(back, expected, 1e-4)


@every_method
def test_results_are_the_same_on_every_run(method):
    terms = {("and", (0, 1)): 1, ("or", (1, 2, 3)): -2, ("and", (2, 4, 5)): 1.5}
    assert ip.explain(planted_game(terms, 6, 0.05), method) == ip.explain(planted_game(terms, 6, 0.05), method)


@every_method
def test_a_constant_game_has_no_terms(method):
    result = ip.explain(table_game(np.full((5, 16), 2.5)), method)
    assert (len(result.terms), result.fidelity, result.residual, result.predict([1, 0, 0, 1])[0]) == (0, None, 0, 2.5)
    assert result.certificate is None or result.certificate.converged
    assert "does not depend" in str(result)


@every_method
def test_integer_tables_do_not_wrap(method):
    tables = np.tile(np.array([200, 0, 100, 255], np.uint8), (4, 1))
    assert ip.explain(table_game(tables), method) == ip.explain(table_game(tables.astype(float)), method)


@pytest.mark.parametrize(("method", "limit"), [(ip.OnManifold(), 16), (ip.Sparsest(), 18), (ip.Harsanyi(), 20)])
def test_too_many_players_are_refused_before_any_work(method, limit):
    with pytest.raises(ValueError, match=f"2\\^{limit + 1} masks.*limit is {limit}"):
        ip.explain(ip.Game(lambda masks: pytest.fail("scored"), limit + 1), method)


def test_harsanyi_works_at_its_limit():
    terms = {("and", (0, 7, 19)): 2.0, ("and", (3,)): -1.0}
    assert effects_of(ip.explain(planted_game(terms, 20), ip.Harsanyi(), reruns=0)) == pytest.approx(terms)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (ip.OnManifold, {"tau": -0.1}),
        (ip.OnManifold, {"noise_tau": np.nan}),
        (ip.OnManifold, {"rest": 1.5}),
        (ip.OnManifold, {"top": 5}),
        (ip.OnManifold, {"perturbations": 0}),
        (ip.Sparsest, {"gap": 0}),
        (ip.Concise, {"terms": 0}),
        (ip.Concise, {"budget": 2.5}),
        (ip.Harsanyi, {"kind": "xor"}),
    ],
)
def test_bad_options_are_named(kind, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        kind(**options)
