"""A PyTorch model that reads a text as tokens."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import torch

from interplay._utils.types import ModelInput, Preprocessor, ScoreFunction
from interplay._utils.validation import check_float
from interplay.adapters.text import words
from interplay.adapters.text.network import Network
from interplay.adapters.text.text_model import Replacements, TextModel, span_bounds
from interplay.adapters.text.tokens import MASKINGS, TokenBatch, Vocabulary, replacement_token, token_ids, tokenize
from interplay.core.adapter import Identity
from interplay.core.batching import Batcher
from interplay.core.facts import Span
from interplay.core.subsets import Floats, Integers, Masks

# One pass of the model, from token ids, each token's place in the text, and the noise of `_draw_noise`.
Forward: TypeAlias = Callable[[Integers, Integers, torch.Tensor | None], Floats]

# The tokens in one pass: of a transformer on a processor, and of any other model or device.
_CPU_TRANSFORMER_TOKENS = 2048
_OTHER_TOKENS = 16384
# Deletion makes inputs of many lengths, which run in groups of one length. So this many passes are asked for at once.
_PASSES_PER_DELETION_BATCH = 8
# The default standard deviation of the noise on word embeddings. The on-manifold paper has these for its models.
_TRANSFORMER_NOISE = 0.01
_OTHER_NOISE = 0.05


class TokenModel(TextModel):
    """Masks are applied to the token ids, so the text is tokenised only once."""

    def __init__(
        self,
        network: Network,
        tokenizer: Preprocessor,
        texts: tuple[str, ...],
        spans: list[Span],
        masking: str | None,
        noise: float | None,
        tokenizer_options: Mapping[str, object],
        score: ScoreFunction | None,
        batch_size: int | None,
    ) -> None:
        if tokenizer is None:
            raise ValueError(
                "A PyTorch model needs tokenizer=: a Hugging Face tokenizer, or a mapping from words to ids."
            )
        self.model = network.model
        self.texts = texts
        self._network = network
        self._score = score
        self._vocabulary = tokenizer if isinstance(tokenizer, Mapping) else None
        self._tokenizer: Preprocessor = Vocabulary(tokenizer) if isinstance(tokenizer, Mapping) else tokenizer
        self._tokenizer_options = tokenizer_options
        self._max_tokens = network.max_tokens(self._tokenizer)
        self._tokens = tokenize(self._tokenizer, texts, spans, self._max_tokens, **tokenizer_options)
        self.spans = self._tokens.spans

        # A transformer finds the end of its input by padding, so padding is no safe default for it.
        default_maskings = ["mask"] if network.is_transformer else MASKINGS
        self._stand_in, self.masking = replacement_token(self._tokenizer, masking, default_maskings)
        # A text that is deleted whole still needs one token.
        filler, _ = replacement_token(self._tokenizer, None, ["padding", "unknown"])
        self._empty_text_token = getattr(self._tokenizer, "bos_token_id", None) or filler or 0
        default_noise = _TRANSFORMER_NOISE if network.is_transformer else _OTHER_NOISE
        self.noise_std = check_float("noise", default_noise if noise is None else noise, minimum=0)

        is_cpu_transformer = network.is_transformer and network.device.type == "cpu"
        tokens_per_pass = _CPU_TRANSFORMER_TOKENS if is_cpu_transformer else _OTHER_TOKENS
        self._passes = Batcher(max(tokens_per_pass // max(len(self._tokens.ids), 1), 1), batch_size)
        n_passes = _PASSES_PER_DELETION_BATCH if self._stand_in is None else 1
        self.batcher = Batcher(n_passes * self._passes.size, first_paced=self._passes.size)

    def outputs(self, kept: Masks, replacements: Replacements | None, noise_seeds: tuple[int, ...]) -> Floats:
        return self._run_unpacked(self._groups(kept, replacements), self._draw_noise(noise_seeds), self._forward)

    def predict(self, texts: Iterable[ModelInput]) -> Floats:
        outputs = []
        for parts in map(words.as_texts, texts):
            spans = words.find(parts, "sentences")
            tokens = tokenize(self._tokenizer, parts, spans, self._max_tokens, **self._tokenizer_options)
            token_types = None if tokens.types is None else tokens.types[None]
            outputs.append(self._read(self._network(_inputs(tokens.ids[None], token_types)), 1))
        return np.concatenate(outputs)

    def identity(self) -> Identity:
        vocabulary = self._vocabulary or self._tokenizer.backend_tokenizer
        model = self.model, self._network.embedding, vocabulary
        setup = self._score, self._tokenizer_options, self._stand_in, self._empty_text_token, self.noise_std
        tokens = self._tokens
        return Identity(model, setup, (self.texts, span_bounds(self.spans), tokens.ids, tokens.players, tokens.types))

    def _groups(self, kept: Masks, replacements: Replacements | None) -> list[TokenBatch]:
        """The masked inputs, in groups of equal length."""
        if replacements is None:
            return list(self._tokens.masked(kept, self._stand_in, self._empty_text_token))
        # Many tokenizers spell a word after a space in another way.
        spaces = [" " if self.texts[span.text].endswith(" ", 0, span.start) else "" for span in self.spans]
        new_words = [
            {player: spaces[player] + row[player] for player in np.flatnonzero(~mask).tolist()}
            for mask, row in zip(kept, replacements, strict=True)
        ]
        ids = token_ids(self._tokenizer, {word for row in new_words for word in row.values()})
        return list(self._tokens.rewritten([{player: ids[word] for player, word in row.items()} for row in new_words]))

    def _draw_noise(self, seeds: tuple[int, ...]) -> torch.Tensor | None:
        return self._network.draw_noise(self.noise_std, ~self._tokens.special, seeds) if seeds else None

    def _token_noise(self, noise: torch.Tensor | None, places: Integers) -> torch.Tensor | None:
        """The noise of each token of some inputs, which follows it wherever it ends up."""
        return None if noise is None else noise[self._network.tensor(places)]

    def _run_unpacked(self, groups: Sequence[TokenBatch], noise: torch.Tensor | None, forward: Forward) -> Floats:
        """Run every input whole, and return the outputs in the order of the masks."""

        def run_group(ids: Integers, places: Integers) -> Floats:
            return self._passes.run(len(ids), lambda part: forward(ids[part], places[part], noise))

        outputs = np.concatenate([run_group(ids, places) for _, ids, places in groups])
        return outputs[np.concatenate([rows for rows, _, _ in groups]).argsort()]

    def _forward(self, ids: Integers, places: Integers, noise: torch.Tensor | None) -> Floats:
        token_types = None if self._tokens.types is None else self._tokens.types[places]
        return self._read(self._network(_inputs(ids, token_types), self._token_noise(noise, places)), len(ids))


def _inputs(ids: Integers, token_types: Integers | None) -> dict[str, Integers]:
    return {"input_ids": ids} if token_types is None else {"input_ids": ids, "token_type_ids": token_types}
