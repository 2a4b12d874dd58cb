"""Games from a language model and the words of a prompt."""

import re
from collections.abc import Mapping, Sequence

from interplay._utils.types import Model, Preprocessor, ScoreFunction
from interplay._utils.validation import check_choice
from interplay.adapters.text import words
from interplay.adapters.text.continuations import control_tokens
from interplay.adapters.text.game import word_game
from interplay.adapters.text.masked_prompts import MaskedPrompts
from interplay.adapters.text.maskers import ImputerOption
from interplay.adapters.text.prompts import Prompt, PromptFormat, content_of, prompt_format, with_joined_parts
from interplay.adapters.text.rivals import SCALES, rival_readout
from interplay.adapters.text.sources import source_format
from interplay.adapters.text.tokens import replacement_token
from interplay.backends import huggingface
from interplay.core.facts import Span
from interplay.core.game import Game
from interplay.core.precision import check_precision
from interplay.core.readout import Readout


def completion(
    model: Model,
    prompt: str | Sequence[Mapping[str, object]],
    *,
    tokenizer: Preprocessor = None,
    target: str | tuple[str, str] | None = None,
    add_space: bool | None = None,
    output: str | None = None,
    masking: str | None = None,
    players: str | Sequence[str | int | tuple[int, int]] | None = None,
    chat: bool = False,
    imputer: ImputerOption | None = None,
    noise: float | None = None,
    score: ScoreFunction | None = None,
    share_prefixes: bool = True,
    device: str = "auto",
    precision: str = "auto",
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """Make the game of a prompt's words, for how likely a language model is to continue it with a target.

    Args:
        model: A Hugging Face language model, causal or encoder-decoder: its name, folder or pipeline, or the model
            with `tokenizer`.
        prompt: A text, or a list of chat messages whose last is explained. The assistant's is continued.
        tokenizer: The model's tokenizer, or its name.
        target: A continuation, or a pair to contrast; by default the model's own next word, or the whole output of an
            encoder-decoder.
        add_space: Whether a space goes before a target that starts with none. By default as a person would type it,
            and after a mark or a digit, as in "www." or "2+2=", as the model prefers.
        output: "log-odds" (the default), "probability" or "log-probability".
        masking: "mask", "padding", "unknown" or "deletion". Most causal models have no mask token, and then words
            are deleted.
        players: "words", "sentences", or a list of words, places among the words, and (start, end) spans.
        chat: Whether to put a text in the model's chat template, which is context.
        imputer: What fills in removed words instead, as for `text`.
        noise: The standard deviation added to word embeddings; by default 0.01.
        score: Turns the next token's logits into the number to explain, in place of `target` and `output`.
        share_prefixes: Whether prompts that start alike may share their computation.
        device: Where the model runs, as for `text`.
        precision: "float32" or "bfloat16", as for `text`. The last projection stays in the model's own.
        seed: Picks the imputer's draws.
        batch_size: The most prompts in one pass. Where they share prefixes, it has as many tokens as they would.

    Returns:
        A game with one player for each word, sentence or span.

    Example:
        >>> import interplay as ip
        >>> from transformers import BertTokenizer, GPT2Config, GPT2LMHeadModel
        >>> vocabulary = "[PAD] [UNK] [CLS] [SEP] [MASK] the sky is blue".split()
        >>> tokenizer = BertTokenizer(vocab={word: index for index, word in enumerate(vocabulary)})
        >>> model = GPT2LMHeadModel(GPT2Config(vocab_size=9, n_embd=12, n_layer=1, bos_token_id=2, eos_token_id=3))
        >>> game = ip.completion(model, "the sky is", tokenizer=tokenizer, target="blue")
        >>> game.players, game.facts.target
        (('the', 'sky', 'is'), "'blue'")
    """
    checked_prompt = _as_prompt(prompt, chat)
    check_choice("output", output or "log-odds", SCALES)
    check_precision(precision)
    targets = _as_targets(target)
    if score is not None and (targets or output is not None):
        raise ValueError("score= makes the number to explain, so target= and output= cannot apply. Leave them out.")
    if add_space is not None and not targets:
        raise ValueError("add_space= applies only to a target=. Leave it out.")
    if imputer is not None and masking is not None:
        raise ValueError("imputer= fills in the removed words, so masking= cannot apply. Pass only one of them.")
    huggingface.require_library_for_name(model)
    content = content_of(checked_prompt)
    spans = words.choose_players(words.as_texts(content), players)

    pipeline = model if huggingface.is_pipeline(model) else None
    model, tokenizer = huggingface.load_language_model(model, tokenizer, device, precision)
    _require_language_model(model, tokenizer)
    inner = huggingface.unwrap(model)
    is_chat = not isinstance(checked_prompt, str)
    is_seq2seq = inner.config.is_encoder_decoder
    model_format: PromptFormat = source_format(tokenizer, is_chat)
    if not is_seq2seq:
        model_format = prompt_format(inner, tokenizer, is_chat, pipeline)
    if not isinstance(prompt, str):
        model_format = model_format.for_parts(prompt)
    if pipeline is not None:
        model_format.require_same_as(pipeline, checked_prompt)
    if players is None or (isinstance(players, str) and players == "words"):
        spans = _outside_markup(content, spans, control_tokens(tokenizer))
    stand_in, masking = replacement_token(tokenizer, masking, ["mask"] if imputer is None else [])
    prompts = MaskedPrompts(model_format, checked_prompt, spans, stand_in)

    from interplay.adapters.text.causal_model import CausalModel
    from interplay.adapters.text.encoder_decoder import EncoderDecoder
    from interplay.adapters.text.language_model import LanguageModel
    from interplay.adapters.text.network import Network
    from interplay.adapters.text.seq2seq_model import Seq2SeqModel

    language_model: Model = (EncoderDecoder if is_seq2seq else LanguageModel)(Network(model), tokenizer)
    may_share = share_prefixes and not is_seq2seq
    text_model = (Seq2SeqModel if is_seq2seq else CausalModel)(
        language_model, prompts, masking, noise, targets, add_space, score, may_share, batch_size
    )
    if not is_seq2seq:
        language_model.require_causal()
    readout = rival_readout(text_model.target_names, output) if score is None else Readout("values", "prediction")
    return word_game(text_model, readout, text_model.examples, imputer, seed, precision, prompts.turns())


def _as_prompt(prompt: Prompt, chat: bool) -> Prompt:
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}] if chat else prompt
    have_roles = isinstance(prompt, Sequence) and all(
        isinstance(message, Mapping) and "role" in message for message in prompt
    )
    if not have_roles or not prompt or not isinstance(with_joined_parts(prompt)[-1].get("content"), str):
        raise TypeError("The prompt must be a string, or a list of messages with a role and a text as content.")
    return with_joined_parts(prompt)


def _as_targets(target: str | tuple[str, str] | None) -> list[str]:
    if target is None:
        return []
    targets = [target] if isinstance(target, str) else list(target)
    are_texts = all(isinstance(each, str) and each for each in targets)
    if len(targets) not in (1, 2) or not are_texts or len(set(targets)) < len(targets):
        raise ValueError(f"target must be a continuation or a pair of different ones, not {target!r}.")
    return targets


def _require_language_model(model: Model, tokenizer: Preprocessor) -> None:
    inner = huggingface.unwrap(model)
    if not huggingface.is_transformer(model) or not inner.can_generate():
        raise TypeError(
            f"completion takes a Hugging Face language model, not a {type(inner).__name__}. "
            "For a classifier or a function of texts, use ip.text."
        )
    huggingface.require_tokenizer(tokenizer)


def _outside_markup(text: str, spans: list[Span], markup: set[str]) -> list[Span]:
    """A prompt may spell out special tokens. The letters in <|im_start|> are not a word."""
    is_markup = [False] * len(text)
    for token in markup:
        for match in re.finditer(re.escape(token), text):
            is_markup[match.start() : match.end()] = [True] * len(token)
    outside = [span for span in spans if not any(is_markup[span.start : span.end])]
    if not outside:
        raise ValueError("There are no players: the prompt has only special tokens.")
    return outside
