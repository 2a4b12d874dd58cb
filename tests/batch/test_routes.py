"""A run's rows go one way or another, and its folder, notes and estimate stay true to that."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import interplay as ip
from interplay.adapters.tabular import prepared
from interplay.adapters.tabular.trees import ensemble
from interplay.adapters.tabular.trees.nodes import UnsupportedTreesError
from interplay.api import estimate
from interplay.batch import exact, folder, resuming

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 2)), columns=["a", "b"])
TRUTH = ROWS.a * ROWS.b + ROWS.a
LINEAR = LinearRegression().fit(ROWS, TRUTH)


def unreadable(model):
    raise UnsupportedTreesError("the trees are too deep")


@pytest.mark.parametrize("is_catboost", [False, True])
def test_a_folder_that_began_by_sampling_goes_on_so(is_catboost, tmp_path, monkeypatch):
    boosted = CatBoostRegressor(5, verbose=False, thread_count=1, allow_writing_files=False)
    model = (boosted if is_catboost else RandomForestRegressor(2, random_state=0)).fit(ROWS, TRUTH)

    def run():
        return ip.explain_many(ip.tabular_many(model, ROWS[:66], ROWS), ip.Shapley(), out=tmp_path, parallel=False)

    with monkeypatch.context() as earlier:
        for module in folder, resuming:
            earlier.setattr(module, "VERSION", 2)
        earlier.setattr(ensemble, "read", unreadable)
        earlier.setattr(prepared, "is_ensemble", lambda model: not is_catboost)
        whole = run().totals
    (tmp_path / "results/part-000001.parquet").unlink()
    resumed = run()
    assert {result.facts.masking for result in resumed} == {"100 of 150 background rows (marginal)"}
    assert resumed.totals.to_numpy() == pytest.approx(whole.to_numpy())


def test_totals_on_disk_hold_a_chunk_that_went_row_by_row(tmp_path, monkeypatch):
    explain_block = exact.explain_block
    monkeypatch.setattr(exact, "MAX_CHUNK_ROWS", 64)
    monkeypatch.setattr(exact, "explain_block", lambda *given: None if given[2].first == 64 else explain_block(*given))
    run = ip.explain_many(ip.tabular_many(LINEAR, ROWS, ROWS), ip.Shapley(), out=tmp_path)
    expected = ((ROWS - ROWS.mean()) * LINEAR.coef_).to_numpy()
    assert [path.name for path in (tmp_path / "sets").iterdir()] == ["part-000001.parquet"]
    assert pd.read_parquet(tmp_path / "totals").set_index("input").to_numpy() == pytest.approx(expected)
    assert run.totals.to_numpy() == pytest.approx(expected)


def test_matrices_are_not_priced_row_by_row(monkeypatch):
    monkeypatch.delattr(estimate, "forecast")
    cost = ip.estimate(ip.tabular_many(LINEAR, ROWS, ROWS), ip.Shapley())
    assert (cost.masks, cost.calls) == (0, 0)
    assert cost.seconds is not None


def test_a_category_that_the_background_lacks_is_noted(tmp_path):
    rows = ROWS.assign(sex=pd.Categorical(np.where(ROWS.b > 0, "Male", "Female")))
    model = ip.TabularModel(lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(rows, TRUTH), rows)
    late = rows[:3].assign(sex=["Female", "female", "other"])
    expected = [
        (),
        ("The background never has 'female' in 'sex', but has 'Female'.",),
        ("The background never has 'other' in 'sex'.",),
    ]
    assert [ip.explain(model.game(row), ip.Shapley()).notes for row in late.to_dict("records")] == expected
    assert [result.notes for result in ip.explain_many(model.games(late), ip.Shapley(), out=tmp_path)] == expected
