"""The on-manifold paper's small experiments: Figure 2, Figure 8 and Theorem 1."""

import numpy as np
import pandas as pd

import interplay as ip
from experiments import cifar
from experiments.lab import Lab


def noisy_picture(lab: Lab) -> dict[str, np.ndarray]:
    """Figure 2. For each method, the effects on a picture in one row, and those under noise of 0.1 in another."""
    games, _ = cifar.games(lab, sigma=0.1)
    game = games[0]
    together = ip.explain(game, ip.OnManifold(), reruns=0)
    original = ip.explain(game, ip.Sparsest(), reruns=0)
    noisy = ip.explain(game.perturbed(0), ip.Sparsest(), reruns=0)
    return {
        "Sparsest": _side_by_side(original.terms, noisy.terms),
        "OnManifold": _side_by_side(together.terms, together.perturbed_terms[0]),
    }


def _side_by_side(first: pd.DataFrame, second: pd.DataFrame) -> np.ndarray:
    """The effects of the terms that either lists. Both are exact, so a missing term is 0."""
    both = first.merge(second, how="outer", on=["indices", "kind"])
    return both[["effect_x", "effect_y"]].fillna(0).to_numpy().T


def _product_game(x: np.ndarray) -> ip.Game:
    """f = 3·x₁x₂x₃x₄x₅, where a removed player is 0."""

    def perturb(seed: int) -> ip.Game:
        return _product_game(x + np.random.default_rng(seed).normal(0, 0.05, len(x)))

    return ip.Game(lambda masks: 3 * (masks * x).prod(axis=1), len(x), perturb)


def redundancy() -> dict[str, dict[str, list[float]]]:
    """Figure 8. The sizes of a product's AND and OR effects, without the noise term.

    The paper's split is shared, up to its τ. A τ too large to bind frees the splits, as in its Eq. 5.
    """
    sizes = {}
    for split, tau in {"shared": 0.02, "free": 10}.items():
        for rest in 0, 0.5:
            method = ip.OnManifold(rest=rest, tau=tau, noise_tau=0)
            terms = ip.explain(_product_game(np.ones(5)), method, reruns=0).terms
            by_kind = {kind: terms.effect[terms.kind == kind].abs().tolist() for kind in ("and", "or")}
            sizes[f"rest={rest}, {split} split"] = by_kind
    return sizes


def noise_variance(sigma: float = 0.1) -> list[float]:
    """Theorem 1. On tables of pure noise, the variance of an effect of each order, divided by 2^order·σ²."""
    tables = np.random.default_rng(0).normal(0, sigma, (1000, 64))
    terms = pd.concat(ip.explain(ip.Game.from_table(table), ip.Harsanyi()).terms for table in tables)
    return [group.effect.var() / (2**order * sigma**2) for order, group in terms.groupby("order")]
