"""Games from a causal language model and the words of a prompt."""

from collections.abc import Mapping, Sequence

from interplay._utils.types import Model, Preprocessor, ScoreFunction
from interplay._utils.validation import check_choice
from interplay.adapters.text import words
from interplay.adapters.text.game import example_outputs, word_game
from interplay.adapters.text.maskers import ImputerOption
from interplay.backends import huggingface
from interplay.core.facts import Span
from interplay.core.game import Game
from interplay.core.readout import Readout

_PLACEHOLDER = "\ue000"  # A private-use character, which no chat template holds.


def completion(
    model: Model,
    prompt: str | Sequence[Mapping[str, str]],
    *,
    tokenizer: Preprocessor = None,
    target: str | tuple[str, str] | None = None,
    output: str | None = None,
    masking: str | None = None,
    players: str | Sequence[str | int | tuple[int, int]] | None = None,
    chat: bool = False,
    imputer: ImputerOption | None = None,
    noise: float | None = None,
    score: ScoreFunction | None = None,
    share_prefixes: bool = True,
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """Make the game of a prompt's words, for how likely a language model is to continue it with a target.

    Args:
        model: A Hugging Face causal language model: its name, folder or pipeline, or the model with `tokenizer`.
        prompt: A text, or a list of chat messages whose last is explained.
        tokenizer: The model's tokenizer, or its name.
        target: A continuation, or a pair to contrast; by default the model's own next word.
        output: "log-odds" (the default), "probability" or "log-probability".
        masking: "mask", "padding", "unknown" or "deletion". Most causal models have no mask token, and then words
            are deleted.
        players: "words", "sentences", or a list of words, places among the words, and (start, end) spans.
        chat: Whether to put a text in the model's chat template, which is context.
        imputer: What fills in removed words instead, as for `text`.
        noise: The standard deviation added to word embeddings; by default 0.01.
        score: Turns the next token's logits into the number to explain.
        share_prefixes: Whether prompts that start alike may share their computation.
        seed: Picks the imputer's draws.
        batch_size: The most prompts in one pass, when they are run whole.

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
    messages = _as_messages(prompt)
    content = messages[-1]["content"]
    check_choice("output", output or "log-odds", ["log-odds", "probability", "log-probability"])
    targets = _as_targets(target)
    spans = words.choose_players(words.as_texts(content), players)
    model, tokenizer = huggingface.load(model, tokenizer, huggingface.CAUSAL_LM)
    if not _is_causal_language_model(model):
        raise TypeError("completion takes a Hugging Face causal language model. For a function of texts, use ip.text.")

    from interplay.adapters.text.causal_model import CausalModel
    from interplay.adapters.text.network import Network

    chat = chat or not isinstance(prompt, str)
    before, after = _chat_context(tokenizer, messages) if chat else ("", "")
    causal_model = CausalModel(
        Network(model),
        tokenizer,
        before + content + after,
        [Span(0, span.start + len(before), span.end + len(before)) for span in spans],
        masking,
        noise,
        {"add_special_tokens": not chat},
        score,
        batch_size,
        targets,
        share_prefixes,
    )
    examples = example_outputs(causal_model, with_empty=False)
    if score is None:
        readout = _readout(causal_model.target_name, output, is_contrast=len(targets) == 2)
    else:
        readout = Readout("values", "prediction")
    return word_game(causal_model, readout, examples, imputer, seed)


def _as_messages(prompt: str | Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    messages = [dict(message) for message in prompt]
    if not messages or not isinstance(messages[-1].get("content"), str):
        raise TypeError("The prompt must be a string, or a list of messages with a role and a content.")
    return messages


def _as_targets(target: str | tuple[str, str] | None) -> list[str]:
    if target is None:
        return []
    targets = [target] if isinstance(target, str) else list(target)
    are_texts = all(isinstance(each, str) and each for each in targets)
    if len(targets) > 2 or not are_texts or len(set(targets)) < len(targets):
        raise ValueError(f"target must be a continuation or a pair of different ones, not {target!r}.")
    return targets


def _is_causal_language_model(model: Model) -> bool:
    if not huggingface.is_transformer(model) or getattr(model.config, "is_encoder_decoder", False):
        return False
    return bool(model.can_generate())


def _chat_context(tokenizer: Preprocessor, messages: list[dict[str, str]]) -> tuple[str, str]:
    """What the chat template puts before and after the last message's content."""
    if getattr(tokenizer, "chat_template", None) is None:
        raise ValueError("The tokenizer has no chat template. Pass the prompt as a string, without chat=True.")
    marked = [*messages[:-1], messages[-1] | {"content": _PLACEHOLDER}]
    rendered = tokenizer.apply_chat_template(marked, tokenize=False, add_generation_prompt=True)
    before, _, after = rendered.rpartition(_PLACEHOLDER)
    return before, after


def _readout(name: str, output: str | None, is_contrast: bool) -> Readout:
    """Output 1 is the target's log-probability, and output 0 that of the rival or of anything else."""
    if output == "log-probability":
        return Readout("values", output, column=1, rival=0 if is_contrast else None, name=name)
    as_classifier = output != "log-odds" and not is_contrast
    return Readout("logits", output or "log-odds", column=1, name=name, as_classifier=as_classifier)
