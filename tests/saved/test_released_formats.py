"""Caches and run folders of every released format still answer, and nothing in them is paid for again."""

import shutil

import pytest

import interplay as ip
from tests.saved.cases import CACHES, RUNS, Models
from tests.support import SAVED

each_format = pytest.mark.parametrize("folder", sorted(SAVED.glob("format_*")), ids=lambda path: path.name)


@each_format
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
