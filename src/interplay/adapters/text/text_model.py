"""A model, and one text that it is given in masked forms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from interplay._utils.awaiting import resolved
from interplay._utils.types import Model, ModelInput, ModelOutput, ScoreFunction
from interplay.adapters.text import words
from interplay.adapters.text.rewriting import rewrites_as_in_format_1
from interplay.core.adapter import Identity
from interplay.core.batch_context import Call, merged_or_alone
from interplay.core.batching import FIRST_PAID_BATCH, Batcher
from interplay.core.facts import Span
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats, Masks

if TYPE_CHECKING:
    from interplay.backends.gradients import Interpolation

Replacements: TypeAlias = Sequence[Sequence[str]]  # For each row, the word that stands in for each removed player.
TextFunction: TypeAlias = Callable[[list[ModelInput]], ModelOutput]

_FUNCTION_BATCH_SIZE = 64
_SHORT_TEXT = 63  # characters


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
        has_format_1_inputs: Whether the model gets the inputs that it got when caches had format 1.
        may_be_noisy: Whether the model is a user's function, whose noise between calls is measured, not refused.
        is_noisy: Whether it has been seen to have such noise.
    """

    model: Model
    texts: tuple[str, ...]
    spans: list[Span]
    masking: str
    batcher: Batcher
    noise_std = 0.0
    route: str | None = None
    has_format_1_inputs = True
    may_be_noisy = False
    is_noisy = False
    _score: ScoreFunction | None

    @abstractmethod
    def outputs(self, kept: Masks, replacements: Replacements | None, noise_seeds: tuple[int, ...]) -> Floats:
        """The outputs for masked copies of the text. Each of the `noise_seeds` adds its noise to the embeddings."""

    @abstractmethod
    def predict(self, texts: Iterable[ModelInput]) -> Floats:
        """The outputs for other texts of the user's."""

    @abstractmethod
    def identity(self) -> Identity: ...

    def interpolation(self, noise_seeds: tuple[int, ...]) -> "Interpolation | None":
        """The outputs between the stand-ins and the text, if they may be differentiable."""
        return None

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        """Whether `in_bfloat16` would run this many rows much faster."""
        return False

    def in_bfloat16(self) -> "TextModel":
        """The same text for the model's copy in bfloat16. It gives outputs and slopes."""
        raise ValueError("precision='bfloat16' cannot apply to this kind of model. Leave it out.")

    def _read(self, outputs: ModelOutput, n_rows: int) -> Floats:
        return as_outputs(outputs if self._score is None else self._score(outputs), n_rows)


class MaskedTexts(NamedTuple):
    """Writes out the masked copies of a text or a pair.

    Attributes:
        stand_ins: What replaces each removed player. An empty string deletes it.
        covered: The characters that each stand-in replaces, if they are more than its player's.
    """

    texts: tuple[str, ...]
    spans: list[Span]
    stand_ins: list[str]
    covered: list[Span] | None = None

    def __call__(self, kept: Masks, replacements: Replacements | None) -> list[tuple[str, ...]]:
        spans, changes = self._changes(kept, replacements)
        return [words.rewrite(self.texts, spans, row) for row in changes]

    def with_positions(self, kept: Masks, replacements: Replacements | None) -> list[words.Rewritten]:
        """The same texts, and where their characters went."""
        spans, changes = self._changes(kept, replacements)
        return [words.rewrite_with_positions(self.texts, spans, row) for row in changes]

    def _changes(self, kept: Masks, replacements: Replacements | None) -> tuple[list[Span], list[list[str | None]]]:
        stand_ins = np.array(self.stand_ins if replacements is None else replacements, object)
        spans = self.covered if self.covered and replacements is None else self.spans
        return spans, np.where(kept, np.array(None), stand_ins).tolist()


class FunctionTextModel(TextModel):
    """A function from a list of texts to outputs.

    Args:
        call: Tells apart the ways in which one model can be called, for stored work.
        check: May refuse texts before the function gets them.
    """

    def __init__(
        self,
        function: TextFunction,
        masked: MaskedTexts,
        masking: str,
        score: ScoreFunction | None,
        batch_size: int | None,
        call: object = None,
        check: Callable[[list[tuple[str, ...]]], object] | None = None,
    ) -> None:
        self.model = function
        self.texts = masked.texts
        self.spans = masked.spans
        self.masking = masking
        self.batcher = Batcher(_FUNCTION_BATCH_SIZE, batch_size, FIRST_PAID_BATCH)
        self.has_format_1_inputs = check is None and rewrites_as_in_format_1(self.texts, self.spans)
        self.may_be_noisy = call is None and check is None
        self._masked = masked
        self._score = score
        self._call = call
        self._check = check

    def outputs(self, kept: Masks, replacements: Replacements | None, noise_seeds: tuple[int, ...]) -> Floats:
        return self.predict(map(as_model_input, self._masked(kept, replacements)))

    def predict(self, texts: Iterable[ModelInput]) -> Floats:
        inputs = list(texts)
        if self._check is not None:
            self._check(list(map(words.as_texts, inputs)))
        return self.batcher.run(len(inputs), lambda part: self._run_shared(inputs[part]))

    def _run_shared(self, inputs: list[ModelInput]) -> Floats:
        def describe() -> Call:
            # A function may pad a batch to its longest text, so only texts of about one length are merged.
            length = sum(map(len, self.texts))
            kind = "texts", repr(self._call), max(length, _SHORT_TEXT).bit_length()
            capacity = self.batcher.size if self._check is None else 1  # A transformer's own call does pad.
            return Call(kind, len(inputs), inputs.__getitem__, self._run, capacity, length)

        return merged_or_alone(describe, lambda: self._run([inputs]))

    def _run(self, pieces: Sequence[list[ModelInput]]) -> Floats:
        return self._read(resolved(self.model([text for piece in pieces for text in piece])), sum(map(len, pieces)))

    def identity(self) -> Identity:
        text = self.texts, span_bounds(self.spans), self._masked.stand_ins
        return Identity(self.model, (self._score, self.masking, self._call), text)


def as_model_input(texts: tuple[str, ...]) -> ModelInput:
    """A function gets a text as a string, and a pair as a tuple."""
    return texts if len(texts) > 1 else texts[0]


def span_bounds(spans: Iterable[Span]) -> list[tuple[int, int, int]]:
    return [(span.text, span.start, span.end) for span in spans]
