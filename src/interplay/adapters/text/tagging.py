"""The tag that a token classifier gives to one word."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from msgspec import structs

from interplay._utils.types import Model, ModelOutput
from interplay.adapters.text import words
from interplay.adapters.text.encoding import Encoder
from interplay.adapters.text.marks import MarkedModel, encoder_with_offsets, first_marked, overlaps, own_output
from interplay.adapters.text.options import Described, TextOptions
from interplay.backends import huggingface
from interplay.core.facts import Outcome, Span
from interplay.core.outputs import pick_output
from interplay.core.readout import Readout
from interplay.core.subsets import Floats

_KIND = "a token classifier"
# The tags that a pipeline leaves out of its answer by default.
_NO_ENTITY = ("O",)


@dataclass(frozen=True)
class TagReadout(Readout):
    """Its name says whose tag is read."""

    word: str = ""

    def with_columns(self, column: int, rival: int | None = None) -> Readout:
        readout = super().with_columns(column, rival)
        return replace(readout, name=f"{self.word}: {readout.name}")

    def outcome(self, output: Floats) -> Outcome | None:
        outcome = super().outcome(output)
        return outcome and structs.replace(outcome, subject=self.word)


def from_tagger(
    model: Model, options: TextOptions, aggregation: str = "first", ignored: Collection[str] = _NO_ENTITY
) -> Described:
    """The tags of one word are the classes.

    Args:
        aggregation: How a word of several tokens gets its tag, by the pipeline's name for it.
        ignored: The tags of words that are not explained by default.
    """
    if len(options.texts) > 1:
        raise ValueError("A token classifier takes one text.")
    encoder = encoder_with_offsets(model, options, _KIND)
    labels = huggingface.labels_of(model)
    if options.tag_of is None:
        place = _first_entity(model, encoder, options.texts, [label not in ignored for label in labels])
    else:
        place = words.locate(options.texts, options.tag_of)
    text_model = MarkedModel(model, encoder, options, [place], partial(_logits_of_word, aggregation))
    [word] = words.span_texts(options.texts, [place])
    return Described(text_model, "logits", labels, finish=partial(_naming, word))


def from_tagging_pipeline(pipeline: Model, options: TextOptions) -> Described:
    # A pipeline has no public way to its stored parameters.
    before, after = pipeline._preprocess_params, pipeline._postprocess_params
    if not huggingface.is_stock_pipeline(pipeline) or before.get("is_split_into_words") or "offset_mapping" in before:
        raise ValueError(
            "The pipeline is a subclass, or takes words that are split already. Pass pipeline.model with tokenizer=."
        )
    options.refuse("a token-classification pipeline", "score")
    aggregation = getattr(after.get("aggregation_strategy"), "value", "first")
    return from_tagger(pipeline.model, options, aggregation, after.get("ignore_labels", _NO_ENTITY))


def _first_entity(model: Model, encoder: Encoder, texts: Sequence[str], is_entity: Sequence[bool]) -> Span:
    tags = pick_output(own_output(model, encoder, texts))[0].argmax(1).tolist()
    tagged = list(zip(encoder.token_spans(texts), tags, strict=True))
    for word in words.find(texts):
        if next((is_entity[tag] for token, tag in tagged if overlaps(token, word)), False):
            return word
    raise ValueError("The model finds no entity in the text. Choose the word whose tag to explain with tag_of=.")


def _logits_of_word(aggregation: str, output: ModelOutput, marks: Sequence[torch.Tensor]) -> torch.Tensor:
    """Where a pipeline tags each token by itself, the word's tag is that of its first, as in training."""
    logits = pick_output(output)
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    _, in_word = marks
    if aggregation == "average":
        sums = logits.log_softmax(2).masked_fill(~in_word[..., None], -torch.inf).logsumexp(1)
        return sums - sums.mean(1, keepdim=True)
    preference = logits.softmax(2).amax(2) * in_word if aggregation == "max" else first_marked(in_word).float()
    return logits.take_along_dim(preference.argmax(1)[:, None, None], 1)[:, 0]


def _naming(word: str, readout: Readout) -> Readout:
    return TagReadout(**vars(readout), word=word).with_columns(readout.require_column(), readout.rival)
