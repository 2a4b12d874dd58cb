"""A text between its stand-ins and itself: each token's embedding moves along the line between the two."""

import numpy as np
import torch

from interplay._utils.types import ModelOutput, ScoreFunction
from interplay.adapters.text.encoding import IDS
from interplay.adapters.text.masked_tokens import MaskedTokens, as_batch
from interplay.adapters.text.network import Network
from interplay.backends.gradients import Interpolation

# The tokens in one backward pass.
_TOKENS_PER_PASS = 512


def interpolate_tokens(
    network: Network, masked: MaskedTokens, score: ScoreFunction | None, noise: torch.Tensor | None, max_batch: int
) -> Interpolation | None:
    """None if the embeddings are out of reach.

    Args:
        noise: On the embeddings of a perturbed text, from `Network.draw_noise`. Stand-ins have none.
        max_batch: The most rows that the model may get at once.
    """
    if network.embedding is None or not masked.encoder.has_offsets:
        return None
    original = as_batch(masked.original)
    n_tokens = len(masked.tokens.ids)

    # A token cannot be partly deleted. Slopes towards the mask token follow the effects of deletion best.
    mask_id = getattr(masked.encoder.tokenizer, "mask_token_id", None)
    stand_in_ids = np.full(n_tokens, mask_id) if masked.deletes and mask_id is not None else masked.stand_in_ids

    def forward(shares: torch.Tensor) -> ModelOutput:
        shares = shares[..., None]
        shifts = (1 - shares) * ways_to_stand_ins(network, original[IDS][0], stand_in_ids)
        if noise is not None:
            shifts = shifts + shares * noise[:n_tokens].clone()
        returned = network({name: values.repeat(len(shares), 0) for name, values in original.items()}, shifts)
        return returned if score is None else score(returned)

    # A module of the user's may mix its rows, and a decoder without a padding token takes no batch.
    takes_batches = network.keeps_rows_apart and getattr(network.config, "pad_token_id", None) is not None
    batch_size = min(max(_TOKENS_PER_PASS // n_tokens, 1), max_batch) if takes_batches else 1
    return Interpolation(network.model, forward, masked.tokens.players, batch_size)


def ways_to_stand_ins(network: Network, ids: np.ndarray, stand_in_ids: np.ndarray) -> torch.Tensor:
    """From each token's embedding to its stand-in's. A token with the stand-in −1 is deleted, and fades to zero."""
    has_stand_in = stand_in_ids >= 0
    with torch.no_grad():
        own, stand_ins = network.embedding(network.tensor(np.stack([ids, np.where(has_stand_in, stand_in_ids, ids)])))
    ways: torch.Tensor = stand_ins.float() * network.tensor(has_stand_in)[:, None] - own.float()
    return ways
