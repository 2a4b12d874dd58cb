"""A folder of passages."""

import re
import sys
import unicodedata
from pathlib import Path

from interplay.adapters.answer.parts import Part
from interplay.cli.readers.files import read_text


def read_passages(folder: Path, encoding: str) -> list[Part]:
    """One part for each file, named by its stem, with "doc2" before "doc10".

    Hidden files are no passages. Empty files and inner folders are left out with a note. A file that is not text is
    refused, since the answer might rest on it.
    """
    if not folder.is_dir():
        raise ValueError(f"--passages takes a folder with one text file for each passage, and {folder} is none.")
    parts = []
    file_of: dict[str, Path] = {}
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            _note(path, "a folder")
            continue
        text = _read_passage(path, encoding)
        if not text:
            _note(path, "empty")
            continue
        name = unicodedata.normalize("NFC", path.stem)
        if file_of.setdefault(name, path) != path:
            raise ValueError(f"{file_of[name]} and {path} would both be the part {name!r}. Rename one.")
        parts.append(Part(name, text))
    if not parts:
        raise ValueError(f"{folder} has no passages. Put one text file for each directly in it.")
    return parts


def _read_passage(path: Path, encoding: str) -> str:
    """Accents are composed, as keyboards type them."""
    if not path.is_file():
        raise ValueError(f"{path} is no file that can be read. Move it out of the folder.")
    try:
        return unicodedata.normalize("NFC", read_text(path, encoding)).strip()
    except ValueError as error:
        raise ValueError(f"{error} If it is no passage, move it out of the folder.") from None


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", unicodedata.normalize("NFC", path.stem).casefold())
    return [int(piece) if piece.isdecimal() else piece for piece in pieces], path.name


def _note(path: Path, reason: str) -> None:
    print(f"Note: {path.name!r} is {reason}, so it is no passage.", file=sys.stderr)
