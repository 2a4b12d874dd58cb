"""How well a passage matches a query that is held fixed, by a model of the sentence-transformers library.

The library's own modules pool, normalise and compare. They are run on token ids, which takes noise and bfloat16,
where that gives the library's own answer. Otherwise the library is called on strings.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from interplay._utils.types import Model, ModelInput, ModelOutput, Preprocessor
from interplay.adapters.text import models
from interplay.adapters.text.encoding import Encoder
from interplay.adapters.text.masked_tokens import MaskedTokens
from interplay.adapters.text.network import Network
from interplay.adapters.text.options import Described, TextOptions
from interplay.adapters.text.text_model import TextModel, as_model_input
from interplay.adapters.text.token_model import TokenModel
from interplay.backends import huggingface
from interplay.backends.torch import evaluating
from interplay.core.facts import Span
from interplay.core.readout import Readout
from interplay.core.subsets import Floats

_KIND = "a sentence-transformers model"
_VECTOR = "sentence_embedding"
# The names that `encode_document` looks for, in order.
_DOCUMENT_PROMPTS = ("document", "passage", "corpus")
_SIMILARITIES = {
    "cosine": "cosine similarity",
    "dot": "dot product",
    "euclidean": "negative Euclidean distance",
    "manhattan": "negative Manhattan distance",
}


def from_embedder(model: Model, query: str, options: TextOptions) -> Described:
    """The one output is `model.similarity(model.encode_query(query), model.encode_document(passage))`."""
    options.refuse(f"{_KIND}, which has its own tokenizer", "tokenizer", "tokenizer_options")
    options.refuse("a similarity to a query", "score", "returns", "classes", "output", "target")
    with evaluating(model):
        query_vector = model.encode_query([query], convert_to_tensor=True, show_progress_bar=False)
    compare = partial(_similarities, model.similarity, query_vector.float().cpu().numpy())
    own_call = partial(_encode_and_compare, model, compare)
    readout = Readout("values", _SIMILARITIES.get(model.similarity_fn_name, "similarity"))
    if not hasattr(model.tokenizer, "model_input_names"):  # As in a model of static vectors.
        return Described(models.function_model(own_call, options, _KIND), "values", readout=readout)

    prompt_name = next((name for name in _DOCUMENT_PROMPTS if name in model.prompts), model.default_prompt_name)
    limit = getattr(model[0], "document_length", None) or model.max_seq_length or model.tokenizer.model_max_length
    encoder = PromptedEncoder(model.tokenizer, model.prompts.get(prompt_name) or "", limit)
    masked = MaskedTokens(encoder, options.texts, options.spans, options.masking, ["mask"])

    def run_directly() -> TextModel:
        network = EmbeddingNetwork(model, encoder.prompt)
        return TokenModel(network, masked, replace(options, score=partial(_compare_features, compare)))

    direct = _if_it_agrees(run_directly, masked, own_call)
    if direct is not None:
        options.refuse(_KIND, "embedding", "mask_token")
    text_model = direct or models.own_call_model(own_call, encoder, options, _KIND, None)
    return Described(text_model, "values", readout=readout)


def from_reranker(model: Model, options: TextOptions) -> Described:
    """A `CrossEncoder` that only wraps a classifier of Transformers is run as that classifier."""
    described = models.from_sentence_transformers(model, replace(options, noise=None))
    if options.score is None and huggingface.is_stock_classifier(model.model):
        encoder = Encoder(model.tokenizer, {})
        masked = MaskedTokens(encoder, options.texts, options.spans, options.masking, ["mask"])
        run_directly = partial(models.network_model, model.model, replace(options, tokenizer=model.tokenizer))
        direct = _if_it_agrees(run_directly, masked, described.text_model.predict)
        if direct is not None:
            return described._replace(text_model=direct)
    options.refuse(f"{_KIND} that is called on strings", "noise")
    return described


def _if_it_agrees(
    set_up: Callable[[], TextModel], masked: MaskedTokens, own_call: Callable[[list[ModelInput]], Floats]
) -> TextModel | None:
    """The direct route, if it gives the library's answers with all players, and with every other one."""
    n_players = len(masked.spans)
    kept = np.array([np.ones(n_players, bool), np.arange(n_players) % 2 == 1])
    expected = own_call(list(map(as_model_input, masked.as_text(kept, None))))
    with suppress(Exception):  # A model that the route does not suit may fail in any way.
        direct = set_up()
        outputs = direct.outputs(kept, None, ())
        if huggingface.gives_scores(direct.model, outputs, "values", expected.reshape(len(kept), -1)):
            return direct
    return None


class PromptedEncoder(Encoder):
    """Puts a prompt before each text. Its tokens count as ones that the tokenizer added."""

    def __init__(self, tokenizer: Preprocessor, prompt: str, limit: float) -> None:
        super().__init__(tokenizer, {}, limit)
        self.prompt = prompt
        self.pieces = Encoder(tokenizer, {}).pieces  # type: ignore[method-assign]

    def token_spans(self, texts: Sequence[str]) -> list[Span | None]:
        shift = len(self.prompt)
        return [
            None if span is None or span.end <= shift else Span(0, max(span.start - shift, 0), span.end - shift)
            for span in super().token_spans(texts)
        ]

    def _call(self, *texts: str | list[str], **options: object) -> Preprocessor:
        [given] = texts
        prompted = self.prompt + given if isinstance(given, str) else [self.prompt + text for text in given]
        return super()._call(prompted, **options)


class EmbeddingNetwork(Network):
    """A `SentenceTransformer`, called on a document's tokens as its `encode_document` calls it."""

    def __init__(self, model: Model, prompt: str) -> None:
        super().__init__(model)
        self.config = huggingface.inner_transformers(model)[0].config
        self.keeps_rows_apart = True
        # Some poolings leave the prompt out, and the library tells them its length among the features.
        features = model.preprocess(["a"], prompt=prompt or None, task="document")
        settings = {name: value for name, value in features.items() if not torch.is_tensor(value)}
        self._call: Model = partial(_embed, settings)


def _embed(settings: Mapping[str, object], model: Model, tensors: Mapping[str, torch.Tensor]) -> ModelOutput:
    return {_VECTOR: model({**settings, **tensors}, task="document")[_VECTOR]}


def _similarities(similarity: Model, query_vector: Floats, vectors: torch.Tensor) -> torch.Tensor:
    """A model with `truncate_dim` has cut the query's vector already."""
    vectors = vectors[:, : query_vector.shape[1]].float()
    return similarity(torch.tensor(query_vector, device=vectors.device), vectors)[0]


def _compare_features(compare: Callable[[torch.Tensor], torch.Tensor], features: ModelOutput) -> torch.Tensor:
    return compare(features[_VECTOR])


def _encode_and_compare(model: Model, compare: Callable[[torch.Tensor], torch.Tensor], texts: list[str]) -> Floats:
    with evaluating(model):
        vectors = model.encode_document(texts, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False)
    return compare(vectors).cpu().numpy()
