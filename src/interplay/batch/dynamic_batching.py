"""Small model calls of many explanations, merged into few large ones.

Each explanation runs in a greenlet, which a call to the model suspends. The oldest one is always served next, and the
others fill up its batch. So inputs finish about in order, methods need know nothing of each other, and the model is
still called from one thread only.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from greenlet import getcurrent, greenlet

from interplay.adapters.tabular.row_model import CallModel, call_directly
from interplay.core.batch_context import BatchContext, Call, using_context
from interplay.core.fast_path import agree
from interplay.core.subsets import Floats

Outcome = TypeVar("Outcome")

# The first merged batch of a kind is checked, and then ever fewer: their numbers grow by this factor.
_CHECK_SPACING = 8
# Merging ends once this many more merged calls have failed than succeeded.
_MAX_EXCESS_FAILURES = 3


def run_together(tasks: Sequence[Callable[[CallModel], Outcome]], one_by_one: bool = False) -> list[Outcome]:
    """Run tasks that call a table's model through the function that they are given. Returns their outcomes in order."""
    if one_by_one or len(tasks) == 1:
        return [task(call_directly) for task in tasks]
    scheduler: _Scheduler[Outcome] = _Scheduler(len(tasks))

    def call_merged(model: Callable[[Floats], Floats], rows: Floats, batch_size: int) -> Floats:
        if 2 * len(rows) > batch_size:  # Such a call fills most of a batch by itself.
            return model(rows)
        run = partial(_run_on_rows, model)
        outputs = scheduler.merge(Call(model, len(rows), rows.__getitem__, run, batch_size, tolerance=None))
        return model(rows) if outputs is None else outputs

    outcomes = dict(scheduler.run(partial(task, call_merged) for task in tasks))
    return [outcomes[index] for index in range(len(tasks))]


def _run_on_rows(model: Callable[[Floats], Floats], pieces: Sequence[Floats]) -> Floats:
    return model(np.concatenate(pieces))


def as_they_finish(tasks: Iterable[Callable[[], Outcome]], max_running: int) -> Iterator[tuple[int, Outcome]]:
    """Run tasks whose adapters share through `core.batch_context`. Yields each one's index and outcome."""
    scheduler: _Scheduler[Outcome] = _Scheduler(max_running)
    context = BatchContext(scheduler.merge)

    def run_shared(task: Callable[[], Outcome]) -> Outcome:
        with using_context(context):
            return task()

    return scheduler.run(partial(run_shared, task) for task in tasks)


@dataclass(eq=False)
class _Task:
    """A running task, the call that it waits for, and the outputs that it has got for the call's first rows."""

    index: int
    greenlet: greenlet
    call: Call = field(init=False)
    outputs: list[Floats] = field(default_factory=list)
    n_answered: int = 0


class _Piece(NamedTuple):
    task: _Task
    rows: slice

    def inputs(self) -> Any:
        return self.task.call.take(self.rows)


class _Scheduler(Generic[Outcome]):
    def __init__(self, max_running: int) -> None:
        self._max_running = max_running
        self._greenlet = getcurrent()
        self._running: list[_Task] = []  # The oldest is first.
        self._n_merged: Counter[Hashable] = Counter()
        self._widest_checked: dict[Hashable, int] = {}
        self._excess_failures = 0
        self._has_fallen_back = max_running == 1

    def merge(self, call: Call) -> Floats | None:
        is_oldest = self._running[0].greenlet is getcurrent()
        if is_oldest and self._goes_alone(call):
            return None
        return self._greenlet.switch(call)

    def run(self, tasks: Iterable[Callable[[], Outcome]]) -> Iterator[tuple[int, Outcome]]:
        unstarted = enumerate(tasks)
        try:
            while True:
                has_room = len(self._running) < self._max_running and not self._is_next_batch_full()
                new = next(unstarted, None) if has_room else None
                if new is not None:
                    task = _Task(new[0], greenlet(new[1]))
                    task.greenlet.gr_context = copy_context()
                    self._running.append(task)
                    yield from self._resume(task)
                elif self._running:
                    for task, outputs in self._answer(self._next_batch()):
                        yield from self._resume(task, outputs)
                else:
                    return
        finally:
            while self._running:
                self._running.pop().greenlet.throw()

    def _resume(self, task: _Task, *answer: Floats | None) -> Iterator[tuple[int, Outcome]]:
        task.outputs = []
        task.n_answered = 0
        returned = task.greenlet.switch(*answer)
        if task.greenlet.dead:
            self._running.remove(task)
            yield task.index, returned
        else:
            task.call = returned

    def _goes_alone(self, call: Call) -> bool:
        return self._has_fallen_back or call.n_rows >= call.capacity

    def _mergeable(self) -> list[_Task]:
        """The oldest task, and the others whose calls may fill up its batch."""
        oldest, *others = self._running
        if self._has_fallen_back:
            return [oldest]
        kind = oldest.call.kind
        return [oldest, *(task for task in others if task.call.kind == kind and task.call.n_rows <= task.call.capacity)]

    def _is_next_batch_full(self) -> bool:
        if not self._running:
            return False
        n_waiting = sum(task.call.n_rows - task.n_answered for task in self._mergeable())
        return self._has_fallen_back or n_waiting >= self._running[0].call.capacity

    def _next_batch(self) -> list[_Piece]:
        """What is left of the oldest call, filled up from others of its kind."""
        oldest, *others = self._mergeable()
        pieces = [_Piece(oldest, slice(oldest.n_answered, oldest.call.n_rows))]
        room = oldest.call.capacity - (oldest.call.n_rows - oldest.n_answered)
        for task in others:
            if room <= 0:
                break
            stop = min(task.call.n_rows, task.n_answered + room)
            pieces.append(_Piece(task, slice(task.n_answered, stop)))
            room -= stop - task.n_answered
        return pieces

    def _answer(self, pieces: list[_Piece]) -> list[tuple[_Task, Floats | None]]:
        """The tasks that can go on. One that gets None makes its call alone, and so meets only its own errors."""
        is_plain = len(pieces) == 1 and not pieces[0].task.outputs
        by_piece = None if is_plain or self._has_fallen_back else self._run_merged(pieces)
        if by_piece is None:
            return [(piece.task, None) for piece in pieces]
        for piece, outputs in zip(pieces, by_piece, strict=True):
            piece.task.outputs.append(outputs)
            piece.task.n_answered += len(outputs)
        return [(task, np.concatenate(task.outputs)) for task, rows in pieces if rows.stop == task.call.n_rows]

    def _run_merged(self, pieces: list[_Piece]) -> list[Floats] | None:
        call = pieces[0].task.call
        try:
            outputs = call.run([piece.inputs() for piece in pieces]).copy()  # A model may reuse its array.
            by_piece = np.split(outputs, np.cumsum([rows.stop - rows.start for _, rows in pieces])[:-1])
            suspect = self._piece_to_check(pieces)
            expected = None if suspect is None else call.run([pieces[suspect].inputs()])
        except Exception:  # It may be one input's fault, or the model may take no such batches.
            self._widest_checked.pop(call.kind, None)
            self._excess_failures += call.tolerance is not None
            self._has_fallen_back = self._excess_failures >= _MAX_EXCESS_FAILURES
            return None
        self._excess_failures -= 1
        if suspect is not None and expected is not None and call.tolerance is not None:
            spread = float(np.ptp(outputs, axis=0).max())
            self._has_fallen_back = not agree(by_piece[suspect], expected, call.tolerance * spread)
        return None if self._has_fallen_back else by_piece

    def _piece_to_check(self, pieces: list[_Piece]) -> int | None:
        """The one with the shortest rows: if they are padded much more than any checked before, and now and then."""
        call = pieces[0].task.call
        if call.tolerance is None or len(pieces) == 1:
            return None
        lengths = [piece.task.call.length for piece in pieces]
        gap = max(lengths) - min(lengths)
        widest = self._widest_checked.get(call.kind, -1)
        self._n_merged[call.kind] += 1
        count = self._n_merged[call.kind]
        is_due = any(count == _CHECK_SPACING**power for power in range(count.bit_length()))
        if gap <= 2 * widest and not is_due:
            return None
        self._widest_checked[call.kind] = max(gap, widest)
        return int(np.argmin(lengths))
