"""Games from a model that reads a text, and the words of that text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from interplay._utils.types import Label, Model, Preprocessor, ScoreFunction, Target
from interplay.adapters.text import models, words
from interplay.adapters.text.game import evidence_of, example_outputs, word_game
from interplay.adapters.text.loading import load_text_model
from interplay.adapters.text.maskers import ImputerOption
from interplay.adapters.text.options import Described, TextOptions
from interplay.adapters.text.pipelines import from_pipeline
from interplay.backends import huggingface
from interplay.backends.graphs import as_graph
from interplay.backends.torch import is_module
from interplay.core.facts import Span
from interplay.core.game import Game
from interplay.core.loss_game import with_label
from interplay.core.precision import check_precision
from interplay.core.readout import Readout, Returns
from interplay.core.readout_choice import MAX_FLOOR, choose_readout
from interplay.core.subsets import Floats

if TYPE_CHECKING:
    import torch

_MAX_QUERY_SHOWN = 60  # characters


def text(
    model: Model,
    text: str | tuple[str, str] | Mapping[str, str],
    *,
    tokenizer: Preprocessor = None,
    target: Target = None,
    label: Label = None,
    query: str | None = None,
    tag_of: str | tuple[int, int] | None = None,
    output: str | None = None,
    masking: str | None = None,
    players: str | Sequence[str | int | tuple[int, int]] | None = None,
    imputer: ImputerOption | None = None,
    noise: float | None = None,
    embedding: "torch.nn.Module | None" = None,
    mask_token: str | None = None,
    score: ScoreFunction | None = None,
    returns: Returns | None = None,
    classes: Sequence[Label] | None = None,
    tokenizer_options: Mapping[str, object] | None = None,
    device: str = "auto",
    precision: str = "auto",
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """Make the game of a text's words.

    Args:
        model: A Hugging Face name, folder or pipeline; a PyTorch, Keras or ONNX Runtime model with `tokenizer`; a
            scikit-learn pipeline; a sentence-transformers model; or a function from a list of texts to outputs,
            which may be async.
        text: A text, or a pair of texts, also as a pipeline's {"text": ..., "text_pair": ...}. For question
            answering, (question, context).
        tokenizer: A Hugging Face tokenizer or its name, or a mapping from words to ids.
        target: A class or an output, or a pair to contrast; by default the predicted class. For question answering,
            some words of the context or their (start, end), or a pair of those; by default the predicted span.
        label: The true class, or a regressor's true number. With it the game is that of the loss, as from `loss`.
        query: A query that is held fixed, for a reranker or a model of sentence embeddings. The text is the passage.
        tag_of: For a token classifier, the word whose tag is explained, or its (start, end); by default the first
            entity that the model finds.
        output: The scale: "log-odds", "probability", "margin" or "prediction".
        masking: "mask" (the default, where there is such a token), "padding", "unknown" or "deletion". By default
            the second text of a pair gets the unknown token, so that the removed words of the two do not match.
        players: "words", "sentences", or a list of words, places among the words, and (start, end) spans. The rest
            of the text is context.
        imputer: What fills in removed words instead: a `MaskedLanguageModel` or its name, "conditional" for an
            English one, or a `Masker`.
        noise: The standard deviation added to word embeddings; by default 0.01 for a transformer, and else 0.05.
        embedding: The words' embedding table, if the model takes vectors.
        mask_token: What replaces a removed word for a function. By default it is deleted.
        score: Turns what the model's own call returns into the number to explain.
        returns: What the model returns: "logits", "probabilities", "votes", "labels", "margins" or "values".
        classes: The names of the model's outputs, or a zero-shot pipeline's labels.
        tokenizer_options: Passed to the tokenizer. A text that they would cut is refused.
        device: Where a PyTorch model runs, such as "cpu" or "cuda:1". By default a name is loaded on a GPU if there is
            one, and a module runs where it is. For another device it is copied.
        precision: "float32" or "bfloat16". By default `Concise` takes bfloat16 where that is fast and hardly changes
            the scores.
        seed: Picks the imputer's draws.
        batch_size: The most texts that the model gets at once.

    Returns:
        A game with one player for each word, sentence or span.

    Example:
        >>> import interplay as ip
        >>> def judge(texts):
        ...     return [4.0 * ("not bad" in text) - ("bad" in text) for text in texts]
        >>> ip.explain(ip.text(judge, "not bad at all")).terms.players[0]
        ('not', 'bad')
    """
    check_precision(precision)
    huggingface.require_library_for_name(model)
    texts = words.as_texts(text)
    spans = words.choose_players(texts, players)
    if imputer is not None and (masking is not None or mask_token is not None):
        raise ValueError("masking= and mask_token= do not apply with imputer=, which fills in the removed words.")
    if query is not None and (not isinstance(query, str) or not query.strip() or len(texts) > 1):
        raise ValueError("query= must be a text that is not empty, and goes with one passage as the text.")
    model, tokenizer = load_text_model(model, tokenizer, score is not None, device, precision, query is not None)
    if tag_of is not None and (score is not None or not huggingface.is_for(model, huggingface.TOKEN_CLASSIFICATION)):
        raise ValueError("tag_of= applies only to a token classifier of Transformers, without score=. Leave it out.")
    options = TextOptions(
        texts=texts,
        spans=spans,
        tokenizer=tokenizer,
        output=output,
        masking=masking,
        noise=noise,
        embedding=embedding,
        mask_token=mask_token,
        score=score,
        returns=returns,
        classes=classes,
        tokenizer_options=tokenizer_options,
        batch_size=batch_size,
        has_imputer=imputer is not None,
        target=target,
        tag_of=tag_of,
    )
    described = _set_up(model, options) if query is None else _set_up_for_query(model, query, options)
    if score is not None:
        described = Described(described.text_model, "values")
    returns = returns or described.returns
    # A second example helps where the kind of output has to be seen from the outputs.
    with_empty = returns in (None, "probabilities", "votes")
    examples = described.examples
    if examples is None or with_empty:
        examples = example_outputs(described.text_model, with_empty)
    readout = described.readout or _readout(described._replace(returns=returns), examples, target, output, classes)
    if described.finish is not None:
        readout = described.finish(readout)
    if query is not None:
        readout = _named_by_query(readout, query)
    notes = huggingface.pipeline_notes(model)
    return with_label(word_game(described.text_model, readout, examples, imputer, seed, precision, notes=notes), label)


def _readout(
    described: Described, examples: Floats, target: Target, output: str | None, classes: Sequence[Label] | None
) -> Readout:
    """The user's choices come first, and then the model's defaults."""
    output = output or described.output
    if described.is_one_logit and classes is None:
        readout = Readout("labels", output or "log-odds", as_classifier=output == "probability")
        return readout if target is None else readout.with_target(target)
    predicted = described.predicted
    readout = choose_readout(
        examples,
        described.target if target is None else target,
        output,
        described.returns,
        described.classes if classes is None else classes,
        min(described.floor, MAX_FLOOR),
        decide=None if predicted is None else lambda: predicted,
        evidence=evidence_of(described.text_model),
    )
    return replace(readout, decided=predicted)


def _with_query_first(query: str, options: TextOptions) -> TextOptions:
    """For a model of pairs. The players stay in the passage."""
    spans = [Span(1, span.start, span.end) for span in options.spans]
    return replace(options, texts=(query, *options.texts), spans=spans)


def _set_up_for_query(model: Model, query: str, options: TextOptions) -> Described:
    library_class = models.sentence_transformers_class(model)
    if library_class is None:
        inner = huggingface.unwrap(model)
        is_bare = huggingface.is_transformer(model) and huggingface.is_own_class(inner) and inner.base_model is inner
        if is_bare and options.score is None:
            raise ValueError(
                f"A {type(inner).__name__} does not say how its vectors are pooled and compared. For query=, pass the "
                "name of a sentence-transformers model, or the loaded SentenceTransformer."
            )
        return _set_up(model, _with_query_first(query, options))

    from interplay.adapters.text import retrieval

    if library_class == "CrossEncoder":
        return retrieval.from_reranker(model, _with_query_first(query, options))
    return retrieval.from_embedder(model, query, options)


def _named_by_query(readout: Readout, query: str) -> Readout:
    """A model's one number for a query and a passage has no name of its own."""
    if len(readout.labels) > 1 or (readout.name is not None and not readout.labels):
        return readout
    scale = "score" if readout.scale == "prediction" else readout.scale
    shown = query if len(query) <= _MAX_QUERY_SHOWN else f"{query[:_MAX_QUERY_SHOWN].rstrip()}…"
    return replace(readout, labels=(), scale=scale, name=f"match with {shown!r}")


def _set_up(model: Model, options: TextOptions) -> Described:
    is_tagger = huggingface.is_for(model, huggingface.TOKEN_CLASSIFICATION)
    if is_tagger and options.score is None and not huggingface.is_pipeline(model):
        from interplay.adapters.text.tagging import from_tagger

        return from_tagger(model, options)
    if is_module(model) and huggingface.is_for(model, huggingface.QUESTION_ANSWERING) and options.score is None:
        from interplay.adapters.text.extraction import from_extractor

        return from_extractor(model, options)
    if huggingface.is_pipeline(model):
        return from_pipeline(model, options)
    # These two kinds may also be PyTorch modules.
    graph = as_graph(model)
    if graph is not None:
        return models.from_graph(model, graph, options)
    if models.sentence_transformers_class(model):
        return models.from_sentence_transformers(model, options)
    if is_module(model):
        return models.from_module(model, options)
    if callable(model):
        return Described(models.function_model(model, options))
    if any(hasattr(model, method) for method in ("predict", "predict_proba", "decision_function")):
        return models.from_estimator(model, options)
    raise TypeError(
        "The model must be a Hugging Face name or pipeline, a network, an estimator that can predict, or a function, "
        f"not {type(model).__name__}."
    )
