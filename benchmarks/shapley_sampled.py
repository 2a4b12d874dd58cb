"""Sampled Shapley values and pairs on real games, against shapiq's best estimators at equal calls.

Values are compared with whichever of OddSHAP, LeverageSHAP and RegressionMSR has the least error in that row, and pairs
(SII) with ProxySHAP. An error is the root mean squared one, relative to the true values. Times are the processor's,
less the game's own.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xgboost
from PIL import Image
from scipy.stats import gmean
from shapiq.approximator import LeverageSHAP, OddSHAP, ProxySHAP, RegressionMSR

import interplay as ip
from benchmarks.data import files
from benchmarks.measuring import TimedFunction, timed
from interplay.core.subsets import player_count, to_keys

HEADINGS = (
    "Games (players)",
    "Calls",
    "Best peer",
    "Error of values",
    "÷ its",
    "Time ÷ its",
    "Error ÷ OddSHAP's",
    "Time ÷ OddSHAP's",
    "Default's totals ÷ ours",
    "Error of pairs",
    "÷ ProxySHAP's",
    "Time ÷ its",
    "Covered: values, totals, pairs",
)
VALUE_PEERS = {"OddSHAP": OddSHAP, "LeverageSHAP": LeverageSHAP, "RegressionMSR": partial(RegressionMSR, index="SV")}
BUDGETS = (128, 256, 1024, 4096)
SEEDS = range(100, 104)
# An error under this is rounding, and counts as this much.
EXACT = 1e-5


class Case(NamedTuple):
    score: Callable
    values: np.ndarray
    pairs: np.ndarray


class Figures(NamedTuple):
    error: float
    seconds: float
    covered: float

    def shares_of(self, peer: "Figures") -> tuple[float, float]:
        return self.error / peer.error, self.seconds / peer.seconds


def _pairs_of(values_by_set, n):
    """Those of all pairs, in the order of `np.triu_indices`."""
    matrix = np.zeros((n, n))
    for members, value in values_by_set:
        if len(members) == 2:
            matrix[members] = value
    return matrix[np.triu_indices(n, 1)]


def _case(game, score):
    exact = ip.explain(game, ip.Shapley("SII"))
    pairs = _pairs_of(zip(exact.listed.indices, exact.listed.effects, strict=True), len(game.players))
    return Case(score, exact.player_totals(), pairs)


def _tree_cases(rows, labels):
    """Three rows, against 1, 20 and 50 background rows."""
    model = xgboost.XGBClassifier(n_estimators=100, max_depth=6).fit(rows, labels)
    games = [ip.tabular(model, rows[row], rows[100 : 100 + size]) for row, size in enumerate((1, 20, 50))]
    return [_case(game, game) for game in games]


def _cases(data: Path) -> Iterator[tuple[str, list[Case]]]:
    for kind in "adult_boosting", "sentiment", "resnet", "vit16":
        tables = [np.load(path) for path in files(data, f"games/plain/{kind}_*.npy")]
        cases = [_case(ip.Game.from_table(table), lambda masks, table=table: table[to_keys(masks)]) for table in tables]
        yield f"{kind} ({player_count(tables[0])})", cases

    adult = pd.read_csv(data / "adult/train.csv", nrows=8000)
    is_rich = adult.pop("income") == ">50K"
    one_hot = pd.get_dummies(adult).astype(float)
    one_hot = one_hot[one_hot.std().sort_values(ascending=False).index].to_numpy()
    mnist = np.load(data / "mnist/mnist.npz")
    digits = [Image.fromarray(digit[4:24, 4:24]) for digit in mnist["x_train"][:4000]]
    for side in 5, 10:
        yield f"XGBoost, Adult ({side**2})", _tree_cases(one_hot[:, : side**2], is_rich)
        pixels = np.array([np.ravel(digit.resize((side, side), Image.Resampling.BOX)) for digit in digits], float)
        yield f"XGBoost, MNIST ({side**2})", _tree_cases(pixels, mnist["y_train"][:4000] > 4)


def _values(score, n, budget, seed):
    listed = ip.explain(ip.Game(score, n), ip.Shapley(budget=budget), seed=seed).listed
    order = np.argsort(listed.members)
    return np.array(listed.effects)[order], (np.array(listed.high) - listed.effects)[order]


def _totals(score, n, budget, seed):
    result = ip.explain(ip.Game(score, n), ip.Concise(budget=budget), seed=seed)
    return result.player_totals(), result.shapley_half_widths


def _pairs(score, n, budget, seed):
    listed = ip.explain(ip.Game(score, n), ip.Shapley("SII", budget=budget), seed=seed).listed
    return lambda: (
        _pairs_of(zip(listed.indices, listed.effects, strict=True), n),
        _pairs_of(zip(listed.indices, np.array(listed.high) - listed.effects, strict=True), n),
    )


def _peer_values(peer, score, n, budget, seed):
    return peer(n, random_state=seed).approximate(budget, score).get_n_order_values(1), None


def _proxy_shap(score, n, budget, seed):
    found = ProxySHAP(n, max_order=2, index="SII", random_state=seed).approximate(budget, score)
    return lambda: (_pairs_of(found.dict_values.items(), n), None)


def _trial(estimator, case, budget, seed):
    """The relative error, the seconds, and the share of intervals that cover."""
    score = TimedFunction(case.score)
    seconds, found = timed(partial(estimator, score, len(case.values), budget, seed))
    # Pairs are put in order off the clock.
    (estimates, half_widths), truth = (found(), case.pairs) if callable(found) else (found, case.values)
    misses = np.abs(estimates - truth)
    covered = np.nan if half_widths is None else np.mean(misses <= np.add(half_widths, 1e-9))
    return max(np.linalg.norm(misses) / np.linalg.norm(truth), EXACT), seconds - score.seconds, covered


def _measure(estimator, cases, budget) -> Figures:
    """The error is the geometric mean over games of the root mean square over seeds."""
    trials = np.array([[_trial(estimator, case, budget, seed) for seed in SEEDS] for case in cases])
    errors, seconds, covered = trials.transpose(2, 0, 1)
    return Figures(gmean(np.sqrt(np.mean(errors**2, axis=1))), np.median(seconds), covered.mean())


def _compare(cases, budget) -> tuple[str, list[float]]:
    """The best peer for values, and the figures of the columns after it."""
    values, totals, pairs, proxy_shap = (
        _measure(each, cases, budget) for each in (_values, _totals, _pairs, _proxy_shap)
    )
    peers = {name: _measure(partial(_peer_values, peer), cases, budget) for name, peer in VALUE_PEERS.items()}
    best = min(peers, key=lambda name: peers[name].error)
    return best, [
        values.error,
        *values.shares_of(peers[best]),
        *values.shares_of(peers["OddSHAP"]),
        totals.error / values.error,
        pairs.error,
        *pairs.shares_of(proxy_shap),
        *(each.covered for each in (values, totals, pairs)),
    ]


def _cells(figures) -> list[str]:
    """Coverage is not a number where the result gives no intervals."""
    cells = ["–" if np.isnan(figure) else f"{figure:.2g}" if figure < 0.1 else f"{figure:.2f}" for figure in figures]
    return [*cells[:-3], ", ".join(cells[-3:])]


def run(data: Path):
    rows = []
    for name, cases in _cases(data):
        for budget in BUDGETS:
            best, figures = _compare(cases, budget)
            rows.append(figures)
            yield name, f"{budget:,}", best, *_cells(figures)
    yield "Geometric mean", "", "", *_cells(gmean(rows, nan_policy="omit"))
