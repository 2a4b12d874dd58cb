"""Running a PyTorch text model on token ids, with noise on their embeddings."""

import inspect
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from interplay.backends import huggingface
from interplay.backends.torch import evaluating, placement
from interplay.core.subsets import Integers


class Network:
    """A Hugging Face model, a module that takes token ids, or one that takes the vectors of a separate `embedding`."""

    def __init__(self, model: Any, embedding: Any = None) -> None:
        self.model, self.is_transformer = model, huggingface.is_transformer(model)
        if embedding is None and self.is_transformer:
            embedding = (
                model.get_encoder() if getattr(model.config, "is_encoder_decoder", False) else model
            ).get_input_embeddings()
        elif embedding is None:
            tables = [part for part in model.modules() if isinstance(part, torch.nn.Embedding)]
            if len(tables) != 1:
                raise ValueError(f"The model holds {len(tables)} embedding tables. Pass the words' own as embedding=.")
            embedding = tables[0]
        self.embedding, self._inside = embedding, any(part is embedding for part in model.modules())
        self.device = placement(embedding)["device"]
        self.takes = set(inspect.signature(model.forward).parameters) if self.is_transformer else set()

    def longest(self, tokenizer: Any) -> float:
        """The most tokens that the model takes."""
        if not self.is_transformer:
            return math.inf
        limits = getattr(tokenizer, "model_max_length", 0), getattr(self.model.config, "max_position_embeddings", 0)
        return min((limit for limit in limits if limit and limit > 0), default=math.inf)  # XLNet's is −1

    def noise(self, sigma: float, moved: np.ndarray, seeds: tuple[int, ...]) -> Any:
        """A vector for each token, zero unless `moved`, and as many zero vectors for the tokens' stand-ins."""
        vectors = np.zeros((2 * len(moved), self.embedding.weight.shape[1]))
        for depth, seed in enumerate(seeds):
            vectors[: len(moved)][moved] += np.random.default_rng([seed, depth]).normal(
                0, sigma, (moved.sum(), vectors.shape[1])
            )
        return torch.from_numpy(vectors).to(**placement(self.embedding))

    def tensor(self, array: np.ndarray) -> Any:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.device)

    @contextmanager
    def running(self, noise: Any) -> Iterator[None]:
        """Evaluation, with `noise` added to the first embeddings that this thread looks up."""
        thread, pending = threading.get_ident(), [] if noise is None else [noise]

        def add(module: Any, inputs: Any, vectors: Any) -> Any:
            if pending and threading.get_ident() == thread:
                laid = pending.pop()
                return vectors + (laid if laid.shape == vectors.shape else laid.transpose(0, 1))
            return None

        hook = None if noise is None else self.embedding.register_forward_hook(add)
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

    def __call__(self, ids: Integers, types: Integers | None, noise: Any) -> Any:
        tokens = self.tensor(ids)
        with self.running(noise):
            if not self.is_transformer:
                return self.model(tokens if self._inside else self.embedding(tokens))
            options: dict[str, Any] = {"attention_mask": torch.ones_like(tokens)}
            if types is not None and "token_type_ids" in self.takes:
                options["token_type_ids"] = self.tensor(types)
            if "use_cache" in self.takes:  # a decoder would keep every layer's keys and values
                options["use_cache"] = False
            return self.model(input_ids=tokens, **options)
