"""What PredDiff needs of a game: the model's outputs draw by draw, before any averaging."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from interplay.facts import Facts
from interplay.subsets import Floats, Masks


class Drawing(ABC):
    """An output is a vector: the log-probabilities of a classifier's `classes`, or else the score alone."""

    facts: Facts
    draws: int = 1  # the usual number; 1 says that nothing is random
    classes: tuple[Any, ...] | None = None
    explained: tuple[int, ...] = (0,)  # places in an output: one, or two to contrast
    training_size: int | None = None

    @abstractmethod
    def start(self, draws: int, rng: np.random.Generator, layers: int) -> Any:
        """The chance in all draws of one explanation: `layers` independent sets of `draws`."""

    @abstractmethod
    def outputs(self, units: Masks, chance: Any, factorise: bool) -> Floats:
        """The outputs (sets, 2**u − 1, draws, width) with each non-empty subset of each set of u units replaced.

        `units` is (sets, u, players), and subsets are in table order. A set is drawn once, given the players
        outside it, and its subsets share that draw. With `factorise`, its units are drawn apart from each other.
        """

    @abstractmethod
    def own(self) -> Floats:
        """The output for the input itself."""

    def log_probabilities(self, inputs: Any) -> Floats:
        """The outputs for other inputs, to calibrate on."""
        raise ValueError("Only a classifier of rows, texts or images can be calibrated. Pass temperature= instead.")
