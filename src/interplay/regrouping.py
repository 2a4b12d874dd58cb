"""A game over some of another game's players, or over groups of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from interplay import checks
from interplay.drawing import Drawing
from interplay.facts import Facts
from interplay.game import Game
from interplay.subsets import Floats, Integers, Masks


def focused(game: Game, players: Sequence[Any]) -> Game:
    """Only these players can be removed. The others stay, as context."""
    places = sorted({checks.place_of_player(player, game.players) for player in players})
    return _Regrouped(game, [game.players[place] for place in places], [(place,) for place in places])


def grouped(game: Game, groups: Mapping[Any, Sequence[Any]]) -> Game:
    """Each group is one player. A player in no group stays as it is."""
    named, owner = [], dict[int, Any]()
    for name, members in groups.items():
        try:
            places = sorted(
                {checks.place_of_player(m, game.players) for m in ([members] if isinstance(members, str) else members)}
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
        self.draws, self.allowance, self.stored = game.draws, game.allowance, game.stored

    def expanded(self, masks: Masks, context: bool) -> Masks:
        return np.concatenate([masks, np.full((*masks.shape[:-1], 1), context)], -1).take(self._owner, -1)

    def priced(self, masks: Masks) -> tuple[Floats, Integers]:
        return self._game.priced(self.expanded(masks, True))

    def estimates(self, masks: Masks, draws: int, rng: np.random.Generator) -> tuple[Floats, int]:
        return self._game.estimates(self.expanded(masks, True), draws, rng)

    def rerun(self, seed: int) -> Game:
        rerun = self._game.rerun(seed)
        return (
            self.perturbed(seed)
            if rerun is self._game.perturbed(seed)
            else _Regrouped(rerun, list(self.players), self._groups)
        )

    def drawing(self) -> Drawing:
        return _RegroupedDrawing(self, self._game.drawing())


class _RegroupedDrawing(Drawing):
    def __init__(self, game: _Regrouped, drawing: Drawing) -> None:
        self._game, self._drawing = game, drawing
        self.facts = _facts(drawing.facts, game._groups, len(game._owner))
        self.draws, self.classes, self.explained = drawing.draws, drawing.classes, drawing.explained
        self.training_size = drawing.training_size

    def start(self, draws: int, rng: np.random.Generator, layers: int) -> Any:
        return self._drawing.start(draws, rng, layers)

    def outputs(self, units: Masks, chance: Any, factorise: bool) -> Floats:
        return self._drawing.outputs(self._game.expanded(units, False), chance, factorise)

    def own(self) -> Floats:
        return self._drawing.own()

    def log_probabilities(self, inputs: Any) -> Floats:
        return self._drawing.log_probabilities(inputs)
