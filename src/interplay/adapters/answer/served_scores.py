"""The route on which a server scores the answer's tokens, by echoing the prompt with the answer after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from interplay._utils.types import Preprocessor
from interplay.adapters.answer.chat import Chat, Messages
from interplay.adapters.answer.chat_model import AnswerOptions, Scoring
from interplay.adapters.answer.echo import Echo, NotScoredError, Spellings, spellings_of
from interplay.adapters.answer.served import BATCH_SIZE, ServedAdapter, ServedChatModel
from interplay.adapters.answer.spans import Range
from interplay.adapters.answer.template import render_chat, require_every_part, with_text_content
from interplay.adapters.text.prompts import prompt_format
from interplay.backends.endpoint import COMPLETIONS_PATH, Endpoint, token_counts
from interplay.backends.endpoint_client import EndpointError, Json
from interplay.backends.endpoint_requests import Request, Requester
from interplay.core.adapter import Batch, Identity
from interplay.core.batching import Batcher
from interplay.core.identity.fingerprint import fingerprint
from interplay.core.protocols import Quote
from interplay.core.subsets import Floats, Masks, end_masks

# To some servers, max_tokens=0 means no limit.
_SCORING_FIELDS = {"echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}
# The statuses with which a server says that it does not take such a request at all. llama.cpp's is 500.
_UNSUPPORTED = (400, 404, 405, 422, 500, 501)
_PROBE_CHAT = [{"role": "user", "content": "Count."}]
_PROBE_START = "one two three four"
_PROBE_ENDINGS = " five", " ("


class _Ending(NamedTuple):
    """An answer as it follows a prompt: its text, its tokens, how each may be printed, and their characters."""

    text: str
    ids: list[int]
    spellings: list[Spellings]
    ranges: list[Range]


class ServedScores(ServedChatModel):
    """Chats go through the tokenizer's template here, and reach the server as text."""

    def __init__(self, endpoint: Endpoint, tokenizer: Preprocessor, options: AnswerOptions) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise TypeError("tokenizer= must be the model's fast Hugging Face tokenizer, or its name.")
        if tokenizer.chat_template is None and "chat_template" not in options.template_options:
            raise ValueError(
                "The tokenizer has no chat template, so the server's prompt is unknown. Pass one as "
                "template_options={'chat_template': ...}, or leave tokenizer= out to use the server's replies."
            )
        self.requester = Requester(endpoint)
        self.options = options
        plain = prompt_format(None, tokenizer, is_chat=False)
        self.format = replace(plain, is_chat=True, template_options=options.template_options)
        self._adds_start = False

    def render(self, messages: Messages) -> str:
        return render_chat(self.format, messages)

    def problem(self) -> str | None:
        """Why the server cannot score answers, or None if a few tiny requests show that it does."""
        problems = self.requester.endpoint._scoring_problems  # No file keeps these, since a server can be set right.
        probe = fingerprint(self._tokens(self.render(_PROBE_CHAT) + _PROBE_START))
        if probe not in problems or self.requester.endpoint.route == "scores":
            problems.pop(probe, None)
            try:
                self._probe()
            except NotScoredError as error:
                problems[probe] = error.reason
            except EndpointError as error:
                if error.status not in _UNSUPPORTED:
                    raise
                problems[probe] = f"it refuses to. {str(error).rstrip('.')}"
        return problems.get(probe)

    def write(self, messages: Messages) -> str:
        body = {"prompt": self._as_sent(self.render(messages)), "temperature": 0, "max_tokens": self.options.max_tokens}
        request = Request(COMPLETIONS_PATH, body | self.requester.endpoint.options, _read_text)
        return self.requester.send([request])[0].rstrip().lstrip(" ")

    def scoring(self, chat: Chat, text: str, rival: str | None) -> Scoring:
        require_every_part(chat, self.render)
        [whole, _] = end_masks(len(chat.players))
        messages = chat.messages(whole)
        space = self.format.space_before_answer(with_text_content(messages))
        prompt = self.render(messages)
        answers = [answer for answer in (text, rival) if answer is not None]
        endings = tuple(self._ending(prompt, "" if answer[0].isspace() else space, answer) for answer in answers)
        adapter = _ScoresAdapter(self, chat, endings)
        original = adapter.scores(whole[None])[0]
        return Scoring(adapter, Batcher(BATCH_SIZE), original, endings[0].ranges)

    def request(self, prompt: str, ending: _Ending, is_repeat: bool) -> Request:
        echo = self._echo(prompt, ending)
        body = {"prompt": echo.text, **_SCORING_FIELDS}
        return Request(COMPLETIONS_PATH, body, echo.log_probabilities, len(ending.ids), is_repeat)

    def identity(self) -> object:
        return super().identity(), self.format.identity()

    def _probe(self) -> None:
        prompt = self.render(_PROBE_CHAT) + _PROBE_START
        start = self.format.tokenizer.bos_token
        if start and prompt.startswith(start):
            # Most servers put a start token before any text, and the template's own would then be a second one.
            count = Request(COMPLETIONS_PATH, {"prompt": prompt, "max_tokens": 1}, token_counts)
            [(n_read, _)] = self.requester.send([count])
            self._adds_start = n_read == len(self._tokens(prompt)) + 1
        likeliest = set()
        for text in _PROBE_ENDINGS:
            echo = self._echo(prompt, self._ending(prompt, "", text))
            body = {"prompt": echo.text, **_SCORING_FIELDS}
            likeliest.update(
                self.requester.send([Request(COMPLETIONS_PATH, body, partial(_read_probe, echo), "probe")])
            )
        # What is likeliest in a place cannot depend on the token that stands there, unless the entries are shifted.
        if len(likeliest) > 1:
            raise NotScoredError("its log-probabilities are those of the neighbouring tokens")

    def _ending(self, prompt: str, space: str, answer: str) -> _Ending:
        tokenizer = self.format.tokenizer
        [encoded] = self.format.encode([prompt + space + answer], with_offsets=True)
        first = next((place for place, (_, end) in enumerate(encoded.offsets) if end > len(prompt)), None)
        if first is None:
            raise ValueError(f"The answer {answer!r} has no tokens.")
        ids = encoded.ids[first:]
        shift = len(prompt + space)
        ranges = [(max(start - shift, 0), max(end - shift, 0)) for start, end in encoded.offsets[first:]]
        return _Ending(space + answer, ids, [spellings_of(tokenizer, token) for token in ids], ranges)

    def _echo(self, prompt: str, ending: _Ending) -> Echo:
        ids = self._tokens(prompt + ending.text)
        if ids[-len(ending.ids) :] != ending.ids:
            raise ValueError("The answer's first token joins the end of the prompt. Strip the answer's white space.")
        return Echo(self._as_sent(prompt + ending.text), len(ids), ending.spellings)

    def _tokens(self, text: str) -> list[int]:
        return self.format.encode([text])[0].ids

    def _as_sent(self, text: str) -> str:
        return text.removeprefix(self.format.tokenizer.bos_token) if self._adds_start else text


@dataclass(frozen=True, eq=False)
class _ScoresAdapter(ServedAdapter):
    chat_model: ServedScores
    chat: Chat
    endings: tuple[_Ending, ...]
    is_repeat: bool = False

    def outputs(self, batch: Batch) -> Floats:
        return self.scores(batch.kept)

    def scores(self, masks: Masks) -> Floats:
        requests = [request for kept in masks for request in self._requests(kept)]
        return np.concatenate(self.chat_model.requester.send(requests)).reshape(len(masks), -1).astype(float)

    def request(self, kept: Masks) -> Request:
        return self._requests(kept)[0]

    def quote(self, n_rows: int) -> Quote:
        return super().quote(n_rows * len(self.endings))

    @property
    def is_noisy(self) -> bool:
        return True

    def route(self) -> str:
        return "from the server's token scores"

    def repeating(self) -> "_ScoresAdapter":
        return replace(self, is_repeat=True)

    def identity(self) -> Identity:
        return Identity(self.chat_model.identity(), "token scores", (self.chat, [each.ids for each in self.endings]))

    def _requests(self, kept: Masks) -> Sequence[Request]:
        prompt = self.chat_model.render(self.chat.messages(kept))
        return [self.chat_model.request(prompt, ending, self.is_repeat) for ending in self.endings]


def _read_probe(echo: Echo, response: Json) -> str | None:
    echo.log_probabilities(response)
    return echo.likeliest(response)


def _read_text(response: Json) -> str:
    text = response["choices"][0].get("text")
    if not isinstance(text, str):
        raise EndpointError("The server's completion has no text.")
    return text
