"""Scores from a model that only replies: whether the answer stays the same, or the user's own number."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from interplay._utils.awaiting import resolved
from interplay.adapters.answer.chat import Chat, Messages
from interplay.adapters.answer.chat_model import AnswerOptions, ChatModel, Scoring
from interplay.adapters.answer.spans import Range, SpanReadout, sentences_of
from interplay.adapters.answer.word_overlap import WordOverlapReadout, Words
from interplay.core.adapter import Adapter, Batch, Identity
from interplay.core.batching import Batcher
from interplay.core.facts import WORD_OVERLAP_SCALE
from interplay.core.subsets import Floats, end_masks

# The time to align a reply with the answer grows with the square of their length.
MAX_COMPARED_WORDS = 10_000


class ReplyChatModel(ChatModel):
    """A model whose token scores are unknown."""

    def __init__(self, options: AnswerOptions) -> None:
        if options.score is not None and not callable(options.score):
            raise TypeError(f"score must be a function from a reply to a number, not {options.score!r}.")
        self.options = options

    @abstractmethod
    def reply(self, messages: Messages) -> object:
        """The reply to the whole prompt. It is asked for only once."""

    @abstractmethod
    def replies(self, chats: Sequence[Messages], is_repeat: bool) -> list[object]:
        """The reply to each chat. A repeat measures noise, so no earlier reply may stand in for it."""

    @abstractmethod
    def batcher(self) -> Batcher:
        """How many chats `replies` gets at once."""

    @abstractmethod
    def identity(self) -> object:
        """All that decides the replies."""

    def write(self, messages: Messages) -> str:
        reply = self.reply(messages)
        if not isinstance(reply, str):
            raise TypeError(
                f"The model's reply is {str(reply)[:60]!r}, which is not a text. Return the reply's text; or, to "
                "explain a number, pass the answer that it is about as text=."
            )
        return reply

    def scoring(self, chat: Chat, text: str, rival: str | None) -> Scoring:
        reply = self.reply(chat.messages(end_masks(len(chat.players))[0]))
        readout: SpanReadout
        if self.options.score is None and isinstance(reply, str):
            references = tuple(Words(each) for each in (text, rival) if each is not None)
            _check_length(len(references[0].ranges))
            readout = WordOverlapReadout(
                "values",
                WORD_OVERLAP_SCALE,
                tuple(sentences_of(text)),
                name=text.strip(),
                text=text,
                ranges=tuple(references[0].ranges),
                rival_ranges=tuple(references[-1].ranges),
            )
        else:
            references = ()
            readout = _NumberReadout("values", "score", name=text.strip(), text=text, ranges=((0, len(text)),))
        adapter = self.adapter(chat, references)
        return Scoring(adapter, self.batcher(), adapter.read(reply), list(readout.ranges), readout=readout)

    def adapter(self, chat: Chat, references: tuple[Words, ...]) -> "ReplyAdapter":
        return ReplyAdapter(self, chat, references)


def _check_length(n_words: int) -> None:
    if n_words > MAX_COMPARED_WORDS:
        raise ValueError(
            f"The answer has {n_words:,} words, and the limit for comparing replies with it is "
            f"{MAX_COMPARED_WORDS:,}. Pass a part of it as text= (--text), or a score= for each reply."
        )


@dataclass(frozen=True, eq=False)
class ReplyAdapter(Adapter):
    """Its outputs are what each reply has of the `references` or, if there are none, the reply's number."""

    chat_model: ReplyChatModel
    chat: Chat
    references: tuple[Words, ...]
    is_repeat: bool = False

    def outputs(self, batch: Batch) -> Floats:
        replies = self.chat_model.replies([self.chat.messages(kept) for kept in batch.kept], self.is_repeat)
        return np.array([self.read(reply) for reply in replies])

    def read(self, reply: object) -> Floats:
        if not self.references:
            return np.array([self._number(reply)])
        if not isinstance(reply, str):
            raise TypeError(
                f"The model's reply to the whole prompt is a text, but another is {str(reply)[:60]!r}. Return a "
                "text every time, if need be an empty one."
            )
        words = Words(reply)
        return np.concatenate([each.found_in(words) for each in self.references])

    def _number(self, reply: object) -> float:
        score = self.chat_model.options.score
        number: object = reply if score is None else resolved(score(reply))
        if getattr(number, "ndim", None) == 0:  # A scalar of NumPy or PyTorch.
            number = number.item()  # type: ignore[attr-defined]
        if isinstance(number, Real) and math.isfinite(number):
            return float(number)
        if score is None:
            raise TypeError(
                f"The model must return a text every time or a finite number every time, not {str(reply)[:60]!r}. "
                "To turn other replies into numbers, pass score=."
            )
        raise ValueError(
            f"score must return a finite number, but returns {str(number)[:60]!r} for the reply {str(reply)[:60]!r}."
        )

    @property
    def is_noisy(self) -> bool:
        return True

    def repeating(self) -> "ReplyAdapter":
        return replace(self, is_repeat=True)

    def identity(self) -> Identity:
        sentences = [each.sentences for each in self.references]
        return Identity(self.chat_model.identity(), ("replies", self.chat_model.options.score), (self.chat, sentences))


@dataclass(frozen=True)
class _NumberReadout(SpanReadout):
    def contrasted(self, span: Range, alternative: str) -> SpanReadout:
        raise ValueError("This game's score is your own number, so it has no contrast. Put the contrast in score=.")

    def __call__(self, outputs: Floats) -> Floats:
        return outputs[:, 0]
