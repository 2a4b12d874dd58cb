"""Temperature scaling, which makes an overconfident classifier's probabilities fit held-out labels."""

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.types import ModelInput
from interplay._utils.validation import class_index
from interplay.core.protocols import SampleOutputs
from interplay.core.subsets import Floats

# The natural logarithm of the temperature is sought within these bounds: a temperature from about 0.02 to 55.
_LOG_TEMPERATURE_BOUNDS = (-4, 4)


def apply_temperature(log_probabilities: Floats, temperature: float | None) -> Floats:
    """The log-probabilities, along the last axis, once the logits are divided by the temperature."""
    if temperature is None:
        return log_probabilities
    from scipy.special import log_softmax

    return log_softmax(log_probabilities / temperature, axis=-1)


def fit_temperature(source: SampleOutputs, inputs: ModelInput, labels: ArrayLike) -> float:
    """The temperature under which held-out labels are most likely."""
    from scipy.optimize import minimize_scalar

    label_list = np.asarray(labels).tolist()
    index_of = {label: class_index(label, source.classes or ()) for label in set(label_list)}
    log_probabilities = source.predict(inputs)
    if len(log_probabilities) != len(label_list):
        raise ValueError(f"The calibration data has {len(log_probabilities):,} inputs but {len(label_list):,} labels.")
    true_classes = np.array([index_of[label] for label in label_list])

    # No temperature moves a probability of 0, so such rows would only make every loss infinite.
    of_true_class = log_probabilities[np.arange(len(true_classes)), true_classes]
    rows = np.flatnonzero(np.isfinite(of_true_class))
    if len(rows) == 0:
        raise ValueError("The model gives every calibration label a probability of 0.")

    def cross_entropy(log_temperature: float) -> float:
        scaled = apply_temperature(log_probabilities, np.exp(log_temperature))
        return -float(scaled[rows, true_classes[rows]].mean())

    optimum = minimize_scalar(cross_entropy, bounds=_LOG_TEMPERATURE_BOUNDS, method="bounded")
    return float(np.exp(optimum.x))
