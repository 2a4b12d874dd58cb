"""Penalised least squares over a pool of terms, with effects that sum to the pool's total."""

from dataclasses import dataclass

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.concise.fitting.candidates import Pool

_MOST_CAREFUL = 150
_TINY_RIDGE = 1e-11  # a, b, a AND b and a OR b are dependent


@dataclass(frozen=True)
class Fit:
    chosen: Integers  # places in the pool
    effects: Floats
    pull: float = 0.0  # the multiplier of the sum constraint


def system(pool: Pool, chosen: Integers, ridge: Floats | float) -> Floats:
    """The normal equations' matrix, bordered by the sum constraint."""
    matrix = np.empty((len(chosen) + 1,) * 2)
    matrix[:-1, :-1], matrix[-1], matrix[:, -1], matrix[-1, -1] = pool.gram[chosen].take(chosen, 1), 1, 1, 0
    matrix.ravel()[: -1 : len(matrix) + 1] += ridge + _TINY_RIDGE
    return matrix


def least_squares(pool: Pool, chosen: Integers, ridge: Floats | float, shrink: Floats | float = 0.0) -> Fit:
    solution = np.linalg.solve(
        system(pool, chosen, ridge), np.concatenate([pool.moments[chosen] - shrink, [pool.total]])
    )
    return Fit(chosen, solution[:-1], solution[-1])


def elastic_net(pool: Pool, l1: Floats, l2: Floats, players: Masks, start: Fit | None = None, rounds: int = 20) -> Fit:
    """Minimise misfit/2 + Σ l1·|effect| + l2·effect²/2, with penalties indexed by order.

    The pool grows for up to `rounds` rounds by the terms that would lower that. Only `players` interact.
    """
    first = np.argmax(np.abs(pool.moments[: pool.n] - pool.scores.mean() / 2), keepdims=True)
    fit = start or Fit(first, np.array([pool.total]))
    for remaining in range(rounds, -1, -1):
        barred = (
            [] if players.all() else [len(t.members) > 1 and not players[list(t.members)].all() for t in pool.terms]
        )
        limits = l1[pool.orders]
        limits[np.flatnonzero(barred)] = np.inf
        fit = _active_set(pool, limits, l2[pool.orders], fit)
        if not remaining or not pool.grow(fit.chosen, fit.effects, fit.pull, l1, players, 24 + len(fit.chosen) // 2):
            break
    return fit


def _active_set(pool: Pool, l1: Floats, l2: Floats, fit: Fit) -> Fit:
    def objective(fit: Fit) -> float:
        sizes = np.abs(fit.effects)
        return pool.misfit(fit.chosen, fit.effects) / 2 + float(sizes @ (l1[fit.chosen] + l2[fit.chosen] * sizes / 2))

    def descend(fit: Fit, new: Integers, new_signs: Floats, careful: bool) -> Fit:
        """Solve with fixed signs, dropping the terms that cross zero: all at once, or carefully the first to."""
        chosen, effects = np.concatenate([fit.chosen, new]), np.concatenate([fit.effects, np.zeros(len(new))])
        signs = np.concatenate([np.copysign(1.0, fit.effects), new_signs])
        while True:
            target = least_squares(pool, chosen, l2[chosen], l1[chosen] * signs)
            crossed = target.effects * signs < 0
            if not crossed.any() or len(chosen) == 1:
                return target
            if careful or crossed.all():
                reach = np.divide(effects, effects - target.effects, out=np.full(len(chosen), np.inf), where=crossed)
                effects = effects + reach.min() * (target.effects - effects)
                crossed = np.arange(len(chosen)) == reach.argmin()
            chosen, effects, signs = chosen[~crossed], effects[~crossed], signs[~crossed]

    fit = descend(fit, fit.chosen[:0], np.zeros(0), careful=False)
    value = objective(fit)
    while True:
        slopes = pool.moments - fit.effects @ pool.gram[fit.chosen] - fit.pull
        excess = np.abs(slopes) / l1
        excess[fit.chosen] = 0
        new = np.argsort(-excess)[: min(np.count_nonzero(excess > 1.001), 4 + len(fit.chosen) // 3)]
        if not len(new):
            return fit
        # A careful descent takes a solve for each term that it drops, for a gain that a large fit does not notice.
        for careful in (False, True)[: 1 + (len(fit.chosen) < _MOST_CAREFUL)]:
            trial = descend(fit, new, np.sign(slopes[new]), careful)
            if (lowered := objective(trial)) < value * (1 - 1e-9):
                break
        else:
            return fit
        fit, value = trial, lowered
