"""A progress bar that appears only once work has proved slow, and only where someone is watching."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_DELAY_SECONDS = 1.5  # The seconds of work before a bar appears.
_REFRESHES_PER_SECOND = 4

# Of nested or concurrent loops, the first slow one takes this lock and has the only bar.
_bar_lock = threading.Lock()


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the share of the work that is done, from 0 to 1."""
    started = time.monotonic()
    update_bar: Callable[[float], None] | None = None

    def update(share: float) -> None:
        nonlocal update_bar
        if update_bar is None:
            is_slow = share < 1 and time.monotonic() - started > _DELAY_SECONDS
            if not is_slow or not _bar_lock.acquire(blocking=False):
                return
            stack.callback(_bar_lock.release)
            update_bar = _open_bar(label, stack)
        update_bar(share)

    with ExitStack() as stack:
        yield update


def _open_bar(label: str, stack: ExitStack) -> Callable[[float], None]:
    """Show a bar until `stack` closes, and return the function that moves it."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    is_watched = console.is_terminal or console.is_jupyter
    if not is_watched or os.environ.get("INTERPLAY_PROGRESS") == "0":
        return lambda _: None
    bar = Progress(console=console, transient=True, redirect_stdout=False, refresh_per_second=_REFRESHES_PER_SECOND)
    stack.enter_context(bar)
    task = bar.add_task(label, total=1)
    return lambda share: bar.update(task, completed=share)


def batches(total: int, size: int, label: str) -> Iterator[slice]:
    """Slices of `size` that cover `total`, with a bar."""
    with progress(label) as update:
        for start in range(0, total, size):
            stop = min(start + size, total)
            yield slice(start, stop)
            update(stop / total)
