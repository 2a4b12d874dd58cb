"""What all adapters share: a score is the mean over draws of what stands in for the removed players."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from interplay.core.batching import Batcher
from interplay.core.facts import Facts
from interplay.core.game import Game
from interplay.core.masker import Masker
from interplay.core.protocols import SampleOutputs
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Integers, Masks, all_masks

_MOST_PAIRS = 1 << 22  # of a mask and a draw, at once


def call_seeds(count: int, rng: np.random.Generator) -> Floats:
    """Seeds for a user's imputer: the seed of one call to it, the size of that call, and each draw's place in it."""
    return np.column_stack(np.broadcast_arrays(rng.integers(2**31), count, np.arange(count))).astype(float)


class Constant(Masker):
    def fill(self, *a: Any) -> None: ...

    def __init__(self, name: str) -> None:
        self.name = name


@dataclass(frozen=True)
class Batch:
    """Rows of model input to build. The players in `hidden` are drawn given the rest, and used unless `kept`."""

    source: Any
    kept: Masks
    hidden: Masks
    seeds: Sequence[Floats]  # for each layer, a seed for each row
    layers: Integers | None = None  # (rows, players): the layer that a player is drawn from, if there are several

    def only(self, rows: Any) -> "Batch":
        layers = None if self.layers is None else self.layers[rows]
        return Batch(self.source, self.kept[rows], self.hidden[rows], [seeds[rows] for seeds in self.seeds], layers)

    def drawn(self, draw: Callable[[Floats], Any], spread: Callable[[Masks], Any], where: Any = np.where) -> Any:
        """The stand-ins that `draw` makes of seeds, each player's from its layer. `spread` lays a mask over them."""
        values = draw(self.seeds[0])
        for layer, seeds in enumerate(self.seeds[1:], 1):
            values = where(spread(np.asarray(self.layers) == layer), draw(seeds), values)
        return values


class ImputedGame(Game, ABC):
    training_size: int | None = None

    def __init__(
        self,
        players: Sequence[str],
        facts: Facts,
        readout: Readout,
        source: Masker,
        seeds: Floats,
        batcher: Batcher,
    ) -> None:
        self.readout, self.source, self.seeds, self.batcher, self.n_samples = (
            readout,
            source,
            seeds,
            batcher,
            len(seeds),
        )
        facts = replace(facts, score=readout.scale, target=readout.target, floor=readout.floor, **_named(source))
        size = min(max(_MOST_PAIRS // max(self.n_samples, len(players) // 8), 1), 16 * batcher.size)
        perturb = self._noisy if facts.noise else None
        super().__init__(self._evaluate, players, perturb, facts=facts, batch_size=size)  # type: ignore[arg-type]
        self.default_budget = max(2048, 16 * len(players)) * min(self.n_samples, 4)

    @abstractmethod
    def outputs(self, batch: Batch) -> Floats:
        """What the model returns, one row each."""

    @abstractmethod
    def other_outputs(self, inputs: Any) -> Floats:
        """What the model returns for inputs of the user's."""

    @abstractmethod
    def _noisy(self, seed: int, redraw: bool = False) -> Game:
        """The game on a perturbed input; with `redraw`, on other draws too."""

    def rerun(self, seed: int) -> Game:
        if self.source.is_exhaustive:
            return self.perturbed(seed)
        return self._noisy(seed, redraw=True).shelved(self._shelf and self._shelf.under("rerun", seed))

    def conditional_source(self) -> Masker:
        """The source for a method that wants conditional draws, if the user has left the choice open."""
        return self.source

    @cached_property
    def own(self) -> Floats:
        """The model's outputs for the input itself. Adapters set it where they have them already."""
        everyone = np.ones((1, len(self.players)), bool)
        return self.outputs(Batch(self.source, everyone, ~everyone, [self.seeds[:1]]))[0]

    def _outputs(self, batch: Batch) -> Floats:
        if self._shelf is None:
            return self.outputs(batch)
        masks = [np.packbits(part, 1) for part in (batch.kept, batch.hidden)]
        parts = [*masks, *batch.seeds, *([] if batch.layers is None else [batch.layers])]
        described = np.hstack([np.ascontiguousarray(part).view(np.uint8) for part in parts])
        return self._shelf.fetch(batch.source.name, described, lambda rows: self.outputs(batch.only(rows)))

    def identity(self) -> object:
        return [f"{output:.6g}" for output in self.own]

    def fingerprint(self) -> Floats:
        masks = self._telling_masks()[1:]
        return np.append(self.own, self.outputs(Batch(self.source, masks, ~masks, [self.seeds[[0, -1]]])))

    def _scores(self, masks: Masks, mask_of: Integers, draw_of: Integers) -> Floats:
        """The score of one model row for each pair of a mask and a draw."""

        def work(rows: slice) -> Floats:
            kept = masks.take(mask_of[rows], 0)
            return self.readout(self._outputs(Batch(self.source, kept, ~kept, [self.seeds.take(draw_of[rows], 0)])))

        return self.batcher.run(len(mask_of), work)

    def _evaluate(self, masks: Masks) -> tuple[Floats, Integers | int]:
        pairs = np.arange(len(masks)).repeat(self.n_samples), np.tile(np.arange(self.n_samples), len(masks))
        return self._scores(masks, *pairs).reshape(len(masks), -1).mean(1), self.n_samples

    def estimate_scores(self, masks: Masks, draws: int, rng: np.random.Generator) -> tuple[Floats, int]:
        """Each mask and the complement that follows it share their draws, and every draw is used equally often.

        A draw's own score, in proportion to the players removed, serves as a control variate. For an additive
        model the noise of such a pair then cancels, so it cannot be mistaken for an interaction.
        """
        rounds = np.tile(np.arange(self.n_samples), (len(masks) * draws // self.n_samples + 1, 1))
        shared = rng.permuted(rounds, axis=1).ravel()[: -(-len(masks) // 2) * draws].reshape(-1, draws)
        draw_of = shared.repeat(2, 0)[: len(masks)]
        scores = self._scores(masks, np.arange(len(masks)).repeat(draws), draw_of.ravel()).reshape(draw_of.shape)
        alone = self._scores(np.zeros_like(masks[:1]), np.zeros(self.n_samples, np.int64), np.arange(self.n_samples))
        control = (1 - masks.mean(1)) * (alone - alone.mean())[draw_of].mean(1)
        return scores.mean(1) - control, np.array([scores.size + self.n_samples])

    def sample_outputs(self) -> SampleOutputs:
        return _Drawing(self)


def _named(source: Masker) -> dict[str, Any]:
    return {"masking": source.name, "imputer_errors": getattr(source, "held_out_errors", None)}


class _Drawing(SampleOutputs):
    def __init__(self, game: ImputedGame) -> None:
        self._game, self._source, self._readout = game, game.conditional_source(), game.readout
        named = _named(self._source) | (
            {"masking": self._source.independent_name} if self._source.independent_name else {}
        )
        self.facts, self.n_samples = replace(game.facts, floor=None, **named), self._source.n_samples
        if game.readout.classes is not None:
            self.classes, self.explained = game.readout.classes, game.readout.explained
            self.training_size = game.training_size

    def _read(self, outputs: Floats) -> Floats:
        return self._readout(outputs)[:, None] if self.classes is None else self._readout.log_probabilities(outputs)

    def original_output(self) -> Floats:
        return self._read(self._game.own[None])[0]

    def predict(self, inputs: Any) -> Floats:
        return self._read(self._game.other_outputs(inputs))

    def draw(self, draws: int, rng: np.random.Generator, layers: int) -> list[Floats]:
        return [self._source.draw(draws, rng) for _ in range(layers)]

    def outputs(self, units: Masks, chance: list[Floats], factorise: bool) -> Floats:
        sets, size, n = units.shape
        kept, hidden = ~(all_masks(size)[1:] @ units).reshape(-1, n), units.any(1)
        layers, draws = units.argmax(1) if factorise and size > 1 else None, len(chance[0])
        mask_of, draw_of = np.arange(len(kept)).repeat(draws), np.tile(np.arange(draws), len(kept))

        def work(rows: slice) -> Floats:
            set_of = mask_of[rows] // (2**size - 1)
            seeds = [layer.take(draw_of[rows], 0) for layer in chance[: 1 if layers is None else size]]
            own_layers = None if layers is None else layers.take(set_of, 0)
            batch = Batch(self._source, kept.take(mask_of[rows], 0), hidden.take(set_of, 0), seeds, own_layers)
            return self._read(self._game._outputs(batch))

        return self._game.batcher.run(len(mask_of), work).reshape(sets, 2**size - 1, draws, -1)
