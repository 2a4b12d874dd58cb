"""Clocks, and the rows that benchmarks report."""

import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Row(NamedTuple):
    what: str
    measured: str


class Headings:
    """A suite yields this to start another table."""

    def __init__(self, *names: str):
        self.names = names

    def __str__(self) -> str:
        return f"\n| {' | '.join(self.names)} |\n" + "|---" * len(self.names) + "|"


def seconds(work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter) -> float:
    """The best of some runs."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def processor_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Like `seconds`, but other processes do not count, and each thread does."""
    return seconds(work, repeats, time.process_time)


def timed(work: Callable[[], T]) -> tuple[float, T]:
    """The processor seconds of one run, and its result."""
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


class TimedFunction:
    """A model or a game that adds up its own processor seconds, so that the rest can be put down to the method."""

    def __init__(self, function: Callable):
        self.function = function
        self.seconds = 0.0

    def __call__(self, inputs):
        spent, outputs = timed(lambda: self.function(inputs))
        self.seconds += spent
        return outputs


def peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def peak_resident_bytes() -> int:
    """Of this process, on Linux. `getrusage` would report its parent's, if that is larger."""
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def faster(what: str, ours: float, theirs: float) -> Row:
    ratio = theirs / ours
    return Row(what, f"{ratio:,.{0 if ratio >= 20 else 1}f}× as fast ({ours:.3g} s against {theirs:.3g} s)")


def share(what: str, ours: float, theirs: float) -> Row:
    return Row(what, f"{ours / theirs:.2f}× the time ({ours:.3g} s against {theirs:.3g} s)")
