"""Games from a classifier and the words of a text."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from interplay._utils.validation import (
    check_choice,
)
from interplay.adapters.text import words
from interplay.adapters.text.game import Reader, Replacements, word_game
from interplay.adapters.text.tokens import MASKINGS
from interplay.backends import huggingface
from interplay.backends.torch import is_torch
from interplay.core.batching import Batcher
from interplay.core.facts import Span
from interplay.core.game import Game
from interplay.core.outputs import as_outputs
from interplay.core.readout import Returns, choose_readout
from interplay.core.subsets import Floats, Masks


def text(
    model: Any,
    text: str | tuple[str, str],
    *,
    tokenizer: Any = None,
    target: Any = None,
    output: str | None = None,
    masking: str | None = None,
    players: Any = None,
    imputer: Any = None,
    noise: float | None = None,
    embedding: Any = None,
    mask_token: str | None = None,
    score: Callable[[Any], Any] | None = None,
    returns: Returns | None = None,
    classes: Sequence[Any] | None = None,
    tokenizer_options: Mapping[str, Any] | None = None,
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """The game of a text's words, or of a pair of texts.

    `model` is a Hugging Face name, folder or pipeline; a PyTorch model with `tokenizer=` (a Hugging Face one, or a
    mapping from words to ids); or a function from a list of texts to outputs. `masking` is "mask" (the default,
    where there is such a token), "padding", "unknown" or "deletion"; a function is told its `mask_token`.
    `imputer` names a masked language model that fills in removed words instead, and "conditional" an English one.
    `players` picks words, and leaves the others as context. `noise` is the standard deviation added to word
    embeddings. The other options are those of `tabular`.
    """
    texts = words.as_texts(text)
    spans = words.choose(texts, players)
    model, tokenizer = load(model, tokenizer)
    reader: Reader
    if is_torch(model):
        from interplay.adapters.text.network import Network
        from interplay.adapters.text.token_model import Embedded

        if huggingface.is_transformer(model):
            if score is None:
                returns, classes = (
                    huggingface.returns(model.config) if returns is None else returns,
                    huggingface.labels(model.config) if classes is None else classes,
                )
            if getattr(model.config, "pad_token_id", 0) is None:  # a decoder refuses batches unless it knows one
                batch_size = 1
        reader = Embedded(
            Network(model, embedding), tokenizer, texts, spans, masking, noise, tokenizer_options or {}, batch_size
        )
    elif callable(model):
        reader = _Strings(model, texts, spans, masking, mask_token, Batcher(64 if batch_size is None else batch_size))
    else:
        raise TypeError(
            f"The model must be a name, a pipeline, a PyTorch module or a function, not {type(model).__name__}."
        )
    reader.post, returns = score, "values" if score else returns
    samples = reader.ends(model, both=returns is None)  # a second helps where the kind of output has to be guessed
    return word_game(reader, choose_readout(samples, target, output, returns, classes), samples, imputer, seed)


def load(model: Any, tokenizer: Any) -> tuple[Any, Any]:
    return huggingface.model_and_tokenizer(model, tokenizer, "AutoModelForSequenceClassification", "a text classifier")


class _Strings(Reader):
    """A function from texts to outputs."""

    def __init__(
        self,
        function: Any,
        texts: tuple[str, ...],
        spans: list[Span],
        masking: str | None,
        token: str | None,
        batcher: Batcher,
    ) -> None:
        check_choice("masking", masking or "mask", MASKINGS)
        if masking not in (None, "deletion") and token is None:
            raise ValueError(
                f"A function has no {masking} token of its own. Pass one as mask_token=, or use masking='deletion'."
            )
        self._function, self.texts, self.spans, self.batcher = function, texts, spans, batcher
        self._token = "" if masking == "deletion" else token or ""
        self.masking = self._token or "deletion"

    def outputs(self, kept: Masks, replacements: Replacements | None, noises: tuple[int, ...]) -> Floats:
        stand_ins = np.where(
            kept, np.array(None), np.array(self._token if replacements is None else replacements, object)
        )
        inputs = [words.rewrite(self.texts, self.spans, row) for row in stand_ins.tolist()]
        return self.other_outputs([pair if len(pair) > 1 else pair[0] for pair in inputs])

    def other_outputs(self, texts: Any) -> Floats:
        def work(rows: slice) -> Floats:
            outputs = self._function(texts[rows])
            return as_outputs(outputs if self.post is None else self.post(outputs), len(texts[rows]))

        texts = list(texts)
        return self.batcher.run(len(texts), work)
