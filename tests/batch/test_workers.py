import itertools
import os
import signal
import subprocess
import sys
import time

import dask
import distributed
import psutil
import pytest
from sklearn.tree import DecisionTreeRegressor

import interplay as ip
from interplay.batch import exact, workers
from tests.batch.support import ROWS, games


def test_processes_give_the_same_results(tmp_path, monkeypatch, expected):
    monkeypatch.setattr(workers, "_SECONDS_WORTH_PROCESSES", 0)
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


def test_matrices_come_back_from_a_cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(exact, "MAX_CHUNK_ROWS", 128)
    many = ip.tabular_many(DecisionTreeRegressor(max_depth=3).fit(ROWS, ROWS[:, 0] * ROWS[:, 1]), ROWS, ROWS[:20])
    with distributed.Client(processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        run = ip.explain_many(many, ip.Shapley("SII"), out=tmp_path, client=client)
    assert len(list((tmp_path / "pairs").iterdir())) == 3
    assert run == ip.explain_many(many, ip.Shapley("SII"))


def test_a_chunk_that_kills_every_worker_is_recorded_and_the_rest_go_on(tmp_path):
    def make(place):
        return ip.Game(lambda masks: os._exit(1) if place == 1 else masks.sum(1), 2)

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        cluster.get_client() as client,
        pytest.warns(UserWarning, match="ended every worker"),
    ):
        run = ip.explain_many([make(place) for place in range(5)], ip.Shapley(), out=tmp_path, client=client)
    assert run.errors.index.tolist() == [1]
    assert (len(run), run[0].prediction) == (5, 2)


@pytest.mark.parametrize("n_chunks_before", [0, 2])
def test_a_cluster_that_is_left_without_workers_ends_the_run_which_then_goes_on(
    n_chunks_before, tmp_path, monkeypatch, expected
):
    result, n_fetched = workers._DaskPool.result, itertools.count()

    def lose_workers_first(pool, future):  # The task has finished, so its result is lost with them.
        if next(n_fetched) == n_chunks_before:
            client.sync(client.cluster.workers[0].close)
        return result(pool, future)

    with distributed.Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        monkeypatch.setattr(workers._DaskPool, "result", lose_workers_first)
        with (
            dask.config.set({"distributed.scheduler.no-workers-timeout": "1s"}),
            pytest.raises(TimeoutError, match="no worker for 1 seconds"),
        ):
            ip.explain_many(games(), ip.Shapley("k-SII"), out=tmp_path, client=client)
    assert len(list(tmp_path.glob("results/*"))) == n_chunks_before
    assert list(ip.explain_many(games(), ip.Shapley("k-SII"), out=tmp_path)) == expected


def test_a_local_cluster_that_drops_its_restarting_worker_gets_it_back(tmp_path):
    marker, home = tmp_path / "killed", os.getpid()

    def score(masks):
        if os.getpid() != home and not marker.exists():
            marker.touch()
            os._exit(1)
        return masks.sum(1)

    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10ms"}),
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        cluster.get_client() as client,
    ):
        first_nanny = cluster.workers[0]
        run = ip.explain_many([ip.Game(score, 2)], ip.Shapley(), client=client)
        assert cluster.workers[0] is not first_nanny
    assert run[0].totals.tolist() == [1, 1]


def test_a_cluster_that_never_gets_a_worker_ends_the_run():
    with (
        distributed.Client(processes=False, n_workers=0, dashboard_address=None) as client,
        dask.config.set({"distributed.scheduler.no-workers-timeout": "1s"}),
        pytest.raises(TimeoutError, match="no-workers-timeout"),
    ):
        ip.explain_many(games(), ip.Shapley(), client=client)


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_a_row_that_kills_its_process_fails_alone(tmp_path, monkeypatch, expected):
    home = os.getpid()

    def model(x):
        if os.getpid() != home and (x[:, 0] == ROWS[200, 0]).any():
            os._exit(1)
        return x[:, 0] * x[:, 1] + x[:, 2]

    monkeypatch.setattr(workers, "_SECONDS_WORTH_PROCESSES", 0)
    with pytest.warns(UserWarning, match="1 of 300 inputs failed"):
        run = ip.explain_many(ip.tabular_many(model, ROWS, ROWS[:20]), ip.Shapley("k-SII"), out=tmp_path)
    assert list(run) == expected[:200] + expected[201:]
    assert run[201] == expected[201]


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_workers_end_with_their_parent(tmp_path):
    script = f"""
import os, pathlib, time, numpy as np, interplay as ip
from interplay.batch import workers
workers._SECONDS_WORTH_PROCESSES, home, rows = 0, os.getpid(), np.random.default_rng(0).normal(size=(300, 2))
def model(x):
    if os.getpid() != home:
        pathlib.Path({str(tmp_path)!r}, "busy").touch()
        time.sleep(600)
    return x.sum(1)
ip.explain_many(ip.tabular_many(model, rows, rows[:5]), ip.Shapley())
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "busy").exists():
            time.sleep(0.05)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()

    def is_alive(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(is_alive, children)) and time.monotonic() < deadline:
        time.sleep(0.1)
    alive = list(filter(is_alive, children))
    for child in alive:
        child.kill()
    assert len(children) >= 2
    assert not alive
