"""Opening a file of text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def open_text(path: Path, encoding: str, newline: str | None = "") -> Iterator[TextIO]:
    """Open a text file. Its line ends are left as they are, unless `newline` is None."""
    try:
        with path.open(encoding=encoding, newline=newline) as file:
            yield file
    except UnicodeError:
        raise not_text_error(path, encoding) from None


def not_text_error(path: Path, encoding: str) -> ValueError:
    return ValueError(f"{path} is not text in {encoding}. Save it as UTF-8, or name its encoding with --encoding.")


def read_text(path: Path, encoding: str) -> str:
    """A whole file, with the line ends of every system as "\\n"."""
    with open_text(path, encoding, newline=None) as file:
        text = file.read()
    if "\0" in text:  # It is valid UTF-8, but only binary files and other encodings have it.
        raise not_text_error(path, encoding)
    return text
