"""What a run folder is tied to: digests of its method, settings, inputs and model."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from interplay._utils.types import Target
from interplay.api.arguments import check_game
from interplay.batch.inputs import Games
from interplay.core.game import Game, identify_games
from interplay.core.identity.content import UnknownContentError
from interplay.core.identity.digests import Digests
from interplay.core.identity.fingerprint import fingerprint
from interplay.methods.base import Method
from interplay.methods.preddiff.method import PredDiff
from interplay.methods.screening import Focus
from interplay.results.result import Result

_ANSWER_OPTIONS = ("target", "split", "max_tokens", "template_options", "separator")
# Two runs of a model agree if they differ by less than this share of each score, plus this share of the largest.
_RELATIVE_TOLERANCE = 1e-4
_SCALE_TOLERANCE = 1e-5
_HASHED_VALUES = 1 << 20  # So many values of a table are in memory at once. The digest does not depend on it.


class RunSettings(NamedTuple):
    """What `explain` is called with for every input, or `explain_each` if there are `targets`."""

    method: Method[Result]
    seed: int
    reruns: int
    focus: Focus
    pick: str
    targets: tuple[Target, ...] | None = None


@dataclass(frozen=True)
class FirstGame:
    """The first input whose game can be made and called. Its model and set-up are those of all others."""

    index: int
    game: Game
    digests: Digests


@dataclass(frozen=True)
class RunIdentity:
    """A run goes on in a folder only if all four digests are equal, and the model gives the same `probes`."""

    method_digest: str
    settings: str
    inputs: str
    model: str
    probed_input: int
    probes: list[float] | None


def scores_agree(stored: Sequence[float], fresh: Sequence[float]) -> bool:
    """Whether scores are the same up to a model's rounding."""
    scale = np.abs(stored).max(initial=0)
    return len(stored) == len(fresh) and np.allclose(fresh, stored, _RELATIVE_TOLERANCE, _SCALE_TOLERANCE * scale)


def find_first_game(games: Games, key: str | None) -> FirstGame | list[Exception]:
    """The first game or, if there is none, the error of every input."""
    errors: list[Exception] = []
    others = [item for item in games.inputs if isinstance(item, Game)] if games.is_list else []
    for index in range(len(games)):
        try:
            game = check_game(games[index])
            return FirstGame(index, game, identify_games(game, others, key))
        except UnknownContentError:
            raise
        except Exception as error:
            errors.append(error.with_traceback(None))
    return errors


def identify_run(
    games: Games, first: FirstGame, first_number: int, settings: RunSettings, version: int, n_inputs: int
) -> RunIdentity:
    """The identity that a folder of this format has for the first `n_inputs`."""
    digests = first.digests
    pick = settings.pick if isinstance(settings.focus, Integral) else None
    explain_settings = settings.seed, settings.reruns, settings.focus, pick, *(settings.targets or ())
    probes = None if digests.probes is None else digests.probes.ravel().tolist()
    return RunIdentity(
        method_digest=fingerprint(settings.method),
        settings=fingerprint([explain_settings, digests.setup, _adapter_settings(games, first.game, settings.method)]),
        inputs=inputs_digest(games, digests, first_number, version, n_inputs),
        model=digests.model,
        probed_input=first.index,
        probes=probes,
    )


def inputs_digest(games: Games, digests: Digests, first_number: int, version: int, n_inputs: int) -> str:
    content: object
    if games.is_list:
        content = digests.input, [item if not isinstance(item, Game) else item.settings() for item in games.inputs]
    elif games.prepared is None:
        content = [fingerprint(games.content_of(item)) for item in games.inputs[:n_inputs]]
        if games.own_index is not None and version >= 3:
            content = content, games.own_index[:n_inputs].tolist()
    elif version >= 3:
        content = _rows_digest(games, n_inputs)
    else:
        content = games.inputs if n_inputs == len(games) else games.inputs[:n_inputs]
    if games.labels is not None:
        content = content, list(map(repr, games.labels[:n_inputs]))
    return fingerprint([first_number, content])


def _rows_digest(games: Games, n_rows: int) -> str:
    """It covers the rows' index and typed values, which are read a block at a time."""
    digest = hashlib.sha256()
    step = max(_HASHED_VALUES // max(games.frame(0, 1).shape[1], 1), 1)
    for start in range(0, n_rows, step):
        frame = games.frame(start, min(start + step, n_rows))
        # Objects need not be hashable, and the text of 1 is not that of "1".
        as_text = {
            position: column.map(repr) for position, (_, column) in enumerate(frame.items()) if column.dtype == object
        }
        for position, column in as_text.items():
            frame.isetitem(position, column)
        digest.update(pd.util.hash_pandas_object(frame).to_numpy().astype("<u8").tobytes())
    return digest.hexdigest()


def _adapter_settings(games: Games, game: Game, method: Method[Result]) -> object:
    """The options by what they come to, so that spelling out a default, or naming a class by its index, is no change.

    The masking, the noise and the background are in the digest of the set-up already.
    """
    if games.is_list:
        return None
    settings = game.settings()
    if game.facts.answer is not None:  # Its targets are one answer's sentences, which the others do not share.
        return settings["scale"], {name: games.option(name) for name in _ANSWER_OPTIONS}
    settings.pop("label", None)  # The labels are part of the inputs.
    if games.option("target") is None:
        del settings["target"]  # It is each input's own prediction.
    settings |= {name: games.option(name) for name in ("seed", "segments")}
    settings |= {name: games.option(name) for name in ("query", "tag_of") if games.option(name) is not None}
    settings["players"] = games.option("players") or "words"
    if games.prepared is not None:
        ensemble = games.prepared.ensemble
        settings["players"] = game.players
        settings["rows on leaves"] = None if ensemble is None else len(ensemble.background_rows)
        if isinstance(method, PredDiff):
            settings["picks its imputer"] = games.prepared.setup.masker_is_default
    if not isinstance(method, PredDiff):
        del settings["as classifier"]
    return settings
