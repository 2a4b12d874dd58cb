"""Scores on disk, in SQLite, so that nothing is paid for twice."""

import copy
import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np

from interplay.core.subsets import Floats, Integers

_APPLICATION, _VERSION = 0x49504C59, 1
_KEYS_A_QUERY = 900


def _digest(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=16).digest()


class Shelf:
    """The part of a cache file that belongs to one game."""

    def __init__(self, path: str | PathLike[str], identity: object) -> None:
        self._path, self._name = Path(path).absolute(), _digest(msgspec.json.encode(identity))
        with self._open() as database:
            database.execute("BEGIN IMMEDIATE")
            marks = [database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")]
            if marks == [0, 0] and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.execute("CREATE TABLE outputs (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID")
                database.execute(f"PRAGMA application_id = {_APPLICATION}")
                database.execute(f"PRAGMA user_version = {_VERSION}")
            elif marks != [_APPLICATION, _VERSION]:
                raise ValueError(f"{path} is not a cache of this version of interplay. Choose another file.")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise OSError(f"Cannot use {self._path} as a cache: {error}") from None

    def under(self, *names: object) -> "Shelf":
        """The part for a game that comes from this one."""
        shelf = copy.copy(self)
        shelf._name = _digest(self._name + msgspec.json.encode(names))
        return shelf

    def matching(self, fingerprint: Floats) -> "Shelf":
        """This part if it is new or has this fingerprint, to rounding; and else the next that is or has."""
        held = self.fetch("fingerprint", np.zeros((1, 0), np.uint8), lambda _: fingerprint[None])[0]
        same = held.shape == fingerprint.shape and np.allclose(held, fingerprint, 0, 1e-5 * np.abs(held).max())
        return self if same else self.under("next").matching(fingerprint)

    def fetch(self, kind: str, described: np.ndarray, compute: Callable[[Integers], Floats]) -> Floats:
        """A row of numbers for each row of bytes that describes one. `compute` gets the places of those not on disk."""
        prefix = self._name + kind.encode()
        keys, found = [_digest(prefix + row.tobytes()) for row in described], dict[bytes, bytes]()
        with self._open() as database:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                part = keys[start : start + _KEYS_A_QUERY]
                found.update(
                    database.execute(f"SELECT * FROM outputs WHERE key IN ({','.join('?' * len(part))})", part)
                )
        if new := [place for place, key in enumerate(keys) if key not in found]:
            values = np.asarray(compute(np.array(new)), "<f8")
            entries = sorted((keys[place], row.tobytes()) for place, row in zip(new, values, strict=True))
            with self._open() as database:
                database.executemany("INSERT OR REPLACE INTO outputs VALUES (?, ?)", entries)
            found.update(entries)
        return np.frombuffer(b"".join(found[key] for key in keys), "<f8").reshape(len(keys), -1).copy()
