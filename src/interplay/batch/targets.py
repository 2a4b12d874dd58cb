"""The targets of a run: which inputs each is explained for, and how a user may name one."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from interplay._utils.validation import unknown_name_error
from interplay.batch.selection import Selection
from interplay.batch.store import Description
from interplay.core.subsets import Integers


def split(slots: Sequence[Selection], description: Description) -> dict[Hashable, Selection]:
    """Each target's selection, under its label where the run knows that, and else under its name."""
    if description.get("targets"):
        labels = [tuple(label) if isinstance(label, list) else label for label in description["targets"]]
        return {labels[selection.slot]: selection for selection in slots}
    [selection] = slots
    numbers_by_name = {} if selection.has_answers else _numbers_by_name(selection)
    labels = description.get("labels", [])
    label_of: dict[str | None, Hashable] = {name: label for label in labels for name in _names(label)}
    names = sorted(
        numbers_by_name, key=lambda name: (labels.index(label_of[name]) if name in label_of else -1, str(name))
    )
    if len(names) <= 1:  # The inputs that failed stay with the only target.
        return {label_of.get(names[0], names[0]) if names else None: selection}
    return {label_of.get(name, name): selection.of(np.concatenate(numbers_by_name[name])) for name in names}


def _numbers_by_name(selection: Selection) -> dict[str | None, list[Integers]]:
    numbers: dict[str | None, list[Integers]] = defaultdict(list)
    for whole in selection.tables("results", ["input", "error", "target"]):
        table = whole.filter(whole["error"].is_null())
        names = table["target"].combine_chunks().dictionary_encode(null_encoding="encode")
        for code, name in enumerate(names.dictionary.to_pylist()):
            numbers[name].append(table["input"].to_numpy()[names.indices.to_numpy() == code])
    return numbers


def _names(label: object) -> tuple[str, ...]:
    """What results may call a label."""
    return (label,) if isinstance(label, str) else (f"class {label}", f"output {label}")


def _spellings(target: object) -> set[str]:
    if not isinstance(target, tuple):
        return {str(target), *_names(target)}
    return {" vs ".join([first, second]) for first in _spellings(target[0]) for second in _spellings(target[-1])}


def find(target: object, known: Sequence[Hashable]) -> Hashable:
    """The one of the `known` targets that a label, its text or its name stands for."""
    if not known:
        raise ValueError("This run has no targets to choose from: its model returns one number, or it is of answers.")
    wanted = tuple(target) if isinstance(target, list) else target
    for label in known:
        if isinstance(label, tuple) == isinstance(wanted, tuple) and label == wanted:
            return label
    for label in known:
        if _spellings(label) & _spellings(wanted):
            return label
    raise unknown_name_error("target", target, known)


def as_index(labels: Sequence[Hashable]) -> pd.Index:
    """Labels of any types, each as it is. A pair stays one label."""
    return pd.Index(list(labels), dtype=object, name="target", tupleize_cols=False)
