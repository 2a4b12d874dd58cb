"""PredDiff's expected predictions, and the effects that are differences of them.

u(T) is the mean prediction over samples, with the players T replaced. For a classifier it is the logarithm of the mean
probability. The relevance of a set U is u(∅) − u(U). All subsets of U share its samples, and make a small game of their
own, whose OR effects are the raw effects and whose AND effects are the shielded ones.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from interplay._utils.progress import batches
from interplay.core.protocols import SampleOutputs
from interplay.core.subsets import Floats, Masks, Members, all_masks, and_effects, or_effects
from interplay.methods.context import RunContext
from interplay.methods.preddiff.bootstrap import Bootstrap
from interplay.methods.preddiff.calibration import apply_temperature

# Sets are handled in batches of about this many floats in the largest array, which bounds the memory.
_MAX_FLOATS_PER_BATCH = 1 << 19
_MASK_ENTRIES_PER_FLOAT = 8


class SetEffects(NamedTuple):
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
        self._bootstrap = Bootstrap(n_samples, confidence)
        self._values_by_removed: dict[bytes, Floats] = {}
        original_values = self._values_to_average(context.original_output(source))
        self.prediction = float(self._score(original_values))

    def player_relevances(self) -> Floats:
        """The relevance of each player, in shape (estimate and bounds, players)."""
        singles = [(player,) for player in range(self._n_players)]
        by_batch = [self._relevances(scores) for scores in self._scores_in_batches(singles)]
        return np.concatenate(by_batch, axis=1)[..., 0]

    def set_effects(self, sets: Sequence[Members]) -> SetEffects:
        """The effects of sets that all have the same size."""
        relevances = []
        raw = []
        shielded = []
        for scores in self._scores_in_batches(sets):
            # The table of u(T) − u(∅) is indexed by the players replaced. Reversed, it is indexed by those kept.
            changes = np.concatenate([np.zeros_like(scores[:, :1]), scores - self.prediction], axis=1)
            tables = changes.swapaxes(1, 2)[..., ::-1]  # (sets, replicates, 2**size)
            relevances.append(self._relevances(scores))
            raw.append(self._bootstrap.intervals(or_effects(tables)[..., 1:]))
            shielded.append(self._bootstrap.intervals(and_effects(tables)[..., 1:]))
        return SetEffects(
            relevances=np.concatenate(relevances, axis=1),
            raw=np.concatenate(raw, axis=1),
            shielded=np.concatenate(shielded, axis=1),
        )

    def _relevances(self, scores: Floats) -> Floats:
        with_whole_set_replaced = scores[:, -1]
        return self._bootstrap.intervals((self.prediction - with_whole_set_replaced)[..., None])

    def _scores_in_batches(self, sets: Sequence[Members]) -> Iterator[Floats]:
        """u of each non-empty subset, for some sets at a time. The shape is (sets, subsets, replicates)."""
        for batch in batches(len(sets), self._batch_size(len(sets[0])), "Sampling"):
            # Each member of a set is one unit, a mask of that player alone.
            units = np.array(sets[batch])[..., None] == np.arange(self._n_players)
            yield self._score(self._bootstrap.means(self._sample_values(units)))

    def _batch_size(self, set_size: int) -> int:
        output_width = len(self._source.classes) if self._source.classes else 1
        floats_per_subset = max(
            self._n_samples * output_width,
            self._bootstrap.n_replicates,
            self._n_players // _MASK_ENTRIES_PER_FLOAT,
        )
        return max(_MAX_FLOATS_PER_BATCH // (2**set_size * floats_per_subset), 1)

    def _sample_values(self, units: Masks) -> Floats:
        """The values to average, in shape (sets, subsets, samples, width), for units of shape (sets, size, players)."""
        if self._n_samples == 1:
            return self._deterministic_values(units)
        outputs = self._context.sample_outputs(self._source, units, self._samples, self._factorise)
        return self._values_to_average(outputs)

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
