"""What the background's rare values would add to a game's scores, if its samples held them.

Three kinds of probe look for that. Those of a column try its rare values. Outliers and random rows are whole rows,
whose values may be rare only together. Of each kind, the few that show most are *traced*: scored with each player kept
alone.
"""

from dataclasses import dataclass, replace
from typing import TypeVar, cast

import numpy as np

from interplay.core.game import Game
from interplay.core.protocols import SupportsSamples
from interplay.core.rare_values import MARGIN, ProbeRows, RareValues
from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.context import RunContext

Choice = TypeVar("Choice")

# The most probes of columns: this many for each player, and some more for rare categories.
_PROBES_PER_PLAYER = 6
_SPARE_PROBES = 96
# A background that has more probes than that gets up to this many on top.
_MAX_FURTHER_PROBES = 192
# The most outliers: this many for each sample, and this share of a whole table's rows.
_OUTLIERS_PER_SAMPLE = 2.5
_OUTLIER_SHARE_OF_TABLE = 0.01
# With this many random rows for each of 100 samples, 95 % of games meet a region that is 1 % of the background.
_RANDOM_ROWS_PER_SAMPLE = 2
# A random row counts if its score is beyond the samples' range by this share of that range. Nearer ones are the tails.
_RANDOM_ROW_GAP = 0.5
# This many probes of each kind are traced, or fewer if that would take more masks than this.
_MAX_TRACED = 4
_MAX_TRACING_MASKS = 256
# A difference under the first share of the scores' size is no effect, and one under the second is no interaction.
_NO_EFFECT_SHARE = 1e-12
_NO_INTERACTION_SHARE = 2e-6
# Further players share a column of `errors`, since each column costs an estimate.
_MAX_COLUMNS = 32
# Masks become floats in chunks of this many entries, which bounds the memory that many players take.
_MAX_CHUNK_ENTRIES = 1 << 22


@dataclass(frozen=True)
class Missed:
    """The most that rare values may add to a score for each removed player, in either direction.

    Attributes:
        amounts: For each player.
        traced: The players of the probes that depend most on which others are kept.
        partners: Shape (traced, players): how much keeping each player changes what those add.
    """

    amounts: Floats
    traced: Integers
    partners: Floats

    @property
    def is_read(self) -> Masks:
        """The players that the probes show the model to read, though the samples may not."""
        return (self.amounts > 0) | self.partners.any(0)

    def errors(self, masks: Masks) -> Floats:
        """Shape (masks, k): k separate errors that the scores may have."""
        players = np.flatnonzero(self.amounts)
        by_column = np.zeros((len(self.amounts), min(len(players), _MAX_COLUMNS)))
        by_column[players, np.arange(len(players)) % _MAX_COLUMNS] = self.amounts[players]
        chunks = np.array_split(masks, -(-masks.size // _MAX_CHUNK_ENTRIES))
        of_players = np.vstack([~chunk @ by_column for chunk in chunks])
        of_partners = np.vstack([chunk @ self.partners.T for chunk in chunks])
        return np.hstack([of_players, ~masks[:, self.traced] * of_partners])


def max_rows(game: Game) -> int:
    """The most rows of model input that `measure_missed` takes."""
    rare = _rare_values(game)
    if rare is None:
        return 0
    n_players = len(game.players)
    n_tracing_masks = n_players * _max_traced(n_players)
    of_columns = 2 * (_max_probes(rare, n_players) + n_tracing_masks)
    n_whole_rows = _n_outliers(game, rare), _n_random_rows(game, rare)
    return of_columns + sum(2 * n_rows + n_tracing_masks for n_rows in n_whole_rows if n_rows)


def measure_missed(game: Game, context: RunContext, masks: Masks, block_scores: Floats) -> Missed | None:
    """Score the game's probes, if it has any. The scores (masks, blocks) show what its own samples have seen."""
    rare = _rare_values(game)
    if rare is None:
        return None
    prober = _Prober(game, context, is_table=len(masks) == 2 ** len(game.players))
    missed = prober.of_columns(_heaviest(rare, _max_probes(rare, len(game.players))))
    if rare.outliers is None or rare.random_rows is None or masks.any(1).all():
        return missed
    outliers = rare.outliers.take(np.arange(_n_outliers(game, rare)))
    of_outliers = prober.of_whole_rows(outliers, masks, block_scores, missed.is_read, min_gap=0)
    missed = replace(missed, amounts=missed.amounts + of_outliers)

    random_rows = rare.random_rows.take(np.arange(_n_random_rows(game, rare)))
    random_rows = replace(random_rows, weights=random_rows.weights / random_rows.weights.sum())
    of_random_rows = prober.of_whole_rows(random_rows, masks, block_scores, missed.is_read, _RANDOM_ROW_GAP)
    # Random rows may meet again what the other probes have found, so the amounts are not added.
    return replace(missed, amounts=np.maximum(missed.amounts, of_random_rows))


class _Prober:
    def __init__(self, game: Game, context: RunContext, is_table: bool) -> None:
        self._game = game
        self._context = context
        self._is_table = is_table
        self._n_players = len(game.players)

    def of_columns(self, rare: RareValues) -> Missed:
        """Score each probe twice: with only its player removed, and with all removed."""
        n_players = self._n_players
        alone_removed = rare.players[:, None] != np.arange(n_players)
        masks = np.vstack([alone_removed, np.zeros_like(alone_removed)])
        scores = self._score(masks, rare, np.tile(np.arange(len(rare)), 2), np.zeros(len(masks))).reshape(2, -1)
        size = np.abs(scores).max(initial=0)
        changes = _beyond(scores - scores[:, rare.twins], _NO_EFFECT_SHARE * size)
        added = MARGIN * rare.weights * changes
        amounts = [np.bincount(rare.players, np.maximum(part, 0), n_players) for part in (*added, *-added)]
        # The samples stand for the many categories that are alike, but not for one that stands out.
        of_one_value = np.zeros(n_players)
        np.maximum.at(of_one_value, rare.players, MARGIN * rare.shares * np.abs(changes).max(0))
        most = np.maximum(np.max(amounts, 0), of_one_value)

        gaps = rare.weights * np.abs(_beyond(changes[0] - changes[1], _NO_INTERACTION_SHARE * size))
        traced = self._choose(_largest_of_each_player(gaps, rare.players)[: _max_traced(n_players)])
        with_twins = np.append(traced, rare.twins[traced])
        of_value, of_twin = np.split(self._trace(rare, with_twins, scores[1]), 2)
        partners = _beyond(of_value - of_twin, _NO_INTERACTION_SHARE * size)
        partners[np.arange(len(traced)), rare.players[traced]] = 0
        # A probe stands for all that share its value, whichever row they try it beside.
        is_alike = (rare.values == rare.values[traced, None]) & (rare.players == rare.players[traced, None])
        return Missed(most, rare.players[traced], MARGIN * (is_alike @ rare.weights)[:, None] * partners)

    def of_whole_rows(
        self, rows: RareValues, masks: Masks, block_scores: Floats, is_read: Masks, min_gap: float
    ) -> Floats:
        """For each player, what the rows add by scores beyond the samples' range, or if it is *quiet*.

        A score must be beyond the range by `min_gap` times its length. A quiet player, kept alone, changes the score
        of no sample, and no probe has shown that it `is_read`. The rows that are not traced are taken to be like those
        that are.
        """
        sizes = masks.sum(1)
        at_empty = block_scores[sizes.argmin()]
        rounding = _NO_EFFECT_SHARE * np.abs(at_empty).max()
        is_unchanged = ~(np.abs(block_scores[sizes == 1] - at_empty) > rounding).any(1)
        is_quiet = masks[sizes == 1][is_unchanged].any(0) & ~is_read

        def scores_under(mask: Masks, otherwise: Floats) -> Floats:
            return self._score(np.tile(mask, (len(rows), 1)), rows, np.arange(len(rows)), otherwise)

        own = scores_under(np.zeros_like(is_quiet), np.full(len(rows), at_empty[0]))
        gaps = np.abs(own - own.clip(at_empty.min(), at_empty.max()))
        excess = rows.weights * _beyond(gaps, rounding + min_gap * np.ptp(at_empty))
        tried = self._choose(is_quiet)
        with_quiet = scores_under(tried, own) if tried.any() else own
        # A quiet player may matter as often in the background as among these rows, up to about once in the samples.
        of_quiet = np.abs(_beyond(with_quiet - own, rounding))
        of_quiet /= max(len(rows), np.count_nonzero(of_quiet) * self._game.n_samples)
        if (tried & ~is_quiet).any():  # They are the quiet players of another target.
            of_quiet[:] = 0

        traced = self._choose(_largest_in_turn(np.stack([excess, of_quiet]))[: _max_traced(self._n_players)])
        changes = np.abs(_beyond(self._trace(rows, traced, own), rounding))
        return MARGIN * (_shared_out(excess, traced, changes) + _shared_out(of_quiet, traced, changes * is_quiet))

    def _trace(self, rare: RareValues, probes: Integers, at_empty: Floats) -> Floats:
        """Shape (probes, players): what keeping each player alone adds to each probe's score."""
        masks = np.tile(np.eye(self._n_players, dtype=bool), (len(probes), 1))
        probe_of_row = probes.repeat(self._n_players)
        before = at_empty[probe_of_row]
        return (self._score(masks, rare, probe_of_row, before) - before).reshape(-1, self._n_players)

    def _score(self, masks: Masks, rare: RareValues, probes: Integers, otherwise: Floats) -> Floats:
        """Where a cache answers for the model and lacks the probes, they get scores that show nothing."""
        scores = self._context.probe_scores(self._game, ProbeRows(rare, masks, probes)) if len(masks) else None
        return otherwise if scores is None else scores

    def _choose(self, choice: Choice) -> Choice:
        """On a table each target's result is its own. Where masks are sampled, all targets share their calls."""
        return choice if self._is_table else self._context.shared_choice(choice)


def _shared_out(added: Floats, traced: Integers, changes: Floats) -> Floats:
    """All that whole rows add goes to the player that changes the traced ones most, and a part of it to the others."""
    if not added[traced].any():
        return np.zeros(changes.shape[1])
    shares = changes / np.maximum(changes.max(1, keepdims=True), np.finfo(float).tiny)
    return added.sum() * np.average(shares, axis=0, weights=added[traced])


def _rare_values(game: Game) -> RareValues | None:
    return cast(SupportsSamples, game).rare_values() if game.n_samples > 1 else None


def _max_probes(rare: RareValues, n_players: int) -> int:
    usual = _PROBES_PER_PLAYER * n_players + _SPARE_PROBES
    return min(max(len(rare), usual), usual + _MAX_FURTHER_PROBES)


def _max_traced(n_players: int) -> int:
    return int(np.clip(_MAX_TRACING_MASKS // n_players, 1, min(_MAX_TRACED, n_players)))


def _n_outliers(game: Game, rare: RareValues) -> int:
    if rare.outliers is None:
        return 0
    whole_table = game.n_samples * 2.0 ** min(len(game.players), 64)
    return int(min(len(rare.outliers), _OUTLIERS_PER_SAMPLE * game.n_samples, _OUTLIER_SHARE_OF_TABLE * whole_table))


def _n_random_rows(game: Game, rare: RareValues) -> int:
    return int(min(len(rare.random_rows or ()), _RANDOM_ROWS_PER_SAMPLE * game.n_samples))


def _heaviest(rare: RareValues, limit: int) -> RareValues:
    """Up to `limit` probes: those that stand for the most rows, each with its twin."""
    by_weight = np.argsort(-rare.weights, kind="stable")[: np.count_nonzero(rare.weights)]
    with_twins = np.column_stack([rare.twins[by_weight], by_weight]).ravel()
    return rare.take(np.sort(_without_repeats(with_twins)[:limit]))


def _largest_of_each_player(gaps: Floats, players: Integers) -> Integers:
    """For each player with a gap, the probe with its largest. The largest of all comes first."""
    by_gap = np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]
    _, firsts = np.unique(players[by_gap], return_index=True)
    return by_gap[np.sort(firsts)]


def _largest_in_turn(values: Floats) -> Integers:
    """The columns with a value above 0. The rows pick them in turn, each its largest first."""
    order = np.argsort(-values, axis=1, kind="stable")
    return _without_repeats(order.T[np.take_along_axis(values, order, 1).T > 0])


def _without_repeats(items: Integers) -> Integers:
    return items[np.sort(np.unique(items, return_index=True)[1])]


def _beyond(differences: Floats, rounding: float) -> Floats:
    return np.where(np.abs(differences) > rounding, differences, 0)
