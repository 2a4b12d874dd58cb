"""What only some games can do. A method asks with `isinstance`, and otherwise scores masks like any other."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from interplay._utils.types import Label, ModelInput
from interplay.core.facts import Facts
from interplay.core.rare_values import ProbeRows, RareValues
from interplay.core.subsets import Floats, Integers, Masks

# The differences between a game's samples show the error of their mean. More than this many are joined into blocks.
N_BLOCKS = 100


class Evaluation(NamedTuple):
    """The scores of some masks, and what they cost."""

    scores: Floats
    rows: Integers  # For each mask, the rows of model input that it needs, whether or not they were remembered.


class Quote(NamedTuple):
    """About how many tokens some requests take, and how long. The time is None until a request has been timed."""

    tokens: int
    seconds: float | None


@runtime_checkable
class SupportsQuote(Protocol):
    """An adapter whose rows are paid requests. It says what they would cost without making any."""

    def quote(self, n_rows: int) -> Quote: ...


@runtime_checkable
class SupportsShapley(Protocol):
    """A game that may know its Shapley values without scoring masks, as a tree ensemble's does."""

    def shapley_values(self) -> tuple[Floats, float] | None:
        """The exact Shapley values and the score of the empty mask, or None if they take masks after all."""

    def pair_interactions(self) -> Floats:
        """The matrix of Shapley interaction indices. Only for a game that gave its `shapley_values`."""


@runtime_checkable
class SupportsGradients(Protocol):
    """A game whose model may be differentiable in how far each player is present."""

    def slopes(self, presences: Floats) -> Floats | None:
        """The score's slope in each player at some points, or None if the model gives no gradients.

        Its mean over points follows the single effects best if each player's presences are stratified (a Latin
        hypercube). Pairs p and 1 − p help on texts only. A point counts as one row, and takes the time of two or three.

        Args:
            presences: Shape (points, players), from 0 for a player's stand-in to 1 for the player itself.
        """


@runtime_checkable
class SupportsSamples(Protocol):
    """A game whose scores are means over samples, such as background rows. Any with `n_samples` > 1."""

    @property
    def unsampled_share(self) -> float:
        """The share of all possible samples that the game does not use: 0 if it has all, and 1 if they are endless."""

    def block_scores(self, masks: Masks) -> Floats:
        """The scores (masks, blocks) under each block of samples, from `blocks_of`. They come with the masks' own."""

    def sample_scores(self, masks: Masks, mask_of_row: Integers, sample_of_row: Integers) -> Floats:
        """The score of each row, which is one of the masks under one of the samples."""

    def balance(self) -> Floats | None:
        """Features (samples, features) whose mean over the background is 0, if the samples were matched to it."""

    def sample_values(self) -> Floats | None:
        """Shape (samples, players): a number for what each sample puts in place of each player, if there is one."""

    def sample_differs(self) -> Masks | None:
        """Shape (samples, players): whether removing a player under a sample changes the input, if that is known."""

    def rare_values(self) -> RareValues | None:
        """Probes of the background's values that the samples may lack, if the game knows them."""

    def probe_scores(self, rows: ProbeRows) -> Floats | None:
        """The score of each row, or None if a cache answers for the model and lacks them."""


def blocks_of(n_samples: int, n_blocks: int = N_BLOCKS) -> Integers:
    """The block of each sample. Blocks are consecutive, and their sizes differ by at most 1."""
    return np.arange(n_samples) * min(n_blocks, n_samples) // n_samples


class SampleOutputs(ABC):
    """A model's outputs for each sample of the masker, before any averaging. PredDiff works on these.

    An output is a vector: the log-probabilities of a classifier's `classes`, or else the score alone.

    Attributes:
        facts: The game's, with the masking that these samples come from.
        n_samples: The masker's usual number. 1 says that nothing is random.
        classes: A classifier's labels, or None where an output is a score.
        explained: The index in an output of the class explained, and of its rival in a contrast.
        training_size: The rows that the model was presumably trained on, where the game knows them.
    """

    facts: Facts
    n_samples: int = 1
    classes: tuple[Label, ...] | None = None
    explained: tuple[int, ...] = (0,)
    training_size: int | None = None

    @abstractmethod
    def draw(self, n_samples: int, rng: np.random.Generator, n_layers: int) -> list[Floats]:
        """Draw `n_layers` independent sets of `n_samples` samples, which all calls to `outputs` then share."""

    @abstractmethod
    def outputs(self, units: Masks, samples: list[Floats], factorise: bool) -> Floats:
        """The outputs with each non-empty subset of each set of u units replaced.

        A set is drawn once, given the players outside it, and its subsets share that draw.

        Args:
            units: Shape (sets, u, players). A unit is the players that are replaced together.
            samples: From `draw`.
            factorise: Whether each unit of a set is drawn from a layer of its own, and so apart from the others.

        Returns:
            Shape (sets, 2**u − 1, samples, width), with the subsets in table order.
        """

    @abstractmethod
    def original_output(self) -> Floats:
        """The output for the input itself."""

    def rare_values(self, n_samples: int) -> RareValues | None:
        """Probes of the background's values that this many draws may lack, if they are known."""
        return None

    def outputs_with_probes(
        self, units: Masks, samples: list[Floats], factorise: bool, rows: ProbeRows
    ) -> tuple[Floats, Floats | None]:
        """`outputs`, and those (rows, width) of some probes. The second is None if a cache answers and lacks them."""
        return self.outputs(units, samples, factorise), None

    def route(self) -> str | None:
        """How the outputs have been computed so far, where there is more than one way."""
        return self.facts.route

    def predict(self, inputs: ModelInput) -> Floats:
        """The outputs for other inputs of the user's, to calibrate on."""
        raise ValueError("Only a classifier of rows, texts or images can be calibrated. Pass temperature= instead.")


@runtime_checkable
class SupportsSampleOutputs(Protocol):
    """A game that can give the outputs behind its scores, sample by sample."""

    def sample_outputs(self) -> SampleOutputs: ...
