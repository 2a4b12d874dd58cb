"""The work whose caches and run folders are kept in this folder, one subfolder for each released format.

`python -m tests.saved.cases FOLDER` writes them with the installed release. Files of a released format never change.
Caches did not change in format 3, so that folder has only runs. `later_cases.py` has the kinds that came later.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.tree import DecisionTreeRegressor

import interplay as ip

ROWS = pd.DataFrame(
    {"age": np.linspace(20, 85, 70).round(1), "hours": np.arange(70) % 3 * 20, "job": ["cook", "nurse"] * 35}
)
PICTURE = np.arange(192).reshape(8, 8, 3) % 17 / 16
VOCABULARY = {"<pad>": 0, "not": 1, "bad": 2, "at": 3, "all": 4}


class Models:
    """A small model for each kind of input. `change` alters them on some inputs only, and `rows` counts their work."""

    def __init__(self, change=0):
        self.change, self.rows = change, 0

    def score(self, masks):
        self.rows += len(masks)
        return 4.0 * masks[:, :2].all(1) - masks[:, 2:5].any(1) + self.change * (masks[:, 2] & ~masks[:, 0])

    def table(self, rows):
        self.rows += len(rows)
        logit = rows.age / 50 * (rows.job == "cook") - rows.hours / 40 + self.change * (rows.age > 60)
        chance = 1 / (1 + np.exp(-logit))
        return np.stack([1 - chance, chance], 1)

    def text(self, texts):
        self.rows += len(texts)
        return [4.0 * ("not bad" in text) - ("bad" in text) + self.change * (text == "bad at all") for text in texts]

    def image(self, pictures):
        self.rows += len(pictures)
        return pictures[:, :4].mean((1, 2, 3), dtype=float) * pictures[:, 4:, :4].max((1, 2, 3))

    def network(self):
        return _Words(self)


class _Words(torch.nn.Module):
    def __init__(self, models):
        super().__init__()
        self.models = models
        self.embedding = torch.nn.Embedding.from_pretrained(torch.arange(10.0, dtype=torch.float64).cos().view(5, 2))

    def forward(self, ids):
        self.models.rows += len(ids)
        return self.embedding(ids).sum(1).tanh()


# For each cache file: the game, the cache's key, and the methods that filled it.
CACHES = {
    "game": (lambda models: ip.Game(models.score, 8), None, [ip.Concise()]),
    "keyed": (lambda models: ip.Game(models.score, 5), "rules 1", [ip.Shapley()]),
    "frame": (
        lambda models: ip.tabular(models.table, ROWS[:1], ROWS[::7], imputer=ip.Marginal(8)),
        None,
        [ip.Concise(), ip.PredDiff([("age", "job")], draws=4)],
    ),
    "text": (lambda models: ip.text(models.text, "not bad at all"), None, [ip.Concise(), ip.PredDiff("pairs")]),
    "tokens": (lambda models: ip.text(models.network(), "not bad at all", tokenizer=VOCABULARY), None, [ip.Concise()]),
    "image": (lambda models: ip.image(models.image, PICTURE, segments=(2, 2)), None, [ip.Concise()]),
    "histogram": (
        lambda models: ip.image(models.image, PICTURE, segments=(2, 1), imputer="histogram"),
        None,
        [ip.Concise(), ip.PredDiff(draws=4)],
    ),
}

# For each run folder: its games. All are explained by Shapley().
RUNS = {
    "frame": lambda models: ip.tabular_many(models.table, ROWS, ROWS[:5], imputer=ip.Baseline(ROWS.iloc[1])),
    "text": lambda models: ip.text_many(models.text, ["not bad", "bad", "not at all", "bad at all", "fine"]),
    "image": lambda models: ip.image_many(models.image, [PICTURE, 1 - PICTURE], segments=(2, 2)),
}


def tree_games():
    """A tree that any release of scikit-learn fits alike, and its rows. It is explained from its leaves."""
    rows = pd.DataFrame({"age": ROWS.age, "hours": ROWS.hours}).set_axis([f"r{row}" for row in range(70)])
    model = DecisionTreeRegressor(max_depth=2, random_state=0).fit(rows, 4.0 * (rows.age > 50) * (rows.hours > 10))
    return ip.tabular_many(model, rows, rows)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name, (make_game, key, methods) in CACHES.items():
        for method in methods:
            ip.explain(make_game(Models()).cached(folder / f"{name}_cache.db", key), method)
    for name, make_games in RUNS.items():
        ip.explain_many(make_games(Models()), ip.Shapley(), out=folder / f"{name}_run")
    ip.explain_many(tree_games(), ip.Shapley("k-SII"), out=folder / "tree_run")
