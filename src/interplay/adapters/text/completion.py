"""Games from a causal language model and the words of a prompt."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from interplay._utils.validation import (
    check_choice,
)
from interplay.adapters.text import words
from interplay.adapters.text.game import word_game
from interplay.backends import huggingface
from interplay.core.facts import Span
from interplay.core.game import Game
from interplay.core.readout import Readout

_PLACEHOLDER = "\ue000"  # a private-use character, which no template holds


def completion(
    model: Any,
    prompt: str | Sequence[Mapping[str, str]],
    *,
    tokenizer: Any = None,
    target: str | tuple[str, str] | None = None,
    output: str | None = None,
    masking: str | None = None,
    players: Any = None,
    chat: bool = False,
    imputer: Any = None,
    noise: float | None = None,
    score: Callable[[Any], Any] | None = None,
    share_prefixes: bool = True,
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """The game of a prompt's words, for the model's continuing it with `target`: by default its own next word.

    A pair of targets is contrasted. `output` is "log-odds" (the default), "probability" or "log-probability".
    `players` is "words", "sentences", or a list of words and (start, end) spans; they are removed by deletion
    unless `masking` says otherwise. With `chat`, or a list of messages whose last is explained, the model's chat
    template is context. `score` turns the next token's logits into the number to explain.
    """
    messages = (
        [{"role": "user", "content": prompt}] if isinstance(prompt, str) else [dict(message) for message in prompt]
    )
    if not messages or not isinstance(content := messages[-1].get("content"), str):
        raise TypeError("The prompt must be a string, or a list of messages with a role and a content.")
    check_choice("output", output or "log-odds", ["log-odds", "probability", "log-probability"])
    targets = [] if target is None else [target] if isinstance(target, str) else list(target)
    if len(set(targets)) != len(targets) or len(targets) > 2 or not all(isinstance(t, str) and t for t in targets):
        raise ValueError(f"target must be a continuation or a pair of different ones, not {target!r}.")
    spans = words.choose(words.as_texts(content), players)
    model, tokenizer = huggingface.model_and_tokenizer(
        model, tokenizer, "AutoModelForCausalLM", "a causal language model"
    )
    if (
        not huggingface.is_transformer(model)
        or getattr(model.config, "is_encoder_decoder", False)
        or not model.can_generate()
    ):
        raise TypeError("completion takes a Hugging Face causal language model. For a function of texts, use ip.text.")
    from interplay.adapters.text.causal_model import Causal
    from interplay.adapters.text.network import Network

    chat, before, after = chat or not isinstance(prompt, str), "", ""
    if chat:
        if getattr(tokenizer, "chat_template", None) is None:
            raise ValueError("The tokenizer has no chat template. Pass the prompt as a string, without chat=True.")
        messages[-1]["content"] = _PLACEHOLDER
        before, _, after = tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True
        ).rpartition(_PLACEHOLDER)
    shifted = [Span(0, span.start + len(before), span.end + len(before)) for span in spans]
    options = {"add_special_tokens": not chat}
    reader = Causal(
        Network(model), tokenizer, (before + content + after,), shifted, masking, noise, options, batch_size
    )
    name = reader.aim(targets, score, share_prefixes)
    own = reader.ends(model, both=False)
    if score is not None:
        readout = Readout("values", "prediction", 0, None, None, None)
    elif output == "log-probability":
        readout = Readout("values", output, 1, 0 if len(targets) == 2 else None, name, None)
    else:  # the outputs are the log-probabilities of anything else, or of the rival, and of the target
        classes = ("other", name) if output != "log-odds" and len(targets) < 2 else None
        readout = Readout("logits", output or "log-odds", 1, None, name, None, classes)
    return word_game(reader, readout, own, imputer, seed)
