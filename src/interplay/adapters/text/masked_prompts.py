"""From masks to the tokens of masked prompts."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from interplay.adapters.text import words
from interplay.adapters.text.prompts import PLACEHOLDER, Encoded, Prompt, PromptFormat, content_of, with_content
from interplay.adapters.text.sequences import NOTHING, Sequences
from interplay.adapters.text.text_model import Replacements
from interplay.core.facts import Span, Turn
from interplay.core.subsets import Integers, Masks


class MaskedPrompts:
    """A prompt whose players are deleted or replaced in its text, which is then rendered and tokenised anew.

    Args:
        prompt_format: How to render and tokenise.
        prompt: A text, or a chat.
        spans: The players, in the text or in the last message.
        stand_in: A token that replaces each token of a removed player instead.

    Attributes:
        rendered: The whole prompt, as the tokenizer gets it.
        ids: Its tokens.
        is_traceable: Whether tokens can be traced to the characters of the players, as noise and stand-ins need.
        text: What results show: the rendered prompt, unless the template has rewritten the message.
        spans: The players in `text`.
    """

    def __init__(self, prompt_format: PromptFormat, prompt: Prompt, spans: list[Span], stand_in: int | None) -> None:
        self.format = prompt_format
        self.prompt = prompt
        self._content = content_of(prompt)
        self._content_spans = spans
        self._stand_in = stand_in
        self.rendered, outline = prompt_format.render([prompt, with_content(prompt, PLACEHOLDER)])
        if PLACEHOLDER not in outline:
            raise ValueError("The chat template leaves the last message out, so it has no effect. Check its role.")
        self._n_before = outline.rindex(PLACEHOLDER)
        self._n_after = len(outline) - self._n_before - len(PLACEHOLDER)

        self._shift = self._shift_of(self._content, self.rendered)
        self.text = self._content
        self.spans = spans
        if self._shift is not None:
            moved = [Span(0, span.start + self._shift, span.end + self._shift) for span in spans]
            if words.span_texts([self.rendered], moved) == words.span_texts([self._content], spans):
                self.text = self.rendered
                self.spans = moved
            else:
                self._shift = None

        self.is_traceable = self._shift is not None and prompt_format.tokenizer.is_fast
        [self._original] = prompt_format.encode([self.rendered], self.is_traceable)
        self.ids = np.array(self._original.ids)
        self._token_of_character = _token_of_character(self._original, len(self.rendered))
        if stand_in is not None:
            self.require_traceable("masking by a token", "Use masking='deletion'.")
            token_spans = [Span(0, start, end) if end > start else None for start, end in self._original.offsets]
            self.spans, self._player_of_token = words.assign_tokens(self.spans, token_spans)
            shift = self._shift or 0
            self._content_spans = [Span(0, span.start - shift, span.end - shift) for span in self.spans]

    @cached_property
    def n_context(self) -> int:
        """About how many tokens come before the first player."""
        [emptied] = self.tokens(np.zeros((1, len(self.spans)), bool)).ids
        length = min(len(emptied), len(self.ids))
        return int(np.logical_and.accumulate(emptied[:length] == self.ids[:length]).sum())

    def turns(self) -> tuple[Turn, ...]:
        """The messages of a chat, so that a report can show them without the template. A text has none."""
        if isinstance(self.prompt, str):
            return ()
        *earlier, last = self.prompt
        turns = [Turn(str(message["role"]), str(message.get("content") or "")) for message in earlier]
        start, end = (0, len(self.text)) if self._shift is None else (self._n_before, len(self.text) - self._n_after)
        return (*turns, Turn(str(last["role"]), self.text[start:end], start))

    def require_traceable(self, purpose: str, way_out: str) -> None:
        if not self.is_traceable:
            cause = "the chat template rewrites the message" if self._shift is None else "the tokenizer has no offsets"
            raise ValueError(f"The tokens cannot be traced to the words for {purpose}, as {cause}. {way_out}")

    def tokens(self, kept: Masks, replacements: Replacements | None = None, with_places: bool = False) -> Sequences:
        """The prompt under each mask.

        Args:
            kept: Shape (rows, players).
            replacements: The words that stand in for the removed players.
            with_places: Whether to say which token of the original each token comes from.
        """
        if replacements is None and self._stand_in is not None:
            return self._with_stand_ins(kept, self._stand_in)
        stand_ins = np.array("" if replacements is None else replacements, object)
        changes = np.where(kept, np.array(None), stand_ins).tolist()
        if not with_places:
            contents = [words.rewrite([self._content], self._content_spans, row)[0] for row in changes]
            return Sequences.of([encoded.ids for encoded in self.format.encode(self._render(contents))])

        rewritten = [words.rewrite_with_positions([self._content], self._content_spans, row) for row in changes]
        texts = self._render([each.texts[0] for each in rewritten])
        encoded = self.format.encode(texts, with_offsets=True)
        places = list(map(self._places, encoded, texts, rewritten))
        return Sequences.of([each.ids for each in encoded], places)

    def _render(self, contents: Sequence[str]) -> list[str]:
        return self.format.render([with_content(self.prompt, content) for content in contents])

    def _with_stand_ins(self, kept: Masks, stand_in: int) -> Sequences:
        # Context has the player −1, and so reads the added last column, which is always kept.
        is_kept = np.pad(kept, ((0, 0), (0, 1)), constant_values=True)[:, self._player_of_token]
        has_characters = np.array([end > start for start, end in self._original.offsets])
        places = np.where(is_kept & has_characters, np.arange(len(self.ids)), NOTHING)
        return Sequences(np.where(is_kept, self.ids, stand_in), places, np.full(len(kept), len(self.ids)))

    def _shift_of(self, content: str, rendered: str) -> int | None:
        """How far a message's characters have moved in the rendered text. A template may have trimmed it."""
        start = content.find(rendered[self._n_before : len(rendered) - self._n_after])
        return None if start < 0 else self._n_before - start

    def _places(self, encoded: Encoded, text: str, rewritten: words.Rewritten) -> list[int]:
        """A token comes from the original token that holds its last character."""
        starts, ends = np.array(encoded.offsets).T
        characters = ends - 1
        tail_start = len(text) - self._n_after
        origins = np.where(characters < tail_start, characters, characters - len(text) + len(self.rendered))
        in_content = (characters >= self._n_before) & (characters < tail_start)
        origins[in_content] = self._origins_in_content(characters[in_content], text, rewritten)
        origins[ends <= starts] = NOTHING
        return self._token_of_character[origins].tolist()

    def _origins_in_content(self, characters: Integers, text: str, rewritten: words.Rewritten) -> Integers:
        shift = self._shift_of(rewritten.texts[0], text)
        if shift is None or self._shift is None:
            return np.full(len(characters), NOTHING)
        origins = rewritten.origins[0][characters - shift]
        return np.where(origins < 0, NOTHING, origins + self._shift)


def _token_of_character(encoded: Encoded, n_characters: int) -> Integers:
    """Each character's token. One more entry, at the index `NOTHING`, has none."""
    tokens = np.full(n_characters + 1, NOTHING)
    for token, (start, end) in enumerate(encoded.offsets):
        tokens[start:end] = token
    return tokens
