"""Spreading compiled loops over the cores that the numerical libraries may use."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


@cache
def _controller() -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and asking for their limits microseconds."""
    return ThreadpoolController()


def thread_limit() -> int:
    """The lowest limit of any numerical library, as `OMP_NUM_THREADS` or `threadpoolctl.threadpool_limits` set it."""
    limits = [library.num_threads for library in _controller().lib_controllers]
    return min(filter(None, limits), default=1)


def map_in_threads(work: Callable[[_Task], _Result], tasks: Sequence[_Task]) -> Iterator[_Result]:
    """The results in order. No more are held than there are threads.

    The threads end with the loop, so callers share nothing and a forked process inherits nothing.
    """
    n_threads = min(len(tasks), thread_limit()) if len(tasks) > 1 else 1
    if n_threads == 1:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        for start in range(0, len(tasks), n_threads):
            yield from pool.map(work, tasks[start : start + n_threads])
