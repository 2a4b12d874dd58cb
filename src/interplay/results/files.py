"""Reading a result file. It runs no code."""

from pathlib import Path

import msgspec

from interplay._utils.types import FilePath
from interplay.results.analyses import Faithfulness, Stability
from interplay.results.by_target import Explanations, SavedExplanations
from interplay.results.comparison import Comparison
from interplay.results.estimates import Attribution, Relevance
from interplay.results.explanation import Explanation
from interplay.results.file_format import FORMAT, MAX_BYTES, VERSION, Envelope, encode

__all__ = ["Saved", "decode", "encode", "load"]

_Records = Explanation | Attribution | Relevance | Stability | Comparison | Faithfulness
Saved = _Records | Explanations


def load(path: FilePath) -> Saved:
    """Open a saved result. It needs no model, and runs no code.

    Args:
        path: A file written by a result's `save`, or by `--out`.

    Returns:
        A result equal to the one that was saved.

    Raises:
        ValueError: If the file is not a result, is damaged, or has a newer format.

    Example:
        >>> import interplay as ip
        >>> explanation = ip.explain(ip.Game.from_table([0, 1, 2, 7]))
        >>> explanation.save("result.json")
        >>> ip.load("result.json") == explanation
        True
    """
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder. A run's folder opens with ip.Run.")
    size = Path(path).stat().st_size
    if size > MAX_BYTES:
        raise ValueError(f"{path} has {size:,} bytes, and the limit for a result file is {MAX_BYTES:,}.")
    return decode(Path(path).read_bytes(), path)


def decode(content: bytes, source: object) -> Saved:
    """The result in a file's content. `source` names the file in error messages."""
    try:
        envelope = msgspec.json.decode(content, type=Envelope)
        if envelope.format != FORMAT or envelope.version < 1:
            raise ValueError(f"its format is {envelope.format!r}, version {envelope.version}")
        if envelope.version <= VERSION:
            return _decode_result(envelope.result)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ValueError(f"{source} is not an interplay result, or is damaged: {error}") from None
    raise ValueError(
        f"{source} has format version {envelope.version}, which is newer than this interplay reads ({VERSION}). "
        "Upgrade interplay to open it."
    )


def _decode_result(content: msgspec.Raw) -> Saved:
    result = msgspec.json.decode(content, type=_Records | SavedExplanations)
    if isinstance(result, SavedExplanations):
        return result.restore()
    result.check()
    return result
