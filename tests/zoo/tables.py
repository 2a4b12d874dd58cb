"""Data for the zoo of table models, and masked scores worked out by hand."""

import numpy as np
import pandas as pd

import interplay as ip
from interplay.core.subsets import all_masks

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 3))
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
NOISY = X + rng.normal(0, 0.7, X.shape)
REAL = NOISY @ [1, -0.5, 0.25]
COUNTS = rng.poisson(np.exp(REAL / 2))
POSITIVE = np.exp(REAL / 2)
TWO = (REAL > 0).astype(int)
THREE = NOISY.argmax(1)
NAMED = np.array(["z", "a", "m"])[THREE]  # not in sorted order
LABELS = (NOISY > 0).astype(int)
MIXED = FRAME[["a", "b"]].assign(kind=np.array(["p", "q", "r"])[np.digitize(X[:, 2], [-0.5, 0.5])])
N_BACKGROUND = 8


def masked_by_hand(score, rows, mask):
    """The mean score of the background, which is the first rows, with the kept columns of the last row."""
    if isinstance(rows, pd.DataFrame):
        masked = rows[:N_BACKGROUND].copy()
        for column in np.flatnonzero(mask):
            masked.iloc[:, column] = rows.iloc[-1, column]
    else:
        masked = rows[:N_BACKGROUND] * 1
        masked[:, mask.tolist()] = rows[-1, mask.tolist()]
    return np.asarray(score(masked), float).mean()


def assert_conforms(model, by_hand, rows=X, scale=None, atol=1e-5, **options):
    """Every masked score of the game is that of `by_hand`, a function that calls the model by hand."""
    game = ip.tabular(model, rows[-1:], rows[:N_BACKGROUND], **options)
    masks = all_masks(rows.shape[1])
    np.testing.assert_allclose(game(masks), [masked_by_hand(by_hand, rows, mask) for mask in masks], 0, atol)
    assert scale in (None, game.facts.score)
    return game


def centred(scores):
    scores = np.asarray(scores)
    return scores - scores.mean(1, keepdims=True)
