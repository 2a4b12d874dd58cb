"""Results, caches and run folders of every released format still answer, and nothing in them is paid for again."""

import json
import shutil
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import interplay as ip
from interplay.core.cache import format_1 as cache_format_1
from interplay.results import file_format, files
from tests.saved import later_cases
from tests.saved.cases import CACHES, RUNS, Models, tree_games
from tests.saved.readings import READINGS, open_saved, read
from tests.support import SAVED

each_format = pytest.mark.parametrize("folder", sorted(SAVED.glob("format_*")), ids=lambda path: path.name)
as_when_written = pytest.mark.usefixtures("_as_when_written")
RESULTS_AND_RUNS = sorted([*SAVED.glob("*/*.json"), *SAVED.glob("*/*run")])


@pytest.mark.parametrize("path", RESULTS_AND_RUNS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_saved_work_reads_as_in_the_release_that_wrote_it(path):
    expected = json.loads(READINGS.read_text())[path.relative_to(SAVED).as_posix()]
    saved = open_saved(path)
    found = read(saved)
    assert {name: found.get(name) for name in expected} == pytest.approx(expected, nan_ok=True)
    assert str(saved)
    if hasattr(saved, "to_html"):
        assert "</html>" in saved.to_html()


@pytest.mark.parametrize("path", sorted(SAVED.glob("results_2/planted_*.json")), ids=lambda path: path.stem)
def test_a_saved_explanation_of_a_planted_game_has_its_shapley_values(path):
    totals = ip.load(path).totals.tolist()
    assert totals == pytest.approx([2, 2, -0.5, -0.5] + [0] * (len(totals) - 4), abs=0.1)


def test_every_kind_of_result_is_saved_in_the_present_format():
    envelopes = [json.loads(path.read_bytes()) for path in SAVED.glob("*/*.json")]
    present = [each["result"] for each in envelopes if each["version"] == file_format.VERSION]
    assert {type(files.decode(file_format.encode(each), "it")) for each in present} == set(get_args(files.Saved))


@as_when_written
@pytest.mark.parametrize("name", later_cases.CACHES)
def test_a_released_cache_of_a_later_kind_answers(name, tmp_path):
    make_game, explain = later_cases.CACHES[name]
    game = make_game(models := later_cases.Models()).cached(shutil.copy(SAVED / f"format_2/{name}_cache.db", tmp_path))
    models.rows = 0
    result = explain(game)
    assert models.rows == 0
    assert result.totals.to_numpy() == pytest.approx(explain(make_game(later_cases.Models())).totals.to_numpy())


@as_when_written
@pytest.mark.parametrize("name", later_cases.RUNS)
def test_a_released_run_of_a_later_kind_grows(name, tmp_path):
    make_games, options = later_cases.RUNS[name]
    out = shutil.copytree(SAVED / f"format_3/{name}_run", tmp_path / "run")
    saved = list(ip.Run(out))
    grown = ip.explain_many(make_games(resuming := later_cases.Models(), 3), out=out, **options)
    fresh = ip.explain_many(make_games(starting := later_cases.Models(), 3), out=tmp_path / "fresh", **options)
    assert list(grown)[:2] == saved
    assert grown.totals.to_numpy() == pytest.approx(fresh.totals.to_numpy())
    assert resuming.rows < starting.rows


@as_when_written
@pytest.mark.parametrize("folder", [SAVED / "format_1", SAVED / "format_2"], ids=lambda path: path.name)
@pytest.mark.parametrize("name", CACHES)
def test_a_released_cache_answers(folder, name, tmp_path, monkeypatch):
    if folder.name == "format_2":  # These files hold every score, and every probe but the random rows.
        monkeypatch.setattr("interplay.methods.sampling.missed._RANDOM_ROWS_PER_SAMPLE", 0)
    make_game, key, methods = CACHES[name]
    path = shutil.copy(folder / f"{name}_cache.db", tmp_path)
    for method in methods:
        game = make_game(models := Models()).cached(path, key)
        models.rows = 0
        result = ip.explain(game, method)
        assert models.rows == 0
        assert result.totals.to_numpy() == pytest.approx(ip.explain(make_game(Models()), method).totals.to_numpy())


@as_when_written
@pytest.mark.parametrize("folder", [SAVED / "format_2"], ids=lambda path: path.name)
def test_a_released_cache_pays_once_for_the_probes_that_it_lacks(folder, tmp_path):
    make_game, key, [method, _] = CACHES["frame"]
    path = shutil.copy(folder / "frame_cache.db", tmp_path)
    fresh = make_game(Models())
    expected = ip.explain(fresh, method)
    paid = []
    for _ in range(2):
        game = make_game(models := Models()).cached(path, key)
        models.rows = 0
        assert ip.explain(game, method).total_intervals.equals(expected.total_intervals)
        paid.append(models.rows)
    assert 0 < paid[0] < fresh.n_model_rows / 4
    assert paid[1] == 0


@as_when_written
@each_format
@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_goes_on(folder, name, tmp_path):
    out = shutil.copytree(folder / f"{name}_run", tmp_path / "run")
    saved = list(ip.Run(out))
    (out / "results/part-000001.parquet").unlink()
    written = (out / "results/part-000000.parquet").stat().st_mtime_ns
    run = ip.explain_many(RUNS[name](Models()), ip.Shapley(), out=out)
    assert [result.prediction for result in run] == pytest.approx([result.prediction for result in saved])
    for result, earlier in zip(run, saved, strict=True):
        assert result.totals.to_numpy() == pytest.approx(earlier.totals.to_numpy())
    assert (out / "results/part-000000.parquet").stat().st_mtime_ns == written


@as_when_written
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
