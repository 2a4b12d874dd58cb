"""Reading a model at some words of its input, wherever a mask has moved them.

Marks are further inputs beside the tokenizer's, with a 1 for each marked token. So they are batched as those are.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import torch

from interplay._utils.types import Model, ModelInput, ModelOutput
from interplay.adapters.text import words
from interplay.adapters.text.encoding import Encoder, Encoding
from interplay.adapters.text.masked_tokens import MaskedTokens, as_batch
from interplay.adapters.text.network import Network, max_tokens
from interplay.adapters.text.options import TextOptions
from interplay.adapters.text.text_model import Replacements
from interplay.adapters.text.token_model import TokenModel
from interplay.core.adapter import Identity
from interplay.core.facts import Span
from interplay.core.subsets import Floats, Integers, Masks

# From a model's output and the marks (rows, tokens) of each place to the numbers (rows, any) that are explained.
Head: TypeAlias = Callable[[ModelOutput, Sequence[torch.Tensor]], torch.Tensor]

_MARK = "marks of place "
_WHOLE_TEXT_MARK = "marks of the last text"


def encoder_with_offsets(model: Model, options: TextOptions, kind: str) -> Encoder:
    options.refuse(kind, "mask_token", "embedding", "returns")
    encoder = Encoder(options.tokenizer, options.tokenizer_options or {}, max_tokens(model, options.tokenizer))
    if not getattr(options.tokenizer, "is_fast", False):
        raise ValueError(f"The tokenizer has no offsets, which {kind} needs to find words. Load its fast one.")
    return encoder


def overlaps(first: Span | None, second: Span) -> bool:
    return first is not None and first.text == second.text and first.start < second.end and first.end > second.start


def marks_of(encoder: Encoder, texts: Sequence[str], places: Sequence[Span]) -> Encoding:
    """The marks of the last text, and then those of each place."""
    tokens = encoder.token_spans(texts)
    marks = {_WHOLE_TEXT_MARK: [int(token is not None and token.text == len(texts) - 1) for token in tokens]}
    for index, place in enumerate(places):
        marked = [int(overlaps(token, place)) for token in tokens]
        if not any(marked):
            raise ValueError(f"The tokenizer makes no token of {words.span_texts(texts, [place])[0]!r}.")
        marks[f"{_MARK}{index}"] = marked
    return marks


def _is_mark(name: str) -> bool:
    return name == _WHOLE_TEXT_MARK or name.startswith(_MARK)


class MarkedTokens(MaskedTokens):
    """Masked texts, with marks on the tokens of some `places` in the last text."""

    def __init__(self, encoder: Encoder, options: TextOptions, places: Sequence[Span]) -> None:
        super().__init__(encoder, options.texts, options.spans, options.masking, ["mask"])
        self._marked = places
        self.original = self.original | marks_of(encoder, options.texts, places)

    def _encode(self, kept: Masks, replacements: Replacements | None) -> list[Encoding]:
        encodings = []
        for rewritten in self.as_text.with_positions(kept, replacements):
            moved = [_moved(place, rewritten.positions[place.text]) for place in self._marked]
            encodings.append(self.encoder.encode_one(rewritten.texts) | marks_of(self.encoder, rewritten.texts, moved))
        return encodings


def _moved(place: Span, positions: Integers) -> Span:
    return Span(place.text, int(positions[place.start]), int(positions[place.end - 1]) + 1)


class MarkedNetwork(Network):
    """A network whose output goes through a `head`, together with the marks."""

    def __init__(self, model: Model, example: Mapping[str, Integers], head: Head) -> None:
        self.head = head
        super().__init__(model, None, example)

    def __call__(self, inputs: Mapping[str, Integers], noise: torch.Tensor | None = None) -> ModelOutput:
        marks = [self.tensor(values).bool() for name, values in inputs.items() if _is_mark(name)]
        return self.head(super().__call__(inputs, noise), marks)

    def in_bfloat16(self, example: Mapping[str, Integers] | None = None) -> Network:
        return super().in_bfloat16()  # Every position may be read, so there is no work to save.

    def _tensors(self, inputs: Mapping[str, Integers]) -> dict[str, torch.Tensor]:
        return super()._tensors({name: values for name, values in inputs.items() if not _is_mark(name)})


class MarkedModel(TokenModel):
    """Its outputs are what the `head` reads at the `places`.

    A stand-in keeps the place of the token that it replaces, so the words there are players like any other. Deletion
    and imputers would take the place away, and then those words are context.
    """

    def __init__(
        self, model: Model, encoder: Encoder, options: TextOptions, places: Sequence[Span], head: Head
    ) -> None:
        masked = MarkedTokens(encoder, options, places)
        if options.has_imputer or not masked.edits_ids:
            others = [span for span in masked.spans if not any(overlaps(span, place) for place in places)]
            if not others:
                raise ValueError(
                    "There are no players: the words that are explained cannot be deleted or replaced, and there are "
                    "no others. Choose other players=, or masking='mask'."
                )
            masked = MarkedTokens(encoder, replace(options, spans=others), places)
        self._head = head
        super().__init__(MarkedNetwork(model, as_batch(masked.original), head), masked, options)
        self.has_format_1_inputs = False

    def predict(self, texts: Iterable[ModelInput]) -> Floats:
        raise ValueError("The score is read at a place in this text, which other texts do not have.")

    def identity(self) -> Identity:
        identity = super().identity()
        return identity._replace(setup=(identity.setup, self._head))


def own_output(model: Model, encoder: Encoder, texts: Sequence[str]) -> ModelOutput:
    """What the model returns for the unmasked input."""
    example = as_batch(encoder.encode_one(texts))
    return Network(model, None, example)(example)


def first_marked(marks: torch.Tensor) -> torch.Tensor:
    """Only the first of each row's marks."""
    return marks & (marks.cumsum(1) == 1)
