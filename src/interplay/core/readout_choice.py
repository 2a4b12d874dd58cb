"""Choosing the target and the scale, from the user's options and from what the model's outputs show."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from interplay._utils.types import Label, Target
from interplay._utils.validation import check_choice, format_names
from interplay.core.readout import SCALES, Readout, Request, Returns, as_labels, with_both_classes
from interplay.core.subsets import Floats

# The target that stands for the class that the model predicts, unless a class has this name.
PREDICTED = "predicted"
# A probability of exactly 0 has no logarithm. It counts as a floor of at most this.
MAX_FLOOR = 0.005
# Rounding may take a row of probabilities this far from a sum of 1.
_SUM_TOLERANCE = 0.01
# A sigmoid or softmax reaches 0 only through values below this. Counting votes gets there in one step.
_SMALLEST_VOTE = 1e-4
# Two sigmoids may come near a sum of 1 by chance, but seldom this near.
_EXACT_SUM_TOLERANCE = 1e-5

Activation: TypeAlias = Literal["sigmoid", "softmax", "linear"]


class Evidence(NamedTuple):
    """Ways to tell logits that happen to lie between 0 and 1 from outputs that always do. They cost model calls.

    Attributes:
        activation: Gives the model's last activation, or None if that cannot be seen.
        more_examples: Gives the outputs for some varied inputs.
    """

    activation: Callable[[], Activation | None]
    more_examples: Callable[[], Floats]


def choose_readout(
    examples: Floats,
    target: Target = None,
    output: str | None = None,
    returns: Returns | None = None,
    classes: Sequence[Label] | None = None,
    floor: float = MAX_FLOOR,
    is_table: bool = False,
    decide: Callable[[], int] | None = None,
    evidence: Evidence | None = None,
) -> Readout:
    """Fix the target and the scale once, for all masks.

    Args:
        examples: The outputs for the input, and then for some others.
        target: By default the predicted class. Of several values that are known to be no classes, none is chosen.
        output: The scale; by default the one on which such a model adds up.
        returns: What the outputs are; by default what the examples suggest.
        classes: The outputs' labels; by default their indices.
        floor: A bound on what a probability of exactly 0 counts as.
        is_table: Models for tables are often no classifiers, so their outputs are not presumed to be logits. Their
            rows are read side by side, so the default of two classes is always the second.
        decide: Gives the index of the predicted class, where that need not be the one with the largest output.
        evidence: Asked only if several outputs lie between 0 and 1, and do not sum to 1.
    """
    request = Request(examples, target, output, returns, classes, floor, decide)
    if returns is None:
        # On a table, a target may as well name a plain output.
        is_about_classes = classes is not None or (target is not None and not is_table)
        returns = _infer_returns(examples, output, is_about_classes, is_table, evidence)
    check_choice("kind of return", returns, SCALES)
    examples = with_both_classes(examples, returns)
    width = examples.shape[1]
    scales = SCALES[returns]
    scale = _default_scale(returns, width) if output is None else output
    if scale not in scales:
        raise ValueError(f"A model that returns {returns} has no output {scale!r}. Choose from {format_names(scales)}.")
    labels = tuple(range(width)) if classes is None else as_labels(classes)
    if len(labels) != width:
        raise ValueError(f"The model returns {width} columns, but there are {len(labels)} classes.")
    if returns == "values" and width == 1:
        return Readout(returns, scale) if target in (None, 0) else Readout(returns, scale).with_target(target)

    are_probabilities = returns in ("probabilities", "votes")
    are_log_probabilities = returns == "logits" and examples.max() <= 0 and _sums_to_one(np.exp(examples))
    readout = Readout(
        returns,
        scale,
        labels,
        column=None,
        floors=floors_of(examples, floor) if are_probabilities and scale != "probability" else (),
        centred=are_probabilities or are_log_probabilities,
        as_classifier=output in (None, "probability") and "probability" in scales,
        request=request,
        has_own_rule=decide is not None,
    )
    if target is None and returns == "values" and request.returns is not None:
        return readout
    if target is None and is_table and width == 2 and returns != "labels":
        return readout.with_columns(1)
    if target is None or (isinstance(target, str) and target == PREDICTED and target not in labels):
        if decide is None:
            return readout.with_columns(int(examples[0].argmax()))
        decided = decide()
        return replace(readout, decided=decided).with_columns(decided)
    return readout.with_target(target)


def _sums_to_one(probabilities: Floats, tolerance: float = _SUM_TOLERANCE) -> bool:
    return bool(np.abs(probabilities.sum(1) - 1).max() <= tolerance)


def lie_in_unit_range(outputs: Floats) -> bool:
    return bool(outputs.min() >= 0 and outputs.max() <= 1)


def _are_separate_shares(examples: Floats, evidence: Evidence) -> bool:
    """Whether outputs between 0 and 1 are bound to lie there, each on its own, as sigmoids are."""
    if _sums_to_one(examples, _EXACT_SUM_TOLERANCE):
        return False
    activation = evidence.activation()
    if _sums_to_one(examples):
        return activation == "sigmoid"
    return lie_in_unit_range(evidence.more_examples()) if activation is None else activation != "linear"


def _infer_returns(
    examples: Floats, output: str | None, is_about_classes: bool, is_table: bool, evidence: Evidence | None
) -> Returns:
    """What the outputs of a function or a module are. They are plain values unless they, or the user, say more."""
    is_single = examples.shape[1] == 1
    are_shares = lie_in_unit_range(examples)
    asks_for_probability = output in ("log-odds", "probability")
    if is_single and not (is_about_classes or asks_for_probability):
        return "values"
    are_separate = are_shares and not is_single and evidence is not None and _are_separate_shares(examples, evidence)
    if are_shares and not are_separate and (is_single or _sums_to_one(examples)):
        both = with_both_classes(examples, "probabilities")
        return "votes" if both.min() == 0 and both[both > 0].min() > _SMALLEST_VOTE else "probabilities"
    if not is_table and not are_separate:
        return "logits"
    if are_shares and asks_for_probability:
        raise ValueError(
            f"The model's {examples.shape[1]} outputs lie between 0 and 1 but do not sum to 1, so they are neither "
            "class probabilities nor likely to be logits. Leave out output= to explain one as it is, or pass returns=."
        )
    return "logits" if (is_about_classes or asks_for_probability) and not are_shares else "values"


def _default_scale(returns: Returns, n_classes: int) -> str:
    """Among three or more classes, log-odds bend wherever the strongest rival changes. A margin does not."""
    if returns in ("logits", "probabilities") and n_classes > 2:
        return "margin"
    return SCALES[returns][0]


def floors_of(probabilities: Floats, limit: float) -> tuple[float, ...]:
    """For each class, a stand-in for 0 that lies just below what its column can show."""
    floors = []
    for column in probabilities.T:
        smallest = float(column[column > 0].min(initial=1))
        floor = min(limit, MAX_FLOOR, smallest / 2)
        # A column that was computed as 1 − p comes in steps of half the machine epsilon, down to 0.
        for precision in np.float64, np.float32:
            steps = column / (np.finfo(precision).eps / 2)
            if smallest < MAX_FLOOR and (steps == steps.round()).all():
                floor = min(limit, float(np.finfo(precision).eps) / 4)
        floors.append(floor)
    return tuple(floors)
