"""Saved work of every kind that 0.2 has: result files, and the caches and run folders that `cases.py` lacks.

`python -m tests.saved.later_cases FOLDER` writes them with the installed release. They are kept in `results_2`,
`format_2` (caches) and `format_3` (runs), and never change. A change to `Models` would make it another model.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

import interplay as ip

ROWS = pd.DataFrame(np.arange(36.0).reshape(12, 3) ** 2 % 7 - 3, list("ABCDEFGHIJKL"), ["dose", "age", "weight"])
LABELS = pd.Series(np.arange(12) % 3, ROWS.index)
PICTURE = np.arange(192).reshape(8, 8, 3) % 17 / 16


def planted(masks):
    return 4.0 * masks[:, :2].all(1) - masks[:, 2:4].any(1)


def planted_game(n_players=5, weight=1.0):
    """Its Shapley values are `weight` times 2, 2, −0.5, −0.5, and 0 for the rest."""

    def perturb(seed):
        return ip.Game(lambda masks: (weight + seed % 7 / 1000) * planted(masks), n_players)

    return ip.Game(lambda masks: weight * planted(masks), n_players, perturb=perturb)


def chat(builder="Ada"):
    wiki = ip.Part("wiki", f"{builder} built the bridge.")
    return [wiki, ip.Part("news", "It is Ada's work."), ip.Part("archive", "It opened in 1961."), "Who, and when?"]


class Models:
    """A small model for each kind of input. `rows` counts their work."""

    def __init__(self):
        self.rows = 0

    def targets(self, masks):
        self.rows += len(masks)
        return np.stack([4.0 * masks[:, :2].all(1), -1.0 * masks[:, 2:4].any(1)], 1)

    def classes(self, rows):
        self.rows += len(rows)
        return np.stack([rows.dose * rows.age, rows.weight, -rows.dose], 1) / 4

    def sparse(self, rows):
        self.rows += rows.shape[0]
        dense = rows.toarray()
        return dense[:, 0] * dense[:, 1] + dense[:, 2]

    def series(self, windows):
        self.rows += len(windows)
        return windows[:, -1, 0] * windows[:, 0, 1]

    def answer(self, messages):
        self.rows += 1
        prompt = messages[-1]["content"]
        builder = "Ada built it." if "Ada" in prompt else "Nobody knows."
        return builder + (" It opened in 1961." if "1961" in prompt else "")


def table(models, **options):
    return ip.tabular(models.classes, ROWS[:1], ROWS[4:8], returns="logits", **options)


def sparse(models):
    rows = scipy.sparse.csr_array(ROWS.clip(lower=0).to_numpy())
    return ip.TabularModel(models.sparse, rows).game(rows[[1]])


def series(models):
    history = ROWS.to_numpy()[:, :2]
    return ip.series(models.series, history[:2], history, players="cells")


def units():
    network = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.ReLU(), torch.nn.Linear(4, 2)).double()
    torch.nn.utils.vector_to_parameters(torch.arange(26.0, dtype=torch.float64).cos(), network.parameters())
    return ip.units(network, torch.tensor(ROWS.to_numpy()), target=1)


def language_model():
    """A real one, since only that gives the log-probabilities of tokens."""
    return ip.answer("HuggingFaceTB/SmolLM2-135M-Instruct", chat(), text="Ada built it. It opened in 1961.")


def fitted(model):
    return model.fit(ROWS, ROWS.dose * (ROWS.age > 0))


def judge(texts):
    return [4.0 * ("not bad" in text) - ("bad" in text) for text in texts]


def own_result():
    return ip.Attribution.from_values(planted_game(), [2, 2, -0.5, -0.5, 0], prediction=3, baseline=0, index="SV")


# The names that start with "planted" are explanations of `planted_game`.
RESULTS = {
    "planted_concise": lambda: ip.explain(planted_game()),
    "planted_sampled": lambda: ip.explain(planted_game(20), ip.Concise(budget=300)),
    "planted_scarce": lambda: ip.explain(planted_game(8), ip.Concise(budget=64)),
    "planted_focus": lambda: ip.explain(planted_game(20), ip.Harsanyi(), focus=4),
    "planted_sparsest": lambda: ip.explain(planted_game(), ip.Sparsest()),
    "planted_on_manifold": lambda: ip.explain(planted_game(), ip.OnManifold()),
    "planted_k_sii": lambda: ip.explain(planted_game(12), ip.Shapley("k-SII", budget=400)),
    "planted_own": own_result,
    "stability": lambda: ip.stability(planted_game(), ip.Concise()),
    "comparison": lambda: ip.compare(ip.explain(planted_game()), ip.explain(planted_game(weight=2))),
    "faithfulness": lambda: ip.faithfulness(planted_game(), ["x0", "x1", "x4", "x2", "x3"]),
    "preddiff": lambda: ip.explain(table(Models()), ip.PredDiff([("dose", "age")], draws=4)),
    "targets": lambda: ip.explain_each(table(Models())),
    "loss": lambda: ip.explain(table(Models(), label=1)),
    "tree": lambda: ip.explain(
        ip.tabular(fitted(DecisionTreeRegressor(max_depth=2)), ROWS[:1], ROWS), ip.Shapley("SII")
    ),
    "linear": lambda: ip.explain(ip.tabular(fitted(LinearRegression()), ROWS[:1], ROWS), ip.Shapley()),
    "sparse": lambda: ip.explain(sparse(Models())),
    "text": lambda: ip.explain(ip.text(judge, "not bad at all")),
    "zoom": lambda: ip.explain(ip.text(judge, "It is long. It is not bad. We left."), zoom=True),
    "image": lambda: ip.explain(ip.image(lambda x: x[:, 0, 0, 1] * x[:, 7, 7, 0], PICTURE, segments=(2, 2))),
    "series": lambda: ip.explain(series(Models())),
    "units": lambda: ip.explain(units()),
    "replies": lambda: ip.explain_each(ip.answer(Models().answer, chat())),
    "answer": lambda: ip.explain(language_model()),
    "sentences": lambda: ip.explain_each(language_model()),
}

# For each cache file: the game, and the verb that filled it.
CACHES = {
    "targets": (lambda models: ip.Game(models.targets, 4, targets=["and", "or"]), ip.explain_each),
    "classes": (table, ip.explain_each),
    "loss": (lambda models: table(models, label=1), ip.explain),
    "sparse": (sparse, ip.explain),
    "series": (series, ip.explain),
    "replies": (lambda models: ip.answer(models.answer, chat(), text="Ada built it. It opened in 1961."), ip.explain),
}


def tables(models, n_rows, **options):
    return ip.tabular_many(models.classes, ROWS[:n_rows], ROWS[4:8], returns="logits", **options)


# For each run folder: its first `n` inputs, and the options of `explain_many`. The saved ones have two inputs.
RUNS = {
    "concise": (lambda models, n: tables(models, n, target=0), {}),
    "targets": (tables, {"method": ip.Shapley("SII"), "targets": "all"}),
    "loss": (lambda models, n: tables(models, n, labels=LABELS), {"method": ip.Shapley()}),
    "answers": (lambda models, n: ip.answer_many(models.answer, [chat("Ada"), chat("Bo"), chat("Cy")][:n]), {}),
}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for subfolder in "results_2", "format_2", "format_3":
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
    for name, make_result in RESULTS.items():
        make_result().save(folder / f"results_2/{name}.json")
    for name, (make_game, explain) in CACHES.items():
        explain(make_game(Models()).cached(folder / f"format_2/{name}_cache.db"))
    for name, (make_games, options) in RUNS.items():
        ip.explain_many(make_games(Models(), 2), out=folder / f"format_3/{name}_run", **options)
