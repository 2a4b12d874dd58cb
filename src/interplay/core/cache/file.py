"""The cache file: an SQLite table from 16-byte digests to vectors of doubles or a server's replies. No inputs."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np

from interplay._utils.types import FilePath
from interplay.core.subsets import Floats

VERSION = 2
_APPLICATION_ID = 0x49504C59  # "IPLY"
_KEYS_PER_QUERY = 900  # Older builds of SQLite take at most 999 parameters.
_LOCK_TIMEOUT_SECONDS = 60
# Outputs for the same masks agree if they differ by less than this share of the largest.
_PROBE_TOLERANCE = 1e-5


def make_key(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=16).digest()


def child_namespace(namespace: bytes, *names: str | int) -> bytes:
    return make_key(namespace + msgspec.json.encode(names))


def outputs_agree(stored: Floats, fresh: Floats) -> bool:
    """Whether two runs of a model gave the same outputs, up to its rounding."""
    return stored.shape == fresh.shape and np.allclose(stored, fresh, 0, _PROBE_TOLERANCE * np.abs(stored).max())


class CacheFile:
    """Opens or creates the file. Each call has its own connection, so threads and processes may share one.

    Attributes:
        has_format_1: Whether the file may hold outputs under the keys of format 1.
    """

    def __init__(self, path: FilePath) -> None:
        self._path = Path(path).absolute()
        if not self._path.parent.is_dir():
            raise ValueError(f"The cache {path} cannot be made, since the folder {Path(path).parent} does not exist.")
        with self._transaction() as database:
            database.execute("BEGIN IMMEDIATE")
            (application,) = database.execute("PRAGMA application_id").fetchone()
            (version,) = database.execute("PRAGMA user_version").fetchone()
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            if application == 0 and version == 0 and not tables:
                database.execute("CREATE TABLE outputs (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID")
                database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            elif application != _APPLICATION_ID or not 1 <= version <= VERSION:
                raise ValueError(f"{path} is not a cache of this version of interplay. Choose another file.")
            elif version == 1:
                database.execute("CREATE TABLE format_1_owners (namespace BLOB PRIMARY KEY, owner BLOB NOT NULL)")
            if version != VERSION:
                database.execute(f"PRAGMA user_version = {VERSION}")
        self.has_format_1 = version == 1 or "format_1_owners" in tables

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The vectors, as bytes, of those keys that the file has."""
        found: dict[bytes, bytes] = {}
        with self._transaction() as database:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                found.update(
                    database.execute(f"SELECT * FROM outputs WHERE key IN ({','.join('?' * len(some))})", some)
                )
        return found

    def get_vector(self, key: bytes) -> Floats | None:
        value = self.get([key]).get(key)
        return None if value is None else from_bytes([value])[0]

    def put(self, entries: dict[bytes, bytes]) -> None:
        with self._transaction() as database:
            database.executemany("INSERT OR REPLACE INTO outputs VALUES (?, ?)", sorted(entries.items()))

    def format_1_owner(self, namespace: bytes) -> bytes | None:
        """The namespace that has taken over one of format 1, if any has."""
        with self._transaction() as database:
            row = database.execute("SELECT owner FROM format_1_owners WHERE namespace = ?", [namespace]).fetchone()
        return None if row is None else bytes(row[0])

    def claim_format_1(self, namespace: bytes, owner: bytes) -> None:
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO format_1_owners VALUES (?, ?)", [namespace, owner])

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_SECONDS)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise OSError(f"Cannot use {self._path} as a cache: {error}") from None


def to_bytes(vectors: Floats) -> list[bytes]:
    return [vector.tobytes() for vector in np.asarray(vectors, "<f8")]


def from_bytes(values: Sequence[bytes]) -> Floats:
    return np.frombuffer(b"".join(values), "<f8").reshape(len(values), -1).copy()
