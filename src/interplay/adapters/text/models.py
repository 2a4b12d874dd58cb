"""Setting up each kind of model, in the way that its library calls it."""

import math
from functools import partial

from interplay._utils.types import Model, ModelInput, ModelOutput
from interplay._utils.validation import check_choice
from interplay.adapters.text.encoding import Encoder
from interplay.adapters.text.graphs import Graph
from interplay.adapters.text.masked_tokens import MaskedTokens, as_batch
from interplay.adapters.text.options import Described, TextOptions
from interplay.adapters.text.text_model import FunctionTextModel, MaskedTexts, TextFunction, as_model_input
from interplay.adapters.text.tokenized_model import Runner, TokenizedModel
from interplay.adapters.text.tokens import MASKINGS
from interplay.backends import estimators, huggingface
from interplay.backends.onnx import OnnxModel
from interplay.backends.torch import evaluating

# A transformer finds the end of its input by padding, so padding is no safe default for it.
_TRANSFORMER_MASKINGS = ("mask",)


def function_model(function: TextFunction, options: TextOptions, kind: str = "a function") -> FunctionTextModel:
    """For a model that takes strings, and whose tokens are unknown."""
    options.refuse(f"{kind}, which takes strings", "tokenizer", "tokenizer_options", "embedding", "noise")
    masking = options.masking
    mask_token = options.mask_token
    check_choice("masking", masking or "mask", MASKINGS)
    if mask_token is not None and not isinstance(mask_token, str):
        raise TypeError(f"mask_token must be a string, not {mask_token!r}.")
    if masking not in (None, "deletion") and mask_token is None:
        raise ValueError(
            f"{kind.capitalize()} has no {masking} token. Pass one as mask_token=, or use masking='deletion'."
        )
    if masking == "deletion" and mask_token:
        raise ValueError("mask_token= does not apply with masking='deletion'. Leave one of them out.")
    masked = MaskedTexts(options.texts, options.spans, [mask_token or ""] * len(options.spans))
    return FunctionTextModel(function, masked, mask_token or "deletion", options.score, options.batch_size)


def own_call_model(function: TextFunction, encoder: Encoder, options: TextOptions, kind: str) -> FunctionTextModel:
    """For a transformer that is called on strings. Its tokenizer gives the stand-ins, and tells what would be cut."""
    options.refuse(kind, "embedding", "noise", "mask_token")
    masked = MaskedTokens(encoder, options.texts, options.spans, options.masking, _TRANSFORMER_MASKINGS)
    return FunctionTextModel(
        function, masked.as_text, masked.masking, options.score, options.batch_size, check=encoder.encode
    )


def network_model(model: Model, options: TextOptions) -> TokenizedModel:
    from interplay.adapters.text.network import Network, max_tokens

    options.refuse("a network, which takes tokens", "mask_token")
    encoder = Encoder(options.tokenizer, options.tokenizer_options or {}, max_tokens(model, options.tokenizer))
    network = Network(model, options.embedding, as_batch(encoder.encode_one(options.texts)))
    return _tokenized_model(network, encoder, options)


def _tokenized_model(runner: Runner, encoder: Encoder, options: TextOptions) -> TokenizedModel:
    default_maskings = _TRANSFORMER_MASKINGS if runner.attends else MASKINGS
    masked = MaskedTokens(encoder, options.texts, options.spans, options.masking, default_maskings)
    return TokenizedModel(runner, masked, options.noise, options.score, options.batch_size)


def from_module(model: Model, options: TextOptions) -> Described:
    if options.score is not None or not huggingface.is_transformer(model):
        return Described(network_model(model, options))
    inner = huggingface.unwrap(model)
    name = type(inner).__name__
    if not huggingface.is_own_class(inner):
        # The configuration of a user's subclass need not describe its head.
        text_model = network_model(model, options)
        returns, classes = huggingface.describe_outputs(model, None, None)
        if text_model.predict([options.texts]).shape[1] != len(classes or ()):
            return Described(text_model)
        return Described(text_model, None if returns == "logits" else returns, classes)
    huggingface.require_task(name, huggingface.tasks_of([name]), huggingface.TEXT_CLASSIFICATION)
    return Described(network_model(model, options), *huggingface.describe_outputs(model, None, None))


def from_graph(model: Model, options: TextOptions) -> Described:
    graph = Graph(model, gives_all_outputs=options.score is not None)
    if graph.takes_strings:
        text_model = function_model(graph.on_strings, options, "this graph")
        is_onnx = isinstance(graph.backend, OnnxModel)
        classes = graph.backend.classes(graph.as_strings([as_model_input(options.texts)])) if is_onnx else None  # type: ignore[union-attr]
        return Described(text_model, graph.returns, classes)
    options.refuse("a Keras model or an ONNX session", "embedding", "noise", "mask_token")
    limit = getattr(options.tokenizer, "model_max_length", math.inf) if graph.attends else math.inf
    encoder = Encoder(options.tokenizer, options.tokenizer_options or {}, limit)
    return Described(_tokenized_model(graph, encoder, options), graph.returns)


def from_estimator(model: Model, options: TextOptions) -> Described:
    sample = [as_model_input(options.texts)]
    predictor = estimators.make_predictor(estimators.unwrap(model), sample, options.output)
    return Described(
        function_model(predictor, options, "an estimator"),
        predictor.returns,
        predictor.classes,
        output="margin" if predictor.margin else None,
        floor=predictor.floor,
        predicted=None if predictor.decide is None else predictor.decide(sample),
    )


def sentence_transformers_class(model: Model) -> str | None:
    """Which of that library's two kinds of model this is, if any."""
    names = {base.__name__ for base in type(model).__mro__ if base.__module__.startswith("sentence_transformers.")}
    return next((name for name in ("CrossEncoder", "SentenceTransformer") if name in names), None)


def from_sentence_transformers(model: Model, options: TextOptions) -> Described:
    name = sentence_transformers_class(model)
    kind = f"a {name}"
    is_cross_encoder = name == "CrossEncoder"
    options.refuse(f"{kind}, which has its own tokenizer", "tokenizer", "tokenizer_options")
    if is_cross_encoder != (len(options.texts) == 2):
        raise ValueError(f"A {name} takes {'a pair of texts' if is_cross_encoder else 'one text'}.")
    if not is_cross_encoder and options.score is None:
        raise ValueError("A SentenceTransformer gives vectors. Say what to explain, as in score=lambda v: v @ query.")
    # It cuts a longer text in silence, and a default prompt counts towards the length.
    limit = getattr(model, "max_seq_length", None) or model.tokenizer.model_max_length
    prompt = getattr(model, "prompts", {}).get(getattr(model, "default_prompt_name", None), "")
    encoder = Encoder(model.tokenizer, {}, limit - len(model.tokenizer.tokenize(prompt)))
    activation = type(getattr(model, "activation_fn", None)).__name__
    reads_logits = is_cross_encoder and options.score is None and activation == "Sigmoid"
    function = partial(_call_sentence_transformers, model, "predict" if is_cross_encoder else "encode", reads_logits)
    text_model = own_call_model(function, encoder, options, kind)
    if not is_cross_encoder:
        return Described(text_model)
    returns, classes = huggingface.describe_outputs(model.model, None, None)
    return Described(text_model, "labels" if reads_logits else returns if activation == "Identity" else None, classes)


def _call_sentence_transformers(model: Model, method: str, reads_logits: bool, texts: list[ModelInput]) -> ModelOutput:
    import torch

    options = {"activation_fn": torch.nn.Identity()} if reads_logits else {}
    with evaluating(model):
        return getattr(model, method)(texts, batch_size=len(texts), show_progress_bar=False, **options)
