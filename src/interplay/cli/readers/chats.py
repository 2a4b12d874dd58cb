"""Chats as JSON, in the form of OpenAI's API, and files of them as JSON Lines."""

import json
from pathlib import Path
from typing import Any, TypedDict

from interplay.adapters.answer.parts import Message, Part
from interplay.cli.readers.files import read_text

_QUOTED_CHARACTERS = 20
_PART_FORMS = (
    'A part is {"part": NAME, "text": TEXT} in a message\'s content, or {"part": NAME, "messages": [...]} among the '
    "messages."
)


class Request(TypedDict):
    """A chat, and the tools that the model was offered."""

    messages: list[Message | Part | str]
    tools: list[object] | None


def read_chat(path: Path, encoding: str) -> Request:
    """The one chat of a file."""
    try:
        content = json.loads(read_text(path, encoding))
    except json.JSONDecodeError as error:
        advice = " For a file with one chat on each line, add --rows all." if error.msg == "Extra data" else ""
        raise ValueError(f"{_not_json(path, error.lineno, error)}{advice}") from None
    return _request(content, str(path))


def read_chats(path: Path, encoding: str) -> list[Request]:
    """The chat on each line that is not empty."""
    requests = []
    for number, line in enumerate(read_text(path, encoding).split("\n"), start=1):
        if not line.strip():
            continue
        try:
            content = json.loads(line)
        except json.JSONDecodeError as error:
            raise ValueError(f"{_not_json(path, number, error)} --rows takes one whole chat on each line.") from None
        requests.append(_request(content, f"Line {number} of {path}"))
    if not requests:
        raise ValueError(f"{path} has no chats.")
    return requests


def _not_json(path: Path, line: int, error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + _QUOTED_CHARACTERS]
    place = f"line {line}, column {error.colno}, " + (f"where it has {found!r}" if found else "where it ends")
    return f"{path} is not JSON at {place}: {error.msg.removesuffix(' at')}."


def _request(content: Any, place: str) -> Request:
    fields = content if isinstance(content, dict) else {"messages": content}
    messages = fields.get("messages")
    tools = fields.get("tools")
    if not isinstance(messages, list) or not messages:
        raise ValueError(f'{place} is no chat. Write a list of messages, or an object that has one as "messages".')
    if not isinstance(tools, list | None):
        raise ValueError(f'{place}: "tools" must be a list.')
    try:
        return Request(messages=list(map(_with_parts, messages)), tools=tools)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from None


def _with_parts(item: Any) -> Any:
    """A message or a piece of one, with `Part` objects for the parts in it. `answer` checks all the rest."""
    if isinstance(item, list):
        return list(map(_with_parts, item))
    if not isinstance(item, dict):
        return item
    if "part" in item:
        return _part(item)
    # Logs write the fields that a message lacks as null, and templates only ask whether a field is there.
    message = {name: value for name, value in item.items() if value is not None}
    if "content" in item:
        message["content"] = _with_parts(item["content"])
    return message


def _part(item: dict[str, Any]) -> Part:
    """Other fields, such as a passage's address or its rank, are no part of the prompt."""
    fields = item.keys() & {"text", "messages"}
    if fields == {"text"} and isinstance(item["text"], str):
        return Part(item["part"], item["text"])
    if fields == {"messages"} and isinstance(item["messages"], list):
        return Part(item["part"], _with_parts(item["messages"]))
    raise ValueError(f"The part {item['part']!r} has another form. {_PART_FORMS}")
