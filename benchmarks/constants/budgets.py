"""How many masks the default method scores, how it divides them, and when it stops."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants import games
from benchmarks.constants.fits import MARGIN, PRICES, fit
from benchmarks.constants.games import CostlyGame, GuidedGame, Known, NetworkGame
from benchmarks.constants.harness import Case, Figures, Objective, sweeps, timed
from benchmarks.constants.networks import perceptron


def _cheap_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for known in games.network(rng, 18), games.network(rng, 80), games.planted(rng, 24, 5, noise=0.3):
        yield partial(fit, known, ip.Concise(), seed)
    for budget, known in zip((100, 200, 200, 1000), games.real(data, seed, min_players=14), strict=True):
        yield partial(fit, known, ip.Concise(budget=budget), seed)


def _network_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for known in games.real(data, seed, min_players=12):
        yield partial(fit, known, ip.Concise(), seed, NetworkGame)
    for n_terms in 0, 1, 2:  # These settle early.
        yield partial(fit, games.planted(rng, 12, n_terms, bends=True), ip.Concise(), seed, NetworkGame)
    for n_players in 20, 28, 200:
        yield partial(fit, games.network(rng, n_players), ip.Concise(), seed, GuidedGame)


def _costly_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    wide = [games.network(rng, n_players) for n_players in (20, 36, 70)]
    for known in games.passages(data) + wide:
        yield partial(fit, known, ip.Concise(), seed, CostlyGame)


def _churn(known: Known, kind: type[ip.Game], seed: int, true_churn: float) -> Figures:
    game = known.game(seed, kind)
    churn = ip.explain(game, ip.Concise(budget=2 * len(known.table)), seed=seed).churn
    return {"churn's error": abs(churn - true_churn), "masks": game.n_model_rows}


def _churn_cases(data: Path, seed: int) -> Iterator[Case]:
    """A short rerun stands in for one that scores the perturbed input's whole table."""
    for known in games.perturbed(data):
        true_churn = ip.explain(known.game(seed), seed=seed).churn
        yield from (partial(_churn, known, kind, seed, true_churn) for kind in (NetworkGame, CostlyGame))


def _zoom(seed: int) -> Figures:
    """A text of 30 sentences, in which a few words act alone and two pairs act together."""
    rng = np.random.default_rng(seed)
    words = [f"w{number}" for number in range(300)]
    text = " ".join(f"The {' '.join(words[start : start + 10])}." for start in range(0, 300, 10))
    terms = [set(rng.choice(words, size, replace=False)) for size in (1, 2, 1, 2, 1, 1, 1, 1)]
    effects = 0.6 ** np.arange(len(terms))

    def model(texts: list[str]) -> list[float]:
        kept = [set(text.replace(".", "").split()) for text in texts]
        return [effects @ [term <= each for term in terms] for each in kept]

    game = ip.text(model, text, returns="values")
    players = set(ip.explain(game, ip.Shapley(budget=400), zoom=True, seed=seed).players)
    return {"unresolved": effects @ [not term <= players for term in terms] / effects.sum(), "players": len(players)}


def _zoom_cases(data: Path, seed: int) -> list[Case]:
    return [partial(_zoom, 4 * seed + number) for number in range(4)]


class _Adapter(ip.Adapter):
    """As users write one. It has no budget of its own."""

    def __init__(self, known: Known) -> None:
        self._known = known

    def outputs(self, batch: ip.Batch) -> np.ndarray:
        return self._known.score(batch.masked(np.ones(self._known.n_players)))


def _by_default(make: Callable[[], ip.Game], seed: int) -> Figures:
    game = make()
    result, seconds = timed(lambda: ip.explain(game, seed=seed, reruns=0))
    figures = {"rows": game.n_model_rows, "seconds": seconds}
    masks = games.uniform_masks(len(game.players))[:256]
    truth = game(masks)
    return figures | {"misfit": np.mean((result.predict(masks) - truth) ** 2) / truth.var()}


def _adapter_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for n_players in 24, 60, 160, 250:
        examples = ip.Examples(rng.random((200, n_players)))
        make = partial(ip.adapt, _Adapter(games.network(rng, n_players)), list(map(str, range(n_players))), examples)
        yield partial(_by_default, make, seed)


def _backend_cases(data: Path, seed: int) -> Iterator[Case]:
    """Networks on both sides of the size from which a row counts as dear."""
    import torch

    windows = np.random.default_rng(seed).normal(size=(200, 32, 1))
    for width, imputer in (200, None), (450, "mean"), (650, "mean"):
        model = torch.nn.Sequential(torch.nn.Flatten(), perceptron(width, seed)).eval()
        make = partial(ip.series, model, windows[0], windows, players=32, imputer=imputer, returns="logits")
        yield partial(_by_default, make, seed)


# What twice the masks have to buy in R² rises with their cost.
_PRICES = PRICES | {"misstated": 0.2}
CHEAP = Objective(_cheap_cases, _PRICES, {"masks": 0.005}, MARGIN)
NETWORK = Objective(_network_cases, _PRICES, {"masks": 0.02}, MARGIN)
COSTLY = Objective(_costly_cases, _PRICES, {"masks": 0.04}, MARGIN)
CHURN = Objective(_churn_cases, {"churn's error": 1}, {"masks": 0.2}, margin=0.01)
ZOOM = Objective(_zoom_cases, {"unresolved": 1}, {"players": 0.1}, margin=0.01)
ADAPTERS = Objective(_adapter_cases, {"misfit": 1}, {"rows": 0.02}, MARGIN)
BACKENDS = Objective(_backend_cases, {"misfit": 1}, {"seconds": 0.02}, MARGIN)

_ALLOCATION = "methods.sampling.allocation"
SWEEPS = [
    *sweeps(
        CHEAP,
        _ALLOCATION,
        """_DEFAULT_FIT_MASKS _DEFAULT_FIT_MASKS_PER_PLAYER _HELD_OUT_ONE_IN _HELD_OUT_BOUNDS _DUMMY_ONE_IN
        _MAX_DUMMY_MASKS _REPEAT_ONE_IN _MAX_CROSS_VALIDATED""",
    ),
    *sweeps(CHEAP, "methods.concise.stages", "_MIN_FIRST_MASKS _MIN_FIRST_MASKS_PER_PLAYER"),
    *sweeps(CHEAP, "methods.concise.stopping", "_MIN_GAIN"),
    *sweeps(CHEAP, "methods.sampling.noise", "MAX_REPEATS"),
    *sweeps(NETWORK, _ALLOCATION, "_NETWORK_MASKS _NETWORK_MASKS_PER_PLAYER"),
    *sweeps(NETWORK, "methods.concise.stages", _GROWTH=(1.25, 2.0), _N_NETWORK_FITS=(2, 4)),
    *sweeps(NETWORK, "methods.concise.stopping", "_MIN_GAIN_OF_SAME_ROWS _MIN_SETTLED_FIDELITY"),
    *sweeps(
        COSTLY,
        _ALLOCATION,
        """_COSTLY_MASKS _COSTLY_MASKS_PER_PLAYER _COSTLY_FIRST_PLAYERS _COSTLY_MASKS_PER_FURTHER_PLAYER
        _MAX_COSTLY_CROSS_VALIDATED""",
    ),
    *sweeps(CHURN, _ALLOCATION, "_RERUN_ONE_IN _FEW_RERUN_MASKS", _MIN_RERUN_MASKS=(8, 128)),
    *sweeps(ZOOM, "methods.zooming", "_MAX_SPLIT_PLAYERS _MIN_RELEVANCE_SHARE _MIN_RANDOM_PAIRS _STANDARD_ERRORS"),
    *sweeps(ADAPTERS, "core.imputed_game", "_BUDGET_MASKS _BUDGET_MASKS_PER_PLAYER _BUDGET_SAMPLES"),
    *sweeps(BACKENDS, "backends.backend", "_AFFORDABLE_MULTIPLICATIONS _LARGE_MULTIPLICATIONS"),
]
