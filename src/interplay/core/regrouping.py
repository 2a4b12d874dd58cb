"""A game over some of another game's players, or over groups of them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import cast

import numpy as np
from msgspec.structs import replace

from interplay._utils.types import ModelInput
from interplay._utils.validation import Name, check_groups, player_index
from interplay.core.facts import Facts
from interplay.core.game import Game
from interplay.core.protocols import Evaluation, SampleOutputs, SupportsGradients, SupportsSamples
from interplay.core.rare_values import ProbeRows, RareValues
from interplay.core.sample_outputs import sample_outputs_of
from interplay.core.slopes import check_presences
from interplay.core.subsets import Floats, Integers, Masks, Members


def focused(game: Game, players: Iterable[int | str]) -> Game:
    """Only these players can be removed. The others stay, as context."""
    indices = sorted({player_index(player, game.players) for player in players})
    return _RegroupedGame(
        game, [game.players[index] for index in indices], _Grouping([(index,) for index in indices], len(game.players))
    )


def grouped(game: Game, groups: Mapping[Name, object]) -> Game:
    """Each group is one player. A player in no group stays as it is."""
    checked = check_groups(groups, lambda member: player_index(member, game.players), game.players)
    names = {tuple(members): str(name) for name, members in checked.items()}
    in_a_group = {index for members in names for index in members}
    names |= {(index,): name for index, name in enumerate(game.players) if index not in in_a_group}
    ordered = sorted(names)
    return _RegroupedGame(game, [names[members] for members in ordered], _Grouping(ordered, len(game.players)))


def zoomed(game: Game, groups: list[Members], names: list[str], description: str) -> Game:
    """Each group is one player, and every player is in one. The `description` says what they are."""
    return _ZoomedGame(game, names, _ZoomGrouping(groups, len(game.players), description))


class _Grouping:
    """Which of the inner game's players each new player stands for."""

    def __init__(self, groups: list[Members], n_inner: int) -> None:
        self.groups = groups
        # The players of no group belong to an extra one, which is the context.
        self._owner = np.full(n_inner, len(groups))
        for player, members in enumerate(groups):
            self._owner[list(members)] = player

    def expand(self, masks: np.ndarray, context: bool) -> np.ndarray:
        """Masks or presences over the inner players, with `context` for those of no group."""
        extra = np.full((*masks.shape[:-1], 1), context)
        return np.concatenate([masks, extra], -1).take(self._owner, -1)

    def add_up(self, slopes: Floats) -> Floats:
        """Each group's sum of the inner players' slopes."""
        return np.stack([slopes[:, members].sum(1) for members in self.groups], axis=1)

    def rare_values(self, inner: RareValues | None) -> RareValues | None:
        return None if inner is None else inner.regrouped(self._owner, len(self.groups))

    def probe_rows(self, rows: ProbeRows) -> ProbeRows:
        return rows._replace(masks=self.expand(rows.masks, context=True))

    def facts(self, inner: Facts) -> Facts:
        values: tuple[str, ...] = ()
        if inner.values:
            values = tuple(inner.values[members[0]] if len(members) == 1 else "" for members in self.groups)
        typed: tuple[object, ...] = ()
        if inner.typed_values:
            typed = tuple(inner.typed_values[members[0]] if len(members) == 1 else None for members in self.groups)
        inner_places = inner.places or [(index,) for index in range(len(self._owner))]
        places = tuple(tuple(place for index in members for place in inner_places[index]) for members in self.groups)
        n_ungrouped = len(self._owner) - sum(map(len, self.groups))
        return replace(inner, values=values, typed_values=typed, places=places, context=inner.context + n_ungrouped)


class _ZoomGrouping(_Grouping):
    def __init__(self, groups: list[Members], n_inner: int, description: str) -> None:
        super().__init__(groups, n_inner)
        self._description = description

    def facts(self, inner: Facts) -> Facts:
        """An area's value is where most of its regions lie."""
        counts = (Counter(inner.values[index] for index in members) for members in self.groups if inner.values)
        values = tuple(each.most_common(1)[0][0] for each in counts)
        return replace(super().facts(inner), values=values, zoom=self._description)


class _RegroupedGame(Game):
    """Every score comes from the inner game, with its caches. Only methods see this game."""

    def __init__(self, inner: Game, names: list[str], grouping: _Grouping) -> None:
        self._inner = inner
        self._grouping = grouping
        self._regrouped: dict[Game, Game] = {}
        super().__init__(self, names, facts=self.facts)

    @property
    def facts(self) -> Facts:
        return self._grouping.facts(self._inner.facts)

    @property
    def n_samples(self) -> int:
        return self._inner.n_samples

    @property
    def can_subsample(self) -> bool:
        return self._inner.can_subsample

    @property
    def is_network(self) -> bool:
        return self._inner.is_network

    @property
    def is_costly(self) -> bool:
        return self._inner.is_costly

    @property
    def default_budget(self) -> float:
        return self._inner.default_budget

    @property
    def max_perturbations(self) -> float:
        return self._inner.max_perturbations

    def evaluate(self, masks: Masks) -> Evaluation:
        return self._inner.evaluate(self._grouping.expand(masks, context=True))

    @property
    def may_be_noisy(self) -> bool:
        return self._inner.may_be_noisy

    def repeat(self, masks: Masks) -> Floats | None:
        return self._inner.repeat(self._grouping.expand(masks, context=True))

    @property
    def unsampled_share(self) -> float:
        return cast(SupportsSamples, self._inner).unsampled_share

    def block_scores(self, masks: Masks) -> Floats:
        return cast(SupportsSamples, self._inner).block_scores(self._grouping.expand(masks, context=True))

    def sample_scores(self, masks: Masks, mask_of_row: Integers, sample_of_row: Integers) -> Floats:
        inner_masks = self._grouping.expand(masks, context=True)
        return cast(SupportsSamples, self._inner).sample_scores(inner_masks, mask_of_row, sample_of_row)

    def slopes(self, presences: Floats) -> Floats | None:
        if not isinstance(self._inner, SupportsGradients):
            return None
        points = check_presences(presences, len(self.players))
        slopes = self._inner.slopes(self._grouping.expand(points, context=True))
        return None if slopes is None else self._grouping.add_up(slopes)

    def _quickened(self, n_rows: int, masks: Masks) -> tuple[Game, float]:
        inner, error = self._inner._quickened(n_rows, self._grouping.expand(masks, context=True))
        return self if inner is self._inner else self._regroup(inner), error

    def balance(self) -> Floats | None:
        return cast(SupportsSamples, self._inner).balance()

    def sample_values(self) -> Floats | None:
        return None

    def sample_differs(self) -> Masks | None:
        differs = cast(SupportsSamples, self._inner).sample_differs()
        return None if differs is None else self._grouping.add_up(differs.astype(float)) > 0

    def rare_values(self) -> RareValues | None:
        return self._grouping.rare_values(cast(SupportsSamples, self._inner).rare_values())

    def probe_scores(self, rows: ProbeRows) -> Floats | None:
        return cast(SupportsSamples, self._inner).probe_scores(self._grouping.probe_rows(rows))

    def perturbed(self, seed: int) -> Game:
        return self._regroup(self._inner.perturbed(seed))

    def rerun(self, seed: int) -> Game:
        return self._regroup(self._inner.rerun(seed))

    def _regroup(self, inner: Game) -> Game:
        if inner not in self._regrouped:
            self._regrouped[inner] = type(self)(inner, list(self.players), self._grouping)
        return self._regrouped[inner]

    def sample_outputs(self) -> SampleOutputs:
        return _RegroupedOutputs(sample_outputs_of(self._inner), self._grouping)


class _ZoomedGame(_RegroupedGame):
    @property
    def default_budget(self) -> float:
        """Each player gets as much as it would without the zoom, which is how the zoom saves."""
        return self._inner.default_budget * len(self.players) / len(self._inner.players)


class _RegroupedOutputs(SampleOutputs):
    def __init__(self, inner: SampleOutputs, grouping: _Grouping) -> None:
        self._inner = inner
        self._grouping = grouping
        self.facts = grouping.facts(inner.facts)
        self.n_samples = inner.n_samples
        self.classes = inner.classes
        self.explained = inner.explained
        self.training_size = inner.training_size

    def draw(self, n_samples: int, rng: np.random.Generator, n_layers: int) -> list[Floats]:
        return self._inner.draw(n_samples, rng, n_layers)

    def outputs(self, units: Masks, samples: list[Floats], factorise: bool) -> Floats:
        return self._inner.outputs(self._grouping.expand(units, context=False), samples, factorise)

    def rare_values(self, n_samples: int) -> RareValues | None:
        return self._grouping.rare_values(self._inner.rare_values(n_samples))

    def outputs_with_probes(
        self, units: Masks, samples: list[Floats], factorise: bool, rows: ProbeRows
    ) -> tuple[Floats, Floats | None]:
        inner_units = self._grouping.expand(units, context=False)
        return self._inner.outputs_with_probes(inner_units, samples, factorise, self._grouping.probe_rows(rows))

    def original_output(self) -> Floats:
        return self._inner.original_output()

    def predict(self, inputs: ModelInput) -> Floats:
        return self._inner.predict(inputs)
