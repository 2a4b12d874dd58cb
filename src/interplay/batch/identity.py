"""What a run folder is tied to: digests of its method, settings, inputs and model."""

from dataclasses import dataclass
from numbers import Integral

from interplay.api.arguments import check_game
from interplay.batch.inputs import Games
from interplay.core.content import UnknownContentError
from interplay.core.fingerprint import fingerprint
from interplay.core.game import Game, identify_games
from interplay.core.identification import Digests
from interplay.methods.base import Method
from interplay.methods.preddiff.method import PredDiff
from interplay.methods.screening import Focus
from interplay.results.result import Result

_ANSWER_OPTIONS = ("target", "split", "max_tokens", "template_options", "separator")


@dataclass(frozen=True)
class RunSettings:
    """What `explain` is called with for every input."""

    method: Method[Result]
    seed: int
    reruns: int
    focus: Focus
    pick: str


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


def identify_run(games: Games, first: FirstGame, first_number: int, settings: RunSettings) -> RunIdentity:
    digests = first.digests
    pick = settings.pick if isinstance(settings.focus, Integral) else None
    explain_settings = settings.seed, settings.reruns, settings.focus, pick
    probes = None if digests.probes is None else digests.probes.ravel().tolist()
    return RunIdentity(
        method_digest=fingerprint(settings.method),
        settings=fingerprint([explain_settings, digests.setup, _adapter_settings(games, first.game, settings.method)]),
        inputs=fingerprint([first_number, _inputs(games, digests)]),
        model=digests.model,
        probed_input=first.index,
        probes=probes,
    )


def _inputs(games: Games, digests: Digests) -> object:
    if games.is_list:
        return digests.input, [item if not isinstance(item, Game) else item.settings() for item in games.inputs]
    if games.prepared is not None:
        return games.inputs
    return [fingerprint(games.content_of(item)) for item in games.inputs]


def _adapter_settings(games: Games, game: Game, method: Method[Result]) -> object:
    """The options by what they come to, so that spelling out a default, or naming a class by its index, is no change.

    The masking, the noise and the background are in the digest of the set-up already.
    """
    if games.is_list:
        return None
    settings = game.settings()
    if game.facts.answer is not None:  # Its targets are one answer's sentences, which the others do not share.
        return settings["scale"], {name: games.option(name) for name in _ANSWER_OPTIONS}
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
