"""The noise on word embeddings by which a text or a prompt is perturbed."""

from typing import cast

import numpy as np

# Its standard deviation for a language model, as in the on-manifold paper.
LANGUAGE_MODEL_NOISE = 0.01


def noise_name(std: float) -> str | None:
    """How results name it."""
    return f"{std:g} on word embeddings" if std else None


def seed_of(rng: np.random.Generator) -> int:
    """The noise is drawn anew for each batch rather than kept, so an adapter keeps the generator's seed."""
    return cast(int, cast(np.random.SeedSequence, rng.bit_generator.seed_seq).entropy)
