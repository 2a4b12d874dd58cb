"""What stored work is tied to: digests of the content of a game's model, set-up and input."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from interplay.core.evaluator import Evaluator, Rows
from interplay.core.identity.fingerprint import Content, content_in_use, fingerprint
from interplay.core.subsets import Floats, Masks, end_masks


class Digests(NamedTuple):
    model: str
    setup: str  # with the masker
    input: str
    probes: Floats | None  # The outputs for `probe_masks`; None where a key names the model, which is then not called.
    content: Content | None = None  # What the digests were made from, unless there is a key.


def probe_masks(n_players: int) -> Masks:
    """All players, none, and every other one."""
    return np.vstack([end_masks(n_players), np.arange(n_players) % 2 == 0])


def probe_rows(evaluator: Evaluator, n_players: int) -> Rows:
    last_sample = len(evaluator.samples) - 1
    return evaluator.rows(probe_masks(n_players), np.arange(3), np.array([0, 0, last_sample]))


def check_key(key: str) -> str:
    if not isinstance(key, str) or not key:
        raise ValueError(f"key must be a text that names the model, not {key!r}.")
    return key


def identify(evaluator: Evaluator, n_players: int, key: str | None, others: Sequence[Evaluator] = ()) -> Digests:
    """Identify an evaluator, or a list of it and `others` as a whole. Only the first one's model is called.

    Raises:
        UnknownContentError: If there is no `key`, and the model's content cannot be known.
    """
    evaluators = [evaluator, *others]
    identities = [each.adapter.identity() for each in evaluators]
    models = [identity.model for identity in identities]
    setups = [(identity.setup, each.masker.identity()) for identity, each in zip(identities, evaluators, strict=True)]
    # In a cache, the samples are part of each row's key instead.
    inputs = [identity.input for identity in identities], [other.samples for other in others]
    own_keys = [each.adapter.own_key() for each in evaluators]
    if key is None and all(own_keys):
        key = fingerprint(own_keys)
    if key is not None:
        return Digests(fingerprint(check_key(key)), fingerprint(setups), fingerprint(inputs), None)

    rows = probe_rows(evaluator, n_players)
    # The first call lets the model load whatever it loads lazily. The second shows what every call changes.
    outputs = [evaluator.run_uncached(rows.take(np.array([0])))]
    content = content_in_use(
        [models, setups, inputs], lambda: outputs.append(evaluator.run_uncached(rows.take(np.array([1, 2]))))
    )
    model, setup, input_ = content.digests()
    return Digests(model, setup, input_, np.concatenate(outputs), content)


class ModelGuard:
    """Keeps a model that was changed in place, as by fitting it again, from writing into its former cache."""

    def __init__(self, evaluator: Evaluator, n_players: int, digests: Digests) -> None:
        self._evaluator = evaluator
        self._n_players = n_players
        self._digests = digests
        self._process = os.getpid()  # Another process has a copy of the model, which nobody changes.
        self._is_due = True

    def arm(self) -> None:
        """Look at the model again before the next write. Every explanation begins with this."""
        self._is_due = True

    def check(self) -> None:
        content = self._digests.content
        if not self._is_due or content is None or os.getpid() != self._process:
            return
        looks_the_same = content.first_is_still([self._evaluator.adapter.identity().model])
        if not looks_the_same and identify(self._evaluator, self._n_players, None).model != self._digests.model:
            raise ValueError(
                "The model has changed since cached() was called. Make the game again. If the change does not affect "
                "its outputs, name the model with key=."
            )
        self._is_due = False
