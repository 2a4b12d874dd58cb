"""The contract between adapters and methods: masks in, scores out."""

import copy
from collections.abc import Callable, Iterable
from numbers import Integral
from os import PathLike
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.progress import batches
from interplay._utils.validation import (
    check_int,
    format_names,
)
from interplay.core.disk_cache import Shelf
from interplay.core.facts import Facts
from interplay.core.memory_cache import Memory
from interplay.core.subsets import Floats, Integers, Masks, as_masks, end_masks, player_count, to_keys

MAX_PLAYERS = 4096


class Game:
    """A model's score on every subset of an input's parts.

    `score` takes a boolean array (masks, players), True where a player is kept, and returns one number a mask.
    It gets at most `batch_size` masks at once and never the same mask twice. `players` is their names or their
    count. `perturb` takes a seed and returns the same game on a slightly changed input.
    """

    n_samples = 1  # rows of model input that a score averages
    default_budget: float = 100_000  # rows of model input that a method may spend unasked
    stored: int | None = None  # how many perturbed games exist, where they cannot be made at will

    def __init__(
        self,
        score: Callable[[Masks], ArrayLike],
        players: int | Iterable[object],
        perturb: "Callable[[int], Game] | None" = None,
        *,
        facts: Facts | None = None,
        batch_size: int = 4096,
    ) -> None:
        if not callable(score):
            raise TypeError("score must be a function from masks to scores. For 2**n scores, use Game.from_table.")
        self.players, self.facts = _names(players), facts or Facts()
        self.batch_size = check_int("batch_size", batch_size, 1)
        self._score, self._perturb = score, perturb
        self._memory, self._perturbed, self._shelf = Memory(), dict[int, Game](), cast("Shelf | None", None)

    @staticmethod
    def from_table(
        values: ArrayLike, perturbed: ArrayLike | None = None, players: Iterable[object] | None = None
    ) -> "Game":
        """A game from its 2**n scores, with player i as bit i of the index, and those of K perturbed inputs."""
        return _Table(values, perturbed, players)

    def __repr__(self) -> str:
        return f"<Game of {len(self.players)} players: {format_names(self.players)}>"

    def __call__(self, masks: ArrayLike) -> Floats:
        return self.evaluate(as_masks(masks, len(self.players)))[0]

    def evaluate(self, masks: Masks) -> tuple[Floats, Integers]:
        """The scores, and the rows of model input that each took when it was first asked for."""
        keys, first, places = np.unique(to_keys(masks), return_index=True, return_inverse=True)
        entries = self._memory.recall(keys)
        new, done = np.flatnonzero(np.isnan(entries[:, 0])), 0
        try:
            for batch in batches(len(new), self.batch_size, "Scoring masks"):
                asked = masks[first[new[batch]]]
                scores, entries[new[batch], 1] = self._evaluate(asked)
                entries[new[batch], 0], done = self._checked(scores, asked), batch.stop
        finally:  # what was paid for outlives an error or Ctrl-C
            if done:
                self._memory.keep(keys[new[:done]], *entries[new[:done]].T)
        return entries[places, 0], entries[places, 1].astype(np.int64)

    def remember(self, masks: Masks, scores: Floats) -> None:
        """Take in scores that are known already, and that took one row of model input each."""
        self._memory.keep(to_keys(masks), scores, np.ones(len(masks), np.int64))

    def _evaluate(self, masks: Masks) -> tuple[Any, Integers | int]:
        """Score one batch of new masks, and say how many rows of model input each took."""
        if self._shelf is None:
            return self._score(masks.copy()), self.n_samples
        return self._shelf.fetch(
            "", np.packbits(masks, 1), lambda rows: self._checked(self._score(masks[rows]), masks[rows])
        ), self.n_samples

    def identity(self) -> object:
        """What tells this game's model and input from others with the same players and facts."""
        return f"{self([True] * len(self.players))[0]:.6g}"

    def fingerprint(self) -> Floats:
        """Numbers that tell it from a game of the same `identity`: one with another baseline, say."""
        return self(self._telling_masks())

    def _telling_masks(self) -> Masks:
        n = len(self.players)
        return np.vstack([end_masks(n), np.arange(n) % 2 == 0])

    def cached(self, path: "str | PathLike[str]", key: str | None = None) -> "Game":
        """This game with its scores kept in a file, so that a later, longer or interrupted run pays for none twice.

        Games may share a file. They are told apart by their players, their facts and three scores, which every run
        pays for. A `key` of your own takes the place of the scores.
        """
        shelf = Shelf(path, (self.players, self.facts, self.identity() if key is None else key))
        return self.shelved(shelf.matching(self.fingerprint()) if key is None else shelf)

    def shelved(self, shelf: "Shelf | None") -> Any:
        if shelf is None:
            return self
        game = copy.copy(self)
        game._memory, game._perturbed, game._shelf = Memory(), {}, shelf
        return game

    def _checked(self, scores: Any, masks: Masks) -> Floats:
        values = _numbers(scores.detach().cpu().double() if hasattr(scores, "detach") else scores, "The scores")
        if values.shape not in {(len(masks),), (len(masks), 1)}:
            raise ValueError(f"{len(masks)} masks need scores of shape ({len(masks)},), but got shape {values.shape}.")
        values = values.ravel()
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            kept = format_names(name for name, on in zip(self.players, masks[bad[0]], strict=True) if on)
            raise ValueError(
                f"The score is {values[bad[0]]} for the mask that keeps {kept or 'no player'}. Scores must be finite "
                "(not NaN or infinite): check how the model treats masked inputs, or mask in another way."
            )
        return values

    @property
    def max_perturbations(self) -> float:
        return self.stored if self.stored is not None else np.inf if self.can_perturb else 0

    def table_rows(self) -> float:
        """Rows of model input that all 2**n masks take."""
        return float(self.n_samples * 2 ** min(len(self.players), 1000))

    @property
    def can_perturb(self) -> bool:
        return self._perturb is not None

    def perturbed(self, seed: int) -> "Game":
        """The same game on a noisy input."""
        if self._perturb is None:
            raise ValueError("This game cannot be perturbed: it has no numbers or embeddings to add noise to.")
        if (seed := check_int("seed", seed, 0)) not in self._perturbed:
            game = self._perturb(seed)
            if not isinstance(game, Game) or len(game.players) != len(self.players):
                raise ValueError(f"perturb must return a Game of the same {len(self.players)} players, not {game!r}.")
            self._perturbed[seed] = game.shelved(self._shelf and self._shelf.under("perturbed", seed))
        return self._perturbed[seed]

    def rerun(self, seed: int) -> "Game":
        """A perturbed game in which every other random choice, such as the background rows, is made anew too."""
        return self.perturbed(seed)


class _Table(Game):
    default_budget = np.inf

    def __init__(self, values: ArrayLike, perturbed: ArrayLike | None, players: Iterable[object] | None) -> None:
        table = _numbers(values, "The table")
        if table.ndim != 1 or table.size < 2 or table.size != 1 << player_count(table):
            raise ValueError(f"A table is a vector of 2**n scores for n ≥ 1 players, but its shape is {table.shape}.")
        copies = np.zeros((0, table.size)) if perturbed is None else _numbers(perturbed, "The perturbed tables")
        if copies.ndim != 2 or copies.shape[1] != table.size:
            raise ValueError(f"perturbed must have shape (K, {table.size}), but its shape is {copies.shape}.")
        for name, array in ("The table", table), ("perturbed", copies):
            if len(bad := np.argwhere(~np.isfinite(array))):
                raise ValueError(
                    f"{name} holds NaN or an infinite score, first at {bad[0].tolist()}. All must be finite."
                )

        def copy(seed: int) -> Game:
            if seed >= len(copies):
                raise ValueError(f"This game stores {len(copies)} perturbed tables, so seeds end at {len(copies) - 1}.")
            return _Table(copies[seed], None, self.players)

        names = player_count(table) if players is None else players
        super().__init__(lambda masks: table[to_keys(masks)], names, copy if len(copies) else None)
        if len(self.players) != player_count(table):
            raise ValueError(
                f"{table.size} scores are a table of {player_count(table)} players, not {len(self.players)}."
            )
        self._table, self.stored = table, len(copies)

    def evaluate(self, masks: Masks) -> tuple[Floats, Integers]:
        return self._table[to_keys(masks)], np.ones(len(masks), np.int64)


def _numbers(values: Any, name: str) -> Floats:
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        return np.asarray(values, dtype=np.float64).copy()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None


def check_player_count(count: int) -> None:
    if count < 1:
        raise ValueError("There are no players, and a game needs at least one.")
    if count > MAX_PLAYERS:
        raise ValueError(f"There are {count:,} players, and the limit is {MAX_PLAYERS:,}. Group them into fewer.")


def _names(players: Any) -> tuple[str, ...]:
    if isinstance(players, str | bool) or not isinstance(players, Integral | Iterable):
        raise TypeError(f"players must be a list of names or a count, not {players!r}.")
    names = None if isinstance(players, Integral) else tuple(map(str, players))
    count = int(players) if isinstance(players, Integral) else len(names or ())
    check_player_count(count)
    return names or tuple(f"x{index}" for index in range(count))
