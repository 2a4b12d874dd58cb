"""How to call each kind of model for tables so that its outputs are on the scale on which it adds up."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from interplay.backends.boosters import booster_of, of_lightgbm, of_xgboost
from interplay.backends.torch import evaluating, is_torch, placement
from interplay.core.outputs import as_outputs
from interplay.core.readout import Returns, as_probabilities

_AVERAGING = ("Forest", "ExtraTree", "DecisionTree", "Bagging", "Neighbors", "Voting", "Dummy")
_BINARY_OBJECTIVES = ("binary", "multi", "reg:logistic", "cross_entropy")
_OWN_DECISIONS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV", "NearestCentroid")  # not the argmax
_SEVERAL_OUTPUTS = "The model has several outputs. Pass a function that returns the probabilities of one."
_LINKED_OBJECTIVES = ("poisson", "gamma", "tweedie", "survival")
_PREDICTING = ("predict", "predict_proba", "predict_log_proba", "decision_function")


@dataclass(frozen=True)
class Predictor:
    """`final` is called on what `prepare` makes of the rows."""

    final: Callable[[Any], Any]
    returns: Returns | None = None  # None leaves it to be seen from the outputs
    classes: Sequence[Any] | None = None
    margin: bool = False  # the values come before a link function
    floor: float = 1.0
    prepare: Callable[[Any], Any] | None = None
    decide: Callable[[Any], int] | None = (
        None  # the place of a row's predicted class, if not that of the largest output
    )

    def __call__(self, rows: Any) -> Any:
        return self.final(rows if self.prepare is None else self.prepare(rows))


def unwrap(model: Any) -> Any:
    """The estimator behind `model.predict_proba` and the like, or behind a parameter search."""
    if getattr(model, "__name__", None) in _PREDICTING and library(getattr(model, "__self__", None)):
        model = model.__self__
    return getattr(model, "best_estimator_", model)


def library(model: Any) -> str | None:
    modules = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    return next((name for name in ("xgboost", "lightgbm", "sklearn") if name in modules), None)


def feature_names(model: Any, present: Sequence[Any] = ()) -> list[str] | None:
    """The columns that the model was fitted on, where it knows them. `present` are those of the user's table."""
    if library(model) == "lightgbm":
        names = booster_of(model).feature_name()
        spelled = {str(name).replace(" ", "_"): name for name in present}  # as LightGBM keeps them
        return None if names[:1] == ["Column_0"] else [spelled.get(name, name) for name in names]
    names = getattr(
        model,
        "feature_names" if library(model) == "xgboost" and booster_of(model) is model else "feature_names_in_",
        None,
    )
    spelled = {str(name): name for name in present}
    return None if names is None or list(names)[:1] == ["Column_0"] else [spelled.get(name, name) for name in names]


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """The fitted steps before the final estimator, and that estimator."""
    steps = []
    while library(model) == "sklearn" and hasattr(model, "steps"):
        # Resamplers, as in imbalanced-learn's pipelines, act only during fitting.
        steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
        model = unwrap(model.steps[-1][1])
    return steps, model


def through(steps: list[Any], rows: Any) -> Any:
    for step in steps:
        rows = step.transform(rows)
    return rows


def predictor(model: Any, sample: Any, output: str | None) -> Predictor:
    """`sample` is some rows of model input, on which outputs that go by the same name are told apart."""
    if is_torch(model):
        last = list(model.modules())[-1]
        return Predictor(partial(_run_module, model), "probabilities" if _ends_in_sigmoid(model, last) else None)
    steps, final = split_pipeline(model)
    prepare = partial(through, steps) if steps else None
    if library(final) in ("xgboost", "lightgbm"):
        found = _boosted(final, output)
    elif hasattr(final, "predict_proba") or hasattr(final, "decision_function"):
        found = _classifier(final, through(steps, sample), output)
    elif hasattr(final, "predict_log_partial_hazard"):
        found = Predictor(final.predict_log_partial_hazard, "values", margin=True)
    elif hasattr(final, "predict"):
        linked = output != "prediction" and _has_log_link(final)
        found = Predictor(
            partial(_logarithm, final.predict) if linked else final.predict, _regresses(final), margin=linked
        )
    elif callable(final):
        found = Predictor(final)
    else:
        raise TypeError(f"The model must be an estimator, a PyTorch module or a function, not {type(model).__name__}.")
    return replace(
        found, prepare=prepare, decide=partial(_decision, model) if type(final).__name__ in _OWN_DECISIONS else None
    )


def _decision(model: Any, row: Any) -> int:
    return list(model.classes_).index(model.predict(row)[0])


def _ends_in_sigmoid(model: Any, last: Any) -> bool:
    # Only a Sequential runs its parts in the order in which it lists them.
    return type(model).__name__ == "Sequential" and type(last).__name__ == "Sigmoid"


def _run_module(module: Any, rows: Any) -> Any:
    import torch

    try:
        numbers = rows if is_torch(rows, "Tensor") else torch.from_numpy(np.require(rows, None, ["C", "W"]))
    except TypeError:
        raise ValueError(
            "A PyTorch module takes only numbers. Pass a function that encodes the other columns."
        ) from None
    with evaluating(module):
        return module(numbers.to(**placement(module)))


def _regresses(model: Any) -> Returns | None:
    if hasattr(model, "classes_"):
        raise ValueError(f"{type(model).__name__} gives only labels. It needs predict_proba or decision_function.")
    return "values" if library(model) else None


def _has_log_link(model: Any) -> bool:
    name = type(model).__name__
    if name == "TweedieRegressor":
        return bool(model.link == "log" or (model.link == "auto" and model.power > 0))
    linked_loss = getattr(model, "loss", None) in ("poisson", "gamma")
    return name in ("PoissonRegressor", "GammaRegressor") or (linked_loss and library(model) == "sklearn")


def _logarithm(predict: Callable[[Any], Any], rows: Any) -> Any:
    return np.log(predict(rows))


def _boosted(model: Any, output: str | None) -> Predictor:
    objective, independent, plain, raw = (of_lightgbm if library(model) == "lightgbm" else of_xgboost)(model)
    classes = getattr(model, "classes_", None)
    classifies, hinge = classes is not None or objective.startswith(_BINARY_OBJECTIVES), objective == "binary:hinge"
    if classifies and independent:  # XGBoost's `classes_` are then the values of one label
        return Predictor(raw, "labels", classes if objective == "multiclassova" else None, margin=hinge)
    if classifies:
        return Predictor(raw, "margins" if hinge else "logits", classes)
    if output != "prediction" and any(name in objective for name in _LINKED_OBJECTIVES):
        return Predictor(raw, "values", margin=True)
    return Predictor(plain, "values")


def _classifier(model: Any, sample: Any, output: str | None) -> Predictor:
    classes, name = getattr(model, "classes_", None), type(model).__name__
    if isinstance(classes, list) and classes and isinstance(classes[0], np.ndarray):
        raise ValueError(_SEVERAL_OUTPUTS)
    if classes is None and library(model) and hasattr(model, "decision_function"):  # an outlier detector
        return Predictor(model.decision_function, "values", margin=True)
    # A classifier that may give a row several labels predicts a column for each.
    labelled = library(model) is not None and hasattr(model, "predict") and np.shape(model.predict(sample))[1:] > (1,)
    if name == "MLPClassifier":  # it has no decision function, and its probabilities saturate
        linear = copy.copy(model)
        linear.out_activation_ = "identity"
        return Predictor(
            partial(_last_columns, linear.predict_proba, model.n_outputs_), "labels" if labelled else "logits", classes
        )
    if hasattr(model, "predict_joint_log_proba"):  # naive Bayes adds up here
        return Predictor(model.predict_joint_log_proba, "logits", classes)
    if hasattr(model, "decision_function"):
        if getattr(model, "decision_function_shape", None) == "ovo" and len(model.classes_) > 2:
            model = copy.copy(model)
            model.decision_function_shape = "ovr"
        if hasattr(model, "predict_proba") and _are_logits(
            model.decision_function(sample), model.predict_proba(sample), labelled
        ):
            return Predictor(model.decision_function, "labels" if labelled else "logits", classes)
        if labelled and output in (None, "margin"):
            return Predictor(model.decision_function, "labels", classes, margin=True)
        if output in (None, "margin") or not hasattr(model, "predict_proba"):
            return Predictor(model.decision_function, "margins", classes)
    if labelled:
        raise ValueError(_SEVERAL_OUTPUTS)
    averages = any(word in kind.__name__ for word in _AVERAGING for kind in type(model).__mro__)
    floor = 0.5 / max(len(getattr(model, "estimators_", ())), 1)
    return Predictor(model.predict_proba, "votes" if averages else "probabilities", classes, floor=floor)


def _last_columns(predict: Callable[[Any], Any], count: int, rows: Any) -> Any:
    return predict(rows)[:, -count:]


def _are_logits(margins: Any, probabilities: Any, labelled: bool) -> bool:
    logits = as_outputs(margins, len(probabilities))
    implied = as_probabilities(logits, "labels" if labelled else "logits")
    return implied.shape == probabilities.shape and np.allclose(implied, probabilities, atol=1e-5)
