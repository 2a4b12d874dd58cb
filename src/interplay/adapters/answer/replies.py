"""Scores from a model that only replies: whether the answer stays the same, or the user's own number."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from interplay._utils.awaiting import resolved
from interplay.adapters.answer.chat import Chat, Messages
from interplay.adapters.answer.respondent import AnswerOptions, Respondent, Scoring
from interplay.adapters.answer.sameness import SamenessReadout, Wording
from interplay.adapters.answer.spans import Range, SpanReadout, sentences_of
from interplay.core.adapter import Adapter, Batch, Identity
from interplay.core.batching import Batcher
from interplay.core.facts import SAMENESS_SCALE
from interplay.core.subsets import Floats, end_masks


class ReplyRespondent(Respondent):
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
            wordings = tuple(Wording(each) for each in (text, rival) if each is not None)
            readout = SamenessReadout(
                "values",
                SAMENESS_SCALE,
                tuple(sentences_of(text)),
                name=text.strip(),
                text=text,
                ranges=tuple(wordings[0].ranges),
                rival_ranges=tuple(wordings[-1].ranges),
            )
        else:
            wordings = ()
            readout = _NumberReadout("values", "score", name=text.strip(), text=text, ranges=((0, len(text)),))
        adapter = self.adapter(chat, wordings)
        return Scoring(adapter, self.batcher(), adapter.read(reply), list(readout.ranges), readout=readout)

    def adapter(self, chat: Chat, wordings: tuple[Wording, ...]) -> "ReplyAdapter":
        return ReplyAdapter(self, chat, wordings)


@dataclass(frozen=True, eq=False)
class ReplyAdapter(Adapter):
    """Its outputs are what each reply has of the `wordings` or, if there are none, the reply's number."""

    respondent: ReplyRespondent
    chat: Chat
    wordings: tuple[Wording, ...]
    is_repeat: bool = False

    def outputs(self, batch: Batch) -> Floats:
        replies = self.respondent.replies([self.chat.messages(kept) for kept in batch.kept], self.is_repeat)
        return np.array([self.read(reply) for reply in replies])

    def read(self, reply: object) -> Floats:
        if not self.wordings:
            return np.array([self._number(reply)])
        if not isinstance(reply, str):
            raise TypeError(
                f"The model's reply to the whole prompt is a text, but another is {str(reply)[:60]!r}. Return a "
                "text every time, if need be an empty one."
            )
        wording = Wording(reply)
        return np.concatenate([each.found_in(wording) for each in self.wordings])

    def _number(self, reply: object) -> float:
        score = self.respondent.options.score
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
        sentences = [wording.sentences for wording in self.wordings]
        return Identity(self.respondent.identity(), ("replies", self.respondent.options.score), (self.chat, sentences))


@dataclass(frozen=True)
class _NumberReadout(SpanReadout):
    def contrasted(self, span: Range, alternative: str) -> SpanReadout:
        raise ValueError("This game's score is your own number, so it has no contrast. Put the contrast in score=.")

    def __call__(self, outputs: Floats) -> Floats:
        return outputs[:, 0]
