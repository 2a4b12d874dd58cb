"""Each player's total, the pieces that make it up, and the interactions that those pieces are shares of."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from interplay.core.subsets import Floats, Integers, Members, all_masks, shapley_values
from interplay.results.curve import Curve
from interplay.results.estimates import Attribution, Estimates, Relevance
from interplay.results.explanation import Explanation
from interplay.results.formatting import count
from interplay.results.result import Result
from interplay.results.rows import NEGLIGIBLE_SHARE, Row
from interplay.results.terms import Effects

Relation: TypeAlias = Literal["only together", "either is enough", "reinforce", "overlap", "interact"]
PieceKind: TypeAlias = Literal["alone", "and", "or", "joint", "curve", "smaller", "rest", "whole"]

# What each relation means. None of them depends on the sign of the effect.
MEANINGS: dict[Relation, str] = {
    "only together": "the effect appears only when all of these parts are present",
    "either is enough": "any one of them brings the whole effect, and a second adds nothing to it",
    "reinforce": "together they push further than their separate effects add up to",
    "overlap": "together they push less far than their separate effects add up to",
    "interact": "their joint effect is not the sum of their separate ones",
}
MAX_PIECES = 12  # The shares of a player's other terms make one piece.

_OWN_LABEL = "of its own"  # It is not what the part does alone, since one part is also enough for an OR.
_MAX_PARTNERS_NAMED = 3
_DIRECTIONLESS_SHARE = 0.05  # A push of less than this share of a pair's effect has no direction to speak of.
_ROUNDING_SHARE = 1e-9  # What the pieces miss of a total by less than this share of the largest effect is rounding.
_MAX_EXACT_CURVE_PLAYERS = 14
_N_ORDERS = 512
_SYNERGY_INDICES = ("SII", "k-SII", "STII", "FSII", "FBII")
_EVENLY_SHARED_INDICES = ("k-SII", "STII", "FSII")


class Interaction(NamedTuple):
    """Players that do not simply add up.

    Attributes:
        label: As in "not AND bad", "good OR great" or "age × sex".
        relation: A key of `MEANINGS`. A pair reinforces if neither player by itself pushes against its effect. It
            overlaps if both do, and together they push at least as far as either. "interact" is for all other pairs,
            for larger sets of an index, and for a user's own numbers.
        members: The indices of its players.
        effect: What it adds to the score, with the sign that `Signs` describes. For a pair of PredDiff, that is the
            joint effect with its sign turned.
        margin: How far its interval reaches to either side, or 0 if it has none.
        term: The row as the result lists it, with the method's own sign.
    """

    label: str
    relation: Relation
    members: Members
    effect: float
    margin: float
    term: Row

    @property
    def wording(self) -> str:
        """The relation as it reads for this many players."""
        return "any one is enough" if self.relation == "either is enough" and len(self.members) > 2 else self.relation


class Piece(NamedTuple):
    """A part of one player's total.

    Attributes:
        kind: "alone" for what it shares with no other player; "and", "or" or "joint" for a share of an interaction;
            "curve"; "smaller" for the shares of all further terms; "rest" for what no term accounts for; or "whole"
            for a total that the method does not split.
        label: As in "of its own", "only together with bad" or "the rest".
        effect: This player's share.
        term: The whole term or curve that it is a share of, if there is one.
        interaction: That term with its relation and its label, if it has several players.
    """

    kind: PieceKind
    label: str
    effect: float
    term: Row | None = None
    interaction: Interaction | None = None


class Entry(NamedTuple):
    """One player.

    Attributes:
        player: Its index.
        label: Its name with its value, as in "age = 52".
        total: Its total.
        margin: How far the total's interval reaches to either side: 0 if it is exact, and NaN if that is not known.
        pieces: They add up to the total: its own first, then the shares by size, and the rest last.
    """

    player: int
    label: str
    total: float
    margin: float
    pieces: tuple[Piece, ...]

    @property
    def is_split(self) -> bool:
        """Whether the pieces say more than the total does."""
        return any(piece.kind not in ("alone", "whole") for piece in self.pieces)


def has_own_numbers(result: Result) -> bool:
    """Whether a result holds a user's own index, of which nothing is known but its name."""
    return isinstance(result, Attribution) and result.index not in ("SV", "BV", *_SYNERGY_INDICES)


def reading_sign(result: Result, n_players: int) -> int:
    """The factor that gives a set's effect the sign that `Signs` describes. PredDiff's pairs have the other."""
    return -1 if isinstance(result, Relevance) and n_players % 2 == 0 else 1


def total_margins(result: Result) -> Floats:
    """How far the interval of each total reaches, also for methods whose totals are their single players' rows."""
    margins = result.total_half_widths()
    if np.isnan(margins).all():
        return np.abs(result.total_bounds() - result.player_totals()).max(axis=0)
    return margins


def totals_add_up(result: Result) -> bool:
    """Whether the totals lead from the baseline to the prediction."""
    if result.masked_score is None or has_own_numbers(result):
        return False
    missed = result.prediction - result.masked_score - math.fsum(result.player_totals())
    return abs(missed) <= NEGLIGIBLE_SHARE * result.effect_scale


def margin_of_sum(result: Result, players: Sequence[int] | Integers) -> float:
    """How far the sum of some totals may be off, or NaN if that is not known.

    Their errors may all go one way, so their margins add up. If the totals lead from the baseline to the prediction,
    the sum is also what the others leave of that way, which is often known better.
    """
    margins = total_margins(result)
    own = float(margins[players].sum())
    if not totals_add_up(result):
        return own
    return float(np.fmin(own, np.delete(margins, players).sum() + (result.masked_half_width or 0)))


def term_margins(terms: Estimates) -> Floats:
    """How far the interval of each estimate reaches. They must have intervals."""
    return np.abs(np.array([terms.low, terms.high], float) - terms.values).max(axis=0)


class Decomposition:
    """Reads a result's terms as pieces of its totals.

    Args:
        result: Any result.
        names: The players' names, as they are to be shown.
    """

    def __init__(self, result: Result, names: Sequence[str]) -> None:
        self._result = result
        self.names = names
        self.totals = result.player_totals()

    def interactions(self, limit: int) -> list[Interaction]:
        """The largest ones that are neither negligible nor, for estimates, within their margin of 0."""
        result = self._result
        least = NEGLIGIBLE_SHARE * result.effect_scale
        found: list[Interaction] = []
        for position in np.flatnonzero(result.listed.orders > 1):
            row = result.listed.row(int(position))
            if len(found) == limit or abs(row.effect) <= least:
                break
            if row.kind != "joint" or not row.interval or not row.interval[0] <= 0 <= row.interval[1]:
                found.append(self.interaction(row))
        return found

    def interaction(self, row: Row) -> Interaction:
        result = self._result
        effect = reading_sign(result, len(row.members)) * row.effect
        return Interaction(row.label(self.names), self._relation(row, effect), row.members, effect, row.half_width, row)

    def _relation(self, row: Row, effect: float) -> Relation:
        result = self._result
        if row.kind != "joint":
            return "only together" if row.kind == "and" else "either is enough"
        has_known_sign = not isinstance(result, Attribution) or result.index in _SYNERGY_INDICES
        # For three players, an AND and an OR have the same sign.
        if not has_known_sign or len(row.members) > 2:
            return "interact"
        # A relevance holds the pair's whole effect, and any other total half of it. The rest is the separate effect.
        held = effect if isinstance(result, Relevance) else effect / 2
        separate = (self.totals[list(row.members)] - held) * np.sign(effect)
        slack = _DIRECTIONLESS_SHARE * abs(effect)
        if (separate >= -slack).all():
            return "reinforce"
        return "overlap" if (separate + abs(effect) <= slack).all() else "interact"

    def entries(self, labels: Sequence[str]) -> list[Entry]:
        """One for each player, the largest total first."""
        margins = total_margins(self._result).tolist()
        pieces = self._pieces()
        ranking = np.argsort(-np.abs(self.totals), kind="stable").tolist()
        totals = self.totals.tolist()
        return [Entry(player, labels[player], totals[player], margins[player], pieces[player]) for player in ranking]

    def _pieces(self) -> list[tuple[Piece, ...]]:
        result = self._result
        share_by_order = _share_by_order(result)
        if share_by_order is None:
            return [(Piece("whole", "not split by this method", total),) for total in self.totals.tolist()]
        pieces = [[alone] if alone.effect else [] for alone in self._alone()]
        self._add_shares(pieces, share_by_order)
        if isinstance(result, Explanation) and result.curve is not None:
            row = result.curve.row()
            shares = _curve_shares(result.curve)
            if result.is_complete:  # The rows are all that there is, so the totals give the shares without sampling.
                shares = self.totals - [math.fsum(piece.effect for piece in own) for own in pieces]
            for player in row.members:
                pieces[player].append(Piece("curve", "its share of the curve", float(shares[player]), row))
        rounding = _ROUNDING_SHARE * result.effect_scale
        return [_with_rest(own, total, rounding) for own, total in zip(pieces, self.totals.tolist(), strict=True)]

    def _alone(self) -> list[Piece]:
        result = self._result
        n_players = len(result.players)
        effects = result.listed.singles(n_players)
        if isinstance(result, Explanation):
            effects += result.others.singles(n_players)
        rows = [result.listed.row(position) for position in np.flatnonzero(result.listed.orders == 1).tolist()]
        row_of = {row.members[0]: row for row in rows}
        return [
            Piece("alone", _OWN_LABEL, effect, row_of.get(player, Row("and", (player,), effect)))
            for player, effect in enumerate(effects.tolist())
        ]

    def _add_shares(self, pieces: list[list[Piece]], share_by_order: Floats) -> None:
        """An exact method may list a million terms, so only each player's largest shares are looked at one by one."""
        terms = self._result.listed
        n_players = len(pieces)
        shares = np.where(terms.orders > 1, terms.values * share_by_order[terms.orders], 0)
        sums = terms.player_sums(shares, n_players)
        n_shares = terms.player_counts(shares != 0, n_players)
        for player, largest in enumerate(_largest_terms_of_each(terms, np.abs(shares), n_shares)):
            for position in largest.tolist():
                pieces[player].append(self._share(player, terms.row(position), float(shares[position])))
            n_smaller = int(n_shares[player]) - len(largest)
            if n_smaller:
                label = f"its share of {count(n_smaller, 'smaller interaction')}"
                pieces[player].append(Piece("smaller", label, float(sums[player] - shares[largest].sum())))

    def _share(self, player: int, row: Row, share: float) -> Piece:
        interaction = self.interaction(row)
        partners = listed([self.names[member] for member in row.members if member != player], _MAX_PARTNERS_NAMED)
        openings = {
            "only together": "only together with",
            "either is enough": f"{interaction.wording}, with",
            "reinforce": "where it reinforces",
            "overlap": "where it overlaps with",
            "interact": "where it interacts with",
        }
        kinds: dict[str, PieceKind] = {"and": "and", "or": "or", "joint": "joint"}
        return Piece(kinds[row.kind], f"{openings[interaction.relation]} {partners}", share, row, interaction)


def _largest_terms_of_each(terms: Effects, sizes: Floats, n_terms: Integers) -> list[Integers]:
    """For each player, the positions of the largest of its `n_terms` whose size is not 0, in falling order."""
    n_players = len(n_terms)
    # The largest terms of all usually hold those of most players.
    leading = _largest(sizes, MAX_PIECES * n_players)
    positions = np.repeat(leading, terms.orders[leading])
    found = _largest_by_owner(terms.members_of(leading), positions, sizes, n_players)
    is_short = np.array(list(map(len, found))) < np.minimum(n_terms, MAX_PIECES)
    if not is_short.any():
        return found
    places = np.flatnonzero(is_short[terms.members])
    positions = np.searchsorted(terms.orders.cumsum(), places, side="right")
    of_short = _largest_by_owner(terms.members[places], positions, sizes, n_players)
    return [of_short[player] if is_short[player] else found[player] for player in range(n_players)]


def _largest_by_owner(owners: Integers, positions: Integers, sizes: Floats, n_players: int) -> list[Integers]:
    """For each player, those of its positions that have the largest sizes, in falling order."""
    # NumPy sorts small integers in linear time.
    by_owner = positions[np.argsort(owners.astype(np.min_scalar_type(n_players)), kind="stable")]
    ends = np.bincount(owners, minlength=n_players).cumsum()
    return [own[_largest(sizes[own], MAX_PIECES)] for own in np.split(by_owner, ends[:-1])]


def _largest(sizes: Floats, limit: int) -> Integers:
    """The positions of the largest sizes above 0, in falling order. Ties keep their order."""
    least = np.partition(sizes, -limit)[-limit] if len(sizes) > limit else 0.0
    candidates = np.flatnonzero(sizes >= least if least else sizes)
    return candidates[np.argsort(-sizes[candidates], kind="stable")[:limit]]


def listed(names: Sequence[str], limit: int) -> str:
    """As in "a, b and c", or "a, b, c and 5 more"."""
    shown = list(names) if len(names) <= limit + 1 else [*names[:limit], f"{len(names) - limit:,} more"]
    *first, last = shown
    return f"{', '.join(first)} and {last}" if first else last


def _share_by_order(result: Result) -> Floats | None:
    """The share that each player has in a term of 0, 1, 2 … players, or None if totals are not made of shares."""
    orders = np.arange(len(result.players) + 1)
    if isinstance(result, Explanation):
        return 1 / orders.clip(1)
    if not isinstance(result, Attribution) or result.listed.orders.max(initial=0) < 2:
        return None
    if result.index in _EVENLY_SHARED_INDICES:
        return 1 / orders.clip(1)
    return 0.5 ** (orders - 1.0) if result.index == "FBII" else None


def _curve_shares(curve: Curve) -> Floats:
    """The Shapley values of the bend: what each player adds to it, on average over the orders of the players."""
    members = list(curve.members)
    weights = np.array(curve.weights)[members]
    shares = np.zeros(len(curve.weights))
    if len(members) <= _MAX_EXACT_CURVE_PLAYERS:
        shares[members] = shapley_values(curve.bend(all_masks(len(members)) @ weights))
        return shares
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(len(members)), (_N_ORDERS, 1)), axis=1)
    orders = np.vstack([orders, orders[:, ::-1]])
    gains = np.diff(curve.bend(weights[orders].cumsum(1)), prepend=0)
    shares[members] = np.bincount(orders.ravel(), gains.ravel()) / len(orders)
    return shares


def _with_rest(pieces: list[Piece], total: float, rounding: float) -> tuple[Piece, ...]:
    if not pieces and not total:
        return (Piece("alone", _OWN_LABEL, 0.0),)
    rest = total - math.fsum(piece.effect for piece in pieces)
    if not pieces or abs(rest) > rounding:
        return (*pieces, Piece("rest", "the rest", rest))
    last = pieces[-1]
    return (*pieces[:-1], last._replace(effect=last.effect + rest))
