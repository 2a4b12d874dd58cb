"""How users name the parts of a prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, final

Message: TypeAlias = Mapping[str, Any]


@final
@dataclass(frozen=True)
class Part:
    """A named part of a prompt, which `answer` makes a player of.

    A part of text goes in a message's content, alone or in a list with other parts and plain strings. A part of
    whole messages, such as an earlier exchange or a tool's call with its result, goes among the messages.

    Args:
        name: What results call it.
        content: A text, a message, or a list of messages.

    Example:
        >>> import interplay as ip
        >>> example = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
        >>> chat = [
        ...     ip.Part("example", example),
        ...     {"role": "user", "content": [ip.Part("hint", "Count on your fingers."), "3 + 4?"]},
        ... ]
        >>> ip.answer(lambda messages: "7", chat).players
        ('example', 'hint')
    """

    name: str
    content: str | Message | Sequence[Message]

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise TypeError(f"A part's name must be a text that is not empty, not {self.name!r}.")
        if isinstance(self.content, str):
            if not self.content.strip():
                raise ValueError(f"The part {self.name!r} has no text. Leave it out.")
        elif not self.messages or not all(isinstance(message, Mapping) for message in self.messages):
            raise TypeError(
                f"The part {self.name!r} must hold a text, a message or a list of messages, not {self.content!r:.60}."
            )

    def __format__(self, format_spec: str) -> str:
        raise TypeError(f"The part {self.name!r} cannot go inside a string. Put it in a list: [before, part, after].")

    @property
    def messages(self) -> Sequence[Message]:
        """The whole messages that it holds. A part of text has none."""
        if isinstance(self.content, Mapping):
            return [self.content]
        return self.content if isinstance(self.content, list | tuple) else []


Content: TypeAlias = str | Part | Sequence[str | Part | Mapping[str, Any]]
ChatInput: TypeAlias = Sequence[Message | Part | str] | Part
