"""What `answer` needs of a model, whether it runs here, on a server or in a user's function."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from interplay._utils.types import FilePath, Model, ScoreFunction
from interplay.adapters.answer.chat import Chat, Messages
from interplay.adapters.answer.spans import Range, SpanReadout
from interplay.core.adapter import Adapter
from interplay.core.batching import Batcher
from interplay.core.facts import Facts
from interplay.core.subsets import Floats


@dataclass(frozen=True)
class AnswerOptions:
    """Those arguments of `answer` that say how to call a model."""

    max_tokens: int
    template_options: Mapping[str, object]  # The user's tools are among them.
    score: ScoreFunction | None
    noise: float | None
    batch_size: int | None

    def refuse(self, kind: str, *names: str) -> None:
        """Refuse any of these options that was given."""
        for name in names:
            if getattr(self, name):
                raise ValueError(f"{name}= does not apply to {kind}. Leave it out.")


class Scoring(NamedTuple):
    """How one answer is scored under any mask.

    Attributes:
        adapter: Gives the log-probability of each token of the answer, and then of each token of its rival.
        batcher: How many masks it takes at once.
        original_output: Its outputs for the whole prompt.
        ranges: The characters of each of the answer's tokens.
        facts: The `noise`, the `rounding` and the `route`, where there are any.
        readout: For outputs that are not log-probabilities of tokens, how to read them.
    """

    adapter: Adapter
    batcher: Batcher
    original_output: Floats
    ranges: list[Range]
    facts: Facts = Facts()
    readout: SpanReadout | None = None


class ChatModel(ABC):
    """A model that answers chats.

    Attributes:
        module: The PyTorch model, if it runs here.
    """

    module: Model = None

    @abstractmethod
    def write(self, messages: Messages) -> str:
        """The model's own answer."""

    @abstractmethod
    def scoring(self, chat: Chat, text: str, rival: str | None) -> Scoring:
        """Set up the scores of the answer `text`, and of a `rival` answer if there is one."""

    def render(self, messages: Messages) -> str | None:
        """The text that the model reads, if it is known."""
        return None

    def cached(self, path: FilePath, key: str | None) -> "ChatModel | None":
        """A copy that keeps each of the model's answers in a cache file, or None if the game is to keep outputs."""
        return None
