"""The solver of `Sparsest` and `OnManifold`. Its work is counted, so the machine's load does not matter."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import interplay as ip
from benchmarks.constants.harness import Case, Figures, Objective, sweeps, timed
from benchmarks.data import files
from interplay.core.subsets import all_masks
from interplay.methods import pruning
from interplay.methods.certified.solver import Problem, solve
from interplay.methods.certified.solver.splitting import Splitting

_N_TABLES = 4
_MAX_ITERATIONS = 20_000
# At 10 players, what surrounds a run of the compiled iteration takes about as long as this many iterations.
_RUN_OVERHEAD = 12


def _measure(tables: np.ndarray, tau: float = 0.02, noise_tau: float = 0.02, gap: float = 1e-3) -> Figures:
    """The work is in iterations of single precision. One of double precision counts twice."""
    centred = tables - tables[:, :1]
    unit = np.abs(centred[:, -1]).mean()
    run = Splitting.run
    costs = []

    def counted_run(splitting, anchor, count, *arguments, **options):
        costs.append(_RUN_OVERHEAD + count * (2 if splitting.dtype == np.float64 else 1))
        return run(splitting, anchor, count, *arguments, **options)

    with patch.object(Splitting, "run", counted_run):
        solution = solve(Problem(centred, 1, 0.1, tau * unit, noise_tau * unit), gap, _MAX_ITERATIONS)
    return {"work": sum(costs), "iterations": solution.iterations}


def _planted(rng: np.random.Generator, n_players: int, n_terms: int) -> np.ndarray:
    """Tables that share a few AND and OR terms, whose effects differ by about 5 %."""
    masks = all_masks(n_players)
    members = [rng.choice(n_players, rng.integers(1, 5), replace=False) for _ in range(n_terms)]
    terms = np.array([rng.choice([np.all, np.any])(masks[:, players], axis=1) for players in members])
    return rng.normal(size=n_terms) * rng.normal(1, 0.05, (_N_TABLES, n_terms)) @ terms


def _real_games(data: Path, rng: np.random.Generator) -> list[np.ndarray]:
    return [rng.permutation(np.load(path))[:_N_TABLES] for path in files(data, "games/perturbed/*.npy")]


def _usual_cases(data: Path, seed: int) -> Iterator[Case]:
    """The defaults of both methods on real and planted games, and `OnManifold` without noise."""
    rng = np.random.default_rng(seed)
    for tables in [*_real_games(data, rng), _planted(rng, 10, 25)]:
        yield partial(_measure, tables)
        yield partial(_measure, tables[:1], tau=0, noise_tau=0)
        if tables.shape[1] <= 1 << 10:
            yield partial(_measure, tables, noise_tau=0)


def _extreme_cases(data: Path, seed: int) -> Iterator[Case]:
    """Tight gaps, extreme bounds and very sparse games, where the guards act."""
    rng = np.random.default_rng(seed)
    for tables in [*_real_games(data, rng)[-2:], _planted(rng, 8, 3), _planted(rng, 10, 12)]:
        for gap in 1e-4, 2e-5, 3e-6:
            yield partial(_measure, tables, gap=gap)
        for tau in 1e-5, 1.0:
            yield partial(_measure, tables, tau, tau, 1e-4)
        yield partial(_measure, tables[:1], 0, 0, 1e-4)
        peak_share = np.abs(tables - tables[:, :1]).max() / np.abs(tables[:, -1] - tables[:, 0]).mean()
        yield partial(_measure, tables, noise_tau=0.999 * peak_share)


def _large_cases(data: Path, seed: int) -> Iterator[Case]:
    """`Sparsest` on small networks of many players, whose effects span many orders of magnitude."""
    rng = np.random.default_rng(seed)
    for n_players in 13, 14, 15, 16:
        weights = rng.normal(size=(n_players, 8)) * 1.5 / n_players**0.5
        table = np.tanh(all_masks(n_players) @ weights + 0.3) @ rng.normal(size=8)
        yield partial(_measure, table[None], tau=0, noise_tau=0)


def _measure_pruning(tables: np.ndarray) -> Figures:
    with patch.object(pruning, "fit_table", wraps=pruning.fit_table) as lasso:
        game = ip.Game.from_table(tables[0], tables[1:])
        result, seconds = timed(lambda: ip.explain(game, ip.OnManifold(), reruns=0))
    return {"terms": len(result.listed), "lassos": lasso.call_count, "seconds": seconds}


def _pruning_cases(data: Path, seed: int) -> Iterator[Case]:
    """Planted terms under rough and smooth dust, from far below the tolerance to far above it."""
    rng = np.random.default_rng(seed)
    masks = all_masks(10)
    for size in np.geomspace(5e-5, 1e-2, 8):
        for dust in rng.uniform(-1, 1, len(masks)), np.tanh((masks - 0.5) @ rng.normal(size=10)):
            tables = _planted(rng, 10, 12)
            yield partial(_measure_pruning, tables + size * np.ptp(tables[0]) * dust)


def _crowded_cases(data: Path, seed: int) -> Iterator[Case]:
    """From one planted term for each player to five, and real games."""
    rng = np.random.default_rng(seed)
    planted = [_planted(rng, 10, n_terms) for n_terms in (10, 15, 20, 25, 35, 50)]
    return (partial(_measure_pruning, tables) for tables in [*planted, *_real_games(data, rng)[-2:]])


USUAL = Objective(_usual_cases, doublings={"work": 1}, margin=0.05)
EXTREME = Objective(_extreme_cases, doublings={"work": 1}, margin=0.05)
LARGE = Objective(_large_cases, doublings={"work": 1}, margin=0.05)
# Twenty runs of the lasso are worth halving the terms once.
PRUNING = Objective(_pruning_cases, prices={"lassos": 0.05}, doublings={"terms": 1}, margin=0.01)
CROWDED = Objective(_crowded_cases, PRUNING.prices, {"terms": 1, "seconds": 0.1}, margin=0.03)

_RESTARTS = "methods.certified.solver.restarts"
_POLISHING = "methods.certified.solver.polishing"
SWEEPS = [
    *sweeps(USUAL, _RESTARTS, "_INITIAL_STEP _INITIAL_SLACK_STEP _STEP_ADAPTATION", _MAX_STEP_RATIO=(3, 300)),
    *sweeps(USUAL, _RESTARTS, "_FIRST_ROUND_LENGTH _MIN_ROUND_SHARE", _ROUND_GROWTH=(1.3, 2.3), _RELEASE=(1, 2, 3, 6)),
    *sweeps(USUAL, _RESTARTS, "_POLISH_SHARE _FIRST_POLISH_GAP"),
    *sweeps(USUAL, _RESTARTS, _GOOD_ROUND_FACTOR=(2, 3, 10)),
    *sweeps(USUAL, _POLISHING, _POLISH_STEP_FACTOR=(1, 50, 5000), _MARGIN_COST=(0.0, 0.05, 0.4)),
    *sweeps(EXTREME, _RESTARTS, _MAX_SLACK_WEIGHT=(8, 512), _RETRY_SHARE=(0.4, 0.95)),
    *sweeps(EXTREME, _RESTARTS, _FLOAT32_MIN_GAP=(1e-6, 1e-5, 5e-4), _FLOAT32_MIN_STEP=(1e-6, 1e-3)),
    *sweeps(EXTREME, _RESTARTS, "_STALL_SHARE", _STALL_ROUNDS=(2, 6)),
    *sweeps(EXTREME, _POLISHING, _MAX_MARGIN=(0.001, 0.5)),
    *sweeps(LARGE, _POLISHING, _MIN_SUBGRADIENT_STEP=(0.0, 0.3, 1.0, 10.0, 100.0)),
    *sweeps(PRUNING, "methods.pruning", _INTERACTION_SHARE=(0.04, 0.15, 1.2, 4.0)),
    *sweeps(CROWDED, "methods.pruning", "_THRESHOLD_STEP _MAX_ARTEFACT_RATIO _NOISELESS_TERMS_PER_PLAYER _LASSO_ROOM"),
]
