"""A model as a function from rows to outputs, and what is known of those outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from interplay._utils.types import Label, ModelInput, ModelOutput, Target
from interplay.core.outputs import as_real_array
from interplay.core.readout import Returns, as_probabilities
from interplay.core.subsets import Floats

Predict: TypeAlias = Callable[[ModelInput], ModelOutput]

# Margins are logits if the probabilities that they imply are this close to the model's.
_PROBABILITY_TOLERANCE = 1e-5
# Rounding may take a probability this far beyond 0 or 1, and a row of them this far from a sum of 1.
_SHARE_TOLERANCE = 1e-3
# Just below the smallest value that 1 − p can take.
SMALLEST_PROBABILITY = float(np.finfo(float).eps) / 4


@dataclass(frozen=True)
class Predictor:
    """One way to call a model. Its functions are bound methods and partials, never closures, so it can be pickled.

    Attributes:
        final: The call to the final estimator.
        call: Its name. It tells apart the ways in which one model can be called, and so keys stored work.
        returns: The kind of outputs, or None where only their values can show that.
        classes: The outputs' labels.
        scale: The default scale, where it is not that of the kind of outputs.
        target: The default target, likewise.
        floor: An upper limit on what stands in for a probability of 0 before a logarithm is taken.
        prepare: A pipeline's steps before the final estimator.
        decide: The index of a row's predicted class, where that need not be the one with the largest output.
        is_one_logit: Whether the output is the logit of a regressor's prediction, which is about no class.
    """

    final: Predict
    call: str
    returns: Returns | None = None
    classes: Sequence[Label] | None = None
    scale: str | None = None
    target: Target = None
    floor: float = 1.0
    prepare: Callable[[ModelInput], ModelInput] | None = None
    decide: "DecisionRule | None" = None
    is_one_logit: bool = False

    @property
    def margin(self) -> bool:
        """Whether the outputs are explained as a margin by default, as are values before a link function."""
        return self.scale == "margin"

    def __call__(self, rows: ModelInput) -> ModelOutput:
        if self.prepare is not None:
            rows = self.prepare(rows)
        return self.final(rows)


class Calls(NamedTuple):
    """The calls that an estimator's library offers. What they have to do with each other is left to measurement.

    Attributes:
        predict: Its own `predict`.
        probabilities: Its own `predict_proba`, or the like.
        margins: Its outputs before the link function.
        classes: A classifier's labels.
        is_classifier: Whether the library says so. The values of a regressor may also lie between 0 and 1.
        has_logits: Whether the library says that the margins are logits, for a model without `probabilities`.
    """

    predict: Predict | None
    probabilities: Predict | None = None
    margins: Predict | None = None
    classes: Sequence[Label] | None = None
    is_classifier: bool = False
    has_logits: bool = False


def as_matrix(outputs: ModelOutput) -> Floats:
    """Outputs with one row for each input. They need not be finite."""
    array = as_real_array(outputs)
    return array.reshape(len(array), -1)


def are_shares(outputs: Floats) -> bool:
    """Whether no output lies outside 0 to 1."""
    return not ((outputs < -_SHARE_TOLERANCE) | (outputs > 1 + _SHARE_TOLERANCE)).any()


def sum_to_one(outputs: Floats) -> bool:
    return not (np.abs(outputs.sum(1) - 1) > _SHARE_TOLERANCE).any()


def give_probabilities(margins: Floats, kind: Returns, probabilities: Floats) -> bool:
    """Whether the margins, read as this kind of logits, reproduce the model's own probabilities."""
    implied = as_probabilities(margins, kind)
    if implied.shape != probabilities.shape:
        return False
    return np.allclose(implied, probabilities, rtol=0, atol=_PROBABILITY_TOLERANCE, equal_nan=True)


def centred(predict: Predict, rows: ModelInput) -> Floats:
    """Scores of rival classes less their mean, which leaves out what moves all of them alike."""
    scores = as_matrix(predict(rows))
    return scores - scores.mean(1, keepdims=True)


def clipped_logits(predict: Predict, floor: float, rows: ModelInput) -> Floats:
    """The logit of each of some probabilities. One of exactly 0 counts as `floor`."""
    probabilities = as_matrix(predict(rows))
    complements = 1 - probabilities
    return np.log(np.where(probabilities <= 0, floor, probabilities) / np.where(complements <= 0, floor, complements))


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """A classifier's own `predict`, which may apply a threshold. Called on one row, it gives the index of its class."""

    predict: Predict
    classes: Sequence[Label]

    def __call__(self, row: ModelInput) -> int:
        return self.of_rows(row)[0]

    def of_rows(self, rows: ModelInput) -> list[int]:
        index_of = {label: index for index, label in enumerate(self.classes)}
        try:
            return [index_of[label] for label in np.ravel(self.predict(rows))]
        except KeyError as error:
            raise ValueError(
                f"The model predicts {error.args[0]!r}, which is none of its classes. Choose one with target=."
            ) from None
