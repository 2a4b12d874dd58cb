"""A causal language model of Transformers as the model of an answer."""

from collections.abc import Sequence

import numpy as np
import torch

from interplay._utils.types import Model, Preprocessor
from interplay.adapters.answer.chat import Messages
from interplay.adapters.answer.chat_model import AnswerOptions
from interplay.adapters.answer.local import LocalChatModel
from interplay.adapters.text import continuations
from interplay.adapters.text.continuation_scores import Scorer
from interplay.adapters.text.language_model import LanguageModel
from interplay.adapters.text.network import Network
from interplay.adapters.text.prompts import Encoded, Prompt, prompt_format
from interplay.adapters.text.readings import Reading
from interplay.adapters.text.tree_runner import TreeRunner
from interplay.backends import huggingface
from interplay.backends.torch import evaluating


class CausalChatModel(LocalChatModel):
    """The answer continues the prompt, so prompts that start alike share their computation."""

    language_model: LanguageModel

    def __init__(self, model: Model, tokenizer: Preprocessor, pipeline: Model, options: AnswerOptions) -> None:
        own = prompt_format(huggingface.unwrap(model), tokenizer, tokenizer.chat_template is not None, pipeline)
        super().__init__(LanguageModel(Network(model), tokenizer), own, options)
        self.language_model.require_causal()

    def write(self, messages: Messages) -> str:
        [ids] = self.encode([messages])
        self.require_fit(ids)
        room = self.language_model.max_tokens - len(ids)
        tokens = self.language_model.network.tensor(np.array([ids]))
        tokenizer = self.format.tokenizer
        with evaluating(self.module):
            written = huggingface.without_parallelism(self.module).generate(
                input_ids=tokens,
                attention_mask=torch.ones_like(tokens),
                max_new_tokens=int(min(self.options.max_tokens, room)),
                do_sample=False,
                pad_token_id=self.format.start_token,
            )
        self._warn_if_cut_off(written[0, len(ids) :].tolist())
        # Decoding after the prompt's last token keeps the space that some tokenizers drop at the start of a text.
        with_last = written[0, len(ids) - 1 :]
        before, text = (tokenizer.decode(part, skip_special_tokens=True) for part in (with_last[:1], with_last))
        text = text.removeprefix(before).rstrip()
        return text.lstrip(" ") if self.format.is_chat else text

    def require_fit(self, ids: Sequence[int]) -> None:
        limit = self.language_model.max_tokens
        if len(ids) >= limit:
            raise ValueError(f"The prompt has {len(ids):,} tokens, and the model takes at most {limit:,}. Shorten it.")

    def encode_answer(self, prompt: Prompt, text: str) -> Encoded:
        return continuations.encode_with_ranges(self.format, prompt, text)

    def new_scorer(
        self, language_model: LanguageModel, readings: Sequence[Reading], n_tokens: int, may_share: bool
    ) -> Scorer:
        batch_size = self.options.batch_size
        trees = TreeRunner.if_possible(language_model, batch_size and batch_size * n_tokens) if may_share else None
        return Scorer(language_model, readings, n_tokens, trees, batch_size)
