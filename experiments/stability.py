"""The on-manifold paper's Table 1 and Figures 3 to 5 and 9: how each method's effects hold under small noise."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import interplay as ip
from experiments import cifar, cola, sentences, tables
from experiments.lab import Lab, mean_and_margin

LSTMS = {"CoLA": cola.classifier, "SST-2": sentences.sentiment_classifier}
LANGUAGE_MODEL = "language model"
MODELS = [*tables.PERCEPTRONS, *LSTMS, "CIFAR-10", LANGUAGE_MODEL]  # the columns of Table 1

METHODS = {"Sparsest": ip.Sparsest(), "OnManifold": ip.OnManifold(), "Concise": ip.Concise(budget=10**6)}
PAPERS_METHODS = ["Sparsest", "OnManifold"]
RERUNS = {"Sparsest": 3, "OnManifold": 1, "Concise": 3}  # A rerun of OnManifold takes four more tables.


class Measured(NamedTuple):
    """What is kept of one method on one input."""

    joint_ood_ratio: float
    rerun_ood_ratio: float
    by_order: pd.DataFrame  # the similarity, consistency and variance under the joint protocol
    rank_tracks: dict[int, tuple]
    sizes: np.ndarray  # of all effects
    fidelity: float


class Column(NamedTuple):
    """One model of Table 1: how good it is, and each method's figures on each input."""

    quality: dict
    inputs: list[dict[str, Measured]]

    def of(self, method: str) -> list[Measured]:
        return [by_method[method] for by_method in self.inputs]

    def by_order(self, method: str) -> pd.DataFrame:
        return mean_over_inputs(measured.by_order for measured in self.of(method))


def mean_over_inputs(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """An input without terms of some order has the variance 0 there, and no similarity or consistency."""
    frames = list(frames)
    grouped = pd.concat(frames).groupby("order")
    return grouped.mean().assign(variance=grouped.variance.sum() / len(frames))


def _games_and_quality(lab: Lab, model: str) -> tuple[list[ip.Game], dict]:
    if model in tables.PERCEPTRONS:
        return tables.games(lab, model), {}  # Their accuracy is Table 2.
    if model in LSTMS:
        folder = model.lower().replace("-", "")
        classifier = lab.once(f"{folder} model", partial(LSTMS[model], lab))
        return sentences.lstm_games(lab, folder, classifier), classifier.quality
    if model == LANGUAGE_MODEL:
        return sentences.prompt_games(lab), {}
    games, accuracy = cifar.games(lab)
    return games, {"accuracy": accuracy}


def _measure_input(game: ip.Game, seed: int, focus: int | None) -> dict[str, Measured]:
    """With one seed, the methods share their players and their perturbed inputs, which are scored only once."""
    by_method = {}
    for name, method in METHODS.items():
        found = ip.stability(game, method, reruns=RERUNS[name], seed=seed, focus=focus, pick="random")
        by_method[name] = Measured(
            joint_ood_ratio=found.joint.ood_ratio,
            rerun_ood_ratio=found.rerun.ood_ratio,
            by_order=found.joint.by_order,
            rank_tracks=found.joint.rank_tracks,
            sizes=found.explanation.terms.effect.abs().to_numpy(),
            fidelity=found.explanation.fidelity,
        )
    return by_method


def measure(lab: Lab, model: str) -> Column:
    """Run every method on every input of one of `MODELS`. The players of a text are 10 random words."""

    def make() -> Column:
        games, quality = _games_and_quality(lab, model)
        is_text = model in LSTMS or model == LANGUAGE_MODEL
        focus = lab.size(10, toy=4) if is_text else None
        inputs = [
            lab.once(f"{model}/{seed}", partial(_measure_input, game, seed, focus)) for seed, game in enumerate(games)
        ]
        return Column(quality, inputs)

    return lab.once(model, make)


def numbers(column: Column) -> dict:
    """A column's figures, as they are saved."""
    found = {"quality": column.quality} if column.quality else {}
    found["Concise fidelity"] = np.median([measured.fidelity for measured in column.of("Concise")])
    for method in METHODS:
        found[f"{method} OOD %"] = {
            "joint": mean_and_margin([100 * measured.joint_ood_ratio for measured in column.of(method)]),
            "rerun": mean_and_margin([100 * measured.rerun_ood_ratio for measured in column.of(method)]),
        }
    for method in PAPERS_METHODS:
        found[f"{method} by order"] = column.by_order(method).to_dict("list")
        counts = [np.sum(measured.sizes > 0.05 * measured.sizes.max(initial=0)) for measured in column.of(method)]
        found[f"{method} terms over 5 %"] = np.median(counts)
    return found
