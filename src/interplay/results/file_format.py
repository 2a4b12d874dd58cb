"""The envelope of a result file: JSON with a format name and a version."""

import msgspec

from interplay._utils.files import write_atomically
from interplay._utils.types import FilePath

FORMAT = "interplay"
# Version 2 added the curve, intervals, noise, and terms that a comparison finds on one side only. Their fields have
# defaults, so version 1 needs no migration.
VERSION = 2
MAX_BYTES = 2**29


class Envelope(msgspec.Struct):
    """A file whose `result` is not decoded yet, so that its version can be checked first."""

    format: str
    version: int
    result: msgspec.Raw


def encode(result: msgspec.Struct) -> bytes:
    """The content of a result's file."""
    return msgspec.json.encode({"format": FORMAT, "version": VERSION, "result": result}) + b"\n"


def save(result: msgspec.Struct, path: FilePath) -> None:
    """Write a result's file, unless it is too large to be opened again."""
    content = encode(result)
    if len(content) > MAX_BYTES:
        raise ValueError(
            f"The result has {len(content):,} bytes, and the limit for a file is {MAX_BYTES:,}. Use export()."
        )
    write_atomically(path, content)
