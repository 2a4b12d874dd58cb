"""The files that a command reads, so that none of its outputs overwrites one.

A model is code, and may read any file. So the files are observed rather than listed. A file counts as read if:

- an argument names it, or a folder that holds it;
- Python opens it for reading, or it is the source of a loaded module;
- its access time moves while the model loads. Only this shows a file that native code opens from elsewhere, as
  XGBoost does, and only where the file system keeps access times.

Files are compared by identity, so a link counts as the file that it leads to.
"""

import functools
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# How the files that interplay writes begin. In an input folder, such a file is an earlier output and may be replaced.
_OWN_HEADERS = (
    rb'\{"format":"interplay",',  # A result.
    rb"<!doctype html>.*default-src 'none'; img-src data:;",  # A report, by its content security policy.
    rb"SQLite format 3\x00.{52}IPLY",  # A cache, by its application id.
    rb"\xef\xbb\xbfterm,",  # Terms as CSV.
    rb"\xef\xbb\xbfinput,target,prediction,baseline,error,",  # A run's totals as CSV.
    rb"(\x89PNG|<\?xml).*Matplotlib",  # A plot.
    rb"%PDF-1.4\n%\xac\xdc \xab\xba",  # A plot as Matplotlib's PDF.
)
_HEADER_BYTES = 1024
_SECOND_NS = 10**9


@dataclass
class _Observations:
    """What is known of the files of the command that is running."""

    files: set[str] = field(default_factory=set)
    folders: set[Path] = field(default_factory=set)
    earlier_outputs: set[Path] = field(default_factory=set)  # The outputs that exist in one of our formats.
    access_times: dict[Path, int] = field(default_factory=dict)  # Of the other outputs that exist.


_observed = _Observations()  # It is global because an audit hook is.


@contextmanager
def observing(outputs: Iterable[Path]) -> Iterator[None]:
    """Observe what one command reads, given the paths that it is going to write."""
    global _observed
    observed = _Observations()
    for path in outputs:
        _install_audit_hook()
        with suppress(OSError):
            if path.is_file() and _has_own_format(path):
                observed.earlier_outputs.add(path)
            elif path.is_file():
                observed.access_times[path] = _reset_access_time(path)
    _observed = observed
    try:
        yield
    finally:
        _observed = _Observations()


def add_file(path: str | Path) -> None:
    """Count a file as read. A path that leads to no file is harmless."""
    _observed.files.add(os.fspath(Path(path).absolute()))


def add_folder(path: str | Path) -> None:
    """Count the files in a folder as read, except for earlier outputs of interplay."""
    if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises for a name that is too long.)
        _observed.folders.add(Path(path).absolute())


def add_accessed_outputs() -> None:
    """Count the outputs that have been accessed so far as read.

    This is for when the model has loaded. Over the long work, an access may as well be another program's.
    """
    for path, access_time in _observed.access_times.items():
        with suppress(OSError):
            if path.stat().st_atime_ns != access_time:
                add_file(path)


def refuse_overwriting(path: Path) -> None:
    """Raise ValueError if `path` is a file that the command has read, or a link to one."""
    if not path.is_file():
        return
    if _is_among(path, _read_files()):
        raise ValueError(f"{path} is an input, and writing there would destroy it. Choose another name.")
    if path in _observed.earlier_outputs:
        return
    for folder in _observed.folders:
        if _is_among(path, folder.rglob("*")):
            raise ValueError(
                f"{path} is an input, as a file of {folder}, and writing there would destroy it. Choose another name."
            )


@functools.cache  # A hook cannot be removed, so it is installed once.
def _install_audit_hook() -> None:
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        path, _, flags = arguments
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            return
    elif event == "sqlite3.connect":
        path = arguments[0]
    else:
        return
    # An error here would abort the call that is being observed. A file descriptor has no name, and raises TypeError.
    with suppress(TypeError, OSError):
        add_file(os.fsdecode(path))


def _read_files() -> Iterator[str]:
    """Importing from cached bytecode does not open the source, so sources are added to the files that were opened."""
    for path in _observed.files.copy():
        yield path
        if path.endswith(".pyc"):
            with suppress(ValueError):
                yield importlib.util.source_from_cache(path)
    for module in sys.modules.copy().values():
        # Asking a lazy module for an attribute can start an import.
        source = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(source, str):
            yield source


def _is_among(path: Path, others: Iterable[str | Path]) -> bool:
    for other in others:
        with suppress(OSError, ValueError):
            if path.samefile(other):
                return True
    return False


def _has_own_format(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    return any(re.match(pattern, header, re.DOTALL) for pattern in _OWN_HEADERS)


def _reset_access_time(path: Path) -> int:
    """Put the access time before the last change, since most file systems record an access only then."""
    modified = path.stat().st_mtime_ns
    os.utime(path, ns=(modified - _SECOND_NS, modified))
    return path.stat().st_atime_ns
