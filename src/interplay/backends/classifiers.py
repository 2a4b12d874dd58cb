"""Choosing how to call a classifier: for logits if they give its own probabilities, and else for what it returns."""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np

from interplay._utils.types import Label, Model, ModelInput, ModelOutput
from interplay.backends.predictor import (
    SMALLEST_PROBABILITY,
    Calls,
    Predict,
    Predictor,
    are_shares,
    as_matrix,
    clipped_logits,
    give_probabilities,
    sum_to_one,
)
from interplay.backends.wrappers import derives_from, is_overridden, layers, library
from interplay.core.readout import Returns, with_both_classes
from interplay.core.readout_choice import MAX_FLOOR, PREDICTED
from interplay.core.subsets import Floats

# A classifier with one of these in the name of its class, or of a base class, gives probabilities that are averages.
_AVERAGING_NAMES = ("Forest", "ExtraTree", "DecisionTree", "Bagging", "Neighbors", "Voting", "Dummy")
# On a logarithmic scale, a class for which no member of an ensemble votes counts as having this many votes.
_PSEUDO_VOTES = 0.5


def classifier_predictor(
    model: Model,
    calls: Calls,
    sample: ModelInput,
    returned: ModelOutput,
    output: str | None,
    method: str | None,
    is_multilabel: bool,
) -> Predictor:
    """Logits come first, then margins, and probabilities last.

    Args:
        model: The final estimator.
        calls: What it offers.
        sample: Rows on which the calls are compared.
        returned: What `calls.probabilities` returns for them.
        output: The scale that the user asked for, if any.
        method: The method that the user passed in the model's place, if any.
        is_multilabel: Whether `predict` returns several columns.
    """
    if calls.probabilities is None:
        return _margins_predictor(model, calls, is_multilabel)
    call = calls.probabilities
    if isinstance(returned, list) and np.ndim(returned[0]) == 2:  # A matrix for each of several outputs.
        _require_two_classes_each(model, returned)
        call = partial(_second_classes, call)
        returned = call(sample)
        is_multilabel = True
    probabilities = as_matrix(returned)
    names = _names(calls.classes, probabilities)

    passed_margins = method == "decision_function" and output in (None, "margin")
    is_from_library = not is_overridden(model, "predict_proba")
    margins_may_stand_in = is_from_library and (output == "margin" or not _averages(model))
    if calls.margins is not None and (passed_margins or margins_may_stand_in):
        kind = _kind_of_logits(as_matrix(calls.margins(sample)), probabilities, is_multilabel)
        if kind is not None:
            return Predictor(calls.margins, "margins", kind, names)
        if has_half_logits(model) and not passed_margins:
            logits = partial(_doubled, calls.margins)
            if _kind_of_logits(logits(sample), probabilities, is_multilabel) == "logits":
                return Predictor(logits, "doubled margins", "logits", names)
        # Margins that are no logits are still the model's own scores, and add up better than its probabilities.
        passed_probabilities = method in ("predict_proba", "predict_log_proba")
        if output == "margin" or (output is None and not passed_probabilities):
            return _margins_predictor(model, calls, is_multilabel)
    if not are_shares(probabilities):
        return Predictor(call, "probabilities", "values", names, target=PREDICTED)
    are_rivals = not is_multilabel and (probabilities.shape[1] == 1 or sum_to_one(probabilities))
    return _probabilities_predictor(model, call, names, output, are_rivals)


def _kind_of_logits(margins: Floats, probabilities: Floats, is_multilabel: bool) -> Returns | None:
    """Whether a softmax of the margins gives the probabilities ("logits"), or a sigmoid of each ("labels")."""
    if not ((probabilities > 0) & (probabilities < 1)).any():  # Any steep function would fit these.
        return None
    if not is_multilabel and give_probabilities(margins, "logits", with_both_classes(probabilities, "probabilities")):
        return "logits"
    return "labels" if give_probabilities(margins, "labels", probabilities) else None


def has_half_logits(model: Model) -> bool:
    """Under the exponential loss, p = sigmoid(2 × margin)."""
    return derives_from(model, "GradientBoostingClassifier") and model.loss == "exponential"


def _doubled(predict: Predict, rows: ModelInput) -> Floats:
    return 2 * as_matrix(predict(rows))


def _margins_predictor(model: Model, calls: Calls, is_multilabel: bool) -> Predictor:
    if calls.margins is None:
        raise ValueError(
            f"{type(model).__name__} gives only labels, which cannot be averaged. It needs predict_proba or "
            "decision_function. Or explain how often it gives one label, as in score=lambda labels: labels == 1."
        )
    if is_multilabel:
        return Predictor(calls.margins, "margins", "values", scale="margin", target=PREDICTED)
    return Predictor(calls.margins, "margins", "logits" if calls.has_logits else "margins", calls.classes)


def _probabilities_predictor(
    model: Model, call: Predict, names: Sequence[Label] | None, output: str | None, are_rivals: bool
) -> Predictor:
    averages = _averages(model)
    n_voters = max(len(getattr(model, "estimators_", ())), 1)
    floor = _PSEUDO_VOTES / n_voters
    if are_rivals:
        returns: Returns | None = "votes" if averages else "probabilities"
        if library(model) is None and names is not None and not averages:
            returns = None  # They are told from votes as a function's are.
        return Predictor(call, "probabilities", returns, names, floor=floor)
    # Independent labels are read from logits. A sigmoid gives their probabilities back.
    counts_votes = averages and output in ("log-odds", "margin")
    floor = min(floor, MAX_FLOOR) if counts_votes else SMALLEST_PROBABILITY
    logits = partial(clipped_logits, call, floor)
    return Predictor(logits, f"logits down to {floor}", "labels", names, scale="probability" if averages else None)


def _names(classes: Sequence[Label] | None, probabilities: Floats) -> Sequence[Label] | None:
    """With several labels, `classes_` may be the values that each takes, and not the names of the columns."""
    if classes is None or isinstance(classes[0], np.ndarray) or len(classes) != max(probabilities.shape[1], 2):
        return None
    return classes


def _second_classes(predict: Predict, rows: ModelInput) -> Floats:
    return np.stack([part[:, 1] for part in predict(rows)], axis=1)


def _require_two_classes_each(model: Model, parts: list[Floats]) -> None:
    if any(np.shape(part)[1] != 2 for part in parts):
        raise ValueError(
            f"{type(model).__name__} has several outputs, and not all have two classes. Pass a function that returns "
            "the probabilities of one, such as lambda rows: model.predict_proba(rows)[0]."
        )


def _averages(model: Model) -> bool:
    """Whether the probabilities are a mean of votes. A wrapper's are if those of the members that give them are."""
    *_, model = layers(model)
    if any(name in base.__name__ for name in _AVERAGING_NAMES for base in type(model).__mro__):
        return True
    if derives_from(model, "StackingClassifier"):
        return _averages(model.final_estimator_)
    if derives_from(model, "OneVsRestClassifier", "MultiOutputClassifier", "ClassifierChain"):
        return any(map(_averages, model.estimators_))
    return False


def sklearn_margins(model: Model) -> Predict | None:
    """The call that gives a classifier's scores before they become probabilities, if it has one."""
    if hasattr(model, "decision_function"):
        return _with_one_column_per_class(model).decision_function
    if derives_from(model, "MLPClassifier") and not is_overridden(model, "predict_proba"):
        return _mlp_logits(model)
    if hasattr(model, "predict_joint_log_proba"):  # Naive Bayes adds up in logarithms, where it never saturates.
        return model.predict_log_proba
    return None


def _mlp_logits(model: Model) -> Predict:
    """An MLP has no decision function, and its probabilities saturate. A copy with no last activation gives logits."""
    without_activation = copy.copy(model)
    without_activation.out_activation_ = "identity"
    # For two classes, `predict_proba` puts 1 − z before the one logit z.
    return partial(_last_columns, without_activation.predict_proba, model.n_outputs_)


def _last_columns(predict: Predict, count: int, rows: ModelInput) -> ModelOutput:
    return predict(rows)[:, -count:]


def _with_one_column_per_class(model: Model) -> Model:
    """The model, or a copy of an SVM whose decision function has a column for each pair of classes."""
    if getattr(model, "decision_function_shape", None) == "ovo" and len(model.classes_) > 2:
        model = copy.copy(model)
        model.decision_function_shape = "ovr"
    return model
