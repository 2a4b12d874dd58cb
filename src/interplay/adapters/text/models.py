"""Setting up each kind of model, in the way that its library calls it."""

import math
from functools import partial

import numpy as np

from interplay._utils.types import Model, ModelInput, ModelOutput
from interplay._utils.validation import check_choice
from interplay.adapters.text.encoding import Encoder
from interplay.adapters.text.graphs import Graph
from interplay.adapters.text.masked_tokens import MaskedTokens, as_batch
from interplay.adapters.text.options import Described, TextOptions
from interplay.adapters.text.text_model import FunctionTextModel, MaskedTexts, TextFunction, as_model_input
from interplay.adapters.text.token_model import Runner, TokenModel
from interplay.adapters.text.tokens import MASKINGS
from interplay.backends import estimators, huggingface
from interplay.backends.keras import KerasModel
from interplay.backends.onnx import OnnxModel
from interplay.backends.torch import evaluating

# A transformer finds the end of its input by padding, so padding is no safe default for it.
_TRANSFORMER_MASKINGS = ("mask",)
_ESTIMATOR_SAMPLE = 15  # masked texts


def function_model(
    function: TextFunction, options: TextOptions, kind: str = "a function", call: str | None = None
) -> FunctionTextModel:
    """For a model that takes strings, and whose tokens are unknown."""
    masked, masking = _plain_masking(options, kind)
    return FunctionTextModel(function, masked, masking, options.score, options.batch_size, call)


def _plain_masking(options: TextOptions, kind: str) -> tuple[MaskedTexts, str]:
    """Deletion or the user's mask token, and its name."""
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
    return MaskedTexts(options.texts, options.spans, [mask_token or ""] * len(options.spans)), mask_token or "deletion"


def own_call_model(
    function: TextFunction, encoder: Encoder, options: TextOptions, kind: str, call: object
) -> FunctionTextModel:
    """For a transformer that is called on strings. Its tokenizer gives the stand-ins, and tells what would be cut."""
    options.refuse(kind, "embedding", "noise", "mask_token")
    masked = MaskedTokens(encoder, options.texts, options.spans, options.masking, _TRANSFORMER_MASKINGS)
    return FunctionTextModel(
        function, masked.as_text, masked.masking, options.score, options.batch_size, call, encoder.encode
    )


def network_model(model: Model, options: TextOptions) -> TokenModel:
    from interplay.adapters.text.network import Network, max_tokens

    options.refuse("a network, which takes tokens", "mask_token")
    encoder = Encoder(options.tokenizer, options.tokenizer_options or {}, max_tokens(model, options.tokenizer))
    network = Network(model, options.embedding, as_batch(encoder.encode_one(options.texts)))
    return _token_model(network, encoder, options)


def _token_model(runner: Runner, encoder: Encoder, options: TextOptions) -> TokenModel:
    default_maskings = _TRANSFORMER_MASKINGS if runner.attends else MASKINGS
    masked = MaskedTokens(encoder, options.texts, options.spans, options.masking, default_maskings)
    return TokenModel(runner, masked, options)


def from_module(model: Model, options: TextOptions) -> Described:
    if options.score is not None:
        return Described(network_model(model, options))
    if not huggingface.is_transformer(model):
        text_model = network_model(model, options)
        return Described(text_model, *huggingface.describe_wrapped(model, partial(text_model.predict, [options.texts])))
    inner = huggingface.unwrap(model)
    name = type(inner).__name__
    if not huggingface.is_own_class(inner):
        # The configuration of a user's subclass need not describe its head.
        text_model = network_model(model, options)
        returns, classes = huggingface.describe_outputs(model, None, None)
        if text_model.predict([options.texts]).shape[1] != len(classes or ()):
            return Described(text_model)
        return Described(text_model, None if returns == "logits" else returns, classes)
    if not name.endswith("ForSequenceClassification"):
        tasks = huggingface.tasks_of([name])
        huggingface.require_task(name, tasks, huggingface.TEXT_CLASSIFICATION)
        if not tasks:
            raise ValueError(
                f"{name} has no head that classifies texts. Say what to explain, as in "
                "score=lambda out: out.last_hidden_state[:, 0] @ query."
            )
    return Described(network_model(model, options), *huggingface.describe_outputs(model, None, None))


def from_graph(model: Model, backend: KerasModel | OnnxModel, options: TextOptions) -> Described:
    if [declared.dtype for declared in backend.inputs] == [np.dtype(object)]:  # It tokenises by itself.
        return from_estimator(model, options, prepare=_as_string_matrix)
    options.refuse("a Keras model or an ONNX session", "embedding", "noise", "mask_token")
    graph = Graph(model, backend, has_score=options.score is not None)
    limit = getattr(options.tokenizer, "model_max_length", math.inf) if graph.attends else math.inf
    encoder = Encoder(options.tokenizer, options.tokenizer_options or {}, limit)
    return Described(_token_model(graph, encoder, options), getattr(backend, "returns", None))


def _as_string_matrix(texts: list[ModelInput]) -> np.ndarray:
    return np.array(texts, object).reshape(len(texts), -1)


def from_estimator(model: Model, options: TextOptions, prepare: TextFunction = list) -> Described:
    """Its call is chosen as on tables, by trying it on the text and on some masked ones."""
    kind = "an estimator"
    masked, _ = _plain_masking(options, kind)
    kept = np.random.default_rng(0).random((_ESTIMATOR_SAMPLE, len(options.spans))) < 0.5
    inputs = list(map(as_model_input, [options.texts, *masked(kept, None)]))
    if options.score is None:
        predictor = estimators.make_predictor(model, prepare(inputs), options.output)
    else:
        predictor = estimators.own_predictor(model, prepare(inputs))
    if predictor.returns is not None and options.returns not in (None, predictor.returns):
        raise ValueError(
            f"The estimator is explained by its {predictor.returns}, so returns={options.returns!r} cannot apply. "
            "Leave it out, or pass the method that you mean as the model."
        )
    return Described(
        function_model(partial(_call_prepared, predictor, prepare), options, kind, predictor.call),
        predictor.returns,
        predictor.classes,
        predictor.target,
        predictor.scale,
        predictor.floor,
        predictor.is_one_logit,
        predicted=None if predictor.decide is None else predictor.decide(prepare(inputs[:1])),
    )


def _call_prepared(predictor: TextFunction, prepare: TextFunction, texts: list[ModelInput]) -> ModelOutput:
    return predictor(prepare(texts))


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
        raise ValueError(f"A {name} takes {'a pair of texts, or query=' if is_cross_encoder else 'one text'}.")
    if not is_cross_encoder and options.score is None:
        raise ValueError("A SentenceTransformer gives vectors. Pass query=, or say what to explain with score=.")
    # It cuts a longer text in silence, and a default prompt counts towards the length.
    limit = getattr(model, "max_seq_length", None) or model.tokenizer.model_max_length
    prompt = getattr(model, "prompts", {}).get(getattr(model, "default_prompt_name", None), "")
    encoder = Encoder(model.tokenizer, {}, limit - len(model.tokenizer.tokenize(prompt)))
    activation = type(getattr(model, "activation_fn", None)).__name__
    reads_logits = is_cross_encoder and options.score is None and activation == "Sigmoid"
    function = partial(_call_sentence_transformers, model, "predict" if is_cross_encoder else "encode", reads_logits)
    text_model = own_call_model(function, encoder, options, kind, reads_logits)
    if not is_cross_encoder:
        return Described(text_model)
    returns, classes = huggingface.describe_outputs(model.model, None, None)
    return Described(text_model, "labels" if reads_logits else returns if activation == "Identity" else None, classes)


def _call_sentence_transformers(model: Model, method: str, reads_logits: bool, texts: list[ModelInput]) -> ModelOutput:
    import torch

    options = {"activation_fn": torch.nn.Identity()} if reads_logits else {}
    with evaluating(model):
        return getattr(model, method)(texts, batch_size=len(texts), show_progress_bar=False, **options)
