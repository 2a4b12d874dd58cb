"""Seeded games whose truth is known: whole tables of real models, and planted terms."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import interplay as ip
from benchmarks.data import files
from interplay.core.subsets import Floats, Masks, player_count, to_keys

Term = tuple[str, tuple[int, ...]]

_STEP = 1e-4


class Known(NamedTuple):
    """A score without noise, its true terms if it was planted, and its table if it has one.

    `perturbed` is the same model on a slightly changed input.
    """

    score: Callable[[Masks], Floats]
    n_players: int
    terms: dict[Term, float] | None = None
    table: Floats | None = None
    noise: float = 0.0
    perturbed: "Known | None" = None

    def game(self, seed: int, kind: type[ip.Game] = ip.Game) -> ip.Game:
        """A new game, which adds the noise to each call."""
        rng = np.random.default_rng(seed)
        perturb = self.perturbed and (lambda _: self.perturbed.game(seed, kind))
        return kind(lambda masks: self.score(masks) + self.noise * rng.normal(size=len(masks)), self.n_players, perturb)


class NetworkGame(ip.Game):
    """Gets the budget and the stages of a text or a picture."""

    is_network = True
    may_be_noisy = False


class GuidedGame(NetworkGame):
    """Also has gradients. Its score must take presences between 0 and 1, as that of `network` does."""

    def __init__(self, score: Callable[[Floats], Floats], *arguments: object) -> None:
        super().__init__(score, *arguments)
        self._smooth_score = score

    def slopes(self, presences: Floats) -> Floats:
        steps = _STEP * np.eye(presences.shape[1])
        return (
            np.array([self._smooth_score(at + steps) - self._smooth_score(at - steps) for at in presences]) / 2 / _STEP
        )


class CostlyGame(ip.Game):
    """Gets the few dozen masks of a language model's answer."""

    is_costly = True
    may_be_noisy = False


def from_table(table: Floats) -> Known:
    return Known(lambda masks: table[to_keys(masks)], player_count(table), table=table)


def real(data: Path, seed: int, min_players: int = 0) -> list[Known]:
    """One game of each kind in games/plain. Three seeds in a row share none."""
    tables = [np.load(path) for path in files(data, f"games/plain/*_{seed % 3 + 1}.npy")]
    return [from_table(table) for table in tables if player_count(table) >= min_players]


def perturbed(data: Path) -> list[Known]:
    """Networks' tables, each with that of a perturbed input."""
    tables = [np.load(path) for path in files(data, "games/perturbed/*.npy")]
    return [from_table(each[0])._replace(perturbed=from_table(each[1])) for each in tables]


def passages(data: Path) -> list[Known]:
    """A language model's log-probability of its answer, as ten passages are deleted."""
    return [from_table(np.load(path)["table"].astype(float)) for path in files(data, "games/context/*.npz")]


def planted(rng: np.random.Generator, n_players: int, n_terms: int, noise: float = 0.0, bends: bool = False) -> Known:
    """A heavy-tailed sum of the players, which may saturate, and interactions of two to four, from faint to strong.

    `noise` is a share of the scores' standard deviation.
    """
    weights = rng.laplace(size=n_players) * rng.random(n_players) ** 2
    weights *= 2 / np.linalg.norm(weights)
    terms = {}
    for effect in np.geomspace(3, 0.4, n_terms):
        members = np.sort(rng.choice(n_players, rng.choice([2, 2, 3, 4]), replace=False))
        terms[str(rng.choice(["and", "or"])), tuple(members.tolist())] = effect * rng.choice([-1, 1])
    centre = weights.sum() / 2 + rng.normal(0, 0.5)

    def score(masks: Masks) -> Floats:
        sums = masks @ weights
        scores = 2 * np.tanh(sums - centre) if bends else sums
        for (kind, members), effect in terms.items():
            scores = scores + effect * (masks[:, members].all(1) if kind == "and" else masks[:, members].any(1))
        return scores

    return Known(score, n_players, terms, noise=noise * score(uniform_masks(n_players)).std())


def network(rng: np.random.Generator, n_players: int) -> Known:
    """A small random network, which has no short list of true terms."""
    weights = rng.normal(size=(n_players, 6)) * rng.random((n_players, 1)) ** 3
    weights *= 2.5 / np.linalg.norm(weights, axis=0)
    biases = rng.normal(0, 0.7, 6) - weights.sum(0) / 2
    readout = rng.normal(size=6)
    return Known(lambda masks: np.tanh(masks @ weights + biases) @ readout, n_players)


def uniform_masks(n_players: int) -> Masks:
    """The masks on which fits are judged."""
    return np.random.default_rng(n_players).random((1024, n_players)) < 0.5
