"""A game over some of another game's players, or over groups of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from interplay._utils.validation import (
    player_index,
)
from interplay.core.facts import Facts
from interplay.core.game import Game
from interplay.core.protocols import SampleOutputs
from interplay.core.sample_outputs import sample_outputs_of
from interplay.core.subsets import Floats, Integers, Masks


def focused(game: Game, players: Sequence[Any]) -> Game:
    """Only these players can be removed. The others stay, as context."""
    places = sorted({player_index(player, game.players) for player in players})
    return _Regrouped(game, [game.players[place] for place in places], [(place,) for place in places])


def grouped(game: Game, groups: Mapping[Any, Sequence[Any]]) -> Game:
    """Each group is one player. A player in no group stays as it is."""
    named, owner = [], dict[int, Any]()
    for name, members in groups.items():
        try:
            places = sorted(
                {player_index(m, game.players) for m in ([members] if isinstance(members, str) else members)}
            )
        except ValueError as error:
            raise ValueError(f"Group {name!r}: {error}") from None
        if not places:
            raise ValueError(f"Group {name!r} is empty.")
        if taken := [place for place in places if owner.setdefault(place, name) != name]:
            raise ValueError(f"Groups {owner[taken[0]]!r} and {name!r} overlap in {game.players[taken[0]]!r}.")
        named.append((tuple(places), str(name)))
    named = sorted(named + [((place,), name) for place, name in enumerate(game.players) if place not in owner])
    return _Regrouped(game, [name for _, name in named], [places for places, _ in named])


def _facts(facts: Facts, groups: list[tuple[int, ...]], count: int) -> Facts:
    return replace(
        facts,
        values=facts.values and tuple(facts.values[group[0]] if len(group) == 1 else "" for group in groups),
        places=tuple(sum((facts.places[p] if facts.places else (p,) for p in group), ()) for group in groups),
        context=facts.context + count - sum(map(len, groups)),
    )


class _Regrouped(Game):
    def __init__(self, game: Game, names: list[str], groups: list[tuple[int, ...]]) -> None:
        self._game, self._groups = game, groups
        self._owner = np.full(len(game.players), len(groups))
        for player, group in enumerate(groups):
            self._owner[list(group)] = player
        perturb = (lambda seed: _Regrouped(game.perturbed(seed), names, groups)) if game.can_perturb else None
        super().__init__(self, names, perturb, facts=_facts(game.facts, groups, len(game.players)))
        self.n_samples, self.default_budget, self.stored = game.n_samples, game.default_budget, game.stored

    def expanded(self, masks: Masks, context: bool) -> Masks:
        return np.concatenate([masks, np.full((*masks.shape[:-1], 1), context)], -1).take(self._owner, -1)

    def evaluate(self, masks: Masks) -> tuple[Floats, Integers]:
        return self._game.evaluate(self.expanded(masks, True))

    def estimate_scores(self, masks: Masks, draws: int, rng: np.random.Generator) -> tuple[Floats, int]:
        return self._game.estimate_scores(self.expanded(masks, True), draws, rng)

    def rerun(self, seed: int) -> Game:
        rerun = self._game.rerun(seed)
        return (
            self.perturbed(seed)
            if rerun is self._game.perturbed(seed)
            else _Regrouped(rerun, list(self.players), self._groups)
        )

    def sample_outputs(self) -> SampleOutputs:
        return _RegroupedDrawing(self, sample_outputs_of(self._game))


class _RegroupedDrawing(SampleOutputs):
    def __init__(self, game: _Regrouped, drawing: SampleOutputs) -> None:
        self._game, self._drawing = game, drawing
        self.facts = _facts(drawing.facts, game._groups, len(game._owner))
        self.n_samples, self.classes, self.explained = drawing.n_samples, drawing.classes, drawing.explained
        self.training_size = drawing.training_size

    def draw(self, draws: int, rng: np.random.Generator, layers: int) -> Any:
        return self._drawing.draw(draws, rng, layers)

    def outputs(self, units: Masks, chance: Any, factorise: bool) -> Floats:
        return self._drawing.outputs(self._game.expanded(units, False), chance, factorise)

    def original_output(self) -> Floats:
        return self._drawing.original_output()

    def predict(self, inputs: Any) -> Floats:
        return self._drawing.predict(inputs)
