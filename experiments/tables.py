"""The on-manifold paper's tables and perceptrons."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch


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


def perceptron(split: Split, layers: int = 5, epochs: int = 30, seed: int = 1) -> torch.nn.Module:
    torch.manual_seed(seed)
    widths = [split.train.shape[1], *[100] * (layers - 1), 2]
    model = torch.nn.Sequential(
        *[part for pair in pairwise(widths) for part in (torch.nn.ReLU(), torch.nn.Linear(*pair))][1:]
    )
    rows, labels = torch.tensor(split.train, dtype=torch.float32), torch.tensor(split.train_labels)
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    for _ in range(epochs):
        for batch in torch.randperm(len(rows)).split(256):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(rows[batch]), labels[batch]).backward()
            optimiser.step()
    return model.eval()
