"""Reading the log-probabilities of a given text from a server's echo of it, without taking the server's word for it.

Servers leave out or blank special tokens, break up characters of several bytes, and count offsets in different
units. So the entries are counted from the end, and held to the tokens that the model's tokenizer makes of the text.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from interplay._utils.types import Preprocessor
from interplay.backends.endpoint import token_counts
from interplay.backends.endpoint_client import EndpointError, Json

# What a server may print for a token, without the space around it. None for a part of a character, which has no text.
Spellings: TypeAlias = frozenset[str] | None

_UNKNOWN_LOG_PROBABILITY = -9999  # What OpenAI's format puts where it has no number.


class NotScoredError(EndpointError):
    """The server has not scored the text that it was sent."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The server has not scored the answer: {reason}. Use its replies, with route='replies'.")
        self.reason = reason


def spellings_of(tokenizer: Preprocessor, token: int) -> Spellings:
    text = tokenizer.decode([token], clean_up_tokenization_spaces=False)
    if "\ufffd" in text:
        return None
    without_special = tokenizer.decode([token], skip_special_tokens=True)
    return frozenset(
        [text.strip(), without_special.strip(), tokenizer.convert_ids_to_tokens(token), f"token_id:{token}"]
    )


@dataclass(frozen=True)
class Echo:
    """What the echo of one text must be.

    Attributes:
        text: What was sent.
        n_tokens: How many tokens the model should have read.
        ending: Those at the end that are to be scored.
    """

    text: str
    n_tokens: int
    ending: Sequence[Spellings]

    def log_probabilities(self, response: Json) -> list[float]:
        """Those of the `ending`."""
        places = self.places(response)
        numbers = response["choices"][0]["logprobs"]["token_logprobs"][places]
        if not all(map(_is_log_probability, numbers)):
            raise NotScoredError("it gives no log-probability for some of its tokens")
        return numbers

    def places(self, response: Json) -> slice:
        """Where the `ending` is among the entries."""
        choice = response["choices"][0]
        if not isinstance(choice.get("text"), str) or not choice["text"].startswith(self.text):
            raise NotScoredError("it does not echo the text that it is sent")
        entries = choice.get("logprobs") if isinstance(choice.get("logprobs"), dict) else {}
        tokens, numbers = entries.get("tokens"), entries.get("token_logprobs")
        if not isinstance(tokens, list) or not isinstance(numbers, list) or len(tokens) != len(numbers):
            raise NotScoredError("it gives no log-probabilities")
        n_read, n_written = token_counts(response)
        if n_read is None or n_written is None:
            raise NotScoredError("it does not say how many tokens it has read and written")
        if n_read != self.n_tokens:
            raise NotScoredError(
                f"it reads {n_read:,} tokens where tokenizer= makes {self.n_tokens:,}, so that is another model's, or "
                "the server cuts the prompt"
            )
        # The server must write a token too, and some give no entry to one that is special.
        for end in len(tokens) - n_written, len(tokens) - max(n_written - 1, 0):
            start = end - len(self.ending)
            if start > 0 and all(map(_is_spelled, tokens[start:end], self.ending)):
                return slice(start, end)
        raise NotScoredError("its entries are not those of the tokens that tokenizer= makes of the answer")

    def likeliest(self, response: Json) -> str | None:
        """The token that the server thinks likeliest in the place of the first of the `ending`, if it says."""
        rivals = response["choices"][0]["logprobs"].get("top_logprobs") or []
        place = self.places(response).start
        at_place = rivals[place] if place < len(rivals) else None
        return max(at_place, key=at_place.__getitem__) if isinstance(at_place, dict) and at_place else None


def _is_spelled(token: object, spellings: Spellings) -> bool:
    return spellings is None or (isinstance(token, str) and token.strip() in spellings)


def _is_log_probability(number: object) -> bool:
    return isinstance(number, int | float) and math.isfinite(number) and _UNKNOWN_LOG_PROBABILITY < number <= 1e-3
