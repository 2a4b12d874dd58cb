"""Which parts an answer is said to rest on.

The games are planted log-probabilities, so this shows where the thresholds lie between faint sources and distracting
passages of the sizes assumed here. `python -m benchmarks citations` judges them on a language model.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants.games import CostlyGame
from benchmarks.constants.harness import Case, Figures, Objective, sweeps
from interplay.core.facts import AnswerFacts, Passage
from interplay.core.subsets import all_masks, to_keys
from interplay.results.citations import cite

_N_PARTS = 10
_N_CASES = 84
# Whether the answer is likely, given whether each of the first parts is there, and the sources that say so.
_KINDS = [
    (lambda kept: kept[0], {("alone", (0,))}),
    (lambda kept: kept[0] | kept[1], {("either", (0, 1))}),
    (lambda kept: kept[0] & kept[1], {("together", (0, 1))}),
    (lambda kept: 0.65 * kept[0] + 0.35 * kept[1], {("alone", (0,)), ("alone", (1,))}),
    (lambda kept: np.ones(kept.shape[1]), set()),
    (lambda kept: kept[0] | (kept[1] & kept[2]), {("alone", (0,)), ("together", (1, 2))}),
    (lambda kept: kept[0] & (kept[1] | kept[2]), {("alone", (0,)), ("either", (1, 2))}),
]


def _facts(n_bytes: int, score: str, n_parts: int = _N_PARTS) -> ip.Facts:
    passages = tuple(Passage(f"p{number}", "user", "") for number in range(n_parts))
    return ip.Facts(score=score, answer=AnswerFacts("x" * n_bytes, 0, n_bytes, passages))


def _explained(rng: np.random.Generator, support, is_logarithm: bool) -> ip.Explanation:
    """Sources lift an answer by 3 to 15 nats, or more if it is long. The rest moves it most where it is unlikely."""
    masks = all_masks(_N_PARTS)
    n_bytes = int(rng.choice([10, 30, 120]))
    length = np.sqrt(max(n_bytes / 30, 1))
    lacking = 1.0 - support(masks.T)
    distraction = (masks - 0.5) @ rng.laplace(0, 0.5, _N_PARTS) + rng.normal(0, 0.5, len(masks))
    table = length * (-0.5 - rng.uniform(3, 15) * lacking + (0.4 + 0.6 * lacking) * distraction)
    if not is_logarithm:
        table = 1 / (1 + np.exp(-2.5 - table / length))
    facts = _facts(n_bytes, "log-probability" if is_logarithm else "probability")
    return ip.explain(CostlyGame(lambda some: table[to_keys(some)], _N_PARTS, facts=facts))


def _measure(explanation: ip.Explanation, truth: set) -> Figures:
    citation = cite(explanation)
    found = {(source.kind, source.indices) for source in citation.sources}
    true_parts, found_parts = ({part for _, parts in sources for part in parts} for sources in (truth, found))
    return {
        "missed": len(true_parts - found_parts),
        "false": len(found_parts - true_parts),
        "wrong kind": float(true_parts <= found_parts and not truth <= found),
        "unclear": float(citation.verdict == "unclear"),
    }


def _cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for number in range(_N_CASES):
        support, truth = _KINDS[number % len(_KINDS)]
        yield partial(_measure, _explained(rng, support, is_logarithm=number % 4 > 0), truth)


def _redundant_cases(data: Path, seed: int) -> Iterator[Case]:
    """A model that only replies, and for which any of several parts is enough."""
    for n_parts, n_sources in product((8, 10, 14, 24), range(2, 7)):

        def score(masks: np.ndarray, n_sources: int = n_sources) -> np.ndarray:
            return masks[:, :n_sources].any(1).astype(float)

        explanation = ip.explain(CostlyGame(score, n_parts, facts=_facts(30, "rating", n_parts)), seed=seed)
        yield partial(_measure, explanation, {("either", tuple(range(n_sources)))})


def _verdict(explanation: ip.Explanation, rests_on_context: bool) -> Figures:
    return {"wrong verdict": float((cite(explanation).verdict == "not from the context") == rests_on_context)}


def _noisy_cases(data: Path, seed: int) -> Iterator[Case]:
    """Scores that vary between calls. Every other answer rests on all parts, each too faint to be cited."""
    rng = np.random.default_rng(seed)
    for number, noise in enumerate(np.geomspace(0.3, 2, _N_CASES)):
        lift = number % 2 * rng.uniform(3, 8)

        def score(masks: np.ndarray, lift: float = lift, noise: float = noise) -> np.ndarray:
            return lift * masks.mean(1) - 15 + rng.normal(0, noise, len(masks))

        game = CostlyGame(score, _N_PARTS, facts=_facts(30, "log-probability"))
        game.may_be_noisy = True
        yield partial(_verdict, ip.explain(game), lift > 0)


MISTAKES = Objective(_cases, {"missed": 1, "false": 1, "wrong kind": 0.5, "unclear": 0.5}, margin=0.02)
# A part that is wrongly cited misleads, while "unclear" says that the sources are missing.
REDUNDANT = Objective(_redundant_cases, {"false": 1, "unclear": 0.25}, margin=0.02)
VERDICTS = Objective(_noisy_cases, {"wrong verdict": 1}, margin=0.02)

SWEEPS = [
    *sweeps(
        MISTAKES,
        "results.citations",
        "_MIN_NATS _MIN_SHARE_OF_RANGE _SHORT_SPAN_BYTES _MIN_SHARE_OF_STRONGEST _MIN_DEPENDENCE _MIN_SHARE_ALONE",
        _N_CONTEXTS=(16, 1024),
        _MAX_SHORTFALL=(0.02, 0.3, 1.0),
    ),
    *sweeps(REDUNDANT, "results.citations", _MIN_FIDELITY=(-100.0, 0.0, 0.3, 0.7)),
    *sweeps(VERDICTS, "results.citations", "_NOISE_MARGIN"),
]
