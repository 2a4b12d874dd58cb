"""Equal rows in one call to a model, sent once.

PredDiff replaces one column at a time, so a column with few values makes the same few rows again and again.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from interplay.adapters.tabular.row_model import CallModel
from interplay.batch.inputs import Games
from interplay.core.subsets import Floats
from interplay.methods.base import Method
from interplay.methods.preddiff.method import PredDiff
from interplay.results.result import Result

_HALF_WORD_BITS = 32


def has_repeats(games: Games, method: Method[Result]) -> bool:
    """Whether to look for equal rows: draws from the background repeat, and a tree is slower than the search."""
    return isinstance(method, PredDiff) and games.prepared is not None and games.prepared.ensemble is not None


def without_repeats(call: CallModel) -> CallModel:
    """The same call, for a model that always gives equal rows the same outputs."""

    def call_distinct(model: Callable[[Floats], Floats], rows: Floats, batch_size: int) -> Floats:
        if len(rows) == 1:
            return call(model, rows, batch_size)
        # Bits tell apart what == cannot: the two zeros, and the kinds of missing value.
        bits = np.ascontiguousarray(rows).view(np.uint64)
        places, hashes = pd.factorize(_hashes(bits))
        if len(hashes) == len(rows):
            return call(model, rows, batch_size)
        examples = np.empty(len(hashes), np.intp)
        examples[places] = np.arange(len(rows))
        distinct = bits.take(examples, 0)
        if not np.array_equal(distinct.take(places, 0), bits):  # Different rows share a hash.
            return call(model, rows, batch_size)
        return call(model, distinct.view(np.float64), batch_size).take(places, 0)

    return call_distinct


def _hashes(bits: np.ndarray) -> np.ndarray:
    """A product carries bits only upward, and round numbers differ only in their top bits. So those are folded down."""
    return (bits ^ (bits >> _HALF_WORD_BITS)) @ _multipliers(bits.shape[1])


@cache
def _multipliers(n_columns: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1 << 64, size=n_columns, dtype=np.uint64) | 1
