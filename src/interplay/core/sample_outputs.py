"""Outputs for each sample, from any game."""

from typing import cast

import numpy as np

from interplay.core.game import Game
from interplay.core.protocols import SampleOutputs, SupportsSampleOutputs
from interplay.core.subsets import Floats, Masks, all_masks


def sample_outputs_of(game: Game) -> SampleOutputs:
    """The game's own outputs for each sample or, if it has none, its scores as those of a single sample."""
    # It is what `isinstance` would ask, which takes a tenth of the time of a cheap explanation.
    if hasattr(game, "sample_outputs"):
        return cast(SupportsSampleOutputs, game).sample_outputs()
    return ScoresAsOutputs(game)


class ScoresAsOutputs(SampleOutputs):
    def __init__(self, game: Game) -> None:
        self._game = game
        self.facts = game.facts

    def draw(self, n_samples: int, rng: np.random.Generator, n_layers: int) -> list[Floats]:
        return []

    def outputs(self, units: Masks, samples: list[Floats], factorise: bool) -> Floats:
        n_sets, n_units, n_players = units.shape
        removed = all_masks(n_units)[1:] @ units
        scores = self._game(~removed.reshape(-1, n_players))
        return scores.reshape(n_sets, -1, 1, 1)

    def original_output(self) -> Floats:
        return self._game([True] * len(self._game.players))
