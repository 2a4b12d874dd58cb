"""Choose few terms: the most stable choice that is not far less faithful than the most faithful one.

Scores have unit spread here, so a misfit is 1 − R². The penalties were tuned on multilayer perceptrons for
census and TV news rows, none of which the benchmarks use.
"""

from dataclasses import dataclass

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.concise.fitting.candidates import Pool
from interplay.methods.concise.fitting.elastic_net import Fit, elastic_net, least_squares, system

COMMON_ORDER = 6  # a term of higher order is on, or off, for under 1 % of masks
MOST_TERMS = 1000
_EXACT = 1e-9


@dataclass(frozen=True)
class Wide:
    """A lasso fit with as many terms as help."""

    fit: Fit
    noise: float  # the variance of a mean over the scored masks of what the fit cannot explain


def _by_order(pool: Pool, first: float, growth: float, highest: int) -> Floats:
    order = np.arange(pool.n + 1)
    return np.where(order <= highest, first * growth ** (np.minimum(order, COMMON_ORDER) - 1.0), np.inf)


def widen(pool: Pool, most: int, highest: int) -> Wide:
    """Follow the lasso's path until generalised cross-validation stops gaining, or `most` interactions are in."""
    everyone, fit, best = np.ones(pool.n, bool), None, None
    lowest, penalty, stalls = np.inf, 0.1, 0
    growth, ridge = (1.0, 0.0) if pool.complete else (1.18, 0.2)  # a sample says less about high orders, and is noisy
    while penalty > 1e-8:
        l1 = _by_order(pool, penalty, growth, highest)
        fit = elastic_net(pool, l1, ridge * np.nan_to_num(l1, posinf=0), everyone, fit, rounds=2)
        spent = 0.0 if pool.complete else len(fit.chosen) / pool.size
        error = pool.misfit(fit.chosen, fit.effects) / max(1 - spent, 1e-3) ** 2
        closing_in = error < lowest / 2  # on an exact fit, which is worth more terms on the way
        gains = closing_in or lowest - error > max(0.002, 0.02 * error) or (error < lowest and len(fit.chosen) < 100)
        if error < lowest:
            best, lowest = fit, error
        crowded = np.count_nonzero(pool.orders[fit.chosen] > 1) >= most * (3 if closing_in and not pool.complete else 1)
        stalls = 0 if gains or len(fit.chosen) <= 4 else stalls + 1
        if error < _EXACT or spent > 0.5 or crowded or stalls >= (2 if len(fit.chosen) < 300 else 1):
            break
        penalty *= 0.5 if len(fit.chosen) > 20 and error > 1e-3 else 0.3
    assert best is not None
    return Wide(best, 0.0 if pool.complete else lowest / pool.size)


def _prune(pool: Pool, chosen: Integers, ridge: Floats, terms: int, others: bool, noise: float) -> Fit:
    """Backward elimination, down to `terms` rows and then for as long as a term earns no place."""
    left = np.ones(len(chosen), bool)
    stale = True
    while (count := np.count_nonzero(left)) > 1:
        if stale or 2 * count < len(chosen):  # terms that are out stay in the arrays, with no effect, for a while
            chosen, left = chosen[left], left[left]
            inverse, gram = np.linalg.inv(system(pool, chosen, ridge[chosen])), pool.gram[chosen].take(chosen, 1)
            moments, orders = np.append(pool.moments[chosen], pool.total), pool.orders[chosen]
            # Chance lets the best of n^order terms explain about 2·order·log(n) times the noise.
            chance, listed = noise * 2 * orders * np.log(2 * pool.n), (orders > 1) | (not others)
        effects = (inverse[:-1] @ moments) * left
        sizes, loss = np.abs(effects), effects**2 / np.maximum(inverse.diagonal()[:-1], 1e-300)
        worth, peak = np.maximum(chance, 0.01 * pool.misfit(chosen, effects, effects @ gram)), sizes.max()
        idle = left & (sizes < 1e-6 * peak) | listed & ((loss < worth + _EXACT) | (sizes < 0.002 * peak))
        if (
            not (idles := idle.any())
            and np.count_nonzero(listed | (sizes > 1.5 * sizes[listed].min(initial=np.inf))) <= terms
        ):
            break
        weakest = np.where(idle if idles else listed, loss, np.inf).argmin()
        left[weakest] = listed[weakest] = False
        # Of a term that depended on the rest, an update would cancel to noise.
        if not (stale := inverse[weakest, weakest] > 1e7):
            inverse -= inverse[weakest, :, None] * (inverse[weakest] / inverse[weakest, weakest])
    return least_squares(pool, chosen[left], ridge[chosen[left]])


def _spread_over_players(pool: Pool, fit: Fit, weights: Floats) -> Floats:
    """Each player's sum of the `weights` of the terms that it is in."""
    totals = np.zeros(pool.n)
    for index, weight in zip(fit.chosen, weights, strict=True):
        totals[list(pool.terms[index].members)] += weight
    return totals


def _with_faint_singles(pool: Pool, wide: Wide) -> tuple[Fit, float]:
    """Many single effects may each be too small for the lasso, yet stand out together. Then all are added, shrunk.

    Also returns their variance, or 0.
    """
    chosen, effects = wide.fit.chosen, wide.fit.effects
    missed = 4 * (pool.moments[: pool.n] - effects @ pool.gram[chosen, : pool.n])
    faint = float(missed.var()) - 4 * wide.noise
    if pool.complete or faint <= 4 * wide.noise * 2 * np.sqrt(2 / pool.n):
        return wide.fit, 0.0
    every = np.bincount(chosen, effects, len(pool.terms))
    every[: pool.n] += (missed - missed.mean()) * faint / (faint + 4 * wide.noise)
    return Fit(np.flatnonzero(every), every[every != 0]), faint


def select(pool: Pool, terms: int | None, others: bool, highest: int) -> tuple[Fit, Fit]:
    """A fit of at most `terms` terms up to order `highest`, and the wide fit that it was chosen from.

    With `others`, further single players do not count as terms.
    """
    wide = widen(pool, MOST_TERMS if terms is None else min(4 * terms + 20, MOST_TERMS), highest)
    widest, faint = _with_faint_singles(pool, wide)
    if terms is None:
        exact = pool.misfit(wide.fit.chosen, wide.fit.effects) < 1e-6  # then the lasso's last traces can go
        return _prune(
            pool, wide.fit.chosen, np.zeros(len(pool.terms)), MOST_TERMS, False, 0.0
        ) if exact else widest, widest
    halving = 0.5 ** pool.orders[wide.fit.chosen]
    # A player whose influence does not stand out from the noise would be in a term only to make the terms add up.
    players = _spread_over_players(pool, wide.fit, wide.fit.effects**2 * halving / 2) >= 9 * wide.noise
    alone = _spread_over_players(pool, wide.fit, 2 * wide.fit.effects * halving)

    def finish(chosen: Integers, ridge: Floats) -> Fit:
        if others:  # sampled single effects are shrunk by as much as noise could account for
            ridge[: pool.n] += wide.noise / (alone**2 + 4 * wide.noise * (alone != 0) + faint + _EXACT)
            chosen = np.union1d(chosen, np.flatnonzero((alone != 0) | pool.complete | (faint > 0)))
        return _prune(pool, chosen, ridge, terms, others, wide.noise)

    allowed = [i for i in wide.fit.chosen if pool.orders[i] == 1 or players[list(pool.terms[i].members)].all()]
    faithful = finish(np.array(allowed or [0]), np.zeros(len(pool.terms)))
    misfit = pool.misfit(faithful.chosen, faithful.effects)
    if misfit < 1e-4:
        return faithful, widest
    stable = finish(*_stable_terms(pool, terms, players, misfit, others))
    unshrunk = least_squares(pool, stable.chosen, 0.0)
    close = pool.misfit(stable.chosen, unshrunk.effects) <= min(6 * misfit, misfit + 0.15)
    return stable if close else faithful, widest


def _stable_terms(pool: Pool, terms: int, players: Masks, misfit: float, others: bool) -> tuple[Integers, Floats]:
    """The largest terms of an elastic net, and a ridge for their refit.

    What changes on a rerun is the choice among rivals that fit about equally well. The net's ridge makes rivals
    share an effect rather than take turns, and penalties that grow with the order settle close calls for the
    simpler term. All of it fades as the best fit becomes exact.
    """
    strength = np.sqrt(min(misfit, 0.15) / 0.07)
    l1, l2 = _by_order(pool, 0.011 * strength, 1.9, COMMON_ORDER), _by_order(pool, 0.014 * strength, 2.5, pool.n)
    l2[1] /= 2
    net = elastic_net(pool, l1, l2, players)
    rate = 0.5 ** pool.orders[net.chosen]
    sizes = np.abs(net.effects) * (rate * (1 - rate)) ** 0.25
    ranked = np.argsort(-sizes)
    chosen, ridge = net.chosen[ranked[:terms]], np.zeros(len(pool.terms))
    if len(sizes) > terms:  # a term that only just made the cut stays small, so little changes if it is swapped
        cut = sizes[ranked[terms]]
        ridge[chosen] = 0.02 * strength * cut / np.maximum(sizes[ranked[:terms]] - cut, 1e-3 * cut)
        ridge[: pool.n] *= not others
    return chosen, ridge
