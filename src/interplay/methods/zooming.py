"""Zooming in on a long input: score its sentences or areas on a small sample, and split those that matter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from interplay.core.coarsening import Coarsening, coarsen
from interplay.core.game import Game
from interplay.core.regrouping import zoomed
from interplay.core.subsets import Floats, Masks, Members
from interplay.methods.context import RunContext
from interplay.methods.sampling.allocation import MAX_TABLE_PLAYERS
from interplay.results.formatting import count

# Unless told how many, a zoom splits at most half of the groups, with at most this many players in all,
_MAX_SPLIT_PLAYERS = 64
# and none whose relevance is under this share of the largest.
_MIN_RELEVANCE_SHARE = 0.1
# The sample has one random pair of masks for each group, and at least this many.
_MIN_RANDOM_PAIRS = 16
# An effect in the random masks counts as far as it exceeds this many standard errors.
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Zoom:
    """A way to narrow a game, beside a focus. `n_split` is how many groups to split, or None for those that matter."""

    n_split: int | None


class ZoomPlan:
    """What a zoom can do with one game. Making it scores nothing.

    Args:
        required: The players that the method names. Their groups are always split.
    """

    def __init__(self, game: Game, zoom: Zoom, required: Sequence[str] = ()) -> None:
        self._game = game
        self._n_split = zoom.n_split
        self._required = required
        self._coarse = coarsen(game.facts, len(game.players))
        groups = self._coarse.groups
        self._sizes = np.array([len(members) for members in groups])
        self._splittable = [group for group, members in enumerate(groups) if len(members) > 1]
        self._forced = [group for group in self._splittable if any(game.players[i] in required for i in groups[group])]
        self._max_split = zoom.n_split or max(len(groups) // 2, 1)
        if zoom.n_split is not None and len(self._forced) > zoom.n_split:
            raise ValueError(
                f"The method names players of {count(len(self._forced), self._coarse.large)}, so zoom={zoom.n_split} "
                "is too few."
            )

    @property
    def n_masks(self) -> int:
        """The most masks that choosing the groups costs. It is 0 if all are split, which leaves the game as it is."""
        if len(self._splittable) <= self._max_split and (self._n_split or len(self._sizes) == 1):
            return 0
        n_groups = len(self._sizes)
        return int(min(2 * (n_groups + 1 + _n_random_pairs(n_groups)), 2**n_groups))

    def possible_games(self) -> Iterator[Game]:
        """Games with as many players as the zoom may leave, to plan with: the most, and all that may get a table."""
        if not self.n_masks:
            yield self._game
            return
        gains = np.sort(self._sizes[self._splittable]) - 1
        n_forced = int(self._sizes[self._forced].sum())
        most = int(gains[-self._max_split :].sum())
        if self._n_split is None:
            most = min(most, max(_MAX_SPLIT_PLAYERS, gains.max(initial=0)))
        most = max(most, n_forced - len(self._forced)) + len(self._sizes)
        fewest = int(gains[: self._n_split or 1].sum()) + len(self._sizes)
        players = self._game.players
        named_first = sorted(range(len(players)), key=lambda player: players[player] not in self._required)
        for n_players in [most, *range(fewest, min(most, MAX_TABLE_PLAYERS + 1))]:
            groups = [(player,) for player in named_first[: n_players - 1]] + [tuple(named_first[n_players - 1 :])]
            yield zoomed(self._game, groups, [players[members[0]] for members in groups], "")

    def measure(self, game: Game, context: RunContext) -> Floats:
        """Each group's relevance for one of the game's targets.

        Keeping a group alone shows its OR terms, and removing it alone its AND terms. Random masks show a group that
        needs another, and that a third can replace.
        """
        n_groups = len(self._sizes)
        alone_or_none = np.eye(n_groups + 1, n_groups, dtype=bool)
        masks = np.vstack([alone_or_none, context.rng.random((_n_random_pairs(n_groups), n_groups)) < 0.5])
        coarse = zoomed(game, list(self._coarse.groups), list(self._coarse.names), "")
        scores = context.score(coarse, np.vstack([masks, ~masks])).reshape(2, -1)
        context.n_screening_masks = self.n_masks
        at_the_ends = np.abs(scores[:, :n_groups] - scores[:, [n_groups]]).mean(0)
        return np.maximum(at_the_ends, _proven_effects(masks, scores[0] - scores[1]))

    def choose(self, relevances: Floats) -> list[int]:
        """The groups to split."""
        ranking = sorted(self._splittable, key=lambda group: -relevances[group])
        chosen = list(self._forced)
        for group in ranking:
            if len(chosen) >= self._max_split:
                break
            if group in chosen:
                continue
            is_minor = relevances[group] <= _MIN_RELEVANCE_SHARE * relevances[ranking[0]]
            is_too_many = self._sizes[[*chosen, group]].sum() > _MAX_SPLIT_PLAYERS
            if self._n_split is None and chosen and (is_minor or is_too_many):
                break
            chosen.append(group)
        return chosen

    def split(self, game: Game, chosen: list[int]) -> Game:
        """The game of the chosen groups' players, and of the other groups whole."""
        coarse = self._coarse
        is_whole = [len(members) > 1 and group not in chosen for group, members in enumerate(coarse.groups)]
        if not any(is_whole):
            return game
        name_of: dict[Members, str] = {}
        for members, name, stays_whole in zip(coarse.groups, coarse.names, is_whole, strict=True):
            name_of |= {members: name} if stays_whole else {(player,): game.players[player] for player in members}
        groups = sorted(name_of)
        description = _describe(coarse, len(groups) - sum(is_whole), sum(is_whole))
        return zoomed(game, groups, [name_of[members] for members in groups], description)


def _n_random_pairs(n_groups: int) -> int:
    return max(n_groups, _MIN_RANDOM_PAIRS)


def _proven_effects(masks: Masks, differences: Floats) -> Floats:
    """The size that each single effect has at least, from the differences between masks and their complements."""
    signs = np.where(masks, 1.0, -1.0)
    covariance = np.linalg.pinv(signs.T @ signs, hermitian=True)
    effects = covariance @ signs.T @ differences
    variance = np.square(differences - signs @ effects).sum() / (len(masks) - len(effects))
    return np.asarray(np.abs(effects) - _STANDARD_ERRORS * np.sqrt(variance * covariance.diagonal()))


def _describe(coarse: Coarsening, n_small: int, n_whole: int) -> str:
    n_split = len(coarse.groups) - n_whole
    whole = count(n_whole, f"whole {coarse.large}")
    return f"{count(n_small, coarse.small)} of {count(n_split, coarse.large)}, and {whole}"
