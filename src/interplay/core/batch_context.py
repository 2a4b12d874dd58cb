"""What the inputs of a data set share: the model's batches, and what setting up has shown about the model.

`explain_many` runs each input in a greenlet under one `BatchContext`. Outside it, these functions just do their work.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from interplay.core.subsets import Floats

Answer = TypeVar("Answer")

# A merged call may differ from a plain one by this share of the outputs' spread: in full precision, and in half.
FULL_PRECISION_TOLERANCE = 1e-4
HALF_PRECISION_TOLERANCE = 0.03


@dataclass(frozen=True)
class Call:
    """Rows of one input that may go to the model together with those of others.

    Attributes:
        kind: Calls of one kind can be merged. It tells apart only what differs within a data set.
        n_rows: Their number.
        take: Gives some of the rows, in the form that `run` takes.
        run: Joins such pieces, and gives the model's outputs for all.
        capacity: The rows that fill a batch.
        length: That of a row. Merged calls are checked on their shortest rows, which are padded most.
        tolerance: For that check, or None where rows are known not to affect each other.
    """

    kind: Hashable
    n_rows: int
    take: Callable[[slice], Any]
    run: Callable[[Sequence[Any]], Floats]
    capacity: int
    length: int = 0
    tolerance: float | None = FULL_PRECISION_TOLERANCE


@dataclass
class BatchContext:
    """`merge` suspends its caller, and returns a call's outputs, or None if it is to be made alone after all."""

    merge: Callable[[Call], Floats | None]
    findings: dict[Hashable, object] = field(default_factory=dict)
    n_asked: Counter[Hashable] = field(default_factory=Counter)
    failed: set[Hashable] = field(default_factory=set)


_current: ContextVar[BatchContext | None] = ContextVar("context", default=None)


@contextmanager
def using_context(context: BatchContext | None) -> Iterator[None]:
    token = _current.set(context)
    try:
        yield
    finally:
        _current.reset(token)


def merged_or_alone(describe: Callable[[], Call], alone: Callable[[], Answer]) -> Answer | Floats:
    """The outputs of a call. Other inputs may run meanwhile, so no lock, hook or PyTorch mode may be held around it."""
    context = _current.get()
    if context is None:
        return alone()
    outputs = context.merge(describe())
    if outputs is not None:
        return outputs
    with using_context(None):  # The model may itself score a game.
        return alone()


def once_for_all(key: Hashable, find: Callable[[], Answer]) -> Answer:
    """Something about the model alone, from the first input that finds it out."""
    context = _current.get()
    if context is None:
        return find()
    if key not in context.findings:
        context.findings[key] = find()
    return cast(Answer, context.findings[key])


def spot_check(key: Hashable, check: Callable[[], None]) -> None:
    """Check the model on the first input, the second, the fourth and so on, and on all once one has failed."""
    context = _current.get()
    if context is None:
        check()
        return
    context.n_asked[key] += 1
    if key in context.failed or context.n_asked[key].bit_count() == 1:
        has_failed_before = key in context.failed
        context.failed.add(key)
        with using_context(None):  # No other input goes on before the outcome is known.
            check()
        if not has_failed_before:
            context.failed.remove(key)
