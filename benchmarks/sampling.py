"""`Concise(terms=None)` from sampled masks, against ProxySPEX and a ridge regression on all pairs."""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import shapiq
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.preprocessing import PolynomialFeatures

import interplay as ip
from benchmarks.adapters import DISTILBERT
from benchmarks.measuring import Row
from interplay.core.subsets import player_count, to_keys


def _ours(score, n, budget):
    return ip.explain(ip.Game(score, n), ip.Concise(terms=None, budget=budget)).predict


def _proxyspex(score, n, budget):
    # Of full order, the index is the Möbius transform of its whole surrogate.
    found = shapiq.ProxySPEX(n=n, index="FBII", max_order=n, random_state=0).approximate(budget, score)
    return lambda masks: sum(found[members] * masks[:, list(members)].all(1) for members in found.interaction_lookup)


def _ridge(score, n, budget):
    masks, pairs = np.random.default_rng(0).random((budget, n)) < 0.5, PolynomialFeatures(interaction_only=True)
    model = RidgeCV(np.logspace(-2, 4, 13)).fit(pairs.fit_transform(2.0 * masks - 1), score(masks))
    return lambda masks: model.predict(pairs.transform(2.0 * masks - 1))


def _measure(fit, score, n, budget):
    """R² on fresh random masks, and the seconds spent outside the model."""
    inside = []

    def timed(masks):
        start = time.perf_counter()
        scores = score(np.asarray(masks, bool))
        inside.append(time.perf_counter() - start)
        return scores

    start = time.perf_counter()
    predict = fit(timed, n, budget)
    outside, unseen = time.perf_counter() - start - sum(inside), np.random.default_rng(99).random((400, n)) < 0.5
    return r2_score(score(unseen), predict(unseen)), outside


def _compare(what, games, budget):
    ours, spex, ridge, halved = (
        np.mean([_measure(fit, score, n, calls) for score, n in games], 0)
        for fit, calls in ((_ours, budget), (_proxyspex, budget), (_ridge, budget), (_ours, budget // 2))
    )
    measured = (
        f"{ours[0]:.3f} ({halved[0]:.3f} at half the calls), in {spex[1] / ours[1]:.0f}× less time ({ours[1]:.2g} s)"
    )
    return Row(f"R², {what}, {budget:,} calls", f"{measured}; ProxySPEX {spex[0]:.3f}, ridge {ridge[0]:.3f}")


def real_games(data: Path):
    tables = [table for table in map(np.load, sorted(data.glob("games/plain/*.npy"))) if len(table) >= 1 << 14]
    return [(lambda masks, table=table: table[to_keys(masks)], player_count(table)) for table in tables]


def run(data: Path):
    warnings.simplefilter("ignore")
    for budget in 256, 1024:
        yield _compare("mean of 12 games of 14 and 16 players", real_games(data), budget)
    reviews = pd.read_csv(data / "sst2/dev.tsv", sep="\t", quoting=3).sentence
    for review in reviews[reviews.str.count(r"\b[a-z]+\b") >= 43][:2]:
        game = ip.text(DISTILBERT, review)
        yield _compare(f"DistilBERT, {len(game.players)} words", [(game, len(game.players))], 768)
