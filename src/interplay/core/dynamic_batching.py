"""Small model calls of many explanations, merged into few large ones.

Each explanation runs in a greenlet, which suspends it at its model call. So methods need know nothing of each other,
and the model is still called from one thread only.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from greenlet import getcurrent, greenlet

from interplay.core.subsets import Floats

Model = Callable[[Floats], Floats]
_MOST_SUSPENDED = 64


class _Task(greenlet):
    place: int


class _Call(NamedTuple):
    task: Any
    model: Model
    rows: Floats
    size: int


def pooled(model: Model, rows: Floats, size: int) -> Floats:
    """`model(rows)`, as part of a batch of up to `size` rows if this runs `together` with other tasks."""
    task: Any = getcurrent()
    if not isinstance(task, _Task) or 2 * len(rows) > size:
        return model(rows)
    return task.parent.switch(_Call(task, model, rows, size))


def together(tasks: Iterable[Callable[[], Any]]) -> Iterator[tuple[int, Any]]:
    """The place and the result of each task, as they finish."""
    fresh, answered, waiting = enumerate(tasks), deque[tuple[Any, Any]](), list[_Call]()
    while True:
        if answered:
            task, answer = answered.popleft()
            outcome = task.throw(answer) if isinstance(answer, Exception) else task.switch(answer)
        elif _has_room(waiting) and (entry := next(fresh, None)) is not None:
            task = _Task(entry[1])
            task.place = entry[0]
            outcome = task.switch()
        elif waiting:
            first = waiting[0]
            counts = np.cumsum([len(call.rows) if call.model == first.model else first.size + 1 for call in waiting])
            calls, waiting = waiting[: (counts <= first.size).sum()], waiting[(counts <= first.size).sum() :]
            answered.extend(zip([call.task for call in calls], _answers(calls), strict=True))
            continue
        else:
            return
        if task.dead:
            yield task.place, outcome
        else:
            waiting.append(outcome)


def _has_room(waiting: list[_Call]) -> bool:
    return not waiting or (len(waiting) < _MOST_SUSPENDED and sum(len(call.rows) for call in waiting) < waiting[0].size)


def _answers(calls: list[_Call]) -> list[Any]:
    try:
        outputs = calls[0].model(np.concatenate([call.rows for call in calls]))
    except Exception as error:  # one input's fault must not become the others'
        return [error] if len(calls) == 1 else [_answers([call])[0] for call in calls]
    return np.split(outputs, np.cumsum([len(call.rows) for call in calls])[:-1])
