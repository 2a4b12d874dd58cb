"""Loading the short fit's compiled loops ahead of a fit, so that a limit on time can count that."""

from functools import cache

import numpy as np

from interplay.core.subsets import to_masks
from interplay.methods.concise.short.evidence import short_fit
from interplay.methods.sampling.sample import Sample, table_codes

_N_PLAYERS = 6


@cache
def warm_up() -> None:
    """Fit a small table whose interaction and curve take every loop. They are compiled if no cache has them."""
    masks = to_masks(table_codes(_N_PLAYERS), _N_PLAYERS)
    scores = np.tanh(masks.sum(1) / 2) + masks[:, :2].all(1)
    short_fit(Sample(masks, scores, is_table=True), np.arange(_N_PLAYERS), max_rows=2, has_sum=True)
