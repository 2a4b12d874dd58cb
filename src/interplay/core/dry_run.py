"""A copy of a game that never calls its model, to see which calls a method would make, and what else takes time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from interplay._utils.progress import counting
from interplay._utils.types import ModelInput
from interplay.core.adapter import Adapter, Batch
from interplay.core.batching import Batcher
from interplay.core.evaluator import Evaluator
from interplay.core.game import Game
from interplay.core.imputed_game import ImputedGame
from interplay.core.loss_game import LossGame
from interplay.core.slopes import ScoreGradient
from interplay.core.subsets import Floats, Masks

# A point of a gradient takes about the time of this many rows.
_ROWS_PER_SLOPE = 3
# How far a sample, and a perturbation, move a score that runs from 0 to 1.
_SAMPLE_EFFECT = 0.02
_PERTURBATION_EFFECT = 0.002


@dataclass
class Recording:
    """What the model would have been asked.

    Attributes:
        call_sizes: The rows of each call.
        largest: The largest batch.
        seconds: The time that standing in for the model took.
    """

    call_sizes: list[int] = field(default_factory=list)
    largest: Batch | None = None
    seconds: float = 0.0


def dry_run_of(game: Game, score: Callable[[Masks], Floats]) -> tuple[Game, Recording]:
    """The game with nothing remembered, and with outputs that follow `score`, which runs from 0 to 1."""
    source = game.source if isinstance(game, LossGame) else game
    width = len(source.targets) or 1
    original = source.original_output() if isinstance(source, ImputedGame) else np.ones(width)
    recording = Recording()
    copy = game._copy(_DryRunEvaluator(game._evaluator, score, original, recording, seed=0), game._readout)
    copy._raw_variants = {}
    return copy, recording


def scramble(values: np.ndarray, seed: int) -> Floats:
    """For each row, a number that looks random, with mean 0 and variance 1. Equal rows get equal numbers."""
    frequencies = np.random.default_rng(seed).normal(0, 100, values.shape[1])
    return np.sqrt(2) * np.sin(np.nan_to_num(values) @ frequencies + 1)


class _DryRunEvaluator(Evaluator):
    def __init__(
        self, real: Evaluator, score: Callable[[Masks], Floats], original: Floats, recording: Recording, seed: int
    ) -> None:
        super().__init__(real.adapter, real.masker, real.samples, Batcher(real.batcher.size))
        self._score = score
        self._original = original
        self._recording = recording
        self._seed = seed

    def _adopt(self, perturbed: Evaluator, seed: int) -> Evaluator:
        evaluator = _DryRunEvaluator(perturbed, self._score, self._original, self._recording, 1 + seed)
        return evaluator if self._row_memory is None else evaluator.sharing()

    def slopes(self, presences: Floats, score_gradient: ScoreGradient, score: str) -> Floats:
        self._recording.call_sizes.append(_ROWS_PER_SLOPE * len(presences))
        n_players = presences.shape[1]
        without_each = self._score(~np.eye(n_players + 1, n_players, dtype=bool))
        return np.tile(without_each[-1] - without_each[:-1], (len(presences), 1))

    def predict(self, inputs: ModelInput) -> Floats:
        self._recording.call_sizes.append(len(inputs))
        return self._outputs(np.linspace(0, 1, len(inputs)))

    def _call_model(self, adapter: Adapter, batch: Batch) -> Floats:
        recording = self._recording
        n_players = batch.kept.shape[1]
        with counting(len(batch)):
            started = time.perf_counter()
            scores = self._score(batch.kept)
            if batch.samples[0].size:
                weights = np.random.default_rng(0).normal(0, _SAMPLE_EFFECT, n_players)
                scores += scramble(batch.samples[0], 0) * (~batch.kept @ weights) / np.sqrt(n_players)
            if self._seed:
                scores += _PERTURBATION_EFFECT * (batch.kept @ scramble(np.eye(n_players), self._seed))
            outputs = self._outputs(scores.clip(0, 1))
            recording.call_sizes.append(len(batch))
            if recording.largest is None or len(batch) > len(recording.largest):
                recording.largest = batch
            recording.seconds += time.perf_counter() - started
        return outputs

    def _outputs(self, scores: Floats) -> Floats:
        """Mixtures of the real output with some probabilities. They are valid whatever kind the outputs are."""
        width = len(self._original)
        other = np.sqrt(np.arange(1, width + 1))
        other /= other.sum() if width > 1 else np.pi
        shares = (1 + scores[:, None]) / 2
        return shares * self._original + (1 - shares) * other
