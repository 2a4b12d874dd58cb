"""A chat with removable parts, and the messages that are left under each mask."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from interplay.core.facts import Passage
from interplay.core.subsets import Masks

Messages: TypeAlias = list[dict[str, Any]]

PARAGRAPH_BREAK = "\n\n"
# The roles whose neighbouring messages are joined, since many templates insist that turns alternate.
_SPEAKERS = ("user", "assistant")


class Fragment(NamedTuple):
    """A stretch of a message's text that neither starts nor ends with white space.

    Attributes:
        gap: The white space before it.
        text: Its characters.
        player: The player that it is, or None if it always stays.
    """

    gap: str
    text: str
    player: int | None


class Turn(NamedTuple):
    """One message.

    Attributes:
        fields: The message as it was given. The fragments take the place of its content.
        fragments: Its text.
        ending: The white space after the last fragment.
        player: The player that the whole message belongs to, if any.
    """

    fields: Mapping[str, Any]
    fragments: tuple[Fragment, ...]
    ending: str
    player: int | None

    @property
    def role(self) -> str:
        return self.fields["role"]

    @property
    def is_tool_use(self) -> bool:
        """Whether it calls a tool or answers such a call. Neither is valid without the other."""
        return self.role in ("tool", "function") or bool(self.fields.get("tool_calls"))

    def text(self, kept: Masks) -> str:
        """Where a fragment is removed, the widest of the gaps around it stays."""
        pieces: list[str] = []
        gaps: list[str] = []
        for gap, text, player in self.fragments:
            gaps.append(gap)
            if player is None or kept[player]:
                pieces += [max(gaps, key=_width) if pieces and len(gaps) > 1 else gaps[0], text]
                gaps = []
        return "".join(pieces) + self.ending if pieces else ""


@dataclass(frozen=True)
class Chat:
    """The prompt of an answer.

    Attributes:
        turns: Its messages.
        players: The names of its parts, or of the sentences of those that are split.
        passages: What each player is.
    """

    turns: tuple[Turn, ...]
    players: tuple[str, ...]
    passages: tuple[Passage, ...]

    @property
    def question(self) -> str:
        """What always stays of the user's last message."""
        asked = [turn for turn in self.turns if turn.role == "user" and turn.player is None]
        fragments = asked[-1].fragments if asked else ()
        return " ".join(fragment.text for fragment in fragments if fragment.player is None)

    def messages(self, kept: Masks) -> Messages:
        """The chat as a person would have written it without the removed players.

        A message with nothing left is dropped, and turns of one speaker that then meet are joined. A message that
        the chat needs in order to be valid stays, empty: a tool's result, and the user's first and last turn.

        Args:
            kept: One mask.
        """
        messages: Messages = []
        follows_removal = False
        for turn in self.turns:
            message = _message_of(turn, kept)
            if message is None:
                follows_removal = True
                continue
            if message["role"] == "assistant" and not _has_speaker(messages) and self._opens_with_user:
                messages.append({"role": "user", "content": ""})
            if follows_removal and messages and _can_join(messages[-1], message):
                message["content"] = PARAGRAPH_BREAK.join(filter(None, [messages.pop()["content"], message["content"]]))
            messages.append(message)
            follows_removal = False
        if follows_removal and (not _has_speaker(messages) or messages[-1]["role"] == "assistant"):
            messages.append({"role": "user", "content": ""})
        return messages

    @property
    def _opens_with_user(self) -> bool:
        return next(turn.role for turn in self.turns if turn.role in _SPEAKERS) == "user"


def plain_text(messages: Messages) -> str:
    """The prompt for a model that has no chat template."""
    if any(message.get("tool_calls") for message in messages):
        raise ValueError("The chat has tool calls, but the model has no chat template to write them with.")
    return PARAGRAPH_BREAK.join(message["content"] for message in messages if message.get("content"))


def _message_of(turn: Turn, kept: Masks) -> dict[str, Any] | None:
    """None if the message is removed."""
    if turn.player is not None and not kept[turn.player]:
        return None
    if not turn.fragments:
        return dict(turn.fields)
    text = turn.text(kept)
    return {**turn.fields, "content": text} if text or turn.is_tool_use else None


def _width(gap: str) -> tuple[int, int]:
    return gap.count("\n"), len(gap)


def _has_speaker(messages: Messages) -> bool:
    return any(message["role"] in _SPEAKERS for message in messages)


def _can_join(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    return first["role"] == second["role"] and first["role"] in _SPEAKERS and not first.get("tool_calls")
