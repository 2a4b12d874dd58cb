"""The `PredDiff` method: its options, the choice of the sets to measure, and the assembly of its result."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import KW_ONLY, dataclass
from itertools import combinations, groupby
from math import comb
from typing import Literal, TypedDict, cast, final

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from interplay._utils.types import ModelInput
from interplay._utils.validation import check_choice, check_float, check_int, player_index
from interplay.core.game import Game
from interplay.core.protocols import SampleOutputs
from interplay.core.regrouping import grouped
from interplay.core.sample_outputs import sample_outputs_of
from interplay.core.subsets import Floats, Members, to_members
from interplay.methods.base import Method
from interplay.methods.context import RunContext
from interplay.methods.preddiff.calibration import fit_temperature
from interplay.methods.preddiff.expectation import Expectation, SubsetEffects
from interplay.methods.preddiff.probing import probe_counts, probe_rows
from interplay.methods.sampling.noise import MAX_REPEATS
from interplay.results.estimates import Estimates, Parts, Relevance

# A set takes 2**size − 1 model calls for each draw, and as many rows of the result.
_MAX_SET_SIZE = 12
# Pairs grow with the square of the players. More than this are refused before any model call.
_MAX_PAIRS = 200_000
# The default number of draws is at least this, because fewer give poor intervals.
_MIN_DEFAULT_DRAWS = 32
# All draws of a set are held in memory at once.
_MAX_DRAWS = 1 << 20
# The range of the option `confidence`. Above it, a few dozen draws say too little about the tails.
_MIN_CONFIDENCE = 0.5
_MAX_CONFIDENCE = 0.99
# Logits are divided by the temperature, so it must stay clear of 0.
_MIN_TEMPERATURE = 1e-3


@final
@dataclass(frozen=True, eq=False)
class PredDiff(Method[Relevance]):
    """What the prediction loses when players are replaced by draws given the rest, alone and in chosen sets.

    The cost grows linearly with the players and the sets, so any number of players will do. A classifier is read as
    log₂ of its mean probability. `explain` returns a `Relevance`. Its `terms` hold each player's relevance and each
    set's joint effect, with intervals, and `within` holds the raw and shielded effects inside each set. A
    pair's joint effect is negative for synergy.

    The method is from Blücher, Vielhaben and Strodthoff (2022), "PredDiff: Explanations and Interactions from
    Conditional Expectations".

    Args:
        interactions: The sets whose joint effects are measured: "pairs" for all pairs, or a list of sets of 2 to 12
            players, by name or index.
        top: Also measure the pairs among this many most relevant players.
        reference: Also measure the pairs of this player with each other one.
        groups: Each group's name and its players, which then act as one.
        draws: The samples behind each mean. By default it is the imputer's number, but at least 32. A game in which
            nothing is random always takes one, and has intervals only if its scores differ between calls.
        factorise: Whether a set's members are drawn apart from each other. By default they are for a classifier.
        confidence: The level of the intervals, from 0.5 to 0.99.
        laplace: Whether a classifier's mean probability p becomes (p·M + 1) / (M + classes), which is never 0.
        training_size: That M, the size of the training set. By default it is the background's.
        temperature: What a classifier's logits are first divided by.
        calibration: Held-out (inputs, labels) to fit the temperature on.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: 4.0 * (masks[:, 0] & masks[:, 1]) + masks[:, 2], players=["a", "b", "c"])
        >>> result = ip.explain(game, ip.PredDiff([("a", "b")]))
        >>> result.totals.round(2).tolist()
        [4.0, 4.0, 1.0]
        >>> result.terms.query("order == 2").effect.round(2).tolist()
        [-4.0]
    """

    interactions: Literal["pairs"] | Sequence[Sequence[str | int]] | None = None
    _: KW_ONLY
    top: int | None = None
    reference: str | int | None = None
    groups: Mapping[str, Sequence[str | int]] | None = None
    draws: int | None = None
    factorise: bool | None = None
    confidence: float = 0.95
    laplace: bool = True
    training_size: int | None = None
    temperature: float | None = None
    calibration: tuple[ModelInput, ArrayLike] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.interactions, str):
            check_choice("kind of interactions", self.interactions, ["pairs"])
        elif not all(_is_set_of_players(members) for members in self.interactions or ()):
            raise ValueError('interactions must be "pairs" or a list of sets, as in [("age", "sex")].')
        if self.top is not None:
            check_int("top", self.top, minimum=2)
        if self.draws is not None:
            check_int("draws", self.draws, minimum=2, maximum=_MAX_DRAWS)
        if self.training_size is not None:
            check_int("training_size", self.training_size, minimum=1)
        check_float("confidence", self.confidence, _MIN_CONFIDENCE, _MAX_CONFIDENCE)
        if self.temperature is not None:
            check_float("temperature", self.temperature, _MIN_TEMPERATURE)
            if self.calibration is not None:
                raise ValueError("Pass a temperature, or calibration data to fit one, but not both.")

    def options(self) -> dict[str, object]:
        """The options that are set. Calibration data is recorded by its size alone."""
        options = super().options()
        if self.calibration:
            labels = cast(Sized, self.calibration[1])
            options["calibration"] = f"{len(labels):,} inputs"
        return {name: value for name, value in options.items() if value is not None or name == "interactions"}

    def named_players(self) -> list[str]:
        sets = [] if isinstance(self.interactions, str) else list(self.interactions or ())
        for members in (self.groups or {}).values():
            sets.append(members if _is_set_of_players(members) else [cast(str, members)])
        mentioned = [self.reference, *(player for members in sets for player in members)]
        return [player for player in mentioned if isinstance(player, str)]

    def cost(self, game: Game, n_reruns: int, n_screening_masks: int = 0) -> tuple[int, float]:
        if self.groups:
            game = grouped(game, self.groups)
        n_players = len(game.players)
        sets = [*combinations(range(n_players), 1), *self._planned_sets(game)]
        n_masks = sum(2 ** len(members) - 1 for members in sets)
        source = sample_outputs_of(game)
        n_samples = self._n_samples(source)
        n_rows = n_masks * n_samples
        rare = source.rare_values(n_samples) if n_samples > 1 else None
        if rare is not None:
            counts = probe_counts(rare, n_players)
            # The `top` players are not known yet, and may be those with the most probes.
            n_rows += probe_rows(np.full(n_players, counts.max()) if self.top else counts, sets)
        # The input itself is one more mask, and takes no samples.
        n_repeats = min(n_masks + 1, MAX_REPEATS) if game.may_be_noisy else 0
        return n_masks + 1 + n_repeats, n_rows + 1 + n_repeats

    def run(self, game: Game, context: RunContext) -> Relevance:
        if self.groups:
            game = grouped(game, self.groups)
        source = sample_outputs_of(game)
        largest_set_size = max(map(len, self._planned_sets(game)), default=1)
        n_samples = self._n_samples(source)
        temperature = self._temperature(source)
        training_size = self._training_size(source)
        factorise = n_samples > 1 and self._wants_factorising(source)

        n_layers = largest_set_size if factorise else 1
        expectation = Expectation(
            source,
            context,
            source.draw(n_samples, context.rng, n_layers),
            n_players=len(game.players),
            n_samples=n_samples,
            factorise=factorise,
            training_size=training_size,
            temperature=temperature,
            confidence=self.confidence,
        )
        relevances = expectation.player_relevances()
        sets = self._choose_sets(game, relevances[0])
        effects_by_size = [expectation.set_effects(list(same_size)) for _, same_size in groupby(sets, len)]
        if game.may_be_noisy:
            relevances, effects_by_size = expectation.with_noise(game, relevances, effects_by_size)

        score_name = source.facts.score if source.classes is None else "log₂ probability"
        return Relevance(
            players=game.players,
            facts=replace(source.facts, noise=None, score=score_name, route=source.route()),
            prediction=expectation.prediction,
            listed=_rank_terms(relevances, sets, effects_by_size),
            **_rank_set_details(sets, effects_by_size),
            reference=None if self.reference is None else player_index(self.reference, game.players),
            draws=n_samples,
            confidence=float(self.confidence),
            factorised=bool(factorise and sets),
            training_size=None if training_size is None else int(training_size),
            temperature=None if temperature is None else float(temperature),
        )

    def _n_samples(self, source: SampleOutputs) -> int:
        if source.n_samples == 1:
            return 1
        return self.draws or max(source.n_samples, _MIN_DEFAULT_DRAWS)

    def _temperature(self, source: SampleOutputs) -> float | None:
        if source.classes is None and (self.temperature or self.calibration):
            raise ValueError("A temperature is for a classifier's probabilities, and this game has only a score.")
        if self.calibration:
            return fit_temperature(source, *self.calibration)
        return self.temperature

    def _training_size(self, source: SampleOutputs) -> int | None:
        """That of the Laplace correction, or None where none is made."""
        if source.classes is None or not self.laplace:
            return None
        return self.training_size or source.training_size

    def _wants_factorising(self, source: SampleOutputs) -> bool:
        if self.factorise is None:
            return source.classes is not None
        return self.factorise

    def _planned_sets(self, game: Game) -> list[Members]:
        """The sets as far as they are known before any model call: the first players stand in for the `top` ones."""
        return self._choose_sets(game, relevances=np.zeros(len(game.players)))

    def _choose_sets(self, game: Game, relevances: Floats) -> list[Members]:
        """The distinct sets that `interactions`, `top` and `reference` ask for, the smaller ones first."""
        n = len(game.players)
        n_paired_players = n if isinstance(self.interactions, str) else min(self.top or 0, n)
        if comb(n_paired_players, 2) > _MAX_PAIRS:
            raise ValueError(f"That is more than {_MAX_PAIRS:,} pairs. Choose fewer with top= or reference=.")

        sets: list[Members] = []
        if isinstance(self.interactions, str):
            sets += combinations(range(n), 2)
        elif self.interactions is not None:
            sets += _checked_sets(self.interactions, game.players)
        if self.top:
            most_relevant = np.argsort(-np.abs(relevances), kind="stable")[: self.top]
            sets += combinations(sorted(most_relevant.tolist()), 2)
        if self.reference is not None:
            reference = player_index(self.reference, game.players)
            sets += [(min(reference, other), max(reference, other)) for other in range(n) if other != reference]
        return sorted(set(sets), key=lambda members: (len(members), members))


def _is_set_of_players(members: object) -> bool:
    return isinstance(members, Collection) and not isinstance(members, str)


def _checked_sets(given: Iterable[Iterable[str | int]], players: Sequence[str]) -> list[Members]:
    """The user's sets, as sorted indices."""
    sets = [tuple(sorted({player_index(player, players) for player in members})) for members in given]
    for members in sets:
        if not 2 <= len(members) <= _MAX_SET_SIZE:
            raise ValueError(f"A set needs 2 to {_MAX_SET_SIZE} different players, and {members} has {len(members)}.")
    return sets


def _rank_terms(relevances: Floats, sets: list[Members], effects_by_size: list[SubsetEffects]) -> Estimates:
    """Each player's relevance and each set's joint effect, which is the raw effect of the whole set."""
    singles: list[Members] = [(player,) for player in range(relevances.shape[1])]
    joint_effects = [effects.raw[..., -1] for effects in effects_by_size]
    values = np.hstack([relevances, *joint_effects])
    return Estimates.ranked(singles + sets, values[0], **_bound_columns(values))


class _SetDetails(TypedDict, total=False):
    """The fields of a `Relevance` that it has only if sets were measured."""

    sets: Estimates
    parts: Parts


def _rank_set_details(sets: list[Members], effects_by_size: list[SubsetEffects]) -> _SetDetails:
    """The relevance of each set as a whole, and the raw and shielded effects of its subsets."""
    if not sets:
        return {}
    relevances = _flatten([effects.relevances for effects in effects_by_size])
    raw = _flatten([effects.raw for effects in effects_by_size])
    shielded = _flatten([effects.shielded for effects in effects_by_size])
    ranked_sets = Estimates.ranked(sets, relevances[0], **_bound_columns(relevances))

    rank_of = {members: rank for rank, members in enumerate(ranked_sets.indices)}
    # For each size of set, its non-empty subsets as positions within the set.
    subset_positions = {size: to_members(np.arange(1, 2**size), size) for size in set(map(len, sets))}
    subsets = [tuple(members[i] for i in positions) for members in sets for positions in subset_positions[len(members)]]
    parent_ranks = [rank_of[members] for members in sets for _ in subset_positions[len(members)]]
    parts = Parts.ranked(
        subsets,
        raw[0],
        within=parent_ranks,
        shielded=shielded[0],
        **_bound_columns(raw),
        **_bound_columns(shielded, prefix="shielded_"),
    )
    return {"sets": ranked_sets, "parts": parts}


def _flatten(arrays: list[Floats]) -> Floats:
    """Join arrays of shape (estimate and bounds, sets, subsets) into one with a column for each subset of each set."""
    return np.hstack([array.reshape(len(array), -1) for array in arrays])


def _bound_columns(values: Floats, prefix: str = "") -> dict[str, Floats]:
    """The result's columns for the bounds in rows 1 and 2, if there are any."""
    if len(values) == 1:
        return {}
    return {f"{prefix}low": values[1], f"{prefix}high": values[2]}
