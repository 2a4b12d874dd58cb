"""PredDiff's expected predictions, and the effects that are differences of them.

u(T) is the mean prediction over samples, with the players T replaced. For a classifier it is the logarithm of the mean
probability. The relevance of a set U is u(∅) − u(U). All subsets of U share its samples, and make a small game of their
own, whose OR effects are the raw effects and whose AND effects are the shielded ones.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from interplay._utils.progress import batches
from interplay.core.game import Game
from interplay.core.protocols import SampleOutputs
from interplay.core.rare_values import MARGIN
from interplay.core.subsets import Floats, Integers, Masks, Members, all_masks, and_effects, or_effects, orders
from interplay.methods.context import RunContext
from interplay.methods.preddiff.calibration import apply_temperature
from interplay.methods.preddiff.intervals import SampledEffects, with_bounds, with_noise_bounds
from interplay.methods.preddiff.probing import probe_counts, set_probes
from interplay.methods.sampling.noise import MAX_REPEATS, measure_noise
from interplay.methods.sampling.sample import Sample

# Sets are handled in batches of about this many floats in the largest array, which bounds the memory.
_MAX_FLOATS_PER_BATCH = 1 << 19
_MASK_ENTRIES_PER_FLOAT = 8
# More draws than this are joined into this many blocks, which tell their error as well.
_MAX_INFLUENCES = 1024
# An event that no draw has seen may still be expected this often among them (the rule of three).
_UNSEEN_COUNT = 3
# Rare values are taken to leave at least this share of a mean probability, whose logarithm must exist.
_MIN_PROBABILITY_SHARE = 0.5


class SubsetEffects(NamedTuple):
    """The effects of some sets of one size.

    The first axis of each array holds the estimates and then, unless nothing is random, their low and high bounds.
    Subsets are the non-empty ones, in table order, so the last is the whole set.
    """

    relevances: Floats  # (estimate and bounds, sets, 1)
    raw: Floats  # (estimate and bounds, sets, subsets)
    shielded: Floats  # (estimate and bounds, sets, subsets)


class Expectation:
    """Computes u and its effects for one input, from one draw of samples.

    Args:
        source: The model's outputs for each sample.
        context: Counts the model calls.
        samples: From `source.draw`.
        n_players: The players of the game.
        n_samples: The samples behind each mean. 1 says that nothing is random.
        factorise: Whether each member of a set is drawn apart from the others.
        training_size: That of a classifier's Laplace correction, or None for no correction.
        temperature: What a classifier's logits are divided by, if anything.
        confidence: The level of the intervals.

    Attributes:
        prediction: u(∅), the prediction for the input itself.
    """

    def __init__(
        self,
        source: SampleOutputs,
        context: RunContext,
        samples: list[Floats],
        *,
        n_players: int,
        n_samples: int,
        factorise: bool,
        training_size: int | None,
        temperature: float | None,
        confidence: float,
    ) -> None:
        self._source = source
        self._context = context
        self._samples = samples
        self._n_players = n_players
        self._n_samples = n_samples
        self._factorise = factorise
        self._training_size = training_size
        self._temperature = temperature
        self._confidence = confidence
        self._rare = source.rare_values(n_samples) if n_samples > 1 else None
        self._max_probes = 0 if self._rare is None else int(probe_counts(self._rare, n_players).max())
        self._values_by_removed: dict[bytes, Floats] = {}
        original_values = self._values_to_average(context.original_output(source))
        self.prediction = float(self._score(original_values))

    def player_relevances(self) -> Floats:
        """The relevance of each player, in shape (estimate and bounds, players)."""
        singles = [(player,) for player in range(self._n_players)]
        by_batch = [self._effects(changes, _relevances) for changes in self._changes_in_batches(singles)]
        return np.concatenate(by_batch, axis=1)[..., 0]

    def set_effects(self, sets: Sequence[Members]) -> SubsetEffects:
        """The effects of sets that all have the same size."""
        by_batch = [
            [self._effects(changes, effects_of) for effects_of in (_relevances, _raw_effects, _shielded_effects)]
            for changes in self._changes_in_batches(sets)
        ]
        return SubsetEffects(*(np.concatenate(effects, axis=1) for effects in zip(*by_batch, strict=True)))

    def with_noise(
        self, game: Game, relevances: Floats, effects: list[SubsetEffects]
    ) -> tuple[Floats, list[SubsetEffects]]:
        """The same effects of a game without samples, with bounds if its scores differ between calls."""
        removed = np.frombuffer(b"".join(self._values_by_removed), np.uint8).reshape(len(self._values_by_removed), -1)
        masks = np.vstack([np.zeros(self._n_players), np.unpackbits(removed, axis=1, count=self._n_players)]) == 0
        scores = np.append(self.prediction, list(self._values_by_removed.values()))
        variance = measure_noise(game, self._context, Sample(masks, scores), MAX_REPEATS).for_intervals
        if not variance:
            return relevances, effects

        def bounded(estimates: Floats, effect_orders: Integers | int) -> Floats:
            # An effect of k players is a sum of 2**k scores, each with a sign.
            return with_noise_bounds(estimates[0], np.sqrt(variance * 2.0**effect_orders), self._confidence)

        noisy = []
        for whole, raw, shielded in effects:
            subset_orders = orders(raw.shape[-1].bit_length())[1:]
            noisy.append(
                SubsetEffects(bounded(whole, 1), bounded(raw, subset_orders), bounded(shielded, subset_orders))
            )
        return bounded(relevances, 1), noisy

    def _effects(self, changes: SampledEffects, effects_of: Callable[[Floats], Floats]) -> Floats:
        """Some linear effects of the changes in u, in shape (estimate and bounds, sets, effects)."""
        estimates = effects_of(changes.estimates[..., None])[..., 0]
        if self._n_samples == 1:
            return estimates[None]
        sampled = SampledEffects(
            estimates, effects_of(changes.influences), effects_of(changes.probed), changes.is_common
        )
        return with_bounds(sampled, self._confidence)

    def _changes_in_batches(self, sets: Sequence[Members]) -> Iterator[SampledEffects]:
        """u(T) − u(∅) of each non-empty subset T, for some sets at a time."""
        for batch in batches(len(sets), self._batch_size(len(sets[0])), "Sampling"):
            values, probe_changes, probe_weights = self._sample_values(np.array(sets[batch]))
            means = values.mean(2, keepdims=True)
            scores = self._score(means)
            influences = (_in_blocks(values - means) * self._slopes(means)).sum(-1)

            is_common = probe_weights == 0
            shares = np.where(is_common, min(_UNSEEN_COUNT / self._n_samples, 1), MARGIN * probe_weights)
            moved = means + shares[..., None] * probe_changes
            if self._source.classes is not None:
                moved = np.maximum(moved, _MIN_PROBABILITY_SHARE * means)
            yield SampledEffects(scores[..., 0] - self.prediction, influences, self._score(moved) - scores, is_common)

    def _batch_size(self, set_size: int) -> int:
        output_width = len(self._source.classes) if self._source.classes else 1
        n_probes = set_size * self._max_probes
        floats_per_subset = max(
            max(self._n_samples, n_probes) * output_width,
            max(n_probes, 1) * self._n_players // _MASK_ENTRIES_PER_FLOAT,
        )
        return max(_MAX_FLOATS_PER_BATCH // (2**set_size * floats_per_subset), 1)

    def _sample_values(self, members: Integers) -> tuple[Floats, Floats, Floats]:
        """The values to average, in shape (sets, subsets, samples, width), and the probes' changes and weights."""
        # Each member of a set is one unit, a mask of that player alone.
        units = members[..., None] == np.arange(self._n_players)
        arguments = self._source, units, self._samples, self._factorise
        if self._n_samples == 1:
            values = self._deterministic_values(units)
        elif self._rare is None or not len(self._rare):
            values = self._values_to_average(self._context.sample_outputs(*arguments))
        else:
            probes = set_probes(self._rare, members, self._n_players)
            outputs, of_probes = self._context.outputs_with_probes(*arguments, probes.rows)
            values = self._values_to_average(outputs)
            if of_probes is not None and len(of_probes):
                return values, probes.changes(self._values_to_average(of_probes)), probes.weights
        return values, values[:, :, :0], np.zeros((len(members), 1, 0))

    def _deterministic_values(self, units: Masks) -> Floats:
        """Where nothing is random, a subset has the same value in every set that holds it, and is scored once."""
        n_sets, set_size, n_players = units.shape
        removed = (all_masks(set_size)[1:] @ units).reshape(-1, n_players)
        keys = [row.tobytes() for row in np.packbits(removed, axis=1)]
        new_rows = {key: row for row, key in enumerate(keys) if key not in self._values_by_removed}
        if new_rows:
            new_units = removed[list(new_rows.values()), None]  # Each subset is a set of a single unit.
            outputs = self._context.sample_outputs(self._source, new_units, self._samples, factorise=False)
            self._values_by_removed.update(zip(new_rows, self._values_to_average(outputs)[:, 0], strict=True))
        values = np.array([self._values_by_removed[key] for key in keys])
        return values.reshape(n_sets, 2**set_size - 1, 1, -1)

    def _values_to_average(self, outputs: Floats) -> Floats:
        """The score itself, or a classifier's probabilities of the class explained and of its rival, if it has one."""
        if self._source.classes is None:
            return outputs
        return np.exp(apply_temperature(outputs, self._temperature)[..., self._source.explained])

    def _score(self, means: Floats) -> Floats:
        """u, from the means of `_values_to_average` along the last axis."""
        classes = self._source.classes
        if classes is None:
            return means[..., 0]
        if self._training_size:
            # The Laplace correction counts one more training row for each class, which keeps a probability above 0.
            means = (means * self._training_size + 1) / (self._training_size + len(classes))
        elif not means.all():
            raise ValueError("A mean probability is 0, and has no logarithm. Use laplace=True with a training_size.")
        bits = np.log2(means)
        rival_bits = bits[..., 1:].sum(axis=-1)  # It is 0 without a rival.
        return bits[..., 0] - rival_bits

    def _slopes(self, means: Floats) -> Floats | float:
        """How `_score` changes with each of the means."""
        if self._source.classes is None:
            return 1.0
        laplace_share = 1 / self._training_size if self._training_size else 0
        signs = np.array([1, -1])[: means.shape[-1]]
        return signs / (np.log(2) * (means + laplace_share))


def _in_blocks(deviations: Floats) -> Floats:
    """Deviations (sets, subsets, samples, width) from their mean, as those of fewer blocks if they are many."""
    n_samples = deviations.shape[2]
    if n_samples <= _MAX_INFLUENCES:
        return deviations
    starts = np.arange(_MAX_INFLUENCES) * n_samples // _MAX_INFLUENCES
    return np.add.reduceat(deviations, starts, axis=2) * (_MAX_INFLUENCES / n_samples)


# Each of these turns changes in u of shape (sets, subsets, k) into effects of shape (sets, effects, k).


def _relevances(changes: Floats) -> Floats:
    return -changes[:, -1:]


def _raw_effects(changes: Floats) -> Floats:
    return or_effects(_as_tables(changes))[..., 1:].swapaxes(1, 2)


def _shielded_effects(changes: Floats) -> Floats:
    return and_effects(_as_tables(changes))[..., 1:].swapaxes(1, 2)


def _as_tables(changes: Floats) -> Floats:
    """The changes are indexed by the players replaced. Reversed, they are a table, which is indexed by those kept."""
    return np.concatenate([changes[:, ::-1], np.zeros_like(changes[:, :1])], axis=1).swapaxes(1, 2)
