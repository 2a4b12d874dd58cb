"""From a model's output vectors to one target's score, on a scale that invents no interactions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from interplay._utils.types import Label, Target
from interplay._utils.validation import check_choice, class_index, format_names
from interplay.core.subsets import Floats

Returns = Literal["logits", "labels", "probabilities", "votes", "margins", "values"]

# The scales that each kind of output can be read on, the default first.
_SCALES: dict[str, tuple[str, ...]] = {
    "logits": ("log-odds", "probability", "margin"),
    "labels": ("log-odds", "probability", "margin"),  # One independent logit for each label.
    "probabilities": ("log-odds", "probability"),
    "votes": ("probability", "log-odds"),  # Probabilities that are averages, as a forest's are.
    "margins": ("margin",),
    "values": ("prediction", "margin"),
}
# A probability of exactly 0 has no log-odds. It counts as a floor of at most this.
_MAX_FLOOR = 0.005
# Rounding may take a probability this far below 0, and a row of probabilities this far from a sum of 1.
_NEGATIVE_TOLERANCE = 1e-6
_SUM_TOLERANCE = 0.01
# A sigmoid or softmax reaches 0 only through values below this. Counting votes gets there in one step.
_SMALLEST_VOTE = 1e-4


@dataclass(frozen=True)
class Readout:
    """Reads one score from each output vector.

    Attributes:
        returns: What the outputs are.
        scale: What the score is.
        labels: The targets that the outputs offer. It is empty where there is nothing to choose.
        column: The output that is explained, or None while none of several is chosen.
        rival: The output that `column` is contrasted with.
        name: How results name the target.
        floor: What a probability of exactly 0 counts as.
        as_classifier: Whether PredDiff reads the probabilities, as it does unless the user chose another scale.
    """

    returns: Returns
    scale: str
    labels: tuple[Label, ...] = ()
    column: int | None = 0
    rival: int | None = None
    name: str | None = None
    floor: float | None = None
    as_classifier: bool = False

    @property
    def target(self) -> Label:
        """The label, or the pair of labels, that is read; None if there is none."""
        if not self.labels or self.column is None:
            return None
        if self.rival is None:
            return self.labels[self.column]
        return self.labels[self.column], self.labels[self.rival]

    def with_target(self, target: Target) -> "Readout":
        """The readout of another class or output, or of the contrast of a pair."""
        if not self.labels:
            raise ValueError(f"target={target!r} names a class, but the model returns one number and has no classes.")
        names = target if isinstance(target, tuple | list) else [target]
        columns = [class_index(name, self.labels) for name in names]
        if len(columns) not in (1, 2) or len(set(columns)) < len(columns):
            raise ValueError(f"target must be a class or a pair of different classes, not {target!r}.")
        return self.with_columns(*columns)

    def with_columns(self, column: int, rival: int | None = None) -> "Readout":
        noun = "output" if self.returns == "values" else "class"
        labels = [self.labels[index] for index in (column, rival) if index is not None]
        name = " vs ".join(label if isinstance(label, str) else f"{noun} {label}" for label in labels)
        return replace(self, column=column, rival=rival, name=name)

    def require_column(self) -> int:
        if self.column is None:
            raise ValueError(
                f"The model returns {len(self.labels)} values ({format_names(self.labels)}). Choose one with target=, "
                "or explain all of them with explain_each."
            )
        return self.column

    def __call__(self, outputs: Floats) -> Floats:
        column = self.require_column()
        outputs = _with_both_classes(outputs, self.returns)
        if self.scale == "probability" and self.returns != "values":
            outputs = as_probabilities(outputs, self.returns)
        elif self.returns in ("probabilities", "votes"):
            return self._log_odds_of_probabilities(outputs, column)
        elif self.rival is None and self.returns in ("logits", "margins"):
            if outputs.shape[1] == 2:
                return outputs[:, column] - outputs[:, 1 - column]
            if self.scale == "log-odds":
                return outputs[:, column] - _log_sum_exp(np.delete(outputs, column, 1))
        return outputs[:, column] - (0 if self.rival is None else outputs[:, self.rival])

    def _log_odds_of_probabilities(self, probabilities: Floats, column: int) -> Floats:
        chosen = probabilities[:, column]
        others = np.delete(probabilities, column, 1).sum(1) if self.rival is None else probabilities[:, self.rival]
        if min(chosen.min(), others.min()) < -_NEGATIVE_TOLERANCE:
            raise ValueError("The model returned a negative probability. If it returns logits, pass returns='logits'.")
        floor = self.floor or 0
        return np.log(np.where(chosen > 0, chosen, floor)) - np.log(np.where(others > 0, others, floor))

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The classes of `log_probabilities`, or None where PredDiff is to read the score."""
        if not self.as_classifier:
            return None
        if self.returns == "labels":
            return (0, 1) if self.rival is None else None
        return self.labels or ("other", self.name)

    @property
    def explained(self) -> tuple[int, ...]:
        """The index of the class, and of its rival, among the `classes`."""
        if self.returns == "labels":
            return (1,)
        return (self.require_column(),) if self.rival is None else (self.require_column(), self.rival)

    def log_probabilities(self, outputs: Floats) -> Floats:
        outputs = _with_both_classes(outputs, self.returns)
        if self.returns == "labels":
            return -np.logaddexp(0, outputs[:, [self.require_column()]] * [1, -1])
        if self.returns == "logits":
            return outputs - _log_sum_exp(outputs)[:, None]
        with np.errstate(divide="ignore"):
            return np.log(outputs.clip(0))


def as_probabilities(outputs: Floats, returns: Returns) -> Floats:
    outputs = _with_both_classes(outputs, returns)
    if returns == "labels":
        return np.exp(-np.logaddexp(0, -outputs))
    if returns == "logits":
        return np.exp(outputs - _log_sum_exp(outputs)[:, None])
    return outputs


def _log_sum_exp(logits: Floats) -> Floats:
    peak = logits.max(1)
    return peak + np.log(np.exp(logits - peak[:, None]).sum(1))


def _with_both_classes(outputs: Floats, returns: Returns) -> Floats:
    """A two-class model's single column is about its second class. This adds the first."""
    if outputs.shape[1] > 1 or returns in ("values", "labels"):
        return outputs
    first = 1 - outputs if returns in ("probabilities", "votes") else np.zeros_like(outputs)
    return np.hstack([first, outputs])


def _guess_returns(examples: Floats, asks_for_class: bool) -> Returns:
    """What a plain function's outputs are. One column is taken as it is, unless the user asked about a class."""
    is_single = examples.shape[1] == 1
    if is_single and not asks_for_class:
        return "values"
    sums_to_one = is_single or np.abs(examples.sum(1) - 1).max() <= _SUM_TOLERANCE
    if examples.min() < 0 or examples.max() > 1 or not sums_to_one:
        return "logits"
    both = _with_both_classes(examples, "probabilities")
    return "votes" if both.min() == 0 and both[both > 0].min() > _SMALLEST_VOTE else "probabilities"


def as_labels(names: Sequence[Label]) -> tuple[Label, ...]:
    """Labels as Python's own numbers and strings."""
    labels = np.asarray(names, object).tolist()
    return tuple(label.item() if isinstance(label, np.generic) else label for label in labels)


def choose_readout(
    examples: Floats,
    target: Target = None,
    output: str | None = None,
    returns: Returns | None = None,
    classes: Sequence[Label] | None = None,
    floor: float = _MAX_FLOOR,
) -> Readout:
    """Fix the target and the scale once, for all masks.

    Args:
        examples: The outputs for the input, and then for some others.
        target: By default the predicted class. Of several plain values, none is chosen by default.
        output: The scale; by default the one on which such a model adds up.
        returns: What the outputs are; by default what the examples suggest.
        classes: The outputs' labels; by default their indices.
        floor: A bound on what a probability of exactly 0 counts as.
    """
    if returns is None:
        asks_for_class = target is not None or classes is not None or output in ("log-odds", "probability")
        returns = _guess_returns(examples, asks_for_class)
    check_choice("kind of return", returns, _SCALES)
    scales = _SCALES[returns]
    scale = scales[0] if output is None else output
    if scale not in scales:
        raise ValueError(f"A model that returns {returns} has no output {scale!r}. Choose from {format_names(scales)}.")
    examples = _with_both_classes(examples, returns)
    width = examples.shape[1]
    labels = tuple(range(width)) if classes is None else as_labels(classes)
    if len(labels) != width:
        raise ValueError(f"The model returns {width} columns, but there are {len(labels)} classes.")

    if returns == "values":
        readout = Readout(returns, scale) if width == 1 else Readout(returns, scale, labels, column=None)
        return readout if target is None else readout.with_target(target)
    needs_floor = returns in ("probabilities", "votes") and scale == "log-odds"
    smallest = float(examples[examples > 0].min(initial=1)) if needs_floor else 1
    readout = Readout(
        returns,
        scale,
        labels,
        floor=min(floor, _MAX_FLOOR, smallest / 2) if needs_floor else None,
        as_classifier=output in (None, "probability") and "probability" in scales,
    )
    return readout.with_columns(int(examples[0].argmax())) if target is None else readout.with_target(target)
