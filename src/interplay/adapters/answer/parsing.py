"""From the chat that a user writes to its turns and players."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from interplay._utils.segmentation import sentence_ranges
from interplay._utils.validation import format_names, unknown_name_error
from interplay.adapters.answer.chat import Chat, Fragment, Turn
from interplay.adapters.answer.parts import ChatInput, Message, Part
from interplay.core.facts import Passage

# Each player costs several passes over the whole prompt.
MAX_PARTS = 512


class Parsed(NamedTuple):
    """A chat, and the answer that it ends with, if it does."""

    chat: Chat
    answer: str | None


def parse_chat(given: ChatInput, split: bool | Collection[str], separator: str) -> Parsed:
    """Check a user's chat, and find its players.

    Args:
        given: Messages and parts of messages, or else the content of one message from the user.
        split: The parts whose sentences are players, or whether all are.
        separator: Goes between a part and its neighbour, unless either brings white space of its own.
    """
    if not isinstance(separator, str) or separator.strip():
        raise ValueError(f"separator must be white space or empty, not {separator!r}.")
    items = _as_items(given)
    answer = _final_answer(items[-1])
    if answer is not None:
        items = items[:-1]
    if not any(_parts_in(items)):
        items = _with_messages_as_parts(items)
    parts = list(_parts_in(items))
    _check_count(len(parts))
    _require_distinct([part.name for part in parts])

    builder = _Builder(_names_to_split(split, parts), separator)
    for item in items:
        builder.add(item)
    _check_count(len(builder.players))
    _require_distinct(builder.players)
    _require_whole_tool_uses(builder.turns)
    return Parsed(Chat(tuple(builder.turns), tuple(builder.players), tuple(builder.passages)), answer)


class _Builder:
    """Collects turns, and numbers their players in the order of the chat."""

    def __init__(self, names_to_split: set[str], separator: str) -> None:
        self.turns: list[Turn] = []
        self.players: list[str] = []
        self.passages: list[Passage] = []
        self._names_to_split = names_to_split
        self._separator = separator

    def add(self, item: Message | Part) -> None:
        if not isinstance(item, Part):
            self.turns.append(self._turn(item, player=None))
            return
        turns = [self._turn(message, len(self.players)) for message in item.messages]
        roles = ", ".join(dict.fromkeys(turn.role for turn in turns))
        self._add_player(item.name, Passage(item.name, roles, "\n".join(map(_shown_text, turns))))
        self.turns += turns

    def _turn(self, message: Message, player: int | None) -> Turn:
        fragments: list[Fragment] = []
        gap = ""
        follows_part = False
        for piece in _pieces(message):
            is_part = isinstance(piece, Part)
            text = str(piece.content) if isinstance(piece, Part) else piece
            stretches = self._stretches(piece, message["role"])
            end = 0
            for start, stop, owner in stretches:
                gap += text[end:start]
                if fragments and not gap and not end and (is_part or follows_part):
                    gap = self._separator
                fragments.append(Fragment(gap, text[start:stop], owner))
                gap = ""
                end = stop
            gap += text[end:]
            follows_part = is_part if stretches else follows_part
        fields = dict(message)
        if not fragments and message.get("content") is not None:
            fields["content"] = gap
        elif fragments:
            fields["content"] = ""
        return Turn(fields, tuple(fragments), gap, player)

    def _stretches(self, piece: str | Part, role: str) -> list[tuple[int, int, int | None]]:
        """The start, the end and the player of each fragment of a piece."""
        text = str(piece.content) if isinstance(piece, Part) else piece
        whole = len(text) - len(text.lstrip()), len(text.rstrip())
        if not isinstance(piece, Part):
            return [(*whole, None)] if text.strip() else []
        ranges = sentence_ranges(text) if piece.name in self._names_to_split else [whole]
        stretches: list[tuple[int, int, int | None]] = []
        for number, (start, end) in enumerate(ranges, start=1):
            stretches.append((start, end, len(self.players)))
            name = piece.name if len(ranges) == 1 else f"{piece.name}[{number}]"
            self._add_player(name, Passage(piece.name, role, text[start:end]))
        return stretches

    def _add_player(self, name: str, passage: Passage) -> None:
        self.players.append(name)
        self.passages.append(passage)


def _as_items(given: ChatInput) -> list[Message | Part]:
    """Messages, and parts that hold messages."""
    if isinstance(given, str):
        raise TypeError(
            "The chat is one string, so it has no parts. Pass a list, as in [ip.Part('wiki', passage), question], "
            "or explain a prompt's words with ip.completion."
        )
    items = [given] if isinstance(given, Part) else given
    if not isinstance(items, list | tuple) or not items:
        raise TypeError(f"The chat must be a list of messages, or of parts and strings, not {str(given)[:60]!r}.")
    if any(isinstance(item, list | tuple) for item in items):
        raise TypeError("The chat holds a list. Unpack it, as in [*parts, question].")
    is_text = [isinstance(item.content if isinstance(item, Part) else item, str) for item in items]
    if all(is_text):
        return [{"role": "user", "content": list(items)}]
    if any(is_text):
        raise TypeError(
            f"Item {is_text.index(True) + 1} of the chat is a text among messages. Put it in a message, as in "
            "{'role': 'user', 'content': ...}."
        )
    for item in items:
        for message in item.messages if isinstance(item, Part) else [item]:
            if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
                raise TypeError(f"Each message must be a mapping with a 'role', not {str(message)[:60]!r}.")
    return list(items)


def _pieces(message: Message) -> list[str | Part]:
    content = message.get("content")
    if content is None:
        if not message.get("tool_calls"):
            raise ValueError(f"A message from the {message['role']} has neither 'content' nor 'tool_calls'.")
        return []
    pieces = []
    for piece in content if isinstance(content, list | tuple) else [content]:
        if isinstance(piece, Mapping) and piece.get("type") == "text":
            piece = piece.get("text")
        if not isinstance(piece.content if isinstance(piece, Part) else piece, str):
            raise TypeError(
                f"A message's content may hold only strings and parts of text, not {str(piece)[:60]!r}. "
                "Name a text with ip.Part, or in a file as {'part': ..., 'text': ...}, and write other data as text."
            )
        pieces.append(piece)
    return pieces


def _parts_in(items: Sequence[Message | Part]) -> Iterator[Part]:
    for item in items:
        if not isinstance(item, Part):
            yield from (piece for piece in _pieces(item) if isinstance(piece, Part))
            continue
        inner = next(_parts_in(item.messages), None)
        if inner is not None:
            raise ValueError(f"The part {inner.name!r} lies inside the part {item.name!r}. Keep only one of them.")
        yield item


def _final_answer(last: Message | Part) -> str | None:
    """The text of a last message from the assistant."""
    message = last.messages[-1] if isinstance(last, Part) else last
    if message["role"] != "assistant":
        return None
    if any(_parts_in([last])):
        raise ValueError("The chat ends with the assistant's answer, which cannot be a part. Name parts before it.")
    if message.get("tool_calls"):
        raise ValueError("The chat ends with a tool call. Leave it out, and pass it as the model writes it in text=.")
    return "".join(map(str, _pieces(message)))


def _with_messages_as_parts(messages: Sequence[Message | Part]) -> list[Message | Part]:
    """A chat without parts: each message's text is one, named by its role, apart from the user's last."""
    plain = [message for message in messages if not isinstance(message, Part)]
    question = max((place for place, message in enumerate(plain) if message["role"] == "user"), default=None)
    texts = {place: "".join(map(str, _pieces(message))) for place, message in enumerate(plain) if place != question}
    texts = {place: text for place, text in texts.items() if text.strip()}
    if not texts:
        raise ValueError(
            "The chat has no parts, and no message besides the question. Name its passages, as in "
            "[ip.Part('wiki', passage), question], or explain a prompt's words with ip.completion."
        )
    n_by_role = Counter(plain[place]["role"] for place in texts)
    n_so_far: Counter[str] = Counter()
    items: list[Message | Part] = list(plain)
    for place, text in texts.items():
        role = plain[place]["role"]
        n_so_far[role] += 1
        name = role if n_by_role[role] == 1 else f"{role} {n_so_far[role]}"
        items[place] = {**plain[place], "content": Part(name, text)}
    return items


def _names_to_split(split: bool | Collection[str], parts: Sequence[Part]) -> set[str]:
    of_text = {part.name for part in parts if not part.messages}
    if isinstance(split, bool):
        return of_text if split else set()
    names = [split] if isinstance(split, str) else list(split)
    for name in names:
        if name not in [part.name for part in parts]:
            raise unknown_name_error("part", name, [part.name for part in parts])
        if name not in of_text:
            raise ValueError(f"The part {name!r} holds whole messages, so it cannot be split. Name its texts instead.")
    return set(names)


def _shown_text(turn: Turn) -> str:
    text = "".join(fragment.gap + fragment.text for fragment in turn.fragments).strip()
    calls = [call.get("function", call) for call in turn.fields.get("tool_calls") or []]
    return " ".join(filter(None, [text, *(json.dumps(call, ensure_ascii=False, default=str) for call in calls)]))


def _check_count(n_players: int) -> None:
    if n_players > MAX_PARTS:
        raise ValueError(
            f"The chat has {n_players:,} parts or sentences, and the limit is {MAX_PARTS:,}. Join some parts, and "
            "then split only those that matter."
        )


def _require_distinct(names: Sequence[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"Each part needs a name of its own, but several are called {format_names(repeated)}.")


def _require_whole_tool_uses(turns: Sequence[Turn]) -> None:
    """Removing a call without its result, or the reverse, would leave a chat that servers refuse."""
    caller: Turn | None = None
    for turn in turns:
        if turn.role == "assistant":
            caller = turn if turn.is_tool_use else None
        elif turn.is_tool_use and caller is not None and turn.player != caller.player:
            raise ValueError(
                "A tool's call and its result must be removed together. Put both messages in one part, or make only "
                "the result's content a part."
            )
