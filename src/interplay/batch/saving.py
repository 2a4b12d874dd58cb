"""Copying a run, or some of its inputs and targets, into a new folder."""

from collections.abc import Sequence

from interplay.batch.folder import FolderStore
from interplay.batch.selection import Block, Selection
from interplay.batch.store import Content
from interplay.batch.tables import Outcome


def save(selections: Sequence[Selection], folder: FolderStore) -> None:
    """`selections` are all the slots of one store."""
    first = selections[0]
    source = first.store
    if first.chosen is not None or len(selections) != source.n_slots:
        raise ValueError("Only a whole run can be saved. Save that, or write the frames of this part, such as totals.")
    with folder.locked():
        if folder.chunks():
            raise ValueError(f"{folder} holds a run already. Choose a new or empty folder.")
        description = source.description()
        # The copy of a folder of format 2 keeps that format, so that it can still go on.
        version = max(description["version"], 2)
        if description["version"] == 1:
            description = {name: description[name] for name in ("method", "count", "first", "chunk")}
        folder.describe(description | {"version": version, "related": source.related()})
        for block in first.blocks:
            folder.write(block.chunk, [[_content(each, block) for each in selections]], source.data(block.chunk))


def _content(selection: Selection, block: Block) -> Content:
    if selection.store.is_exact(block.chunk):
        return selection.matrices(block)
    return [Outcome(number, selection.outcome(number)) for number in block.numbers.tolist()]
