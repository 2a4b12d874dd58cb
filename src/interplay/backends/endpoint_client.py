"""One request to an OpenAI-compatible server. Only this module holds the key."""

import asyncio
import json
import re
import weakref
from collections.abc import Mapping
from typing import Any, TypeAlias
from urllib.parse import quote, urlsplit

from interplay._utils.extras import import_extra

Json: TypeAlias = Any

# The client adds an organisation, a project and any headers from the environment. Those are for another server.
_OWN_HEADERS = frozenset(["accept", "accept-encoding", "connection", "content-length", "content-type", "host"])
_HIDDEN = "[key]"
# A shorter key, such as "none", is an ordinary word where a model writes it.
_MIN_SECRET_LENGTH = 8
_MAX_QUOTED_CHARACTERS = 300


class EndpointError(RuntimeError):
    """A server failed, refused a request or answered wrongly, or `max_calls` would be passed.

    Args:
        message: The cause and the way out.
        status: The HTTP status, if the server refused.

    Example:
        >>> import interplay as ip
        >>> ip.EndpointError("The server is busy.", status=429).status
        429
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Key:
    """An API key, or none. It is no string, so that a traceback with local variables does not print it."""

    def __init__(self, key: str | None) -> None:
        if key is not None and not (isinstance(key, str) and re.fullmatch(r"[!-~]+", key.strip())):
            raise ValueError("api_key must be a text of ASCII characters without spaces, or None for an open server.")
        self._key = key.strip() if key else ""

    def __bool__(self) -> bool:
        return bool(self._key)

    async def sign(self, request: Any) -> None:
        """Give a request this key, and no other credentials."""
        for name in set(request.headers) - _OWN_HEADERS:
            del request.headers[name]
        request.headers["user-agent"] = "interplay"
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def hidden_in(self, text: str, is_reply: bool = False) -> str:
        """The text without the key, in any of the spellings in which a server may repeat it."""
        is_short = len(self._key) < _MIN_SECRET_LENGTH
        if not self._key or (is_short and is_reply):
            return text
        escaped = json.dumps(self._key)[1:-1]
        spellings = self._key, escaped, escaped.replace("/", "\\/"), quote(self._key, safe="")
        pattern = "|".join(map(re.escape, spellings))
        return re.sub(rf"(?<![^\W_])(?:{pattern})(?![^\W_])" if is_short else pattern, _HIDDEN, text)


def check_address(base_url: object, key: Key) -> str:
    """The address without a closing slash. No error repeats it, since a wrong one may hold a secret."""
    try:
        parts = urlsplit(base_url if isinstance(base_url, str) else "")
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValueError("base_url must be the address of a server, such as 'http://localhost:8000/v1'.")
    if "@" in parts.netloc or parts.query or parts.fragment or key.hidden_in(parts.path, True) != parts.path:
        raise ValueError(
            "base_url must hold no credentials and no query, since addresses end up in logs. Pass the key as api_key=."
        )
    return parts.geturl().rstrip("/")


class Client:
    """Connections to one server, for the event loop in which it is made."""

    def __init__(self, base_url: str, key: Key, timeout: float, retries: int) -> None:
        self._openai = import_extra("openai", "endpoint")
        self._base_url = base_url
        self._key = key
        self._timeout = timeout
        self._retries = retries
        http_client = self._openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            trust_env=base_url.startswith("https:"),  # A proxy from the environment can read plain HTTP.
            event_hooks={"request": [key.sign]},
        )
        self._client = self._openai.AsyncOpenAI(
            base_url=base_url, api_key="unused", timeout=timeout, max_retries=retries, http_client=http_client
        )
        weakref.finalize(self, _close, http_client, asyncio.get_running_loop()).atexit = False

    async def post(self, path: str, body: Mapping[str, object]) -> Json:
        """The server's answer. The client retries time-outs and busy servers, and waits as long as they ask."""
        try:
            text = self._key.hidden_in(await self._client.post(path, body=body, cast_to=str), is_reply=True)
        except self._openai.APIStatusError as error:
            failure = self._refusal(error.status_code, error.response.text)
        except self._openai.APITimeoutError:
            failure = self._error(
                f"did not answer within {self._timeout:g} s, in {self._retries + 1} tries. Raise timeout=, or lower "
                "concurrency=."
            )
        except self._openai.APIError as error:
            cause = type(error.__cause__ or error).__name__
            failure = self._error(f"cannot be reached ({cause}). Check the address, and that the server runs.")
        else:
            return self._parsed(text)
        raise failure  # Outside the handlers, it has no link to the client's error, whose request holds the key.

    def _parsed(self, text: str) -> Json:
        try:
            response = json.loads(text)
            is_valid = isinstance(response["choices"][0], dict)
        except (ValueError, LookupError, TypeError):
            is_valid = False
        if not is_valid:
            raise self._error(f"sent no completion, but {self._quoted(text)}. Check that the address is its API's.")
        return response

    def _refusal(self, status: int, text: str) -> EndpointError:
        if status == 401:  # Such an answer often spells out a part of the key.
            problem = "refuses the key" if self._key else "needs a key, and none is taken from the environment"
            return self._error(f"{problem} (status 401). Pass the right one as api_key=.", status)
        if status < 400:
            return self._error(f"redirects (status {status}), which is not followed. Give the final address.", status)
        advice = {
            404: " Check the model's name, and the address, which usually ends in /v1.",
            429: " Lower concurrency=, or raise retries=. What has been answered is not asked for again.",
        }
        return self._error(f"answers with status {status}: {self._quoted(text)}.{advice.get(status, '')}", status)

    def _quoted(self, text: str) -> str:
        return repr(self._key.hidden_in(text)[:_MAX_QUOTED_CHARACTERS])

    def _error(self, problem: str, status: int | None = None) -> EndpointError:
        return EndpointError(f"The server at {self._base_url} {problem}", status)


def _close(http_client: Any, loop: asyncio.AbstractEventLoop) -> None:
    if loop.is_running():
        loop.call_soon_threadsafe(lambda: loop.create_task(http_client.aclose()))
