"""The noise on word embeddings by which a text or a prompt is perturbed."""

from typing import TYPE_CHECKING, cast

import numpy as np

from interplay.core.subsets import Masks

if TYPE_CHECKING:
    import torch

    from interplay.adapters.text.network import Network

# Its standard deviation for a language model, as in the on-manifold paper.
LANGUAGE_MODEL_NOISE = 0.01


def noise_name(std: float) -> str | None:
    """How results name it."""
    return f"{std:g} on word embeddings" if std else None


def seed_of(rng: np.random.Generator) -> int:
    """The noise is drawn anew for each batch rather than kept, so an adapter keeps the generator's seed."""
    return cast(int, cast(np.random.SeedSequence, rng.bit_generator.seed_seq).entropy)


class PromptNoise:
    """The noise on a prompt. It is the same tensor from batch to batch, by which a noisy prefix is known again.

    Args:
        network: Whose embeddings get it, in their precision.
        std: Its standard deviation.
        is_noisy: Which of its vectors are not zero.
    """

    def __init__(self, network: "Network", std: float, is_noisy: Masks) -> None:
        self._network = network
        self._std = std
        self._is_noisy = is_noisy
        self._last: tuple[tuple[int, ...], torch.Tensor | None] = (), None

    def of(self, seeds: tuple[int, ...]) -> "torch.Tensor | None":
        """None without any seed."""
        if not seeds:
            return None
        if seeds != self._last[0]:
            self._last = seeds, self._network.draw_noise(self._std, self._is_noisy, seeds)
        return self._last[1]
