"""Batches of requests to an endpoint: concurrent, capped, and each stored as it arrives."""

import asyncio
import copy
import json
import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from interplay._utils.awaiting import for_each, resolved
from interplay._utils.progress import progress
from interplay._utils.types import FilePath
from interplay.backends.endpoint import CHAT_PATH, Endpoint
from interplay.backends.endpoint_client import EndpointError, Json
from interplay.core.cache.file import CacheFile, child_namespace, make_key
from interplay.core.protocols import Quote

# Fields that some models refuse: the word by which the refusal shows it, and what takes the field's place.
_REFUSABLE = {"temperature": ("temperature", None), "max_tokens": ("max_completion_tokens", "max_completion_tokens")}

# Writers that meet in SQLite sleep before they try again, which takes longer than waiting here.
_writing = threading.Lock()


@dataclass(frozen=True)
class Request:
    """One request.

    Attributes:
        path: Where it goes, under the server's address.
        body: Its fields, apart from the model's name.
        read: Makes what is kept of the server's answer, as plain data.
        reading: What that depends on besides the answer.
        is_repeat: Whether it is the second of its kind, which measures noise.
    """

    path: str
    body: Mapping[str, object]
    read: Callable[[Json], Json]
    reading: object = None
    is_repeat: bool = False

    @cached_property
    def content(self) -> str:
        try:
            return json.dumps([self.path, self.body, self.reading], sort_keys=True, ensure_ascii=False)
        except TypeError as error:
            raise TypeError(f"Messages and tools for a server must be plain data, as in JSON: {error}.") from None

    @cached_property
    def n_bytes(self) -> int:
        return len(self.content.encode())


@dataclass(frozen=True)
class _Store:
    """A cache file, and the user's name for the model."""

    file: CacheFile
    name: str = ""

    def get(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        by_own_key = {child_namespace(key, self.name): key for key in keys}
        return {by_own_key[own]: answer for own, answer in self.file.get(list(by_own_key)).items()}

    def put(self, answers: Mapping[bytes, bytes]) -> None:
        if answers:
            self.file.put({child_namespace(key, self.name): answer for key, answer in answers.items()})


class Requester:
    """The requests of one game."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._stores = [] if endpoint._file is None else [_Store(endpoint._file)]
        self._asked: set[bytes] = set()
        self._unwritten: dict[bytes, bytes] = {}

    def cached(self, path: FilePath, name: str | None) -> "Requester":
        """A copy that keeps its answers in this file too, those that it has already among them."""
        requester = copy.copy(self)
        requester._stores = [*self._stores, _Store(CacheFile(path), name or "")]
        requester._asked = set(self._asked)
        requester._unwritten = {}
        requester._known(self._asked)
        return requester

    def send(self, requests: Sequence[Request]) -> list[Json]:
        """What is read from the answer to each request. Only those that have none yet go to the server."""
        keys = list(map(self._key, requests))
        self._asked.update(keys)
        answers = self._known(set(keys))
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in answers}
        if missing:
            self._fetch(missing)
            answers |= {key: self.endpoint._answers[key] for key in missing}
        return [json.loads(answers[key]) for key in keys]

    def quote(self, n_calls: int, typical: Sequence[Request]) -> Quote:
        """The cost of this many requests of the mean size of the `typical` ones, from what has been seen so far."""
        usage = self.endpoint._usage
        n_bytes = n_calls * sum(request.n_bytes for request in typical) / len(typical)
        n_rounds = math.ceil(n_calls / self.endpoint.concurrency)
        seconds = n_rounds * usage.seconds / usage.n_calls if usage.n_calls else None
        return Quote(usage.expected_tokens(n_calls, n_bytes), seconds)

    def _key(self, request: Request) -> bytes:
        endpoint = self.endpoint
        return child_namespace(make_key(request.content.encode()), endpoint.base_url, endpoint.model, request.is_repeat)

    def _known(self, keys: set[bytes]) -> dict[bytes, bytes]:
        """The answers from memory and from the files. Each file gets those that it lacks."""
        remembered = self.endpoint._answers
        answers = {key: remembered[key] for key in keys if key in remembered}
        held = [store.get(keys) for store in self._stores]
        for own in held:
            answers |= own
        for store, own in zip(self._stores, held, strict=True):
            store.put({key: answer for key, answer in answers.items() if key not in own})
        return answers

    def _fetch(self, requests: dict[bytes, Request]) -> None:
        self.endpoint._reserve(len(requests))
        unsent = dict(requests)
        n_answered = 0

        async def fetch_one(key: bytes) -> None:
            nonlocal n_answered
            under_way = self.endpoint._line().under_way
            if key not in under_way and key not in self.endpoint._answers:  # Another thread may have asked meanwhile.
                under_way[key] = asyncio.create_task(self._ask(key, unsent.pop(key)))
                under_way[key].add_done_callback(lambda task: under_way.pop(key))
            if key in under_way:
                await asyncio.shield(under_way[key])
            n_answered += 1
            update(n_answered / len(requests))

        try:
            self._announce(list(requests.values()))
            with progress("Waiting for the server") as update:
                resolved(for_each(fetch_one, requests, self.endpoint.concurrency))
        except KeyboardInterrupt:
            resolved(self._finish(requests))  # These are paid for. A second Ctrl-C does not wait for them.
            raise
        finally:
            self.endpoint._release(len(unsent))
            self._write()

    async def _finish(self, keys: Iterable[bytes]) -> None:
        under_way = self.endpoint._line().under_way
        tasks = [asyncio.shield(under_way[key]) for key in keys if key in under_way]
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _ask(self, key: bytes, request: Request) -> None:
        endpoint = self.endpoint
        try:
            async with endpoint._line().slots:
                started = time.perf_counter()
                response = await self._post(request)
            endpoint._usage.add(request.n_bytes, time.perf_counter() - started, response)
        finally:
            endpoint._release(1)
        answer = json.dumps(request.read(response)).encode()
        endpoint._answers[key] = answer
        if self._stores:  # The next request does not wait for the disk.
            self._unwritten[key] = answer
            asyncio.get_running_loop().run_in_executor(None, self._try_to_write)

    def _write(self) -> None:
        """Store all that has arrived since the last time."""
        with _writing:
            answers = self._unwritten.copy()
            for store in self._stores:
                store.put(answers)
            for key in answers:
                del self._unwritten[key]

    def _try_to_write(self) -> None:
        with suppress(OSError):  # The batch ends with another try, whose error reaches the user.
            self._write()

    async def _post(self, request: Request) -> Json:
        """A field that we chose and the model refuses is left out or renamed, from then on."""
        endpoint = self.endpoint
        body = {"model": endpoint.model, **request.body}
        is_chat = request.path == CHAT_PATH
        for name in endpoint._refused_fields & body.keys() if is_chat else ():
            _, other_name = _REFUSABLE[name]
            value = body.pop(name)
            if other_name is not None:
                body.setdefault(other_name, value)
        try:
            return await endpoint._line().client.post(request.path, body)
        except EndpointError as error:
            ours = (_REFUSABLE.keys() & body.keys()) - endpoint.options.keys() if is_chat else set()
            refused = {name for name in ours if _REFUSABLE[name][0] in str(error)}
            if error.status not in (400, 422) or not refused:
                raise
            endpoint._refused_fields |= refused
        return await self._post(request)

    def _announce(self, requests: list[Request]) -> None:
        endpoint = self.endpoint
        if not endpoint.quiet and len(requests) > 1:
            n_tokens = self.quote(len(requests), requests).tokens
            print(
                f"Sending {len(requests):,} requests of about {n_tokens:,} tokens in all to {endpoint.model!r}. "
                f"That makes {endpoint.n_calls + len(requests):,} of max_calls={endpoint.max_calls:,}.",
                file=sys.stderr,
            )
