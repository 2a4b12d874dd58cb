"""A language model behind an OpenAI-compatible server: its settings, and what has been spent on it."""

import asyncio
import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NoReturn, Self, final

from interplay._utils.extras import import_extra
from interplay._utils.types import FilePath, Preprocessor
from interplay._utils.validation import check_choice, check_float, check_int, format_names
from interplay.backends import huggingface
from interplay.backends.endpoint_client import Client, EndpointError, Json, Key, check_address
from interplay.core.cache.file import CacheFile

ROUTES = ("auto", "scores", "replies")
CHAT_PATH = "/chat/completions"
COMPLETIONS_PATH = "/completions"

_OWN_OPTIONS = ("model", "messages", "prompt", "stream", "echo", "logprobs", "n", "tools", "max_tokens")
_BYTES_PER_TOKEN = 4  # Until the server has counted some.


@dataclass
class Usage:
    """The requests that were answered. `n_counted`, `n_bytes` and the tokens are of those that came with a count."""

    n_calls: int = 0
    seconds: float = 0.0
    n_counted: int = 0
    n_bytes: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def add(self, n_bytes: int, seconds: float, response: Json) -> None:
        self.n_calls += 1
        self.seconds += seconds
        n_input, n_output = token_counts(response)
        if n_input is not None and n_output is not None:
            self.n_counted += 1
            self.n_bytes += n_bytes
            self.input_tokens += n_input
            self.output_tokens += n_output

    def expected_tokens(self, n_calls: int, n_bytes: float) -> int:
        """About how many tokens, in and out, requests of this total size take."""
        if not self.n_counted:
            return round(n_bytes / _BYTES_PER_TOKEN)
        return round(n_bytes * self.input_tokens / self.n_bytes + n_calls * self.output_tokens / self.n_counted)


@dataclass
class Line:
    """What belongs to one event loop: the connections, the bound on them, and the requests under way by their keys."""

    client: Client
    slots: asyncio.Semaphore
    under_way: "dict[bytes, asyncio.Task[None]]" = field(default_factory=dict)


@final
class Endpoint:
    """A model behind an OpenAI-compatible server, for `answer`. It needs the extra `endpoint`.

    It remembers every answer, so that no request is paid for twice, and counts what all its games have spent.

    Args:
        base_url: The server's address, which usually ends in /v1.
        model: The model's name on that server.
        api_key: Is sent to that address and kept from everything else. None is taken from the environment.
        concurrency: The most requests under way at once.
        max_calls: The most requests in all. A batch that would pass it is refused before any of it is sent.
        cache: An SQLite file that gets each answer as it arrives, and from which later runs take it.
        tokenizer: The model's Hugging Face tokenizer, or its name. With it, a server that can is asked for the
            log-probabilities of the answer's tokens. Otherwise it is asked for replies.
        route: "scores" or "replies" insists on one of the two.
        timeout: The seconds to wait for an answer.
        retries: How often to try again after a time-out, a rate limit or a server's failure.
        options: More fields for each request that generates, such as {"seed": 0} or {"reasoning_effort": "low"}.
        quiet: Whether to leave out the line on standard error that says what each batch is about to cost.

    Example:
        >>> import interplay as ip
        >>> model = ip.Endpoint("http://localhost:8000/v1", "smollm2", concurrency=16, max_calls=500)
        >>> model
        <Endpoint 'smollm2' at http://localhost:8000/v1: 0 of 500 calls>
    """

    def __init__(
        self,
        base_url: str,
        model: str,
        *,
        api_key: str | None = None,
        concurrency: int = 8,
        max_calls: int = 2000,
        cache: FilePath | None = None,
        tokenizer: Preprocessor = None,
        route: str = "auto",
        timeout: float = 120.0,
        retries: int = 4,
        options: Mapping[str, object] | None = None,
        quiet: bool = False,
    ) -> None:
        import_extra("openai", "endpoint")
        self._key = Key(api_key)
        self._base_url = check_address(base_url, self._key)
        if not isinstance(model, str) or not model.strip():
            raise ValueError(f"model must be the name that the server knows the model by, not {model!r}.")
        check_choice("route", route, ROUTES)
        self.model = model
        self.route = route
        self.concurrency = check_int("concurrency", concurrency, minimum=1, maximum=1000)
        self.max_calls = check_int("max_calls", max_calls, minimum=0)
        self.options = _check_options(options or {})
        self.quiet = quiet
        self._timeout = check_float("timeout", timeout, minimum=0.001)
        self._retries = check_int("retries", retries, minimum=0)
        self.tokenizer = huggingface.load_preprocessor(tokenizer, huggingface.CAUSAL_LM)

        self._file = None if cache is None else CacheFile(cache)
        self._answers: dict[bytes, bytes] = {}
        self._usage = Usage()
        self._n_reserved = 0
        self._lock = threading.Lock()
        self._lines: dict[asyncio.AbstractEventLoop, Line] = {}
        self._refused_fields: set[str] = set()
        self._scoring_problems: dict[str, str] = {}  # By the tokenizer and the template that were tried.

    @property
    def base_url(self) -> str:
        """The server's address. It cannot change, since the key is for this one."""
        return self._base_url

    @property
    def n_calls(self) -> int:
        """The requests that the server has answered."""
        return self._usage.n_calls

    @property
    def input_tokens(self) -> int | None:
        """The tokens that the server says it has read, or None if it has left any request uncounted."""
        return self._usage.input_tokens if self._usage.n_counted == self.n_calls else None

    @property
    def output_tokens(self) -> int | None:
        """The tokens that the server says it has written, or None if it has left any request uncounted."""
        return self._usage.output_tokens if self._usage.n_counted == self.n_calls else None

    def __repr__(self) -> str:
        return f"<Endpoint {self.model!r} at {self.base_url}: {self.n_calls:,} of {self.max_calls:,} calls>"

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError(
            "An Endpoint cannot be pickled, since a copy would hold the key and spend max_calls again. Use it in one "
            "process with a higher concurrency=, and keep its answers with cache=."
        )

    def _line(self) -> Line:
        loop = asyncio.get_running_loop()
        if loop not in self._lines:
            client = Client(self.base_url, self._key, self._timeout, self._retries)
            self._lines[loop] = Line(client, asyncio.Semaphore(self.concurrency))
        return self._lines[loop]

    def _reserve(self, n_calls: int) -> None:
        """Count requests against the cap before they are sent, so that two threads cannot pass it together."""
        with self._lock:
            n_left = max(self.max_calls - self.n_calls - self._n_reserved, 0)
            if n_calls > n_left:
                raise EndpointError(
                    f"This needs {n_calls:,} more requests, and {n_left:,} of max_calls={self.max_calls:,} are left, "
                    "so none was sent. Raise the endpoint's max_calls, or lower the method's budget. What has been "
                    "answered is not asked for again."
                )
            self._n_reserved += n_calls

    def _release(self, n_calls: int) -> None:
        with self._lock:
            self._n_reserved -= n_calls


def token_counts(response: Json) -> tuple[int | None, int | None]:
    """The tokens that a server says it has read and written for a request."""
    usage = response.get("usage")
    if not isinstance(usage, dict):
        return None, None
    n_input, n_output = usage.get("prompt_tokens"), usage.get("completion_tokens")
    return n_input if isinstance(n_input, int) else None, n_output if isinstance(n_output, int) else None


def _check_options(options: Mapping[str, object]) -> dict[str, object]:
    try:
        plain = dict(json.loads(json.dumps(options)))
    except (TypeError, ValueError):
        raise TypeError("options must be a dict of plain data, such as {'seed': 0}.") from None
    if own := [name for name in _OWN_OPTIONS if name in plain]:
        raise ValueError(f"options cannot set {format_names(own)}. Pass max_tokens= and tools= to answer.")
    return plain
