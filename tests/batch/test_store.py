import os
import signal
import subprocess
import sys
import time

import dask
import distributed
import duckdb
import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from filelock import FileLock

import interplay as ip
from interplay.batch import workers

ROWS = np.random.default_rng(0).normal(size=(300, 4))


def games(rows=ROWS, weight=1, **options):
    return ip.tabular_many(lambda x: weight * x[:, 0] * x[:, 1] + x[:, 2], rows, ROWS[:20], **options)


@pytest.fixture(scope="module")
def expected():
    return [ip.explain(game, ip.Shapley("k-SII")) for game in games()]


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


def test_processes_give_the_same_results(tmp_path, monkeypatch, expected):
    monkeypatch.setattr(workers, "_WORTH_PROCESSES", 0)
    assert list(ip.explain_many(games(), ip.Shapley("k-SII"), out=tmp_path)) == expected


def test_a_dask_cluster_gives_the_same_results_though_a_worker_is_killed(tmp_path, expected):
    marker, home = tmp_path / "killed", os.getpid()

    def model(x):
        if os.getpid() != home and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return x[:, 0] * x[:, 1] + x[:, 2]

    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        cluster.get_client() as client,
    ):
        run = ip.explain_many(
            ip.tabular_many(model, ROWS, ROWS[:20]), ip.Shapley("k-SII"), out=tmp_path / "run", client=client
        )
    assert marker.exists()
    assert list(run) == expected


def test_a_chunk_that_kills_every_worker_is_recorded_and_the_rest_go_on(tmp_path):
    def make(place):
        return ip.Game(lambda masks: os._exit(1) if place == 4 else masks.sum(1), 2)

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        cluster.get_client() as client,
        pytest.warns(UserWarning, match="ended every Dask worker"),
    ):
        run = ip.explain_many([make(place) for place in range(5)], ip.Shapley(), out=tmp_path, client=client)
    assert 4 in run.errors
    assert (len(run), run[0].prediction) == (5, 2)


def test_a_killed_run_goes_on_where_it_stopped(tmp_path, expected):
    script = f"""
import time, pathlib, numpy as np, interplay as ip
rows = np.random.default_rng(0).normal(size=(300, 4))
def model(x):
    time.sleep(60 * pathlib.Path({str(tmp_path)!r}, "results/part-000001.parquet").exists())
    return x[:, 0] * x[:, 1] + x[:, 2]
ip.explain_many(ip.tabular_many(model, rows, rows[:20]), ip.Shapley("k-SII"), out={str(tmp_path)!r}, parallel=False)
"""
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        while process.poll() is None and not (tmp_path / "results/part-000001.parquet").exists():
            time.sleep(0.05)
        process.kill()
    written = (tmp_path / "results/part-000001.parquet").stat().st_mtime_ns
    assert len(ip.Run(tmp_path)) == 128
    run = ip.explain_many(games(batch_size=999), ip.Shapley("k-SII"), out=tmp_path)
    assert (list(run), run.inputs.index.tolist()) == (expected, list(range(300)))
    assert (tmp_path / "results/part-000001.parquet").stat().st_mtime_ns == written


def test_a_full_disk_loses_nothing_written(tmp_path, monkeypatch, expected):
    room = iter(range(8))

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


def test_summaries_by_hand(tmp_path):
    rows = pd.DataFrame([[1.0, 2, 3], [2, -2, 1], [3, 2, 0]], columns=["a", "<b>", "c"])
    run = ip.explain_many(
        ip.tabular_many(lambda f: f.a * f["<b>"] + f.c, rows, 0 * rows[:1]), ip.Concise(terms=1), out=tmp_path
    )
    top = run.summary().iloc[0]
    assert (top.players, top.strength, top.effect) == (("a", "<b>"), pytest.approx(4), pytest.approx(4 / 3))
    assert top.high - top.strength == pytest.approx(1.96 * 2 / np.sqrt(3))
    assert run.by_order().to_dict() == pytest.approx({1: 2 + 2 + 4 / 3, 2: 4})
    assert run.effects(["<b>", "a"]).reset_index().to_numpy().tolist() == [[2, 6, 2, 3], [1, -4, -2, 2], [0, 2, 2, 1]]
    assert run.versus([True, False, False]).iloc[0][["strength_a", "strength_b"]].tolist() == pytest.approx([2, 5])
    assert run.versus(run).difference.abs().max() == 0
    assert run.worst(1).fidelity.item() == min(e.fidelity for e in run)
    assert "a × &lt;b&gt;" in run.to_html()
    assert "<b>a" not in run.to_html()


def test_a_planted_shortcut_leads_the_summary(tmp_path):
    matplotlib.use("Agg")
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(2000, 4)), columns=list("abcd"))
    labels = rows.a + rows.b + rng.normal(size=2000) > 0
    rows["site"] = (rng.random(2000) < 0.4).astype(int)
    rows["shift"], rows["site name"] = rows.site ^ labels, rows.site + 10
    model = xgboost.XGBClassifier(n_estimators=40).fit(rows, labels)
    run = ip.explain_many(ip.tabular_many(model, rows[:60], rows), out=tmp_path)
    assert run.summary().players[0] == ("site", "shift")
    assert run.suggested_groups == [["site", "site name"]]
    for kind, of in ("summary", None), ("orders", None), ("dependence", ["site", "shift"]), ("versus", labels[:60]):
        assert run.plot(kind, of).has_data()


def test_words_are_summed_up_wherever_they_stand(tmp_path):
    texts = ["Not bad", "bad it is not", "fine"]
    run = ip.explain_many(
        ip.text_many(lambda batch: [2.0 * ("bad" in t and "not" in t.lower()) for t in batch], texts), out=tmp_path
    )
    assert run.summary().iloc[0][["players", "strength"]].tolist() == [("bad", "not"), pytest.approx(4 / 3)]
    assert run.effects(["not", "bad"]).effect.tolist() == pytest.approx([2, 2, 0])
    assert "bad it is not" in run.to_html()
