"""How far work has come. The outermost piece of work has the only bar, which appears once it has proved slow.

An explanation or a data set is `tracking` all that happens inside it. Loops report through `progress`, and rows of
model input through `counting`, without knowing what they are part of.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from typing import TypeVar

from interplay._utils.progress_bar import Bar

_DELAY_SECONDS = 1.5  # The seconds of work before a bar appears.
_SECONDS_BETWEEN_UPDATES = 0.1
# Some work follows the last row, so the rows never stand for more than this share.
_MAX_SHARE_OF_ROWS = 0.99

# Of concurrent pieces of work, the one that holds this lock has the only bar.
_bar_lock = threading.Lock()
_current: ContextVar["Work | None"] = ContextVar("work", default=None)


class Work:
    """Something under way, whose `share` runs from 0 to 1.

    Attributes:
        on_change: Is called whenever it has moved on.
    """

    def __init__(self, label: str) -> None:
        self.label = label
        self.share = 0.0
        self.on_change: Callable[[], None] = lambda: None
        self._started = time.perf_counter()

    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    def seconds_left(self) -> float | None:
        """None while there is nothing to go by."""
        return _time_left(self.elapsed(), self.share)

    def title(self) -> str:
        return self.label

    @contextmanager
    def including(self, part: "Work") -> Iterator[None]:
        """Let `part` report to this work for a while."""
        part.on_change = lambda: self.on_change()
        yield


class ExplanationWork(Work):
    """One explanation, measured by the rows of model input that were planned for it.

    Args:
        plan: Gives those rows, or None if they are unknown. It is asked only once the work has proved slow.
        n_targets: The targets, of which only the first needs the model.
        max_seconds: The user's limit on the time.
    """

    def __init__(self, plan: Callable[[], float | None], n_targets: int = 1, max_seconds: float = math.inf) -> None:
        super().__init__("Explaining")
        self.is_in_model = False
        self._plan = plan
        self._n_targets = n_targets
        self._max_seconds = max_seconds
        self._n_finished = 0
        self._n_rows = 0
        self._model_seconds = 0.0
        self._loop: Work | None = None  # One that runs no model, as the solver's.

    @cached_property
    def _planned_rows(self) -> float | None:
        with suppress(Exception):  # A bar is no reason to fail.
            return self._plan()
        return None

    def share_of_rows(self) -> float:
        if not self._n_rows or not self._planned_rows:
            return 0.0
        return min(self._n_rows / self._planned_rows, _MAX_SHARE_OF_ROWS)

    def add_rows(self, n_rows: int, seconds: float) -> None:
        self._n_rows += n_rows
        self._model_seconds += seconds
        self._loop = None
        self.on_change()

    def finish_target(self) -> None:
        self._n_finished += 1
        self._loop = None
        if self._n_finished < self._n_targets:
            self.on_change()

    @contextmanager
    def including(self, part: Work) -> Iterator[None]:
        if not self.is_in_model:
            self._loop = part
        try:
            with super().including(part):
                yield
        finally:
            if self._loop is part:
                self._loop = None

    def title(self) -> str:
        return self.label if self._loop is None or not self._loop.share else self._loop.label

    def seconds_left(self) -> float | None:
        seconds = self._seconds_for_plan()
        return None if seconds is None else max(min(seconds, self._max_seconds - self.elapsed()), 0)

    def _seconds_for_plan(self) -> float | None:
        in_loop = None if self._loop is None else self._loop.seconds_left()
        elapsed = self.elapsed() + (in_loop or 0)
        own_seconds = elapsed - self._model_seconds
        if self._n_finished:
            return own_seconds / self._n_finished * (self._n_targets - self._n_finished)
        share = self.share_of_rows()
        if not share:
            return in_loop
        of_first_target = (in_loop or 0) + elapsed * (1 - share) / share
        return of_first_target + own_seconds / share * (self._n_targets - 1)


class DataSetWork(Work):
    """Many explanations. Those of this process also count while they are under way."""

    def __init__(self, n_inputs: int) -> None:
        super().__init__("Explaining")
        self._n_inputs = n_inputs
        self._n_delivered = 0
        self._n_explained_here = 0
        self._running: list[ExplanationWork] = []

    @property
    def _n_finished(self) -> int:
        return min(max(self._n_delivered, self._n_explained_here), self._n_inputs)

    def finish_inputs(self, n_inputs: int) -> None:
        self._n_delivered += n_inputs
        if self._n_delivered < self._n_inputs:
            self.on_change()

    @contextmanager
    def including(self, part: Work) -> Iterator[None]:
        with ExitStack() as stack:
            if isinstance(part, ExplanationWork):
                self._running.append(part)
                stack.callback(self._end, part)
            stack.enter_context(super().including(part))
            yield

    def _end(self, part: ExplanationWork) -> None:
        self._running.remove(part)
        self._n_explained_here += 1

    def title(self) -> str:
        return f"Explained {self._n_finished:,} of {self._n_inputs:,}"

    def seconds_left(self) -> float | None:
        n_done = self._n_finished + sum(part.share_of_rows() for part in self._running)
        return _time_left(self.elapsed(), min(n_done / self._n_inputs, 1))


def _time_left(elapsed: float, share: float) -> float | None:
    return elapsed * (1 - share) / share if share > 0 else None


AnyWork = TypeVar("AnyWork", bound=Work)


@contextmanager
def tracking(work: AnyWork) -> Iterator[AnyWork]:
    """Let `work` stand for all that happens inside. It gets the bar, unless it is part of other work."""
    with _reported(work, takes_bar_at_once=True), reporting_to(work):
        yield work


@contextmanager
def reporting_to(work: Work) -> Iterator[None]:
    """Show no bar for what happens inside, and tell `work` of it instead."""
    token = _current.set(work)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def counting(n_rows: int) -> Iterator[None]:
    """Count rows towards the explanation under way, once they have run. A game inside a game counts nothing."""
    work = _current.get()
    if not isinstance(work, ExplanationWork) or work.is_in_model:
        yield
        return
    started = time.perf_counter()
    work.is_in_model = True
    try:
        yield
    finally:
        work.is_in_model = False
    work.add_rows(n_rows, time.perf_counter() - started)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the share of a loop that is done, from 0 to 1."""
    loop = Work(label)
    is_part = _current.get() is not None

    def update(share: float) -> None:
        loop.share = min(share, 1)
        if share < 1 or is_part:
            loop.on_change()

    with _reported(loop, takes_bar_at_once=False):
        yield update


def batches(total: int, size: int, label: str) -> Iterator[slice]:
    """Slices of `size` that cover `total`, with a bar."""
    with progress(label) as update:
        for start in range(0, total, size):
            stop = min(start + size, total)
            yield slice(start, stop)
            update(stop / total)


@contextmanager
def _reported(work: Work, takes_bar_at_once: bool) -> Iterator[None]:
    """Report to the enclosing work, or else to a bar. Of loops that nothing encloses, the first slow one gets it."""
    outer = _current.get()
    if outer is not None:
        with outer.including(work):
            yield
        return
    has_lock = takes_bar_at_once and _bar_lock.acquire(blocking=False)
    bar: Bar | None = None
    next_update = _DELAY_SECONDS

    def draw() -> None:
        nonlocal has_lock, bar, next_update
        elapsed = work.elapsed()
        if elapsed < next_update:
            return
        next_update = elapsed + _SECONDS_BETWEEN_UPDATES
        has_lock = has_lock or _bar_lock.acquire(blocking=False)
        if has_lock:
            bar = bar or Bar()
            if bar.is_watched:
                bar.show(work.title(), elapsed, work.seconds_left())

    work.on_change = draw
    try:
        yield
    finally:
        if bar is not None:
            bar.close()
        if has_lock:
            _bar_lock.release()
