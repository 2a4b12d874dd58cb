"""From a prompt to the text and the tokens that a language model gets, as a text-generation pipeline does it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from interplay._utils.types import Model, ModelInput, Preprocessor

Messages: TypeAlias = Sequence[Mapping[str, Any]]
Prompt: TypeAlias = str | Messages

# Private-use characters, which no chat template holds. They show where a template puts a message's content.
PLACEHOLDER = "\ue000\ue001"


class Encoded(NamedTuple):
    """One prompt's tokens, and the characters of each, if they were asked for. An added token has no characters."""

    ids: list[int]
    offsets: list[tuple[int, int]]


@dataclass(frozen=True)
class PromptFormat:
    """How one kind of prompt, a text or a chat, is rendered and tokenised.

    Attributes:
        tokenizer: A Hugging Face tokenizer.
        start_token: What a model continues when the prompt has no tokens.
        is_chat: Whether prompts are lists of messages.
        prefix: Goes before a text.
        add_special_tokens: Whether the tokenizer adds its own to a text. A chat template writes them itself.
        template_options: Passed to `apply_chat_template`.
        in_parts: The places of the messages whose content the template gets as a list of one text part.
    """

    tokenizer: Preprocessor
    start_token: int
    is_chat: bool
    prefix: str = ""
    add_special_tokens: bool = True
    template_options: Mapping[str, object] = field(default_factory=dict)
    in_parts: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        template = self.template_options.get("chat_template", self.tokenizer.chat_template)
        if self.is_chat and template is None:
            raise ValueError("The tokenizer has no chat template. Pass the prompt as a string, without chat=True.")

    def opens_turn(self, prompt: Prompt) -> bool:
        """Whether what follows is a new message. A last message from the assistant is continued instead."""
        if isinstance(prompt, str):
            return False
        return not self.template_options.get("continue_final_message", prompt[-1]["role"] == "assistant")

    def render(self, prompts: Sequence[Prompt]) -> list[str]:
        """The text of each prompt. The chats have the same roles."""
        if not self.is_chat:
            return [f"{self.prefix}{prompt}" for prompt in prompts]
        return self._apply_template(prompts, self.opens_turn(prompts[0]))

    def for_parts(self, given: Messages) -> "PromptFormat":
        """The format in which the joined form of these messages reads as they do. Some hold lists of text parts."""
        places = tuple(place for place, message in enumerate(given) if _is_text_parts(message.get("content")))
        if not places:
            return self
        joined = with_joined_parts(given)
        expected = self._try_render(given)
        # A template that knows only strings fails on a list, or prints it, or leaves it out.
        probe = self._try_render([{"role": "user", "content": [_text_part(PLACEHOLDER)]}])
        reads_parts = expected is not None and PLACEHOLDER in (probe or "")
        if not reads_parts and all(len(given[place]["content"]) == 1 for place in places):
            return self
        for candidate in self, replace(self, in_parts=places):
            if reads_parts and candidate._try_render(joined) == expected:
                return candidate
        raise ValueError("The chat template does not simply join a message's parts. Pass its content as one text.")

    def _try_render(self, messages: Messages) -> str | None:
        try:
            return self.render([messages])[0]
        except Exception:  # A template may fail in any way.
            return None

    def _as_given(self, chat: Any) -> list[dict[str, Any]]:
        return [
            {**message, "content": [_text_part(message["content"])]} if place in self.in_parts else dict(message)
            for place, message in enumerate(chat)
        ]

    def space_before_answer(self, messages: Messages) -> str:
        """The white space that the template puts between its generation prompt and an answer, as Llama 2's does."""
        [opened] = self._apply_template([messages], opens_turn=True)
        answer = {"role": "assistant", "content": PLACEHOLDER}
        try:
            [answered] = self._apply_template([[*messages, answer]], opens_turn=False)
        except Exception:  # A template may refuse these roles, or leave answers out.
            return ""
        gap = answered.removeprefix(opened).removesuffix(PLACEHOLDER)
        return gap if gap.isspace() else ""

    def encode(self, texts: Sequence[str], with_offsets: bool = False) -> list[Encoded]:
        """The tokens of rendered prompts, ready to be continued. They are never cut off."""
        options = {"return_offsets_mapping": True} if with_offsets else {}
        encoding = self._tokenize(texts, return_special_tokens_mask=True, **options)
        encoded = []
        for row, ids in enumerate(encoding["input_ids"]):
            kept = self._open_part(ids, encoding["special_tokens_mask"][row])
            offsets = encoding["offset_mapping"][row][kept] if with_offsets else []
            encoded.append(Encoded(ids[kept], offsets) if ids[kept] else Encoded([self.start_token], [(0, 0)]))
        return encoded

    def require_same_as(self, pipeline: Model, prompt: Prompt) -> None:
        """Refuse a pipeline that prepares this prompt in another way."""
        from transformers.pipelines.text_generation import Chat

        given = prompt if isinstance(prompt, str) else Chat(self._as_given(prompt))
        own = pipeline.preprocess(given, **pipeline._preprocess_params)["input_ids"][0].tolist()
        [ours] = self._tokenize(self.render([prompt]))["input_ids"]
        if own != ours:
            raise ValueError(
                f"The pipeline cuts, pads or rewrites the prompt: it makes {len(own):,} tokens of it, which are not "
                f"the tokenizer's {len(ours):,}. Pass pipeline.model with tokenizer=, and the prompt as it should be."
            )

    def identity(self) -> object:
        template = self.tokenizer.chat_template if self.is_chat else None
        return (
            self.start_token,
            self.prefix,
            self.add_special_tokens,
            template,
            dict(self.template_options),
            self.in_parts,
        )

    def _apply_template(self, chats: Sequence[Prompt], opens_turn: bool) -> list[str]:
        ending = {"add_generation_prompt": opens_turn, "continue_final_message": not opens_turn}
        given = list(map(self._as_given, chats))
        return self.tokenizer.apply_chat_template(given, tokenize=False, **{**self.template_options, **ending})

    def _tokenize(self, texts: Sequence[str], **options: bool) -> ModelInput:
        add_special_tokens = self.add_special_tokens and not self.is_chat
        return self.tokenizer(
            list(texts), add_special_tokens=add_special_tokens, truncation=False, verbose=False, **options
        )

    @cached_property
    def _end_tokens(self) -> tuple[int | None, ...]:
        """The tokens that close a text."""
        return self.tokenizer.eos_token_id, self.tokenizer.sep_token_id

    def _open_part(self, ids: list[int], is_added: list[int]) -> slice:
        """Without a start token added to a text that has its own, and without an end token that closes the text."""
        is_doubled = len(ids) > 1 and is_added[0] and not is_added[1] and ids[0] == ids[1]
        is_closed = len(ids) > 1 and is_added[-1] and ids[-1] in self._end_tokens
        return slice(1 if is_doubled else 0, -1 if is_closed else None)


def prompt_format(model: Model, tokenizer: Preprocessor, is_chat: bool, pipeline: Model = None) -> PromptFormat:
    """The format of a model's prompts, with the settings of the `pipeline` that it came in."""
    generation = getattr(model, "generation_config", None)
    starts = tokenizer.bos_token_id, getattr(generation, "bos_token_id", None), tokenizer.eos_token_id
    start_token = next((token for token in (*starts, tokenizer.pad_token_id) if token is not None), 0)
    settings = {} if pipeline is None else pipeline._preprocess_params
    encoding = settings.get("tokenizer_encode_kwargs") or {}
    if not is_chat:
        add_special_tokens = encoding.get("add_special_tokens", settings.get("add_special_tokens")) is not False
        return PromptFormat(tokenizer, start_token, is_chat, settings.get("prefix") or "", add_special_tokens)
    options = {name: settings[name] for name in ("tools", "documents", "continue_final_message") if name in settings}
    return PromptFormat(tokenizer, start_token, is_chat, template_options=options | encoding)


def vocabulary_of(tokenizer: Preprocessor) -> object:
    """What tells tokenizers apart, for stored work."""
    return tokenizer.backend_tokenizer if tokenizer.is_fast else (type(tokenizer), tokenizer.get_vocab())


def _text_part(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _is_text_parts(content: object) -> bool:
    return isinstance(content, list | tuple) and all(
        isinstance(part, Mapping) and part.get("type") == "text" and isinstance(part.get("text"), str)
        for part in content
    )


def with_joined_parts(messages: Messages) -> list[dict[str, Any]]:
    """Copies of the messages, with a string for each list of text parts."""
    copies = [dict(message) for message in messages]
    for message in copies:
        if _is_text_parts(message.get("content")):
            message["content"] = "".join(part["text"] for part in message["content"])
    return copies


def content_of(prompt: Prompt) -> str:
    """The text that is explained: a chat's last message."""
    return prompt if isinstance(prompt, str) else with_joined_parts(prompt[-1:])[0]["content"]


def with_content(prompt: Prompt, content: str) -> Prompt:
    return content if isinstance(prompt, str) else [*prompt[:-1], {**prompt[-1], "content": content}]
