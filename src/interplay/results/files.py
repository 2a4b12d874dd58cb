"""The result file: JSON with a format version. Reading one runs no code."""

from os import PathLike
from pathlib import Path

import msgspec

from interplay._utils.files import write_atomically
from interplay.results.analyses import Comparison, Faithfulness, Stability
from interplay.results.estimates import Attribution, Relevance
from interplay.results.explanation import Explanation
from interplay.results.result import Record

Saved = Explanation | Attribution | Relevance | Stability | Comparison | Faithfulness
VERSION = 1
MOST_BYTES = 1 << 29
_FORMAT = "interplay"


class _Header(msgspec.Struct):
    format: str
    version: int
    result: msgspec.Raw


def encode(result: Record) -> bytes:
    return msgspec.json.encode({"format": _FORMAT, "version": VERSION, "result": result}) + b"\n"


def decode(content: bytes, source: object) -> Saved:
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format != _FORMAT or header.version < 1:
            raise ValueError(f"its format is {header.format!r}, version {header.version}")
        if header.version <= VERSION:
            result = msgspec.json.decode(header.result, type=Saved)
            result.check()
            return result
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ValueError(f"{source} is not an interplay result, or is damaged: {error}") from None
    raise ValueError(
        f"{source} has format version {header.version}, which is newer than this interplay reads ({VERSION}). "
        "Upgrade interplay to open it."
    )


def save(result: Record, path: str | PathLike[str]) -> None:
    if len(content := encode(result)) > MOST_BYTES:  # it would not open again
        raise ValueError(
            f"The result has {len(content):,} bytes, and the limit for a file is {MOST_BYTES:,}. Use export()."
        )
    write_atomically(path, content)


def load(path: str | PathLike[str]) -> Saved:
    """Open a saved result. It needs no model."""
    if (size := Path(path).stat().st_size) > MOST_BYTES:
        raise ValueError(f"{path} has {size:,} bytes, and the limit for a result file is {MOST_BYTES:,}.")
    return decode(Path(path).read_bytes(), path)
