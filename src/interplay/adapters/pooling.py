"""Small model calls of many explanations, merged into few large ones.

Each explanation runs in a thread of its own and stops at its model call. When all have stopped or finished, the
last one calls the model for all. The threads are a way to suspend methods that know nothing of each other; they
do not make the model run concurrently.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

from interplay.subsets import Floats

T = TypeVar("T")
Model = Callable[[Floats], Floats]
_pool: ContextVar["_Pool | None"] = ContextVar("pool", default=None)


def pooled(model: Model, rows: Floats, size: int) -> Floats:
    """`model(rows)`, as part of a batch of up to `size` rows if this thread runs `together` with others."""
    pool = _pool.get()
    return model(rows) if pool is None else pool.call(model, rows, size)


def together(tasks: Sequence[Callable[[], T]]) -> list[Future[T]]:
    pool, results = _Pool(len(tasks)), [Future[T]() for _ in tasks]
    threads = [threading.Thread(target=pool.work, args=pair, daemon=True) for pair in zip(tasks, results, strict=True)]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:  # after Ctrl-C, the threads end at their next model call
        pool.abandoned = True
    return results


class _Pool:
    def __init__(self, running: int) -> None:
        self._running, self.abandoned = running, False
        self._waiting: list[tuple[Model, Floats, int, Future[Floats]]] = []
        self._turn = threading.Lock()  # one thread runs at a time, so they do not fight over the interpreter

    def work(self, task: Callable[[], T], result: Future[T]) -> None:
        _pool.set(self)
        with self._turn:
            try:
                result.set_result(task())
            except BaseException as error:
                result.set_exception(error)
            self._running -= 1
            self._serve()

    def call(self, model: Model, rows: Floats, size: int) -> Floats:
        if self.abandoned:
            raise KeyboardInterrupt
        if 2 * len(rows) > size:
            return model(rows)
        self._waiting.append((model, rows, size, answer := Future[Floats]()))
        self._serve()
        self._turn.release()
        try:
            return answer.result()
        finally:
            self._turn.acquire()

    def _serve(self) -> None:
        if len(self._waiting) < self._running:
            return
        while waiting := self._waiting:
            model, _, size, _ = waiting[0]
            fitting = (
                np.cumsum([len(rows) if other == model else size + 1 for other, rows, _, _ in waiting]) <= size
            ).sum()
            _answer(model, [(rows, answer) for _, rows, _, answer in waiting[:fitting]])
            self._waiting = waiting[fitting:]


def _answer(model: Model, calls: list[tuple[Floats, Future[Floats]]]) -> None:
    try:
        outputs = model(np.concatenate([rows for rows, _ in calls]))
    except BaseException as error:
        if len(calls) == 1:
            calls[0][1].set_exception(error)
        for call in calls if len(calls) > 1 else ():  # one input's fault must not become the others'
            _answer(model, [call])
        return
    for (_, answer), part in zip(
        calls, np.split(outputs, np.cumsum([len(rows) for rows, _ in calls])[:-1]), strict=True
    ):
        answer.set_result(part)
