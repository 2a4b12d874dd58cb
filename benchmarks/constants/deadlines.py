"""`Concise(seconds=…)`: how well it fits in the time, and how far it overruns.

The clock is simulated, so the machine's load does not matter. Only the model takes time, and the churn is not judged.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import interplay as ip
from benchmarks.constants import games
from benchmarks.constants.fits import MARGIN
from benchmarks.constants.harness import Case, Figures, Objective, sweeps
from interplay.core.subsets import Floats
from interplay.methods import interruption

_CALL_OVERHEAD = 4
_JITTER = 0.25


class _Time:
    """Stands in for the module `time`. A row takes about a second, and each call a few more."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._now = 0.0

    def monotonic(self) -> float:
        return self._now

    def slowed(self, model: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
        def slow_model(rows: Floats) -> Floats:
            self._now += (_CALL_OVERHEAD + len(rows)) * self._rng.lognormal(0, _JITTER)
            return model(rows)

        return slow_model


def _network_game(score: Callable[[Floats], Floats], n_players: int) -> ip.Game:
    return games.NetworkGame(score, n_players, lambda _: games.NetworkGame(lambda masks: score(masks), n_players))


def _table_game(model: Callable[[Floats], Floats], n_players: int) -> ip.Game:
    rows = np.random.default_rng(0).random((200, n_players))
    return ip.tabular(model, np.ones(n_players), rows)


def _in_time(make: Callable[..., ip.Game], known: games.Known, seconds: float, seed: int) -> Figures:
    time = _Time(seed)
    game = make(time.slowed(known.score), known.n_players)
    start = time.monotonic()
    with patch.object(interruption, "time", time):
        result = ip.explain(game, ip.Concise(seconds=seconds), seed=seed)
    used = (time.monotonic() - start) / seconds
    masks = games.uniform_masks(known.n_players)
    truth = game(masks)
    misfit = np.mean((result.predict(masks) - truth) ** 2) / truth.var()
    return {"misfit": misfit, "overrun": max(used - 1, 0), "time used": used}


def _cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for n_players, limits in (8, (150, 300, 400, 500)), (16, (80, 130, 200, 300)), (30, (150, 250, 400)):
        for seconds in limits:
            yield partial(_in_time, _network_game, games.network(rng, n_players), seconds, seed + seconds)
    for seconds in 5000, 12_000, 30_000:
        yield partial(_in_time, _table_game, games.network(rng, 20), seconds, seed + seconds)


# To take a tenth more than the limit costs as much as 0.02 of R².
IN_TIME = Objective(_cases, {"misfit": 1, "overrun": 0.2}, margin=MARGIN)

SWEEPS = [
    *sweeps(IN_TIME, "methods.concise.method", "_PILOT_MASKS _TABLE_TIME_SHARE _RERUN_TIME_SHARE"),
    *sweeps(
        IN_TIME, "methods.concise.stages", "_FEW_MASKS _BLOCKS_GROWTH _SCORING_SHARE", _MIN_STAGE_GROWTH=(1.02, 1.3)
    ),
]
