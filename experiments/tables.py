"""The on-manifold paper's tables and perceptrons."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

import interplay as ip
from experiments.lab import train


class Split(NamedTuple):
    train: np.ndarray
    train_labels: np.ndarray
    test: np.ndarray
    test_labels: np.ndarray


def load(name: str, data: Path) -> Split:
    """Standardised columns, shuffled, with 3,000 rows kept for testing."""
    if name == "census":
        frame = pd.read_csv(data / "adult/train.csv", na_values="?").dropna().drop(columns=["fnlwgt", "education"])
        labels = frame.pop("income") == ">50K"
        frame = frame.apply(lambda column: column if column.dtype.kind == "i" else column.astype("category").cat.codes)
    else:
        frame = pd.read_csv(data / "tv_news/tv_news.csv")
        labels, frame = frame.label == 1, frame.filter(regex="^shot_length$|_mean$")
    order = np.random.default_rng(0).permutation(len(frame))
    rows, classes = frame.to_numpy(float)[order], labels.to_numpy(int)[order]
    rows = (rows - rows.mean(0)) / rows.std(0)
    return Split(rows[3000:], classes[3000:], rows[:3000], classes[:3000])


def attack(name: str, model: torch.nn.Module, rows, labels):
    steps, size = (20, 0.01) if name == "census" else (10, 0.02)
    return ip.pgd(model, rows, labels, budget=0.1, steps=steps, step_size=size)


def perceptron(split: Split, layers: int = 5, epochs: int = 30, attacked_as: str | None = None) -> torch.nn.Module:
    """With `attacked_as`, a data set's name, it is trained on inputs under that data set's attack."""
    torch.manual_seed(1)
    widths = [split.train.shape[1], *[100] * (layers - 1), 2]
    model = torch.nn.Sequential(
        *[part for pair in pairwise(widths) for part in (torch.nn.ReLU(), torch.nn.Linear(*pair))][1:]
    )
    rows, labels = torch.tensor(split.train, dtype=torch.float32), torch.tensor(split.train_labels)

    def loss(batch):
        inputs = attack(attacked_as, model, rows[batch], labels[batch]) if attacked_as else rows[batch]
        return torch.nn.functional.cross_entropy(model(inputs), labels[batch])

    return train(model, loss, (batch for _ in range(epochs) for batch in torch.randperm(len(rows)).split(256)))
