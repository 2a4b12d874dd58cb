"""How often 95 % intervals hold the whole background's value, over rows and seeds.

A tree ensemble's truth comes from its leaves, a linear model's from its coefficients, and PredDiff's from many draws.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

import interplay as ip

HEADINGS = ("Columns", "Model", "Estimates", "Covered", "No width", "Width ÷ needed")
_N_ROWS = 5000
_N_INTERVALS = 480
_TRUE_DRAWS = 50_000


def backgrounds(data: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each one's name, rows and targets. Up to 10 columns make a whole table, and more are sampled."""
    rng = np.random.default_rng(0)
    for n in 8, 20:
        shape = _N_ROWS, n
        normal = rng.normal(size=shape)
        kinds = {
            "normal": normal,
            "correlated": 0.6 * normal + 0.8 * rng.normal(size=(_N_ROWS, 1)),
            "lognormal": rng.lognormal(0, 1.5, shape),
            "1 % flags": 1.0 * (rng.random(shape) < 0.01),
            "0.1 % flags": 1.0 * (rng.random(shape) < 0.001),
        }
        for name, rows in kinds.items():
            yield f"{n} {name}", rows, rows @ rng.normal(size=n) + rows[:, 0] * rows[:, 1]
    for n, n_levels in (4, 2), (6, 4), (15, 2):
        rows = rng.integers(n_levels, size=(_N_ROWS, n)).astype(float)
        yield f"{n} of {n_levels} levels", rows, rows @ rng.normal(size=n) + 2 * rows[:, 0] * rows[:, 1]
    for name, target in ("california_housing", "MedHouseVal"), ("nhanes1", "y"):
        frame = pd.read_csv(data / f"{name}/{name}.csv").dropna()
        yield name, frame.drop(columns=target).to_numpy(float), frame[target].to_numpy()


def _by_player(result) -> np.ndarray:
    """Shape (3, players): the estimates and their bounds."""
    if isinstance(result, ip.Explanation):
        return result.totals.to_numpy() + np.outer([0, -1, 1], result.shapley_half_widths)
    return result.terms.sort_values("indices")[["effect", "low", "high"]].to_numpy().T


def _summary(found: list[np.ndarray], truths: list[np.ndarray]) -> tuple[str, str, str]:
    """The last figure is the factor by which all intervals could shrink and still cover 95 %."""
    estimates, lows, highs = np.hstack(found)
    truth = np.hstack(truths)
    rounding = 1e-6 * np.abs(truth).max()
    errors = np.maximum(np.abs(truth - estimates) - rounding, 0)
    reaches = np.maximum(np.where(truth > estimates, highs - estimates, estimates - lows), 1e-300)
    needed = max(np.quantile(errors / reaches, 0.95), 1e-3)
    return f"{np.mean(errors <= reaches):.1%}", f"{np.sum((lows == highs) & (errors > 0))}", f"{1 / needed:.2f}"


def _marginal(model, rows: np.ndarray, weights: np.ndarray | None) -> Iterator[tuple[str, ...]]:
    seeds = range(_N_INTERVALS // rows.shape[1])
    if weights is None:
        truths = [ip.explain(ip.tabular(model, rows[seed], rows), ip.Shapley()).totals.to_numpy() for seed in seeds]
    else:
        truths = [weights * (rows[seed] - rows.mean(0)) for seed in seeds]
    for name, method in ("Concise's totals", ip.Concise()), ("Shapley", ip.Shapley()):
        games = (ip.tabular(model, rows[seed], rows, use_leaves=False, seed=seed) for seed in seeds)
        results = [ip.explain(game, method, seed=seed, reruns=0) for seed, game in zip(seeds, games, strict=True)]
        yield name, *_summary(list(map(_by_player, results)), truths)
        if weights is not None and name != "Shapley":
            terms = [result.terms.query("kind == 'and'") for result in results]
            found = [frame[["effect", "low", "high"]].to_numpy().T for frame in terms]
            listed = [truth[[i for (i,) in frame.indices]] for truth, frame in zip(truths, terms, strict=True)]
            if sum(map(len, listed)):
                yield "Concise's terms", *_summary(found, listed)


def _preddiff(model, rows: np.ndarray) -> Iterator[tuple[str, ...]]:
    n_repeats = 4
    for imputer in "marginal", "gaussian", "copula", "trees", "neighbours":
        found = []
        truths = []
        n_explained = _N_INTERVALS // rows.shape[1] // n_repeats
        for index, game in enumerate(ip.tabular_many(model, rows[:n_explained], rows, imputer=imputer)):
            truth = ip.explain(game, ip.PredDiff(draws=_TRUE_DRAWS), seed=_TRUE_DRAWS).totals.to_numpy()
            for seed in range(n_repeats * index, n_repeats * (index + 1)):
                found.append(_by_player(ip.explain(game, ip.PredDiff(), seed=seed)))
                truths.append(truth)
        yield f"PredDiff, {imputer}", *_summary(found, truths)


def run(data: Path):
    for name, rows, targets in backgrounds(data):
        weights = np.linalg.lstsq(rows - rows.mean(0), targets)[0]
        trees = xgboost.XGBRegressor(n_estimators=40, max_depth=4).fit(rows, targets)
        for kind, model, known in ("linear", lambda x, w=weights: x @ w, weights), ("trees", trees, None):
            yield from ((name, kind, *row) for row in _marginal(model, rows, known))
            if rows.shape[1] <= 10:
                yield from ((name, kind, *row) for row in _preddiff(model, rows))
