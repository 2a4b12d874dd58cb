"""Games with known answers, and the way to reference material that a clone does not have."""

import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import interplay as ip
from interplay.core.subsets import all_masks

SHARED = Path(os.environ.get("INTERPLAY_SHARED", Path(__file__).parents[2] / "shared"))
SAVED = Path(__file__).parent / "saved"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
AND_OR_METHODS = [ip.Concise(), ip.OnManifold(), ip.Sparsest(), ip.Harsanyi()]
seeds = st.integers(0, 2**32 - 1)


def name_of(method):
    return type(method).__name__


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"needs the reference material {path}; set INTERPLAY_SHARED to its folder")
    return SHARED / path


def shared_module(path):
    spec = importlib.util.spec_from_file_location(Path(path).stem, shared(path))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def from_hub(load, *args, **options):
    try:
        return load(*args, **options)
    except OSError as error:
        pytest.skip(f"needs a model from the Hugging Face hub: {error}")


def planted_scores(terms, masks):
    """`terms` maps (kind, players) to an effect."""
    on = [masks[:, players].all(1) if kind == "and" else masks[:, players].any(1) for kind, players in terms]
    return np.array(list(terms.values()), float) @ on


def planted_game(terms, n, jitter=0.01, offset=0.0):
    """Perturbation changes each effect by about `jitter` of its size."""

    def perturb(seed):
        rng = np.random.default_rng(seed)
        return planted_game({key: effect * rng.normal(1, jitter) for key, effect in terms.items()}, n, jitter, offset)

    return ip.Game(lambda masks: offset + planted_scores(terms, masks), n, perturb)


def saturating_game(n, noise=0.0):
    """A sum with diminishing returns, and 2 × (x0 AND x1) beside it."""
    rng = np.random.default_rng(0)
    weights = rng.uniform(2, 6, n) / n

    def score(masks):
        return 8 * (1 - np.exp(-(masks @ weights))) + 2 * masks[:, :2].all(1) + noise * rng.normal(size=len(masks))

    return ip.Game(score, n)


def noise_game(n):
    rng = np.random.default_rng(0)
    return ip.Game(lambda masks: rng.normal(size=len(masks)), n)


def disjoint_terms(rng, n, highest):
    players, terms = rng.permutation(n).tolist(), {}
    while players:
        size = rng.integers(1, highest + 1)
        members, players = tuple(sorted(players[:size])), players[size:]
        kind = "or" if len(members) > 1 and rng.random() < 0.5 else "and"
        terms[kind, members] = rng.choice([-1, 1]) * rng.uniform(1, 3)
    return terms


def network_tables(seed, n, copies=3):
    """The tables of a small random network's input and of `copies` perturbed ones."""
    rng = np.random.default_rng(seed)
    weights, out, x = rng.normal(size=(n, 8)), rng.normal(size=8), rng.normal(size=n)
    inputs = x + 0.03 * rng.normal(size=(copies + 1, n)) * (np.arange(copies + 1) > 0)[:, None]
    return np.tanh((all_masks(n) * inputs[:, None]) @ weights / 2 + 0.3) @ out


def table_game(tables, **options):
    return ip.Game.from_table(tables[0], tables[1:], **options)


def effects_of(explanation):
    singles = {
        ("and", members): effect
        for members, effect in zip(explanation.others.indices, explanation.others.effects, strict=True)
    }
    return explanation.listed.as_dict() | singles


def assert_same_effects(found, expected, tolerance):
    scale = max(map(abs, expected.values()))
    for key in found.keys() | expected.keys():
        assert abs(found.get(key, 0) - expected.get(key, 0)) <= tolerance * scale, key


def interaction_share(explanation):
    terms = explanation.terms
    return terms.effect[terms.order > 1].abs().to_numpy().max(initial=0) / terms.effect.abs().max()
