"""A model that takes a tokenizer's outputs."""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from interplay._utils.types import Model, ModelInput, ModelOutput
from interplay._utils.validation import check_float
from interplay.adapters.text import words
from interplay.adapters.text.encoding import IDS
from interplay.adapters.text.masked_tokens import Group, MaskedTokens, as_batch
from interplay.adapters.text.merging import CPU_FILLING_TOKENS, Tokens, joined, padded_length, padding_id
from interplay.adapters.text.options import TextOptions
from interplay.adapters.text.text_model import Replacements, TextModel, span_bounds
from interplay.backends import huggingface
from interplay.backends.bfloat16 import gains_from_bfloat16, score_in_float32
from interplay.backends.passes import Passes, Queued, collect, queued
from interplay.backends.torch import is_module, rounding, to_device
from interplay.core.adapter import Identity
from interplay.core.batch_context import FULL_PRECISION_TOLERANCE, HALF_PRECISION_TOLERANCE, Call, merged_or_alone
from interplay.core.batching import Batcher, Work, is_out_of_memory
from interplay.core.fast_path import SPREAD_TOLERANCE, FastPathCheck
from interplay.core.subsets import Floats, Integers, Masks

if TYPE_CHECKING:
    import torch

    from interplay.adapters.text.network import Network
    from interplay.backends.gradients import Interpolation

# The tokens in one pass: of a transformer on a processor, and of any other model. On a GPU the latter may grow.
_CPU_TRANSFORMER_TOKENS = 2048
_OTHER_TOKENS = 16384
# Inputs of many lengths run in groups of one length. So this many passes are asked for at once.
_PASSES_PER_MIXED_BATCH = 8
# The default standard deviation of the noise on word embeddings. The on-manifold paper has these for its models.
_TRANSFORMER_NOISE = 0.01
_OTHER_NOISE = 0.05
# In half precision, a batch may differ from single rows by this share of the outputs' spread through rounding alone.
_HALF_PRECISION_TOLERANCE = 0.1


class Runner(Protocol):
    """A PyTorch network or a graph, as a function of a tokenizer's outputs.

    Attributes:
        attends: Whether the model is a transformer, or takes an attention mask as one does.
        is_on_cpu: Whether it runs on a processor.
        keeps_rows_apart: Whether the rows of a batch are known not to affect each other.
    """

    model: Model
    embedding: Model
    attends: bool
    is_on_cpu: bool
    keeps_rows_apart: bool

    def __call__(self, inputs: Mapping[str, Integers], noise: Model = None) -> ModelOutput: ...

    def takes_noise(self, example: Mapping[str, Integers]) -> bool: ...

    def draw_noise(self, std: float, is_noisy: Masks, seeds: tuple[int, ...]) -> Model: ...


class TokenModel(TextModel):
    """Its outputs are those of `model(**tokenizer(masked text))`, computed in batches of equal length."""

    def __init__(self, runner: Runner, masked: MaskedTokens, options: TextOptions) -> None:
        self.model = runner.model
        self._masked = masked
        self.texts = masked.as_text.texts
        self.spans = masked.spans
        self.masking = masked.masking
        edits_ids = masked.is_vocabulary or (masked.edits_ids and not options.has_imputer)
        self.route = None if edits_ids else "each masked text tokenised"
        # Format 1 always edited ids and never padded. Only a bare model of Transformers got more than the ids.
        is_bare = huggingface.is_own_class(self.model)
        gets_the_same = is_bare or (masked.is_vocabulary and not runner.attends)
        self.has_format_1_inputs = edits_ids and gets_the_same and not masked.encoder.options
        self._runner = runner
        self._score = options.score
        self.noise_std = self._choose_noise(options.noise)
        self._is_batching_checked = runner.keeps_rows_apart
        self._is_in_bfloat16 = False

        tokens_per_pass = _CPU_TRANSFORMER_TOKENS if runner.attends and runner.is_on_cpu else _OTHER_TOKENS
        self._passes = Passes(max(tokens_per_pass // len(masked.tokens.ids), 1), options.batch_size, runner.is_on_cpu)
        n_passes = 1 if edits_ids and not masked.deletes else _PASSES_PER_MIXED_BATCH
        self.batcher = Batcher(max(n_passes * self._passes.size, self._passes.max_batch), first_paced=self._passes.size)

    def outputs(self, kept: Masks, replacements: Replacements | None, noise_seeds: tuple[int, ...]) -> Floats:
        is_noisy = ~self._masked.tokens.special
        noise = self._runner.draw_noise(self.noise_std, is_noisy, noise_seeds) if noise_seeds else None
        groups = self._masked.groups(kept, replacements, with_places=noise is not None)
        outputs = collect([each for group in groups for each in self._queue_group(group, noise)])
        return outputs[np.concatenate([group.rows for group in groups]).argsort()]

    def interpolation(self, noise_seeds: tuple[int, ...]) -> "Interpolation | None":
        if not is_module(self.model):
            return None
        from interplay.adapters.text.slopes import interpolate_tokens

        network: Model = self._runner
        noise = network.draw_noise(self.noise_std, ~self._masked.tokens.special, noise_seeds) if noise_seeds else None
        return interpolate_tokens(network, self._masked, self._score, noise, self._passes.size)

    def predict(self, texts: Iterable[ModelInput]) -> Floats:
        encodings = (self._masked.encoder.encode_one(words.as_texts(text)) for text in texts)
        return np.concatenate([self._read(self._runner(as_batch(encoding)), 1) for encoding in encodings])

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        return gains_from_bfloat16(self.model, n_rows, len(self._masked.tokens.ids))

    def in_bfloat16(self) -> "TokenModel":
        example = as_batch(self._masked.original) if self._score is None else None
        quick = copy.copy(self)
        quick._is_in_bfloat16 = True
        quick._runner = cast("Network", self._runner).in_bfloat16(example)
        quick.model = quick._runner.model
        if self._score is not None:
            quick._score = partial(score_in_float32, self._score)
        return quick

    def identity(self) -> Identity:
        masked = self._masked
        model = self.model, self._runner.embedding, masked.encoder.content
        setup = self._score, masked.encoder.options, masked.encoder.filler, self.noise_std
        text = self.texts, span_bounds(self.spans), masked.original, masked.tokens.players, self.masking
        return Identity(model, setup, text)

    def _choose_noise(self, noise: float | None) -> float:
        """By default there is noise wherever it can be added. Noise that was asked for must be."""
        default = _TRANSFORMER_NOISE if self._runner.attends else _OTHER_NOISE
        std = check_float("noise", default if noise is None else noise, minimum=0)
        has_offsets = self._masked.encoder.has_offsets
        if not std or (has_offsets and self._runner.takes_noise(as_batch(self._masked.original))):
            return std
        if noise is None:
            return 0.0
        if not has_offsets:
            raise ValueError("noise= needs a tokenizer that gives offsets, to follow each word. Leave it out.")
        raise ValueError(
            "noise= cannot apply: no embedding table was seen to look the tokens up, as in a scripted or exported "
            "model. Leave it out, or pass a PyTorch model's table as embedding=."
        )

    def _queue_group(self, group: Group, noise: "torch.Tensor | None") -> list[Queued]:
        def take(start: int, rows: slice) -> Tokens:
            rows = slice(start + rows.start, start + rows.stop)
            inputs = {name: values[rows] for name, values in group.inputs.items()}
            return Tokens(inputs, None if noise is None else noise[to_device(group.places[rows], noise.device)])

        def launch(part: slice) -> Queued:
            return merged_or_alone(
                lambda: self._shared_call(group, noise is None, part.stop - part.start, partial(take, part.start)),
                lambda: self._run_pass(lambda rows: self._forward(take(0, rows)), part),
            )

        return self._passes.queue(len(group.rows), launch)

    def _forward(self, tokens: Tokens) -> Queued:
        returned = self._runner(*tokens)
        return queued(returned if self._score is None else self._score(returned), len(tokens.inputs[IDS]))

    def _shared_call(self, group: Group, is_plain: bool, n_rows: int, take: Callable[[slice], Tokens]) -> Call:
        """A pass that other texts of a data set may fill up."""
        runner = self._runner
        length = max(group.inputs[IDS].shape[1], 1)
        pad_id = padding_id(runner, group.inputs) if self._score is None else None  # A score may read every token.
        widest = length if pad_id is None else padded_length(length)
        capacity = self._passes.size * length // widest
        if runner.attends and runner.is_on_cpu:
            capacity = min(capacity, CPU_FILLING_TOKENS // widest)
        is_half = self._is_in_bfloat16 or rounding(self.model, np.ones(1)) is not None
        return Call(
            kind=(id(self.model), is_plain, widest, *group.inputs),
            n_rows=n_rows,
            take=take,
            run=lambda pieces: collect([self._forward(joined(pieces, pad_id))]),
            capacity=capacity if self._is_batching_checked else 0,
            length=length,
            tolerance=HALF_PRECISION_TOLERANCE if is_half else FULL_PRECISION_TOLERANCE,
        )

    def _run_pass(self, forward: Work, part: slice) -> Queued:
        """The outputs of a batch. A model that takes none, or mixes its rows, gets single rows from then on."""
        n_rows = part.stop - part.start
        if n_rows == 1:
            return forward(part)

        def one_by_one(indices: Iterable[int]) -> Floats:
            return collect([forward(slice(part.start + index, part.start + index + 1)) for index in indices])

        try:
            outputs = forward(part)
        except Exception as error:
            # A decoder without a padding token takes no batch, nor does a graph that was exported for one row.
            if is_out_of_memory(error):
                raise
            outputs = one_by_one(range(n_rows))
            self._passes.size = 1
            return outputs
        if self._is_batching_checked:
            return outputs
        outputs = collect([outputs])
        is_half = rounding(self.model, outputs) is not None
        check = FastPathCheck(_HALF_PRECISION_TOLERANCE if is_half else SPREAD_TOLERANCE)
        checked = check.run(n_rows, lambda: outputs, one_by_one)
        self._is_batching_checked = True
        if check.has_fallen_back:
            self._passes.size = 1
        return checked
