"""What a method is handed while it runs."""

import math
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from interplay.core.game import Game
from interplay.core.protocols import SampleOutputs, SupportsGradients, SupportsSamples
from interplay.core.rare_values import ProbeRows
from interplay.core.subsets import Floats, Integers, Masks, all_masks, as_masks, to_keys
from interplay.methods.interruption import Clock

Choice = TypeVar("Choice")


class RunContext:
    """The random state of one explanation, and the count of what it costs.

    A method takes all its randomness from `rng` and scores masks through the context. The result is then repeatable,
    and states its cost.

    Args:
        seed: The seed of `rng`.
        n_reruns: The reruns that will follow to measure churn, and that a budget must leave room for.
        shared_choices: One dict for the contexts of all targets of a game. See `shared_choice`.

    Attributes:
        rng: A NumPy generator.
        n_masks: The distinct masks scored so far.
        n_rows: The rows of model input that they need, whether or not a cache had them.
        n_screening_masks: The masks spent on choosing a focus, which a budget includes.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: masks.sum(axis=1), players=2)
        >>> context = ip.RunContext(seed=0)
        >>> context.score(game, [[True, True], [True, False], [True, True]])
        array([2., 1., 2.])
        >>> context.n_masks
        2
    """

    def __init__(self, seed: int, n_reruns: int = 0, shared_choices: dict[int, object] | None = None) -> None:
        self.rng = np.random.default_rng(seed)
        self.n_reruns = n_reruns
        self.n_masks = 0
        self.n_rows = 0
        self.n_screening_masks = 0
        # What a method leaves for its own reruns: its first run, the time that is left, and its precision's error.
        self.first_run: object = None
        self.clock: Clock | None = None
        self.rounding_error = 0.0
        self._counted_keys: dict[Game, np.ndarray] = {}
        self._n_seeds_used: dict[Game, int] = {}
        self._shared_choices = {} if shared_choices is None else shared_choices
        self._n_choices = 0
        self._measured: dict[Hashable, object] = {}

    def score(self, game: Game, masks: ArrayLike) -> Floats:
        """Score masks of shape (m, players). One that this explanation has scored before is not counted again.

        Args:
            game: The game to score.
            masks: True where a player is kept.

        Returns:
            One score for each mask.
        """
        masks = as_masks(masks, len(game.players))
        scores, rows = game.evaluate(masks)
        keys, first = np.unique(to_keys(masks), return_index=True)
        counted = self._counted_keys.get(game)
        if counted is not None:
            is_new = ~np.isin(keys, counted, assume_unique=True)
            first = first[is_new]
            keys = np.concatenate([counted, keys[is_new]])
        self._counted_keys[game] = keys
        self._count(len(first), int(rows[first].sum()))
        return scores

    def table(self, game: Game) -> Floats:
        """Score all 2**n masks. Player i is bit i of the index.

        Args:
            game: The game to score.

        Returns:
            The 2**n scores.
        """
        masks = all_masks(len(game.players))
        if game in self._counted_keys:
            return self.score(game, masks)
        scores, rows = game.evaluate(masks)
        self._counted_keys[game] = np.arange(len(masks))
        self._count(len(masks), int(rows.sum()))
        return scores

    def sample_scores(
        self, game: Game, masks: Masks, mask_of_row: Integers, sample_of_row: Integers, count_masks: bool = True
    ) -> Floats:
        """Score rows, each one of the masks under one of the game's samples."""
        self._count(len(masks) if count_masks else 0, len(mask_of_row))
        return cast(SupportsSamples, game).sample_scores(masks, mask_of_row, sample_of_row)

    def slopes(self, game: Game, presences: Floats) -> Floats | None:
        """The score's slopes at some points, counted, or None if the game gives no gradients."""
        slopes = game.slopes(presences) if isinstance(game, SupportsGradients) else None
        if slopes is not None:
            self._count(0, len(presences))
        return slopes

    def repeat(self, game: Game, masks: Masks) -> Floats | None:
        """`game.repeat`, counted."""
        scores = game.repeat(masks)
        if scores is not None:
            self._count(len(masks), len(masks))
        return scores

    def probe_scores(self, game: Game, rows: ProbeRows) -> Floats | None:
        """`game.probe_scores`, counted."""
        scores = cast(SupportsSamples, game).probe_scores(rows)
        self._count(0, 0 if scores is None else len(scores))
        return scores

    def outputs_with_probes(
        self, source: SampleOutputs, units: Masks, samples: list[Floats], factorise: bool, rows: ProbeRows
    ) -> tuple[Floats, Floats | None]:
        """`source.outputs_with_probes`, counted."""
        outputs, of_probes = source.outputs_with_probes(units, samples, factorise, rows)
        n_sets, n_subsets, n_samples, _ = outputs.shape
        self._count(n_sets * n_subsets, n_sets * n_subsets * n_samples + (0 if of_probes is None else len(of_probes)))
        return outputs, of_probes

    def once(self, key: Hashable, measure: Callable[[], Choice]) -> Choice:
        """What `measure` returned when this explanation first asked under that key, so that it is paid for once."""
        if key not in self._measured:
            self._measured[key] = measure()
        return cast(Choice, self._measured[key])

    def sample_outputs(self, source: SampleOutputs, units: Masks, samples: list[Floats], factorise: bool) -> Floats:
        """`source.outputs`, counted."""
        outputs = source.outputs(units, samples, factorise)
        n_sets, n_subsets, n_samples, _ = outputs.shape
        self._count(n_sets * n_subsets, n_sets * n_subsets * n_samples)
        return outputs

    def original_output(self, source: SampleOutputs) -> Floats:
        """`source.original_output`, counted."""
        self._count(1, 1)
        return source.original_output()

    def perturbation_seed(self, game: Game) -> int | None:
        """A seed for `game.perturbed` that this explanation has not used yet, or None if none is left."""
        if game.max_perturbations == math.inf:
            return int(self.rng.integers(2**31))
        n_used = self._n_seeds_used.get(game, 0)
        self._n_seeds_used[game] = n_used + 1
        return n_used if n_used < game.max_perturbations else None

    def shared_choice(self, choice: Choice) -> Choice:
        """Make a choice that decides which masks are scored next, such as whether to go on sampling.

        Under `explain` it returns `choice`. Under `explain_each` the first target chooses and the others follow, so
        that all of them are explained from the same model calls.

        Args:
            choice: What this target would choose.

        Returns:
            The choice to follow.
        """
        self._n_choices += 1
        return cast(Choice, self._shared_choices.setdefault(self._n_choices, choice))

    def _count(self, n_masks: int, n_rows: int) -> None:
        self.n_masks += n_masks
        self.n_rows += n_rows
