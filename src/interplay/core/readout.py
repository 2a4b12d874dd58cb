"""From a model's outputs to one score, on a scale that invents no interactions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from interplay._utils.validation import (
    check_choice,
    class_index,
    format_names,
)
from interplay.core.subsets import Floats

Returns = Literal["logits", "labels", "probabilities", "votes", "margins", "values"]

# The scales that each kind of output can be read on, the default first.
_SCALES: dict[str, tuple[str, ...]] = {
    "logits": ("log-odds", "probability", "margin"),
    "labels": ("log-odds", "probability", "margin"),  # one independent logit for each label
    "probabilities": ("log-odds", "probability"),
    "votes": ("probability", "log-odds"),  # probabilities that are averages, as a forest's are
    "margins": ("margin",),
    "values": ("prediction", "margin"),
}
_HIGHEST_FLOOR = 0.005


@dataclass(frozen=True)
class Readout:
    returns: Returns
    scale: str
    column: int
    rival: int | None  # the class that `column` is contrasted with
    target: str | None
    floor: float | None
    # PredDiff reads a classifier's probabilities, unless the user has asked for another scale.
    classes: tuple[Any, ...] | None = None

    @property
    def explained(self) -> tuple[int, ...]:
        """The places of the class, and of its rival, among the `log_probabilities`."""
        return (1,) if self.returns == "labels" else (self.column,) if self.rival is None else (self.column, self.rival)

    def log_probabilities(self, outputs: Floats) -> Floats:
        outputs = _two_sided(outputs, self.returns)
        if self.returns == "labels":
            return -np.logaddexp(0, outputs[:, [self.column]] * [1, -1])
        if self.returns == "logits":
            return outputs - _log_sum_exp(outputs)[:, None]
        with np.errstate(divide="ignore"):
            return np.log(outputs.clip(0))

    def __call__(self, outputs: Floats) -> Floats:
        outputs = _two_sided(outputs, self.returns)
        if self.scale == "probability":
            outputs = as_probabilities(outputs, self.returns)
        elif self.returns in ("probabilities", "votes"):
            own = outputs[:, self.column]
            rest = np.delete(outputs, self.column, 1).sum(1) if self.rival is None else outputs[:, self.rival]
            if min(own.min(), rest.min()) < -1e-6:
                raise ValueError(
                    "The model returned a negative probability. If it returns logits, pass returns='logits'."
                )
            return np.log(np.where(own > 0, own, self.floor or 0)) - np.log(np.where(rest > 0, rest, self.floor or 0))
        elif self.rival is None and self.returns in ("logits", "margins"):
            if outputs.shape[1] == 2:
                return outputs[:, self.column] - outputs[:, 1 - self.column]
            if self.scale == "log-odds":
                return outputs[:, self.column] - _log_sum_exp(np.delete(outputs, self.column, 1))
        return outputs[:, self.column] - (0 if self.rival is None else outputs[:, self.rival])


def as_probabilities(outputs: Floats, returns: Returns) -> Floats:
    outputs = _two_sided(outputs, returns)
    if returns == "labels":
        return np.exp(-np.logaddexp(0, -outputs))
    return np.exp(outputs - _log_sum_exp(outputs)[:, None]) if returns == "logits" else outputs


def _log_sum_exp(logits: Floats) -> Floats:
    peak = logits.max(1)
    return peak + np.log(np.exp(logits - peak[:, None]).sum(1))


def _two_sided(outputs: Floats, returns: Returns) -> Floats:
    """A two-class model's single column is about its second class."""
    if outputs.shape[1] > 1 or returns in ("values", "labels"):
        return outputs
    return np.hstack([1 - outputs if returns in ("probabilities", "votes") else np.zeros_like(outputs), outputs])


def guess_returns(samples: Floats, classifies: bool) -> Returns:
    """What a plain function's outputs are. One column is taken as it is, unless the user asked about a class."""
    if samples.shape[1] == 1 and not classifies:
        return "values"
    if samples.min() < 0 or samples.max() > 1 or (samples.shape[1] > 1 and np.abs(samples.sum(1) - 1).max() > 0.01):
        return "logits"
    # A sigmoid or softmax reaches 0 only through tiny values. Counting votes gets there in one step.
    both = _two_sided(samples, "probabilities")
    return "votes" if both.min() == 0 and both[both > 0].min() > 1e-4 else "probabilities"


def choose_readout(
    samples: Floats,
    target: Any = None,
    output: str | None = None,
    returns: Returns | None = None,
    classes: Sequence[Any] | None = None,
    floor: float = _HIGHEST_FLOOR,
) -> Readout:
    """Fix the class and the scale once. `samples` are the outputs for the input and then for some others."""
    if returns is None:
        asks_class = target is not None or classes is not None or output in ("log-odds", "probability")
        returns = guess_returns(samples, asks_class)
    check_choice("kind of return", returns, _SCALES)
    scale = _SCALES[returns][0] if output is None else output
    if scale not in _SCALES[returns]:
        raise ValueError(
            f"A model that returns {returns} has no output {scale!r}. Choose from {format_names(_SCALES[returns])}."
        )
    samples = _two_sided(samples, returns)
    labels: list[Any] = list(range(samples.shape[1])) if classes is None else np.asarray(classes, object).tolist()
    labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if len(labels) != samples.shape[1]:
        raise ValueError(f"The model returns {samples.shape[1]} columns, but there are {len(labels)} classes.")
    if returns == "values" and len(labels) == 1:
        if target is not None:
            raise ValueError(f"target={target!r} names a class, but the model returns one number and has no classes.")
        return Readout(returns, scale, 0, None, None, None)
    if returns == "values" and target is None:
        raise ValueError(f"The model returns {len(labels)} values. Choose one with target=.")
    if target is None:
        columns = [int(samples[0].argmax())]
    else:
        columns = [class_index(name, labels) for name in (target if isinstance(target, tuple | list) else [target])]
        if not 1 <= len(set(columns)) == len(columns) <= 2:
            raise ValueError(f"target must be a class or a pair of different classes, not {target!r}.")
    noun = "output" if returns == "values" else "class"
    name = " vs ".join(labels[c] if isinstance(labels[c], str) else f"{noun} {labels[c]}" for c in columns)
    floored = returns in ("probabilities", "votes") and scale == "log-odds"
    lowest = min(floor, _HIGHEST_FLOOR, float(samples[samples > 0].min(initial=1)) / 2) if floored else None
    rival = columns[1] if len(columns) > 1 else None
    classifies = output in (None, "probability") and "probability" in _SCALES[returns]
    known = ((0, 1) if rival is None else None) if returns == "labels" else tuple(labels)
    return Readout(returns, scale, columns[0], rival, name, lowest, known if classifies else None)
