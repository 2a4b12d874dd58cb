"""A column's values as cohorts: categories as they are written, and numbers in bins."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from interplay._utils.validation import check_int
from interplay.adapters.tabular.display import format_level
from interplay.core.subsets import Integers

MISSING = "(missing)"
MAX_COHORTS = 1000
# Unless bins are asked for, numbers with up to this many values are categories. More are cut at the quartiles.
_MAX_UNBINNED = 10
_DEFAULT_BINS = 4


class Cohorts(NamedTuple):
    """The cohorts' names in their order, and each input's place among them."""

    names: list[object]
    of_input: Integers


def form_cohorts(values: pd.Series, bins: int | Sequence[float] | None) -> Cohorts:
    if pd.api.types.infer_dtype(values) != "string":  # Arrow's type for texts cannot hold all of Python's.
        values = values.infer_objects()
    is_ordered = values.dtype.kind in "iufmM"
    if bins is not None and not is_ordered:
        raise ValueError(f"bins= cuts numbers and times, and these cohorts are of the type {values.dtype}.")
    if isinstance(bins, Iterable) and not isinstance(bins, str):
        codes, names = _between(values, bins)
    else:
        codes, distinct = pd.factorize(values, sort=True)
        names = distinct.tolist() if len(distinct) <= MAX_COHORTS else list(range(MAX_COHORTS + 1))
        if is_ordered and len(distinct) and (bins is not None or len(distinct) > _MAX_UNBINNED):
            n_bins = check_int("bins", _DEFAULT_BINS if bins is None else bins, 1, MAX_COHORTS)
            codes, names = _by_quantiles(codes, distinct, n_bins)
    if len(names) > MAX_COHORTS:
        raise ValueError(f"There are more cohorts than the limit of {MAX_COHORTS:,}. Join the rare values first.")
    return Cohorts([*names, MISSING], np.where(codes < 0, len(names), codes))


def _between(values: pd.Series, edges: Sequence[float]) -> tuple[Integers, list[object]]:
    cuts = pd.Index(edges)
    if not len(cuts) or not cuts.is_monotonic_increasing or not cuts.is_unique:
        raise ValueError(f"bins must be a count, or rising values to cut at, not {edges!r}.")
    codes = np.full(len(values), -1)
    codes[values.notna()] = cuts.searchsorted(values.dropna(), side="right")
    texts = list(map(_text, cuts))
    inner = [f"{low} to under {high}" for low, high in pairwise(texts)]
    return codes, [f"under {texts[0]}", *inner, f"{texts[-1]} or more"]


def _by_quantiles(ranks: Integers, distinct: pd.Index, n_bins: int) -> tuple[Integers, list[object]]:
    """Equal values share a bin, so a value that most inputs have gets its own. A bin is named by its extremes."""
    shares = np.arange(1, n_bins) / n_bins
    quantiles = np.quantile(ranks[ranks >= 0], shares, method="inverted_cdf").astype(int)
    highest = len(distinct) - 1
    lasts = np.unique(np.append(quantiles.clip(max=max(highest - 1, 0)), highest))
    firsts = np.append(0, lasts[:-1] + 1)
    names: list[object] = [
        _text(distinct[first]) if first == last else f"{_text(distinct[first])} to {_text(distinct[last])}"
        for first, last in zip(firsts, lasts, strict=True)
    ]
    return np.where(ranks < 0, -1, np.searchsorted(lasts, ranks)), names


def _text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if float(value).is_integer() else f"{value:.6g}"
    return format_level(value)
