"""Noticing that a call reaches outside its process, so that its outputs cannot be known from its code and data."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from interplay._utils import awaiting

# Python's audit events, and what each says that a function does.
_EVENTS = {
    "socket.connect": "calls a service",
    "socket.sendto": "calls a service",
    "http.client.send": "calls a service",
    "subprocess.Popen": "runs another program",
    "os.system": "runs another program",
    "sqlite3.connect": "reads a database",
}
# Libraries look at the machine and import code as they go. Neither is data of the model's.
_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev")
_CODE_SUFFIXES = (".py", ".pyc")


@dataclass(eq=False)
class _Watch:
    other_threads: set[int | None]  # These were running already, and are not the call's.
    events: list[tuple[str, tuple[object, ...]]]


_watches: list[_Watch] = []


def _record(event: str, arguments: tuple[object, ...]) -> None:
    if _watches and (event == "open" or event in _EVENTS):
        for watch in _watches:
            if threading.get_ident() not in watch.other_threads:
                watch.events.append((event, arguments))


@cache
def _install_hook() -> None:
    """Audit hooks cannot be removed, so there is only one, from the first time that it is needed."""
    sys.addaudithook(_record)


@contextmanager
def auditing_io() -> Iterator[list[str]]:
    """Yields a list which, once the block has ended, says what it did outside the process: "calls a service"."""
    _install_hook()
    running = {thread.ident for thread in threading.enumerate() if thread.name != awaiting.THREAD_NAME}
    watch = _Watch(running - {threading.get_ident()}, [])
    found: list[str] = []
    _watches.append(watch)
    try:
        yield found
    finally:
        _watches.remove(watch)
    for event, arguments in watch.events:
        if event in _EVENTS:
            found.append(_EVENTS[event])
        elif _reads_data_file(*arguments):
            found.append(f"reads the file {arguments[0]}")


def _reads_data_file(file: object, mode: object, flags: object) -> bool:
    if not isinstance(file, str | bytes | os.PathLike) or not isinstance(flags, int) or flags & os.O_WRONLY:
        return False
    path = Path(os.fsdecode(file)).absolute()
    installed = (sys.prefix, sys.base_prefix)
    if path.suffix in _CODE_SUFFIXES or any(map(path.is_relative_to, (*_SYSTEM_FOLDERS, *installed))):
        return False
    return path.is_file()
