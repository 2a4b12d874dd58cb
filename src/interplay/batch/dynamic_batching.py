"""Small model calls of many explanations, merged into few large ones.

Each explanation runs in a greenlet and is handed `call_merged`, which suspends it until its batch is full. So methods
need know nothing of each other, and the model is still called from one thread only.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from greenlet import getcurrent, greenlet

from interplay.adapters.tabular.row_model import CallModel
from interplay.core.subsets import Floats

Outcome = TypeVar("Outcome")


class _Call(NamedTuple):
    task: greenlet
    model: Callable[[Floats], Floats]
    rows: Floats
    batch_size: int


def run_together(tasks: Sequence[Callable[[CallModel], Outcome]]) -> list[Outcome]:
    """Run tasks that call a model through the function that they are given. Returns their outcomes in order."""
    scheduler = getcurrent()

    def call_merged(model: Callable[[Floats], Floats], rows: Floats, batch_size: int) -> Floats:
        if 2 * len(rows) > batch_size:  # Such a call fills most of a batch by itself.
            return model(rows)
        return scheduler.switch(_Call(getcurrent(), model, rows, batch_size))

    greenlets = [greenlet(task) for task in tasks]
    unstarted = deque(greenlets)
    answered: deque[tuple[greenlet, Floats | Exception]] = deque()
    waiting: list[_Call] = []
    outcomes: dict[greenlet, Outcome] = {}
    while answered or unstarted or waiting:
        if answered:
            task, answer = answered.popleft()
            returned = task.throw(answer) if isinstance(answer, Exception) else task.switch(answer)
        elif unstarted and not _fill_a_batch(waiting):
            task = unstarted.popleft()
            returned = task.switch(call_merged)
        else:
            calls = _take_batch(waiting)
            answered.extend(zip([call.task for call in calls], _answer(calls), strict=True))
            continue
        if task.dead:
            outcomes[task] = returned
        else:
            waiting.append(returned)
    return [outcomes[task] for task in greenlets]


def _fill_a_batch(waiting: list[_Call]) -> bool:
    return bool(waiting) and sum(len(call.rows) for call in waiting) >= waiting[0].batch_size


def _take_batch(waiting: list[_Call]) -> list[_Call]:
    """Remove and return the first calls, as far as they go to one model and fit into one batch."""
    calls = [waiting.pop(0)]
    room = calls[0].batch_size - len(calls[0].rows)
    while waiting and waiting[0].model == calls[0].model and len(waiting[0].rows) <= room:
        room -= len(waiting[0].rows)
        calls.append(waiting.pop(0))
    return calls


def _answer(calls: list[_Call]) -> Sequence[Floats | Exception]:
    try:
        outputs = calls[0].model(np.concatenate([call.rows for call in calls]))
    except Exception as error:  # One input's fault must not become the others', so each is tried alone.
        return [error] if len(calls) == 1 else [_answer([call])[0] for call in calls]
    return np.split(outputs, np.cumsum([len(call.rows) for call in calls])[:-1])
