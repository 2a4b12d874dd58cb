"""The game of a text's words, for any model that reads them."""

from dataclasses import dataclass
from threading import Event

import numpy as np

from interplay._utils.types import ModelInput
from interplay.adapters.text import words
from interplay.adapters.text.maskers import ImputerOption, LanguageModelMasker, make_masker
from interplay.adapters.text.noise import noise_name, seed_of
from interplay.adapters.text.text_model import TextModel
from interplay.backends.activations import last_activation
from interplay.backends.compute_options import in_precision
from interplay.backends.torch import is_module, placement, rounding
from interplay.core.adapter import Adapter, Batch, Identity
from interplay.core.batch_context import once_for_all, spot_check
from interplay.core.evaluator import Evaluator
from interplay.core.facts import NETWORK_SALIENCE, Facts, Turn
from interplay.core.game import Game
from interplay.core.imputed_game import ImputedGame, draw_samples
from interplay.core.masker import Masker, NoStandIns
from interplay.core.outputs import is_repeatable, require_repeatable
from interplay.core.readout import Readout
from interplay.core.readout_choice import Evidence
from interplay.core.slopes import ScoreGradient
from interplay.core.subsets import Floats, Masks, end_masks

_N_PROBES = 8  # masked texts


def example_outputs(text_model: TextModel, with_empty: bool) -> Floats:
    """The outputs for the text itself and, `with_empty`, for all its players removed. Only a function's may vary."""
    masks = end_masks(len(text_model.spans))[: 2 if with_empty else 1]
    first = text_model.outputs(masks, None, ())
    half_rounding = rounding(text_model.model, first)
    is_noisy = once_for_all("noisy", Event)  # What one input of a data set shows holds for those after it.

    def check() -> None:
        again = text_model.outputs(masks, None, ())
        if not text_model.may_be_noisy:
            require_repeatable(first, again, half_rounding)
        elif not is_repeatable(first, again):
            is_noisy.set()

    spot_check("repeatable", check)
    text_model.is_noisy = is_noisy.is_set()
    return first


def evidence_of(text_model: TextModel) -> Evidence:
    def run(kept: Masks) -> Floats:
        return text_model.outputs(kept, None, ())

    n_players = len(text_model.spans)
    return Evidence(
        lambda: last_activation(text_model.model, lambda: run(end_masks(n_players)[:1])),
        lambda: run(np.random.default_rng(0).random((_N_PROBES, n_players)) < 0.5),
    )


def word_game(
    text_model: TextModel,
    readout: Readout,
    examples: Floats,
    imputer: ImputerOption | None,
    seed: int,
    precision: str = "auto",
    turns: tuple[Turn, ...] = (),
    notes: tuple[str, ...] = (),
) -> Game:
    """`examples` are from `example_outputs`."""
    if text_model.is_noisy and imputer is not None:
        raise ValueError("The model's outputs differ between calls, which is measured only without imputer=.")
    texts = text_model.texts
    spans = text_model.spans
    players = words.span_texts(texts, spans)
    device = str(placement(text_model.model)["device"]) if is_module(text_model.model) else "auto"
    masker = NoStandIns(text_model.masking) if imputer is None else make_masker(imputer, texts, spans, device)
    evaluator = Evaluator(_WordsAdapter(text_model, players), masker, draw_samples(masker, seed), text_model.batcher)
    if imputer is None:
        evaluator.remember(end_masks(len(players))[: len(examples)], examples)
    facts = Facts(
        noise=noise_name(text_model.noise_std),
        salience=NETWORK_SALIENCE,
        texts=texts,
        spans=tuple(spans),
        turns=turns,
        notes=notes,
        rounding=rounding(text_model.model, examples),
    )
    return in_precision(ImputedGame(players, evaluator, readout, facts, examples[0]), text_model.model, precision)


@dataclass(frozen=True, eq=False)
class _WordsAdapter(Adapter):
    text_model: TextModel
    players: list[str]
    noise_seeds: tuple[int, ...] = ()

    def outputs(self, batch: Batch) -> Floats:
        if isinstance(batch.masker, NoStandIns):
            return self.text_model.outputs(batch.kept, None, self.noise_seeds)
        replacements = np.where(batch.kept, "", self._stand_ins(batch))
        # Samples often draw the same words, and such rows are run once.
        _, first, inverse = np.unique(replacements.astype(str), return_index=True, return_inverse=True, axis=0)
        return self.text_model.outputs(batch.kept[first], replacements[first].tolist(), self.noise_seeds)[inverse]

    def _stand_ins(self, batch: Batch) -> np.ndarray:
        def fill(samples: Floats) -> np.ndarray:
            return batch.masker.fill(self.players, batch.hidden, samples)

        # A language model draws words apart from each other already, so one layer serves.
        if isinstance(batch.masker, LanguageModelMasker):
            return fill(batch.samples[0])
        return batch.stand_ins(fill, expand=lambda chosen: chosen)

    def slopes(self, presences: Floats, masker: Masker, score_gradient: ScoreGradient) -> Floats | None:
        interpolation = self.text_model.interpolation(self.noise_seeds) if isinstance(masker, NoStandIns) else None
        return None if interpolation is None else interpolation.slopes(presences, score_gradient)

    def predict(self, inputs: ModelInput) -> Floats:
        return self.text_model.predict(inputs)

    @property
    def has_format_1_inputs(self) -> bool:
        return self.text_model.has_format_1_inputs

    @property
    def is_network(self) -> bool:
        return is_module(self.text_model.model)

    @property
    def is_noisy(self) -> bool:
        return self.text_model.is_noisy

    def route(self) -> str | None:
        return self.text_model.route

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        return self.text_model.gains_from_bfloat16(n_rows)

    def in_bfloat16(self) -> "_WordsAdapter":
        return _WordsAdapter(self.text_model.in_bfloat16(), self.players, self.noise_seeds)

    def perturbed(self, rng: np.random.Generator) -> "_WordsAdapter":
        return _WordsAdapter(self.text_model, self.players, (*self.noise_seeds, seed_of(rng)))

    def identity(self) -> Identity:
        identity = self.text_model.identity()
        return identity._replace(input=(identity.input, self.noise_seeds))
