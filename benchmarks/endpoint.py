"""The time of an explanation on a server with a fixed latency, against calls × latency ÷ concurrency."""

import math
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import interplay as ip
from benchmarks.measuring import Row
from tests.fake_server import FakeServer, chat_response

LATENCY = 0.2
CONCURRENCY = 16
CHAT = [*(ip.Part(f"passage {number}", f"Fact {number}. " + "Some words. " * 50) for number in range(12)), "Who?"]


def respond(request, number):
    time.sleep(LATENCY)
    return chat_response("Ada built it." if "Fact 3." in request.body["messages"][0]["content"] else "Nobody knows.")


def serve(pipe: Connection) -> None:
    """The server has a process of its own, so that it does not hold the client's interpreter."""
    with FakeServer(respond) as server:
        pipe.send(server.url)
        pipe.recv()


def measure(url: str, budget: int | None, has_cache: bool) -> tuple[float, int]:
    """The seconds and the requests of `explain`. The one request that writes the answer comes before."""
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache.db") if has_cache else None
        endpoint = ip.Endpoint(url, "fake", concurrency=CONCURRENCY, cache=cache, quiet=True)
        game = ip.answer(endpoint, CHAT)
        started = time.perf_counter()
        ip.explain(game, ip.Concise(budget=budget))
        return time.perf_counter() - started, endpoint.n_calls - 1


def run(data: Path) -> Iterator[Row]:
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=[theirs], daemon=True)
    server.start()
    url = ours.recv()
    for budget, has_cache in (None, False), (None, True), (512, False), (512, True):
        seconds, n_calls = min(measure(url, budget, has_cache) for _ in range(3))
        ideal = n_calls * LATENCY / CONCURRENCY
        floor = math.ceil(n_calls / CONCURRENCY) * LATENCY
        what = f"Endpoint, {f'budget={budget}' if budget else 'default'}{', with a cache file' * has_cache}"
        measured = f"{seconds / ideal:.2f}× ({n_calls} calls in {seconds:.2f} s; whole rounds take {floor:.1f} s)"
        yield Row(what, measured)
    ours.send(None)
    server.join()
