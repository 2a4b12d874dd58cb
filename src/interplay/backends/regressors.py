"""Choosing how to call a regressor: before its link function if it has one, and else by `predict`."""

from functools import partial

import numpy as np

from interplay._utils.types import Model, ModelInput, ModelOutput
from interplay.backends.predictor import (
    SMALLEST_PROBABILITY,
    Calls,
    Predict,
    Predictor,
    are_shares,
    as_matrix,
    clipped_logits,
    give_probabilities,
)
from interplay.backends.wrappers import derives_from, is_overridden, library
from interplay.core.subsets import Floats

# Two calls give the same numbers if they differ by at most this share of their size, as in single precision.
_ROUNDING = 1e-6


def regressor_predictor(model: Model, calls: Calls, sample: ModelInput, output: str | None) -> Predictor:
    """The margins if `predict` is a curved function of them, unless the user asks for the prediction."""
    assert calls.predict is not None
    # The `predict` of an unknown library's model may well return probabilities.
    plain = Predictor(calls.predict, "predict", "values" if library(model) else None, calls.classes)
    if calls.margins is None:
        return plain
    if is_overridden(model, "predict"):
        return _without_margins(model, plain, output)
    predictions = as_matrix(calls.predict(sample))
    margins = as_matrix(calls.margins(sample))
    if margins.shape != predictions.shape:
        return _without_margins(model, plain, output)
    is_identity = np.isclose(margins, predictions, rtol=_ROUNDING, atol=0, equal_nan=True).all(0)
    if is_identity.all():  # The margins may be the quicker call.
        return Predictor(calls.margins, "predict", "values", calls.classes, "margin" if output == "margin" else None)
    if output in ("probability", "log-odds") and predictions.shape[1] == 1 and are_shares(predictions):
        is_logistic = give_probabilities(margins, "labels", predictions)
        logits = calls.margins if is_logistic else partial(clipped_logits, calls.predict, SMALLEST_PROBABILITY)
        return Predictor(logits, "logit of predict", "labels", is_one_logit=True)
    has_link = not is_identity.any() and all(map(_is_monotone, margins.T, predictions.T))
    if output == "margin" or (output is None and has_link):
        return Predictor(calls.margins, "margins", "values", calls.classes, scale="margin")
    return plain


def _without_margins(model: Model, plain: Predictor, output: str | None) -> Predictor:
    if output == "margin":
        raise ValueError(
            f"{type(model).__name__}.predict is not its library's link function of a margin, so it has no "
            "output='margin'. Leave out output= to explain what it returns."
        )
    return plain


def _is_monotone(margins: Floats, predictions: Floats) -> bool:
    """Whether the predictions only rise, or only fall, with the margins, as they do under every link function."""
    finite = np.isfinite(margins) & np.isfinite(predictions)
    ordered = predictions[finite][margins[finite].argsort()]
    steps = np.diff(ordered)
    slack = _ROUNDING * np.abs(ordered[1:])
    return bool((steps >= -slack).all() or (steps <= slack).all())


def sklearn_margins(model: Model, output: str | None) -> Predict | None:
    """The call that gives a regressor's outputs before its link function, if it has one."""
    if _has_log_link(model):
        return partial(_log_predictions, model.predict)
    if output == "margin" and derives_from(model, "TransformedTargetRegressor"):
        return sklearn_margins(model.regressor_, output) or model.regressor_.predict
    return None


def _has_log_link(model: Model) -> bool:
    if derives_from(model, "TweedieRegressor"):
        return bool(model.link == "log" or (model.link == "auto" and model.power > 0))
    if derives_from(model, "PoissonRegressor", "GammaRegressor"):
        return True
    return library(model) == "sklearn" and getattr(model, "loss", None) in ("poisson", "gamma")


def _log_predictions(predict: Predict, rows: ModelInput) -> ModelOutput:
    return np.log(predict(rows))
