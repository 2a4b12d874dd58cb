"""Finding the few parities that explain most of what a fit still misses.

There are too many to try all. But interactions come in families: a model that has one of three players mostly has
others that share two of them. So the candidates are the neighbours of the parities found so far. They are ranked by
their posterior odds: their correlation with the residuals, and how much their players matter.
"""

from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks

# Only this many players, the most important, take part, and at most this many rows.
_MAX_PLAYERS = 256
_MAX_ROWS = 8192
# For each parity wanted, so many pairs seed the odd ones, and so many of those found have their neighbours tried.
_SEEDS_PER_PARITY = 0.5
_MIN_SEEDS = 30
_RELATIVES_PER_PARITY = 0.25
# A parity is extended by each of this many most important players that it lacks, and then by any one more.
_N_EXTENSIONS = 2
# The prior log-odds of a parity gain this for each player, beside the log of that player's share.
_LOG_ODDS_PER_PLAYER = 0.7
# How far the evidence for a candidate's pairs in the even part counts in those odds.
_HINT_WEIGHT = 1.5
# A new parity's prior variance is what its squared z-score has over the first number, and at least the second.
_CHANCE_SQUARE = 12.0
_MIN_PRIOR = 0.3
# A candidate can be reached from several parents, so this many are ranked for each that is wanted.
_ROUTES_PER_PARITY = 6
# A set is known by the sum of its players' numbers, which floats hold exactly.
_HASHES = np.random.default_rng(0).integers(2**44, size=_MAX_PLAYERS).astype(float)
# These keep a divisor from being 0.
_TINY = 1e-30
_MIN_LENGTH = 1e-3


class Found(NamedTuple):
    """Parities: their members (parities, players), their values (parities, masks), and priors in units of noise."""

    members: Masks
    values: Floats
    priors: Floats


class ParitySearch:
    """Looks for odd parities if it is given `even_residuals`, and else for even ones.

    Args:
        masks: One of each pair.
        root_weights: The square roots of the weights of the first masks. The search does not see the others.
        importances: A rough size of each player's effect.
        even_residuals: What a smooth fit misses of the game's even part, on those first masks.
    """

    def __init__(self, masks: Masks, root_weights: Floats, importances: Floats, even_residuals: Floats | None) -> None:
        self._n_players = masks.shape[1]
        self._players = np.argsort(-importances)[:_MAX_PLAYERS]
        self._is_removed = (~masks[:, self._players]).T.astype(np.float32)
        self._seen = slice(0, len(root_weights), -(-len(root_weights) // _MAX_ROWS))
        # Near the ends all parities are alike. They differ in what is left once the mean for a mask's size is out.
        self._mean_signs = 2 * masks[self._seen].mean(1, dtype=np.float32) - 1
        signs = 1 - 2 * self._is_removed[:, self._seen]
        self._centred = (signs - self._mean_signs) * root_weights[self._seen].astype(np.float32)
        self._centred_squares = self._centred**2
        self._pair_squares = None if even_residuals is None else self._z_squares_of_pairs(even_residuals)

    def _z_squares_of_pairs(self, even_residuals: Floats) -> Floats:
        """An AND or an OR of three players also shows in the even part, as its three pairs."""
        residuals = even_residuals[self._seen].astype(np.float32)
        products = (self._centred * residuals) @ self._centred.T
        variances = (self._centred_squares * residuals**2) @ self._centred_squares.T
        squares = products**2 / (variances + _TINY)
        np.fill_diagonal(squares, 0)
        return squares

    def find(self, n_total: int, known: Masks, importances: Floats, weighted_residuals: Floats) -> Found:
        """More parities, up to `n_total` with the `known` ones, which come largest first."""
        known = known[:, self._players]
        log_odds = np.log(importances[self._players] / importances.sum()).astype(np.float32) + _LOG_ODDS_PER_PLAYER
        parents = self._parents(n_total, known, log_odds)
        sizes = parents.sum(1)
        powers = np.cumprod(np.broadcast_to(self._mean_signs, (int(sizes.max()), len(self._mean_signs))), axis=0)
        centred_parents = self._values(parents, self._seen) - powers[sizes.astype(int) - 1]
        residuals = weighted_residuals[self._seen].astype(np.float32)
        residuals /= np.sqrt(np.mean(residuals**2) + _TINY)
        correlations = centred_parents @ (self._centred * residuals).T
        lengths = np.square(centred_parents, out=centred_parents) @ self._centred_squares.T + _MIN_LENGTH
        z_squares = correlations**2 / lengths

        prior = (parents @ log_odds)[:, None] + log_odds
        if self._pair_squares is not None:
            with_player = parents @ np.log1p(np.maximum(self._pair_squares - 1, 0))
            hint_sums = (with_player * parents).sum(1, keepdims=True) / 2 + with_player
            prior += _HINT_WEIGHT * hint_sums / (sizes * (sizes + 1) / 2)[:, None]
        ranks = np.where(parents > 0, np.inf, -z_squares / 2 - prior).ravel()
        parent_of, player_of = self._best_new(ranks, n_total, parents, known)

        chosen = parents[parent_of]
        chosen[np.arange(len(chosen)), player_of] = 1
        members = np.zeros((len(chosen), self._n_players), bool)
        members[:, self._players] = chosen
        priors = (
            np.maximum(z_squares[parent_of, player_of] - _CHANCE_SQUARE, _MIN_PRIOR) / lengths[parent_of, player_of]
        )
        return Found(members, self._values(chosen, slice(None)), priors.astype(float))

    def _parents(self, n_total: int, known: Masks, log_odds: Floats) -> np.ndarray:
        """The sets that are one player short of a candidate, as rows of 0 and 1."""
        singles = np.eye(len(log_odds), dtype=np.float32)
        seeds = singles
        if self._pair_squares is not None:
            odds = np.log1p(self._pair_squares) + log_odds[:, None] + log_odds
            odds[np.tri(len(odds), dtype=bool)] = -np.inf
            n_seeds = min(max(int(_SEEDS_PER_PARITY * n_total), _MIN_SEEDS), len(odds) * (len(odds) - 1) // 2)
            first, second = np.divmod(_smallest(-odds.ravel(), n_seeds), len(odds))
            seeds = singles[first] + singles[second]
        relatives = known[: int(_RELATIVES_PER_PARITY * n_total)]
        # The players are in order of importance.
        is_extension = ~relatives & ((~relatives).cumsum(1) <= _N_EXTENSIONS)
        relative_of, player_of = np.nonzero(relatives | is_extension)
        parents = np.concatenate([seeds, np.abs(relatives[relative_of] - singles[player_of])])
        return parents[np.unique(_hashes(parents), return_index=True)[1]]

    def _best_new(self, ranks: Floats, n_total: int, parents: np.ndarray, known: Masks) -> tuple[Integers, Integers]:
        """The parents and the added players of the best candidates that are not known, each once."""
        best = _smallest(ranks, _ROUTES_PER_PARITY * n_total)
        parent_of, player_of = np.divmod(best[ranks[best] < np.inf], parents.shape[1])
        hashes = _hashes(parents)[parent_of] + _HASHES[player_of]
        first_seen = np.sort(np.unique(np.concatenate([_hashes(known), hashes]), return_index=True)[1])
        new = first_seen[len(known) : n_total] - len(known)
        return parent_of[new], player_of[new]

    def _values(self, members: np.ndarray, rows: slice) -> np.ndarray:
        n_removed = (members @ self._is_removed[:, rows]).astype(np.int8)
        return 1 - 2 * (n_removed & 1)


def _hashes(members: np.ndarray) -> Floats:
    return members @ _HASHES[: members.shape[1]]


def _smallest(values: Floats, count: int) -> Integers:
    """The positions of the smallest values, in order."""
    chosen = np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
    return chosen[np.argsort(values[chosen])]
