"""The on-manifold paper's Figure 6: how far an attack changes the effects of each order.

The paper plots the mean of |I(S | attacked) − I(S | clean)| over all sets S of an order and over AND and OR. That
depends on how the effects were found, so each way in `WAYS` is run on the same tables of scores.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import interplay as ip
from experiments import tables
from experiments.descent import descend
from experiments.lab import Lab

# Each input is solved with three noisy copies. "clean again" is the control: the same input, with other copies.
COPY_SEEDS = {"clean": (0, 1, 2), "attacked": (3, 4, 5), "clean again": (6, 7, 8)}
GAMES_SIDE_BY_SIDE = 8  # More would not fit the processor's cache.
N_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A figure, or one for each order, with the bounds of its 95 % interval."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Solved(NamedTuple):
    """The effects on some inputs, of shape (inputs, AND and OR, 2**n), and each input's objective."""

    effects: np.ndarray
    objectives: np.ndarray


def _optimum(stacks: np.ndarray) -> Solved:
    effects = np.zeros((len(stacks), 2, stacks.shape[-1]))
    objectives = np.zeros(len(stacks))
    for position, stack in enumerate(stacks):
        result = ip.explain(ip.Game.from_table(stack[0], stack[1:]), ip.OnManifold(), reruns=0)
        terms = result.terms
        sets = [sum(1 << player for player in members) for members in terms.indices]
        effects[position, (terms.kind == "or").astype(int), sets] = terms.effect
        objectives[position] = result.certificate.objective
    return Solved(effects, objectives)


def _descent(stacks: np.ndarray, steps: int, rate: float = 1e-4, start_spread: float = 0.0) -> Solved:
    effects = []
    objectives = []
    for first in range(0, len(stacks), GAMES_SIDE_BY_SIDE):
        some = stacks[first : first + GAMES_SIDE_BY_SIDE]
        # The scores seed the start, so that a clean input and an attacked one start apart.
        rng = np.random.default_rng(some.view(np.uint64)[0, :, -1])
        start = rng.normal(0, start_spread, some[:, 0].shape)
        found = descend(some, steps, rate=rate, start=start, dense=False)
        effects.append(np.stack([found.and_effects[:, 0], found.or_effects[:, 0]], axis=1))
        objectives.append(found.objective)
    return Solved(np.concatenate(effects), np.concatenate(objectives))


class Way(NamedTuple):
    """A way to find effects, and on how many inputs it is run."""

    solve: Callable[..., Solved]
    n_inputs: int
    steps: int | None = None


OPTIMUM = "optimum"
WAYS = {
    OPTIMUM: Way(_optimum, 50),
    "descent, its start": Way(_descent, 50, steps=0),
    "descent, 2,000 steps": Way(_descent, 16, steps=2000),
    "descent, 200 steps": Way(_descent, 50, steps=200),
    "descent, 20,000 steps": Way(_descent, 8, steps=20_000),
    "descent, 2,000 steps, random start": Way(partial(_descent, start_spread=0.1), 16, steps=2000),
    "descent, 2,000 steps, small rate": Way(partial(_descent, rate=1e-6), 16, steps=2000),
}
# The first ways are run on every perceptron. One of them gets all ways, and a control without an attack.
MAIN_WAYS = list(WAYS)[:3]
STUDIED_CLOSELY = "TV MLP-5"


def _stacks(lab: Lab, name: str, case: str) -> np.ndarray:
    """For each input, its table of scores and those of its noisy copies."""
    games = tables.games(lab, name, attacked=case == "attacked")
    n_players = len(games[0].players)
    masks = (np.arange(2**n_players)[:, None] >> np.arange(n_players) & 1).astype(bool)
    stacks = []
    for position, game in enumerate(games):
        copies = [game.perturbed(10 * position + seed) for seed in COPY_SEEDS[case]]
        stacks.append([each(masks) for each in [game, *copies]])
    return np.array(stacks)


def _solved(lab: Lab, name: str, way_name: str, case: str) -> Solved:
    """What one way finds for one perceptron, on its "clean" inputs, the "attacked" ones, or "clean again"."""
    way = WAYS[way_name]

    def solve() -> Solved:
        stacks = lab.once(f"{name} tables/{case}", partial(_stacks, lab, name, case))[: way.n_inputs]
        if way.steps is None:
            return way.solve(stacks)
        return way.solve(stacks, lab.size(way.steps, toy=way.steps // 200))

    return lab.once(f"{name} effects/{way_name}, {case}", solve)


def _sum_by_order(values: np.ndarray) -> np.ndarray:
    """Sum values of shape (inputs, AND and OR, 2**n) over both kinds and over the sets of each order from 1."""
    orders = np.array([members.bit_count() for members in range(values.shape[-1])])
    return np.stack([values[..., orders == order].sum(axis=(1, 2)) for order in range(1, orders.max() + 1)], axis=1)


def _ratio_with_interval(numerators: np.ndarray, denominators: np.ndarray) -> Estimate:
    """The ratio of two means over the inputs, with a 95 % interval from resampling the inputs."""
    n_inputs = len(numerators)
    resampled = np.random.default_rng(0).integers(n_inputs, size=(N_RESAMPLES, n_inputs))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # An order without any effect has no ratio.
        ratio = numerators.mean(axis=0) / denominators.mean(axis=0)
        ratios = numerators[resampled].mean(axis=1) / denominators[resampled].mean(axis=1)
        low, high = np.nanpercentile(ratios, [2.5, 97.5], axis=0)
    return Estimate(ratio, low, high)


def _changes(before: np.ndarray, after: np.ndarray) -> dict[str, Estimate]:
    """By order, the change of the effects: its mean, which the paper plots, its sum, and its relative size."""
    summed = _sum_by_order(np.abs(after - before))
    n_effects = _sum_by_order(np.ones_like(before))
    sizes = _sum_by_order((np.abs(before) + np.abs(after)) / 2)
    means = summed / n_effects
    return {
        "mean": _ratio_with_interval(summed, n_effects),
        "sum": _ratio_with_interval(summed, np.ones_like(summed)),
        "relative": _ratio_with_interval(summed, sizes),
        # Every way starts high, at the single players. This says whether it rises again.
        "growth": _ratio_with_interval(means[:, -3:].mean(axis=1), means[:, 1:4].mean(axis=1)),
    }


def measure(lab: Lab, name: str) -> dict[str, dict]:
    """For each way, how an attack changes one perceptron's effects, and how far the way is from the optimum.

    "relative" divides the change by the effects' mean size before and after, so it is 2 where no effect is kept.
    "growth" is the mean change at the three highest orders over that at orders 2 to 4.
    """
    is_studied_closely = name == STUDIED_CLOSELY
    optima = _solved(lab, name, OPTIMUM, "clean").objectives
    found = {}
    for way in WAYS if is_studied_closely else MAIN_WAYS:
        clean = _solved(lab, name, way, "clean")
        n_inputs = len(clean.effects)
        found[way] = {
            "inputs": n_inputs,
            "median objective over optimum": np.median(clean.objectives / optima[:n_inputs]),
            "attack": _changes(clean.effects, _solved(lab, name, way, "attacked").effects),
        }
        if is_studied_closely:
            found[way]["no attack"] = _changes(clean.effects, _solved(lab, name, way, "clean again").effects)
    return found
