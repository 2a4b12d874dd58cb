"""The calls of XGBoost, LightGBM and CatBoost, through a scikit-learn wrapper or a bare booster.

A margin is the sum of the trees, before the link function turns it into a probability or a rate.
"""

import json
import sys
from functools import partial

from interplay._utils.types import Model, ModelInput, ModelOutput
from interplay.backends.predictor import Calls, Predict
from interplay.backends.wrappers import derives_from, is_overridden, library

# A bare booster whose objective starts with one of these is a classifier. A wrapper's class says whether it is one.
_CLASSIFICATION_OBJECTIVES = ("binary", "multi")
# With these objectives, XGBoost's `predict` gives no probabilities. The margins are logits, except for the hinge.
_LOGIT_OBJECTIVES = ("binary:logitraw", "multi:softmax")
_HINGE_OBJECTIVE = "binary:hinge"
_MODEL_CLASSES = ("Booster", "XGBModel", "LGBMModel", "CatBoost")


def require_model(model: Model) -> None:
    """Refuse an object of a boosting library that is none of its models, such as a data set or a set of folds."""
    if not any(map(_is_boosting, type(model).__mro__)) or derives_from(model, *_MODEL_CLASSES):
        return
    way_out = "Pass a fitted model, or a function from rows to outputs."
    if derives_from(model, "CVBooster"):
        way_out = "Pass one of its .boosters, or a function such as lambda rows: np.mean(model.predict(rows), axis=0)."
    raise TypeError(f"{type(model).__name__} is not one model that can be explained. {way_out}")


def booster_of(model: Model) -> Model:
    """The library's own booster inside a scikit-learn wrapper, or the model itself if it is one."""
    if hasattr(model, "get_booster"):
        return model.get_booster()
    return getattr(model, "booster_", model)


def _library_predict(model: Model) -> Predict:
    """The library's `predict`, with all its options, whatever a subclass has made of it."""
    owner: Model = next(base for base in type(model).__mro__ if "predict" in vars(base) and _is_boosting(base))
    return partial(owner.predict, model)


def _is_boosting(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("xgboost", "lightgbm", "catboost")


def _wrapper_calls(model: Model, margins: Predict) -> Calls:
    if not hasattr(model, "predict_proba"):
        return Calls(model.predict, margins=margins)
    return Calls(model.predict, model.predict_proba, margins, model.classes_, is_classifier=True)


def lightgbm_calls(model: Model) -> Calls:
    booster = booster_of(model)
    # Unlike `params`, the dump never uses an alias. Its objective reads like "binary sigmoid:1".
    dump = booster.dump_model(num_iteration=1)
    objective, *settings = dump.get("objective", "custom").split()

    # LightGBM's raw score comes before its `sigmoid` factor, and before a random forest's averaging.
    scale = 1.0
    for setting in settings:
        name, _, value = setting.partition(":")
        if name == "sigmoid":
            scale = float(value)
    if dump["average_output"]:
        n_iterations = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
        scale /= n_iterations
    margins = partial(_lightgbm_margins, _library_predict(model), scale)
    if booster is not model and objective == "custom" and hasattr(model, "classes_"):
        return Calls(None, None, margins, model.classes_, is_classifier=True)  # Its other calls return margins too.
    if booster is not model:
        return _wrapper_calls(model, margins)
    if objective.startswith(_CLASSIFICATION_OBJECTIVES) or objective == "cross_entropy":
        return Calls(None, model.predict, margins, is_classifier=True)
    return Calls(model.predict, margins=margins)


def _lightgbm_margins(predict: Model, scale: float, rows: ModelInput) -> ModelOutput:
    return scale * predict(rows, raw_score=True)


def xgboost_calls(model: Model) -> Calls:
    booster = booster_of(model)
    learner = json.loads(booster.save_config())["learner"]
    objective = learner["objective"]["name"]
    has_logits = objective in _LOGIT_OBJECTIVES
    if booster is not model:
        calls = _wrapper_calls(model, partial(_library_predict(model), output_margin=True))  # type: ignore[call-arg]
        if objective == "binary:logitraw" and calls.is_classifier and not is_overridden(model, "predict_proba"):
            return calls._replace(probabilities=None)  # It returns the margins, and `predict` cuts them at 0.5.
        return calls

    predict = partial(predict_with_dmatrix, booster)
    if learner["gradient_booster"]["name"] == "gblinear":
        margins = partial(predict, output_margin=True)
    else:  # This saves building a DMatrix.
        margins = partial(booster.inplace_predict, predict_type="margin")
    if not objective.startswith(_CLASSIFICATION_OBJECTIVES):
        return Calls(predict, margins=margins)
    if has_logits or objective == _HINGE_OBJECTIVE:
        return Calls(None, None, margins, is_classifier=True, has_logits=has_logits)
    return Calls(None, predict, margins, is_classifier=True)


def margins_of_matrices(model: Model) -> Predict:
    """The sum of the trees for a NumPy matrix of a few rows, without the wrapper's overhead."""
    if derives_from(model, "CatBoost"):
        return partial(sys.modules["catboost"].CatBoost.predict, model, prediction_type="RawFormulaVal")
    if library(model) == "lightgbm":
        return partial(_lightgbm_matrix_margins, model)
    best_iteration = None if booster_of(model) is model else booster_of(model).attr("best_iteration")
    return partial(_xgboost_matrix_margins, model, 0 if best_iteration is None else int(best_iteration) + 1)


def _lightgbm_matrix_margins(model: Model, matrix: ModelInput) -> ModelOutput:
    return booster_of(model).predict(matrix, raw_score=True, num_threads=1)


def _xgboost_matrix_margins(model: Model, n_rounds: int, matrix: ModelInput) -> ModelOutput:
    missing = getattr(model, "missing", float("nan"))
    return booster_of(model).inplace_predict(
        matrix, iteration_range=(0, n_rounds), predict_type="margin", missing=missing, validate_features=False
    )


def listed_categories(model: Model) -> list[list[object]] | None:
    """For LightGBM, the categories of each such column, in the order of the codes that its trees test."""
    return booster_of(model).pandas_categorical if library(model) == "lightgbm" else None


def predict_with_dmatrix(booster: Model, rows: ModelInput, **options: object) -> ModelOutput:
    """A bare booster's own answer. Unlike its wrapper's, it comes from all trees, also after early stopping."""
    return booster.predict(sys.modules["xgboost"].DMatrix(rows, enable_categorical=True), **options)


def catboost_calls(model: Model) -> Calls:
    if not model.is_fitted():
        raise ValueError(f"{type(model).__name__} is not fitted yet.")
    predict = partial(sys.modules["catboost"].CatBoost.predict, model)
    margins = partial(predict, prediction_type="RawFormulaVal")
    if hasattr(model, "predict_proba"):
        return _wrapper_calls(model, margins)
    # A bare CatBoost model predicts its margins. It has classes only if its loss is that of a classifier.
    if len(model.classes_) and not is_overridden(model, "predict"):
        return Calls(None, partial(predict, prediction_type="Probability"), margins, model.classes_, is_classifier=True)
    return Calls(model.predict, margins=margins)
