"""A causal language model of Transformers as the model of an answer."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import cast

import numpy as np
import torch

from interplay._utils.types import Model, Preprocessor
from interplay._utils.validation import check_float
from interplay.adapters.answer.chat import Chat, Messages, plain_text
from interplay.adapters.answer.respondent import AnswerOptions, Respondent, Scoring
from interplay.adapters.text import continuations
from interplay.adapters.text.continuation_scores import Scorer
from interplay.adapters.text.language_model import LanguageModel
from interplay.adapters.text.network import Network
from interplay.adapters.text.prompts import Prompt, prompt_format
from interplay.adapters.text.readings import Continuations
from interplay.adapters.text.sequences import NOTHING, Sequences
from interplay.adapters.text.tree_runner import TreeRunner
from interplay.backends import huggingface
from interplay.backends.bfloat16 import gains_from_bfloat16
from interplay.backends.torch import evaluating, rounding
from interplay.core.adapter import Adapter, Batch, Identity
from interplay.core.facts import Facts
from interplay.core.subsets import Floats, Masks, end_masks

# The standard deviation of the noise on word embeddings, as in the on-manifold paper.
_DEFAULT_NOISE = 0.01


class CausalRespondent(Respondent):
    """Chats go through the model's own template. For a model without one, their messages are joined as plain text."""

    def __init__(self, model: Model, tokenizer: Preprocessor, pipeline: Model, options: AnswerOptions) -> None:
        options.refuse("a model whose token scores are known", "score")
        self.module = model
        self.options = options
        self.noise_std = check_float("noise", _DEFAULT_NOISE if options.noise is None else options.noise, minimum=0)
        self.language_model = LanguageModel(Network(model), tokenizer)
        self.language_model.require_causal()
        is_chat = tokenizer.chat_template is not None or "chat_template" in options.template_options
        if not is_chat:
            options.refuse("a model without a chat template, nor does tools=", "template_options")
        own = prompt_format(huggingface.unwrap(model), tokenizer, tokenizer.chat_template is not None, pipeline)
        template_options = {**own.template_options, **options.template_options}
        self.format = dataclasses.replace(own, is_chat=is_chat, template_options=template_options)

    def render(self, messages: Messages) -> str:
        try:
            return self.format.render([self._as_prompt(messages)])[0]
        except Exception as error:  # A template may fail in any way.
            roles = ", ".join(message["role"] for message in messages)
            raise ValueError(f"The model's chat template refuses messages from {roles}: {error}") from error

    def encode(self, chats: Sequence[Messages]) -> list[list[int]]:
        """The tokens of each chat, ready for the answer."""
        return [encoded.ids for encoded in self.format.encode(list(map(self.render, chats)))]

    def write(self, messages: Messages) -> str:
        [ids] = self.encode([messages])
        room = self._room_after(ids)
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
        # Decoding after the prompt's last token keeps the space that some tokenizers drop at the start of a text.
        with_last = written[0, len(ids) - 1 :]
        before, text = (tokenizer.decode(part, skip_special_tokens=True) for part in (with_last[:1], with_last))
        text = text.removeprefix(before).rstrip()
        return text.lstrip(" ") if self.format.is_chat else text

    def scoring(self, chat: Chat, text: str, rival: str | None) -> Scoring:
        messages = chat.messages(end_masks(len(chat.players))[0])
        [ids] = self.encode([messages])
        self._room_after(ids)
        self._require_every_part(chat)
        prompt = self._as_prompt(messages)
        answer_ids, ranges = continuations.encode_with_ranges(self.format, prompt, text)
        answers = (
            [answer_ids]
            if rival is None
            else [answer_ids, continuations.encode_continuation(self.format, prompt, rival)]
        )
        scores = _AnswerScores(self, chat, ids, Continuations(answers))
        original = scores.original_output()
        noise = f"{self.noise_std:g} on word embeddings" if self.noise_std else None
        facts = Facts(noise=noise, rounding=rounding(self.module, original[None]))
        return Scoring(_CausalAdapter(scores), scores.scorer.batcher, original, ranges, facts)

    def _as_prompt(self, messages: Messages) -> Prompt:
        return messages if self.format.is_chat else plain_text(messages)

    def _room_after(self, ids: Sequence[int]) -> float:
        limit = self.language_model.max_tokens
        if len(ids) >= limit:
            raise ValueError(f"The prompt has {len(ids):,} tokens, and the model takes at most {limit:,}. Shorten it.")
        return limit - len(ids)

    def _require_every_part(self, chat: Chat) -> None:
        """A template may silently leave out the roles that it does not know. Such a part would seem not to matter."""
        n_players = len(chat.players)
        *without_each, whole = (
            self.render(chat.messages(kept)) for kept in ~np.eye(n_players + 1, n_players, dtype=bool)
        )
        for name, passage, rendered in zip(chat.players, chat.passages, without_each, strict=True):
            if rendered == whole:
                raise ValueError(
                    f"The model's chat template leaves the part {name!r} out, so the model never sees it. Check its "
                    f"role, {passage.role!r}."
                )


class _AnswerScores:
    """The log-probabilities of an answer's tokens after masked chats, in one precision."""

    def __init__(self, respondent: CausalRespondent, chat: Chat, ids: list[int], answers: Continuations) -> None:
        self.respondent = respondent
        self.chat = chat
        self.ids = ids
        self.answers = answers
        self.quick: _AnswerScores | None = None
        self._vocabulary = np.unique(ids)
        self._noise: tuple[tuple[int, ...], torch.Tensor | None] = (), None
        self._run_on(respondent.language_model, may_share=True)

    def _run_on(self, language_model: LanguageModel, may_share: bool) -> None:
        self.language_model = language_model
        batch_size = self.respondent.options.batch_size
        trees = TreeRunner.if_possible(language_model, batch_size and batch_size * len(self.ids)) if may_share else None
        self.scorer = Scorer(language_model, self.answers.readings(), len(self.ids), trees, batch_size)

    def original_output(self) -> Floats:
        return self(end_masks(len(self.chat.players))[:1], ())[0]

    def __call__(self, kept: Masks, noise_seeds: tuple[int, ...]) -> Floats:
        prompts = self.respondent.encode([self.chat.messages(mask) for mask in kept])
        if noise_seeds:
            numbers = self.scorer(Sequences.of(prompts, list(map(self._places, prompts))), self._noise_of(noise_seeds))
        else:
            numbers = self.scorer(Sequences.of(prompts))
        return np.hstack(self.answers.log_probabilities(numbers))

    def _places(self, ids: list[int]) -> list[int]:
        """Each word of the whole prompt has one vector of noise, wherever it stands. So prefixes stay shared."""
        places = np.searchsorted(self._vocabulary, ids).clip(max=len(self._vocabulary) - 1)
        return np.where(self._vocabulary[places] == ids, places, NOTHING).tolist()

    def _noise_of(self, seeds: tuple[int, ...]) -> torch.Tensor | None:
        """The same tensor from batch to batch, by which the keys of a noisy prefix are known again."""
        if seeds != self._noise[0]:
            is_word = ~np.isin(self._vocabulary, self.respondent.format.tokenizer.all_special_ids)
            self._noise = seeds, self.language_model.network.draw_noise(self.respondent.noise_std, is_word, seeds)
        return self._noise[1]

    def in_bfloat16(self) -> "_AnswerScores":
        language_model = self.language_model.in_bfloat16()
        if self.quick is None or self.quick.language_model.network.model is not language_model.network.model:
            quick = copy.copy(self)
            quick.quick = None
            quick._noise = (), None
            quick._run_on(language_model, may_share=self.scorer.is_sharing)
            self.quick = quick
        return self.quick

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"quick": None}


@dataclasses.dataclass(frozen=True, eq=False)
class _CausalAdapter(Adapter):
    scores: _AnswerScores
    noise_seeds: tuple[int, ...] = ()

    def outputs(self, batch: Batch) -> Floats:
        return self.scores(batch.kept, self.noise_seeds)

    @property
    def is_network(self) -> bool:
        return True

    def route(self) -> str:
        return (self.scores.quick or self.scores).scorer.route

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        n_tokens = len(self.scores.ids) // 2 + max(map(len, self.scores.answers.ids))
        return gains_from_bfloat16(self.scores.respondent.module, n_rows, n_tokens)

    def in_bfloat16(self) -> "_CausalAdapter":
        return _CausalAdapter(self.scores.in_bfloat16(), self.noise_seeds)

    def perturbed(self, rng: np.random.Generator) -> "_CausalAdapter":
        seed = cast(int, cast(np.random.SeedSequence, rng.bit_generator.seed_seq).entropy)
        return _CausalAdapter(self.scores, (*self.noise_seeds, seed))

    def identity(self) -> Identity:
        scores = self.scores
        respondent = scores.respondent
        model = respondent.module, respondent.format.tokenizer.backend_tokenizer
        setup = respondent.format.identity(), respondent.noise_std
        return Identity(model, setup, (scores.chat, scores.ids, scores.answers.ids, self.noise_seeds))
