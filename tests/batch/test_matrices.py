"""Rows whose Shapley values are exact go straight to matrices, and must still give what `explain` does."""

import pickle

import duckdb
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.tree import DecisionTreeRegressor

import interplay as ip
from interplay.batch import exact, jobs
from tests.support import name_of

_rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "a": _rng.normal(size=300),
        "b": np.where(_rng.random(300) < 0.2, np.nan, _rng.normal(2000, 500, 300)).astype(np.float32),
        "input": _rng.integers(3, size=300),
        "job": pd.Categorical(_rng.choice(["cook", "nurse", None], 300)),
    },
    index=pd.Index([f"r{row}" for row in _rng.permutation(300)], name="id"),
)
SIGNAL = ROWS.a * (ROWS.job == "cook") + ROWS.input + ROWS.b.isna()
CLASSIFIER = LGBMClassifier(n_estimators=5, num_leaves=6, verbose=-1, n_jobs=1).fit(
    ROWS, np.digitize(SIGNAL, [0.5, 1.5])
)
NUMBERS = ROWS[["a", "input"]].assign(unused=1.0)
TREE = DecisionTreeRegressor(max_depth=3, random_state=0).fit(NUMBERS, NUMBERS.a * NUMBERS.input)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(exact, "MAX_CHUNK_ROWS", 64)


@pytest.fixture(params=["memory", "folder"])
def out(request, tmp_path):
    return tmp_path / "run" if request.param == "folder" else None


@pytest.fixture
def no_result_for_each_row(monkeypatch):
    monkeypatch.setattr(jobs, "run_together", lambda *_: pytest.fail("a row was explained by itself"))


@pytest.mark.parametrize("method", [ip.Shapley(), ip.Shapley("SII"), ip.Shapley("k-SII")], ids=name_of)
@pytest.mark.usefixtures("no_result_for_each_row")
def test_each_result_is_what_explain_gives(method, out):
    games = ip.tabular_many(CLASSIFIER, ROWS[:70], ROWS, groups={"work": ["input", "job"]})
    run = ip.explain_many(games, method, out=out, seed=2)
    expected = [ip.explain(game, method, seed=2) for game in games]
    assert list(run) == expected
    assert run.totals.to_numpy() == pytest.approx(np.array([each.player_totals() for each in expected]))
    assert run.targets == (0, 1, 2)
    pd.testing.assert_frame_equal(run.data, ROWS[:70])
    assert run.effects("work").work.tolist()[0] in {each.facts.values[2] for each in expected}


@pytest.mark.usefixtures("no_result_for_each_row")
def test_all_targets_are_what_explain_each_gives(out):
    games = ip.tabular_many(CLASSIFIER, ROWS[:70], ROWS)
    run = ip.explain_many(games, ip.Shapley("SII"), out=out, targets="all")
    assert [run[0], run[-1]] == [ip.explain_each(games[row], ip.Shapley("SII")) for row in (0, 69)]
    assert run.totals[1].equals(run.for_target("class 1").totals)
    assert run.pairs[2]["a", "job"].tolist() == run.for_target(2).pair("job", "a").tolist()
    assert run.to_shap().shape == (70, 4, 3)
    assert run.summary().groupby("target").inputs.first().tolist() == [70, 70, 70]


@pytest.mark.parametrize("method", [ip.Shapley(), ip.Shapley("k-SII")], ids=name_of)
def test_matrices_and_whole_results_are_summed_up_alike(method, out, monkeypatch):
    games = ip.tabular_many(TREE, NUMBERS[:150], NUMBERS)
    listed = ip.explain_many(list(games), method)
    explain_block = exact.explain_block
    # The second chunk falls back on a game for each row.
    monkeypatch.setattr(exact, "explain_block", lambda *given: None if given[2].first == 64 else explain_block(*given))
    run = ip.explain_many(games, method, out=out)
    assert run == listed
    assert run.totals.to_numpy() == pytest.approx(listed.totals.to_numpy())
    assert run.pairs.to_numpy() == pytest.approx(listed.pairs.to_numpy(), nan_ok=True)
    assert run.pair("a", "unused").isna().all() if method.order == 1 else (run.pair("a", "unused") == 0).all()
    ours, theirs = (each.summary().sort_values("players", ignore_index=True) for each in (run, listed))
    pd.testing.assert_frame_equal(ours, theirs)


def test_other_tools_read_the_matrices(tmp_path):
    run = ip.explain_many(ip.tabular_many(TREE, NUMBERS, NUMBERS), ip.Shapley("SII"), out=tmp_path)
    joined = duckdb.sql(
        f"SELECT id, t.a FROM '{tmp_path}/totals/*.parquet' t JOIN '{tmp_path}/data/*.parquet' d USING (input)"
    )
    assert dict(joined.fetchall()) == run.totals.a.to_dict()
    assert pd.read_parquet(tmp_path / "pairs")["a × input"].tolist() == run.pair("a", "input").tolist()
    assert pd.read_parquet(tmp_path / "results").prediction.to_numpy() == pytest.approx(TREE.predict(NUMBERS))


@pytest.mark.parametrize("method", [ip.Shapley(), ip.Harsanyi()], ids=name_of)
def test_a_pilot_run_grows(method, tmp_path):
    def run(rows):
        return ip.explain_many(ip.tabular_many(TREE, rows, NUMBERS), method, out=tmp_path, reruns=0)

    run(NUMBERS[:70])
    written = (tmp_path / "results/part-000000.parquet").stat().st_mtime_ns
    grown = run(NUMBERS[:140])
    whole = ip.explain_many(ip.tabular_many(TREE, NUMBERS[:140], NUMBERS), method, reruns=0)
    assert grown == whole
    assert grown.totals.equals(whole.totals)
    assert (tmp_path / "results/part-000000.parquet").stat().st_mtime_ns == written
    for other in NUMBERS[:70], NUMBERS[1:], NUMBERS[:140].reset_index(drop=True):
        with pytest.raises(ValueError, match="differs in its inputs"):
            run(other)


@pytest.mark.parametrize("route", ["frame", "file", "prepared"])
def test_a_run_grows_by_rows_with_other_categories(route, tmp_path):
    background = pd.DataFrame({"town": ["Ayr", "Ely", "Rye"], "size": [1.0, 2.0, 3.0]})
    rows = pd.DataFrame({"town": ["Rye", "Rye", "Ely", "Hay"], "size": [4.0, 5.0, 6.0, 7.0]})

    def model(frame):
        return frame["size"] * (frame.town == "Ely")

    def games(count, background=background):
        rows[:count].to_parquet(tmp_path / "rows.parquet")
        if route == "prepared":
            return ip.TabularModel(model, background).games(rows[:count])
        return ip.tabular_many(model, rows[:count] if route == "frame" else tmp_path / "rows.parquet", background)

    for count in 2, 3, 4, 4:
        grown = ip.explain_many(games(count), ip.Shapley(), out=tmp_path / "run")
    pd.testing.assert_frame_equal(grown.totals, ip.explain_many(games(4), ip.Shapley()).totals)
    assert grown.data.town.tolist() == rows.town.tolist()

    ip.explain_many(games(2), ip.Shapley(), out=tmp_path / "other")
    with pytest.raises(ValueError, match="differs in its settings"):
        ip.explain_many(games(4, background[:2]), ip.Shapley(), out=tmp_path / "other")


@pytest.mark.parametrize("targets", [None, [2, (0, 1)]])
@pytest.mark.parametrize("method", [ip.Shapley("SII"), ip.Harsanyi()], ids=name_of)
def test_a_run_in_memory_is_saved_and_pickled(method, targets, tmp_path):
    games = ip.tabular_many(CLASSIFIER, ROWS[:5], ROWS)
    run = ip.explain_many(games, method, targets=targets, reruns=0)
    run.save(tmp_path)
    for copy in ip.Run(tmp_path), pickle.loads(pickle.dumps(run)):
        assert copy == run
        assert copy.targets == run.targets
        pd.testing.assert_frame_equal(copy.inputs, run.inputs)
        pd.testing.assert_frame_equal(copy.pairs, run.pairs)
        assert (str(copy), copy.to_html()) == (str(run), run.to_html())
    with pytest.raises(ValueError, match="holds a run already"):
        run.save(tmp_path)
    with pytest.raises(ValueError, match="saved from memory"):
        ip.explain_many(games, method, targets=targets, out=tmp_path)
