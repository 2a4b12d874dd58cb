import os
import subprocess
import sys
import time

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from filelock import FileLock

import interplay as ip
from tests.batch.support import ROWS, games


def test_a_run_holds_what_explain_gives_and_other_tools_read_it(tmp_path):
    run = ip.explain_many(games(ROWS[:70]), out=tmp_path / "run", first=10)
    assert list(ip.Run(tmp_path / "run")) == [ip.explain(game) for game in games(ROWS[:70])]
    assert (len(run), run[79]) == (70, ip.explain(games()[69]))
    terms = tmp_path / "run/terms"
    effects = [
        pd.read_parquet(terms).effect.sum(),
        pl.read_parquet(terms)["effect"].sum(),
        duckdb.sql(f"SELECT sum(effect) FROM '{terms}/*.parquet'").fetchall()[0][0],
    ]
    assert effects == pytest.approx([(run.inputs.prediction - run.inputs.baseline).sum()] * 3)


def test_a_killed_run_goes_on_where_it_stopped(tmp_path, expected):
    script = f"""
import time, pathlib, numpy as np, interplay as ip
rows = np.random.default_rng(0).normal(size=(300, 4))
def model(x):
    time.sleep(60 * pathlib.Path({str(tmp_path)!r}, "results/part-000001.parquet").exists())
    return x[:, 0] * x[:, 1] + x[:, 2]
games = ip.tabular_many(model, rows, rows[:20])
ip.explain_many(games, ip.Shapley("k-SII"), out={str(tmp_path)!r}, parallel=False, key="v1")
"""
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        while process.poll() is None and not (tmp_path / "results/part-000001.parquet").exists():
            time.sleep(0.05)
        process.kill()
    written = (tmp_path / "results/part-000001.parquet").stat().st_mtime_ns
    assert len(ip.Run(tmp_path)) == 128
    run = ip.explain_many(games(batch_size=999), ip.Shapley("k-SII"), out=tmp_path, key="v1")
    assert (list(run), run.inputs.index.tolist()) == (expected, list(range(300)))
    assert (tmp_path / "results/part-000001.parquet").stat().st_mtime_ns == written


def test_a_full_disk_loses_nothing_written(tmp_path, monkeypatch, expected):
    room = iter(range(10))

    def sync(descriptor):
        if next(room, None) is None:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(OSError, match="No space"):
            ip.explain_many(games(), ip.Shapley("k-SII"), out=tmp_path)
    assert list(ip.Run(tmp_path)) == expected[:128]
    assert list(ip.explain_many(games(), ip.Shapley("k-SII"), out=tmp_path)) == expected
    assert len(pd.read_parquet(tmp_path / "terms")) == 300 * 10


def test_another_run_is_refused_and_the_folder_left_alone(tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path.name != ".lock"}

    ip.explain_many(games(ROWS[:3]), out=tmp_path)
    before = contents()
    for other, options, cause in [
        (games(ROWS[1:4]), {}, "inputs"),
        (games(ROWS[:3], weight=2), {}, "model"),
        (games(ROWS[:3], noise=0.1), {}, "settings"),
        (games(ROWS[:3]), {"seed": 1}, "settings"),
        (games(ROWS[:3]), {"method": ip.Concise(terms=3)}, "method"),
    ]:
        with pytest.raises(ValueError, match=f"differs in its {cause}"):
            ip.explain_many(other, out=tmp_path, **options)
    with FileLock(tmp_path / ".lock"), pytest.raises(ValueError, match="Another run is writing"):
        ip.explain_many(games(ROWS[:3]), out=tmp_path)
    with pytest.raises(ValueError, match="new or empty folder"):
        ip.explain_many(games(ROWS[:3]), out=tmp_path / "terms")
    assert contents() == before


def test_a_failing_input_is_recorded_and_the_rest_go_on(tmp_path):
    rows = ROWS[:9].copy()
    rows[5, 2] = np.nan
    with pytest.warns(UserWarning, match="1 of 9 inputs failed"):
        run = ip.explain_many(games(rows), out=tmp_path)
    assert (run.errors.index.tolist(), len(list(run))) == ([5], 8)
    assert "NaN" in run.errors[5]
    assert "1 failed" in str(run)


def test_inputs_that_failed_are_tried_again(tmp_path):
    service = []

    def model(texts):
        return [len(text) * service[0] for text in texts]

    with pytest.warns(UserWarning, match="2 of 2 inputs failed"):
        ip.explain_many(ip.text_many(model, ["a b", "c"]), out=tmp_path)
    service.append(1)
    assert [e.prediction for e in ip.explain_many(ip.text_many(model, ["a b", "c"]), out=tmp_path)] == [3, 1]


def test_only_the_inputs_that_failed_are_paid_for_again(tmp_path):
    rows, seen, is_down = ROWS[:9].copy(), set(), [True]

    def model(x):
        if is_down[0] and (x[:, 0] == rows[5, 0]).any():
            raise ConnectionError("down")
        seen.update(x[:, 0])
        return x[:, 0] * x[:, 1]

    def run():
        return ip.explain_many(ip.tabular_many(model, rows, ROWS[100:104]), out=tmp_path, key="service")

    with pytest.warns(UserWarning, match="1 of 9 inputs failed"):
        run()
    is_down[0] = False
    seen.clear()
    results = list(run())
    assert seen & set(rows[1:, 0]) == {rows[5, 0]}
    assert results == ip.explain_many(ip.tabular_many(model, rows, ROWS[100:104]))
    assert pd.read_parquet(tmp_path / "terms").input.is_monotonic_increasing


def test_an_input_that_is_no_text_or_picture_fails_alone(tmp_path):
    texts = ip.text_many(lambda batch: list(map(len, batch)), [None, "a b", float("nan"), "", "c"])
    pictures = ip.image_many(lambda batch: batch.sum((1, 2, 3)), [tmp_path / "gone.png", np.eye(4), 3], segments=(2, 2))
    for name, many, failed in ("texts", texts, [0, 2, 3]), ("pictures", pictures, [0, 2]):
        with pytest.warns(UserWarning, match="inputs failed"):
            assert ip.explain_many(many, out=tmp_path / name).errors.index.tolist() == failed


def test_a_users_hidden_files_are_left_alone(tmp_path):
    (tmp_path / ".download.partial").write_text("mine")
    with pytest.raises(ValueError, match="new or empty folder"):
        ip.explain_many(games(ROWS[:3]), out=tmp_path)
    ip.explain_many(games(ROWS[:3]), out=tmp_path / "run")
    mine, ours = tmp_path / "run/.download.partial", tmp_path / f"run/.{'0' * 16}.partial"
    mine.touch()
    ours.touch()
    ip.explain_many(games(ROWS[:3]), out=tmp_path / "run")
    assert (mine.exists(), ours.exists()) == (True, False)
