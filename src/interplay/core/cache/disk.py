"""One game's outputs in a cache file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from interplay.core.adapter import Batch
from interplay.core.cache.file import CacheFile, child_namespace, from_bytes, make_key, outputs_agree, to_bytes
from interplay.core.identity.fingerprint import fingerprint
from interplay.core.subsets import Floats, Integers


def describe_rows(batch: Batch) -> np.ndarray:
    """The bytes that tell each row of a batch from all others with the same masker."""
    parts = [np.packbits(batch.kept, 1), np.packbits(batch.hidden, 1), *batch.samples]
    if batch.layers is not None:
        parts.append(batch.layers)
    return np.hstack([np.ascontiguousarray(part).view(np.uint8) for part in parts])


@dataclass(frozen=True)
class Format1Keys:
    """Where format 1 kept the outputs of a game."""

    namespace: bytes
    is_bare: bool  # A bare game's rows were keyed by their mask alone.

    def of(self, batch: Batch) -> list[bytes]:
        if self.is_bare:
            return [make_key(self.namespace + row.tobytes()) for row in np.packbits(batch.kept, 1)]
        prefix = self.namespace + batch.masker.name.encode()
        return [make_key(prefix + row.tobytes()) for row in describe_rows(batch)]

    def child(self, kind: str, seed: int) -> "Format1Keys":
        return Format1Keys(child_namespace(self.namespace, kind, seed), self.is_bare)


class Guard(Protocol):
    """Refuses, in `check`, to let another model write under a namespace. It need only look once after each `arm`."""

    def arm(self) -> None: ...
    def check(self) -> None: ...


@dataclass(frozen=True)
class DiskCache:
    """The outputs under one `namespace`: a digest of a model, an input and a masking."""

    file: CacheFile
    namespace: bytes
    guard: Guard
    format_1: Format1Keys | None = None
    # Whether the file held outputs in the model's own precision when it was opened, and none in bfloat16.
    has_only_own_precision: bool = False
    # Whether anything was found under the keys of format 1. A game that is new to an old file has such keys too.
    has_format_1_outputs: bool = False

    def in_bfloat16(self) -> "DiskCache":
        """The cache of the same game's outputs in bfloat16."""
        return DiskCache(self.file, child_namespace(self.namespace, "bfloat16"), self.guard)

    def is_in_use(self) -> bool:
        """Whether any output has been written under this namespace."""
        return bool(self.file.get([self._mark]))

    @property
    def _mark(self) -> bytes:
        return make_key(self.namespace + b"in use")

    def child(self, kind: str, seed: int) -> "DiskCache":
        """The cache of a perturbed game."""
        format_1 = self.format_1 and self.format_1.child(kind, seed)
        namespace = child_namespace(self.namespace, kind, seed)
        return DiskCache(self.file, namespace, self.guard, format_1, has_format_1_outputs=self.has_format_1_outputs)

    def get_or_compute(self, batch: Batch, masker: object, compute: Callable[[Integers], Iterable[Floats]]) -> Floats:
        """The outputs of a batch.

        Args:
            batch: The rows.
            masker: The identity of the batch's masker, if the namespace does not cover it.
            compute: Gets the indices of the rows that the file lacks, and yields their outputs in order. Each block
                is written as soon as it arrives.
        """
        prefix = self.namespace + fingerprint(masker).encode()
        keys = [make_key(prefix + row.tobytes()) for row in describe_rows(batch)]
        found = self.file.get(keys)
        if self.format_1 is not None and len(found) < len(keys):
            found |= self._migrate(keys, self.format_1.of(batch))
        missing = [index for index, key in enumerate(keys) if key not in found]
        if missing:
            self.guard.check()
            waiting = (keys[index] for index in missing)
            for outputs in compute(np.array(missing)):
                entries = {next(waiting): value for value in to_bytes(outputs)}
                self.file.put(entries | {self._mark: b""})
                found |= entries
        return from_bytes([found[key] for key in keys])

    def get_or_compute_slopes(self, presences: Floats, score: str, compute: Callable[[Floats], Floats]) -> Floats:
        """The slopes of one `score` at each point. `compute` gets the points that the file lacks."""
        prefix = child_namespace(self.namespace, "slopes", score)
        keys = [make_key(prefix + point) for point in to_bytes(presences)]
        found = self.file.get(keys)
        missing = [index for index, key in enumerate(keys) if key not in found]
        if missing:
            self.guard.check()
            entries = dict(zip((keys[index] for index in missing), to_bytes(compute(presences[missing])), strict=True))
            self.file.put(entries)
            found |= entries
        return from_bytes([found[key] for key in keys])

    def _migrate(self, keys: list[bytes], old_keys: list[bytes]) -> dict[bytes, bytes]:
        """Copy the outputs that format 1 has for these rows to their present keys."""
        old = self.file.get(old_keys)
        entries = {key: old[old_key] for key, old_key in zip(keys, old_keys, strict=True) if old_key in old}
        self.file.put(entries)
        return entries


def namespace_with_probes(file: CacheFile, namespace: bytes, probes: Floats) -> bytes:
    """The first of a chain of namespaces that is new, or whose model gave these outputs for the same few masks.

    This is a second line of defence, against a model that depends on something that its content does not show.
    """
    while True:
        key = make_key(namespace + b"probes")
        stored = file.get_vector(key)
        if stored is None:
            file.put({key: to_bytes(probes[None])[0]})
            return namespace
        if outputs_agree(stored, probes):
            return namespace
        namespace = child_namespace(namespace, "next")
