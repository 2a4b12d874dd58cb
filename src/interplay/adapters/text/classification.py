"""Games from a classifier and the words of a text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from interplay._utils.types import Label, Model, Preprocessor, ScoreFunction, Target
from interplay.adapters.text import words
from interplay.adapters.text.game import example_outputs, word_game
from interplay.adapters.text.maskers import ImputerOption
from interplay.adapters.text.text_model import FunctionTextModel, TextModel
from interplay.backends import huggingface
from interplay.backends.torch import is_module
from interplay.core.game import Game
from interplay.core.readout import Returns
from interplay.core.readout_choice import choose_readout

if TYPE_CHECKING:
    import torch


def text(
    model: Model,
    text: str | tuple[str, str],
    *,
    tokenizer: Preprocessor = None,
    target: Target = None,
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
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """Make the game of a text's words.

    Args:
        model: A Hugging Face name, folder or pipeline; a PyTorch model with `tokenizer`; or a function from a list
            of texts to outputs.
        text: A text, or a pair of texts.
        tokenizer: A Hugging Face tokenizer or its name, or a mapping from words to ids.
        target: A class or an output, or a pair to contrast; by default the predicted class.
        output: The scale: "log-odds", "probability", "margin" or "prediction".
        masking: "mask" (the default, where there is such a token), "padding", "unknown" or "deletion".
        players: "words", "sentences", or a list of words, places among the words, and (start, end) spans. The rest
            of the text is context.
        imputer: What fills in removed words instead: a `MaskedLanguageModel` or its name, "conditional" for an
            English one, or a `Masker`.
        noise: The standard deviation added to word embeddings; by default 0.01 for a transformer, and else 0.05.
        embedding: The words' embedding table, if the model has several or takes vectors.
        mask_token: What replaces a removed word for a function. By default it is deleted.
        score: Turns the model's outputs into the number to explain.
        returns: What the model returns: "logits", "probabilities", "votes", "labels", "margins" or "values".
        classes: The names of the model's outputs.
        tokenizer_options: Passed to the tokenizer, apart from truncation and padding.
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
    texts = words.as_texts(text)
    spans = words.choose_players(texts, players)
    model, tokenizer = huggingface.load(model, tokenizer, huggingface.TEXT_CLASSIFICATION)
    text_model: TextModel
    if is_module(model):
        from interplay.adapters.text.network import Network
        from interplay.adapters.text.token_model import TokenModel

        if (
            huggingface.is_transformer(model)
            and getattr(huggingface.unwrap(model).config.get_text_config(), "pad_token_id", None) is None
        ):
            batch_size = 1  # A decoder refuses batches unless it knows a padding token.
        network = Network(model, embedding, {"input_ids": np.zeros((1, 8), np.int64)})
        options = tokenizer_options or {}
        text_model = TokenModel(network, tokenizer, texts, spans, masking, noise, options, score, batch_size)
    elif callable(model):
        text_model = FunctionTextModel(model, texts, spans, masking, mask_token, score, batch_size)
    else:
        raise TypeError(
            f"The model must be a name, a pipeline, a PyTorch module or a function, not {type(model).__name__}."
        )
    if score is None:
        returns, classes = huggingface.describe_outputs(model, returns, classes)
    else:
        returns = "values"
    # A second example helps where the kind of output has to be seen from the outputs.
    examples = example_outputs(text_model, with_empty=returns is None)
    readout = choose_readout(examples, target, output, returns, classes)
    return word_game(text_model, readout, examples, imputer, seed)
