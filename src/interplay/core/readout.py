"""From a model's output vectors to one target's score, on a scale that invents no interactions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from msgspec import structs

from interplay._utils.types import Label, Target
from interplay._utils.validation import class_index, format_names
from interplay.core.cache.memory import Notes, Reader, read_in_blocks
from interplay.core.facts import Outcome
from interplay.core.subsets import Floats, Integers

Returns = Literal["logits", "labels", "probabilities", "votes", "margins", "values"]

# The scales that each kind of output can be read on. For two classes, the first is the default.
SCALES: dict[str, tuple[str, ...]] = {
    "logits": ("log-odds", "probability", "margin"),
    "labels": ("log-odds", "probability", "margin"),  # One independent logit for each label.
    "probabilities": ("log-odds", "probability", "margin"),
    "votes": ("probability", "log-odds"),  # Probabilities that are averages, as a forest's are.
    "margins": ("margin",),
    "values": ("prediction", "margin"),
}
# What differs between the outcomes of a model's inputs. The predicted class is given by its index.
OUTCOME_FIGURES = ("predicted", "probability", "target_probability")
# Rounding may take a probability this far below 0.
_NEGATIVE_TOLERANCE = 1e-6


class Request(NamedTuple):
    """The arguments of `choose_readout`, from which a cache of format 1 finds the readout of its day."""

    examples: Floats
    target: Target
    output: str | None
    returns: Returns | None
    classes: Sequence[Label] | None
    floor: float
    decide: Callable[[], int] | None


@dataclass(frozen=True)
class Readout(Reader):
    """Reads one score from each output vector.

    Attributes:
        returns: What the outputs are.
        scale: What the score is.
        labels: The targets that the outputs offer. It is empty where there is nothing to choose.
        column: The output that is explained, or None while none of several is chosen.
        rival: The output that `column` is contrasted with.
        name: How results name the target.
        floors: For each class, what a probability of exactly 0 counts as.
        centred: Whether the outputs are normalised, so that a margin is a class's logit less the mean of all logits.
        as_classifier: Whether PredDiff reads the probabilities, as it does unless the user chose another scale.
        request: What it was chosen from.
        has_own_rule: Whether the model's predicted class need not be the one with the largest output.
        decided: The class that such a model has predicted for the input, if it was asked.
    """

    returns: Returns
    scale: str
    labels: tuple[Label, ...] = ()
    column: int | None = 0
    rival: int | None = None
    name: str | None = None
    floors: tuple[float, ...] = ()
    centred: bool = False
    as_classifier: bool = False
    request: "Request | None" = field(default=None, compare=False, repr=False)
    has_own_rule: bool = field(default=False, compare=False, repr=False)
    decided: int | None = field(default=None, compare=False, repr=False)

    @property
    def floor(self) -> float | None:
        """The largest of the `floors`, for results to print."""
        return max(self.floors, default=None)

    @property
    def hides_probability(self) -> bool:
        """Whether the target has a probability that cannot be told from its score."""
        is_one_class = self.column is not None and self.rival is None
        return self.scale == "margin" and is_one_class and "probability" in SCALES[self.returns]

    def probability(self, output: Floats) -> float:
        """The target's probability in one output vector."""
        return float(as_probabilities(output[None], self.returns)[0, self.require_column()])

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
            raise ValueError(
                f"target={target!r} names a class, but the model returns one number and has no classes. If that "
                "number is about the second of two classes, pass returns='logits' or returns='probabilities'."
            )
        names = target if isinstance(target, tuple | list) else [target]
        columns = [class_index(name, self.labels) for name in names]
        if len(columns) not in (1, 2) or len(set(columns)) < len(columns):
            raise ValueError(f"target must be a class or a pair of different classes, not {target!r}.")
        return self.with_columns(*columns)

    def with_columns(self, column: int, rival: int | None = None) -> "Readout":
        name = " vs ".join(self.name_of(index) for index in (column, rival) if index is not None)
        return replace(self, column=column, rival=rival, name=name)

    def name_of(self, column: int) -> str:
        """How results name one class or output."""
        label = self.labels[column]
        noun = "output" if self.returns == "values" else "class"
        return label if isinstance(label, str) else f"{noun} {label}"

    @property
    def has_classes(self) -> bool:
        """Whether the outputs are about named classes, of which one is explained."""
        return self.returns != "values" and self.column is not None and bool(self.labels)

    def outcome(self, output: Floats) -> Outcome | None:
        """What the input's output vector predicts, or None if the outputs are not about classes."""
        if not self.has_classes:
            return None
        column = self.require_column()
        is_multilabel = self.returns == "labels"
        rival = self.rival
        if rival is None and len(self.labels) == 2 and not is_multilabel:
            rival = 1 - column
        outcome = Outcome(
            target=self.name_of(column),
            n_classes=len(self.labels),
            rival=None if rival is None else self.name_of(rival),
            is_contrast=self.rival is not None,
            is_multilabel=is_multilabel,
            has_own_rule=self.has_own_rule,
        )
        return with_figures(outcome, self.outcome_figures(output[None])[0], self.name_of)

    def outcome_figures(self, outputs: Floats, decided: Integers | None = None) -> Floats:
        """For each output vector, the `OUTCOME_FIGURES`. What is not known is NaN. `decided` is for each too."""
        outputs = with_both_classes(outputs, self.returns)
        figures = np.empty((len(outputs), len(OUTCOME_FIGURES)))
        figures.fill(np.nan)
        predicted = self.decided if self.has_own_rule else outputs.argmax(1)
        if decided is not None:
            predicted = decided
        if self.returns == "labels":
            predicted = None
        if predicted is not None:
            figures[:, 0] = predicted
        if self.returns != "margins":
            probabilities = as_probabilities(outputs, self.returns)
            figures[:, 2] = probabilities[:, self.require_column()]
            if predicted is not None:
                figures[:, 1] = probabilities[np.arange(len(outputs)), predicted]
        return figures

    def require_column(self) -> int:
        if self.column is None:
            raise ValueError(
                f"The model returns {len(self.labels)} values ({format_names(self.labels)}). Choose one with target=, "
                "or explain all of them with explain_each."
            )
        return self.column

    def __call__(self, outputs: Floats) -> Floats:
        column = self.require_column()
        outputs = with_both_classes(outputs, self.returns)
        if self.scale == "probability" and self.returns != "values":
            return self._contrast(as_probabilities(outputs, self.returns))
        if self.returns in ("values", "labels"):
            return self._contrast(outputs)
        if self.returns in ("probabilities", "votes"):
            if self.scale == "log-odds" and self.rival is None:
                return self._log_odds_of_probabilities(outputs, column)
            outputs = _floored_logarithm(outputs, self.floors)
        if self.rival is not None:
            return self._contrast(outputs)
        if outputs.shape[1] == 2:
            return outputs[:, column] - outputs[:, 1 - column]
        if self.scale == "log-odds":
            return outputs[:, column] - _log_sum_exp(np.delete(outputs, column, 1))
        return outputs[:, column] - (outputs.mean(1) if self.centred else 0)

    def of_rows(self, outputs: Floats, rows: Integers, notes: Notes) -> Floats:
        """On the default scales this reads one column. Otherwise k targets would read k² numbers of each row."""
        if not self._reads_own_column(outputs.shape[1]):
            return read_in_blocks(self, outputs, rows)
        column = self.require_column()
        scores = outputs[rows, column]
        if not self._is_margin:
            return scores
        are_probabilities = self.returns in ("probabilities", "votes")
        if are_probabilities:
            scores = _floored_logarithm(scores, self.floors[column])
        if not self.centred:
            return scores

        def mean_logit(block: Floats) -> Floats:
            return (_floored_logarithm(block, floors) if are_probabilities else block).mean(1)

        key = "mean logit", self.returns, self.floors
        if key not in notes:
            floors = np.array(self.floors)
            notes[key] = read_in_blocks(mean_logit, outputs, np.arange(len(outputs)))
        return scores - notes[key][rows]

    def _reads_own_column(self, n_outputs: int) -> bool:
        """Whether the score is one output, or a margin that is made of one and perhaps the mean of all."""
        # A subclass has a reading of its own, and one of two classes is read against the other.
        if type(self) is not Readout or self.rival is not None or n_outputs <= 2:
            return False
        if self.returns == "values" or self._is_margin:
            return True
        if self.scale == "probability":
            return self.returns in ("probabilities", "votes")
        return self.returns == "labels"

    @property
    def _is_margin(self) -> bool:
        """Whether the score is the margin of a class among its rivals."""
        return self.scale == "margin" and self.returns not in ("values", "labels")

    def linear_weights(self, n_outputs: int) -> Floats | None:
        """The weights with which the score adds up the outputs, or None if it bends them."""
        if self.column is None:
            return None
        if self._reads_own_column(n_outputs):
            if self._is_margin and self.returns in ("probabilities", "votes"):
                return None
            if not (self._is_margin and self.centred):
                return np.eye(1, n_outputs, self.column)[0]
        return _linear_weights(replace(self, request=None), n_outputs)

    def _contrast(self, outputs: Floats) -> Floats:
        return outputs[:, self.require_column()] - (0 if self.rival is None else outputs[:, self.rival])

    def _log_odds_of_probabilities(self, probabilities: Floats, column: int) -> Floats:
        chosen = _floored_logarithm(probabilities[:, column], self.floors[column])
        others = np.delete(probabilities, column, 1).sum(1)
        return chosen - _floored_logarithm(others, np.delete(self.floors, column).max())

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
        outputs = with_both_classes(outputs, self.returns)
        if self.returns == "labels":
            return -np.logaddexp(0, outputs[:, [self.require_column()]] * [1, -1])
        if self.returns == "logits":
            return outputs - _log_sum_exp(outputs)[:, None]
        with np.errstate(divide="ignore"):
            return np.log(outputs.clip(0))


def with_figures(outcome: Outcome, figures: Floats, name_of: Callable[[int], str]) -> Outcome:
    """An outcome with one input's `OUTCOME_FIGURES`. `name_of` names a class by its index."""
    predicted, probability, target_probability = (None if math.isnan(each) else each for each in figures.tolist())
    return structs.replace(
        outcome,
        predicted=None if predicted is None else name_of(int(predicted)),
        probability=probability,
        target_probability=target_probability,
    )


@lru_cache(256)
def _linear_weights(readout: Readout, n_outputs: int) -> Floats | None:
    trials = np.vstack([np.zeros(n_outputs), np.eye(n_outputs), np.random.default_rng(0).random((3, n_outputs))])
    scores = readout(trials + 1)
    weights = scores[1 : n_outputs + 1] - scores[0]
    return weights if np.allclose(scores, scores[0] + trials @ weights, rtol=0, atol=1e-9) else None


def as_probabilities(outputs: Floats, returns: Returns) -> Floats:
    outputs = with_both_classes(outputs, returns)
    if returns == "labels":
        return np.exp(-np.logaddexp(0, -outputs))
    if returns == "logits":
        return np.exp(outputs - _log_sum_exp(outputs)[:, None])
    return outputs


def _floored_logarithm(probabilities: Floats, floors: float | tuple[float, ...] | Floats) -> Floats:
    if probabilities.min() < -_NEGATIVE_TOLERANCE:
        raise ValueError("The model returned a negative probability. If it returns logits, pass returns='logits'.")
    return np.log(np.where(probabilities > 0, probabilities, floors))


def _log_sum_exp(logits: Floats) -> Floats:
    peak = logits.max(1)
    return peak + np.log(np.exp(logits - peak[:, None]).sum(1))


def with_both_classes(outputs: Floats, returns: Returns) -> Floats:
    """A two-class model's single column is about its second class. This adds the first."""
    if outputs.shape[1] > 1 or returns in ("values", "labels"):
        return outputs
    first = 1 - outputs if returns in ("probabilities", "votes") else np.zeros(outputs.shape, outputs.dtype)
    return np.concatenate([first, outputs], axis=1)


def as_labels(names: Sequence[Label]) -> tuple[Label, ...]:
    """Labels as Python's own numbers and strings."""
    labels = np.asarray(names, object).tolist()
    return tuple(label.item() if isinstance(label, np.generic) else label for label in labels)
