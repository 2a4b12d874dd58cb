"""Choosing how to call a classifier: for logits if they give its own probabilities, and else for what it returns."""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np

from interplay._utils.types import Label, Model, ModelInput, ModelOutput
from interplay.backends.predictor import Calls, Predict, Predictor, as_matrix, clipped_logits
from interplay.backends.wrappers import derives_from, is_overridden, layers, library
from interplay.core.readout import Returns, as_probabilities, with_both_classes
from interplay.core.readout_choice import MAX_FLOOR, PREDICTED
from interplay.core.subsets import Floats

# A classifier with one of these in the name of its class, or of a base class, gives probabilities that are averages.
_AVERAGING_NAMES = ("Forest", "ExtraTree", "DecisionTree", "Bagging", "Neighbors", "Voting", "Dummy")
# Margins are logits if the probabilities that they imply are this close to the model's.
_PROBABILITY_TOLERANCE = 1e-5
# Rounding may take a row of probabilities this far from a sum of 1.
_SUM_TOLERANCE = 1e-3
# On a logarithmic scale, a class for which no member of an ensemble votes counts as having this many votes.
_PSEUDO_VOTES = 0.5
_SMALLEST_PROBABILITY = float(np.finfo(float).eps) / 4


def classifier_predictor(
    model: Model, calls: Calls, sample: ModelInput, output: str | None, method: str | None, is_multilabel: bool
) -> Predictor:
    """Logits come first, then margins, and probabilities last.

    Args:
        model: The final estimator.
        calls: What it offers.
        sample: Rows on which the calls are compared.
        output: The scale that the user asked for, if any.
        method: The method that the user passed in the model's place, if any.
        is_multilabel: Whether `predict` returns several columns.
    """
    if calls.probabilities is None:
        return _margins_predictor(model, calls, is_multilabel)
    call = calls.probabilities
    returned = call(sample)
    if isinstance(returned, list) and np.ndim(returned[0]) == 2:  # A matrix for each of several outputs.
        call = partial(_second_classes, call)
        returned = _second_classes_of(model, returned)
        is_multilabel = True
    probabilities = as_matrix(returned)
    are_shares = not ((probabilities < -_SUM_TOLERANCE) | (probabilities > 1 + _SUM_TOLERANCE)).any()
    wants_margins = output == "margin" or (output is None and method == "decision_function")
    may_stand_in = not is_overridden(model, "predict_proba") and not _averages(model)

    if calls.margins is not None and (may_stand_in or wants_margins):
        margins = as_matrix(calls.margins(sample))
        kind = _kind_of_logits(margins, probabilities, is_multilabel)
        if kind is not None and (may_stand_in or method == "decision_function"):
            return Predictor(calls.margins, "margins", kind, _names(calls.classes, probabilities))
        is_default = output is None and method not in ("predict_proba", "predict_log_proba")
        if method == "decision_function" and wants_margins:
            return _margins_predictor(model, calls, is_multilabel)
        if (wants_margins or is_default) and not is_overridden(model, "predict_proba"):
            return _margins_predictor(model, calls, is_multilabel)
    if not are_shares:
        return Predictor(call, "probabilities", "values", _names(calls.classes, probabilities), target=PREDICTED)
    return _probabilities_predictor(model, call, calls.classes, probabilities, output, is_multilabel)


def _kind_of_logits(margins: Floats, probabilities: Floats, is_multilabel: bool) -> Returns | None:
    """Whether a softmax of the margins gives the probabilities ("logits"), or a sigmoid of each ("labels")."""
    if not ((probabilities > 0) & (probabilities < 1)).any():  # Any steep function would fit these.
        return None
    kinds: tuple[Returns, ...] = ("labels",) if is_multilabel else ("logits", "labels")
    for kind in kinds:
        implied = as_probabilities(margins, kind)
        expected = with_both_classes(probabilities, "probabilities") if kind == "logits" else probabilities
        if implied.shape == expected.shape and np.allclose(implied, expected, 0, _PROBABILITY_TOLERANCE, True):
            return kind
    return None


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
    model: Model,
    call: Predict,
    classes: Sequence[Label] | None,
    probabilities: Floats,
    output: str | None,
    is_multilabel: bool,
) -> Predictor:
    names = _names(classes, probabilities)
    averages = _averages(model)
    n_voters = max(len(getattr(model, "estimators_", ())), 1) if averages else 1
    floor = _PSEUDO_VOTES / n_voters
    are_rivals = probabilities.shape[1] == 1 or not (np.abs(probabilities.sum(1) - 1) > _SUM_TOLERANCE).any()
    if are_rivals and not is_multilabel:
        # An unknown library's probabilities are told from votes as a function's are.
        returns: Returns | None = "votes" if averages else "probabilities"
        return Predictor(
            call, "probabilities", returns if library(model) or names is None else None, names, floor=floor
        )
    takes_logarithm = output in ("log-odds", "margin")
    floor = min(floor, MAX_FLOOR) if averages and takes_logarithm else _SMALLEST_PROBABILITY
    logits = partial(clipped_logits, call, floor)
    return Predictor(logits, f"logits down to {floor}", "labels", names, scale="probability" if averages else None)


def _names(classes: Sequence[Label] | None, probabilities: Floats) -> Sequence[Label] | None:
    """With several labels, `classes_` may be the values that each takes, and not the names of the columns."""
    if classes is None or isinstance(classes[0], np.ndarray) or len(classes) != max(probabilities.shape[1], 2):
        return None
    return classes


def _second_classes(predict: Predict, rows: ModelInput) -> Floats:
    return np.stack([part[:, 1] for part in predict(rows)], axis=1)


def _second_classes_of(model: Model, parts: list[Floats]) -> Floats:
    if any(np.shape(part)[1] != 2 for part in parts):
        raise ValueError(
            f"{type(model).__name__} has several outputs, and not all have two classes. Pass a function that returns "
            "the probabilities of one, such as lambda rows: model.predict_proba(rows)[0]."
        )
    return np.stack([part[:, 1] for part in parts], axis=1)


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
