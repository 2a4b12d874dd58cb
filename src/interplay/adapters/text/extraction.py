"""The probability that an extractive question-answering model gives to a span of its context.

It is that of the span's start times that of its end, each among the context's tokens and the one that stands for no
answer. The question-answering pipeline of Transformers 4 defined it so.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch.nn.functional import logsigmoid

from interplay._utils.types import Model, ModelOutput, Target
from interplay.adapters.text import words
from interplay.adapters.text.encoding import IDS, Encoder
from interplay.adapters.text.marks import MarkedModel, encoder_with_offsets, first_marked, own_output
from interplay.adapters.text.options import Described, TextOptions
from interplay.adapters.text.rivals import rival_readout
from interplay.core.facts import Span

_KIND = "a question-answering model"
# That pipeline's longest answer, and its logit for a token that cannot be in one.
_MAX_ANSWER_TOKENS = 15
_RULED_OUT = -10_000.0


def from_extractor(model: Model, options: TextOptions) -> Described:
    """Its outputs are two log-probabilities: of the rival span or of anything else, and of the target."""
    texts = options.texts
    if len(texts) != 2 or not texts[1].strip():
        raise ValueError("A model for question-answering takes a pair of texts: (question, context).")
    options.refuse(_KIND, "classes")
    encoder = encoder_with_offsets(model, options, _KIND)
    if options.target is None:
        places = [_predicted_span(model, encoder, texts)]
    else:
        places = [words.locate(texts, pick) for pick in _as_picks(options.target)]
    if len(set(places)) < len(places):
        raise ValueError(f"target must be a span or a pair of different spans, not {options.target!r}.")
    readout = rival_readout(list(map(repr, words.span_texts(texts, places))), options.output)
    ids = encoder.encode_one(texts)[IDS]
    no_answer = encoder.tokenizer.cls_token_id
    # It is the first token or the last, so its place is counted from that end.
    no_answer_place = 0 if ids[0] == no_answer else -1 if ids[-1] == no_answer else None
    text_model = MarkedModel(model, encoder, options, places, partial(_log_probabilities, no_answer_place))
    return Described(text_model, "logits", readout=readout)


def _as_picks(target: Target) -> list[object]:
    """Two numbers are one span. Any other pair is a contrast."""
    is_pair = isinstance(target, tuple | list) and len(target) == 2
    if is_pair and all(isinstance(each, str | tuple | list) for each in target):  # type: ignore[union-attr]
        return list(target)  # type: ignore[arg-type]
    return [target]


def _predicted_span(model: Model, encoder: Encoder, texts: Sequence[str]) -> Span:
    output = own_output(model, encoder, texts)
    context = {index: span for index, span in enumerate(encoder.token_spans(texts)) if span and span.text == 1}
    context = {index: span for index, span in context.items() if texts[1][span.start : span.end].strip()}
    starts, ends = (logits[0].tolist() for logits in (output.start_logits, output.end_logits))
    spans = [(first, last) for first in context for last in range(first, first + _MAX_ANSWER_TOKENS) if last in context]
    if not spans:
        raise ValueError("The context has no tokens.")
    first, last = max(spans, key=lambda span: starts[span[0]] + ends[span[1]])
    return words.trimmed(texts, Span(1, context[first].start, context[last].end))


def _log_probabilities(no_answer_place: int | None, output: ModelOutput, marks: Sequence[torch.Tensor]) -> torch.Tensor:
    in_context, *in_spans = marks
    is_candidate = in_context.clone()
    if no_answer_place is not None:
        is_candidate[:, no_answer_place] = True
    log_odds = [
        (
            _log_odds(output.start_logits, first_marked(in_span), is_candidate),
            _log_odds(output.end_logits, first_marked(in_span.flip(1)).flip(1), is_candidate),
        )
        for in_span in in_spans
    ]
    target, *rivals = (logsigmoid(start) + logsigmoid(end) for start, end in log_odds)
    # 1 − pq = (1 − p) + p(1 − q), which stays exact where the span is almost certain.
    start, end = log_odds[0]
    rival = rivals[0] if rivals else torch.logaddexp(logsigmoid(-start), logsigmoid(start) + logsigmoid(-end))
    return torch.stack([rival, target], 1)


def _log_odds(logits: torch.Tensor, is_chosen: torch.Tensor, is_candidate: torch.Tensor) -> torch.Tensor:
    """Of each row's one chosen token, against the other candidates."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    others = logits.masked_fill(is_chosen | ~is_candidate, _RULED_OUT)
    return logits.where(is_chosen, 0).sum(1) - others.logsumexp(1)
