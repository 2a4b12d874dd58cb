"""Choosing a few rows that stand for many, so that their mean is close to that of all.

Herding (Welling 2009) matches each column's distribution closely, but does not look at how columns combine. Among few
or discrete columns it falls into a cycle: of two flags it may take only the rows that have exactly one. So its sample
is checked on pairs of columns. If it fails, a random sample is balanced by exchanging rows for ones much like them.
"""

import numpy as np

from interplay.core.subsets import Integers

# A herded sample fails if its mean squared error on pairs is over this multiple of a random sample's.
_MAX_PAIR_ERROR = 1.25
# The check reads at most this many features.
_MAX_CHECKED_FEATURES = 64
# A product of features is constant if its variance is below this share of its mean square.
_MIN_VARIANCE_SHARE = 1e-3
# How often each row is exchanged.
_N_SWEEPS = 2


def balanced_sample(features: np.ndarray, column_of_feature: Integers, n_chosen: int) -> list[int]:
    """Choose rows whose features have a mean close to 0, and whose columns combine as those of all rows do.

    Args:
        features: Shape (rows, features), for rows in random order. Each has the mean 0 over the rows to stand for.
        column_of_feature: The column that each feature is computed from.
        n_chosen: How many rows to choose.
    """
    herded = _herd(features, n_chosen)
    if _pair_error(features, column_of_feature, herded) <= _MAX_PAIR_ERROR:
        return herded
    return _exchange(features, n_chosen)


def _herd(features: np.ndarray, n_chosen: int) -> list[int]:
    """Choose rows one at a time, each the one that best cancels the sum of those before it."""
    # Each row's inner product with the sum of the chosen rows.
    alignment = np.zeros(len(features), np.float32)
    chosen = []
    for _ in range(n_chosen):
        best = int(alignment.argmin())
        chosen.append(best)
        alignment += features @ features[best]
        alignment[best] = np.inf  # so that no row is chosen twice
    return chosen


def _pair_error(features: np.ndarray, column_of_feature: Integers, chosen: list[int]) -> float:
    """The squared error of the chosen rows on products of two columns' features. Independent draws give about 1."""
    checked = np.random.default_rng(0).permutation(features.shape[1])[:_MAX_CHECKED_FEATURES]
    features = features[:, checked]
    columns = column_of_feature[checked]
    squares = features**2
    means = features.T @ features / len(features)
    mean_squares = squares.T @ squares / len(features)
    variances = mean_squares - means**2
    counts = (columns[:, None] != columns) & (variances > _MIN_VARIANCE_SHARE * mean_squares)
    if not counts.any():
        return 0.0
    sample = features[chosen]
    errors = sample.T @ sample / len(chosen) - means
    return len(chosen) * float(np.mean(errors[counts] ** 2 / variances[counts]))


def _exchange(features: np.ndarray, n_chosen: int) -> list[int]:
    """Take the first rows, and exchange each in turn for one like it that brings their sum closer to 0.

    An exchange aims to cancel a share of the sum, which grows to 1. Cancelling all of it at once would take a run of
    rows that are extreme in the same way, and so tie their columns together.
    """
    chosen = list(range(n_chosen))
    total = features[:n_chosen].sum(0)
    half_squared_norms = (features**2).sum(1) / 2
    is_taken = np.arange(len(features)) < n_chosen
    n_steps = _N_SWEEPS * n_chosen
    for step in range(n_steps):
        place = step % n_chosen
        leaving = chosen[place]
        is_taken[leaving] = False
        wanted = features[leaving] - (step + 1) / n_steps * total
        # Half of each row's squared distance from the wanted one, up to a constant.
        distances = half_squared_norms - features @ wanted
        entering = int(np.where(is_taken, np.inf, distances).argmin())
        chosen[place] = entering
        is_taken[entering] = True
        total += features[entering] - features[leaving]
    return chosen
