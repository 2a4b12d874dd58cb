"""A file's spellings of the categories that a model knows."""

import sys
from collections import Counter
from collections.abc import Hashable

import numpy as np
import pandas as pd

from interplay._utils.validation import format_names
from interplay.adapters.tabular.columns import name_key
from interplay.cli.readers.cells import MISSING
from interplay.cli.readers.tables import FileOptions

_SAMPLED_ROWS = 1000


def holds_categories(cells: pd.Series, categories: list[Hashable]) -> bool:
    """Whether the cells are the model's text categories.

    Numbers are not if the categories are all words: a step of the model turns them into those, as binning does.
    """
    words = [category for category in categories if isinstance(category, str)]
    if not words:
        return not categories
    has_codes = pd.to_numeric(pd.Series(words), errors="coerce").notna().any()
    sample = cells.head(_SAMPLED_ROWS).astype(str)
    is_mostly_numbers = pd.to_numeric(sample, errors="coerce").notna().mean() > 1 / 2
    return has_codes or len(words) < pd.notna(categories).sum() or not is_mostly_numbers


def match_categories(cells: pd.Series, categories: list[Hashable], options: FileOptions, is_typed: bool) -> pd.Series:
    """Spell each cell as the model spells that category, and print a note on those that it has not seen.

    An encoder would take ' private' for an unseen category, not for 'Private', and mostly say nothing.
    """
    codes, distinct = pd.factorize(cells)
    known = {category for category in categories if not pd.isna(category)}
    by_key = _unambiguous({category: name_key(category) for category in known})
    # A spreadsheet turns the code 01 into the number 1.
    by_number = _unambiguous({category: pd.to_numeric(str(category), errors="coerce") for category in known})
    missing_keys = set(map(name_key, options.missing if is_typed else (*MISSING, "?", *options.missing)))
    missing = None if None in categories else np.nan  # Encoders tell the two apart.

    def match(cell: Hashable) -> Hashable:
        if not categories:
            return missing if cell in options.missing else str(cell)
        if cell in known:
            return cell
        if name_key(cell) in by_key:
            return by_key[name_key(cell)]
        return missing if name_key(cell) in missing_keys else by_number.get(cell, str(cell))

    matched = [match(cell) for cell in distinct.tolist()]
    unseen = [value for value in matched if categories and not pd.isna(value) and value not in known]
    if unseen:
        print(f"Note: the model has not seen {format_names(unseen, 3)} in column {cells.name!r}.", file=sys.stderr)
    # A cell without a value has the code −1.
    return pd.Series(np.array([*matched, missing], object)[codes], cells.index, object)


def _unambiguous(keys: dict[Hashable, Hashable]) -> dict[Hashable, Hashable]:
    """The category of each key that only one category has."""
    counts = Counter(keys.values())
    return {key: category for category, key in keys.items() if counts[key] == 1}
