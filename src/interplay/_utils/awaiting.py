"""Running coroutines from code that is not async, whether or not its thread has an event loop, as Jupyter's does.

All run on one loop in a thread of its own, because an async client stays bound to the loop that first used it.
"""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar, overload

Item = TypeVar("Item")
Value = TypeVar("Value")

THREAD_NAME = "interplay-async"
_SECONDS_BETWEEN_LOOKS = 0.05  # On Windows, Ctrl-C does not end a wait.

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # By process, since a fork has none of its parent's threads.


@overload
def resolved(value: Awaitable[Value]) -> Value: ...
@overload
def resolved(value: Value) -> Value: ...
def resolved(value: object) -> object:
    """What a function returned or, if it is async, what that comes to. Ctrl-C cancels it."""
    if not inspect.isawaitable(value):
        return value
    if threading.current_thread().name == THREAD_NAME:  # The loop cannot wait for itself.
        with ThreadPoolExecutor(1, initializer=_take_the_name) as pool:
            return pool.submit(asyncio.run, awaited(value)).result()
    future = asyncio.run_coroutine_threadsafe(awaited(value), _loop())
    try:
        while not future.done():
            wait([future], _SECONDS_BETWEEN_LOOKS)
        return future.result()
    finally:
        future.cancel()


async def awaited(value: object) -> object:
    """`resolved`, for async code."""
    return await value if inspect.isawaitable(value) else value


async def for_each(work: Callable[[Item], Awaitable[object]], items: Iterable[Item], concurrency: int) -> None:
    """Work on `concurrency` items at a time, and start the next as soon as any ends.

    After a failure none is started. Those under way may have been paid for, so they end before it is raised.
    """
    waiting = iter(items)
    errors: list[Exception] = []

    async def work_through() -> None:
        for item in waiting:
            try:
                await work(item)
            except Exception as error:
                errors.append(error)
            if errors:
                return

    await asyncio.gather(*(work_through() for _ in range(concurrency)))
    if errors:
        raise errors[0]


def _take_the_name() -> None:
    threading.current_thread().name = THREAD_NAME


def _loop() -> asyncio.AbstractEventLoop:
    process = os.getpid()
    if process not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(process, loop) is loop:
            threading.Thread(target=_keep_running, args=[loop], name=THREAD_NAME, daemon=True).start()
        else:  # Another thread was first.
            loop.close()
    return _loops[process]


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        try:
            loop.run_forever()
        except (KeyboardInterrupt, SystemExit):  # A coroutine raised it, and its caller gets it from the future.
            continue
