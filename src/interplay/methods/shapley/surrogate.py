"""A function with known indices, fitted to the odd or the even part of a game.

The scores of a mask and its complement give the game's odd part, (v(S) − v(N∖S))/2, and its even part, their mean.
Shapley values depend on the odd part alone, and the indices of pairs on the even part.

Under the right weights, the slopes of a linear regression are the Shapley values (Lundberg and Lee 2017, "A Unified
Approach to Interpreting Model Predictions"). To that regression interactions are noise. So it gets further features
that absorb them, and their indices are added to the slopes'. That leaves the estimate consistent, whatever they miss.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.shapley import features
from interplay.methods.shapley.indices import Index
from interplay.methods.shapley.regression import Regression, Rows, Uncertainty
from interplay.methods.shapley.search import ParitySearch

# The steps in which the slopes alone learn their priors.
_SLOPE_STEPS = 3
# This share of the largest importance is added to each, since a player with no slope may still interact.
_IMPORTANCE_FLOOR = 0.05
# At most this many players get a slope in context, and at most one for so many rows.
_MAX_CONTEXT_PLAYERS = 64
_ROWS_PER_CONTEXT_PLAYER = 4
# The odd parities number at most one for so many rows, this factor times the root of the rows, and this many.
_ROWS_PER_PARITY = 2.5
_PARITIES_PER_ROOT_ROW = 6.5
_MAX_PARITIES = 512
# The even parities may be this many times as many, since the pairs among them are asked for themselves.
_EVEN_PARITY_FACTOR = 1.5
# The search takes one round, and one more from each of these numbers of rows.
_ROWS_FOR_ROUNDS = (200, 400, 1500)
# From this many players a step is so dear that the slopes take two, and the search two rounds.
_MANY_PLAYERS = 1000
# A parity that the data decide less than this is dropped.
_MIN_FREEDOM = 0.1
# With less noise than this the fit is exact, and the search is over.
_EXACT_NOISE = 1e-14
_JITTER = 1e-9
# What the features miss makes an index vary by these multiples of the noise, shared out among the sets of a size.
_MISSED_OWN = 0.5
_MISSED_WIDER = 0.02


@dataclass(frozen=True)
class Surrogate:
    """A regression whose features are the slopes, a constant if it is even, the `smooth` ones and the `parities`.

    An odd slope's feature is the player's sign. An even one's is that times the mean sign, and so stands for the
    player's pairs with everyone.

    Attributes:
        parities: Their members, in shape (parities, players).
        importances: A rough size of each player's effect.
    """

    regression: Regression
    is_odd: bool
    smooth: list[features.Products]
    parities: Masks
    importances: Floats

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return self.regression.uncertainty()

    def index_map(self, index: Index, sets: Integers) -> Floats:
        """The index of each of the sets (sets, size) under each feature, in shape (sets, features)."""
        n = self.regression.n_slopes
        size = sets.shape[1]
        degrees = self.parities.sum(1)
        weights = index.parity_weights(size, int(degrees.max(initial=2)))
        maps = np.zeros((len(sets), len(self.regression.coefficients)))
        if self.is_odd:
            np.put_along_axis(maps, sets, weights[1], axis=1)
        elif size == 1:
            maps[:, :n] = weights[2] / n
            np.put_along_axis(maps, sets, weights[2] * (n - 1) / n, axis=1)
        else:
            np.put_along_axis(maps, sets, weights[2] / n, axis=1)
        of_smooth = [products.indices(index, sets, self.is_odd) for products in self.smooth]
        of_parities = self.parities.T[sets].all(1) * weights[degrees]
        first = n if self.is_odd else n + 1
        np.concatenate([*of_smooth, of_parities], axis=1, out=maps[:, first:])
        return maps

    def missed_variances(self, index: Index, sets: Integers) -> Floats:
        """The variance of each set's index under the parities that the fit lacks, which are its noise.

        Each is expected to be as large as its players are important. Only a single player's index is safe from them.
        """
        size = sets.shape[1]
        if size == 1:
            return np.zeros(len(sets))
        shares = self.importances / self.importances.sum()
        of_size = self.parities[self.parities.sum(1) == size]
        has_own_feature = of_size.T[sets].all(1).any(1)
        lacks_own = ~has_own_feature & (size % 2 == self.is_odd)
        weights = index.parity_weights(size, size + 1)
        expected = np.arange(1, size + 1).prod() * shares[sets].prod(1) * self.uncertainty.noise
        return expected * (weights[size + (size % 2 != self.is_odd)] ** 2) * (_MISSED_OWN * lacks_own + _MISSED_WIDER)


def fit_odd(rows: Rows, even_part: Floats) -> Surrogate:
    """Fit the odd part. The even part only hints at where to look."""
    regression = Regression(rows)
    regression.learn(_slope_steps(rows))
    slopes = regression.coefficients
    mean_squares = regression.mean_squares
    smooth = _add_smooth_features(regression, slopes, _importances(mean_squares), is_odd=True)
    hints = _even_residuals(rows, even_part, slopes)
    return _with_parities(regression, smooth, mean_squares, hints)


def fit_even(rows: Rows, odd: Surrogate) -> Surrogate:
    """Fit the even part, whose players are likely to be those who matter in the odd one."""
    n_rows, n = rows.masks.shape
    regression = Regression(rows._replace(slope_factors=2 * rows.masks.mean(1) - 1))
    regression.add(np.ones((1, n_rows)), np.ones(1), np.zeros(1, np.int64))
    regression.learn(_slope_steps(rows))
    mean_squares = odd.importances**2 + regression.mean_squares[:n]
    smooth = _add_smooth_features(regression, odd.regression.coefficients[:n], _importances(mean_squares), is_odd=False)
    return _with_parities(regression, smooth, mean_squares, None)


def _slope_steps(rows: Rows) -> int:
    return _SLOPE_STEPS if rows.masks.shape[1] < _MANY_PLAYERS else 2


def _importances(mean_squares: Floats) -> Floats:
    sizes = np.sqrt(mean_squares)
    return sizes + _IMPORTANCE_FLOOR * sizes.max()


def _add_smooth_features(
    regression: Regression, slopes: Floats, importances: Floats, is_odd: bool
) -> list[features.Products]:
    signs = 2 * regression.rows.masks.T.view(np.int8) - 1
    n_players = min(_MAX_CONTEXT_PLAYERS, signs.shape[1] // _ROWS_PER_CONTEXT_PLAYER)
    players = np.argsort(-importances)[:n_players]
    smooth = [features.slopes_in_context(signs, players, importances, is_odd), features.curve(signs, slopes, is_odd)]
    groups = np.repeat(np.arange(len(smooth)), [len(products.values) for products in smooth])
    values = np.concatenate([products.values for products in smooth])
    regression.add(values, np.full(len(groups), regression.noise), groups)
    return smooth


def _even_residuals(rows: Rows, even_part: Floats, slopes: Floats) -> Floats:
    """What a parabola in a mask's size and in its sum of slopes leaves of the even part, on the rows not held out."""
    seen = slice(len(even_part) - rows.n_held_out)
    mean_signs = 2 * rows.masks[seen].mean(1) - 1
    sums = 2 * features.weighted_sums(slopes, rows.masks[seen].T) - slopes.sum()
    columns = np.stack([np.ones(len(sums)), mean_signs**2, sums**2, sums * mean_signs])
    weighted = columns * rows.weights[seen]
    gram = weighted @ columns.T
    coefficients = np.linalg.solve(gram + _JITTER * gram.max() * np.eye(len(gram)), weighted @ even_part[seen])
    return even_part[seen] - coefficients @ columns


def _with_parities(
    regression: Regression, smooth: list[features.Products], mean_squares: Floats, even_residuals: Floats | None
) -> Surrogate:
    """Add parities in a few rounds, each of which looks at what the last one left, and finish the fit."""
    rows = regression.rows
    n_rows, n = rows.masks.shape
    is_odd = even_residuals is not None
    n_total = min(n_rows / _ROWS_PER_PARITY, _PARITIES_PER_ROOT_ROW * np.sqrt(n_rows), _MAX_PARITIES)
    n_total *= 1 if is_odd else _EVEN_PARITY_FACTOR
    n_rounds = 1 + sum(n_rows >= bound for bound in _ROWS_FOR_ROUNDS) if n < _MANY_PLAYERS else 2

    importances = _importances(mean_squares)
    search = ParitySearch(rows.masks, regression.root_weights[: n_rows - rows.n_held_out], importances, even_residuals)
    parities = np.zeros((0, n), bool)
    regression.learn()
    for round_number in range(1, n_rounds + 1):
        if regression.noise < _EXACT_NOISE or n < 2 + is_odd:
            break
        own = slice(len(regression.coefficients) - len(parities), None)
        is_kept = regression.freedom[own] > _MIN_FREEDOM
        squares = regression.coefficients[own][is_kept] ** 2
        regression.keep_last(is_kept)
        parities = parities[is_kept]
        importances = _importances(mean_squares + squares @ parities)
        n_wanted = int(n_total * round_number / n_rounds)
        found = search.find(n_wanted, parities[np.argsort(-squares)], importances, regression.weighted_residuals)
        regression.add(found.values, regression.noise * found.priors, np.arange(len(found.priors)))
        parities = np.concatenate([parities, found.members])
        regression.learn()
    regression.finish()
    return Surrogate(regression, is_odd, smooth, parities, importances)
