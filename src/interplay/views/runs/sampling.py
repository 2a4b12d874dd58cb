"""Which inputs the plots and the page of a large run show."""

from collections.abc import Sequence

import numpy as np

from interplay.core.subsets import Floats, Integers

_SEED = 0


def sample_inputs(n_inputs: int, most: int, preferred: Sequence[int] = ()) -> Integers:
    """Choose the positions of the inputs to show. Any start of the result is a sample too.

    Args:
        n_inputs: How many there are.
        most: How many to choose.
        preferred: Positions that come before the random ones. They take up half of a sample at most.
    """
    chosen = list(dict.fromkeys(preferred))[: most // 2]
    at_random = np.random.default_rng(_SEED).choice(n_inputs, min(n_inputs, most), replace=False)
    return np.array(list(dict.fromkeys([*chosen, *at_random]))[:most], int)


def extremes(figures: Floats) -> list[int]:
    """The inputs with the highest and the lowest value in each column of inputs × figures."""
    measured = (figure for figure in figures.T if not np.isnan(figure).all())
    return [int(find(figure)) for figure in measured for find in (np.nanargmax, np.nanargmin)]
