"""How wrong a score is, given the true label: log loss for a classifier, and squared error for a regressor."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from interplay._utils.types import Label
from interplay._utils.validation import class_index
from interplay.core.readout import Readout, as_labels, as_probabilities, with_both_classes
from interplay.core.readout_choice import MAX_FLOOR, floors_of
from interplay.core.subsets import Floats

LOG_LOSS = "log loss"
SQUARED_ERROR = "squared error"
# A probability that is no count of votes is clipped here, as in scikit-learn's `log_loss`.
_SMALLEST_PROBABILITY = float(np.finfo(float).eps)


class Loss(ABC):
    """A function of the scores (masks, k) of the true class alone, or of all k classes."""

    name = LOG_LOSS
    reads_all_classes = False

    @abstractmethod
    def __call__(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def gradient(self, scores: Floats) -> Floats:
        """The derivative in each of the scores."""


@dataclass(frozen=True)
class SquaredError(Loss):
    value: float
    name = SQUARED_ERROR

    def __call__(self, scores: Floats) -> Floats:
        return (scores[:, 0] - self.value) ** 2

    def gradient(self, scores: Floats) -> Floats:
        return 2 * (scores - self.value)


@dataclass(frozen=True)
class LogOddsLoss(Loss):
    """`sign` is −1 where the scores are the log-odds of what is not true."""

    sign: int = 1

    def __call__(self, scores: Floats) -> Floats:
        return np.logaddexp(0, -self.sign * scores[:, 0])

    def gradient(self, scores: Floats) -> Floats:
        return -self.sign * as_probabilities(-self.sign * scores, "labels")


@dataclass(frozen=True)
class ProbabilityLoss(Loss):
    """`sign` is −1 where the scores are the probability of what is not true."""

    floor: float
    sign: int = 1

    def __call__(self, scores: Floats) -> Floats:
        return -np.log(self._of_truth(scores[:, 0]).clip(self.floor))

    def gradient(self, scores: Floats) -> Floats:
        probabilities = self._of_truth(scores)
        return -self.sign / np.where(probabilities > self.floor, probabilities, np.inf)

    def _of_truth(self, scores: Floats) -> Floats:
        return scores if self.sign > 0 else 1 - scores


@dataclass(frozen=True)
class SoftmaxLoss(Loss):
    column: int
    reads_all_classes = True

    def __call__(self, scores: Floats) -> Floats:
        return np.logaddexp.reduce(scores, axis=1) - scores[:, self.column]

    def gradient(self, scores: Floats) -> Floats:
        return as_probabilities(scores, "logits") - (np.arange(scores.shape[1]) == self.column)


@dataclass(frozen=True)
class Labelled:
    """A true label as the model names it, the readout whose scores are held against it, and their loss."""

    label: Label
    readout: Readout
    loss: Loss

    def predicted(self, output: Floats) -> Label:
        """What one output vector predicts: the class that the model decides on, or a regressor's number."""
        readout = self.readout
        if readout.returns == "values":
            return float(readout(output[None])[0])
        if readout.returns == "labels":
            return int(output[readout.require_column()] > 0)
        if readout.decided is not None:
            return readout.labels[readout.decided]
        return readout.labels[int(with_both_classes(output[None], readout.returns).argmax())]


def choose_loss(readout: Readout, label: object, is_averaged: bool) -> Labelled:
    """Match a label to a model's outputs. `is_averaged` says whether a mask's score is a mean over samples."""
    label = check_label(label)
    if readout.rival is not None:
        raise ValueError("A contrast of two targets has no loss. Leave out target= or label=.")
    if readout.returns == "margins":
        raise ValueError("The model gives no probabilities, so it has no log loss. Calibrate it, or leave out label=.")
    if readout.returns == "values":
        return _of_regressor(readout, label)
    if readout.returns == "labels":
        return _of_one_logit(readout, label)
    column = class_index(label, readout.labels)
    readout = readout.with_columns(column)
    label = readout.labels[column]
    if readout.scale == "probability":
        return Labelled(label, readout, ProbabilityLoss(_floor(readout, column)))
    if readout.scale == "margin" and len(readout.labels) > 2 and is_averaged:
        return Labelled(label, readout, SoftmaxLoss(column))
    # One output vector's log-odds give the same loss as all its margins, without a game for each class.
    return Labelled(label, replace(readout, scale="log-odds"), LogOddsLoss())


def check_label(label: object) -> Label:
    """One label as Python's own number or string."""
    if not pd.api.types.is_scalar(label):
        raise TypeError(f"label must be one class or number, such as y.iloc[0], not a {type(label).__name__}.")
    if pd.isna(np.array([label], object))[0]:
        raise ValueError("The label is missing, so there is no loss. Leave out the inputs that have none.")
    return as_labels([label])[0]


def _of_regressor(readout: Readout, label: Label) -> Labelled:
    readout.require_column()
    if readout.scale == "margin":
        raise ValueError(
            "This model is explained on the scale of its link, and a label is not. Pass output='prediction'."
        )
    if not isinstance(label, Real) or not math.isfinite(label):
        raise ValueError(
            f"The model returns a plain number, so its label must be a finite number, not {label!r}. If it is a "
            "classifier, pass returns='probabilities' or returns='logits', and classes=."
        )
    return Labelled(float(label), readout, SquaredError(float(label)))


def _of_one_logit(readout: Readout, label: Label) -> Labelled:
    """Each output says yes or no by itself, so the label is about one of them."""
    if len(readout.labels) > 1 and (readout.request is None or readout.request.target is None):
        raise ValueError("The model gives several labels at once. Choose one with target=, and pass label=0 or 1.")
    if label not in (0, 1):
        raise ValueError(f"This output says yes or no, so its label must be 0 or 1, not {label!r}.")
    sign = 1 if label else -1
    loss = ProbabilityLoss(_SMALLEST_PROBABILITY, sign) if readout.scale == "probability" else LogOddsLoss(sign)
    return Labelled(int(label == 1), readout, loss)


def _floor(readout: Readout, column: int) -> float:
    """Votes are often exactly 0, and one such mask would outweigh all others."""
    if readout.returns != "votes":
        return _SMALLEST_PROBABILITY
    if readout.request is None:
        return MAX_FLOOR
    examples = with_both_classes(readout.request.examples, "votes")
    return floors_of(examples, readout.request.floor)[column]
