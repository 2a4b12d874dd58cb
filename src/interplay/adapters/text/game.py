"""The game of a text's words, for any model that reads them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from interplay._utils.validation import (
    check_int,
)
from interplay.adapters.text import words
from interplay.adapters.text.maskers import Filler, MaskedLanguageModel
from interplay.backends import huggingface
from interplay.backends.torch import require_repeatable, rounding
from interplay.core.batching import Batcher
from interplay.core.facts import Facts, Span
from interplay.core.imputed_game import Batch, Constant, ImputedGame, Masker
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Masks, end_masks

Replacements = Sequence[Sequence[str]]  # for each input, the word that stands in for each removed player


class Reader(ABC):
    """A model, and one text that it is given in masked forms."""

    texts: tuple[str, ...]
    spans: list[Span]
    masking: str
    batcher: Batcher
    sigma = 0.0  # of the noise on embeddings
    rounding: float | None = None
    route: str | None = None
    post: Callable[[Any], Any] | None = None  # the user's score=

    @abstractmethod
    def outputs(self, kept: Masks, replacements: Replacements | None, noises: tuple[int, ...]) -> Floats:
        """`noises` are seeds, each of which adds its noise to the embeddings."""

    @abstractmethod
    def other_outputs(self, texts: Any) -> Floats:
        """The outputs for texts of the user's."""

    def ends(self, model: Any, both: bool) -> Floats:
        """The outputs for the text itself and, for `both`, with every player removed. They also tell the `rounding`."""
        first, again = (self.outputs(end_masks(len(self.spans))[: 1 + both], None, ()) for _ in range(2))
        require_repeatable(model, first, again)
        self.rounding = rounding(model, first)
        return first


def word_game(reader: Reader, readout: Readout, ends: Floats, imputer: Any, seed: int) -> "WordGame":
    if imputer == "conditional":
        imputer = MaskedLanguageModel()
    elif huggingface.is_name(imputer):
        imputer = MaskedLanguageModel(imputer)
    if not isinstance(imputer, MaskedLanguageModel | None):
        raise TypeError(
            "imputer must be 'conditional', the name of a masked language model, or an ip.MaskedLanguageModel."
        )
    source = Constant(reader.masking) if imputer is None else Filler(imputer, reader.texts, reader.spans)
    game = WordGame(reader, readout, source, source.draw_for_game(np.random.default_rng(check_int("seed", seed, 0))))
    game.own = ends[0]
    if imputer is None:
        game.remember(end_masks(len(game.players))[: len(ends)], readout(ends))
    return game


class WordGame(ImputedGame):
    def __init__(
        self, reader: Reader, readout: Readout, source: Masker, seeds: Floats, noises: tuple[int, ...] = ()
    ) -> None:
        self._reader, self._noises = reader, noises
        facts = Facts(
            noise=f"{reader.sigma:g} on word embeddings" if reader.sigma else None,
            salience=0.05,
            texts=reader.texts,
            spans=tuple(reader.spans),
            rounding=reader.rounding,
            route=reader.route,
        )
        players = words.spell(reader.texts, reader.spans)
        super().__init__(players, facts, readout, source, seeds, reader.batcher)

    def _noisy(self, seed: int, redraw: bool = False) -> "WordGame":
        seeds = self.source.draw_for_game(np.random.default_rng(seed)) if redraw else self.seeds
        return WordGame(self._reader, self.readout, self.source, seeds, (*self._noises, seed))

    def outputs(self, batch: Batch) -> Floats:
        if not isinstance(batch.source, Filler):
            return self._reader.outputs(batch.kept, None, self._noises)
        # The language model draws words apart from each other already, so one layer serves.
        drawn = np.where(batch.kept, 0, batch.source.fill(batch.hidden, batch.seeds[0]))
        _, first, places = np.unique(np.where(batch.kept, -1, drawn), return_index=True, return_inverse=True, axis=0)
        spelled = [[batch.source.vocabulary[place] for place in row] for row in drawn[first].tolist()]
        return self._reader.outputs(batch.kept[first], spelled, self._noises)[places]

    def other_outputs(self, inputs: Any) -> Floats:
        return self._reader.other_outputs(inputs)
