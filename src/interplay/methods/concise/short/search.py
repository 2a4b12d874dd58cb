"""The terms worth trying next.

There are too many to try them all, so the search is local. A *parent* is a term that one more player turns into a
*child*. A beam search grows the best pairs for as long as that helps, which reaches terms of any width. The terms of
the present fit also bring their neighbours: one player more, one less, or one swapped.
"""

from bisect import bisect
from collections.abc import Sequence

import numpy as np

from interplay.methods.concise.short.regression import Fit
from interplay.methods.concise.terms import Term

# The children kept at each order of the beam search, and from the order on at which it narrows.
_BEAM_WIDTH = 20
_NARROW_BEAM_WIDTH = 4
_NARROW_FROM_ORDER = 6
# The search goes on to at least this order, even if a step does not help.
_MIN_LAST_ORDER = 4
# For each interaction of the fit, this many of the neighbours with a player added or swapped.
_NEIGHBOURS_PER_TERM = 4
# Beside a curve, this many single players may have a term of their own.
_DIRECT_SINGLES = 12
# A child may be found through several parents, so this many times the number wanted are looked at.
_DUPLICATE_MARGIN = 3
# A correlation under this share of the residuals' deviation is rounding, in single precision.
_ROUNDING_SHARE = 1e-4


class _Search:
    def __init__(self, fit: Fit) -> None:
        self._data = fit.data
        self._residuals = fit.data.packed.weighted(fit.residuals, np.float32)
        self._rounding = _ROUNDING_SHARE * np.sqrt(fit.misfit)

    def children(self, parents: Sequence[Term], count: int) -> dict[Term, float]:
        """The children that correlate most with the residuals, best first, with that correlation."""
        data = self._data
        parents = [parent for parent in parents if len(parent.members) < data.n_players]
        if not parents:
            return {}
        orders = [len(parent.members) + 1 for parent in parents]
        moments = data.packed.child_sums(parents, self._residuals)
        correlations = (np.abs(moments) * data.beliefs / data.indicator_deviations[orders, None]).ravel()

        # A parent's own players have NaN, which is sorted last.
        n_looked_at = min(_DUPLICATE_MARGIN * count, len(correlations))
        best = np.argpartition(-correlations, n_looked_at - 1)[:n_looked_at]
        best = best[np.argsort(-correlations[best], kind="stable")]
        best = best[~np.isnan(correlations[best])]
        rows, players = np.divmod(best, data.n_players)
        # Most children come up more than once, so each is made only when it is new.
        found: dict[Term, float] = {}
        for row, player, correlation in zip(rows.tolist(), players.tolist(), correlations[best].tolist(), strict=True):
            is_or, members = parents[row]
            place = bisect(members, player)
            child = is_or, (*members[:place], player, *members[place:])
            if child not in found:
                found[Term._make(child)] = correlation
                if len(found) == count:
                    break
        return found

    def beam(self, width: int, terms: Sequence[Term]) -> list[Term]:
        singles = [Term(False, (player,)) for player in self._data.free_players.tolist()]
        level = self.children(singles, width)
        if self._data.has_sum:  # Beside single players, a pair's AND and OR explain the same.
            level |= {Term(True, pair.members): value for pair, value in level.items()}
        else:
            level |= self.children([Term(True, single.members) for single in singles], width)
        found = list(level)
        best = max(level.values(), default=0.0)
        if best < self._rounding:  # The fit's own pairs leave nothing to the others, so only they point to wider terms.
            pairs = [term.members for term in terms if len(term.members) == 2]
            level |= {Term(is_or, members): 0.0 for members in pairs for is_or in (False, True)}
        for order in range(3, self._data.n_players + 1):
            level = self.children(list(level), width if order < _NARROW_FROM_ORDER else _NARROW_BEAM_WIDTH)
            found += level
            top = max(level.values(), default=0.0)
            if top <= best and order >= _MIN_LAST_ORDER:
                break
            best = top
        return found

    def neighbours(self, terms: Sequence[Term]) -> list[Term]:
        interactions = [term for term in terms if len(term.members) > 1]
        flipped = [Term(not is_or, members) for is_or, members in interactions]
        smaller = [
            Term(is_or, members[:place] + members[place + 1 :])
            for is_or, members in interactions
            for place in range(len(members))
        ]
        count = _NEIGHBOURS_PER_TERM * len(interactions)
        changed = [*self.children(interactions, count), *self.children(list(dict.fromkeys(smaller)), count)]
        return flipped + [term for term in smaller if len(term.members) > 1] + changed


def candidates(fit: Fit, n_wanted: int) -> list[Term]:
    """The fit's own terms, followed by others that may improve it, for a choice of up to `n_wanted`."""
    data = fit.data
    search = _Search(fit)
    found = [*search.beam(max(_BEAM_WIDTH, n_wanted), fit.terms), *search.neighbours(fit.terms)]
    found += of_the_strongest(fit)
    if not data.has_sum:
        found += [Term(False, (player,)) for player in data.free_players.tolist()]
    elif fit.curve is not None:
        strongest = np.argsort(-np.abs(data.player_weights(fit.weights)[data.free_players]), kind="stable")[
            :_DIRECT_SINGLES
        ]
        found += [Term(False, (player,)) for player in data.free_players[strongest].tolist()]
    if data.has_sum:
        found += [Term(False, members) for is_or, members in (*fit.terms, *found) if is_or and len(members) == 2]
    if data.has_sum and fit.curve is None:  # Beside a straight sum, a pair's OR adds nothing to its AND.
        found = [term for term in found if len(term.members) > 2 or not term.is_or]
    return list(dict.fromkeys([*fit.terms, *found]))


def of_the_strongest(fit: Fit) -> list[Term]:
    """The AND and the OR of the players above the widest gap in the weights. A curve could imitate either."""
    sizes = np.abs(fit.data.player_weights(fit.weights))
    ranking = np.argsort(-sizes, kind="stable")
    gaps = -np.diff(sizes[ranking], append=0)
    if len(gaps) < 3:  # Pairs are candidates anyway.
        return []
    members = tuple(sorted(ranking[: gaps[2:].argmax() + 3].tolist()))
    return [Term(False, members), Term(True, members)]


def rewordings(fit: Fit) -> list[Term]:
    """The fit's own terms, followed by the other kind of each, which may stand for several of them."""
    return list(dict.fromkeys([*fit.terms, *(Term(not is_or, members) for is_or, members in fit.terms if members[1:])]))
