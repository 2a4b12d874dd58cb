"""A progress bar that appears only once work has proved slow, and only where someone is watching."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_PATIENCE = 1.5  # seconds
_showing = threading.Lock()  # of nested or concurrent loops, the first slow one has the bar


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share of the work done."""
    started, show = time.monotonic(), None

    def update(share: float) -> None:
        nonlocal show
        if show is None and share < 1 and time.monotonic() - started > _PATIENCE and _showing.acquire(blocking=False):
            stack.callback(_showing.release)
            show = _open_bar(label, stack)
        if show is not None:
            show(share)

    with ExitStack() as stack:
        yield update


def _open_bar(label: str, stack: ExitStack) -> Callable[[float], None]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    if os.environ.get("INTERPLAY_PROGRESS") == "0" or not (console.is_terminal or console.is_jupyter):
        return lambda _: None
    bar = stack.enter_context(Progress(console=console, transient=True, redirect_stdout=False, refresh_per_second=4))
    task = bar.add_task(label, total=1)
    return lambda share: bar.update(task, completed=share)


def batches(total: int, size: int, label: str) -> Iterator[slice]:
    """Slices of `size` that cover `total`, with a bar."""
    with progress(label) as update:
        for start in range(0, total, size):
            yield slice(start, min(start + size, total))
            update(min(start + size, total) / total)
