"""Whether a model is a plain sum of its players, perhaps behind a sigmoid or an exponential.

Such a model has no interaction. But its mean over many background rows is no curve of one sum, since each row shifts
the sum by another amount, and a fit would explain the difference by terms. Sample by sample there is no doubt.
"""

from typing import Literal

import numpy as np

from interplay.core.game import Game
from interplay.core.subsets import Floats, Members
from interplay.methods.context import RunContext

Link = Literal["identity", "logit", "log"]

# Each trial takes four rows. A few rule out nearly any other model, and only a model that passes pays for the rest.
_FIRST_TRIALS = 8
_N_TRIALS = 192
MAX_ROWS = 4 * _N_TRIALS
# This many trials can be aimed at an interaction: one for each of the default's samples.
_N_AIMED_TRIALS = 100
# A model's outputs may be wrong by this share of their size: a few roundings in single precision.
_ROUNDING = 2e-6
# A trial counts only if rounding could hide no more than this on a link's scale, and this many must count.
_MAX_TOLERANCE = 0.02
_MIN_INFORMATIVE_TRIALS = 24


def additive_link(
    game: Game, context: RunContext, rng: np.random.Generator, suspect: tuple[bool, Members] | None = None
) -> Link | None:
    """The link on whose scale f(C ∪ A ∪ B) − f(C ∪ A) − f(C ∪ B) + f(C) is 0 in all trials, if there is one.

    Args:
        game: Its samples are scored one by one.
        context: Counts the calls.
        rng: Draws the trials.
        suspect: An interaction that a fit has found: whether it is an OR, and its players. Random trials may miss
            one that acts under few samples, so the last trials are aimed at it.
    """
    n_players = len(game.players)
    # Each player is in C, in A, in B or in none, by shares that are drawn anew for each trial.
    bounds = np.sort(rng.random((_N_TRIALS, 3)), axis=1)
    places = rng.random((_N_TRIALS, n_players))
    samples = rng.integers(game.n_samples, size=_N_TRIALS)
    if suspect is not None:
        is_or, members = suspect
        aimed = np.arange(_N_TRIALS)[-_N_AIMED_TRIALS:]
        shuffled = rng.permuted(np.tile(members, (len(aimed), 1)), axis=1)
        # One of its players is in A and one in B. The others are in C for an AND, and in none for an OR.
        places[aimed[:, None], shuffled] = 1 if is_or else -1
        places[aimed[:, None], shuffled[:, :2]] = bounds[aimed, :2]
        samples[aimed] = aimed % game.n_samples
    in_c, in_c_or_a, in_any = (places < bound[:, None] for bound in bounds.T)
    masks = np.stack([in_any, in_c_or_a, in_c | (in_any & ~in_c_or_a), in_c], axis=1)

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
    # An exponential is never 0, but a sigmoid soon rounds to 0 or 1.
    is_in_range = scores.min() > 0 if link == "log" else 0 <= scores.min() <= scores.max() <= 1
    if not is_in_range:
        return False
    lows, highs = _bounds_on_scale(scores, link)
    least_gaps = lows[:, 0] - highs[:, 1] - highs[:, 2] + lows[:, 3]
    most_gaps = highs[:, 0] - lows[:, 1] - lows[:, 2] + highs[:, 3]
    if (least_gaps > 0).any() or (most_gaps < 0).any():
        return False
    is_informative = (most_gaps - least_gaps) / 2 < _MAX_TOLERANCE
    # Where A or B changes nothing, any link adds up. A rule with two outcomes has no other informative trials.
    both_matter = ((lows[:, 1:3] > highs[:, 3:]) | (highs[:, 1:3] < lows[:, 3:])).all(1)
    return not n_required or bool(is_informative.sum() >= n_required and (is_informative & both_matter).any())


def _bounds_on_scale(scores: Floats, link: Link) -> tuple[Floats, Floats]:
    """The least and the most that each score can be on the link's scale, given its rounding."""
    if link == "log":
        lows, highs = np.log(scores) - _ROUNDING, np.log(scores) + _ROUNDING
    else:
        probabilities = np.clip([scores - _ROUNDING, scores + _ROUNDING], 0, 1)
        with np.errstate(divide="ignore"):
            lows, highs = np.log(probabilities) - np.log1p(-probabilities)
    return lows - _ROUNDING * np.abs(lows), highs + _ROUNDING * np.abs(highs)
