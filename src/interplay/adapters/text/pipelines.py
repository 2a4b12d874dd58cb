"""Transformers pipelines, with the parameters that they were made with.

A pipeline runs one text at a time, gives rounded probabilities and takes no noise. So its model is run directly, where
that gives the pipeline's own answer. A subclass may do anything, and is always called itself.
"""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from interplay._utils.types import Label, Model, ModelInput, ModelOutput
from interplay.adapters.text.encoding import IDS, Encoder
from interplay.adapters.text.models import network_model, own_call_model
from interplay.adapters.text.options import Described, TextOptions
from interplay.adapters.text.text_model import Replacements, TextFunction, TextModel, as_model_input
from interplay.adapters.text.token_model import TokenModel
from interplay.backends import huggingface
from interplay.backends.bfloat16 import sharing_copies
from interplay.backends.torch import evaluating, is_module
from interplay.core.adapter import Identity
from interplay.core.batching import Batcher
from interplay.core.readout import Returns
from interplay.core.readout_choice import PREDICTED
from interplay.core.subsets import Floats, Masks

_ZERO_SHOT = "zero-shot-classification"
_OWN_CALL = "a pipeline that is called on strings, as a subclass or with score="


def from_pipeline(pipeline: Model, options: TextOptions) -> Described:
    task = huggingface.pipeline_task(pipeline)
    is_tagger = task in huggingface.TOKEN_CLASSIFICATION.names
    if task != _ZERO_SHOT and not is_tagger:
        huggingface.require_task("The pipeline", [task], huggingface.TEXT_CLASSIFICATION)
    if options.tokenizer is not pipeline.tokenizer:
        options.refuse("a pipeline, which has its own tokenizer", "tokenizer")
    options = replace(options, tokenizer=pipeline.tokenizer)
    if is_tagger:
        from interplay.adapters.text.tagging import from_tagging_pipeline

        return from_tagging_pipeline(pipeline, options)
    return _zero_shot(pipeline, options) if task == _ZERO_SHOT else _classification(pipeline, options)


def _classification(pipeline: Model, options: TextOptions) -> Described:
    # A pipeline has no public way to its stored parameters. What is read here is checked against its answers.
    tokenizer_options = {**pipeline._preprocess_params, **(options.tokenizer_options or {})}
    returns = huggingface.pipeline_returns(pipeline)
    labels = huggingface.labels_of(pipeline.model)
    call = partial(_classify, pipeline, dict(options.tokenizer_options or {}))
    scores = partial(_classification_scores, call, labels)
    target = huggingface.pipeline_target(pipeline)
    if _can_run_directly(pipeline, options):
        direct = network_model(pipeline.model, replace(options, tokenizer_options=tokenizer_options))
        examples = _agreed_outputs(direct, returns, scores)
        if examples is not None:
            return Described(direct, returns, labels, target, examples=examples)
    encoder = Encoder(pipeline.tokenizer, tokenizer_options, _max_tokens(pipeline))
    text_model = own_call_model(
        scores if options.score is None else call, encoder, options, _OWN_CALL, (returns, tokenizer_options)
    )
    return Described(text_model, None if returns == "logits" else "values", labels, target)


def _classify(pipeline: Model, options: dict[str, object], texts: list[ModelInput], **more: object) -> ModelOutput:
    inputs = [text if isinstance(text, str) else {"text": text[0], "text_pair": text[1]} for text in texts]
    return _call(pipeline, inputs, **options, **more)


def _classification_scores(call: "partial[ModelOutput]", labels: Sequence[Label], texts: list[ModelInput]) -> Floats:
    answers = call(texts, top_k=None)
    try:
        by_label = [{entry["label"]: entry["score"] for entry in answer} for answer in answers]
        return np.array([[scores[label] for label in labels] for scores in by_label])
    except (KeyError, TypeError, IndexError):
        raise ValueError(
            "The pipeline does not give a score for each of its model's labels. Say what to explain with score=."
        ) from None


def _zero_shot(pipeline: Model, options: TextOptions) -> Described:
    options.refuse("a zero-shot pipeline", "tokenizer_options")
    if len(options.texts) > 1:
        raise ValueError("A zero-shot pipeline takes one text, and makes the second from each label.")
    stored = pipeline._preprocess_params
    labels = list(stored.get("candidate_labels", () if options.classes is None else options.classes))
    if not labels:
        raise ValueError("A zero-shot pipeline needs labels. Make it with candidate_labels=, or pass them as classes=.")
    if options.classes is not None and list(options.classes) != labels:
        raise ValueError("classes= differs from the zero-shot pipeline's candidate_labels. Leave one of them out.")
    default_template = inspect.signature(pipeline.preprocess).parameters.get("hypothesis_template")
    template = stored.get("hypothesis_template", getattr(default_template, "default", "{}"))
    pairs = [(options.texts[0], template.format(label)) for label in labels]
    is_multi_label = bool(pipeline._postprocess_params.get("multi_label")) or len(labels) == 1
    call = partial(_call, pipeline, candidate_labels=labels)
    scores = partial(_zero_shot_scores, call, labels)
    if _can_run_directly(pipeline, options):
        with sharing_copies():
            by_label = [network_model(pipeline.model, replace(options, texts=pair)) for pair in pairs]
        direct = ZeroShotModel(by_label, pipeline.entailment_id, is_multi_label)
        returns: Returns = "labels" if is_multi_label else "logits"
        examples = _agreed_outputs(direct, returns, scores)
        if examples is not None:
            return Described(direct, returns, labels, examples=examples)
    # The longest hypothesis takes its share of the model's length.
    n_alone, *n_paired = (len(pipeline.tokenizer(*texts, verbose=False)[IDS]) for texts in [options.texts, *pairs])
    encoder = Encoder(pipeline.tokenizer, {}, _max_tokens(pipeline) - max(n_paired) + n_alone)
    function = scores if options.score is None else call
    text_model = own_call_model(function, encoder, options, _OWN_CALL, (labels, template, is_multi_label))
    return Described(text_model, "values" if is_multi_label else None, labels, PREDICTED if len(labels) > 1 else None)


def _zero_shot_scores(call: TextFunction, labels: Sequence[Label], texts: list[ModelInput]) -> Floats:
    by_label = [dict(zip(answer["labels"], answer["scores"], strict=True)) for answer in call(texts)]
    return np.array([[scores[label] for label in labels] for scores in by_label])


class ZeroShotModel(TextModel):
    """An entailment model on the text and each label's hypothesis. Its outputs are one logit for each label."""

    def __init__(self, by_label: list[TokenModel], entailment: int, is_multi_label: bool) -> None:
        first = by_label[0]
        self.model = first.model
        self.texts = first.texts[:1]
        self.spans = first.spans
        self.masking = first.masking
        self.noise_std = first.noise_std
        self.route = first.route
        self.has_format_1_inputs = False
        self.batcher = Batcher(first.batcher.size)
        self._by_label = by_label
        self._entailment = entailment
        self._is_multi_label = is_multi_label

    def outputs(self, kept: Masks, replacements: Replacements | None, noise_seeds: tuple[int, ...]) -> Floats:
        return self._logits([model.outputs(kept, replacements, noise_seeds) for model in self._by_label])

    def predict(self, texts: Iterable[ModelInput]) -> Floats:
        premises = list(texts)
        return self._logits([model.predict((text, model.texts[1]) for text in premises) for model in self._by_label])

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        return self._by_label[0].gains_from_bfloat16(n_rows * len(self._by_label))

    def in_bfloat16(self) -> "ZeroShotModel":
        return ZeroShotModel([model.in_bfloat16() for model in self._by_label], self._entailment, self._is_multi_label)

    def identity(self) -> Identity:
        first = self._by_label[0].identity()
        hypotheses = [model.texts[1] for model in self._by_label]
        return first._replace(setup=(first.setup, hypotheses, self._entailment, self._is_multi_label))

    def _logits(self, by_label: list[Floats]) -> Floats:
        """Labels that exclude each other compete in entailment. Otherwise each is set against its contradiction."""
        logits = np.stack(by_label, axis=1)
        entailment = logits[..., self._entailment]
        contradiction = logits[..., -1 if self._entailment == 0 else 0]
        return entailment - contradiction if self._is_multi_label else entailment


def _call(pipeline: Model, inputs: list[ModelInput], **options: object) -> ModelOutput:
    if not is_module(pipeline.model):
        return pipeline(inputs, **options)
    with evaluating(pipeline.model):
        return pipeline(inputs, **options)


def _can_run_directly(pipeline: Model, options: TextOptions) -> bool:
    return huggingface.is_stock_pipeline(pipeline) and is_module(pipeline.model) and options.score is None


def _max_tokens(pipeline: Model) -> float:
    if not is_module(pipeline.model):
        return pipeline.tokenizer.model_max_length
    from interplay.adapters.text.network import max_tokens

    return max_tokens(pipeline.model, pipeline.tokenizer)


def _agreed_outputs(direct: TextModel, returns: Returns, scores: TextFunction) -> Floats | None:
    """The direct route's outputs for the text, if they give the pipeline's scores.

    Masked texts need no such check: both routes give them to the same tokenizer with the same options.
    """
    outputs = direct.outputs(np.ones((1, len(direct.spans)), bool), None, ())
    expected = scores([as_model_input(direct.texts)])
    return outputs if huggingface.gives_scores(direct.model, outputs, returns, expected) else None
