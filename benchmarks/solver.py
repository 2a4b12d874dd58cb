"""The certified methods against the published recipe and against a plain version of the same algorithm."""

import runpy
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.measuring import Row, faster, peak_bytes, seconds, share
from interplay.analysis.stability import stability_metrics
from interplay.methods.certified.solver import Problem, solve

_STEPS = 20_000


def _explain(tables: np.ndarray, method) -> None:
    assert ip.explain(ip.Game.from_table(tables[0], tables[1:]), method, reruns=0).certificate.converged


def run(data: Path):
    games = {path.stem: np.load(path)[:4] for path in sorted(data.glob("games/perturbed/*.npy"))}
    descend = runpy.run_path(str(data / "solver/descent.py"))["descend"]
    for n, timed_steps in (10, 4000), (12, 400):
        chosen = [tables for tables in games.values() if tables.shape[1] == 1 << n]
        ours = np.median([seconds(partial(_explain, tables, ip.OnManifold()), 5) for tables in chosen])
        # Every step of the descent costs the same on every game, so some are timed and the rest scaled.
        setup, timed = (seconds(partial(descend, chosen[0], steps=steps), 2) for steps in (1, 1 + timed_steps))
        theirs = setup + (timed - setup) * _STEPS / timed_steps
        yield faster(f"OnManifold, {n} players, median of {len(chosen)}, against 20,000 steps of descent", ours, theirs)

    table = np.load(data / "games/plain/vit16_1.npy")[None]
    with tempfile.TemporaryDirectory() as folder:  # Numba caches beside the source, which is not ours to write to
        (link := Path(folder, "sketch.py")).symlink_to((data / "solver/sketch.py").resolve())
        sketch = runpy.run_path(str(link))["solve"]
        sketch(table[:, :4], tau=0.0, limit=40)
        theirs = seconds(partial(sketch, table, tau=0.0), 1)
    yield faster(
        "Sparsest, 16 players, against the plain splitting", seconds(partial(_explain, table, ip.Sparsest())), theirs
    )

    for what, tables, gap in (
        ("10 players", games["tv_a"], 1e-3),
        ("12 players", games["census_b"], 1e-3),
        ("12 players, gap 10⁻⁵", games["census_b"], 1e-5),
        ("16 players, Sparsest", table, 1e-3),
    ):
        centred = tables - tables[:, :1]
        bound = 0.02 * np.abs(centred[:, -1]).mean() * (len(tables) > 1)
        work = partial(solve, Problem(centred, 1, 0.1, bound, bound), gap, 500)
        work()
        yield Row(f"A solve's memory, {what}", f"{peak_bytes(work) / tables.nbytes:.0f}× its tables")

    tables = np.load(data / "games/perturbed/census_b.npy")
    for method in ip.OnManifold(), ip.Sparsest():
        found = ip.explain(ip.Game.from_table(tables[0], tables[1:]), ip.OnManifold())
        own = seconds(partial(stability_metrics, found, found.perturbed))
        whole = seconds(partial(ip.stability, ip.Game.from_table(tables[0], tables[1:]), method, reruns=0))
        yield share(f"Stability figures, against the solves of {type(method).__name__}, 12 players", own, whole - own)
