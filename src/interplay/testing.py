"""Checks that a game keeps the contract that methods rely on. Run them on any game or adapter that you write."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from interplay.core.game import Game
from interplay.core.protocols import SupportsShapley
from interplay.core.sample_outputs import sample_outputs_of
from interplay.core.subsets import Floats, Masks, end_masks

__all__ = ["check_game"]

_N_RANDOM_MASKS = 14
_MAX_TARGETS = 3
_SEED = 0


def check_game(make_game: Callable[[], Game], *, tolerance: float = 1e-4) -> None:
    """Check a game against the contract, on about 150 masks in all.

    - There is one finite score for each mask, and the masks are left as they were.
    - A score depends on its mask alone: not on the batch, its order, or what was scored before.
    - No mask is paid for twice, in memory or in a cache file.
    - The score of the input is the model's output for it, whatever the masker draws.
    - All targets come from the same model calls.
    - A perturbed game has the same players, and the same seed gives the same scores.
    - Exact Shapley values, where a game offers them, add up.

    Args:
        make_game: Makes the game anew on each call, since a game remembers its scores.
        tolerance: How far scores that should be equal may differ, as a share of the largest score.

    Raises:
        AssertionError: Names the rule that the game breaks.

    Example:
        >>> import interplay as ip
        >>> ip.testing.check_game(lambda: ip.Game(lambda masks: masks.sum(axis=1), 5))
        >>> ip.testing.check_game(lambda: ip.Game(lambda masks: masks.sum(axis=1) / len(masks), 5))
        Traceback (most recent call last):
        AssertionError: A score must not depend on the other masks in its batch: scores differ by up to ...
    """
    if isinstance(make_game, Game) or not callable(make_game):
        raise TypeError("check_game takes a function that makes the game, as in check_game(lambda: ip.tabular(...)).")
    checker = _Checker(make_game, tolerance)
    checker.check_repeatable()
    checker.check_batches()
    checker.check_prediction()
    checker.check_targets()
    checker.check_perturbation()
    checker.check_shapley_values()
    checker.check_cache_file()


def _require(condition: bool | np.bool_, rule: str) -> None:
    if not condition:
        raise AssertionError(rule)


class _Checker:
    def __init__(self, make_game: Callable[[], Game], tolerance: float) -> None:
        self._make_game = make_game
        self._game = self._new_game()
        n_players = len(self._game.players)
        _require(len(self._game.facts.values) in (0, n_players), "facts.values must have one entry for each player.")
        random_masks = np.random.default_rng(_SEED).random((_N_RANDOM_MASKS, n_players)) < 0.5
        self._masks: Masks = np.vstack([end_masks(n_players), random_masks])
        given = self._masks.copy()
        self._scores = self._game(given)
        _require(np.array_equal(given, self._masks), "A game must not change the masks that it is given.")
        is_sound = self._scores.shape == (len(given),) and np.isfinite(self._scores).all()
        _require(is_sound, "A game must give one finite score for each mask.")
        self._allowed = tolerance * np.abs(self._scores).max() + 4 * (self._game.facts.rounding or 0)

    def _new_game(self) -> Game:
        """The game or, where it has several targets and no default, that of the first."""
        game = self._make_game()
        _require(isinstance(game, Game), f"make_game must return an ip.Game, not {type(game).__name__}.")
        if game.targets and game.target is None:
            [game] = game.for_targets(game.targets[:1]).values()
        return game

    def _require_close(self, found: Floats | float, expected: Floats | float, rule: str) -> None:
        gap = np.abs(np.subtract(found, expected)).max()
        _require(gap <= self._allowed, f"{rule}: scores differ by up to {gap:.3g}.")

    def check_repeatable(self) -> None:
        self._require_close(self._new_game()(self._masks), self._scores, "The same game must give the same scores")
        n_rows = self._game.n_model_rows
        self._game(self._masks[::-1])
        _require(self._game.n_model_rows == n_rows, "A mask must not be paid for twice.")

    def check_batches(self) -> None:
        game = self._new_game()
        one_by_one = np.concatenate([game(mask) for mask in self._masks[::-1]])[::-1]
        self._require_close(one_by_one, self._scores, "A score must not depend on the other masks in its batch")

    def check_prediction(self) -> None:
        rule = "With every player kept, the model must get the input itself, whatever the masker draws"
        self._require_close(self._scores[0], self._new_game().prediction(), rule)
        source = sample_outputs_of(self._new_game())
        samples = source.draw(min(source.n_samples, 2), np.random.default_rng(_SEED), 1)
        nothing_removed = np.zeros((1, 1, len(self._game.players)), bool)
        outputs = source.outputs(nothing_removed, samples, factorise=False)
        original = source.original_output()
        if source.classes is None:
            self._require_close(outputs, original, rule)
        else:
            _require(np.allclose(np.exp(outputs), np.exp(original), rtol=0, atol=1e-3 + self._allowed), f"{rule}.")

    def check_targets(self) -> None:
        game = self._new_game()
        if not game.targets:
            return
        own, *others = game.for_targets([game.target, *game.targets[:_MAX_TARGETS]]).values()
        self._require_close(own(self._masks), self._scores, "The game of its own target must give the same scores")
        n_rows = game.n_model_rows
        for other in others:
            if other.n_samples == own.n_samples:  # Otherwise only one of them can be read from a tree's leaves.
                other(self._masks)
        _require(game.n_model_rows == n_rows, "All targets must come from the same model calls.")

    def check_perturbation(self) -> None:
        if not self._game.can_perturb:
            return
        game = self._new_game()
        for name in "perturbed", "rerun":
            first, second = (getattr(each, name)(_SEED) for each in (self._game, game))
            _require(len(first.players) == len(game.players), "A perturbed game must have the same players.")
            rule = "A perturbed game must take all its chance from its seed"
            self._require_close(first(self._masks), second(self._masks), rule)
        self._require_close(game(self._masks), self._scores, "Perturbing a game must leave its own input as it was")

    def check_shapley_values(self) -> None:
        exact = self._game.shapley_values() if isinstance(self._game, SupportsShapley) else None
        if exact is not None:
            values, empty = exact
            ends = np.array([empty + values.sum(), empty])
            self._require_close(ends, self._scores[:2], "Shapley values must lead from the baseline to the prediction")

    def check_cache_file(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cache.db")
            self._new_game().cached(path, key="model")(self._masks)
            game = self._new_game().cached(path, key="model")
            n_rows = game.n_model_rows
            self._require_close(game(self._masks), self._scores, "A cache file must give the same scores")
            rule = "The same game, made again, must find its scores in a cache file. Does it hold a time or a counter?"
            _require(game.n_model_rows == n_rows, rule)
