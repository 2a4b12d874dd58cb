"""A digest of an object's content, which is the same in every process.

A pickle will not do for this. It names a function without its code, and holds addresses, padding bytes and sets in
hash order. So the object is taken apart into a tree (see `content.py`), and the tree is hashed.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from interplay.core.identity.content import Parts, UnknownContentError, parts_of
from interplay.core.identity.io_audit import auditing_io

# An array of this many bytes is taken to be weights, which a call does not change, and is hashed only once.
_LARGE_BYTES = 1 << 20
_CHANGING = b"changes when called"


@dataclass(eq=False, slots=True)
class _Node:
    label: bytes
    children: dict[str, "_Node"] = field(default_factory=dict)


def fingerprint(thing: object) -> str:
    """The digest of plain data, such as settings and inputs. A part that has no known content counts as its type."""
    tree = _Snapshot({}, strict=False).of(thing)
    return _digest(tree, tree, {}).hex()


@dataclass(frozen=True)
class Content:
    """What some things consisted of before and after a call."""

    before: list[_Node]
    after: list[_Node]

    def digests(self) -> list[str]:
        """One for each thing, without the state that the call changed."""
        known: dict[tuple[_Node, _Node], bytes] = {}
        return [_digest(first, second, known).hex() for first, second in zip(self.before, self.after, strict=True)]

    def first_is_still(self, thing: object) -> bool:
        """Whether `thing` has the content of the first thing, apart from the state that the call changed."""
        return _is_unchanged(self.before[0], self.after[0], _Snapshot({}, strict=False).of(thing), set())


def content_in_use(things: Sequence[object], call: Callable[[], object]) -> Content:
    """The content of a model and of what goes with it.

    A counter of calls, a log or a scratch buffer is no part of what a model computes. It is found by looking at the
    content before and after one `call`.

    Raises:
        UnknownContentError: If the model holds a connection or the like, or the call reaches outside
            the process.
    """
    large_arrays: dict[int, tuple[object, _Node]] = {}
    before = list(map(_Snapshot(large_arrays, strict=True).of, things))
    with auditing_io() as accesses:
        call()
    if accesses:
        raise UnknownContentError(accesses[0])
    after = list(map(_Snapshot(large_arrays, strict=True).of, things))
    return Content(before, after)


class _Snapshot:
    """Takes objects apart. One that is met again is not taken apart again."""

    def __init__(self, large_arrays: dict[int, tuple[object, _Node]], strict: bool) -> None:
        self._large_arrays = large_arrays
        self._strict = strict
        self._finished = dict(large_arrays)  # Each entry holds its object, so that the id is not used again.
        self._depth_of_open: dict[int, int] = {}

    def of(self, thing: object) -> _Node:
        try:
            return self._visit(thing)
        except RecursionError:
            raise UnknownContentError("is nested too deeply") from None

    def _visit(self, thing: object) -> _Node:
        if id(thing) in self._finished:
            return self._finished[id(thing)][1]
        depth = len(self._depth_of_open)
        if id(thing) in self._depth_of_open:
            return _Node(b"cycle of %d" % (depth - self._depth_of_open[id(thing)]))
        self._depth_of_open[id(thing)] = depth
        parts = self._parts(thing)
        label = hashlib.sha256(parts.label.encode(errors="surrogatepass") + b"\0")
        for data in parts.blocks if parts.data is None else [parts.data]:
            label.update(np.ascontiguousarray(data).reshape(-1).view(np.uint8).data)
        children = [self._visit(child) for child in parts.children.values()]
        if parts.is_unordered:
            children.sort(key=lambda child: _digest(child, child, {}))
        node = _Node(label.digest(), dict(zip(parts.children, children, strict=True)))
        del self._depth_of_open[id(thing)]
        self._finished[id(thing)] = thing, node
        if parts.data is not None and parts.data.nbytes >= _LARGE_BYTES:
            self._large_arrays[id(thing)] = thing, node
        return node

    def _parts(self, thing: object) -> Parts:
        try:
            return parts_of(thing)
        except UnknownContentError:
            if self._strict:
                raise
            return Parts(type(thing).__qualname__)


def _is_unchanged(before: _Node, after: _Node, now: _Node, seen: set[tuple[_Node, _Node]]) -> bool:
    if before.label != after.label or (before, now) in seen:
        return True
    seen.add((before, now))
    lasting = before.children.keys() & after.children.keys()
    if now.label != before.label or not lasting <= now.children.keys():
        return False
    return all(_is_unchanged(before.children[name], after.children[name], now.children[name], seen) for name in lasting)


def _digest(before: _Node, after: _Node, known: dict[tuple[_Node, _Node], bytes]) -> bytes:
    """The digest of what two snapshots of an object have in common."""
    if before.label != after.label:
        return _CHANGING
    if (before, after) not in known:
        digest = hashlib.sha256(before.label)
        for name, child in before.children.items():
            if name in after.children:
                digest.update(name.encode(errors="surrogatepass") + b"\0" + _digest(child, after.children[name], known))
        known[before, after] = digest.digest()
    return known[before, after]
