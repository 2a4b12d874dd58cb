"""The scores that a short fit follows, and how much each counts."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.concise.short.faint import Split, split_players
from interplay.methods.concise.short.prior import prior_variances
from interplay.methods.concise.terms import Term
from interplay.methods.sampling.design import binomial_shares, log_masks_of_size
from interplay.methods.sampling.sample import Sample

# Fidelity is about uniformly random masks. This share of the weight is spread evenly over the sizes instead, so that
# the fit also follows wide terms and the ends of the curve.
# Terms alone cannot follow those ends, and would lose the middle by trying.
_EVEN_SHARE = 0.08
_EVEN_SHARE_WITHOUT_SUM = 0.01
# A table is exact however small, so it never counts as fewer masks than this when telling terms from chance.
_MIN_TABLE_MASKS = 256
# By chance alone, the best of N candidates explains about 2·log N times the noise. With these added to log N, about
# one fit in a hundred lets a false interaction through, and fewer a false single effect.
_CHANCE_MARGIN = 2.5
_SINGLES_CHANCE_MARGIN = 4.0

# Only this many players, the strongest, have a weight of their own. The others' weights move together.
MAX_FREE_PLAYERS = 128
# With few masks all are free, as long as players² × masks is at most this.
_CHEAP_GRAM = 1 << 28
# The search for terms favours a player by this power of its squared slope, over the mean one plus 1.
_BELIEF_EXPONENT = 0.1


class Data:
    """A sample, for the players that may matter.

    Args:
        sample: The scored masks.
        players: The players to fit. All others are known to have no effect.
        has_sum: Whether the fit has a sum of single players. Otherwise a single player is a term like any other.
        slopes: A guess at each player's effect, from gradients. The scores decide how far it is believed.
        is_additive: Whether the scores are known to be a straight sum, about which all masks say as much.
        even_share: The share of the weight that is spread evenly over the sizes, where there is a sum.
        min_interactions: An exact fit without a curve is known to need at least this many.

    Attributes:
        masks: Shape (masks, players to fit). Terms refer to its columns.
        weights: They sum to 1.
        scores: With mean 0 and variance 1, so a misfit is about 1 − R².
        free_players: Those whose weight in the sum is fitted.
        features: What the sum is made of: each of the `free_players`, and then perhaps two that are made of many
            players: the others together, and all in proportion to their slopes.
        own_terms: The first features, as terms.
        loadings: Shape (features, players): what each feature is made of.
        is_guess: Which feature is that of the slopes.
        beliefs: How promising each player is as a member of a term.
        sampling_factor: The variance of a mean over the masks, as a share of that of one score.
        chance_factor: The same for telling terms from chance, which a table can also mislead about.
    """

    def __init__(
        self,
        sample: Sample,
        players: Integers,
        has_sum: bool,
        slopes: Floats | None = None,
        is_additive: bool = False,
        even_share: float = _EVEN_SHARE,
        min_interactions: int = 0,
    ) -> None:
        from interplay.methods.concise.short.compiled.bit_sums import PackedMasks

        n_all = sample.masks.shape[1]
        self.sample = sample
        self.players = players
        self.has_sum = has_sum
        self.min_interactions = min_interactions
        self.masks = sample.masks if len(players) == n_all else sample.masks[:, players]
        self.n_players = len(players)
        even_share = even_share if has_sum else _EVEN_SHARE_WITHOUT_SUM
        self.weights = sample.weights((1 - even_share) * binomial_shares(n_all) + even_share / (n_all + 1))
        if is_additive:
            self.weights = np.full(len(sample.scores), 1 / len(sample.scores))

        # Dividing by the range first keeps the squares from overflowing or vanishing.
        score_range = float(np.ptp(sample.scores))
        shares = (sample.scores - sample.baseline) / score_range
        mean = self.weights @ shares
        deviation = np.sqrt(self.weights @ (shares - mean) ** 2)
        self.scores = (shares - mean) / deviation
        self.scale = float(score_range * deviation)

        is_exact = sample.is_table and not sample.noise_variance
        inverse_count = float(self.weights @ self.weights)
        self.sampling_factor = 0.0 if is_exact else inverse_count
        self.chance_factor = min(inverse_count, 1 / _MIN_TABLE_MASKS) if is_exact else inverse_count

        self.packed = PackedMasks(self.masks, self.weights)
        guess = None if slopes is None or not self.sampling_factor or not slopes[players].any() else slopes[players]
        self.beliefs = np.ones(self.n_players, np.float32)
        if guess is not None:
            guess = guess / np.linalg.norm(guess)
            self.beliefs = ((guess**2 * self.n_players + 1) ** _BELIEF_EXPONENT).astype(np.float32)
        split = self._split_players()
        self.free_players = split.strongest
        mixtures = [weights for weights in (split.faint_weights, guess) if weights is not None]
        singles = np.arange(self.n_players) == self.free_players[:, None]
        self.loadings = np.vstack([singles, *mixtures]).astype(float) if has_sum else np.zeros((0, self.n_players))
        self.is_guess = np.arange(len(self.loadings)) == (len(self.loadings) - 1 if guess is not None else -1)
        features = np.empty((len(self.loadings), len(self.scores)))
        self.own_terms = [Term(False, (player,)) for player in self.free_players.tolist()] if has_sum else []
        features[: len(self.own_terms)] = self.indicators(self.own_terms)
        if has_sum and split.faint_sums is not None:
            features[len(singles)] = split.faint_sums
        if has_sum and guess is not None:
            features[-1] = guess.astype(np.float32) @ self.masks.T
        self.features: Floats = features.T

    @cached_property
    def root_weights(self) -> Floats:
        return np.sqrt(self.weights)

    @cached_property
    def prior_variances(self) -> Floats:
        """Those of the features' weights."""
        guess = np.zeros(len(self.loadings))
        guess[: len(self.free_players)] = (self.is_guess @ self.loadings)[self.free_players]
        return prior_variances(self.features, self.scores, self.weights, self.sampling_factor, self.is_guess, guess)

    @cached_property
    def chance_thresholds(self) -> Floats:
        """For each order, the square of the z-score that the best candidate of that order seldom reaches by chance."""
        log_candidates = np.maximum.accumulate(log_masks_of_size(self.n_players))
        log_candidates[2:] += np.log(2) + _CHANCE_MARGIN  # Each set is an AND and an OR.
        log_candidates[:2] += _SINGLES_CHANCE_MARGIN
        return 2 * log_candidates

    @cached_property
    def indicator_deviations(self) -> Floats:
        """For each order, the standard deviation of a term's indicator. AND and OR are alike, by symmetry."""
        n = self.n_players
        sizes = self.sample.sizes if self.masks is self.sample.masks else self.masks.sum(1)
        size_weights = np.bincount(sizes, self.weights, n + 1)
        # Entry (k, size) is the chance that a mask of that size keeps one more given player, after k others.
        n_others = np.arange(n)[:, None]
        keeps_next = np.maximum(np.arange(n + 1) - n_others, 0) / (n - n_others)
        probabilities = np.append(1, keeps_next.cumprod(0) @ size_weights)
        return np.sqrt(probabilities * (1 - probabilities))

    def indicators(self, terms: Sequence[Term]) -> Masks:
        """For each term, the masks that switch it on."""
        return self.packed.indicators(terms)

    def gram(self, terms: Sequence[Term], scores: Floats, tangent: Floats | None = None) -> Floats:
        """The weighted products among the columns of `tangent`, the terms and `scores`, in that order.

        By default the tangent is that of a straight sum: a constant, and the features.
        """
        leading = [Term(False, ()), *self.own_terms] if tangent is None else []
        dense = self.features.T[len(self.own_terms) :] if tangent is None else tangent.T
        gram = self.packed.gram([*leading, *terms], np.concatenate([dense, scores[None]]))
        if not len(dense):
            return gram
        n_binary = len(leading) + len(terms)
        last = len(gram) - 1
        order = np.r_[: len(leading), n_binary:last, len(leading) : n_binary, last]
        return gram[order][:, order]

    def player_weights(self, feature_weights: Floats) -> Floats:
        """Each player's weight in the sum."""
        return feature_weights @ self.loadings

    def _split_players(self) -> Split:
        if self.n_players <= MAX_FREE_PLAYERS or self.n_players**2 * len(self.scores) <= _CHEAP_GRAM:
            return Split(np.arange(self.n_players))
        return split_players(self.masks, self.scores, MAX_FREE_PLAYERS)
