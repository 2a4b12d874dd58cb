"""`Concise` on a few dozen masks, against ContextCite's lasso (Cohen-Wang et al., 2024) and on planted games."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import interplay as ip
from benchmarks.context_peers import context_cite_lasso
from benchmarks.data import files
from benchmarks.measuring import Row
from interplay.core.subsets import Floats, Masks, all_masks, player_count, to_keys

_N_SEEDS = 20
_N_PLAIN_SEEDS = 3
_N_PLANTED = 100
# ContextCite divides the scores by the answer's tokens, and penalises by 0.01. The tables do not hold their counts,
# which are at most 24, so it is also run with the count that suits it best.
_TOKEN_COUNTS = (24, 12, 6, 3, 1)
_BUDGETS = (64, 32)


class CostlyGame(ip.Game):
    @property
    def is_costly(self) -> bool:
        return True

    @property
    def may_be_noisy(self) -> bool:
        return False


def _costly(table: Floats) -> ip.Game:
    return CostlyGame(lambda masks: table[to_keys(masks)], player_count(table))


def _judged(table: Floats, implied: Floats, is_seen: Masks) -> tuple[float, float]:
    """1 − R² on the whole table, and the rank correlation on the unseen masks, which is 0 for a constant."""
    correlation = spearmanr(table[~is_seen], implied[~is_seen])[0] if np.ptp(implied[~is_seen]) else 0.0
    return np.mean((table - implied) ** 2) / table.var(), correlation


def _ours(table: Floats, budget: int, seed: int) -> tuple[float, float, float]:
    """The same, and the 1 − R² that the result states."""
    result = ip.explain(_costly(table), ip.Concise(budget=budget), seed=seed)
    n_players = player_count(table)
    seen = np.append(to_keys(result.scored.masks(n_players)), [0, len(table) - 1])
    is_seen = np.isin(np.arange(len(table)), seen)
    return *_judged(table, result.predict(all_masks(n_players)), is_seen), 1 - result.fidelity


def _context_cite(table: Floats, budget: int, seed: int, divisor: float) -> tuple[float, float]:
    n_players = player_count(table)
    masks = np.random.default_rng(seed).random((budget, n_players)) < 0.5
    weights, intercept = context_cite_lasso(masks, table[to_keys(masks)], divisor)
    is_seen = np.isin(np.arange(len(table)), to_keys(masks))
    return _judged(table, all_masks(n_players) @ weights + intercept, is_seen)


def _means(measure: Callable, tables: list[Floats], budget: int, n_seeds: int, *options: float) -> Floats:
    """Shape (figures, tables)."""
    return np.mean([[measure(table, budget, seed, *options) for table in tables] for seed in range(n_seeds)], 0).T


def _ratios(ours: Floats, theirs: Floats) -> str:
    ratios = ours / theirs
    return f"{ratios.mean():.2f} of its misfit (worst table {ratios.max():.2f})"


def _on_passages(tables: list[Floats], budget: int) -> Iterator[Row]:
    misfits, correlations, stated = _means(_ours, tables, budget, _N_SEEDS)
    theirs = np.array([_means(_context_cite, tables, budget, _N_SEEDS, count) for count in _TOKEN_COUNTS])
    what = f"Ten passages, {budget} calls"
    yield Row(f"{what}: 1 − R² against ContextCite", _ratios(misfits, theirs[0, 0]))
    yield Row(f"{what}: the same, with its best penalty for each table", _ratios(misfits, theirs[:, 0].min(0)))
    measured = f"{correlations.mean():.3f} against {theirs[0, 1].mean():.3f} ({theirs[:, 1].max(0).mean():.3f} at best)"
    yield Row(f"{what}: rank correlation on unseen masks", measured)
    yield Row(f"{what}: stated fidelity", f"{1 - stated.mean():.2f}; on the table {1 - misfits.mean():.2f}")


def _on_other_models(tables: list[Floats], budget: int) -> Row:
    standardised = [table / table.std() for table in tables]
    misfits = _means(_ours, standardised, budget, _N_PLAIN_SEEDS)[0]
    theirs = np.array([_means(_context_cite, standardised, budget, _N_PLAIN_SEEDS, count)[0] for count in (1, 3, 10)])
    what = f"{len(tables)} games of other models, {budget} calls: 1 − R² against the best of three lassos"
    return Row(what, _ratios(misfits, theirs.min(0)))


def _planted(kind: str, seed: int) -> tuple[Floats, tuple[str, tuple[int, ...]] | None]:
    """A log-probability that some of 8 to 12 passages lift from −10 to −0.3, and the term that says so.

    The others move it by about 1 where it is low and 0.3 where it is high: partly as a sum, and partly at random.
    """
    rng = np.random.default_rng(seed)
    n_players = 8 + seed % 5
    masks = all_masks(n_players)
    members = tuple(sorted(rng.permutation(n_players)[: {"or": 2, "and": 2, "single": 1, "nothing": 0}[kind]].tolist()))
    is_high = masks[:, members].any(1) if kind == "or" else masks[:, members].all(1)
    weights = rng.normal(size=n_players) * ~np.isin(np.arange(n_players), members)
    nuisance = 0.8 * (2 * masks - 1) @ weights / np.linalg.norm(weights) + 0.6 * rng.normal(size=len(masks))
    term = ("or" if kind == "or" else "and", members) if members else None
    return np.where(is_high, -0.3 + 0.3 * nuisance, -10 + nuisance), term


def _recovery(kind: str) -> Row:
    n_found = n_with_others = 0
    for seed in range(_N_PLANTED):
        table, term = _planted(kind, seed)
        effects = ip.explain(_costly(table), seed=seed).listed.as_dict()
        n_found += [each for each, effect in effects.items() if abs(effect) > 2.5] == ([term] if term else [])
        n_with_others += any(len(each[1]) > 1 and each != term for each in effects)  # The nuisance interacts too.
    measured = f"{n_found} of {_N_PLANTED}; {n_with_others} list another interaction"
    return Row(f"Planted {kind}, default budget: it alone has an effect over 2.5", measured)


def _false_interactions(name: str, make: Callable[[np.random.Generator], Callable[[Masks], Floats]]) -> Row:
    n_false = 0
    for seed in range(_N_PLANTED):
        result = ip.explain(ip.Game(make(np.random.default_rng(seed)), 10), ip.Concise(budget=64), seed=seed)
        n_false += bool((result.listed.orders > 1).any())
    return Row(f"{name}, 64 calls: results that list an interaction", f"{n_false} of {_N_PLANTED}")


def _noisy_sum(rng: np.random.Generator) -> Callable[[Masks], Floats]:
    weights = rng.laplace(size=10)
    return lambda masks: masks @ weights + rng.standard_t(4, len(masks))


def _votes(rng: np.random.Generator) -> Callable[[Masks], Floats]:
    return lambda masks: 1.0 * (rng.random(len(masks)) < 0.1 + 0.8 * masks[:, 0])


def run(data: Path) -> Iterator[Row]:
    passages = [np.load(path)["table"].astype(float) for path in files(data, "games/context/*.npz")]
    others = [np.load(path) for path in files(data, "games/plain/*.npy")]
    for budget in _BUDGETS:
        yield from _on_passages(passages, budget)
        yield _on_other_models(others, budget)
    yield from map(_recovery, ["or", "and", "single", "nothing"])
    yield _false_interactions("A sum with heavy-tailed noise", _noisy_sum)
    yield _false_interactions("Noisy votes that one player sways", _votes)
