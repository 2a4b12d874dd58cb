"""A model, and one text that it is given in masked forms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from interplay._utils.types import Model, ModelInput, ModelOutput, ScoreFunction
from interplay._utils.validation import check_choice
from interplay.adapters.text import words
from interplay.adapters.text.tokens import MASKINGS
from interplay.core.adapter import Identity
from interplay.core.batching import FIRST_PAID_BATCH, Batcher
from interplay.core.facts import Span
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats, Masks

Replacements: TypeAlias = Sequence[Sequence[str]]  # For each row, the word that stands in for each removed player.

_FUNCTION_BATCH_SIZE = 64


class TextModel(ABC):
    """Subclasses wrap a function of strings, a classifier of tokens, or a causal language model.

    Attributes:
        model: The user's.
        texts: One text, or a pair.
        spans: Where the players are.
        masking: The name of what stands in for a removed word, unless a masker gives replacements.
        batcher: How many masks to ask for at once.
        noise_std: Of the noise on word embeddings, or 0 if there can be none.
        route: How the outputs are computed, where there is more than one way.
    """

    model: Model
    texts: tuple[str, ...]
    spans: list[Span]
    masking: str
    batcher: Batcher
    noise_std = 0.0
    route: str | None = None
    _score: ScoreFunction | None

    @abstractmethod
    def outputs(self, kept: Masks, replacements: Replacements | None, noise_seeds: tuple[int, ...]) -> Floats:
        """The outputs for masked copies of the text. Each of the `noise_seeds` adds its noise to the embeddings."""

    @abstractmethod
    def predict(self, texts: Iterable[ModelInput]) -> Floats:
        """The outputs for other texts of the user's."""

    @abstractmethod
    def identity(self) -> Identity: ...

    def _read(self, outputs: ModelOutput, n_rows: int) -> Floats:
        return as_outputs(outputs if self._score is None else self._score(outputs), n_rows)


class FunctionTextModel(TextModel):
    """A function from a list of texts to outputs."""

    def __init__(
        self,
        function: Callable[[list[ModelInput]], ModelOutput],
        texts: tuple[str, ...],
        spans: list[Span],
        masking: str | None,
        mask_token: str | None,
        score: ScoreFunction | None,
        batch_size: int | None,
    ) -> None:
        check_choice("masking", masking or "mask", MASKINGS)
        if masking not in (None, "deletion") and mask_token is None:
            raise ValueError(
                f"A function has no {masking} token of its own. Pass one as mask_token=, or use masking='deletion'."
            )
        self.model = function
        self.texts = texts
        self.spans = spans
        self.batcher = Batcher(_FUNCTION_BATCH_SIZE, batch_size, FIRST_PAID_BATCH)
        self._score = score
        self._mask_token = "" if masking == "deletion" else mask_token or ""
        self.masking = self._mask_token or "deletion"

    def outputs(self, kept: Masks, replacements: Replacements | None, noise_seeds: tuple[int, ...]) -> Floats:
        stand_ins = np.array(self._mask_token if replacements is None else replacements, object)
        changes = np.where(kept, np.array(None), stand_ins)
        inputs = [words.rewrite(self.texts, self.spans, row) for row in changes.tolist()]
        return self.predict(pair if len(pair) > 1 else pair[0] for pair in inputs)

    def predict(self, texts: Iterable[ModelInput]) -> Floats:
        inputs = list(texts)
        return self.batcher.run(len(inputs), lambda part: self._read(self.model(inputs[part]), len(inputs[part])))

    def identity(self) -> Identity:
        return Identity(self.model, (self._score, self._mask_token), (self.texts, span_bounds(self.spans)))


def span_bounds(spans: Iterable[Span]) -> list[tuple[int, int, int]]:
    return [(span.text, span.start, span.end) for span in spans]
