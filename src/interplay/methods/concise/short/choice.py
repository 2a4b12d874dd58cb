"""Which terms to fit, and whether there is a curve.

Both a straight sum and a curve get their own terms. A curve also imitates an AND or an OR of the strongest players, so
it wins only if it explains more than its parameters would as terms.
"""

from collections.abc import Sequence

import numpy as np

from interplay.methods.concise.short import search
from interplay.methods.concise.short.data import Data
from interplay.methods.concise.short.regression import Fit, fit_curved, fit_straight, refit
from interplay.methods.concise.short.selection import CURVE_MISFIT, EXACT_MISFIT, MIN_GAIN, Candidates, term_costs
from interplay.methods.concise.terms import Term

# Gauss-Newton steps for a first curve, after a change of terms, and for the fit that is reported.
_FIRST_STEPS = 10
_STEPS = 3
FINAL_STEPS = 12
# The second search starts from a fit with this many more terms than there is room for.
_SPARE_TERMS = 4
_MAX_GREEDY_ROUNDS = 8

# The greedy choice replaces the stable one if it fits as well with fewer terms. With more terms it must leave at most
# this share of the misfit, and if it fills every row, and so has found no end to the game's terms, the next share.
_MUCH_BETTER = 0.4
_FAR_BETTER = 0.1
# A curve costs as much as this many pairs, and each weight that is not negligible as much as this share of one.
_CURVE_COST = 2.5
_WEIGHT_COST = 0.5
_NEGLIGIBLE_WEIGHT = 0.02
# A single effect over this many times the smallest interaction takes a row from the interactions, up to this share
# of all rows.
_LARGE_SINGLE_RATIO = 1.5
_MAX_SINGLES_SHARE = 0.3


def choose_fit(data: Data, max_rows: int, may_interact: bool, may_bend: bool) -> Fit:
    """The fit to report, before the evidence for each of its rows is weighed. A curve counts as one of `max_rows`."""
    linear = fit_straight(data, [])
    if linear.misfit < EXACT_MISFIT:
        return linear
    if may_interact:
        straight = _with_terms(linear, max_rows)
    elif data.has_sum:
        straight = linear
    else:
        singles = [Term(False, (player,)) for player in data.free_players.tolist()]
        straight = fit_straight(data, Candidates(linear, singles).greedy(max_rows).terms)
    if not data.has_sum:
        return _one_kind_for_each_pair(straight, max_rows)
    if not may_bend or (straight.misfit < EXACT_MISFIT and straight.n_interactions <= _CURVE_COST):
        return straight

    curved = fit_curved(linear, [], _FIRST_STEPS)
    if curved is None:
        return straight
    if may_interact and max_rows > 1 and curved.misfit > MIN_GAIN * CURVE_MISFIT:
        # Strong terms mislead a curve that is fitted without them, so it also starts from beside the straight fit's.
        beside = fit_curved(straight, straight.terms, _FIRST_STEPS) if straight.terms else None
        curved = _with_terms(curved, max_rows - 1, beside)
    return min(straight, curved, key=_cost)


def _one_kind_for_each_pair(fit: Fit, max_rows: int) -> Fit:
    """Of a pair's AND and OR, the smaller becomes two single effects, if there is room for those."""
    sizes = dict(zip(fit.terms, np.abs(fit.effects), strict=True))
    terms = list(fit.terms)
    for pair in fit.terms:
        other = Term(False, pair.members)
        if len(pair.members) == 2 and pair.is_or and other in terms:
            smaller = min(pair, other, key=sizes.__getitem__)
            singles = [Term(False, (player,)) for player in pair.members]
            changed = [term for term in dict.fromkeys(terms + singles) if term != smaller]
            if len(changed) <= max_rows:
                terms = changed
    return fit if terms == list(fit.terms) else fit_straight(fit.data, terms)


def _cost(fit: Fit) -> float:
    orders = np.array([len(term.members) for term in fit.terms], np.int64)
    pair_cost = term_costs(fit, np.array([min(2, fit.data.n_players)]))[0]
    n_weights = np.count_nonzero(np.abs(fit.weights) > _NEGLIGIBLE_WEIGHT) + np.count_nonzero(orders == 1)
    cost = np.log(fit.misfit + CURVE_MISFIT) + term_costs(fit, orders[orders > 1]).sum()
    return float(cost + _WEIGHT_COST * MIN_GAIN * n_weights + _CURVE_COST * pair_cost * (fit.curve is not None))


def _with_terms(start: Fit, max_rows: int, other_start: Fit | None = None) -> Fit:
    """Add terms to a fit that has none: the stable choice, unless the greedy one is clearly better."""
    first = Candidates(start, search.candidates(start, max_rows))
    wide = refit(start, _with_direct_singles(start, first.elastic_net().terms[: max_rows + _SPARE_TERMS]), _STEPS)
    if other_start is not None and other_start.misfit < _MUCH_BETTER * wide.misfit:
        wide = other_start
    second = Candidates(wide, list(dict.fromkeys(search.candidates(wide, max_rows) + first.terms)))

    ranking = second.elastic_net()
    chosen = _leaving_room_for_singles(wide, ranking.terms[: min(ranking.n_clear, max_rows)], max_rows)
    stable = refit(wide, _with_direct_singles(wide, chosen), _STEPS)
    greedy = _greedy_fit(second, max_rows, stable)
    return greedy if greedy is not None and _is_clearly_better(greedy, stable, max_rows) else stable


def _greedy_fit(candidates: Candidates, max_rows: int, stable: Fit) -> Fit | None:
    """Choose greedily and search again, in turns, or None if that does not look like beating the stable fit."""
    fit = candidates.fit
    for n_rounds in range(_MAX_GREEDY_ROUNDS):
        terms, misfit = candidates.greedy(max_rows)
        if n_rounds and set(terms) == set(fit.terms):
            break
        # One more search may find what is missing, so the first choice need only be promising.
        if not _is_better(terms, misfit * (1 if n_rounds else _MUCH_BETTER), stable, _MUCH_BETTER):
            return None
        fit = refit(fit, terms, _STEPS)
        # An exact fit may still hold terms that it does not need, but no other term can help it.
        candidates = Candidates(fit, fit.terms if fit.misfit < EXACT_MISFIT else search.candidates(fit, max_rows))
    return fit


def _is_clearly_better(greedy: Fit, stable: Fit, max_rows: int) -> bool:
    is_full = _n_rows(greedy.data, greedy.terms) >= max_rows - 1
    return _is_better(greedy.terms, greedy.misfit, stable, _FAR_BETTER if is_full else _MUCH_BETTER)


def _n_rows(data: Data, terms: Sequence[Term]) -> int:
    return sum(len(term.members) > 1 or not data.has_sum for term in terms)


def _is_better(terms: Sequence[Term], misfit: float, stable: Fit, max_ratio: float) -> bool:
    floor = EXACT_MISFIT if stable.curve is None else CURVE_MISFIT
    ratio = (misfit + floor) / (stable.misfit + floor)
    n_saved = _n_rows(stable.data, stable.terms) - _n_rows(stable.data, terms)
    return bool(ratio < max_ratio or (n_saved > 0 and np.log(ratio) < n_saved * MIN_GAIN))


def _with_direct_singles(fit: Fit, terms: list[Term]) -> list[Term]:
    """a OR b = a + b − (a AND b). So beside a curve, a pair is free to be either only with its players' own terms."""
    if fit.curve is None:
        return terms
    paired = sorted({player for term in terms if len(term.members) == 2 for player in term.members})
    return terms + [Term(False, (player,)) for player in paired]


def _leaving_room_for_singles(wide: Fit, terms: list[Term], max_rows: int) -> list[Term]:
    """Large single effects are not to vanish into the shared row while small interactions are listed."""
    effect_of = dict(zip(wide.terms, np.abs(wide.effects), strict=True))
    smallest = min((effect_of[term] for term in terms if term in effect_of), default=0.0)
    n_large = int((np.abs(wide.weights) > _LARGE_SINGLE_RATIO * smallest).sum())
    return terms[: max_rows - min(n_large, round(_MAX_SINGLES_SHARE * max_rows))]
