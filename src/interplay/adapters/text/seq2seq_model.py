"""The probability that an encoder-decoder model gives to an output for masked sources."""

from collections.abc import Callable, Sequence
from typing import cast

from interplay.adapters.text.causal_model import CausalModel
from interplay.adapters.text.encoder_decoder import EncoderDecoder, SourceScorer
from interplay.adapters.text.readings import Reading
from interplay.adapters.text.sources import encode_output
from interplay.core.adapter import Identity

# The longest output that a model writes as its own target.
_MAX_OUTPUT_TOKENS = 256


class Seq2SeqModel(CausalModel):
    """The prompt goes to the encoder, and the targets to the decoder. By default it is the model's whole output."""

    @property
    def _encoder_decoder(self) -> EncoderDecoder:
        return cast(EncoderDecoder, self._language_model)

    def identity(self) -> Identity:
        identity = super().identity()
        return identity._replace(setup=(identity.setup, self._encoder_decoder.start))

    def _new_scorer(self, readings: Sequence[Reading]) -> SourceScorer:
        return SourceScorer(self._encoder_decoder, readings, len(self._prompts.ids), self._batch_size)

    def _encode(
        self, targets: Sequence[str], add_space: bool | None, next_token: Callable[[Sequence[int]], int]
    ) -> list[list[int]]:
        if add_space is not None:
            raise ValueError("add_space= does not apply to an encoder-decoder, whose output is a text of its own.")
        if self._score is not None:
            return []
        if targets:
            return self._distinct(targets, [encode_output(self._tokenizer, target).ids for target in targets])
        written = self._encoder_decoder.write(self._prompts.ids.tolist(), _MAX_OUTPUT_TOKENS)
        if not written:
            raise ValueError("The model's output is empty, so there is nothing to explain. Pass one as target=.")
        return [written]
