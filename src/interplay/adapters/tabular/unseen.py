"""Notes on a row's categories that the background never has. A model may take a misspelt one in silence."""

import numpy as np
import pandas as pd

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.labels import name_key
from interplay.core.subsets import Floats, Masks

# A similar spelling is looked for among at most this many categories.
_MAX_SEARCHED = 100


def have_any(background: Background, rows: Floats) -> Masks:
    """Which encoded rows may have notes."""
    found = np.zeros(len(rows), bool)
    for column, codes in background.seen_categories.items():
        found |= ~np.isin(rows[:, column], list(codes))
    return found


def notes(background: Background, row: Floats) -> tuple[str, ...]:
    """A sentence for each such category of an encoded row."""
    sentences = []
    for column, codes in background.seen_categories.items():
        if row[column] in codes:
            continue
        levels = background.columns.levels[column]
        assert levels is not None
        value = levels[int(row[column])]
        if pd.isna(value) is True:
            continue
        sentence = f"The background never has {str(value)!r:.60} in {background.columns.names[column]!r}"
        seen = levels[sorted(map(int, codes))] if len(codes) <= _MAX_SEARCHED else ()
        similar = [str(other) for other in seen if name_key(other) == name_key(value)]
        sentences.append(f"{sentence}, but has {similar[0]!r:.60}." if similar else f"{sentence}.")
    return tuple(sentences)
