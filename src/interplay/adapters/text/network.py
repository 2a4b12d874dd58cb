"""Running a PyTorch text model on token ids, with noise on their embeddings."""

import inspect
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from interplay._utils.types import Model, ModelOutput, Preprocessor
from interplay.backends import huggingface
from interplay.backends.torch import evaluating, placement
from interplay.core.subsets import Integers, Masks


class Network:
    """A Hugging Face model, a module that takes token ids, or one that takes the vectors of a separate `embedding`."""

    def __init__(self, model: Model, embedding: torch.nn.Module | None = None) -> None:
        self.model = model
        self.is_transformer = huggingface.is_transformer(model)
        self.embedding = _word_embedding(model) if embedding is None else embedding
        self.device = placement(self.embedding)["device"]
        self.arguments = set(inspect.signature(model.forward).parameters) if self.is_transformer else set()
        self._takes_ids = any(part is self.embedding for part in model.modules())

    def max_tokens(self, tokenizer: Preprocessor) -> float:
        """The most tokens that the model takes."""
        if not self.is_transformer:
            return math.inf
        limits = getattr(tokenizer, "model_max_length", 0), getattr(self.model.config, "max_position_embeddings", 0)
        return min((limit for limit in limits if limit and limit > 0), default=math.inf)  # XLNet's limit is −1.

    def draw_noise(self, std: float, is_noisy: Masks, seeds: tuple[int, ...]) -> torch.Tensor:
        """A vector for each token, which is zero unless it `is_noisy`, and then a zero vector for each stand-in.

        There is one seed for each time that the input was perturbed, and their noise adds up.
        """
        n_tokens = len(is_noisy)
        width = self.embedding.weight.shape[1]
        vectors = np.zeros((2 * n_tokens, width))
        for depth, seed in enumerate(seeds):
            vectors[:n_tokens][is_noisy] += np.random.default_rng([seed, depth]).normal(0, std, (is_noisy.sum(), width))
        return torch.from_numpy(vectors).to(**placement(self.embedding))

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.device)

    @contextmanager
    def running(self, noise: torch.Tensor | None) -> Iterator[None]:
        """Evaluation mode, with `noise` added to the first embeddings that this thread looks up."""
        thread = threading.get_ident()
        pending = [] if noise is None else [noise]

        def add_noise(module: torch.nn.Module, inputs: object, vectors: torch.Tensor) -> torch.Tensor | None:
            if not pending or threading.get_ident() != thread:
                return None
            token_noise = pending.pop()
            is_length_first = token_noise.shape != vectors.shape
            return vectors + (token_noise.transpose(0, 1) if is_length_first else token_noise)

        hook = None if noise is None else self.embedding.register_forward_hook(add_noise)
        try:
            with evaluating(self.model):
                yield
        finally:
            if hook is not None:
                hook.remove()
        if pending:
            raise ValueError(
                "The model never called its embedding, so noise cannot be added. Pass embedding= or noise=0."
            )

    def __call__(self, ids: Integers, token_types: Integers | None, noise: torch.Tensor | None) -> ModelOutput:
        tokens = self.tensor(ids)
        with self.running(noise):
            if not self.is_transformer:
                return self.model(tokens if self._takes_ids else self.embedding(tokens))
            options: dict[str, object] = {"attention_mask": torch.ones_like(tokens)}
            if token_types is not None and "token_type_ids" in self.arguments:
                options["token_type_ids"] = self.tensor(token_types)
            if "use_cache" in self.arguments:  # A decoder would keep every layer's keys and values.
                options["use_cache"] = False
            return self.model(input_ids=tokens, **options)


def _word_embedding(model: Model) -> torch.nn.Module:
    if huggingface.is_transformer(model):
        encoder = model.get_encoder() if getattr(model.config, "is_encoder_decoder", False) else model
        return encoder.get_input_embeddings()
    tables = [part for part in model.modules() if isinstance(part, torch.nn.Embedding)]
    if len(tables) != 1:
        raise ValueError(f"The model holds {len(tables)} embedding tables. Pass the words' own as embedding=.")
    return tables[0]
