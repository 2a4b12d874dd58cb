"""Run the on-manifold paper's experiments, and write their numbers and figures."""

from functools import partial

import numpy as np

from experiments import adversarial_change, adversarial_training, figures, illustrations, stability
from experiments.lab import Lab
from experiments.tables import PERCEPTRONS


def run(lab: Lab) -> None:
    """Each step is kept in the work folder, so a second run only draws again."""
    columns = {model: stability.measure(lab, model) for model in stability.MODELS}
    changes = {name: adversarial_change.measure(lab, name) for name in PERCEPTRONS}
    robust_variances = {name: adversarial_training.robust_variance(lab, name) for name in PERCEPTRONS}
    noisy_picture = lab.once("figure 2", partial(illustrations.noisy_picture, lab))
    redundancy = illustrations.redundancy()
    first_prompt = columns[stability.LANGUAGE_MODEL].inputs[0]
    rank_tracks = {method: first_prompt[method].rank_tracks for method in stability.PAPERS_METHODS}

    numbers = {
        "theorem 1": lab.once("theorem 1", illustrations.noise_variance),
        "figure 2, correlation": {method: np.corrcoef(effects)[0, 1] for method, effects in noisy_picture.items()},
        "figure 3, ranks": rank_tracks,
        "figure 8, sizes": redundancy,
    }
    for model, column in columns.items():
        numbers |= {f"{model}: {figure}": value for figure, value in stability.numbers(column).items()}
    for name in PERCEPTRONS:
        numbers[f"{name}: accuracy"] = adversarial_training.accuracies(lab, name)
        numbers[f"{name}: variance by order after adversarial training"] = robust_variances[name]
        numbers |= {f"{name}: change as value, low, high; {way}": found for way, found in changes[name].items()}
    lab.write("on_manifold", numbers)

    figures.noisy_picture(lab, noisy_picture)
    figures.ranks(lab, rank_tracks)
    figures.by_order(lab, "figure_4", columns, "similarity")
    figures.by_order(lab, "figure_5", columns, "consistency")
    figures.adversarial_change(lab, changes)
    figures.variances(lab, columns, robust_variances)
    figures.redundancy(lab, redundancy)
    figures.sparsity(lab, columns)
