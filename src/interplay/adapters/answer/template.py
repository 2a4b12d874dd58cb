"""Writing chats through a model's template, which may refuse some, or silently leave a part out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from interplay.adapters.answer.chat import Chat, Messages, plain_text
from interplay.adapters.text.prompts import Prompt, PromptFormat


def as_prompt(prompt_format: PromptFormat, messages: Messages) -> Prompt:
    return with_text_content(messages) if prompt_format.is_chat else plain_text(messages)


def with_text_content(messages: Messages) -> Messages:
    """A logged tool call has None as its content, where templates expect a text."""
    return [{**message, "content": message.get("content") or ""} for message in messages]


def render_chat(prompt_format: PromptFormat, messages: Messages) -> str:
    """The text that the model reads. Without a template, the messages are joined."""
    try:
        return prompt_format.render([as_prompt(prompt_format, messages)])[0]
    except Exception as error:  # A template may fail in any way.
        roles = ", ".join(message["role"] for message in messages)
        raise ValueError(f"The model's chat template refuses messages from {roles}: {error}") from error


def require_tools_shown(prompt_format: PromptFormat) -> None:
    """A template that knows no tools leaves them out in silence."""
    options = dict(prompt_format.template_options)
    if options.pop("tools", None):
        greeting = [{"role": "user", "content": "Hello"}]
        if render_chat(prompt_format, greeting) == render_chat(
            replace(prompt_format, template_options=options), greeting
        ):
            raise ValueError("The model's chat template knows no tools. Describe them in a message, or leave them out.")


def require_every_part(chat: Chat, render: Callable[[Messages], str]) -> None:
    """A template may silently leave out the roles that it does not know. Such a part would seem not to matter."""
    n_players = len(chat.players)
    whole = render(chat.messages(np.ones(n_players, bool)))
    without_each = (render(chat.messages(kept)) for kept in ~np.eye(n_players, dtype=bool))
    for name, passage, rendered in zip(chat.players, chat.passages, without_each, strict=True):
        if rendered == whole:
            raise ValueError(
                f"The model's chat template leaves the part {name!r} out, so the model never sees it. Check its "
                f"role, {passage.role!r}."
            )
