"""What the language models of Transformers have in common as the model of an answer."""

import copy
import dataclasses
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial

import numpy as np

from interplay._utils.types import Model
from interplay._utils.validation import check_float
from interplay.adapters.answer.chat import Chat, Messages
from interplay.adapters.answer.chat_model import AnswerOptions, ChatModel, Scoring
from interplay.adapters.answer.template import as_prompt, render_chat, require_every_part, require_tools_shown
from interplay.adapters.text.noise import LANGUAGE_MODEL_NOISE, PromptNoise, noise_name, seed_of
from interplay.adapters.text.prompts import Encoded, Prompt, PromptFormat, vocabulary_of
from interplay.adapters.text.readings import Continuations, Reading
from interplay.adapters.text.sequences import NOTHING, Sequences
from interplay.backends import huggingface
from interplay.backends.bfloat16 import BuiltOnCopy, gains_from_bfloat16
from interplay.backends.torch import rounding
from interplay.core.adapter import Adapter, Batch, Identity
from interplay.core.facts import Facts
from interplay.core.subsets import Floats, Masks, end_masks


class LocalChatModel(ChatModel):
    """Chats go through the model's own template. For a model without one, their messages are joined as plain text.

    Args:
        language_model: A `LanguageModel` or an `EncoderDecoder`.
        own: The format of its prompts, before the user's options.
    """

    def __init__(self, language_model: Model, own: PromptFormat, options: AnswerOptions) -> None:
        options.refuse("a model whose token scores are known", "score")
        self.language_model = language_model
        self.module = language_model.network.model
        self.options = options
        noise = LANGUAGE_MODEL_NOISE if options.noise is None else options.noise
        self.noise_std = check_float("noise", noise, minimum=0)
        is_chat = own.is_chat or "chat_template" in options.template_options
        if not is_chat:
            options.refuse("a model without a chat template, nor does tools=", "template_options")
        template_options = {**own.template_options, **options.template_options}
        self.format = dataclasses.replace(own, is_chat=is_chat, template_options=template_options)
        require_tools_shown(self.format)

    @abstractmethod
    def require_fit(self, ids: Sequence[int]) -> None:
        """Refuse a prompt that is too long."""

    @abstractmethod
    def encode_answer(self, prompt: Prompt, text: str) -> Encoded:
        """The tokens of an answer to this prompt, and the characters of each."""

    @abstractmethod
    def new_scorer(self, language_model: Model, readings: Sequence[Reading], n_tokens: int, may_share: bool) -> Model:
        """What takes the readings after prompts of up to `n_tokens`, on the model or on its copy in bfloat16."""

    def identity(self) -> object:
        """What the scores depend on, besides the model, its vocabulary and the input."""
        return self.format.identity(), self.noise_std

    def render(self, messages: Messages) -> str:
        return render_chat(self.format, messages)

    def encode(self, chats: Sequence[Messages]) -> list[list[int]]:
        """The tokens of each chat, ready for the answer."""
        return [encoded.ids for encoded in self.format.encode(list(map(self.render, chats)))]

    def scoring(self, chat: Chat, text: str, rival: str | None) -> Scoring:
        messages = chat.messages(end_masks(len(chat.players))[0])
        [ids] = self.encode([messages])
        self.require_fit(ids)
        require_every_part(chat, self.render)
        prompt = as_prompt(self.format, messages)
        answer_ids, ranges = self.encode_answer(prompt, text)
        answers = [answer_ids] if rival is None else [answer_ids, self.encode_answer(prompt, rival).ids]
        scores = _AnswerScores(self, chat, ids, Continuations(answers))
        original = scores.original_output()
        facts = Facts(noise=noise_name(self.noise_std), rounding=rounding(self.module, original[None]))
        return Scoring(_LocalAdapter(scores), scores.scorer.batcher, original, ranges, facts)

    def _warn_if_cut_off(self, written: Sequence[int]) -> None:
        generation = huggingface.unwrap(self.module).generation_config
        ends = np.append(generation.eos_token_id or [], self.format.tokenizer.eos_token_id)
        if len(written) >= self.options.max_tokens and written[-1] not in ends:
            message = f"The answer was cut off after {len(written):,} tokens. Raise max_tokens to explain all of it."
            warnings.warn(message, UserWarning, stacklevel=4)


class _AnswerScores:
    """The log-probabilities of an answer's tokens after masked chats, in one precision."""

    def __init__(self, chat_model: LocalChatModel, chat: Chat, ids: list[int], answers: Continuations) -> None:
        self.chat_model = chat_model
        self.chat = chat
        self.ids = ids
        self.answers = answers
        self._vocabulary = np.unique(ids)
        self._run_on(chat_model.language_model, may_share=True)

    def _run_on(self, language_model: Model, may_share: bool) -> None:
        self.language_model = language_model
        self.scorer = self.chat_model.new_scorer(language_model, self.answers.readings(), len(self.ids), may_share)
        is_word = ~np.isin(self._vocabulary, self.chat_model.format.tokenizer.all_special_ids)
        self._noise = PromptNoise(language_model.network, self.chat_model.noise_std, is_word)
        self._in_bfloat16: BuiltOnCopy[_AnswerScores] = BuiltOnCopy()

    @property
    def route(self) -> str:
        return (self._in_bfloat16.latest or self).scorer.route

    def original_output(self) -> Floats:
        return self(end_masks(len(self.chat.players))[:1], ())[0]

    def __call__(self, kept: Masks, noise_seeds: tuple[int, ...]) -> Floats:
        prompts = self.chat_model.encode([self.chat.messages(mask) for mask in kept])
        if noise_seeds:
            numbers = self.scorer(Sequences.of(prompts, list(map(self._places, prompts))), self._noise.of(noise_seeds))
        else:
            numbers = self.scorer(Sequences.of(prompts))
        return np.hstack(self.answers.log_probabilities(numbers))

    def _places(self, ids: list[int]) -> list[int]:
        """Each word of the whole prompt has one vector of noise, wherever it stands. So prefixes stay shared."""
        places = np.searchsorted(self._vocabulary, ids).clip(max=len(self._vocabulary) - 1)
        return np.where(self._vocabulary[places] == ids, places, NOTHING).tolist()

    def in_bfloat16(self) -> "_AnswerScores":
        language_model = self.language_model.in_bfloat16()
        return self._in_bfloat16.get(language_model.network.model, partial(self._copy_on, language_model))

    def _copy_on(self, language_model: Model) -> "_AnswerScores":
        other = copy.copy(self)
        other._run_on(language_model, may_share=self.scorer.is_sharing)
        return other


@dataclasses.dataclass(frozen=True, eq=False)
class _LocalAdapter(Adapter):
    scores: _AnswerScores
    noise_seeds: tuple[int, ...] = ()

    def outputs(self, batch: Batch) -> Floats:
        return self.scores(batch.kept, self.noise_seeds)

    @property
    def is_network(self) -> bool:
        return True

    def route(self) -> str:
        return self.scores.route

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        n_tokens = len(self.scores.ids) // 2 + max(map(len, self.scores.answers.ids))
        return gains_from_bfloat16(self.scores.chat_model.module, n_rows, n_tokens)

    def in_bfloat16(self) -> "_LocalAdapter":
        return _LocalAdapter(self.scores.in_bfloat16(), self.noise_seeds)

    def perturbed(self, rng: np.random.Generator) -> "_LocalAdapter":
        return _LocalAdapter(self.scores, (*self.noise_seeds, seed_of(rng)))

    def identity(self) -> Identity:
        scores = self.scores
        chat_model = scores.chat_model
        model = chat_model.module, vocabulary_of(chat_model.format.tokenizer)
        return Identity(model, chat_model.identity(), (scores.chat, scores.ids, scores.answers.ids, self.noise_seeds))
