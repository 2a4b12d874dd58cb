"""How faithful and how stable the default explanation is."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import interplay as ip
from benchmarks.measuring import Row
from experiments import tables
from interplay.core.subsets import transform


class StabilityMetrics(NamedTuple):
    fidelity: float
    churn: float
    on_manifold_churn: float


def on_network(name: str, data: Path, rows: int) -> StabilityMetrics:
    """Median fidelity and mean churn on MLP-5, masked to the mean. `Concise` was tuned on test rows under 1,000."""
    split = tables.load(name, data)
    model, concise, on_manifold = tables.perceptron(split), [], []
    for place in range(1000, 1000 + rows):
        options = {"target": int(split.test_labels[place]), "returns": "logits", "imputer": "mean", "noise": ip.Noise(0.05, plain=True)}
        game = ip.tabular(model, split.test[place], split.train, **options)
        concise.append(ip.explain(game, ip.Concise(terms=10, others=False), seed=place, reruns=3))
        on_manifold.append(ip.explain(game, ip.OnManifold(), seed=place))
    return StabilityMetrics(
        np.median([e.fidelity for e in concise]), *(np.mean([e.churn for e in es]) for es in (concise, on_manifold))
    )


def against_fourier(folder: Path) -> tuple[float, float]:
    """Median fidelity of ten terms, and of the ten largest Fourier terms."""
    pairs = []
    for table in map(np.load, sorted(folder.glob("*.npy"))):
        energy = np.sort(transform(table, ((0.5, 0.5), (0.5, -0.5)))[1:] ** 2)
        fidelity = ip.explain(ip.Game.from_table(table), ip.Concise(terms=10, others=False)).fidelity
        pairs.append((fidelity, energy[-10:].sum() / energy.sum()))
    return tuple(np.median(pairs, 0))


def run(shared: Path):
    for name in "census", "tv":
        figures = on_network(name, shared / "data", rows=100)
        yield Row(f"Concise, median fidelity, {name} MLP-5, 100 rows", f"{figures.fidelity:.3f}", "0.80; aim 0.90")
        yield Row(
            f"Concise, mean churn, {name}",
            f"{figures.churn:.3f}",
            f"half of OnManifold's {figures.on_manifold_churn:.3f}; aim 0.10",
        )
    ours, fourier = against_fourier(shared / "games/plain")
    yield Row("Concise, median fidelity, 21 real games", f"{ours:.3f}", f"ten Fourier terms: {fourier:.3f}")
