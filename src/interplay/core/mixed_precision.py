"""What `precision=` and `Game.quickened` do to the game of an adapter."""

import copy
from collections.abc import Callable
from typing import Self, cast

import numpy as np
from msgspec.structs import replace

from interplay.core.evaluator import Evaluator
from interplay.core.facts import Facts
from interplay.core.game import Game
from interplay.core.precision import (
    BFLOAT16,
    BFLOAT16_EPSILON,
    Bfloat16Evaluator,
    gains_from_bfloat16,
    in_bfloat16,
    measured_error,
)
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Masks, end_masks


class MixedPrecisionGame(Game):
    """A game whose adapter may follow `SupportsBfloat16`."""

    _original_output: Floats | None

    def _assemble(
        self, players: tuple[str, ...], evaluator: Evaluator, readout: Readout, facts: Facts, can_perturb: bool
    ) -> None:
        super()._assemble(players, evaluator, readout, facts, can_perturb)
        self._bfloat16_games: dict[bytes, MixedPrecisionGame] = {}  # By the two masks that stay the model's own.

    def original_output(self) -> Floats:
        """The model's output vector for the input itself."""
        raise NotImplementedError

    def with_facts(self, facts: Facts) -> Self:
        game = self._copy(self._evaluator, self._readout)
        game._facts = facts
        return game

    def allowing_bfloat16(self) -> Self:
        """This game, with leave for `quickened` to lower its precision."""
        evaluator = copy.copy(self._evaluator)
        evaluator.may_use_bfloat16 = True
        return self._copy(evaluator, self._readout)

    def in_bfloat16(self) -> Self:
        """This game in bfloat16 for every method, whatever the error."""
        ends = end_masks(len(self.players))
        evaluator = Bfloat16Evaluator(self._evaluator, ends)
        evaluator.throughout().outputs(ends[:1])  # A model that cannot do it fails now.
        game = self._with_bfloat16(evaluator)
        rounding = BFLOAT16_EPSILON * max(float(np.abs(self.original_output()).max()), 1)
        return game.with_facts(replace(game._facts, rounding=rounding))

    def _with_bfloat16(self, evaluator: Evaluator) -> Self:
        game = self._copy(evaluator, self._readout)
        game._facts = replace(self._facts, precision=BFLOAT16)
        game._original_output = self.original_output()
        game._raw_variants = {}
        return game

    def _quickened(self, n_rows: int, masks: Masks) -> tuple[Game, float]:
        own = self._evaluator
        if not gains_from_bfloat16(own, n_rows):
            return self, 0.0
        self.require_target()
        # The games of all targets share their parent's calls, in either precision.
        source = cast(MixedPrecisionGame, self._parent or self)
        ends = masks[:2].tobytes()
        if ends not in source._bfloat16_games:
            try:
                quick = in_bfloat16(own, masks[:2])
            except Exception:  # A module that cannot be copied still runs as it is.
                return self, 0.0
            source._bfloat16_games[ends] = source._with_bfloat16(quick)
        game = source._bfloat16_games[ends]
        error = self._measured_error(cast(Bfloat16Evaluator, game._evaluator), masks)
        if error is None:
            return self, 0.0
        return game if self._parent is None else game._for_target(self.target), error

    def _measured_error(self, evaluator: Bfloat16Evaluator, masks: Masks) -> float | None:
        """The error of this game's scores in bfloat16, or None if it is too large."""
        return measured_error(evaluator, self._readout, masks)

    def settings(self) -> dict[str, object]:
        is_lowered = isinstance(self._evaluator, Bfloat16Evaluator)
        return super().settings() | ({"precision": BFLOAT16} if is_lowered else {})

    def _in_same_precision(self, evaluator: Evaluator, make_game: Callable[[Evaluator], Game]) -> Game:
        """The game of a perturbed input's evaluator. Its prediction and baseline are never shown, so none is spared."""
        if isinstance(self._evaluator, Bfloat16Evaluator):
            evaluator = Bfloat16Evaluator(evaluator, own_masks=np.zeros((0, len(self.players)), bool))
        game = make_game(evaluator)
        game._facts = replace(game._facts, device=self._facts.device, precision=self._facts.precision)
        return game
