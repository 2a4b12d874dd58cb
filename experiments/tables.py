"""The on-manifold paper's tables of data, its perceptrons, and the games of their rows."""

from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import nn

import interplay as ip
from experiments.lab import Lab, shuffled_batches, train

N_TEST_ROWS = 3000
FIRST_EXPLAINED_ROW = 2000  # among the test rows


class Setting(NamedTuple):
    """One of the paper's four perceptrons."""

    data_set: str
    layers: int


PERCEPTRONS = {
    "census MLP-5": Setting("census", 5),
    "census MLP-8": Setting("census", 8),
    "TV MLP-5": Setting("tv", 5),
    "TV MLP-8": Setting("tv", 8),
}


class Split(NamedTuple):
    """Rows and labels, for training and for testing."""

    train: np.ndarray
    train_labels: np.ndarray
    test: np.ndarray
    test_labels: np.ndarray


@cache
def load(name: str, data: Path) -> Split:
    """The data set "census" or "tv", with standardised columns, shuffled."""
    if name == "census":
        frame = pd.read_csv(data / "adult/train.csv", na_values="?").dropna().drop(columns=["fnlwgt", "education"])
        labels = frame.pop("income") == ">50K"
        frame = frame.apply(lambda column: column if column.dtype.kind == "i" else column.astype("category").cat.codes)
    else:
        frame = pd.read_csv(data / "tv_news/tv_news.csv")
        labels = frame.label == 1
        frame = frame.filter(regex="^shot_length$|_mean$")
    order = np.random.default_rng(0).permutation(len(frame))
    rows = frame.to_numpy(float)[order]
    rows = (rows - rows.mean(0)) / rows.std(0)
    classes = labels.to_numpy(int)[order]
    return Split(rows[N_TEST_ROWS:], classes[N_TEST_ROWS:], rows[:N_TEST_ROWS], classes[:N_TEST_ROWS])


def attack(name: str, model: nn.Module, rows: ArrayLike, labels: ArrayLike) -> ArrayLike:
    """The rows under the paper's attack for the data set of this name."""
    if name == "census":
        return ip.pgd(model, rows, labels, budget=0.1, steps=20, step_size=0.01)
    return ip.pgd(model, rows, labels, budget=0.1, steps=10, step_size=0.02)


def perceptron(split: Split, layers: int = 5, epochs: int = 30, attacked_as: str | None = None) -> nn.Module:
    """Train a perceptron. With `attacked_as`, a data set's name, it is trained on rows under that data set's attack."""
    torch.manual_seed(1)
    hidden_widths = [split.train.shape[1]] + [100] * (layers - 1)
    model = nn.Sequential()
    for inputs, outputs in pairwise(hidden_widths):
        model.extend([nn.Linear(inputs, outputs), nn.ReLU()])
    model.append(nn.Linear(hidden_widths[-1], 2))
    rows = torch.tensor(split.train, dtype=torch.float32)
    labels = torch.tensor(split.train_labels)

    def loss(batch: torch.Tensor) -> torch.Tensor:
        inputs = rows[batch]
        if attacked_as:
            inputs = attack(attacked_as, model, inputs, labels[batch])
        return nn.functional.cross_entropy(model(inputs), labels[batch])

    return train(model, loss, shuffled_batches(len(rows), 256, epochs))


def trained(lab: Lab, name: str, robust: bool = False) -> tuple[nn.Module, Split]:
    """One of `PERCEPTRONS`, and its data. A `robust` one is trained adversarially."""
    setting = PERCEPTRONS[name]
    split = load(setting.data_set, lab.data)
    if lab.toy:
        split = Split(split.train[:300, :5], split.train_labels[:300], split.test[:300, :5], split.test_labels[:300])
    if robust:
        make = partial(perceptron, split, setting.layers, lab.size(10, toy=1), attacked_as=setting.data_set)
        return lab.once(f"{name} robust model", make), split
    make = partial(perceptron, split, setting.layers, lab.size(30, toy=1))
    return lab.once(f"{name} model", make), split


def games(lab: Lab, name: str, robust: bool = False, attacked: bool = False) -> list[ip.Game]:
    """The log-odds of the true class for 50 test rows, with the paper's baseline and noise."""
    model, split = trained(lab, name, robust)
    first = lab.size(FIRST_EXPLAINED_ROW, toy=0)
    chosen = slice(first, first + lab.size(50, toy=2))
    rows = split.test[chosen]
    labels = split.test_labels[chosen]
    if attacked:
        rows = attack(PERCEPTRONS[name].data_set, model, rows, labels)
    options = {"imputer": "shift", "noise": ip.Noise(0.05, plain=True), "returns": "logits", "output": "log-odds"}
    return [
        ip.tabular(model, row, split.train, target=label, **options)
        for row, label in zip(rows, labels.tolist(), strict=True)
    ]
