"""Leave-one-out and ContextCite's estimator (Cohen-Wang et al. 2024), on scores that were computed already."""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import Lasso
from sklearn.preprocessing import StandardScaler

_N_MASKS = 64
_PENALTY = 0.01


def leave_one_out(score: Callable[[np.ndarray], np.ndarray], n_players: int) -> np.ndarray:
    """What the score loses without each player."""
    scores = score(~np.eye(n_players + 1, n_players, dtype=bool))
    return scores[-1] - scores[:-1]


def context_cite_masks(n_players: int) -> np.ndarray:
    """The masks that context-cite 0.0.4 asks for."""
    return np.array([np.random.RandomState(seed).random(n_players) >= 0.5 for seed in range(_N_MASKS)])


def context_cite_scores(masks: np.ndarray, log_probabilities: np.ndarray, n_tokens: int) -> tuple[np.ndarray, float]:
    """Its lasso on the log-odds of a span."""
    log_odds = log_probabilities - np.log(-np.expm1(log_probabilities))
    return context_cite_lasso(masks, log_odds, n_tokens)


def context_cite_lasso(masks: np.ndarray, scores: np.ndarray, n_tokens: float) -> tuple[np.ndarray, float]:
    """The weights and the intercept of a lasso on standardised masks, fitted to the scores per token."""
    scaler = StandardScaler().fit(1.0 * masks)
    lasso = Lasso(_PENALTY).fit(scaler.transform(1.0 * masks), scores / n_tokens)
    weights = n_tokens * lasso.coef_ / scaler.scale_
    return weights, n_tokens * lasso.intercept_ - scaler.mean_ @ weights
