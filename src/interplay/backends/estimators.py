"""How to call a model for tables: a scikit-learn estimator or pipeline, a booster, a PyTorch module or a function.

A link function, such as the sigmoid, would make an additive model look full of interactions. So `predictor` picks the
call that gives a model's outputs on the scale on which it adds up: margins or logits where it has them, and
probabilities where it averages them, as a forest does. Models are recognised by their attributes and class names, so
no library is imported to look at one.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias, cast

import numpy as np

from interplay._utils.types import Label, Model, ModelInput, ModelOutput
from interplay.backends.boosters import booster_of, lightgbm_calls, xgboost_calls
from interplay.backends.torch import evaluating, is_module, is_tensor, placement
from interplay.core.outputs import as_outputs
from interplay.core.readout import Returns, as_probabilities

_Predict: TypeAlias = Callable[[ModelInput], ModelOutput]

# The methods that a user may pass in place of their estimator.
_PREDICTION_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")
# A classifier with one of these in the name of its class, or of a base class, gives probabilities that are averages.
_AVERAGING_NAMES = ("Forest", "ExtraTree", "DecisionTree", "Bagging", "Neighbors", "Voting", "Dummy")
# The class that these predict need not be the one with the largest output.
_NON_ARGMAX_CLASSIFIERS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV", "NearestCentroid")
# A booster whose objective starts with one of these is a classifier.
_CLASSIFICATION_OBJECTIVES = ("binary", "multi", "reg:logistic", "cross_entropy")
# A booster whose objective contains one of these predicts the exponential of its margin.
_LOG_LINK_OBJECTIVES = ("poisson", "gamma", "tweedie", "survival")

# A decision function gives logits if the probabilities that they imply are this close to the model's.
_PROBABILITY_TOLERANCE = 1e-5
# On a logarithmic scale, a class for which no member of an ensemble votes counts as having this many votes.
_PSEUDO_VOTES = 0.5

_SEVERAL_OUTPUTS_MESSAGE = "The model has several outputs. Pass a function that returns the probabilities of one."


@dataclass(frozen=True)
class Predictor:
    """A model as a function from rows to outputs, and what is known of those outputs.

    Its functions are bound methods and partials, never closures, so that it can be pickled.

    Attributes:
        final: The call to the final estimator.
        returns: The kind of outputs, or None where that has to be guessed from their values.
        classes: A classifier's labels.
        margin: Whether the outputs are explained as a margin by default, as are values before a link function.
        floor: An upper limit on what stands in for a probability of 0 before a logarithm is taken.
        prepare: A pipeline's steps before the final estimator.
        decide: The index of a row's predicted class, where that need not be the one with the largest output.
    """

    final: _Predict
    returns: Returns | None = None
    classes: Sequence[Label] | None = None
    margin: bool = False
    floor: float = 1.0
    prepare: Callable[[ModelInput], ModelInput] | None = None
    decide: Callable[[ModelInput], int] | None = None

    def __call__(self, rows: ModelInput) -> ModelOutput:
        if self.prepare is not None:
            rows = self.prepare(rows)
        return self.final(rows)


def library(model: Model) -> str | None:
    """Which of "xgboost", "lightgbm" and "sklearn" the model's class derives from. A booster's wrapper counts as it."""
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    return next((name for name in ("xgboost", "lightgbm", "sklearn") if name in packages), None)


def unwrap(model: Model) -> Model:
    """The estimator behind `model.predict_proba` and the like, or behind a parameter search."""
    if getattr(model, "__name__", None) in _PREDICTION_METHODS and library(getattr(model, "__self__", None)):
        model = model.__self__
    return getattr(model, "best_estimator_", model)


def feature_names(model: Model, present: Iterable[Label] = ()) -> list[str] | None:
    """The columns that the model was fitted on, or None if it does not know them.

    A model keeps its names as text. Any that matches a column `present` in the user's table is returned as that one.
    """
    if library(model) == "lightgbm":
        names = booster_of(model).feature_name()
        columns = {str(column).replace(" ", "_"): column for column in present}  # LightGBM allows no spaces.
    else:
        is_xgboost_booster = library(model) == "xgboost" and booster_of(model) is model
        names = getattr(model, "feature_names" if is_xgboost_booster else "feature_names_in_", None)
        columns = {str(column): column for column in present}
    # LightGBM makes up the names Column_0, Column_1 and so on for an array.
    if names is None or list(names)[:1] == ["Column_0"]:
        return None
    return cast(list[str], [columns.get(name, name) for name in names])


def split_pipeline(model: Model) -> tuple[list[Model], Model]:
    """The fitted steps before the final estimator, and that estimator. A model that is no pipeline has no steps."""
    steps = []
    while library(model) == "sklearn" and hasattr(model, "steps"):
        # Resamplers, as in imbalanced-learn's pipelines, act only during fitting.
        steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
        _, last_step = model.steps[-1]
        model = unwrap(last_step)
    return steps, model


def apply_steps(steps: list[Model], rows: ModelInput) -> ModelInput:
    """Transform rows by each of a pipeline's steps in turn."""
    for step in steps:
        rows = step.transform(rows)
    return rows


def make_predictor(model: Model, sample: ModelInput, output: str | None) -> Predictor:
    """Choose how to call a model.

    Args:
        model: Any model for tables.
        sample: Some rows of its input. A classifier is tried on them to see what its methods return.
        output: The scale that the user asked for, if any.
    """
    if is_module(model):
        return Predictor(partial(_run_module, model), "probabilities" if _ends_in_sigmoid(model) else None)

    steps, final = split_pipeline(model)
    if library(final) in ("xgboost", "lightgbm"):
        chosen = _booster_predictor(final, output)
    elif hasattr(final, "predict_proba") or hasattr(final, "decision_function"):
        chosen = _classifier_predictor(final, apply_steps(steps, sample), output)
    elif hasattr(final, "predict_log_partial_hazard"):  # A Cox model adds up in the logarithm of its hazard.
        chosen = Predictor(final.predict_log_partial_hazard, "values", margin=True)
    elif hasattr(final, "predict"):
        chosen = _regressor_predictor(final, output)
    elif callable(final):
        chosen = Predictor(final)
    else:
        raise TypeError(f"The model must be an estimator, a PyTorch module or a function, not {type(model).__name__}.")

    if steps:
        chosen = replace(chosen, prepare=partial(apply_steps, steps))
    if type(final).__name__ in _NON_ARGMAX_CLASSIFIERS:
        chosen = replace(chosen, decide=partial(_predicted_class_index, model))
    return chosen


def _predicted_class_index(model: Model, row: ModelInput) -> int:
    return list(model.classes_).index(model.predict(row)[0])


def _ends_in_sigmoid(module: Model) -> bool:
    # Only a Sequential runs its layers in the order in which it lists them.
    last_layer = list(module.modules())[-1]
    return type(module).__name__ == "Sequential" and type(last_layer).__name__ == "Sigmoid"


def _run_module(module: Model, rows: ModelInput) -> ModelOutput:
    import torch

    if not is_tensor(rows):
        try:
            rows = torch.from_numpy(np.require(rows, requirements=["C_CONTIGUOUS", "WRITEABLE"]))
        except TypeError:
            raise ValueError(
                "A PyTorch module takes only numbers. Pass a function that encodes the other columns."
            ) from None
    with evaluating(module):
        return module(rows.to(**placement(module)))


def _regressor_predictor(model: Model, output: str | None) -> Predictor:
    """For a model that has `predict` alone."""
    if hasattr(model, "classes_"):
        raise ValueError(f"{type(model).__name__} gives only labels. It needs predict_proba or decision_function.")
    # The `predict` of another library's model, such as Keras's, may well return probabilities.
    returns: Returns | None = "values" if library(model) else None
    if output != "prediction" and _has_log_link(model):
        return Predictor(partial(_log_predictions, model.predict), returns, margin=True)
    return Predictor(model.predict, returns)


def _has_log_link(model: Model) -> bool:
    name = type(model).__name__
    if name == "TweedieRegressor":
        return bool(model.link == "log" or (model.link == "auto" and model.power > 0))
    if name in ("PoissonRegressor", "GammaRegressor"):
        return True
    return library(model) == "sklearn" and getattr(model, "loss", None) in ("poisson", "gamma")


def _log_predictions(predict: _Predict, rows: ModelInput) -> ModelOutput:
    return np.log(predict(rows))


def _booster_predictor(model: Model, output: str | None) -> Predictor:
    calls = lightgbm_calls(model) if library(model) == "lightgbm" else xgboost_calls(model)
    classes = getattr(model, "classes_", None)
    if classes is not None or calls.objective.startswith(_CLASSIFICATION_OBJECTIVES):
        is_hinge = calls.objective == "binary:hinge"  # Its margins are not logits.
        if not calls.independent_outputs:
            return Predictor(calls.predict_margins, "margins" if is_hinge else "logits", classes)
        # With several labels, XGBoost's `classes_` are the values of one label, and do not name the outputs.
        output_names = classes if calls.objective == "multiclassova" else None
        return Predictor(calls.predict_margins, "labels", output_names, margin=is_hinge)
    if output != "prediction" and any(name in calls.objective for name in _LOG_LINK_OBJECTIVES):
        return Predictor(calls.predict_margins, "values", margin=True)
    return Predictor(calls.predict, "values")


def _classifier_predictor(model: Model, sample: ModelInput, output: str | None) -> Predictor:
    """For a model that has `predict_proba` or `decision_function`. Logits come first, and probabilities last."""
    classes = getattr(model, "classes_", None)
    if isinstance(classes, list) and classes and isinstance(classes[0], np.ndarray):
        raise ValueError(_SEVERAL_OUTPUTS_MESSAGE)
    is_outlier_detector = classes is None and library(model) is not None and hasattr(model, "decision_function")
    if is_outlier_detector:
        return Predictor(model.decision_function, "values", margin=True)

    is_multilabel = _is_multilabel(model, sample)
    kind_of_logits: Returns = "labels" if is_multilabel else "logits"
    if type(model).__name__ == "MLPClassifier":
        return Predictor(_mlp_logits(model), kind_of_logits, classes)
    if hasattr(model, "predict_joint_log_proba"):  # Naive Bayes adds up in the joint log-probability.
        return Predictor(model.predict_joint_log_proba, "logits", classes)
    if hasattr(model, "decision_function"):
        model = _with_one_column_per_class(model)
        wants_margins = output in (None, "margin")
        if _decision_function_gives_logits(model, sample, kind_of_logits):
            return Predictor(model.decision_function, kind_of_logits, classes)
        if is_multilabel and wants_margins:
            return Predictor(model.decision_function, "labels", classes, margin=True)
        if wants_margins or not hasattr(model, "predict_proba"):
            return Predictor(model.decision_function, "margins", classes)
    if is_multilabel:
        raise ValueError(_SEVERAL_OUTPUTS_MESSAGE)

    averages = any(name in base.__name__ for name in _AVERAGING_NAMES for base in type(model).__mro__)
    n_voters = max(len(getattr(model, "estimators_", ())), 1)
    returns: Returns = "votes" if averages else "probabilities"
    return Predictor(model.predict_proba, returns, classes, floor=_PSEUDO_VOTES / n_voters)


def _is_multilabel(model: Model, sample: ModelInput) -> bool:
    """Whether the classifier may give a row several labels. It then predicts a column for each."""
    if library(model) is None or not hasattr(model, "predict"):
        return False
    shape = np.shape(model.predict(sample))
    return len(shape) > 1 and shape[1] > 1


def _mlp_logits(model: Model) -> _Predict:
    """An MLP has no decision function, and its probabilities saturate. A copy with no last activation gives logits."""
    without_activation = copy.copy(model)
    without_activation.out_activation_ = "identity"
    # For two classes, `predict_proba` puts 1 − z before the one logit z.
    return partial(_last_columns, without_activation.predict_proba, model.n_outputs_)


def _last_columns(predict: _Predict, count: int, rows: ModelInput) -> ModelOutput:
    return predict(rows)[:, -count:]


def _with_one_column_per_class(model: Model) -> Model:
    """The model, or a copy of an SVM whose decision function has a column for each pair of classes."""
    if getattr(model, "decision_function_shape", None) == "ovo" and len(model.classes_) > 2:
        model = copy.copy(model)
        model.decision_function_shape = "ovr"
    return model


def _decision_function_gives_logits(model: Model, sample: ModelInput, kind_of_logits: Returns) -> bool:
    if not hasattr(model, "predict_proba"):
        return False
    decisions = model.decision_function(sample)
    probabilities = model.predict_proba(sample)
    implied = as_probabilities(as_outputs(decisions, len(probabilities)), kind_of_logits)
    return implied.shape == probabilities.shape and np.allclose(implied, probabilities, atol=_PROBABILITY_TOLERANCE)
