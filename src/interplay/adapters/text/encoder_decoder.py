"""The logits of an encoder-decoder model, and the scores of an output after many sources."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from interplay._utils.types import Model, Preprocessor
from interplay.adapters.text.bfloat16_decoder import adapt_copy
from interplay.adapters.text.network import Network
from interplay.adapters.text.readings import Reading, fetch
from interplay.adapters.text.sequences import NOTHING, Sequences
from interplay.adapters.text.sources import decoder_start
from interplay.backends import huggingface
from interplay.backends.torch import evaluating, placement
from interplay.core.batching import Batcher
from interplay.core.fast_path import SPREAD_TOLERANCE, FastPathCheck
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats, Integers

# The tokens in a pass, on a processor and on any other device.
_CPU_TOKENS = 2048
_OTHER_TOKENS = 16384
# The logits in a pass.
_MAX_LOGITS = 1 << 25
# Sources are sorted by length, so that little of a pass is padding. So this many passes are asked for at once.
_PASSES_PER_BATCH = 16
# Padding may make up this share of a pass's longest source, or this many tokens.
_MAX_PADDED_SHARE = 0.1
_FEW_TOKENS = 4
# In half precision, padding moves the scores by this share of their spread through rounding alone.
_HALF_PRECISION_TOLERANCE = 0.1


class EncoderDecoder:
    """An encoder-decoder model of Transformers, called through any wrappers.

    Attributes:
        network: The model.
        start: The tokens that the decoder is given before it writes.
        max_tokens: The longest source that it takes.
        max_written: The longest output that it can score.
    """

    def __init__(self, network: Network, tokenizer: Preprocessor) -> None:
        inner = huggingface.unwrap(network.model)
        if inner.main_input_name != "input_ids":
            raise TypeError(f"A {type(inner).__name__} reads {inner.main_input_name}, and not a text.")
        self.network = network
        self._tokenizer = tokenizer
        self._module = huggingface.without_parallelism(network.model)
        self.start = decoder_start(inner, tokenizer)
        self.max_tokens = _n_positions(network.config, "encoder")
        self.max_written = _n_positions(network.config, "decoder") - len(self.start) + 1

    def in_bfloat16(self) -> "EncoderDecoder":
        """The model's copy in bfloat16, whose logits are still computed in float32."""
        network = self.network.in_bfloat16()
        adapt_copy(network.model, self.network.model)
        return EncoderDecoder(network, self._tokenizer)

    def require_fit(self, n_tokens: int) -> None:
        if n_tokens > self.max_tokens:
            raise ValueError(
                f"The prompt has {n_tokens:,} tokens, and the model takes at most {self.max_tokens:,}. Shorten it."
            )

    def write(self, source: Sequence[int], max_tokens: int) -> list[int]:
        """The model's own output, without sampling and without the tokens that open and close it."""
        self.require_fit(len(source))
        ids = self.network.tensor(np.array([source]))
        with evaluating(self.network.model):
            written = self._module.generate(
                input_ids=ids,
                attention_mask=torch.ones_like(ids),
                decoder_input_ids=self.network.tensor(np.array([self.start])),
                decoder_start_token_id=self.start[0],
                max_new_tokens=int(min(max_tokens, self.max_written - 1)),
                max_length=None,
                do_sample=False,
            )
        output = written[0, len(self.start) :].tolist()
        while output and output[-1] in self._tokenizer.all_special_ids:
            output.pop()
        return output

    def logits(self, sources: Sequences, stem: Sequence[int], noise: torch.Tensor | None) -> torch.Tensor:
        """The logits (rows, steps, vocabulary) of an output's first token, and after each token of its `stem`."""
        network = self.network
        given = sources.ids[:, : sources.longest]
        ids = network.tensor(np.where(given == NOTHING, self._tokenizer.pad_token_id or 0, given))
        vectors = None if noise is None else noise[network.tensor(sources.places[:, : sources.longest])]
        with network.running(vectors, ids):
            outputs = self._module(
                input_ids=ids,
                attention_mask=network.tensor((given != NOTHING).astype(np.int64)),
                decoder_input_ids=network.tensor(np.tile([*self.start, *stem], (len(sources), 1))),
                use_cache=False,
                return_dict=True,
            )
        return outputs.logits[:, -len(stem) - 1 :]


class SourceScorer:
    """Takes readings of the decoder for each source. Sources of about one length are padded and run together.

    A check holds that to the model's own call on single sources, since some kinds of attention see padding.

    Args:
        model: The encoder-decoder.
        readings: What to read for each source.
        n_tokens: The length of the unmasked source.
        batch_size: The most sources in a pass.

    Attributes:
        batcher: How many sources to ask for at once.
    """

    route = "every prompt run whole"
    # An encoder reads in both directions, so sources that start alike have nothing to share.
    is_sharing = False
    has_shared = False

    def __init__(
        self, model: EncoderDecoder, readings: Sequence[Reading], n_tokens: int, batch_size: int | None
    ) -> None:
        self._model = model
        self._readings = readings
        self._n_steps = max(reading.n_steps for reading in readings)
        if self._n_steps > model.max_written:
            raise ValueError(
                f"The output has {self._n_steps:,} tokens, and the model writes at most {model.max_written:,}. "
                "Shorten it."
            )
        network = model.network
        tokens_per_pass = _CPU_TOKENS if network.is_on_cpu else _OTHER_TOKENS
        n_by_tokens = tokens_per_pass // (n_tokens + self._n_steps)
        n_by_logits = _MAX_LOGITS // (len(network.embedding.weight) * self._n_steps)
        self._passes = Batcher(max(min(n_by_tokens, n_by_logits), 1), batch_size)
        self.batcher = Batcher(_PASSES_PER_BATCH * self._passes.size, first_paced=self._passes.size)
        is_half = placement(network.model)["dtype"].itemsize <= 2
        self._padding = FastPathCheck(_HALF_PRECISION_TOLERANCE if is_half else SPREAD_TOLERANCE)
        self._padding_is_checked = False

    def shares_rightly(self) -> bool:
        return False

    def __call__(self, sources: Sequences, noise: torch.Tensor | None = None) -> Floats:
        """The numbers of all readings side by side, for each source. `noise` has a vector for each place."""
        self._model.require_fit(sources.longest)

        def unpadded(rows: Integers) -> Floats:
            some = sources.take(rows)
            return self._read(some, [group for group, _, _ in some.by_length()], noise)

        groups = _of_similar_length(sources.lengths)
        n_padded = [np.ptp(sources.lengths[group]) for group in groups]
        if not any(n_padded):
            return self._read(sources, groups, noise)
        suspects = [] if self._padding_is_checked else [int(groups[np.argmax(n_padded)][-1])]
        self._padding_is_checked = True
        return self._padding.run(len(sources), lambda: self._read(sources, groups, noise), unpadded, suspects)

    def _read(self, sources: Sequences, groups: Sequence[Integers], noise: torch.Tensor | None) -> Floats:
        places = np.concatenate(groups).argsort()[:, None]
        parts = [
            torch.cat([self._read_group(sources.take(group), reading, noise) for group in groups])
            for reading in self._readings
        ]
        orders = [places * reading.n_steps + np.arange(reading.n_steps) for reading in self._readings]
        return as_outputs(fetch(parts, orders), len(sources))

    def _read_group(self, sources: Sequences, reading: Reading, noise: torch.Tensor | None) -> torch.Tensor:
        def run_pass(part: slice) -> Model:
            logits = self._model.logits(sources.take(np.arange(part.start, part.stop)), reading.stem, noise)
            return reading.read(logits.flatten(0, 1), np.tile(np.arange(reading.n_steps), len(logits)))

        passes: list[Model] = list(self._passes.stream(len(sources), run_pass))
        return torch.cat(passes)


def _of_similar_length(lengths: Integers) -> list[Integers]:
    """The rows in groups, the longest first."""
    order = np.argsort(-lengths, kind="stable")
    groups = []
    while len(order):
        longest = lengths[order[0]]
        n_close = np.count_nonzero(longest - lengths[order] <= max(_MAX_PADDED_SHARE * longest, _FEW_TOKENS))
        groups.append(order[:n_close])
        order = order[n_close:]
    return groups


def _n_positions(config: Model, part: str) -> float:
    """The limit of the "encoder" or the "decoder". T5's relative positions set none, whatever its tokenizer says."""
    own = getattr(config, part, None) or config
    limits = (getattr(own, name, None) for name in (f"max_{part}_position_embeddings", "max_position_embeddings"))
    return next(filter(None, limits), math.inf)
