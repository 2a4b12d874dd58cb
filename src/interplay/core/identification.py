"""What stored work is tied to: digests of the content of a game's model, set-up and input."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from interplay.core.evaluator import Evaluator
from interplay.core.fingerprint import fingerprint, fingerprint_in_use
from interplay.core.subsets import Floats, Masks, end_masks


class Digests(NamedTuple):
    model: str
    setup: str  # with the masker
    input: str
    probes: Floats | None  # The outputs for `probe_masks`; None where a key names the model, which is then not called.


def probe_masks(n_players: int) -> Masks:
    """All players, none, and every other one."""
    return np.vstack([end_masks(n_players), np.arange(n_players) % 2 == 0])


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
    if key is not None:
        return Digests(fingerprint(check_key(key)), fingerprint(setups), fingerprint(inputs), None)

    last_sample = len(evaluator.samples) - 1
    rows = evaluator.rows(probe_masks(n_players), np.arange(3), np.array([0, 0, last_sample]))
    # The first call lets the model load whatever it loads lazily. The second shows what every call changes.
    outputs = [evaluator.run_uncached(rows.take(np.array([0])))]
    model, setup, input_ = fingerprint_in_use(
        [models, setups, inputs], lambda: outputs.append(evaluator.run_uncached(rows.take(np.array([1, 2]))))
    )
    return Digests(model, setup, input_, np.concatenate(outputs))
