"""The coefficients of a linear model of scikit-learn or statsmodels. Whoever uses them must check them."""

import numpy as np

from interplay._utils.types import Model
from interplay.backends.wrappers import PREDICTION_METHODS, derives_from, is_overridden, library
from interplay.core.subsets import Floats


def has_coefficients(estimator: Model) -> bool:
    if is_overridden(estimator, *PREDICTION_METHODS):
        return False
    if library(estimator) == "statsmodels":
        return hasattr(estimator, "params") and getattr(estimator.model, "formula", None) is None
    return library(estimator) == "sklearn" and hasattr(estimator, "coef_")


def coefficients(estimator: Model, n_features: int) -> Floats:
    """How much each output before the link function rises with each feature, in shape (features, outputs)."""
    if library(estimator) == "sklearn":
        weights = estimator.coef_
        return np.atleast_2d(weights.toarray() if hasattr(weights, "toarray") else weights).T.astype(float)
    model = estimator.model
    weights = np.asarray(estimator.params, float).reshape(len(estimator.params), -1)
    n_design_columns = len(weights) - getattr(model, "k_extra", 0) if model.exog is None else model.exog.shape[1]
    weights = weights[:n_design_columns]  # A dispersion or thresholds may follow.
    if model.data.const_idx is not None and n_features == len(weights) - 1:
        weights = np.delete(weights, model.data.const_idx, axis=0)
    if derives_from(model, "MultinomialModel"):
        # The first class's coefficients are fixed at 0, and the margins are centred.
        weights = np.insert(weights, 0, 0, axis=1)
        weights -= weights.mean(axis=1, keepdims=True)
    return weights
