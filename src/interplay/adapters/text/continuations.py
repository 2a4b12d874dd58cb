"""The tokens of a text as it follows a prompt."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import regex

from interplay._utils.segmentation import SPACED_LETTER
from interplay._utils.types import Preprocessor
from interplay.adapters.text.prompts import Encoded, Prompt, PromptFormat

_MAX_WORD_TOKENS = 8
_SPACED_LETTER = rf"[{SPACED_LETTER}--[_\p{{Tibetan}}]]"
_STARTS_SPACED_WORD = regex.compile(rf"(?V1){_SPACED_LETTER}")
_UNSPACED = r"[[\p{L}--" + _SPACED_LETTER + r"]\p{Line_Break=Complex_Context}\p{Tibetan}\u3000-\u303f\uff01-\uff65]"
# The ends of a text that a word follows without a space.
_TAKES_NO_SPACE = regex.compile(
    r"(?V1r)(?:"
    # White space, an opening bracket, or a letter or mark of a script without spaces.
    rf"[\s\p{{Ps}}¿¡_/\\]|{_UNSPACED}"
    # A sign that opens a word, as in $5 and #tag.
    r"|(?<![\p{L}\p{N}])[\p{Sc}#]|@"
    # A hyphen or a dash that touches the word before it.
    r"|(?<=[\p{L}\p{N}])\p{Pd}"
    # A quotation mark where one opens. Whether a curly one opens or closes differs by language.
    r"""|(?<=^|[\s\p{Ps}\p{Pd}=:])[[\p{Quotation_Mark}`]--"]+"""
    # An elision, as in l'eau and O'Brien.
    r"|(?<=(?:^|\s)(?:\p{L}|[Qq]u))['’]"
    r")\Z"
)
# After a mark or a digit, only the sense tells "Done. Then" from "www.google.com", and "in 1984" from "3.14".
_ENDS_IN_DOUBT = regex.compile(r"(?r)[\p{P}\p{S}\p{N}]\Z")
# Texts that end at a token's boundary whatever follows them. Which of them does depends on the tokenizer.
_ANCHORS = ("\n", "=", "0")


def spellings(
    prompt_format: PromptFormat, prompt: Prompt, targets: Sequence[str], add_space: bool | None
) -> list[list[list[int]]]:
    """The tokens of the targets as they are usually typed, and then without a space, if that is as plausible."""
    usual = [encode_continuation(prompt_format, prompt, target, add_space) for target in targets]
    [rendered] = prompt_format.render([prompt])
    if add_space is None and not prompt_format.opens_turn(prompt) and _ENDS_IN_DOUBT.match(rendered):
        with suppress(ValueError):  # The tokenizer may know the words only with their space.
            unspaced = [encode_continuation(prompt_format, prompt, target, False) for target in targets]
            return [usual] if unspaced == usual else [usual, unspaced]
    return [usual]


def encode_continuation(
    prompt_format: PromptFormat, prompt: Prompt, continuation: str, add_space: bool | None = None
) -> list[int]:
    """The tokens that follow the prompt's own, when a model writes this continuation."""
    return _encode(prompt_format, prompt, continuation, add_space, with_offsets=False).ids


def encode_with_ranges(prompt_format: PromptFormat, prompt: Prompt, continuation: str) -> Encoded:
    """Like `encode_continuation`, with the characters of the continuation that each token has."""
    if not prompt_format.tokenizer.is_fast:
        raise ValueError("The tokenizer has no offsets, so tokens cannot be traced to sentences. Load its fast one.")
    return _encode(prompt_format, prompt, continuation, None, with_offsets=True)


def _encode(
    prompt_format: PromptFormat, prompt: Prompt, continuation: str, add_space: bool | None, with_offsets: bool
) -> Encoded:
    tokenizer = prompt_format.tokenizer
    [rendered] = prompt_format.render([prompt])
    if continuation[0].isspace():
        space = ""
    elif add_space is not None:
        space = " " if add_space else ""
    elif prompt_format.opens_turn(prompt) and not isinstance(prompt, str):
        space = prompt_format.space_before_answer(prompt)
    elif rendered.endswith(tuple(control_tokens(tokenizer))):
        space = ""
    else:
        space = space_between(rendered, continuation)
    ids, offsets = _tokens_after(tokenizer, rendered, space + continuation, with_offsets)
    require_spelled(tokenizer, ids, continuation)
    return Encoded(ids, [(max(start - len(space), 0), max(end - len(space), 0)) for start, end in offsets])


def require_spelled(tokenizer: Preprocessor, ids: Sequence[int], target: str) -> None:
    """Refuse a target that its tokens do not stand for."""
    if not ids:
        raise ValueError(f"The target {target!r} has no tokens.")
    if tokenizer.unk_token_id in ids and tokenizer.unk_token not in target:
        raise ValueError(
            f"The tokenizer cannot spell the target {target!r}: it gives {tokenizer.decode(ids)!r}. "
            "Choose another target."
        )


def control_tokens(tokenizer: Preprocessor) -> set[str]:
    """The tokens that mark up a text, such as those of a chat template."""
    added = (token.content for token in tokenizer.added_tokens_decoder.values() if token.special)
    return {*tokenizer.all_special_tokens, *added}


def space_between(text: str, continuation: str) -> str:
    """The space that a person would type between a text and a continuation that starts a new word."""
    last_line = text[text.rfind("\n") :] if "\n" in text else text
    opens_quotation = last_line.endswith('"') and _opens_quotation(last_line)
    if not _STARTS_SPACED_WORD.match(continuation) or opens_quotation or _TAKES_NO_SPACE.match(last_line):
        return ""
    return " "


def _opens_quotation(line: str) -> bool:
    """Whether the straight quotation mark that ends a line opens a quotation."""
    before = line[:-1]
    if not before or before[-1].isspace():
        return True
    return line.count('"') % 2 == 1 and not before[-1].isalnum() and before[-1] not in ".!?…"


def _tokens_after(tokenizer: Preprocessor, text: str, continuation: str, with_offsets: bool) -> Encoded:
    """Where a token would span the join, the text's own tokens stay, as they do when a model continues it.

    The continuation is then put after an anchor, since many tokenizers add a space to the start of a text.
    """
    options = {"return_offsets_mapping": True} if with_offsets else {}
    for before in (text, *_ANCHORS, ""):
        encoding = tokenizer([before, before + continuation], add_special_tokens=False, verbose=False, **options)
        alone, joined = encoding["input_ids"]
        if alone and joined[: len(alone)] == alone:
            break
    offsets = encoding["offset_mapping"][1][len(alone) :] if with_offsets else []
    return Encoded(joined[len(alone) :], [(start - len(before), end - len(before)) for start, end in offsets])


def next_word(tokenizer: Preprocessor, next_token: Callable[[Sequence[int]], int], max_tokens: float) -> list[int]:
    """A model's likeliest tokens, up to the end of a word. In a script without spaces, up to a whole character.

    Args:
        tokenizer: The model's.
        next_token: Gives the likeliest token after the prompt and some more tokens.
        max_tokens: How many tokens the model has room for.
    """
    ids: list[int] = []
    while len(ids) < min(_MAX_WORD_TOKENS, max_tokens):
        so_far = tokenizer.decode(ids)
        # Some tokenizers give the space before a word a token of its own. Other white space is a target itself.
        is_unfinished = so_far in ("", " ") or so_far.endswith("\ufffd")
        if not is_unfinished and not _STARTS_SPACED_WORD.match(so_far[-1]):
            break
        token = next_token(ids)
        added = tokenizer.decode([*ids, token])[len(so_far) :]
        if not is_unfinished and not _STARTS_SPACED_WORD.match(added) and not added.startswith("\ufffd"):
            break
        ids.append(token)
    return ids
