"""The work that `Concise` leaves out does not change what it finds."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

import interplay as ip
from interplay.core.subsets import all_masks, has_influence, influences
from interplay.methods.concise import method
from interplay.methods.concise.short.rank import min_interactions


@pytest.mark.parametrize("n_players", [1, 2, 3, 7, 14])
@pytest.mark.parametrize("n_terms", [0, 1, 4, 10])
def test_the_rank_never_asks_for_more_interactions_than_were_planted(n_players, n_terms):
    rng = np.random.default_rng(n_terms)
    masks = all_masks(n_players)
    table = 5 + masks @ rng.normal(size=n_players)
    for _ in range(n_terms):
        members = rng.permutation(n_players)[: rng.integers(2, 6)]
        table += rng.normal() * rng.choice([np.any, np.all])(masks[:, members], axis=1)
    assert min_interactions(table.astype(np.float32).astype(float)) <= n_terms


def test_the_rank_rules_out_a_short_exact_fit_of_noise():
    assert min_interactions(np.random.default_rng(0).normal(size=2**10)) > 10


def test_a_player_that_matters_under_one_mask_has_influence():
    table = (all_masks(6)[:, :5] == [True, False, True, False, True]).all(1) * 1.0
    assert has_influence(table).tolist() == (influences(table) > 0).tolist() == [True] * 5 + [False]


@pytest.fixture(scope="module")
def trees():
    rows, values = load_diabetes(return_X_y=True)
    return GradientBoostingRegressor(n_estimators=50, random_state=0).fit(rows, values), rows


def test_churn_on_leaves_is_about_that_of_fits_from_scratch(trees, monkeypatch):
    model, rows = trees
    games = list(ip.tabular_many(model, rows[:30], rows))
    quick = np.array([ip.explain(game).churn for game in games])
    monkeypatch.setattr(ip.Concise, "rerun_for_churn", ip.Concise.rerun_terms)
    from_scratch = np.array([ip.explain(game).churn for game in games])
    assert from_scratch.mean() > 0.02
    assert np.abs(quick - from_scratch).mean() < 0.01


def test_a_rerun_with_the_same_table_is_not_fitted_again(trees, monkeypatch):
    model, rows = trees
    fits = []
    short_fit = method.short_fit
    monkeypatch.setattr(method, "short_fit", lambda *args, **options: fits.append(1) or short_fit(*args, **options))
    assert ip.explain(ip.tabular(model, rows[0], rows, noise=1e-9)).churn == 0
    assert len(fits) == 1


def test_under_a_time_limit_all_loops_are_loaded_before_the_first_mask():
    script = """
import sys, numpy as np, interplay as ip
def n_loaded():
    modules = [module for name, module in sys.modules.items() if ".short.compiled." in name]
    return sum(len(getattr(value, "signatures", ())) for module in modules for value in vars(module).values())
loaded = []
def score(masks):
    loaded.append(n_loaded())
    return np.tanh(masks.sum(1) - 10) + masks[:, :3].all(1)
ip.explain(ip.Game(score, 20), ip.Concise(budget=600, seconds=100))
assert loaded[0] == n_loaded() > 0, (loaded, n_loaded())
"""
    subprocess.run([sys.executable, "-c", script], check=True)
