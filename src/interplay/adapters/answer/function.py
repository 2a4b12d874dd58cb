"""A user's function from messages to a reply as the model of an answer."""

import inspect
from collections.abc import Callable, Sequence

from interplay._utils.awaiting import awaited, for_each, resolved
from interplay.adapters.answer.chat import Messages
from interplay.adapters.answer.chat_model import AnswerOptions
from interplay.adapters.answer.replies import ReplyChatModel
from interplay.core.batching import Batcher
from interplay.core.identity.fingerprint import fingerprint

_DEFAULT_CONCURRENCY = 8
# A batch holds this many rounds of concurrent calls, so that waiting for its last call wastes little.
_ROUNDS_PER_BATCH = 16


class FunctionChatModel(ReplyChatModel):
    """A plain function is called in the caller's thread, for one chat at a time. An async one runs concurrently."""

    def __init__(self, function: Callable[[Messages], object], options: AnswerOptions) -> None:
        super().__init__(options)
        options.refuse("a function, which gets only the messages, nor does tools=", "template_options")
        options.refuse("a function, whose embeddings are unknown", "noise")
        self._function = function
        self._concurrency = options.batch_size or _DEFAULT_CONCURRENCY
        self._is_async = False
        self._whole_replies: dict[str, object] = {}
        self._undelivered: dict[tuple[str, bool], object] = {}  # Replies from a batch that failed later.

    def reply(self, messages: Messages) -> object:
        key = fingerprint(messages)
        if key not in self._whole_replies:
            reply = self._function(messages)
            self._is_async = inspect.isawaitable(reply)  # A lambda around an async call shows it only now.
            self._whole_replies[key] = resolved(reply)
        return self._whole_replies[key]

    def replies(self, chats: Sequence[Messages], is_repeat: bool) -> list[object]:
        if not self._is_async:
            return [resolved(self._function(messages)) for messages in chats]
        keys = [(fingerprint(messages), is_repeat) for messages in chats]
        missing = {key: messages for key, messages in zip(keys, chats, strict=True) if key not in self._undelivered}

        async def ask(key: tuple[str, bool]) -> None:
            self._undelivered[key] = await awaited(self._function(missing[key]))

        resolved(for_each(ask, missing, self._concurrency))
        replies = {key: self._undelivered.pop(key) for key in set(keys)}
        return [replies[key] for key in keys]

    def batcher(self) -> Batcher:
        if not self._is_async:
            return Batcher(1)
        return Batcher(_ROUNDS_PER_BATCH * self._concurrency, first_paced=self._concurrency)

    def identity(self) -> object:
        return self._function
