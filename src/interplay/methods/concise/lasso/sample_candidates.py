"""Candidate terms when only a random sample of masks is scored.

The terms are too many to try, so the search is local. A *parent* is a term that one more player turns into a *child*.
The parents are the single players, the terms of the current fit, and those terms less one member. The children are
then all pairs, and the current terms with a member added or swapped.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from interplay.core.subsets import Floats, Integers, Masks, Members
from interplay.methods.concise.lasso.candidates import MIN_SPARE_ROWS, Candidates, best_entries
from interplay.methods.concise.terms import Term

# Only this many of a fit's interactions, the largest, become parents.
_MAX_PARENT_INTERACTIONS = 160
# Only this many single players, those with most effect alone, become parents. All pairs would be too many to search.
_MAX_PARENT_SINGLES = 512
# A child may be found through several parents, so the search returns this many times the terms wanted.
_DUPLICATE_MARGIN = 3
# Parents are evaluated in blocks of about this many values, to bound the memory, but of no fewer rows than this.
_BLOCK_VALUES = 1 << 19
_MIN_BLOCK_ROWS = 256

# Row b holds the eight bits of the byte b. Looking bytes up here unpacks and converts them in one pass.
_BITS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)
# Indexed by `is_or`: the byte whose XOR leaves an AND term's bits as they are, and negates an OR term's.
_NEGATION = np.array([0x00, 0xFF], np.uint8)

_Floats32 = NDArray[np.float32]
_Parent = tuple[bool, Members]  # The fields of a `Term`, as a plain tuple that is quicker to make.


class SampleCandidates(Candidates):
    """Candidates for the scores of uniformly random masks.

    A term's *indicator* is a row with 1 for each mask that switches it on. Masks are packed eight to a byte, and the
    last byte is padded with the empty mask, on which every term is off.
    """

    is_table = False

    def __init__(self, masks: Masks, scores: Floats, total: float) -> None:
        kept = np.packbits(masks, axis=0).T
        self._kept_and_removed = np.stack([kept, ~kept])  # Shape (2, players, bytes).
        self._padded_scores = np.pad(scores, (0, -len(scores) % 8))
        self._indicators = np.zeros((0, len(self._padded_scores)), np.float32)  # One row a term, and spare rows.
        super().__init__(masks.shape[1], scores, total)
        covariances = self.moments - scores.mean() * self.gram.diagonal()
        self._players_by_effect = np.argsort(-np.abs(covariances), kind="stable")

    def _evaluate(self, is_or: Masks, members: Integers, out: _Floats32 | None = None) -> _Floats32:
        """The indicators of some terms. An AND term is "all kept", and an OR term is "not all removed"."""
        kinds = is_or.astype(np.uint8)[:, None]
        packed = np.bitwise_and.reduce(self._kept_and_removed[kinds, members], axis=1)
        packed ^= _NEGATION[kinds]
        out_by_byte = None if out is None else out.reshape(len(out), -1, 8)
        # No byte is out of range. The mode only spares `take` from buffering its output.
        bits = _BITS_OF_BYTE.take(packed, axis=0, out=out_by_byte, mode="clip")
        return bits.reshape(len(packed), -1)

    def _register(self, new: list[Term]) -> tuple[Floats, Floats]:
        n_old = len(self.terms)
        n_terms = n_old + len(new)
        if n_terms > len(self._indicators):
            old_indicators = self._indicators
            self._indicators = np.empty((2 * n_terms + MIN_SPARE_ROWS, len(self._padded_scores)), np.float32)
            self._indicators[:n_old] = old_indicators[:n_old]
        is_or, members = _as_arrays(new)
        indicators = self._evaluate(is_or, members, out=self._indicators[n_old:n_terms])
        counts = indicators @ self._indicators[:n_terms].T  # These are whole numbers, so single precision is exact.
        moments = np.einsum("tm,m->t", indicators, self._padded_scores) / self.n_masks
        return counts.astype(float) / self.n_masks, moments

    def _search(
        self, chosen: Integers, effects: Floats, multiplier: float, l1: Floats, may_interact: Masks, max_new: int
    ) -> Iterator[Term]:
        all_effects = np.zeros(len(self.terms), np.float32)
        all_effects[chosen] = effects
        fitted = all_effects @ self._indicators[: len(self.terms)]
        residual = ((self._padded_scores - fitted) / self.n_masks).astype(np.float32)

        parents = self._parents(chosen[np.argsort(-np.abs(effects))], may_interact)
        is_or, members = _as_arrays(parents)
        orders = np.array([len(parent_members) for _, parent_members in parents], int)

        # Entry (p, i) is |slope| / L1 penalty for the child of parent p and player i.
        ratios = np.abs(self._child_moments(is_or, members, orders, residual) - multiplier)
        ratios /= l1[np.minimum(orders + 1, self.n_players), None]
        ratios[:, ~may_interact] = 0
        np.put_along_axis(ratios, members, 0, axis=1)  # A parent's own members make no child.
        for row, player in best_entries(ratios, _DUPLICATE_MARGIN * (max_new + len(chosen))):
            parent_is_or, parent_members = parents[row]
            yield Term(parent_is_or, tuple(sorted((*parent_members, player))))

    def _parents(self, largest_first: Integers, may_interact: Masks) -> list[_Parent]:
        """The distinct parents for a fit of these terms. Each single player is listed as AND, and then as OR."""
        strongest = self._players_by_effect[may_interact[self._players_by_effect]][:_MAX_PARENT_SINGLES]
        indices = largest_first[self.orders[largest_first] > 1][:_MAX_PARENT_INTERACTIONS]
        interactions = [self.terms[index] for index in indices.tolist()]

        sets: list[Members] = [(player,) for player in sorted(strongest.tolist())]
        sets += [term.members for term in interactions]
        to_extend = [(is_or, members) for members in sets for is_or in (False, True)]
        less_one_member = [
            (is_or, members[:position] + members[position + 1 :])
            for is_or, members in interactions
            if len(members) > 2
            for position in range(len(members))
        ]
        return list(dict.fromkeys(to_extend + less_one_member))

    def _child_moments(self, is_or: Masks, members: Integers, orders: Integers, residual: _Floats32) -> Floats:
        """The sum over the masks of `residual` × child, with a row for each parent and a column for each player."""
        singles = self._indicators[: self.n_players]
        weighted = np.empty((self.n_players + 1, len(residual)), np.float32)
        np.multiply(singles, residual, out=weighted[:-1])
        weighted[-1] = residual

        # A single player's OR parent has the same indicator as its AND parent, just before it, and copies that row.
        is_distinct = ~is_or | (orders > 1)
        distinct = np.flatnonzero(is_distinct)
        block_rows = max(_BLOCK_VALUES // len(residual), _MIN_BLOCK_ROWS)
        sums = np.empty((len(distinct), self.n_players + 1))
        for start in range(0, len(distinct), block_rows):
            rows = distinct[start : start + block_rows]
            sums[start : start + block_rows] = self._evaluate(is_or[rows], members[rows]) @ weighted.T
        sums = sums[is_distinct.cumsum() - 1]

        # parent OR player = parent + player − (parent AND player).
        parent_and_player = sums[:, :-1]
        parent_or_player = sums[:, -1:] + singles @ residual - parent_and_player
        return np.where(is_or[:, None], parent_or_player, parent_and_player)


def _as_arrays(terms: Sequence[_Parent]) -> tuple[Masks, Integers]:
    """Whether each term is an OR, and a row of its members. A short row repeats its first, which changes no term."""
    width = max((len(members) for _, members in terms), default=1)
    rows = [members + members[:1] * (width - len(members)) for _, members in terms]
    return np.array([is_or for is_or, _ in terms], bool), np.array(rows, np.int64).reshape(-1, width)
