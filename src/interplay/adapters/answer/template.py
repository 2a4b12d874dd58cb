"""Writing chats through a model's template, which may refuse some, or silently leave a part out."""

from collections.abc import Callable

import numpy as np

from interplay.adapters.answer.chat import Chat, Messages, plain_text
from interplay.adapters.text.prompts import PromptFormat


def render_chat(prompt_format: PromptFormat, messages: Messages) -> str:
    """The text that the model reads. Without a template, the messages are joined."""
    try:
        return prompt_format.render([messages if prompt_format.is_chat else plain_text(messages)])[0]
    except Exception as error:  # A template may fail in any way.
        roles = ", ".join(message["role"] for message in messages)
        raise ValueError(f"The model's chat template refuses messages from {roles}: {error}") from error


def require_every_part(chat: Chat, render: Callable[[Messages], str]) -> None:
    """A template may silently leave out the roles that it does not know. Such a part would seem not to matter."""
    n_players = len(chat.players)
    *without_each, whole = (render(chat.messages(kept)) for kept in ~np.eye(n_players + 1, n_players, dtype=bool))
    for name, passage, rendered in zip(chat.players, chat.passages, without_each, strict=True):
        if rendered == whole:
            raise ValueError(
                f"The model's chat template leaves the part {name!r} out, so the model never sees it. Check its "
                f"role, {passage.role!r}."
            )
