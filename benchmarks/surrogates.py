"""`Concise(terms=None)` against shapiq's ProxySPEX at equal calls: R² on fresh masks, and the time outside the model.

Our calls include those that are held out to measure fidelity. The constants were chosen with the whole tables in view,
but not the texts. Both sides get a text's scores in bfloat16 where the processor has it.
"""

from functools import partial
from pathlib import Path

import numpy as np
import shapiq
from sklearn.metrics import r2_score

import interplay as ip
from benchmarks.data import DISTILBERT, files, reviews
from benchmarks.measuring import TimedFunction, timed
from interplay.core.subsets import player_count, to_keys

HEADINGS = ("Games", "Calls", "Our R²", "ProxySPEX's", "Our processor seconds", "ProxySPEX's")
_N_FRESH_MASKS = 400


def _ours(score, n, budget):
    return ip.explain(ip.Game(score, n), ip.Concise(terms=None, budget=budget)).predict


def _proxyspex(score, n, budget):
    # Of full order, the index is the Möbius transform of its whole surrogate.
    approximator = shapiq.ProxySPEX(n=n, index="FBII", max_order=n, random_state=0)
    approximator.proxy_model.estimator.set_params(n_jobs=1, verbose=-1)
    found = approximator.approximate(budget, score)
    return lambda masks: sum(value * masks[:, list(members)].all(1) for members, value in found.dict_values.items())


def _measure(fit, score, n, budget) -> tuple[float, float]:
    model = TimedFunction(score)
    seconds, predict = timed(partial(fit, model, n, budget))
    fresh = np.random.default_rng(99).random((_N_FRESH_MASKS, n)) < 0.5
    return r2_score(score(fresh), predict(fresh)), seconds - model.seconds


def _compare(what, games, budget) -> tuple[str, ...]:
    ours, theirs = (np.mean([_measure(fit, *game, budget) for game in games], 0) for fit in (_ours, _proxyspex))
    return what, f"{budget:,}", f"{ours[0]:.3f}", f"{theirs[0]:.3f}", f"{ours[1]:.2g}", f"{theirs[1]:.2g}"


def run(data: Path):
    tables = [table for table in map(np.load, files(data, "games/plain/*.npy")) if player_count(table) >= 14]
    games = [(lambda masks, table=table: table[to_keys(masks)], player_count(table)) for table in tables]
    _compare("", games[:1], 256)  # Modules and compiled code are loaded before any clock starts.
    for budget in 256, 1024:
        yield _compare(f"Mean of {len(games)} games of 14 and 16 players", games, budget)
    sentences = reviews(data)
    for review in sentences[sentences.str.count(r"\b[a-z]+\b") >= 43][:2]:
        game, _ = ip.text(DISTILBERT, review).quickened(2000)
        yield _compare(f"DistilBERT, {len(game.players)} words", [(game, len(game.players))], 768)
