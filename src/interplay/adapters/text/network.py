"""Running a PyTorch text model on a tokenizer's outputs, with noise on the words' embeddings."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial

import numpy as np
import torch

from interplay._utils.hooks import ThreadHook
from interplay._utils.types import Model, ModelOutput, Preprocessor
from interplay.adapters.text import signatures
from interplay.adapters.text.encoding import IDS
from interplay.backends import huggingface
from interplay.backends.bfloat16 import bfloat16_copy
from interplay.backends.graph_optimisation import ExampleInput
from interplay.backends.torch import eagerly, evaluating, is_compiled, placement, to_device
from interplay.core.batch_context import once_for_all
from interplay.core.subsets import Integers, Masks

_MASK = "attention_mask"


class Network:
    """A Hugging Face model, a module that takes tokens, or one that takes the vectors of a separate `embedding`.

    Args:
        model: The user's, with any wrappers.
        embedding: The words' table; by default the one that the model looks the tokens up in.
        example: The tokenizer's outputs for some text. A model that is not from Transformers is tried on them.

    Attributes:
        embedding: The words' table, or None if there is none to add noise to.
        config: The configuration of a Hugging Face model, or None.
        arguments: The parameters of its forward method, inside any wrappers.
    """

    def __init__(
        self, model: Model, embedding: torch.nn.Module | None = None, example: Mapping[str, Integers] | None = None
    ) -> None:
        self.model = model
        self._bfloat16 = bfloat16_copy(model)
        self.is_transformer = huggingface.is_transformer(model)
        self.config: Model = huggingface.unwrap(model).config if self.is_transformer else None
        self._module = huggingface.without_parallelism(model)
        transformers = _transformers(model)
        self._is_mask_optional = False
        self._is_compiled = is_compiled(model)
        self._takes_ids = embedding is None or any(part is embedding for part in model.modules())
        if self.is_transformer and not self._takes_ids:
            raise ValueError("embedding= is no part of the model. Leave it out: a Hugging Face model knows its own.")
        tables = _tables(model, transformers) if embedding is None else [embedding]
        self.embedding: Model = tables[0] if tables else None
        self.device = placement(tables[0] if tables else model)["device"]
        self.is_on_cpu = self.device.type == "cpu"
        self.keeps_rows_apart = self.is_transformer and huggingface.is_own_class(huggingface.unwrap(model))

        signature = signatures.read_signature(model)
        self.arguments = set(signature.names) if self.is_transformer else set()
        self._call = signatures.call_by_name(signature)
        if example is not None and not self.keeps_rows_apart:
            self.arguments = set()
            with evaluating(model), self._eagerly():
                find_call = partial(signatures.find_call, self._module, self._tensors(example))
                self._call = once_for_all(("call", *example), find_call)
        if example is not None and len(tables) > 1:  # There may be tables of positions, too.
            self.embedding = next((table for table in tables if self._looks_up(table, example)), None)
        self.attends = bool(transformers) or _MASK in signature.names
        # Transformers waits for an accelerator, to see whether a mask is all ones.
        if example is not None and not self.is_on_cpu and huggingface.is_stock_classifier(model):
            self._is_mask_optional = self._gives_the_same_without_mask(example)

    def in_bfloat16(self, example: Mapping[str, Integers] | None = None) -> "Network":
        """The same calls to the model's copy in bfloat16.

        Args:
            example: The tokenizer's outputs for one text, if nothing but a classifier's logits will be read.
        """
        example_input = None
        if example is not None and huggingface.is_stock_classifier(self.model):
            example_input = ExampleInput(
                lambda copied: self._call(copied, self._tensors(example)), reads_only_logits=True
            )
        network = copy.copy(self)
        network.model = self._bfloat16.get(example_input)
        network._module = huggingface.without_parallelism(network.model)
        twins = dict(zip(map(id, self.model.modules()), network.model.modules(), strict=True))
        network.embedding = twins.get(id(self.embedding), self.embedding)
        return network

    def max_tokens(self, tokenizer: Preprocessor) -> float:
        return max_tokens(self.model, tokenizer)

    def takes_noise(self, example: Mapping[str, Integers]) -> bool:
        """Whether noise reaches the embeddings of these inputs."""
        return self.embedding is not None and self._looks_up(self.embedding, example)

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
        return to_device(array, self.device)

    @contextmanager
    def running(self, noise: torch.Tensor | None, ids: torch.Tensor | None = None) -> Iterator[None]:
        """Evaluation mode, with `noise` added where this thread first looks up the `ids`, or any tokens."""
        pending = [] if noise is None else [noise]

        def add_noise(module: Model, inputs: tuple[object, ...], vectors: torch.Tensor) -> torch.Tensor | None:
            if not pending:
                return None
            noisy = _with_noise(vectors, pending[0], inputs, ids)
            if noisy is not None:
                pending.clear()
            return noisy

        mode = evaluating(self.model, gradients=noise is not None and noise.requires_grad)
        with mode, nullcontext() if noise is None else self._hooked(self.embedding, add_noise):
            yield
        if pending:
            raise ValueError(
                "The model never looked its tokens up in its embedding, so noise cannot be added. "
                "Pass embedding= or noise=0."
            )

    def __call__(self, inputs: Mapping[str, Integers], noise: torch.Tensor | None = None) -> ModelOutput:
        """The model's own output. It gets all of the tokenizer's `inputs`, of shape (rows, tokens), that it takes."""
        with self.running(noise, None if noise is None else self.tensor(inputs[IDS])):
            tensors: dict[str, Model] = self._tensors(inputs)
            if self._is_mask_optional and self._has_no_padding(inputs):
                del tensors[_MASK]
            if "use_cache" in self.arguments:  # A decoder would keep every layer's keys and values.
                tensors["use_cache"] = False
            return self._call(self._module, tensors)

    def _has_no_padding(self, inputs: Mapping[str, Integers]) -> bool:
        """Without a mask, some models make their own from the padding tokens."""
        has_padding_token = np.any(inputs[IDS] == getattr(self.config, "pad_token_id", None))
        return bool(np.all(inputs.get(_MASK, 1)) and not has_padding_token)

    def _gives_the_same_without_mask(self, example: Mapping[str, Integers]) -> bool:
        tensors = self._tensors(example)
        with evaluating(self.model), suppress(Exception):  # A model that needs its mask may fail in any way.
            expected = self._call(self._module, tensors).logits
            del tensors[_MASK]
            return torch.equal(self._call(self._module, tensors).logits, expected)
        return False

    def _tensors(self, inputs: Mapping[str, Integers]) -> dict[str, torch.Tensor]:
        tensors = {name: self.tensor(array) for name, array in inputs.items()}
        tensors.setdefault(_MASK, torch.ones_like(tensors[IDS]))
        if not self._takes_ids:
            tensors[IDS] = self.embedding(tensors[IDS])
        return tensors

    def _eagerly(self) -> AbstractContextManager[object]:
        """Compiled code ignores a hook that comes later."""
        return eagerly(self._is_compiled)

    @contextmanager
    def _hooked(self, table: Model, hook: Callable[..., torch.Tensor | None]) -> Iterator[None]:
        with table.register_forward_hook(ThreadHook(hook)), self._eagerly():
            yield

    def _looks_up(self, table: Model, example: Mapping[str, Integers]) -> bool:
        """Whether the model looks these tokens up in the table. It is stopped as soon as it does."""
        ids = self.tensor(example[IDS])
        noise = torch.zeros(*ids.shape, table.weight.shape[-1])

        def stop(module: Model, inputs: tuple[object, ...], vectors: torch.Tensor) -> None:
            if _with_noise(vectors, noise, inputs, ids) is not None:
                raise signatures.Reached

        try:
            with self._hooked(table, stop):
                self(example)
        except signatures.Reached:
            return True
        return False


def max_tokens(model: Model, tokenizer: Preprocessor) -> float:
    """The most tokens that a model takes."""
    transformers = _transformers(model)
    if not transformers:
        return math.inf
    limits = [getattr(tokenizer, "model_max_length", 0), *map(_n_positions, transformers)]
    return min((limit for limit in limits if limit and limit > 0), default=math.inf)  # XLNet's limit is −1.


def _transformers(model: Model) -> list[Model]:
    return [huggingface.unwrap(model)] if huggingface.is_transformer(model) else huggingface.inner_transformers(model)


def _tables(model: Model, transformers: list[Model]) -> list[Model]:
    """The tables that may hold the words' embeddings, the likeliest first. TorchScript has none: it takes no hooks."""
    tables = [part for part in model.modules() if isinstance(part, torch.nn.Embedding)]
    if not transformers:
        return tables
    declared = []
    for transformer in transformers:
        is_encoder_decoder = getattr(transformer.config, "is_encoder_decoder", False)
        with suppress(NotImplementedError):  # A model of characters may have no table.
            declared.append((transformer.get_encoder() if is_encoder_decoder else transformer).get_input_embeddings())
    declared = [table for table in declared if isinstance(getattr(table, "weight", None), torch.Tensor)]
    # The table that a model names may only lend its weights to the one that it calls.
    tied = [table for table in tables if any(table is not own and table.weight is own.weight for own in declared)]
    return declared + tied


def _n_positions(transformer: Model) -> int:
    """RoBERTa and its relatives count positions from after the padding token's id."""
    n_positions = getattr(transformer.config.get_text_config(), "max_position_embeddings", None) or 0
    embeddings = getattr(getattr(transformer, "base_model", None), "embeddings", None)
    table: Model = getattr(embeddings, "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return n_positions if padding is None else min(n_positions, len(table.weight) - padding - 1)


def _with_noise(
    vectors: torch.Tensor, noise: torch.Tensor, inputs: tuple[object, ...], ids: torch.Tensor | None
) -> torch.Tensor | None:
    """The vectors with the noise of the `ids`, or None if they are those of other tokens.

    A model may put the length first, and may pad the tokens or add its own on either side.
    """
    if not isinstance(vectors, torch.Tensor) or vectors.ndim != noise.ndim or vectors.shape[-1] != noise.shape[-1]:
        return None
    looked_up = inputs[0] if inputs and isinstance(inputs[0], torch.Tensor) else None
    n_rows, length, _ = noise.shape
    for row_axis in 0, 1:
        by_row = vectors.movedim(row_axis, 0)
        if len(by_row) != n_rows:
            continue
        for start in range(by_row.shape[1] - length + 1):
            window = slice(start, start + length)
            if ids is None or looked_up is None or torch.equal(looked_up.movedim(row_axis, 0)[:, window].to(ids), ids):
                noisy = vectors.clone()
                noisy.movedim(row_axis, 0)[:, window].add_(noise.to(vectors))
                return noisy
    return None
