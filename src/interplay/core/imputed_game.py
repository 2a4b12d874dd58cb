"""The game of an adapter: a score is the mean over samples of what stands in for the removed players."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np
from msgspec.structs import replace

from interplay._utils.progress import batches
from interplay._utils.types import ModelInput
from interplay._utils.validation import check_int
from interplay.core.adapter import SupportsNoise
from interplay.core.cache.format_1 import Format1Identity
from interplay.core.cache.memory import MemoryCache
from interplay.core.evaluator import Evaluator, Rows, every_pair
from interplay.core.facts import Facts
from interplay.core.game import Game, player_names
from interplay.core.masker import Masker
from interplay.core.mixed_precision import MixedPrecisionGame
from interplay.core.protocols import N_BLOCKS, Evaluation, SampleOutputs, blocks_of
from interplay.core.rare_values import BackgroundMasker, ProbeRows, RareValues
from interplay.core.readout import Readout
from interplay.core.slopes import check_presences, score_gradient
from interplay.core.subsets import Floats, Integers, Masks, all_masks, end_masks

# Masks are scored in chunks of at most this many rows, and this many batches, so that their indices stay small.
_MAX_CHUNK_ROWS = 1 << 22
_MAX_CHUNK_BATCHES = 16
# More masks at once than this, which is a large table, are remembered by fewer blocks of samples, to save memory.
_MAX_FINE_MASKS = 40_000
_N_COARSE_BLOCKS = 10
# The default budget of a network: this many masks, or this many for each player, with up to this many samples each.
_BUDGET_MASKS = 2048
_BUDGET_MASKS_PER_PLAYER = 16
_BUDGET_SAMPLES = 4


class ImputedGame(MixedPrecisionGame):
    """The game of an adapter and a masker.

    Args:
        players: Their names.
        evaluator: Holds the adapter, the masker and its samples.
        readout: The target and the scale.
        facts: What the adapter knows. The game can be perturbed if they name a `noise`.
        original_output: The model's output for the input itself, where it is known already.
    """

    # The rows that the model was presumably trained on, for PredDiff's Laplace correction.
    training_size: int | None = None

    def __init__(
        self,
        players: Sequence[str],
        evaluator: Evaluator,
        readout: Readout,
        facts: Facts,
        original_output: Floats | None = None,
    ) -> None:
        masker = evaluator.masker
        facts = replace(facts, masking=masker.name, imputer_errors=masker.held_out_errors)
        self._original_output = original_output
        # A perturbed game starts without its output. An outcome is not worth a call to the model.
        self._given_output = original_output
        self._assemble(player_names(players), evaluator, readout, facts, can_perturb=facts.noise is not None)

    def _assemble(
        self, players: tuple[str, ...], evaluator: Evaluator, readout: Readout, facts: Facts, can_perturb: bool
    ) -> None:
        outcome = None if self._given_output is None else readout.outcome(self._given_output)
        if outcome is not None:
            outcome = replace(outcome, has_one_stand_in=evaluator.masker.n_samples == 1)
        facts = replace(facts, score=readout.scale, floor=readout.floor, outcome=outcome)
        super()._assemble(players, evaluator, readout, facts, can_perturb)
        self._slopes: dict[bytes, Floats | None] = {}
        self._memories = {N_BLOCKS: MemoryCache(), _N_COARSE_BLOCKS: MemoryCache()}

    @property
    def facts(self) -> Facts:
        route = self._evaluator.adapter.route() or self._facts.route
        if not self._readout.hides_probability:
            return replace(self._facts, route=route)
        return replace(self._facts, route=route, probability=self._readout.probability(self.original_output()))

    @property
    def is_network(self) -> bool:
        return self.n_samples == 1 and self._evaluator.adapter.is_network

    @property
    def default_budget(self) -> float:
        n_masks = max(_BUDGET_MASKS, _BUDGET_MASKS_PER_PLAYER * len(self.players))
        return max(n_masks * min(self.n_samples, _BUDGET_SAMPLES), self._evaluator.adapter.affordable_rows)

    def evaluate(self, masks: Masks) -> Evaluation:
        if self._has_one_row_per_mask():
            return super().evaluate(masks)
        self.require_target()
        stored = self._block_sums(masks)
        return Evaluation(stored[:, 1:].sum(1) / self.n_samples, stored[:, 0].astype(np.int64))

    @property
    def may_be_noisy(self) -> bool:
        return self._evaluator.adapter.is_noisy

    @property
    def unsampled_share(self) -> float:
        return self._evaluator.masker.unsampled_share

    def block_scores(self, masks: Masks) -> Floats:
        stored = self._block_sums(masks)
        return stored[:, 1:] / np.bincount(blocks_of(self.n_samples, stored.shape[1] - 1))

    def sample_scores(self, masks: Masks, mask_of_row: Integers, sample_of_row: Integers) -> Floats:
        return self._row_scores(masks, mask_of_row, sample_of_row)

    def slopes(self, presences: Floats) -> Floats | None:
        self.require_target()
        points = check_presences(presences, len(self.players))
        if not len(points):
            return points
        key = points.tobytes()
        if key not in self._slopes:
            readout = self._readout
            score = f"{readout.returns} {readout.scale} {readout.column} {readout.rival} {readout.centred}"
            self._slopes[key] = self._evaluator.slopes(points, partial(score_gradient, readout), score)
        slopes = self._slopes[key]
        return None if slopes is None else slopes.copy()

    def balance(self) -> Floats | None:
        masker = self._evaluator.masker
        return masker.balance(self._evaluator.samples) if isinstance(masker, BackgroundMasker) else None

    def sample_values(self) -> Floats | None:
        return None

    def sample_differs(self) -> Masks | None:
        return None

    def rare_values(self) -> RareValues | None:
        masker = self._evaluator.masker
        return masker.rare_values_beside(self._evaluator.samples) if isinstance(masker, BackgroundMasker) else None

    def probe_scores(self, rows: ProbeRows) -> Floats | None:
        return self._evaluator.run_optional(_probe_rows(rows), self._readout)

    def _has_one_row_per_mask(self) -> bool:
        return self.n_samples == 1

    def _block_sums(self, masks: Masks) -> Floats:
        """For each mask, the rows that it needs and then each block's sum of scores."""
        is_too_large = len(masks) > _MAX_FINE_MASKS and self.n_samples > _N_COARSE_BLOCKS
        n_blocks = _N_COARSE_BLOCKS if is_too_large else N_BLOCKS
        blocks = blocks_of(self.n_samples, n_blocks)
        return self._memories[n_blocks].get_or_compute_masks(masks, lambda new: self._stream_block_sums(new, blocks))

    def _stream_block_sums(self, masks: Masks, blocks: Integers) -> Iterator[Floats]:
        bytes_per_mask = len(self.players) // 8
        chunk_size = max(_MAX_CHUNK_ROWS // max(self.n_samples, bytes_per_mask), 1)
        chunk_size = min(chunk_size, _MAX_CHUNK_BATCHES * self.batch_size)
        for chunk in batches(len(masks), chunk_size, "Scoring masks"):
            yield np.column_stack(self._sum_by_block(masks[chunk], blocks))

    def _sum_by_block(self, masks: Masks, blocks: Integers) -> tuple[Integers, Floats]:
        """The rows that each mask needs, and its sum of scores over each block of samples."""
        scores = self._row_scores(masks, *every_pair(len(masks), self.n_samples)).reshape(len(masks), -1)
        _, starts = np.unique(blocks, return_index=True)
        return np.full(len(masks), self.n_samples), np.add.reduceat(scores, starts, axis=1)

    def _row_scores(self, masks: Masks, mask_of_row: Integers, sample_of_row: Integers) -> Floats:
        return self._evaluator.run(self._evaluator.rows(masks, mask_of_row, sample_of_row), self._readout)

    def rerun(self, seed: int) -> Game:
        return self.perturbed(seed) if self._evaluator.masker.is_exhaustive else self._variant("rerun", seed)

    def _make_variant(self, kind: str, seed: int) -> Game:
        evaluator = self._evaluator
        rng = np.random.default_rng(seed)
        adapter = cast(SupportsNoise, evaluator.adapter).perturbed(rng)
        samples = evaluator.masker.draw_for_game(rng) if kind == "rerun" else evaluator.samples
        other = Evaluator(adapter, evaluator.masker, samples, evaluator.batcher)
        return self._in_same_precision(other, self._on_other_input)

    def _on_other_input(self, evaluator: Evaluator) -> Game:
        return ImputedGame(self.players, evaluator, self._readout, self._facts)

    def original_output(self) -> Floats:
        """The model's output vector for the input itself."""
        if self._original_output is None:
            everyone = self._evaluator.rows(end_masks(len(self.players)), *every_pair(1, 1))
            self._original_output = self._evaluator.run(everyone, lambda outputs: outputs)[0]
        return self._original_output

    def prediction(self) -> float:
        return float(self._readout(self.original_output()[None])[0])

    def sample_outputs(self) -> SampleOutputs:
        return _MaskerOutputs(
            self._evaluator,
            self._conditional_masker(),
            self._readout,
            self._facts,
            self.original_output(),
            self.training_size,
        )

    def _conditional_masker(self) -> Masker:
        """The masker for a method that wants conditional draws, if the user has left the choice open."""
        return self._evaluator.masker

    def _format_1_identity(self, key: str | None, probes: Floats | None) -> Format1Identity:
        if probes is None:
            return Format1Identity(key, None, is_bare=False)
        original = self.original_output()
        return Format1Identity([f"{output:.6g}" for output in original], np.append(original, probes[1:]), is_bare=False)


def _probe_rows(rows: ProbeRows) -> Rows:
    rare, masks, probes = rows
    return Rows(rare.masker, masks, (rare.samples,), np.arange(len(masks)), probes)


class _MaskerOutputs(SampleOutputs):
    def __init__(
        self,
        evaluator: Evaluator,
        masker: Masker,
        readout: Readout,
        facts: Facts,
        original_output: Floats,
        training_size: int | None,
    ) -> None:
        self._evaluator = evaluator
        self._masker = masker
        self._readout = readout
        self._original_output = original_output
        masking = masker.independent_name or masker.name
        self.facts = replace(facts, floor=None, masking=masking, imputer_errors=masker.held_out_errors)
        # A single random draw would pass for an exact value.
        self.n_samples = 2 if masker.n_samples == 1 and not masker.is_exhaustive else masker.n_samples
        self.classes = readout.classes
        if self.classes is not None:
            self.explained = readout.explained
            self.training_size = training_size

    def route(self) -> str | None:
        return self._evaluator.adapter.route() or super().route()

    def _read(self, outputs: Floats) -> Floats:
        if self.classes is None:
            return self._readout(outputs)[:, None]
        return self._readout.log_probabilities(outputs)

    def original_output(self) -> Floats:
        return self._read(self._original_output[None])[0]

    def predict(self, inputs: ModelInput) -> Floats:
        return self._read(self._evaluator.predict(inputs))

    def draw(self, n_samples: int, rng: np.random.Generator, n_layers: int) -> list[Floats]:
        return [self._masker.draw(n_samples, rng) for _ in range(n_layers)]

    def rare_values(self, n_samples: int) -> RareValues | None:
        return self._masker.rare_values_among(n_samples) if isinstance(self._masker, BackgroundMasker) else None

    def outputs(self, units: Masks, samples: list[Floats], factorise: bool) -> Floats:
        outputs = self._evaluator.run(self._rows(units, samples, factorise), self._read)
        return outputs.reshape(len(units), -1, len(samples[0]), outputs.shape[1])

    def outputs_with_probes(
        self, units: Masks, samples: list[Floats], factorise: bool, rows: ProbeRows
    ) -> tuple[Floats, Floats | None]:
        drawn = self._rows(units, samples, factorise)
        outputs, of_probes = self._evaluator.run_with_optional(drawn, _probe_rows(rows), self._read)
        return outputs.reshape(len(units), -1, len(samples[0]), outputs.shape[1]), of_probes

    def _rows(self, units: Masks, samples: list[Floats], factorise: bool) -> Rows:
        _, n_units, n_players = units.shape
        n_subsets = 2**n_units - 1
        n_samples = len(samples[0])
        removed = (all_masks(n_units)[1:] @ units).reshape(-1, n_players)
        has_layers = factorise and n_units > 1
        return Rows(
            self._masker,
            ~removed,
            tuple(samples[: n_units if has_layers else 1]),
            *every_pair(len(removed), n_samples),
            hidden=units.any(1).repeat(n_subsets, 0),
            layers=units.argmax(1).repeat(n_subsets, 0) if has_layers else None,
        )


def draw_samples(masker: Masker, seed: int) -> Floats:
    """The samples that a game's scores average."""
    n_samples = check_int("The masker's n_samples", masker.n_samples, minimum=1)
    samples = np.asarray(masker.draw_for_game(np.random.default_rng(check_int("seed", seed, minimum=0))), float)
    if samples.ndim != 2 or len(samples) != n_samples:
        raise ValueError(f"The masker must draw one row for each sample: shape ({n_samples}, k), not {samples.shape}.")
    return samples
