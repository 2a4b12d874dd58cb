"""Which terms to fit, and whether there is a curve.

A curve also imitates an AND or an OR of the strongest players. So where two terms explain as much as a curve alone, the
terms come first, and a curve joins them only if it adds much. Otherwise the curve comes first and gets its own terms.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from interplay.methods.concise.short import search
from interplay.methods.concise.short.data import Data
from interplay.methods.concise.short.regression import Fit, fit_curved, fit_straight, refit
from interplay.methods.concise.short.rows import rows_of
from interplay.methods.concise.short.selection import (
    CURVE_MISFIT,
    EXACT_MISFIT,
    MIN_GAIN,
    Candidates,
    Ranking,
    term_costs,
)
from interplay.methods.concise.terms import Term

_CLOSE_TO_EXACT = 1e-6
# Gauss-Newton steps for a first curve, after a change of terms, and for the fit that is reported.
_FIRST_STEPS = 10
_STEPS = 3
FINAL_STEPS = 12
# The second search starts from a fit with this many more terms than there is room for.
_SPARE_TERMS = 4
_MAX_GREEDY_ROUNDS = 8
# A greedy choice from nothing is preferred if it has fewer terms, and a log misfit at most this much higher.
_ANEW_TOLERANCE = 0.1
# On its way to an exact fit, greedy selection may hold this many times the rows. It goes on only while each search
# leaves at most this share of the misfit, and sets out only from a misfit below the last number.
_ROOM_ON_THE_WAY = 2.5
_CLOSING_IN = 0.25
_NEARLY_EXACT = 0.1

# The greedy choice replaces the stable one if it fits as well with fewer terms. With more terms it must leave at most
# this share of the misfit, and if it fills every row, and so has found no end to the game's terms, the next share.
_MUCH_BETTER = 0.4
_FAR_BETTER = 0.1
# A term that is not needed still lowers the misfit, by up to about this many times the sampling factor.
_CHANCE_GAIN = 4.0
# Without a sum, few terms have to carry everything, and stability may cost at most this much of the variance.
_MAX_PRICE_OF_STABILITY = 0.1
# This many terms rival a curve alone.
_RIVAL_TERMS = 2
# A first look at another fit is followed up if it leaves at most this share of the misfit.
_PROMISING = 0.6
# A term has faded if a curve beside it takes its effect below this share.
_FADED_SHARE = 0.3
# A curve that comes after the terms joins them if it explains this much more of the variance.
_MIN_LATE_CURVE_GAIN = 0.04
# It is fitted only if, alone or at a first look, it gains this share of what it would need.
_HINT_SHARE = 0.5
# A spline can pass through all scores of this many players, so there it would be evidence of nothing.
MAX_PLAYERS_WITHOUT_CURVE = 3
# With fewer players than this, a curve must leave at most this misfit by itself.
_MIN_CURVE_PLAYERS = 6
_SMALL_CURVE_MISFIT = 5e-4
# The most that a curve may vary, where the scores' variance is 1.
_MAX_CURVE_VARIANCE = 2.0
# A curve costs as much as this many pairs, and each weight that is not negligible as much as this share of one.
_CURVE_COST = 2.5
_WEIGHT_COST = 0.5
_NEGLIGIBLE_WEIGHT = 0.02
# A single effect over this many times the smallest interaction takes a row from it. Major interactions give up
# at most this share of all rows.
_LARGE_SINGLE_RATIO = 1.5
_MAX_SINGLES_SHARE = 0.3


def choose_fit(data: Data, max_rows: int, may_interact: bool, may_bend: bool) -> Fit:
    """The fit to report, before the evidence for each of its rows is weighed. A curve counts as one of `max_rows`."""
    linear = fit_straight(data, [])
    if linear.misfit < EXACT_MISFIT:
        return linear
    if not data.has_sum:
        return _terms_alone(linear, max_rows, may_interact)
    may_bend &= not may_interact or data.n_players > MAX_PLAYERS_WITHOUT_CURVE
    curve_alone = fit_curved(linear, [], _FIRST_STEPS) if may_bend else None
    # A spline and some terms could follow nearly any small table, so there a curve counts only if it is all.
    is_small = may_interact and data.n_players < _MIN_CURVE_PLAYERS
    if is_small and curve_alone is not None and curve_alone.misfit > _SMALL_CURVE_MISFIT:
        curve_alone = None
    if not may_interact:
        return linear if curve_alone is None else min(linear, curve_alone, key=_cost)

    candidates = _first_candidates(linear, max_rows)
    if curve_alone is None:
        return _with_terms(candidates, max_rows)
    if fit_straight(data, candidates.greedy(_RIVAL_TERMS).terms).misfit < curve_alone.misfit + EXACT_MISFIT:
        fit = _terms_first(_with_terms(candidates, max_rows), curve_alone, linear.misfit - curve_alone.misfit, max_rows)
    else:
        fit = _curve_first(candidates, curve_alone, max_rows)
    if fit.curve is None:
        return fit
    fit = refit(fit, fit.terms, FINAL_STEPS)
    return fit if fit.misfit > _NEARLY_EXACT else min(_exact_rivals(fit, max_rows), key=_cost)


def stable_fit(data: Data, max_rows: int) -> Fit:
    """What `choose_fit` gives if neither a curve nor a greedy choice is clearly better, without trying those."""
    linear = fit_straight(data, [])
    return linear if linear.misfit < EXACT_MISFIT else _stable_choice(_first_candidates(linear, max_rows), max_rows)[0]


def _exact_rivals(curved: Fit, max_rows: int) -> list[Fit]:
    """A curve that fits all but exactly may stand for a term or two, which are easy to find beside its own terms."""
    terms = [term for term in curved.terms if len(term.members) > 1]
    rivals = [fit_straight(curved.data, [*terms, term]) for term in search.of_the_strongest(curved)]
    if terms and curved.misfit < CURVE_MISFIT:
        beside = fit_straight(curved.data, terms)
        rivals.append(_exact_fit(_first_candidates(beside, max_rows), max_rows, beside.misfit) or beside)
    return [curved, *(rival for rival in rivals if rival.misfit < _CLOSE_TO_EXACT)]


def _curve_first(candidates: Candidates, curve_alone: Fit, max_rows: int) -> Fit:
    """The curve with terms of its own, unless the candidates for a straight sum do as well."""
    curved = curve_alone
    if max_rows > 1 and curve_alone.misfit > _SMALL_CURVE_MISFIT:
        with_terms = _with_terms(_first_candidates(curve_alone, max_rows - 1), max_rows - 1)
        curved = with_terms if is_tame(with_terms) else curve_alone
    first_look = fit_straight(curved.data, candidates.greedy(max_rows).terms)
    if curved.misfit + CURVE_MISFIT < _PROMISING * first_look.misfit:
        return curved
    return min(_with_terms(candidates, max_rows), curved, key=_cost)


def _terms_first(straight: Fit, curve_alone: Fit, gain_alone: float, max_rows: int) -> Fit:
    """A fit of terms, with a curve if that is plainly what they lack."""
    if straight.misfit < EXACT_MISFIT or max_rows == 1:
        return straight
    terms = with_direct_singles(curve_alone, list(straight.terms[: max_rows - 1]))
    hint = _HINT_SHARE * min((1 - _PROMISING) * straight.misfit, _MIN_LATE_CURVE_GAIN)
    if gain_alone < hint:
        first_look = fit_curved(straight, terms, max_steps=0)
        if first_look is None or straight.misfit - first_look.misfit < hint:
            return straight
    beside = fit_curved(straight, terms, _FIRST_STEPS)
    if beside is None:
        return straight
    effects_beside = dict(zip(beside.terms, np.abs(beside.effects), strict=True))
    pairs = zip(straight.terms, np.abs(straight.effects), strict=True)
    n_faded = sum(effects_beside.get(term, 0) < _FADED_SHARE * size for term, size in pairs)
    if beside.misfit < _PROMISING * straight.misfit or n_faded > _CURVE_COST:
        # Some of the terms may only have imitated the curve, so they are chosen again.
        curved = _with_terms(_first_candidates(beside, max_rows - 1), max_rows - 1)
        n_saved = straight.n_interactions - curved.n_interactions
        is_plainly_better = curved.misfit < _FAR_BETTER * straight.misfit or n_saved > _CURVE_COST
        if is_plainly_better and is_tame(curved) and _cost(curved) < _cost(straight):
            return curved
    adds_much = straight.misfit - beside.misfit > _MIN_LATE_CURVE_GAIN
    return beside if adds_much and is_tame(beside) and _cost(beside) < _cost(straight) else straight


def is_tame(fit: Fit) -> bool:
    """A curve that varies far more than the scores do is no saturation. It is cancelled by other rows."""
    if fit.curve is None or fit.misfit < CURVE_MISFIT:
        return True
    values = fit.curve(fit.data.features @ fit.weights)
    weights = fit.data.weights
    return bool(weights @ (values - weights @ values) ** 2 <= _MAX_CURVE_VARIANCE)


def _terms_alone(empty: Fit, max_rows: int, may_interact: bool) -> Fit:
    if may_interact:
        return _one_kind_for_each_pair(_with_terms(_first_candidates(empty, max_rows), max_rows), max_rows)
    singles = [Term(False, (player,)) for player in empty.data.free_players.tolist()]
    return fit_straight(empty.data, Candidates(empty, singles).greedy(max_rows).terms)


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


def _first_candidates(start: Fit, max_rows: int) -> Candidates:
    return Candidates(start, search.candidates(start, max_rows))


def _with_terms(first: Candidates, max_rows: int) -> Fit:
    """Choose terms beside the sum of the candidates' fit: the stable ones, unless the greedy are clearly better."""
    stable, second = _stable_choice(first, max_rows)
    greedy = _greedy_fit(second, max_rows, stable)
    best = greedy if greedy is not None and _is_clearly_better(greedy, stable, max_rows) else stable
    if best.curve is None and EXACT_MISFIT < best.misfit < _NEARLY_EXACT:
        best = _exact_fit(second, max_rows, best.misfit) or best
    while best.curve is None and best.misfit < EXACT_MISFIT and best.n_interactions > 1:
        shorter = Candidates(best, search.rewordings(best)).shorter_equivalent()
        if shorter is None:
            break
        best = refit(best, shorter, _STEPS)
    return best


def _stable_choice(first: Candidates, max_rows: int) -> tuple[Fit, Candidates]:
    """The elastic net's terms after a second search, and the candidates that they were chosen from."""
    start = first.fit
    wide = refit(start, with_direct_singles(start, first.elastic_net().terms[: max_rows + _SPARE_TERMS]), _STEPS)
    second = Candidates(wide, list(dict.fromkeys(search.candidates(wide, max_rows) + first.terms)))
    chosen = _leaving_room_for_singles(wide, second.elastic_net(), max_rows)
    stable = refit(wide, with_direct_singles(wide, chosen), _STEPS)
    return replace(stable, is_stable_choice=stable.curve is None and stable.data.has_sum), second


def _exact_fit(candidates: Candidates, max_rows: int, misfit_to_beat: float) -> Fit | None:
    """Overlapping terms hide each other, so that greedy selection needs spare terms until it has found them all."""
    fit = candidates.fit
    if fit.data.min_interactions > max_rows:
        return None
    while misfit_to_beat > EXACT_MISFIT:
        terms, misfit = candidates.greedy(int(_ROOM_ON_THE_WAY * max_rows))
        if misfit > _CLOSING_IN * misfit_to_beat:
            return None
        fit = refit(fit, terms, _STEPS)
        misfit_to_beat = min(fit.misfit, _CLOSING_IN * misfit_to_beat)
        candidates = Candidates(fit, search.candidates(fit, max_rows))
    fit = refit(fit, candidates.greedy(max_rows).terms, _STEPS)
    return fit if fit.misfit < EXACT_MISFIT and _leaves_room(fit, max_rows) else None


def _greedy_fit(candidates: Candidates, max_rows: int, stable: Fit) -> Fit | None:
    """Choose greedily and search again, in turns, or None if that does not look like beating the stable fit."""
    fit = candidates.fit
    for n_rounds in range(_MAX_GREEDY_ROUNDS):
        terms, misfit = candidates.greedy(max_rows)
        if not n_rounds and fit.curve is None:  # The fit's terms may spell out a wider one that no single step reaches.
            anew = candidates.greedy(max_rows, from_nothing=True)
            if len(anew.terms) < len(terms) and anew.misfit < misfit * np.exp(_ANEW_TOLERANCE):
                terms, misfit = anew
        if n_rounds and set(terms) == set(fit.terms):
            break
        # One more search may find what is missing, so the first choice need only be promising.
        gains_much = not fit.data.has_sum and stable.misfit - misfit > _MAX_PRICE_OF_STABILITY
        max_ratio = _MUCH_BETTER if n_rounds else _PROMISING
        if fit.curve is None and fit.data.min_interactions > max_rows and _fills_rows(fit.data, terms, max_rows):
            max_ratio = _PROMISING * _MUCH_BETTER  # It will stay full, and so must end up far better.
        if not gains_much and not _is_better(terms, misfit, stable, max_ratio):
            return None
        fit = refit(fit, terms, _STEPS)
        # An exact fit may still hold terms that it does not need, but no other term can help it.
        candidates = Candidates(fit, fit.terms if fit.misfit < EXACT_MISFIT else search.candidates(fit, max_rows))
    return fit


def _is_clearly_better(greedy: Fit, stable: Fit, max_rows: int) -> bool:
    if not _leaves_room(greedy, max_rows):
        return False
    is_full = _fills_rows(greedy.data, greedy.terms, max_rows)
    if not stable.data.has_sum and stable.misfit - greedy.misfit > _MAX_PRICE_OF_STABILITY:
        return True
    return _is_better(greedy.terms, greedy.misfit, stable, _FAR_BETTER if is_full else _MUCH_BETTER)


def _leaves_room(fit: Fit, max_rows: int) -> bool:
    """Whether no single effect that is far larger than an interaction would have to go into the shared row."""
    if not fit.data.has_sum or fit.n_interactions <= max_rows - round(_MAX_SINGLES_SHARE * max_rows):
        return True
    rows = rows_of(fit)
    sizes = np.abs(rows.effects[: len(rows.terms)])
    is_single = np.array([len(term.members) == 1 for term in rows.terms])
    n_large = np.count_nonzero(sizes[is_single] > _LARGE_SINGLE_RATIO * sizes[~is_single].min())
    return bool(fit.n_interactions + n_large <= max_rows)


def _fills_rows(data: Data, terms: Sequence[Term], max_rows: int) -> bool:
    return _n_rows(data, terms) >= max_rows - 1


def _n_rows(data: Data, terms: Sequence[Term]) -> int:
    return sum(len(term.members) > 1 or not data.has_sum for term in terms)


def _is_better(terms: Sequence[Term], misfit: float, stable: Fit, max_ratio: float) -> bool:
    floor = EXACT_MISFIT if stable.curve is None else CURVE_MISFIT
    ratio = (misfit + floor) / (stable.misfit + floor)
    n_saved = _n_rows(stable.data, stable.terms) - _n_rows(stable.data, terms)
    gain_by_chance = max(MIN_GAIN, _CHANCE_GAIN * stable.data.sampling_factor)
    return bool(ratio < max_ratio or (n_saved > 0 and np.log(ratio) < n_saved * gain_by_chance))


def with_direct_singles(fit: Fit, terms: list[Term]) -> list[Term]:
    """a OR b = a + b − (a AND b). So beside a curve, a pair is free to be either only with its players' own terms."""
    if fit.curve is None:
        return terms
    paired = sorted({player for term in terms if len(term.members) == 2 for player in term.members})
    return terms + [Term(False, (player,)) for player in paired]


def _leaving_room_for_singles(wide: Fit, ranking: Ranking, max_rows: int) -> list[Term]:
    """Large single effects are not to vanish into the shared row while small interactions are listed."""
    terms = ranking.terms[: min(ranking.n_clear, max_rows)]
    while terms:
        smallest = ranking.sizes[len(terms) - 1]
        n_large = int((np.abs(wide.data.player_weights(wide.weights)) > _LARGE_SINGLE_RATIO * smallest).sum())
        if len(terms) <= ranking.n_major:
            n_large = min(n_large, round(_MAX_SINGLES_SHARE * max_rows))
        if len(terms) + n_large <= max_rows:
            break
        terms.pop()
    return terms
