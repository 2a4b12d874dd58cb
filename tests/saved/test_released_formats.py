"""Caches and run folders of every released format still answer, and nothing in them is paid for again."""

import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import interplay as ip
from interplay.core.cache import format_1 as cache_format_1
from tests.saved.cases import CACHES, RUNS, Models, tree_games
from tests.support import SAVED

each_format = pytest.mark.parametrize("folder", sorted(SAVED.glob("format_*")), ids=lambda path: path.name)


@pytest.mark.parametrize("folder", [SAVED / "format_1", SAVED / "format_2"], ids=lambda path: path.name)
@pytest.mark.parametrize("name", CACHES)
def test_a_released_cache_answers(folder, name, tmp_path):
    make_game, key, methods = CACHES[name]
    path = shutil.copy(folder / f"{name}_cache.db", tmp_path)
    for method in methods:
        game = make_game(models := Models()).cached(path, key)
        models.rows = 0
        result = ip.explain(game, method)
        assert models.rows == 0
        assert result.totals.to_numpy() == pytest.approx(ip.explain(make_game(Models()), method).totals.to_numpy())


@each_format
@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_goes_on(folder, name, tmp_path):
    out = shutil.copytree(folder / f"{name}_run", tmp_path / "run")
    saved = list(ip.Run(out))
    (out / "results/part-000001.parquet").unlink()
    written = (out / "results/part-000000.parquet").stat().st_mtime_ns
    run = ip.explain_many(RUNS[name](Models()), ip.Shapley(), out=out)
    assert [result.prediction for result in run] == pytest.approx([result.prediction for result in saved])
    assert (out / "results/part-000000.parquet").stat().st_mtime_ns == written


@pytest.mark.parametrize("folder", sorted(SAVED.glob("format_*/tree_run")), ids=lambda path: path.parent.name)
def test_a_released_run_of_a_tree_opens_whole_and_goes_on(folder, tmp_path):
    fresh = ip.explain_many(tree_games(), ip.Shapley("k-SII"))
    out = shutil.copytree(folder, tmp_path / "run")
    opened = ip.Run(out)
    assert [result.prediction for result in opened] == pytest.approx(fresh.inputs.prediction.tolist())
    assert [result.facts.values for result in opened] == [result.facts.values for result in fresh]
    assert opened.data.to_numpy() == pytest.approx(fresh.data.to_numpy())
    max((out / "results").iterdir()).unlink()
    resumed = ip.explain_many(tree_games(), ip.Shapley("k-SII"), out=out)
    assert resumed.description["version"] == opened.description["version"]
    assert len({tuple(pq.read_schema(path).names) for path in (out / "results").iterdir()}) == 1
    for run in ip.Run(folder), resumed:
        assert run.totals.to_numpy() == pytest.approx(fresh.totals.to_numpy())
        assert run.pairs.to_numpy() == pytest.approx(fresh.pairs.to_numpy())


def test_a_run_of_every_released_format_opens():
    run = ip.Run(SAVED / "format_1/run")
    assert [e.prediction for e in run] == run.inputs.prediction.tolist()
    assert len(run.summary()) == 7
    assert not run.summary().unlisted.any()
    assert run.effects(run[0].players[:2]).effect.notna().all()
    assert "What matters most is" in run.to_html()


def test_a_cache_of_every_released_format_answers(tmp_path):
    path, rows, seen = shutil.copy(SAVED / "format_1/table_cache.db", tmp_path), np.arange(12.0).reshape(4, 3), []
    table = ip.tabular(lambda x: seen.append(x) or x.prod(1), rows[0], rows).cached(path)
    seen.clear()
    assert ip.explain(table, ip.Shapley()).totals.sum() == pytest.approx(-rows.prod(1).mean())
    assert not seen
    bare = ip.Game(lambda masks: pytest.fail("scored"), 3).cached(path, key="v1")
    assert ip.explain(bare, ip.Shapley()).totals.tolist() == pytest.approx([1, 2, 4])


@pytest.mark.parametrize("name", ["game", "frame"])
def test_a_cache_of_format_1_does_not_answer_for_a_model_that_only_passes_its_probes(name, tmp_path):
    make_game, _, (method, *_) = CACHES[name]
    path = shutil.copy(SAVED / f"format_1/{name}_cache.db", tmp_path)
    assert ip.explain(make_game(Models(change=1)).cached(path), method) == ip.explain(make_game(Models(1)), method)
    game = make_game(models := Models()).cached(path)
    models.rows = 0
    ip.explain(game, method)
    assert models.rows == 0


def test_a_cache_of_format_1_goes_to_one_model_only(tmp_path):
    make_game, _, (method, *_) = CACHES["text"]
    path = shutil.copy(SAVED / "format_1/text_cache.db", tmp_path)
    make_game(Models()).cached(path)
    assert ip.explain(make_game(Models(change=1)).cached(path), method) == ip.explain(make_game(Models(1)), method)


@pytest.mark.parametrize("name", ["frame", "text"])
def test_a_run_of_format_1_refuses_a_model_that_only_passes_its_probes(name, tmp_path):
    out = shutil.copytree(SAVED / f"format_1/{name}_run", tmp_path / "run")
    with pytest.raises(ValueError, match="differs in its model"):
        ip.explain_many(RUNS[name](Models(change=1)), ip.Shapley(), out=out)
    assert ip.Run(out).description["version"] == 1


def test_a_run_of_format_1_forgets_the_values_in_its_settings(tmp_path):
    out = shutil.copytree(SAVED / "format_1/frame_run", tmp_path / "run")
    assert "nurse" in (out / "run.json").read_text()
    for _ in range(2):
        assert len(ip.explain_many(RUNS["frame"](Models()), ip.Shapley(), out=out)) == 70
    assert "nurse" not in (out / "run.json").read_text()


def test_a_cache_of_format_1_knows_regions_by_their_positions_in_words(tmp_path, monkeypatch):
    named, make_key = [], cache_format_1.make_key
    monkeypatch.setattr(cache_format_1, "make_key", lambda content: (named.append(content), make_key(content))[1])
    game = ip.image(lambda pictures: pictures[:, 0, 0, 0], np.dstack([np.eye(8)] * 3), segments=(1, 4))
    game.cached(shutil.copy(SAVED / "format_1/image_cache.db", tmp_path))
    assert game.facts.values[1] == "centre (x 38 %, y 50 %)"
    assert b'"values":["left","centre","centre","right"]' in named[0]


def test_a_cache_of_format_1_knows_a_date_with_its_time(tmp_path, monkeypatch):
    named, make_key = [], cache_format_1.make_key
    monkeypatch.setattr(cache_format_1, "make_key", lambda content: (named.append(content), make_key(content))[1])
    rows = pd.DataFrame({"day": pd.to_datetime(["2020-01-02", "2021-03-04"])})
    game = ip.tabular(lambda frame: 1.0 * frame.day.dt.year, rows[:1], rows)
    game.cached(shutil.copy(SAVED / "format_1/frame_cache.db", tmp_path))
    assert game.facts.values == ("2020-01-02",)
    assert b'"values":["2020-01-02 00:00:00"]' in named[0]
