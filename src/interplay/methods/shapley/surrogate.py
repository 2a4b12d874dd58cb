"""A function with known indices, fitted to the odd or the even part of a game.

The scores of a mask and its complement give the game's odd part, (v(S) − v(N∖S))/2, and its even part, their mean.
Shapley values depend on the odd part alone, and the indices of pairs on the even part.

Under the right weights, the slopes of a linear regression are the Shapley values (Lundberg and Lee 2017, "A Unified
Approach to Interpreting Model Predictions"). To that regression interactions are noise. So it gets further features
that absorb them, and their indices are added to the slopes'. That leaves the estimate consistent, whatever they miss.
"""

from dataclasses import dataclass
from functools import cached_property
from math import comb, factorial

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.shapley import features
from interplay.methods.shapley.indices import Index
from interplay.methods.shapley.regression import Regression, Rows, Uncertainty
from interplay.methods.shapley.search import ParitySearch

# The steps in which the slopes alone learn their priors.
_SLOPE_STEPS = 2
_WIDE_SLOPE_STEPS = 3
# This share of the largest importance is added to each, since a player with no slope may still interact.
_IMPORTANCE_FLOOR = 0.05
# At most this many players get a slope in context, and at most one for so many rows.
_MAX_CONTEXT_PLAYERS = 64
_ROWS_PER_CONTEXT_PLAYER = 4
# The parities number at most one for so many rows, this factor times the root of the rows, and this many.
_ROWS_PER_PARITY = 2.5
_PARITIES_PER_ROOT_ROW = 6.0
_MAX_PARITIES = 512
# The even parities may be more, since the pairs among them are asked for themselves.
_ROWS_PER_EVEN_PARITY = 1.4
# Beside the pairs' own fit, the odd part gets this share of its usual parities.
_ODD_EFFORT_BESIDE_PAIRS = 0.5
# The search takes one round, and one more from each of these numbers of parities.
_PARITIES_FOR_ROUNDS = (75, 125, 400)
# From this many players a step is so dear that the slopes take one, and the search one round.
_MANY_PLAYERS = 1000
# A parity that the data decide less than this is dropped.
_MIN_FREEDOM = 0.1
# A parity's prior variance is at least this many times its expected share of the noise, and the constant's this.
_FLOOR_FACTOR = 2.0
_CONSTANT_FLOOR = 10.0
_JITTER = 1e-9
# In what a fit misses, this share of the importance is even among the players.
_EVEN_SHARE = 0.2
# This share of the noise is put down to wider parities that a triple's own does not stand in for.
_WIDER_SHARE = 0.25
_MIN_SHOWN_SHARE = 0.25

Smooth = features.Products | features.BySize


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
    smooth: list[Smooth]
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

        Each is expected to be as large as its players are important. The slopes stand in for them in a player's total.
        """
        size = sets.shape[1]
        shares = (1 - _EVEN_SHARE) * self.importances / self.importances.sum() + _EVEN_SHARE / len(self.importances)
        expected = factorial(size) * shares[sets].prod(1)
        degree = 3 if self.is_odd else 2
        weight = index.parity_weights(size, degree)[degree]
        if size == 1:
            weight = weight - index.totals.parity_weights(1, degree)[degree] if self.is_odd else 0.0
        missed = np.full(len(sets), weight**2)
        if size == degree:
            digits = len(shares) ** np.arange(size)
            fitted = np.nonzero(self.parities[self.parities.sum(1) == size])[1].reshape(-1, size)
            missed[np.isin(sets @ digits, fitted @ digits)] = 0
        if size == 3:
            missed += _WIDER_SHARE * weight**2
        # Near the ends the slopes can imitate a parity, so the residuals show only a share of it.
        mean_signs = 2 * self.regression.rows.masks.mean(1) - 1
        noise = self.uncertainty.noise / max(np.mean((1 - mean_signs**2) ** 2), _MIN_SHOWN_SHARE)
        return noise * expected * missed + self._end_variance(index, size) * expected / expected.mean()

    def _end_variance(self, index: Index, size: int) -> float:
        """The variance of an index under the residuals at the ends, where "k-SII" gives single masks much weight."""
        rows = self.regression.rows
        n = rows.masks.shape[1]
        gains = index.end_gains(size, n, self.is_odd)
        if not gains:
            return 0.0
        n_kept = rows.masks.sum(1)
        pair_sizes = np.minimum(n_kept, n - n_kept)
        variance = 0.0
        for pair_size, gain in gains.items():
            squares = self.regression.residuals[pair_sizes == pair_size] ** 2
            seen_share = min(len(squares) / comb(n, pair_size), 1)
            seen = seen_share * squares.mean() if len(squares) else 0.0
            variance += gain * (seen + (1 - seen_share) * self.uncertainty.noise)
        return variance


def fit_odd(rows: Rows, index: Index, even_part: Floats) -> Surrogate:
    """Fit the odd part. The even part only hints at where to look."""
    n = rows.masks.shape[1]
    regression = Regression(rows)
    smooth = _add_size_features(regression, index, is_odd=True)
    regression.learn(_slope_steps(regression))
    slopes = regression.coefficients[:n]
    mean_squares = regression.mean_squares[:n]
    smooth += _add_products(regression, slopes, _importances(mean_squares), is_odd=True)
    effort = _ODD_EFFORT_BESIDE_PAIRS if index.order == 2 else 1.0
    return _with_parities(regression, smooth, mean_squares, _even_residuals(rows, even_part, slopes), effort)


def fit_even(rows: Rows, index: Index, odd: Surrogate) -> Surrogate:
    """Fit the even part, whose players are likely to be those who matter in the odd one."""
    n_rows, n = rows.masks.shape
    regression = Regression(rows._replace(slope_factors=2 * rows.masks.mean(1) - 1))
    regression.add(np.ones((1, n_rows)), np.zeros(1), np.zeros(1, np.int64), floors=np.full(1, _CONSTANT_FLOOR))
    smooth = _add_size_features(regression, index, is_odd=False)
    regression.learn(_slope_steps(regression))
    mean_squares = odd.importances**2 + regression.mean_squares[:n]
    smooth += _add_products(regression, odd.regression.coefficients[:n], _importances(mean_squares), is_odd=False)
    return _with_parities(regression, smooth, mean_squares, None, effort=1.0)


def _add_size_features(regression: Regression, index: Index, is_odd: bool) -> list[Smooth]:
    if not features.BySize.suits(index):
        return []
    by_size = features.by_size(regression.rows.masks, is_odd)
    count = len(by_size.values)
    regression.add(by_size.values, np.ones(count), np.arange(count), np.zeros(count))
    return [by_size]


def _slope_steps(regression: Regression) -> int:
    if regression.is_wide:
        return _WIDE_SLOPE_STEPS
    return _SLOPE_STEPS if regression.n_slopes < _MANY_PLAYERS else 1


def _importances(mean_squares: Floats) -> Floats:
    sizes = np.sqrt(mean_squares)
    return sizes + _IMPORTANCE_FLOOR * sizes.max()


def _expected_shares(members: Masks, importances: Floats) -> Floats:
    """For each set, the chance of drawing just its players, if each is drawn as often as it is important."""
    log_factorials = np.log(np.arange(1, members.shape[1] + 1)).cumsum()
    return np.exp(members @ np.log(importances / importances.sum()) + log_factorials[members.sum(1) - 1])


def _add_products(regression: Regression, slopes: Floats, importances: Floats, is_odd: bool) -> list[Smooth]:
    signs = np.where(regression.rows.masks, np.int8(1), np.int8(-1)).T
    n_players = min(_MAX_CONTEXT_PLAYERS, signs.shape[1] // _ROWS_PER_CONTEXT_PLAYER)
    players = np.argsort(-importances)[:n_players]
    smooth: list[Smooth] = [
        features.slopes_in_context(signs, players, importances, is_odd),
        features.curve(signs, slopes, is_odd),
    ]
    groups = np.repeat(np.arange(len(smooth)), [len(products.values) for products in smooth])
    values = np.concatenate([products.values for products in smooth])
    regression.add(values, np.ones(len(groups)), groups, np.zeros(len(groups)))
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
    regression: Regression,
    smooth: list[Smooth],
    mean_squares: Floats,
    even_residuals: Floats | None,
    effort: float,
) -> Surrogate:
    """Add parities in a few rounds, each of which looks at what the last one left, and finish the fit."""
    rows = regression.rows
    n_rows, n = rows.masks.shape
    is_odd = even_residuals is not None
    n_total = min(
        n_rows / (_ROWS_PER_PARITY if is_odd else _ROWS_PER_EVEN_PARITY),
        effort * _PARITIES_PER_ROOT_ROW * np.sqrt(n_rows),
        _MAX_PARITIES,
    )
    n_rounds = 1 + sum(n_total >= bound for bound in _PARITIES_FOR_ROUNDS) if n < _MANY_PLAYERS else 1

    importances = _importances(mean_squares)
    search = ParitySearch(rows.masks, regression.root_weights[: n_rows - rows.n_held_out], importances, even_residuals)
    parities = np.zeros((0, n), bool)
    regression.learn()
    for round_number in range(1, n_rounds + 1):
        if regression.is_exact or n < 2 + is_odd:
            break
        own = slice(len(regression.coefficients) - len(parities), None)
        is_kept = regression.freedom[own] > _MIN_FREEDOM
        squares = regression.coefficients[own][is_kept] ** 2
        regression.keep_last(is_kept)
        parities = parities[is_kept]
        importances = _importances(mean_squares + squares @ parities)
        n_wanted = int(n_total * round_number / n_rounds)
        found = search.find(n_wanted, parities[np.argsort(-squares)], importances, regression.weighted_residuals)
        floors = _FLOOR_FACTOR * _expected_shares(found.members, importances)
        regression.add(found.values, found.priors, np.arange(len(floors)), floors)
        parities = np.concatenate([parities, found.members])
        regression.learn()
    regression.finish()
    return Surrogate(regression, is_odd, smooth, parities, importances)
