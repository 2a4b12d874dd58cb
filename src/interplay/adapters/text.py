"""Games from a classifier and the words of a text."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from interplay import checks
from interplay.adapters import hub, words
from interplay.adapters.readout import Readout, Returns, choose_readout
from interplay.adapters.running import Batcher, as_outputs, is_torch
from interplay.adapters.tokens import MASKINGS, Tokens, Vocabulary, stand_in, tokenize
from interplay.facts import Facts, Span
from interplay.game import Game
from interplay.subsets import Floats, Masks

_TOKENS_A_BATCH = 2048


def text(
    model: Any,
    text: str | tuple[str, str],
    *,
    tokenizer: Any = None,
    target: Any = None,
    output: str | None = None,
    masking: str | None = None,
    players: Any = None,
    noise: float | None = None,
    embedding: Any = None,
    mask_token: str | None = None,
    score: Callable[[Any], Any] | None = None,
    returns: Returns | None = None,
    classes: Sequence[Any] | None = None,
    tokenizer_options: Mapping[str, Any] | None = None,
    batch_size: int | None = None,
) -> Game:
    """The game of a text's words, or of a pair of texts.

    `model` is a Hugging Face name, folder or pipeline; a PyTorch model with `tokenizer=` (a Hugging Face one, or a
    mapping from words to ids); or a function from a list of texts to outputs. `masking` is "mask" (the default,
    where there is such a token), "padding", "unknown" or "deletion"; a function is told its `mask_token`.
    `players` picks words, and leaves the others as context. `noise` is the standard deviation added to word
    embeddings. The other options are those of `tabular`.
    """
    texts = words.as_texts(text)
    spans = words.choose(texts, players)
    model, tokenizer = hub.model_and_tokenizer(
        model, tokenizer, "AutoModelForSequenceClassification", "a text classifier"
    )
    scorer: _Strings | _Embeddings
    if is_torch(model):
        scorer = _Embeddings(model, tokenizer, embedding, texts, spans, masking, noise, tokenizer_options or {})
        if scorer.network.is_transformer and score is None:
            returns, classes = returns or _returns(model.config), _labels(model.config) if classes is None else classes
    elif callable(model):
        scorer = _Strings(model, texts, spans, masking, mask_token)
    else:
        raise TypeError(
            f"The model must be a name, a pipeline, a PyTorch module or a function, not {type(model).__name__}."
        )
    scorer.post, scorer.batcher = score, scorer.batcher if batch_size is None else Batcher(batch_size)
    returns = "values" if score else returns
    # Where the kind of output has to be guessed, the masked text is a second sample.
    probes = np.array([[True], [False]])[: 1 if returns else 2].repeat(len(scorer.spans), 1)
    return TextGame(scorer, choose_readout(scorer.outputs(probes, ()), target, output, returns, classes), texts)


def _returns(config: Any) -> Returns:
    if config.problem_type == "multi_label_classification":
        return "labels"
    return "values" if config.problem_type == "regression" or config.num_labels == 1 else "logits"


def _labels(config: Any) -> list[str]:
    return [config.id2label[place] for place in range(config.num_labels)]


class _Strings:
    """A function from texts to outputs."""

    sigma = 0.0
    post: Callable[[Any], Any] | None = None

    def __init__(
        self, function: Any, texts: tuple[str, ...], spans: list[Span], masking: str | None, token: str | None
    ) -> None:
        checks.one_of("masking", masking or "mask", MASKINGS)
        if masking not in (None, "deletion") and token is None:
            raise ValueError(
                f"A function has no {masking} token of its own. Pass one as mask_token=, or use masking='deletion'."
            )
        self._function, self._texts, self.spans, self.batcher = function, texts, spans, Batcher(64)
        self._token = "" if masking == "deletion" else token or ""
        self.masking = self._token or "deletion"

    def outputs(self, masks: Masks, seeds: tuple[int, ...]) -> Floats:
        def work(batch: slice) -> Floats:
            inputs = [
                words.rewrite(self._texts, self.spans, [None if on else self._token for on in mask])
                for mask in masks[batch].tolist()
            ]
            outputs = self._function([pair if len(pair) > 1 else pair[0] for pair in inputs])
            return as_outputs(outputs if self.post is None else self.post(outputs), len(inputs))

        return self.batcher.run(len(masks), work)


class _Embeddings:
    """A PyTorch model over token ids."""

    post: Callable[[Any], Any] | None = None

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        embedding: Any,
        texts: tuple[str, ...],
        spans: list[Span],
        masking: str | None,
        sigma: float | None,
        options: Mapping[str, Any],
    ) -> None:
        from interplay.adapters.networks import Network

        if tokenizer is None:
            raise ValueError(
                "A PyTorch model needs tokenizer=: a Hugging Face tokenizer, or a mapping from words to ids."
            )
        tokenizer = Vocabulary(tokenizer) if isinstance(tokenizer, Mapping) else tokenizer
        self.network = network = Network(model, embedding)
        self.tokens: Tokens = tokenize(tokenizer, texts, spans, network.longest(tokenizer), **options)
        self.spans = self.tokens.spans
        # A transformer finds the end of its input by padding, so padding is no safe default for it.
        self._stand_in, self.masking = stand_in(tokenizer, masking, ["mask"] if network.is_transformer else MASKINGS)
        self._empty = stand_in(tokenizer, None, ["padding", "unknown"])[0] or 0
        self.sigma = checks.number("noise", (0.01 if network.is_transformer else 0.05) if sigma is None else sigma, 0)
        # Decoders refuse a batch unless they know their padding token.
        alone = network.is_transformer and getattr(model.config, "pad_token_id", 0) is None
        tokens = _TOKENS_A_BATCH * (1 if network.is_transformer and network.device.type == "cpu" else 8)
        self.batcher = Batcher(1 if alone else max(tokens // max(len(self.tokens.ids), 1), 1))

    def outputs(self, masks: Masks, seeds: tuple[int, ...]) -> Floats:
        noise = self.network.noise(self.sigma, ~self.tokens.special, seeds) if seeds else None
        groups = [
            (rows, self._run(ids, places, noise))
            for rows, ids, places in self.tokens.masked(masks, self._stand_in, self._empty)
        ]
        order = np.concatenate([rows for rows, _ in groups]).argsort()
        return np.concatenate([outputs for _, outputs in groups])[order]

    def _run(self, ids: np.ndarray, places: np.ndarray, noise: Any) -> Floats:
        def work(batch: slice) -> Floats:
            types = None if self.tokens.types is None else self.tokens.types[places[batch]]
            outputs = self.network(
                ids[batch], types, None if noise is None else noise[self.network.tensor(places[batch])]
            )
            return as_outputs(outputs if self.post is None else self.post(outputs), len(ids[batch]))

        return self.batcher.run(len(ids), work)


class TextGame(Game):
    """`seeds` name the noise on the embeddings: a perturbed game's own perturbations add to its noise."""

    def __init__(self, scorer: Any, readout: Readout, texts: tuple[str, ...], seeds: tuple[int, ...] = ()) -> None:
        facts = Facts(
            score=readout.scale,
            target=readout.target,
            masking=scorer.masking,
            noise=f"{scorer.sigma:g} on word embeddings" if scorer.sigma else None,
            salience=0.05,
            floor=readout.floor,
            texts=texts,
            spans=tuple(scorer.spans),
        )
        super().__init__(
            lambda masks: readout(scorer.outputs(masks, seeds)),
            words.spell(texts, scorer.spans),
            (lambda seed: TextGame(scorer, readout, texts, (*seeds, seed))) if scorer.sigma else None,
            facts=facts,
            batch_size=min(16 * scorer.batcher.size, 1 << 16) if scorer.masking == "deletion" else scorer.batcher.size,
        )
        self.allowance = max(2048, 16 * len(self.players))
