"""Whether a model is a plain sum of its players, perhaps behind a sigmoid or an exponential.

Such a model has no interaction. But its mean over many background rows is no curve of one sum, since each row shifts
the sum by another amount, and a fit would explain the difference by terms. Sample by sample there is no doubt.
"""

from typing import Literal

import numpy as np

from interplay.core.game import Game
from interplay.core.subsets import Floats
from interplay.methods.context import RunContext

Link = Literal["identity", "logit", "log"]

# Each trial takes four rows. A few rule out nearly any other model, and only a model that passes pays for the rest.
_FIRST_TRIALS = 8
_N_TRIALS = 192
MAX_ROWS = 4 * _N_TRIALS
# A model's outputs may be wrong by this share of their size: a few roundings in single precision.
_ROUNDING = 2e-6
# A trial counts only if rounding could hide no more than this on a link's scale, and this many must count.
_MAX_TOLERANCE = 0.02
_MIN_INFORMATIVE_TRIALS = 24


def additive_link(game: Game, context: RunContext, rng: np.random.Generator) -> Link | None:
    """The link on whose scale f(C ∪ A ∪ B) − f(C ∪ A) − f(C ∪ B) + f(C) is 0 in all random trials, if there is one."""
    n_players = len(game.players)
    # Each player is in C, in A, in B or in none, by shares that are drawn anew for each trial.
    bounds = np.sort(rng.random((_N_TRIALS, 3)), axis=1)
    places = rng.random((_N_TRIALS, n_players))
    in_c, in_c_or_a, in_any = (places < bound[:, None] for bound in bounds.T)
    masks = np.stack([in_any, in_c_or_a, in_c | (in_any & ~in_c_or_a), in_c], axis=1)
    samples = rng.integers(game.n_samples, size=_N_TRIALS)

    scores = np.zeros((0, 4))
    links: list[Link] = ["identity", "logit", "log"]
    for trials in slice(_FIRST_TRIALS), slice(_FIRST_TRIALS, None):
        chosen = masks[trials].reshape(-1, n_players)
        new = context.sample_scores(game, chosen, np.arange(len(chosen)), samples[trials].repeat(4), count_masks=False)
        scores = np.vstack([scores, new.reshape(-1, 4)])
        n_required = _MIN_INFORMATIVE_TRIALS if len(scores) == _N_TRIALS else 0
        links = [link for link in links if _adds_up(scores, link, n_required)]
        if not links:
            return None
    return links[0]


def _adds_up(scores: Floats, link: Link, n_required: int) -> bool:
    if link == "identity":
        return bool(np.abs(scores @ [1, -1, -1, 1]).max() <= 4 * _ROUNDING * np.abs(scores).max())
    if scores.min() < 0 or (link == "logit" and scores.max() > 1):
        return False
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if link == "log":
            values = np.log(scores)
            errors = 1 + np.abs(values)
        else:
            values = np.log(scores) - np.log1p(-scores)
            errors = np.abs(values) + 1 / (scores * (1 - scores))
        tolerances = _ROUNDING * errors.sum(1)
    is_informative = tolerances < _MAX_TOLERANCE
    gaps = np.abs(values[is_informative] @ [1, -1, -1, 1])
    return bool(is_informative.sum() >= n_required and (gaps <= tolerances[is_informative]).all())
