"""Whole tables of public models' scores. Each function reads the data folder and writes into a new folder."""

from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.data import DISTILBERT, SMOLLM, cut_passages, questions
from interplay.core.subsets import all_masks

_SENTENCES = {
    "sentence_a": "the plot is thin but the acting is not bad",
    "sentence_b": "i never thought this film could be so very good",
    "sentence_c": "a dull script hurts a cast that deserves far better",
}
_N_PERTURBATIONS = 6
# The places of the questions in HotpotQA.
_QUESTIONS = (0, 1, 3, 4, 5)


def _table(game: ip.Game) -> np.ndarray:
    return game(all_masks(len(game.players)))


def _perturbed_tables(game: ip.Game) -> np.ndarray:
    """The input's table, and then those of its perturbed copies."""
    return np.stack([_table(each) for each in (game, *map(game.perturbed, range(_N_PERTURBATIONS)))])


def perturbed_games(data: Path, out: Path) -> None:
    """With the on-manifold paper's maskings and noise."""
    from experiments import tables  # It imports PyTorch, which the other parts do without.

    options = {"imputer": "shift", "noise": ip.Noise(0.05, plain=True), "returns": "logits", "output": "log-odds"}
    for name in "census", "tv":
        split = tables.load(name, data)
        model = tables.perceptron(split)
        for place, letter in enumerate("ab"):
            game = ip.tabular(model, split.test[place], split.train, target=int(split.test_labels[place]), **options)
            np.save(out / f"{name}_{letter}.npy", _perturbed_tables(game))
    for name, sentence in _SENTENCES.items():
        game = ip.text(DISTILBERT, sentence, noise=0.01, precision="float32")
        np.save(out / f"{name}.npy", _perturbed_tables(game))


def context_games(data: Path, out: Path) -> None:
    """The log-probability of the model's own answer as passages are deleted, and which passages support the truth."""
    published = questions(data)
    for question in (published[place] for place in _QUESTIONS):
        parts = [ip.Part(title, text) for title, text in cut_passages(question).items()]
        game = ip.answer(SMOLLM, [*parts, f"Question: {question['question']}"], max_tokens=24, precision="float32")
        is_supporting = np.isin(game.players, [title for title, _ in question["supporting_facts"]])
        np.savez(out / f"{question['_id']}.npz", table=_table(game), gold=is_supporting)
