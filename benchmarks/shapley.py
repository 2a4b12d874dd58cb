"""Shapley values and indices against shapiq, on real games. Times are the processor's, less the game's own.

OddSHAP and ProxySHAP take shapiq 1.8, and so Python 3.12. With an older shapiq their columns are empty.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapiq
import xgboost
from PIL import Image

import interplay as ip
from interplay.core.subsets import player_count, to_keys

HEADINGS = (
    "Games (players)",
    "Calls",
    "Error of values",
    "÷ OddSHAP's",
    "Time ÷ its",
    "Default's totals ÷ ours",
    "Error of pairs",
    "÷ ProxySHAP's",
    "Time ÷ its",
    "Covered: values, totals, pairs",
)
BUDGETS = (128, 256, 1024, 4096)
SEEDS = range(100, 104)
# An error under this is rounding, and counts as this much.
EXACT = 1e-5


class Case(NamedTuple):
    score: Callable
    values: np.ndarray
    pairs: np.ndarray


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
        tables = [np.load(path) for path in sorted(data.glob(f"games/plain/{kind}_*.npy"))]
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


def _odd_shap(score, n, budget, seed):
    return shapiq.approximator.OddSHAP(n, random_state=seed).approximate(budget, score).get_n_order_values(1), None


def _proxy_shap(score, n, budget, seed):
    found = shapiq.approximator.ProxySHAP(n, max_order=2, index="SII", random_state=seed).approximate(budget, score)
    return lambda: (_pairs_of(found.dict_values.items(), n), None)


def _trial(estimator, case, budget, seed):
    """The relative error, the seconds, and the share of intervals that cover."""
    in_game = 0.0

    def score(masks):
        nonlocal in_game
        start = time.process_time()
        scores = case.score(masks)
        in_game += time.process_time() - start
        return scores

    start = time.process_time()
    found = estimator(score, len(case.values), budget, seed)
    seconds = time.process_time() - start - in_game
    # Pairs are put in order off the clock.
    (estimates, half_widths), truth = (found(), case.pairs) if callable(found) else (found, case.values)
    misses = np.abs(estimates - truth)
    covered = np.nan if half_widths is None else np.mean(misses <= np.add(half_widths, 1e-9))
    return max(np.linalg.norm(misses) / np.linalg.norm(truth), EXACT), seconds, covered


def _measure(estimators, cases, budget):
    """For each estimator: the geometric mean over games of the root mean squared error, the time, and the coverage."""
    trials = np.array(
        [[[_trial(each, case, budget, seed) for each in estimators] for seed in SEEDS] for case in cases]
    ).transpose(3, 2, 0, 1)
    errors = np.exp(np.log((trials[0] ** 2).mean(2)).mean(1) / 2)
    return errors, np.median(trials[1], axis=(1, 2)), trials[2].mean((1, 2))


def run(data: Path):
    warnings.simplefilter("ignore")
    peers = [_odd_shap, _proxy_shap] if hasattr(shapiq.approximator, "OddSHAP") else []
    rows = []
    for name, cases in _cases(data):
        for budget in BUDGETS:
            errors, seconds, covered = _measure([_values, _totals, _pairs, *peers], cases, budget)
            values, totals, pairs, odd_shap, proxy_shap = np.append(errors, [np.nan] * (2 - len(peers)))
            time_shares = seconds[[0, 2]] / (seconds[3:] if peers else np.nan)
            rows.append([values, values / odd_shap, time_shares[0], totals / values])
            rows[-1] += [pairs, pairs / proxy_shap, time_shares[1], *covered[:3]]
            yield _formatted(name, f"{budget:,}", rows[-1])
    yield _formatted("Geometric mean", "", np.exp(np.log(rows).mean(0)))


def _formatted(name, calls, figures):
    cells = ["" if np.isnan(figure) else f"{figure:.2g}" if figure < 0.1 else f"{figure:.2f}" for figure in figures]
    return name, calls, *cells[:-3], ", ".join(cells[-3:])
