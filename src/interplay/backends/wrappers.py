"""Which library a model comes from, and the estimator inside a wrapper. No library is imported to look at one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from interplay._utils.types import Model, ModelInput

# A booster's wrapper for scikit-learn counts as the booster's.
_LIBRARIES = ("xgboost", "lightgbm", "catboost", "statsmodels", "sklearn")
# The methods of these packages keep to their documented links. imbalanced-learn has a pipeline of its own.
_TRUSTED_PACKAGES = (*_LIBRARIES, "imblearn")
# The methods that a user may pass in place of their estimator.
PREDICTION_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class _Step(NamedTuple):
    """A function as a step of a pipeline."""

    transform: Callable[[ModelInput], ModelInput]


def library(model: Model) -> str | None:
    """Which of "xgboost", "lightgbm", "catboost", "statsmodels" and "sklearn" the model's class derives from."""
    packages = {_package(base) for base in type(model).__mro__}
    return next((name for name in _LIBRARIES if name in packages), None)


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def derives_from(model: Model, *names: str) -> bool:
    """Whether the model's class, or a base of it, has one of these names."""
    return any(base.__name__ in names for base in type(model).__mro__)


def is_overridden(model: Model, *methods: str) -> bool:
    """Whether any of these methods is the user's own, or a third party's.

    Such a method may depart from the library's on rare rows only, which no sample would show. So no other call is
    ever put in its place.
    """
    for method in methods:
        owner = next((base for base in type(model).__mro__ if method in vars(base)), None)
        if method in getattr(model, "__dict__", ()) or (owner is not None and _package(owner) not in _TRUSTED_PACKAGES):
            return True
    return False


def is_own_code(model: Model) -> bool:
    """Whether this is a function or a class of the user's or a third party's, or a step that calls such a function."""
    if derives_from(model, "FunctionTransformer"):
        return model.func is not None
    return _package(type(model)) not in _TRUSTED_PACKAGES


def method_name(model: Model) -> str | None:
    """The name of an estimator's prediction method that was passed in the estimator's place."""
    name = getattr(model, "__name__", None)
    return name if name in PREDICTION_METHODS and library(getattr(model, "__self__", None)) else None


def owner(model: Model) -> Model:
    """The estimator behind `model.predict_proba` and the like, or else the model itself."""
    return model.__self__ if method_name(model) else model


def unwrap(model: Model) -> Model:
    """The estimator behind one of its methods, a parameter search or a `FrozenEstimator`."""
    model = owner(model)
    while derives_from(model, "BaseSearchCV", "FrozenEstimator") and not is_overridden(model, *PREDICTION_METHODS):
        _, inner = _look_inside(model)
        if inner is None:
            break
        model = inner
    return model


def split_pipeline(model: Model) -> tuple[list[Model], Model]:
    """The fitted steps before the final estimator, and that estimator, through all wrappers that only pass rows on."""
    steps = []
    model = owner(model)
    while not is_overridden(model, *PREDICTION_METHODS):
        own_steps, inner = _look_inside(model)
        if inner is None:
            break
        steps += own_steps
        model = inner
    return steps, model


def layers(model: Model) -> Iterator[Model]:
    """The model, the estimator that it wraps, and so on inward, whatever their methods do."""
    while model is not None:
        yield model
        _, model = _look_inside(model)


def _look_inside(model: Model) -> tuple[list[Model], Model | None]:
    """The steps that a wrapper applies, and the fitted estimator whose outputs it returns as they are."""
    if derives_from(model, "FrozenEstimator"):
        return [], model.estimator
    if library(model) != "sklearn":
        return [], None
    if derives_from(model, "Pipeline"):
        # Resamplers, as in imbalanced-learn's pipelines, act only during fitting.
        return [step for _, step in model.steps[:-1] if hasattr(step, "transform")], model.steps[-1][1]
    if derives_from(model, "BaseThresholdClassifier"):
        return [], getattr(model, "estimator_", model.estimator)
    if derives_from(model, "RFE"):
        return [model], getattr(model, "estimator_", None)
    if derives_from(model, "SelfTrainingClassifier"):
        return [_Step(_without_names)], getattr(model, "estimator_", None)
    return [], getattr(model, "best_estimator_", None)


def _without_names(rows: ModelInput) -> ModelInput:
    return np.asarray(rows) if hasattr(rows, "columns") else rows


def apply_steps(steps: list[Model], rows: ModelInput) -> ModelInput:
    """Transform rows by each of a pipeline's steps in turn."""
    for step in steps:
        rows = step.transform(rows)
    return rows
