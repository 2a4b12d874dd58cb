"""Choosing how to call a clusterer or a mixture. A cluster's number is a name, and is never averaged."""

from functools import partial

import numpy as np

from interplay._utils.types import Model, ModelInput
from interplay.backends.predictor import Predict, Predictor, as_matrix, centred, give_probabilities
from interplay.backends.wrappers import PREDICTION_METHODS, derives_from, is_overridden
from interplay.core.readout_choice import PREDICTED
from interplay.core.subsets import Floats


def is_clusterer(model: Model) -> bool:
    if derives_from(model, "ClusterMixin", "BaseMixture"):
        return True
    return hasattr(model, "predict") and any(hasattr(model, name) for name in ("labels_", "cluster_centers_"))


def clusterer_predictor(model: Model, sample: ModelInput, output: str | None) -> Predictor:
    """A score for each cluster. The default target is the row's own, so renumbering the clusters changes nothing."""
    if not hasattr(model, "predict"):
        raise ValueError(
            f"{type(model).__name__} cannot assign new rows to its clusters. Fit a classifier to its labels_, and "
            "explain that."
        )
    is_plain = not is_overridden(model, *PREDICTION_METHODS)
    if hasattr(model, "predict_proba"):
        probabilities = as_matrix(model.predict_proba(sample))
        names = _names(range(probabilities.shape[1]))
        # A mixture's probabilities round to 0 a few standard deviations out. Its joint log-densities do not.
        if is_plain and hasattr(model, "_estimate_weighted_log_prob"):
            logits = partial(centred, partial(_log_densities, model))
            if give_probabilities(logits(sample), "logits", probabilities):
                return Predictor(logits, "margins", "logits", names, target=PREDICTED)
        return Predictor(model.predict_proba, "probabilities", "probabilities", names, target=PREDICTED)

    assigned = np.asarray(model.predict(sample))
    # Bisecting k-means also has distances to centres, but walks down a tree to assign a row.
    if is_plain and output != "prediction" and derives_from(model, "KMeans", "MiniBatchKMeans"):
        closeness = partial(centred, partial(_closeness, model.transform))
        scores = closeness(sample)
        if np.allclose(scores[np.arange(len(scores)), assigned], scores.max(1)):
            return Predictor(closeness, "margins", "margins", _names(range(scores.shape[1])), target=PREDICTED)
    if output == "margin":
        raise ValueError(f"{type(model).__name__} gives only its clusters' labels, and no margin. Leave out output=.")
    centres = np.arange(len(getattr(model, "cluster_centers_", ())))
    known = [getattr(model, "labels_", centres), getattr(model, "subcluster_labels_", centres), centres, assigned]
    clusters = np.unique(np.concatenate(known))
    if len(clusters) == 1:
        raise ValueError(f"{type(model).__name__} has found only one cluster, so every row gets the same label.")
    return Predictor(partial(_membership, model, clusters), "membership", "values", _names(clusters), target=PREDICTED)


def _names(clusters: range | np.ndarray) -> list[str]:
    return [f"cluster {cluster}" for cluster in clusters]


def _log_densities(model: Model, rows: ModelInput) -> Floats:
    return model._estimate_weighted_log_prob(np.asarray(rows, model.means_.dtype))


def _closeness(distances: Predict, rows: ModelInput) -> Floats:
    """Squared distances add up over the columns."""
    return -np.square(as_matrix(distances(rows)))


def _membership(model: Model, clusters: np.ndarray, rows: ModelInput) -> Floats:
    return (np.asarray(model.predict(rows))[:, None] == clusters).astype(float)
