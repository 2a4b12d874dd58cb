"""What `Concise` promises beyond the other AND-OR methods: few terms, a kept budget, and an honest fidelity."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import interplay as ip
from benchmarks import quality
from interplay.core.subsets import all_masks, to_keys
from interplay.methods.context import RunContext
from tests.support import (
    disjoint_terms,
    effects_of,
    network_tables,
    planted_game,
    planted_scores,
    seeds,
    shared,
    table_game,
)


def r_squared(scores, implied):
    return 1 - np.mean((scores - implied) ** 2) / scores.var()


@given(seeds, st.integers(1, 12), st.booleans())
def test_limits_on_terms_and_the_figures_reported(seed, terms, others):
    table = network_tables(seed, 9)[0]
    masks = all_masks(9)
    result = ip.explain(ip.Game.from_table(table), ip.Concise(terms, others))
    assert (result.terms.kind != "others").sum() <= terms
    assert (result.terms.kind == "others").sum() <= others
    assert result.predict(masks[[0, -1]]) == pytest.approx(table[[0, -1]])
    near = (masks.sum(1) >= 6) & (masks.sum(1) < 9)
    assert result.fidelity == pytest.approx(r_squared(table, result.predict(masks)))
    assert result.near_fidelity == pytest.approx(r_squared(table[near], result.predict(masks[near])))
    assert result.churn is None


@given(seeds, st.integers(1, 10), st.booleans())
def test_fewer_terms_when_fewer_do_the_job(seed, n, others):
    terms = disjoint_terms(np.random.default_rng(seed), n, highest=n)
    assert effects_of(ip.explain(planted_game(terms, n), ip.Concise(others=others))) == pytest.approx(terms)


def test_many_small_players_share_one_row_and_are_not_imitated_by_pairs():
    terms = {("and", (i,)): 1 + i / 10 for i in range(14)} | {("or", (0, 1)): 4}
    result = ip.explain(planted_game(terms, 14), ip.Concise(terms=4))
    assert effects_of(result) == pytest.approx(terms)
    assert result.terms.set_index("kind").indices["others"] == tuple(range(11))


def test_a_real_high_order_term_survives_noise():
    terms = {("and", (0, 1, 2, 3)): 4, ("and", (4,)): 1, ("and", (5,)): -1}
    table = planted_scores(terms, all_masks(8)) + np.random.default_rng(0).normal(0, 0.2, 256)
    assert ip.explain(ip.Game.from_table(table)).terms.indices[0] == (0, 1, 2, 3)


def test_one_term_of_all_players_does_not_make_a_fit_add_up():
    table = network_tables(3, 10)[0]
    table[-1] += 2 * np.ptp(table)
    assert ip.explain(ip.Game.from_table(table)).terms.order.max() <= 6


def test_churn_counts_the_newly_salient_terms_of_a_rerun():
    before = {("and", (0,)): 10, ("and", (1,)): 5, ("and", (2, 3)): 1}
    tables = np.array([planted_scores(terms, all_masks(4)) for terms in (before, before | {("and", (2, 3)): 3})])
    assert ip.explain(table_game(tables)).churn == pytest.approx(1 / 3)
    assert ip.explain(table_game(tables), reruns=0).churn is None


def test_low_fidelity_is_said_with_what_to_try():
    result = ip.explain(ip.Game.from_table(np.random.default_rng(0).normal(size=1024)))
    assert "This explanation misses much" in str(result)
    assert "terms=None" in result.notes[0]


def test_at_least_as_faithful_as_ten_fourier_terms():
    ours, fourier = quality.against_fourier(shared("games/plain"))
    assert ours >= fourier


def test_ten_rows_leave_little_of_real_games():
    kinds = quality.plain_games(shared("games").parent)
    assert np.mean([quality.median_misfit(games) for games in kinds.values()]) <= 0.14


@pytest.mark.parametrize(("others", "fidelity"), [(True, 0.9), (False, 0.8)])
def test_faithful_and_more_stable_than_the_exact_method_on_a_real_network(others, fidelity):
    figures = quality.on_network("tv", shared("data"), rows=20, method=ip.Concise(others=others))
    assert figures.fidelity >= fidelity
    assert figures.ood_ratio <= figures.on_manifold_ood_ratio


@pytest.mark.parametrize("method", [ip.Concise(terms=20, budget=8000), ip.Concise(terms=None, budget=8000)])
@pytest.mark.parametrize("seed", range(3))
def test_twenty_terms_among_200_players_come_back_from_8000_masks(method, seed):
    terms = dict(list(disjoint_terms(np.random.default_rng(seed), 200, highest=4).items())[:20])
    result = ip.explain(planted_game(terms, 200), method)
    assert result.masks <= 8000
    assert effects_of(result) == pytest.approx(terms, abs=1e-3)
    assert result.fidelity > 0.9999


def test_a_thousand_players_stop_when_more_masks_do_not_help():
    terms = {("and", (3, 999)): 2, ("or", (10, 500, 700)): -3, ("and", (42,)): 1}
    result = ip.explain(planted_game(terms, 1000), reruns=0)
    assert effects_of(result) == pytest.approx(terms, abs=1e-3)
    assert result.masks < 10_000


@given(st.integers(1, 40), st.integers(1, 3000), st.integers(0, 2))
def test_a_budget_is_kept_or_refused_with_one_that_works(n, budget, reruns):
    batch_sizes = []

    def make(seed):
        weights = np.cos(np.arange(n) + seed % 2 / 50)

        def score(masks):
            batch_sizes.append(len(masks))
            return np.tanh(masks @ weights)

        return ip.Game(score, n, make)

    try:
        result = ip.explain(make(0), ip.Concise(budget=budget), reruns=reruns)
    except ValueError as error:
        assert not batch_sizes
        budget = int(str(error).split("at least ")[1].split()[0].strip(".,").replace(",", ""))
        result = ip.explain(make(0), ip.Concise(budget=budget), reruns=reruns)
    assert sum(batch_sizes) == result.masks <= budget
    assert result.totals.sum() == pytest.approx(result.prediction - result.baseline)


def test_sampled_fidelity_is_close_to_the_true_one():
    errors = []
    for path in sorted(shared("games/plain").glob("*.npy")):
        table = np.load(path)
        if len(table) >= 4096:
            n = len(table).bit_length() - 1
            result = ip.explain(ip.Game(lambda masks, table=table: table[to_keys(masks)], n), ip.Concise(budget=2048))
            errors.append(abs(result.fidelity - r_squared(table, result.predict(all_masks(n)))))
    assert np.median(errors) <= 0.05


@pytest.mark.parametrize("n", [8, 30], ids=["table", "sample"])
def test_a_rerun_finds_the_terms_of_a_run_and_scores_no_mask_to_judge_them(n):
    weights = np.random.default_rng(0).normal(size=n)
    game = ip.Game(lambda masks: np.tanh(masks @ weights), n)
    method = ip.Concise(budget=600)
    run_context = RunContext(seed=0)
    rerun_context = RunContext(seed=0)
    explanation = method.run(game, run_context)
    assert method.rerun_terms(game, rerun_context).listed == explanation.listed
    assert (rerun_context.n_masks < run_context.n_masks) == explanation.sampled
