"""The default method's short fit: the evidence that it asks of a term, and how hard it searches."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants import games
from benchmarks.constants.games import Known
from benchmarks.constants.harness import Case, Figures, Objective, sweeps, timed


def measure(known: Known, method: ip.Concise, seed: int, kind: type[ip.Game] = ip.Game) -> Figures:
    """1 − R² against the scores without noise, the interactions listed, and how many of them were not planted."""
    result, seconds = timed(lambda: ip.explain(known.game(seed, kind), method, seed=seed, reruns=0))
    masks = games.uniform_masks(known.n_players)
    truth = known.score(masks)
    misfit = np.mean((result.predict(masks) - truth) ** 2) / truth.var()
    listed = [members for _, members in result.listed.as_dict() if len(members) > 1]
    figures = {"misfit": misfit, "interactions": len(listed), "seconds": seconds}
    if known.terms is not None:
        # The AND and the OR of a pair differ only by single effects, so the players alone say whether a term is true.
        figures["false"] = len(set(listed) - {members for _, members in known.terms})
    return figures


def _cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for known in games.real(data, seed):
        yield partial(measure, known, ip.Concise(budget=512), seed)
    yield partial(measure, games.planted(rng, 20, 0, noise=0.4), ip.Concise(budget=512), seed)
    yield partial(measure, games.planted(rng, 20, 5, noise=0.3), ip.Concise(budget=512), seed)


# An interaction has to explain 0.2 % of the variance to be worth reading, and a false one costs ten times that.
_PRICES = {"misfit": 1, "interactions": 0.002, "false": 0.02}
EVIDENCE = Objective(_cases, _PRICES, margin=0.002)

SWEEPS = [
    *sweeps(EVIDENCE, "methods.concise.short.selection", "MIN_GAIN"),
]
