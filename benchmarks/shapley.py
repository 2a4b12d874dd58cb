"""Shapley values and indices against shap and shapiq, on real games whose scores cost nothing."""

import time
import warnings
from pathlib import Path

import numpy as np
import shap
import shapiq

import interplay as ip
from benchmarks.measuring import Row, faster, seconds
from interplay.core.subsets import player_count, shapley_values, to_keys


def _ours(score, n, budget, seed):
    e = ip.explain(ip.Game(score, n), ip.Shapley(budget=budget), seed=seed)
    return np.bincount(e.listed.members, e.listed.effects)


def _kernel(score, n, budget, seed):
    np.random.seed(seed)  # noqa: NPY002  (its only source of chance)
    explainer = shap.KernelExplainer(lambda rows: score(rows > 0.5), np.zeros((1, n)))
    return explainer.shap_values(np.ones(n), nsamples=budget - 2, l1_reg=False, silent=True)


def _permutation(score, n, budget, seed):
    explainer = shap.PermutationExplainer(lambda rows: score(rows > 0.5), np.zeros((1, n)), seed=seed)
    return explainer(np.ones((1, n)), max_evals=budget, silent=True).values[0]


def _shapiq(score, n, budget, seed):
    return shapiq.KernelSHAP(n, pairing_trick=True, random_state=seed).approximate(budget, score).get_n_order_values(1)


def _measure(estimator, tables, budget):
    """The geometric mean over games of the root mean squared error, and the seconds a call."""
    errors, spent = [], []
    for table in tables:
        truth, misses = shapley_values(table), []
        for seed in range(100, 106):
            start = time.perf_counter()
            found = estimator(lambda masks, table=table: table[to_keys(masks)], player_count(table), budget, seed)
            spent.append(time.perf_counter() - start)
            misses.append(found - truth)
        errors.append(np.sqrt(np.mean(np.square(misses))))
    return np.exp(np.mean(np.log(errors))), np.median(spent)


def _exact(table, index, order):
    ours = seconds(lambda: ip.explain(ip.Game.from_table(table), ip.Shapley(index, order)), 20)
    theirs = seconds(lambda: shapiq.ExactComputer(n_players=12, game=lambda masks: table[to_keys(masks)])(index, order))
    return faster(f"Exact {index}, 12 players, against shapiq", ours, theirs, "100×")


def run(shared: Path):
    warnings.simplefilter("ignore")
    table = np.load(shared / "games/plain/bike_forest_1.npy")
    for index, order in ("SV", 1), ("k-SII", 2), ("FSII", 2):
        yield _exact(table, index, order)

    tables = [table for table in map(np.load, sorted(shared.glob("games/plain/*.npy"))) if len(table) >= 4096]
    peers = {"shap KernelExplainer": _kernel, "shap PermutationExplainer": _permutation, "shapiq KernelSHAP": _shapiq}
    for budget in 512, 2048:
        (error, time_taken), (halved, _) = (_measure(_ours, tables, calls) for calls in (budget, budget // 2))
        for name, peer in peers.items():
            their_error, their_time = _measure(peer, tables, budget)
            measured = (
                f"{error / their_error:.2f} of the error ({halved / their_error:.2f} at half the calls), "
                f"{time_taken / their_time:.2f} of the time ({time_taken * 1e3:.1f} ms)"
            )
            yield Row(
                f"Sampled Shapley values, {budget:,} calls, against {name}", measured, "1 of the error, 0.5 of the time"
            )
