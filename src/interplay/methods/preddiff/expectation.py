"""PredDiff's expectations over draws, their effects, and intervals from resampling the draws."""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from interplay._utils.progress import batches
from interplay._utils.validation import (
    class_index,
)
from interplay.core.protocols import SampleOutputs
from interplay.core.subsets import Floats, Masks, Members, all_masks, and_effects, or_effects
from interplay.methods.context import RunContext

_RESAMPLES, _MOST_WEIGHTS = 399, 1 << 21
_MOST_VALUES = 1 << 19  # outputs, or resampled means, at once


_limiting = threading.Lock()


@cache
def _blas() -> Any:
    """After a product, BLAS threads keep spinning, and would take half the processor from the model's next call."""
    return ThreadpoolController().select(user_api="blas")


@lru_cache(maxsize=4)
def _weights(draws: int) -> Floats:
    """The plain mean in column 0, and a bootstrap resample's in each other. Many draws are resampled in blocks."""
    count = min(draws, _MOST_WEIGHTS // _RESAMPLES)
    resamples = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES * (draws > 1))
    return np.vstack([np.ones(count), resamples]).T.copy()


class Expectation:
    def __init__(
        self,
        drawing: SampleOutputs,
        context: RunContext,
        chance: Any,
        draws: int,
        factorise: bool,
        training_size: int | None,
        temperature: float | None,
        confidence: float,
    ) -> None:
        self._drawing, self._context, self._chance, self._draws, self._factorise = (
            drawing,
            context,
            chance,
            draws,
            factorise,
        )
        self._size, self._temperature, self._known = training_size, temperature, dict[bytes, Floats]()
        tail = round((1 - confidence) / 2 * (_RESAMPLES + 1))
        self._ranks = [tail - 1, _RESAMPLES - tail]
        self.own = float(self._score(self._read(context.original_output(drawing))))

    def _read(self, outputs: Floats) -> Floats:
        """What is averaged: the score, or the probabilities of the classes explained."""
        if self._drawing.classes is None:
            return outputs
        return np.exp(_tempered(outputs, self._temperature)[..., self._drawing.explained])

    def _score(self, means: Floats) -> Floats:
        if (classes := self._drawing.classes) is None:
            return means[..., 0]
        if self._size:
            means = (means * self._size + 1) / (self._size + len(classes))
        elif not means.all():
            raise ValueError("A mean probability is 0, and has no logarithm. Use laplace=True with a training_size.")
        bits = np.log2(means)
        return bits[..., 0] - bits[..., 1:].sum(-1)

    def _outputs(self, units: Masks) -> Floats:
        """(sets, subsets, draws, width). Where nothing is random, a subset that sets share is scored once."""
        sets, size, n = units.shape
        if self._draws > 1:
            return self._read(self._context.sample_outputs(self._drawing, units, self._chance, self._factorise))
        removed = (all_masks(size)[1:] @ units).reshape(-1, n)
        keys = [row.tobytes() for row in np.packbits(removed, 1)]
        if new := {key: place for place, key in enumerate(keys) if key not in self._known}:
            outputs = self._read(
                self._context.sample_outputs(self._drawing, removed[list(new.values()), None], self._chance, False)
            )
            self._known.update(zip(new, outputs[:, 0], strict=True))
        return np.array([self._known[key] for key in keys]).reshape(sets, 2**size - 1, 1, -1)

    def _means(self, outputs: Floats) -> Floats:
        """(sets, subsets, the mean and its resamples, width)"""
        weights = _weights(self._draws)
        outputs, sizes = outputs.swapaxes(-1, -2), np.ones(len(weights))
        if len(weights) < self._draws:
            starts = np.arange(len(weights)) * self._draws // len(weights)
            outputs, sizes = np.add.reduceat(outputs, starts, -1), np.diff(starts, append=self._draws)
        with _limiting, _blas().limit(limits=1):
            sums = (outputs.reshape(-1, len(weights)) @ weights).reshape(*outputs.shape[:-1], -1)
        return (sums / (self._draws if len(weights) == self._draws else sizes @ weights)).swapaxes(-1, -2)

    def effects(self, sets: Sequence[Members], n: int, parts: bool = True) -> list[Floats]:
        """For sets of one size: their relevances and, with `parts`, the raw and the shielded effects of their subsets.

        Each is (estimate [, low, high], sets, subsets in table order). They are the OR and the AND effects of the
        game on the set alone.
        """
        size, found = len(sets[0]), []
        values = 2**size * max(self._draws * len(self._drawing.classes or "1"), _weights(self._draws).shape[1], n // 8)
        for batch in batches(len(sets), max(_MOST_VALUES // values, 1), "SampleOutputs"):
            scores = self._score(self._means(self._outputs(np.array(sets[batch])[..., None] == np.arange(n))))
            effects = [(self.own - scores[:, -1])[..., None]]
            if parts:
                removed = np.concatenate([np.zeros_like(scores[:, :1]), scores - self.own], 1).swapaxes(1, 2)
                effects += [of(removed[..., ::-1])[..., 1:] for of in (or_effects, and_effects)]
            found.append([self._interval(resampled) for resampled in effects])
        return [np.concatenate(kind, 1) for kind in zip(*found, strict=True)]

    def _interval(self, resampled: Floats) -> Floats:
        if self._draws == 1:
            return resampled.swapaxes(0, 1)
        bounds = np.sort(resampled[:, 1:], 1)[:, self._ranks]
        return np.concatenate([resampled[:, :1], bounds], 1).swapaxes(0, 1)


def _tempered(log_probabilities: Floats, temperature: float | None) -> Floats:
    if temperature is None:
        return log_probabilities
    from scipy.special import log_softmax

    return log_softmax(log_probabilities / temperature, -1)


def fitted_temperature(drawing: SampleOutputs, inputs: Any, labels: Any) -> float:
    """The temperature under which held-out labels are most likely."""
    from scipy.optimize import minimize_scalar

    labels = np.asarray(labels).tolist()
    places = {label: class_index(label, drawing.classes or ()) for label in set(labels)}
    outputs = drawing.predict(inputs)
    if len(outputs) != len(labels):
        raise ValueError(f"The calibration data has {len(outputs):,} inputs but {len(labels):,} labels.")
    truth = np.array([places[label] for label in labels])
    possible = np.flatnonzero(np.isfinite(outputs[np.arange(len(truth)), truth]))  # no temperature moves a 0
    if not len(possible):
        raise ValueError("The model gives every calibration label a probability of 0.")

    def surprise(logarithm: float) -> float:
        return -float(_tempered(outputs, np.exp(logarithm))[possible, truth[possible]].mean())

    return float(np.exp(minimize_scalar(surprise, bounds=(-4, 4), method="bounded").x))
