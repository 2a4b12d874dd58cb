"""Writing a file so that it is whole, or as it was, whatever happens on the way."""

import os
import re
import secrets
import shutil
from pathlib import Path

from interplay._utils.types import FilePath

_PARTIAL_NAME = re.compile(r"\.[0-9a-f]{16}\.partial")


def write_atomically(path: FilePath, content: bytes, scratch: Path | None = None) -> None:
    """Write to a partial file, and then rename it.

    `scratch` is a folder on the same disk for the partial file; by default, the file's own.
    """
    path = Path(path)
    if path.exists() and not path.is_file():  # A pipe or a device is written to, never replaced.
        path.write_bytes(content)
        return
    target = path.resolve()
    partial = (scratch or target.parent) / f".{secrets.token_hex(8)}.partial"
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def is_partial_file(path: Path) -> bool:
    """Whether `write_atomically` left this file behind when its process was killed."""
    return _PARTIAL_NAME.fullmatch(path.name) is not None


def encodable(text: str) -> str:
    """The text with "?" for each half of a surrogate pair, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()
