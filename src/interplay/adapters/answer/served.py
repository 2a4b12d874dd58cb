"""An `Endpoint` as the model of an answer: what both of its routes share, and the route of replies."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from interplay._utils.types import FilePath
from interplay.adapters.answer.chat import Chat, Messages
from interplay.adapters.answer.chat_model import AnswerOptions, ChatModel
from interplay.adapters.answer.replies import ReplyAdapter, ReplyChatModel
from interplay.adapters.answer.word_overlap import Words
from interplay.backends.endpoint import CHAT_PATH, Endpoint
from interplay.backends.endpoint_client import EndpointError, Json
from interplay.backends.endpoint_requests import Request, Requester
from interplay.core.adapter import Adapter
from interplay.core.batching import Batcher
from interplay.core.identity.fingerprint import fingerprint
from interplay.core.protocols import Quote
from interplay.core.subsets import Masks, end_masks

# All that a method asks for at once is one batch, so that the window stays full and the cap sees the whole cost.
BATCH_SIZE = 1 << 16


class ServedChatModel(ChatModel):
    """A model behind a server."""

    requester: Requester
    options: AnswerOptions

    def cached(self, path: FilePath, key: str | None) -> Self:
        chat_model = copy.copy(self)
        chat_model.requester = self.requester.cached(path, key)
        return chat_model

    def identity(self) -> object:
        """All that decides the server's answers, as far as it can be known from here."""
        endpoint = self.requester.endpoint
        options = self.options
        return endpoint.base_url, endpoint.model, endpoint.options, options.max_tokens, dict(options.template_options)


class ServedAdapter(Adapter):
    """Each row is a request."""

    chat_model: ServedChatModel
    chat: Chat

    @abstractmethod
    def request(self, kept: Masks) -> Request:
        """The request of one mask."""

    def quote(self, n_rows: int) -> Quote:
        return self.chat_model.requester.quote(n_rows, list(map(self.request, end_masks(len(self.chat.players)))))

    def own_key(self) -> str:
        return fingerprint(self.identity().model)


class ServedReplies(ServedChatModel, ReplyChatModel):
    """The server applies its own template, and writes a reply to each chat."""

    def __init__(self, endpoint: Endpoint, options: AnswerOptions) -> None:
        super().__init__(options)
        if options.template_options.keys() - {"tools"}:
            raise ValueError(
                "template_options= does not apply to a server that writes replies. If it takes them, pass them as "
                "Endpoint(options={'chat_template_kwargs': ...})."
            )
        self.requester = Requester(endpoint)

    def request(self, messages: Messages, is_repeat: bool) -> Request:
        body = {"messages": messages, "temperature": 0, "max_tokens": self.options.max_tokens}
        body |= {**self.options.template_options, **self.requester.endpoint.options}
        if "max_completion_tokens" in body:
            del body["max_tokens"]
        return Request(CHAT_PATH, body, _read_reply, is_repeat=is_repeat)

    def reply(self, messages: Messages) -> object:
        return self.replies([messages], is_repeat=False)[0]

    def replies(self, chats: Sequence[Messages], is_repeat: bool) -> list[object]:
        replies = self.requester.send([self.request(messages, is_repeat) for messages in chats])
        if None in replies:
            raise EndpointError(
                f"The model used up max_tokens={self.options.max_tokens:,} before it began to reply, as one that "
                "reasons may. Raise max_tokens=."
            )
        return replies

    def batcher(self) -> Batcher:
        return Batcher(BATCH_SIZE)

    def adapter(self, chat: Chat, references: tuple[Words, ...]) -> ReplyAdapter:
        return _ServedReplyAdapter(self, chat, references)


@dataclass(frozen=True, eq=False)
class _ServedReplyAdapter(ReplyAdapter, ServedAdapter):
    chat_model: ServedReplies

    def request(self, kept: Masks) -> Request:
        return self.chat_model.request(self.chat.messages(kept), self.is_repeat)

    def route(self) -> str:
        return "from the server's replies"


def _read_reply(response: Json) -> str | None:
    """The reply's text, with a line for each tool that it calls. None if it was cut off before it had either."""
    choice = response["choices"][0]
    if choice.get("finish_reason") == "content_filter":
        raise EndpointError(
            "The server's content filter withheld a reply, so it is unknown whether the answer stays the same there. "
            "Leave out the parts that set the filter off."
        )
    try:
        message = choice["message"]
        calls = [call["function"] for call in message.get("tool_calls") or ()]
        lines = [message.get("content") or message.get("refusal")]
        lines += [f"{call['name']}({call['arguments']})" for call in calls]
        reply = "\n".join(filter(None, lines)).strip()
    except (LookupError, TypeError, AttributeError):
        raise EndpointError("The server's answer has no message with a text or a function's call in it.") from None
    return None if not reply and choice.get("finish_reason") == "length" else reply
