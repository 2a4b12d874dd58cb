"""PredDiff: what the prediction loses when players are replaced by draws given the rest."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import combinations, groupby
from math import comb
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from interplay._utils.validation import (
    check_choice,
    check_float,
    check_int,
    player_index,
)
from interplay.core.game import Game
from interplay.core.regrouping import grouped
from interplay.core.sample_outputs import sample_outputs_of
from interplay.core.subsets import Floats, Members, to_members
from interplay.methods.base import Method
from interplay.methods.context import RunContext
from interplay.methods.preddiff.expectation import Expectation, fitted_temperature
from interplay.results.estimates import Estimates, Parts, Relevance

HIGHEST_ORDER, MOST_SETS = 12, 200_000


@dataclass(frozen=True, eq=False)
class PredDiff(Method[Relevance]):
    """Each player's relevance, and the joint effects of the sets that are asked for.

    `interactions` is "pairs" or a list of sets of players. `top` adds the pairs among that many most relevant
    players, and `reference` those of one player with each other. `groups` makes players of groups. `draws` is
    by default the imputer's. `factorise` draws a set's members apart from each other, by default for classifiers.

    A classifier is read as log₂ of its mean probability, with a Laplace correction for a training set of
    `training_size` rows (by default the background's). Its logits are first divided by `temperature`, which
    `calibration=(inputs, labels)` fits on held-out data.
    """

    interactions: Literal["pairs"] | Sequence[Sequence[Any]] | None = None
    _: KW_ONLY
    top: int | None = None
    reference: Any = None
    groups: Mapping[Any, Sequence[Any]] | None = None
    draws: int | None = None
    factorise: bool | None = None
    confidence: float = 0.95
    laplace: bool = True
    training_size: int | None = None
    temperature: float | None = None
    calibration: tuple[Any, Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.interactions, str):
            check_choice("kind of interactions", self.interactions, ["pairs"])
        elif any(
            isinstance(members, str) or not isinstance(members, Collection) for members in self.interactions or ()
        ):
            raise ValueError('interactions must be "pairs" or a list of sets, as in [("age", "sex")].')
        for name, least in ("top", 2), ("draws", 2), ("training_size", 1):
            if (value := getattr(self, name)) is not None:
                check_int(name, value, least, 1 << 20 if name == "draws" else np.inf)
        check_float("confidence", self.confidence, 0.5, 0.99)
        if self.temperature is not None:
            check_float("temperature", self.temperature, 1e-3)
            if self.calibration is not None:
                raise ValueError("Pass a temperature, or calibration data to fit one, but not both.")

    def options(self) -> dict[str, Any]:
        options = super().options()
        options["calibration"] = self.calibration and f"{len(self.calibration[1]):,} inputs"
        return {name: value for name, value in options.items() if value is not None or name == "interactions"}

    def cost(self, game: Game, reruns: int, screened: int = 0) -> tuple[int, float]:
        game = grouped(game, self.groups) if self.groups else game
        masks = len(game.players) + sum(
            2 ** len(members) - 1 for members in self._sets(game, np.zeros(len(game.players)))
        )
        return masks + 1, masks * self._draws(sample_outputs_of(game).n_samples) + 1

    def _draws(self, usual: int) -> int:
        return 1 if usual == 1 else self.draws or max(usual, 32)

    def _sets(self, game: Game, relevances: Floats) -> list[Members]:
        n = len(game.players)
        if max(comb(n, 2) * (isinstance(self.interactions, str)), comb(min(self.top or 0, n), 2)) > MOST_SETS:
            raise ValueError(f"That is more than {MOST_SETS:,} pairs. Choose fewer with top= or reference=.")
        given = (
            combinations(range(n), 2)
            if isinstance(self.interactions, str)
            else []
            if self.interactions is None
            else self.interactions
        )
        sets = [tuple(sorted({player_index(player, game.players) for player in members})) for members in given]
        if odd := [members for members in sets if not 2 <= len(members) <= HIGHEST_ORDER]:
            raise ValueError(f"A set needs 2 to {HIGHEST_ORDER} different players, and {odd[0]} has {len(odd[0])}.")
        if self.top:
            sets += combinations(sorted(np.argsort(-np.abs(relevances), kind="stable")[: self.top].tolist()), 2)
        if self.reference is not None:
            place = player_index(self.reference, game.players)
            sets += [(min(place, other), max(place, other)) for other in range(n) if other != place]
        return sorted(set(sets), key=lambda members: (len(members), members))

    def run(self, game: Game, context: RunContext) -> Relevance:
        game = grouped(game, self.groups) if self.groups else game
        n, drawing = len(game.players), sample_outputs_of(game)
        highest = max(map(len, self._sets(game, np.zeros(n))), default=1)
        classifies, draws = drawing.classes is not None, self._draws(drawing.n_samples)
        if not classifies and (self.temperature or self.calibration):
            raise ValueError("A temperature is for a classifier's probabilities, and this game has only a score.")
        temperature = fitted_temperature(drawing, *self.calibration) if self.calibration else self.temperature
        size = (self.training_size or drawing.training_size) if classifies and self.laplace else None
        factorise = draws > 1 and (classifies if self.factorise is None else self.factorise)
        chance = drawing.draw(draws, context.rng, highest if factorise else 1)
        expectation = Expectation(drawing, context, chance, draws, factorise, size, temperature, self.confidence)

        singles: list[Members] = [(player,) for player in range(n)]
        relevances = expectation.effects(singles, n, parts=False)[0][..., 0]
        sets = self._sets(game, relevances[0])
        found = [(members, expectation.effects(members, n)) for members in _by_order(sets)]
        joint = np.hstack([relevances, *(raw[..., -1] for _, (_, raw, _) in found)])
        return Relevance(
            players=game.players,
            facts=replace(drawing.facts, noise=None, score="log₂ probability" if classifies else drawing.facts.score),
            prediction=expectation.own,
            listed=Estimates.ranked(singles + sets, joint[0], **_bounds(joint)),
            **(_within(sets, found) if sets else {}),
            reference=None if self.reference is None else player_index(self.reference, game.players),
            draws=draws,
            confidence=float(self.confidence),
            factorised=bool(factorise and sets),
            training_size=size and int(size),
            temperature=temperature and float(temperature),
        )


def _by_order(sets: list[Members]) -> Iterator[list[Members]]:
    return (list(members) for _, members in groupby(sets, len))


def _bounds(estimates: Floats, prefix: str = "") -> dict[str, Any]:
    return {f"{prefix}low": estimates[1], f"{prefix}high": estimates[2]} if len(estimates) > 1 else {}


def _within(sets: list[Members], found: list[tuple[list[Members], list[Floats]]]) -> dict[str, Any]:
    whole, raw, shielded = (
        np.hstack([part[kind].reshape(len(part[kind]), -1) for _, part in found]) for kind in range(3)
    )
    ranked = Estimates.ranked(sets, whole[0], **_bounds(whole))
    place = {members: place for place, members in enumerate(ranked.indices)}
    picks = {order: to_members(np.arange(1, 2**order), order) for order in set(map(len, sets))}
    subsets = [tuple(members[i] for i in pick) for members in sets for pick in picks[len(members)]]
    within = [place[members] for members in sets for _ in picks[len(members)]]
    columns = {"within": within, "shielded": shielded[0], **_bounds(raw), **_bounds(shielded, "shielded_")}
    return {"sets": ranked, "parts": Parts.ranked(subsets, raw[0], **columns)}
