"""How to call a model for tables: an estimator or pipeline, a booster, a network or a function.

A link function, such as the sigmoid, would make an additive model look full of interactions. So `make_predictor` picks
the call that gives a model's outputs on the scale on which it adds up: margins or logits where it has them, and
probabilities where it averages them, as a forest does. The model's own `predict` or `predict_proba` is the reference. A
call that does not reproduce it on a sample gives way to it.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from interplay._utils.types import Model, ModelInput, ModelOutput
from interplay.backends import boosters, classifiers, graphs, regressors, statsmodels
from interplay.backends.clusterers import clusterer_predictor, is_clusterer
from interplay.backends.column_names import feature_names
from interplay.backends.modules import as_module, module_call
from interplay.backends.predictor import Calls, DecisionRule, Predictor, as_matrix
from interplay.backends.wrappers import (
    apply_steps,
    derives_from,
    is_overridden,
    layers,
    library,
    method_name,
    owner,
    split_pipeline,
    unwrap,
)
from interplay.core.readout import with_both_classes

__all__ = [
    "Predictor",
    "apply_steps",
    "feature_names",
    "library",
    "make_predictor",
    "own_predictor",
    "split_pipeline",
    "unwrap",
]

# These predict by a rule of their own, which may differ from the largest output on too few rows for a sample to show.
_OWN_DECISION_RULES = ("BaseThresholdClassifier", "NearestCentroid")
# A wrapper and its parts give the same outputs, but for the order in which threads add up.
_WRAPPER_TOLERANCE = 1e-6


def own_predictor(model: Model, sample: ModelInput) -> Predictor:
    """The model's own public call, whose outputs `score=` receives.

    It is the very method if the user passed one. Otherwise it is `predict_proba`, `decision_function` or `predict`,
    whichever the model has first.
    """
    graph = graphs.as_graph(model)
    if graph is not None:
        return Predictor(graphs.own_call(graph), "own")
    module = as_module(model)
    if module is not None:
        call = module_call(module, sample)
        return Predictor(call, "own" if call.dtype.is_floating_point else f"own on {call.dtype}")
    if method_name(model) in (None, "predict"):
        estimator = owner(model)
        if library(estimator) == "statsmodels":
            return Predictor(partial(statsmodels.predict, estimator), "own")
        if library(estimator) == "xgboost" and boosters.booster_of(estimator) is estimator:
            return Predictor(partial(boosters.predict_with_dmatrix, estimator), "own")
    for name in "predict_proba", "decision_function", "predict":
        if hasattr(model, name):
            return Predictor(getattr(model, name), f"own {name}")
    if callable(model):
        return Predictor(model, f"own {method_name(model)}" if method_name(model) else "own")
    if library(model):
        raise TypeError(
            f"{type(model).__name__} has no predict, predict_proba or decision_function for new rows. Pass the method "
            "or the function that you want to explain."
        )
    raise TypeError(f"The model must be an estimator, a PyTorch module or a function, not {type(model).__name__}.")


def make_predictor(model: Model, sample: ModelInput, output: str | None) -> Predictor:
    """Choose how to call a model.

    Args:
        model: Any model for tables, or a pipeline for texts.
        sample: Some of its inputs, with the one to explain and masked ones among them. An estimator is tried on them.
        output: The scale that the user asked for, if any.
    """
    graph = graphs.as_graph(model)
    if graph is not None:
        return graphs.graph_predictor(graph, sample)
    outer = owner(model)
    steps, final = split_pipeline(outer)
    if as_module(model) is not None or not _is_estimator(final):
        return own_predictor(model, sample)

    prepared = apply_steps(steps, sample)
    if final is not outer and not _passes_outputs_on(outer, sample, final, prepared):
        steps, final, prepared = [], outer, sample
    if is_clusterer(final):
        chosen = clusterer_predictor(final, prepared, output)
    elif hasattr(final, "predict_log_partial_hazard"):  # A Cox model adds up in the logarithm of its hazard.
        chosen = Predictor(final.predict_log_partial_hazard, "margins", "values", scale="margin")
    elif _is_outlier_detector(final):
        chosen = Predictor(final.decision_function, "margins", "values", scale="margin")
    else:
        calls = _calls(final, prepared, output)
        if calls.is_classifier:
            chosen = _with_own_decisions(model, sample, final, calls, prepared, output)
        else:
            chosen = regressors.regressor_predictor(final, calls, prepared, output)
            if library(final) == "statsmodels" and statsmodels.is_linear_predictor(final) and output != "prediction":
                chosen = replace(chosen, call="margins", scale="margin")
    return replace(chosen, prepare=partial(apply_steps, steps)) if steps else chosen


def _is_estimator(model: Model) -> bool:
    has_method = any(hasattr(model, name) for name in ("predict", "predict_proba", "decision_function"))
    return has_method or is_clusterer(model)


def _is_outlier_detector(model: Model) -> bool:
    return library(model) == "sklearn" and hasattr(model, "decision_function") and not hasattr(model, "classes_")


def _passes_outputs_on(outer: Model, sample: ModelInput, final: Model, prepared: ModelInput) -> bool:
    """Whether a wrapper's own answer is that of its final estimator after its steps."""
    for name in "predict_proba", "decision_function", "predict":
        if hasattr(outer, name) and hasattr(final, name):
            expected = _as_array(getattr(outer, name)(sample))
            found = _as_array(getattr(final, name)(prepared))
            if expected.shape != found.shape or expected.dtype.kind != "f":
                return np.array_equal(expected, found)
            return np.allclose(found, expected, _WRAPPER_TOLERANCE, equal_nan=True)
    return True


def _as_array(outputs: ModelOutput) -> np.ndarray:
    """A classifier with several outputs returns a list of matrices."""
    return np.hstack(outputs) if isinstance(outputs, list) else np.asarray(outputs)


def _calls(model: Model, sample: ModelInput, output: str | None) -> Calls:
    name = library(model)
    if name == "xgboost":
        return boosters.xgboost_calls(model)
    if name == "lightgbm":
        return boosters.lightgbm_calls(model)
    if name == "catboost":
        return boosters.catboost_calls(model)
    if name == "statsmodels":
        return statsmodels.statsmodels_calls(model, sample, output)
    predict = getattr(model, "predict", None)
    classes = getattr(model, "classes_", None)
    if classes is not None and not len(classes):
        classes = None
    has_scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    if classes is None and not has_scores and not derives_from(model, "ClassifierMixin"):
        return Calls(predict, margins=regressors.sklearn_margins(model, output))
    probabilities = getattr(model, "predict_proba", None)
    return Calls(predict, probabilities, classifiers.sklearn_margins(model), classes, is_classifier=True)


def _with_own_decisions(
    model: Model, sample: ModelInput, final: Model, calls: Calls, prepared: ModelInput, output: str | None
) -> Predictor:
    """A classifier's predictor. It asks `predict` for a row's class unless that is the one with the largest output."""
    outer = owner(model)
    # The `predict` of an unknown library's model need not give labels.
    gives_labels = calls.predict is not None and calls.classes is not None and hasattr(outer, "predict")
    labels = np.asarray(outer.predict(sample)) if gives_labels else np.zeros(0)
    is_multilabel = labels.ndim > 1 and labels.shape[1] > 1 and library(final) is not None
    returned = None if calls.probabilities is None else calls.probabilities(prepared)
    chosen = classifiers.classifier_predictor(
        final, calls, prepared, returned, output, method_name(model), is_multilabel
    )
    if not gives_labels or is_multilabel or chosen.classes is None or not set(labels.flat) <= set(chosen.classes):
        return chosen
    has_own_rule = any(
        derives_from(layer, *_OWN_DECISION_RULES) or is_overridden(layer, "predict") for layer in layers(outer)
    )
    if not has_own_rule and chosen.returns == "margins" and derives_from(final, "LinearClassifierMixin"):
        return chosen  # Its `predict` is the largest margin by definition.
    if not has_own_rule and returned is not None and chosen.returns != "margins":
        probabilities = with_both_classes(as_matrix(returned), "probabilities")
        if np.array_equal(np.asarray(chosen.classes)[probabilities.argmax(1)], labels.ravel()):
            return chosen
    return replace(chosen, decide=DecisionRule(outer.predict, chosen.classes))
