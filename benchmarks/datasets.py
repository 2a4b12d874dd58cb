"""Whole data sets into a run folder: against Woodelf, on a cluster, and as the rows grow."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import xgboost
from woodelf import WoodelfExplainer

import interplay as ip
from benchmarks.data import adult_as_numbers, nhanes
from benchmarks.measuring import Row, faster, processor_seconds, seconds

# Its arguments are the rows' file and the number of Dask workers.
_LARGE = """
import contextlib, sys, tempfile, time, distributed, lightgbm, pandas as pd, interplay as ip
from benchmarks.measuring import peak_resident_bytes
path, n_workers = sys.argv[1], int(sys.argv[2])
sample = pd.read_parquet(path + ".sample")
model = lightgbm.LGBMRegressor(n_estimators=20, num_leaves=8, verbose=-1).fit(sample, sample.x0 * sample.x1 + sample.x2)
prepared = ip.TabularModel(model, sample)
ip.explain_many(prepared.games(sample), ip.Shapley())  # It loads the kernels.
with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
    client = None
    if n_workers:
        cluster = distributed.LocalCluster(
            n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        client = stack.enter_context(stack.enter_context(cluster).get_client())
    times = [time.process_time()]
    for _ in range(2):  # The second time, there is nothing left to do.
        run = ip.explain_many(prepared.games(path), ip.Shapley(), out=folder, client=client)
        times.append(time.process_time())
    assert run.summary().inputs[0] == len(run)
    times.append(time.process_time())
    print(*(later - earlier for earlier, later in zip(times, times[1:])), peak_resident_bytes())
"""
_LARGE_COLUMNS = 14
_ROW_GROUP = 50_000


def _large_run(path, n_workers):
    """The writing process's seconds of processor time to explain, to resume and to sum up, and its peak bytes."""
    arguments = map(str, (path, n_workers))
    return np.array(subprocess.check_output([sys.executable, "-c", _LARGE, *arguments]).split(), float)


def _write_rows(path: Path, n_rows: int) -> Path:
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, _LARGE_COLUMNS))).add_prefix("x")
    rows.to_parquet(path, row_group_size=_ROW_GROUP)
    rows[:1000].to_parquet(f"{path}.sample")
    return path


def a_million_rows():
    """Shapley values of a small boosted model, from a Parquet file into a folder."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [_write_rows(Path(folder, f"{n_rows}.parquet"), n_rows) for n_rows in (100_000, 1_000_000)]
        for where, n_workers in ("on this machine", 0), ("through Dask", 1):
            small, large = (_large_run(path, n_workers) for path in paths)
            memory = (
                f"{large[3] / small[3]:.2f}× the peak memory ({large[3] / 1e6:.0f} against {small[3] / 1e6:.0f} MB)"
            )
            yield Row(f"1,000,000 rows {where}, against 100,000", memory)
            if not n_workers:
                times = "{:.1f} s to explain, {:.1f} s to resume, {:.1f} s to sum up".format(*large)
                yield Row("Processor time for those 1,000,000 rows", times)


def _stored(games, method=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        return ip.explain_many(games, method, out=folder, **options).summary()


def _strongest_pairs(data: Path) -> Row:
    """Woodelf returns each row's pairs. We also store them and sum them up."""
    people, years = nhanes(data)
    cox = xgboost.XGBRegressor(objective="survival:cox", n_estimators=300, max_depth=6, learning_rate=0.03, n_jobs=1)
    cox.fit(people, years)

    def ours():
        _stored(ip.tabular_many(cox, people[:1000], people), ip.Shapley("SII"), parallel=False)

    def theirs():
        WoodelfExplainer(cox, people).shap_interaction_values(people[:1000], verbose=False)

    what = "The strongest pairs of 1,000 NHANES rows, against Woodelf, in processor time"
    return faster(what, processor_seconds(ours, 2), processor_seconds(theirs, 2))


def _two_workers(data: Path) -> Row:
    rows, is_rich = adult_as_numbers(data)
    model = xgboost.XGBClassifier(n_jobs=1).fit(rows, is_rich)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    times = []
    for n_workers in 2, 1:
        with distributed.LocalCluster(n_workers=n_workers, **options) as cluster, cluster.get_client() as client:
            games = ip.tabular_many(model, rows[:512], rows[:5000])
            # The first run loads the workers' modules and kernels.
            times.append(seconds(partial(_stored, games, client=client, reruns=0), 2))
    return faster("The default method on two Dask workers, against one, on the clock", *times)


def run(data: Path):
    yield _strongest_pairs(data)
    yield _two_workers(data)
    yield from a_million_rows()
