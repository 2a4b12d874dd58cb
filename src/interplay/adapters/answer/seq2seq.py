"""An encoder-decoder model of Transformers as the model of an answer."""

from collections.abc import Sequence

from interplay._utils.types import Model, Preprocessor
from interplay.adapters.answer.chat import Messages
from interplay.adapters.answer.chat_model import AnswerOptions
from interplay.adapters.answer.local import LocalChatModel
from interplay.adapters.text.encoder_decoder import EncoderDecoder, SourceScorer
from interplay.adapters.text.network import Network
from interplay.adapters.text.prompts import Encoded, Prompt
from interplay.adapters.text.readings import Reading
from interplay.adapters.text.sources import encode_output, source_format


class Seq2SeqChatModel(LocalChatModel):
    """The encoder reads the chat, and the decoder writes the answer."""

    language_model: EncoderDecoder

    def __init__(self, model: Model, tokenizer: Preprocessor, options: AnswerOptions) -> None:
        own_format = source_format(tokenizer, tokenizer.chat_template is not None)
        super().__init__(EncoderDecoder(Network(model), tokenizer), own_format, options)

    def write(self, messages: Messages) -> str:
        [ids] = self.encode([messages])
        written = self.language_model.write(ids, self.options.max_tokens)
        self._warn_if_cut_off(written)
        return self.format.tokenizer.decode(written, skip_special_tokens=True).strip()

    def require_fit(self, ids: Sequence[int]) -> None:
        self.language_model.require_fit(len(ids))

    def encode_answer(self, prompt: Prompt, text: str) -> Encoded:
        return encode_output(self.format.tokenizer, text)

    def new_scorer(
        self, language_model: EncoderDecoder, readings: Sequence[Reading], n_tokens: int, may_share: bool
    ) -> SourceScorer:
        return SourceScorer(language_model, readings, n_tokens, self.options.batch_size)

    def identity(self) -> object:
        return super().identity(), self.language_model.start
