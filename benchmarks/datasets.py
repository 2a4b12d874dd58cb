"""Whole data sets, against shapiq and shap, and how a run scales."""

import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import shap
import shapiq
import xgboost

import interplay as ip
from benchmarks.data import adult
from benchmarks.measuring import Row, faster, seconds
from interplay.batch import exact

_SCALING = """
import sys, tempfile, time, numpy as np, interplay as ip
from benchmarks.measuring import peak_resident_bytes
rows = np.random.default_rng(0).normal(size=(10_000, 6))
games = ip.tabular_many(lambda x: np.tanh(x.sum(1)), rows[: int(sys.argv[1])], rows, imputer=ip.Marginal(20))
with tempfile.TemporaryDirectory() as folder:
    start = time.perf_counter()
    ip.explain_many(games, ip.Shapley("k-SII"), out=folder, parallel=False).summary()
    print(time.perf_counter() - start, peak_resident_bytes())
"""


# Its arguments are the rows' file, the most rows in a chunk, and the number of Dask workers.
_LARGE = """
import contextlib, sys, tempfile, time, distributed, lightgbm, pandas as pd, interplay as ip
from benchmarks.measuring import peak_resident_bytes
from interplay.batch import exact
path, exact.MAX_CHUNK_ROWS, n_workers = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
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


def _large_run(path, chunk_rows=exact.MAX_CHUNK_ROWS, n_workers=0):
    """The writing process's seconds of processor time to explain, to resume and to sum up, and its peak bytes."""
    arguments = map(str, (path, chunk_rows, n_workers))
    return np.array(subprocess.check_output([sys.executable, "-c", _LARGE, *arguments]).split(), float)


def a_million_rows():
    """Shapley values of a small boosted model, from a Parquet file into a folder."""
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "small.parquet"), Path(folder, "large.parquet")
        rows = pd.DataFrame(np.random.default_rng(0).normal(size=(1_000_000, _LARGE_COLUMNS))).add_prefix("x")
        for path, n_rows in zip(paths, (100_000, 1_000_000), strict=True):
            rows[:n_rows].to_parquet(path, row_group_size=_ROW_GROUP)
            rows[:1000].to_parquet(f"{path}.sample")
        for where, n_workers in ("on this machine", 0), ("through Dask", 1):
            small, large = (_large_run(path, n_workers=n_workers) for path in paths)
            memory = (
                f"{large[3] / small[3]:.2f}× the peak memory ({large[3] / 1e6:.0f} against {small[3] / 1e6:.0f} MB)"
            )
            yield Row(f"1,000,000 rows {where}, against 100,000", memory)
            if not n_workers:
                usual = large
                times = "{:.1f} s to explain, {:.1f} s to resume, {:.1f} s to sum up".format(*large)
                yield Row("Processor time for those 1,000,000 rows", times)
        for factor in 1 / 8, 8:
            other = _large_run(paths[1], int(factor * exact.MAX_CHUNK_ROWS)) / usual
            yield Row(f"Chunks {factor:g}× as large", f"{other[0]:.2f}× the time, {other[3]:.2f}× the memory")


def _stored(games, method=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        return ip.explain_many(games, method, out=folder, **options).summary()


def _against_shapiq(model, rows):
    """shapiq is given as many model rows as our ordinary route spends."""
    inside = []

    def margin(batch):
        found = []
        inside.append(seconds(lambda: found.append(model.predict(batch, output_margin=True)), 1))
        return found[0]

    results = []
    ordinary = seconds(lambda: results.extend(ip.explain_many(ip.tabular_many(margin, rows[:20], rows))), 1) / 20
    outside, calls = ordinary - sum(inside) / 20, np.mean([e.calls for e in results])
    inside.clear()
    explainer = shapiq.TabularExplainer(margin, rows, index="k-SII", max_order=2, sample_size=100, random_state=0)
    theirs = seconds(lambda: [explainer.explain(row, budget=int(calls) // 100) for row in rows[:20]], 1) / 20
    ours = seconds(lambda: _stored(ip.tabular_many(model, rows[:1000], rows)), 1) / 1000
    yield faster(
        f"An Adult row of 1,000, defaults, against shapiq at order 2 and {calls:,.0f} model rows", ours, theirs
    )
    yield faster("The same without the leaves, in one process", ordinary, theirs)
    yield faster("Of that, the time outside the model", outside, theirs - sum(inside) / 20)


def run(data: Path):
    warnings.simplefilter("ignore")
    rows, labels = adult(data)
    rows = rows.apply(
        lambda column: column if column.dtype.kind == "i" else column.astype("category").cat.codes
    ).to_numpy(float)
    model = xgboost.XGBClassifier().fit(rows, labels == ">50K")
    yield from _against_shapiq(model, rows)

    times = []
    for count in 1, 2:
        with (
            distributed.LocalCluster(n_workers=count, threads_per_worker=1, dashboard_address=None) as cluster,
            cluster.get_client() as client,
        ):
            games = ip.tabular_many(model, rows[:512], rows[:5000])
            ip.explain_many(ip.tabular_many(model, rows[:128], rows[:100]), ip.Shapley(), client=client)  # imports
            times.append(seconds(partial(_stored, games, client=client, reruns=0), 3))
    yield faster("Two Dask workers, against one", times[1], times[0])

    people = pd.read_csv(data / "nhanes1/nhanes1.csv")
    years = people.pop("y")
    cox = xgboost.XGBRegressor(objective="survival:cox", n_estimators=300, max_depth=6, learning_rate=0.03).fit(
        people, years
    )
    ours = seconds(lambda: _stored(ip.tabular_many(cox, people[:1000], people), ip.Shapley("SII")), 1)
    theirs = seconds(lambda: shap.TreeExplainer(cox).shap_interaction_values(people[:1000]), 1)
    yield faster("The strongest pairs on NHANES, 1,000 rows, against shap's interaction values", ours, theirs)

    small, large = (
        np.array(subprocess.check_output([sys.executable, "-c", _SCALING, str(count)]).split(), float)
        for count in (1000, 10_000)
    )
    yield Row("10,000 rows, against 1,000", "{:.1f}× the time, {:.2f}× the peak memory".format(*large / small))
    yield from a_million_rows()
