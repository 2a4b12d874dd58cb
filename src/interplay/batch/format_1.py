"""Going on with a run folder of format 1.

It knew a model only by the first three inputs' predictions and baselines. Before such a folder is tied to a model's
content, that model must therefore also give every stored prediction, which takes one row for each.
"""

import ast
import copy
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import joblib
import numpy as np

from interplay._utils.types import ModelInput
from interplay.adapters.tabular.row_model import CallModel
from interplay.adapters.tabular.trees.game import TreeGame
from interplay.api.arguments import check_game, recorded_options
from interplay.backends.wrappers import library, split_pipeline
from interplay.batch.dynamic_batching import run_together
from interplay.batch.folder import FolderStore
from interplay.batch.identity import RunSettings, scores_agree
from interplay.batch.inputs import Games
from interplay.batch.store import Description
from interplay.core.facts import LEAVES_ROUTE
from interplay.core.game import Game, with_format_1_defaults, without_closed_form
from interplay.core.subsets import end_masks
from interplay.results.result import Result

_PROBED_INPUTS = 3


def with_defaults_of(store: FolderStore, games: Games) -> Games:
    """An older run goes on as it began, so that its results are not mixed.

    Format 1 had other default targets and scales, and up to format 2 a linear model had no closed form. Nor
    were deep trees and CatBoost's scored from their leaves.
    """
    if not store.has_results():
        return games
    if store.description()["version"] < 3 and (games.prepared is not None or games.is_list):
        games = _on_route_of(store, games)
    if began_in_format_1(store.description()):
        return replace(games, make=partial(_make_with_old_defaults, games.make))
    if store.description()["version"] == 2 and (games.prepared is not None or games.is_list):
        return replace(games, make=partial(_make_without_closed_form, games.make))
    return games


def _on_route_of(store: FolderStore, games: Games) -> Games:
    """Trees stay off their leaves if the first results in the folder were sampled."""
    chunk = next(chunk for chunk in store.chunks() if len(store.finished(chunk)))
    outcomes = map(store.outcomes(chunk, 0), range(len(store.read("results", chunk, columns=["input"]))))
    if any(LEAVES_ROUTE in (each.facts.route or "") for each in outcomes if isinstance(each, Result)):
        return games
    prepared = games.prepared
    if prepared is not None and library(split_pipeline(prepared.setup.model.model)[1]) == "catboost":
        prepared = copy.copy(prepared)
        prepared.ensemble = None  # The digest of the folder's settings says that the model has no trees.
    return replace(games, make=partial(_make_off_the_leaves, games.make), prepared=prepared)


def _make_off_the_leaves(make: Callable[[ModelInput, CallModel], Game], item: ModelInput, call: CallModel) -> Game:
    game = make(item, call)
    return game.off_the_leaves("the run began without them") if isinstance(game, TreeGame) else game


def _make_without_closed_form(make: Callable[[ModelInput, CallModel], Game], item: ModelInput, call: CallModel) -> Game:
    return without_closed_form(check_game(make(item, call)))


def began_in_format_1(description: Description) -> bool:
    return bool(description.get("first_version", description["version"]) == 1)


def _make_with_old_defaults(make: Callable[[ModelInput, CallModel], Game], item: ModelInput, call: CallModel) -> Game:
    return with_format_1_defaults(check_game(make(item, call)))


def differences(
    store: FolderStore,
    stored: Description,
    games: Games,
    first_number: int,
    settings: RunSettings,
    is_vouched_for: bool,
) -> list[str]:
    """In what a run differs from the stored one. A user's key vouches for the model's stored predictions."""
    method = settings.method
    same_inputs = (stored["count"], stored["first"], stored["inputs"]) == (len(games), first_number, _digest(games))
    is_same = {
        "method": stored["method"] == [type(method).__name__, recorded_options(method)],
        "settings": settings.targets is None and _has_settings(stored["settings"], games, settings),
        "inputs": same_inputs,
    }
    if all(is_same.values()):
        is_same["model"] = _gives_probes(stored["probes"], games) and (
            is_vouched_for or _gives_predictions(store, games, first_number)
        )
    return [name for name, same in is_same.items() if not same]


def _as_text(options: Mapping[str, object]) -> dict[str, str]:
    texts = {name: repr(value) for name, value in sorted(options.items()) if name != "batch_size"}
    return {name: type(options[name]).__name__ if " at 0x" in text else text for name, text in texts.items()}


def _has_settings(stored: str, games: Games, settings: RunSettings) -> bool:
    """The folder has the `repr` of each option that was given. One that is left out counts as its default."""
    of_explain = {"seed": settings.seed, "reruns": settings.reruns, "focus": settings.focus, "pick": settings.pick}
    given = of_explain | _as_text(games.options)
    if repr(given) == stored:
        return True
    try:
        parsed = ast.literal_eval(stored)
    except (ValueError, SyntaxError):
        return False
    defaults = _as_text(games.defaults)
    return all(str((defaults | given).get(name)) == str((defaults | parsed).get(name)) for name in {*given, *parsed})


def _digest(games: Games) -> str:
    if games.background is None:
        return str(joblib.hash([joblib.hash(_content(item)) for item in games.inputs]))
    columns = games.background.columns
    levels = [None if values is None else values.astype(str).tolist() for values in columns.levels]
    return str(joblib.hash([games.inputs[:], columns.background, columns.names, levels]))


def _content(item: ModelInput) -> object:
    if isinstance(item, Game):
        return item.players, repr(item.facts)
    if isinstance(item, str | os.PathLike):
        # Unlike Path.is_file, this takes a text that is too long to be a path.
        return Path(item).read_bytes() if os.path.isfile(item) else str(item)  # noqa: PTH113
    return np.asarray(item)


def _gives_probes(stored: list[float | None], games: Games) -> bool:
    expected: list[float] = []
    found: list[float] = []
    for index in range(min(len(games), _PROBED_INPUTS)):
        ends = [score for score in stored[2 * index : 2 * index + 2] if score is not None]
        if ends:  # Otherwise the input had failed.
            game = games[index]
            expected += ends
            found += game(end_masks(len(game.players))).tolist()
    return scores_agree(expected, found)


def _gives_predictions(store: FolderStore, games: Games, first_number: int) -> bool:
    def prediction(number: int, result: Result, call: CallModel) -> float:
        [item] = games.items(number - first_number, number - first_number + 1)
        game = games.make(item, call)
        # PredDiff's prediction is on a scale of its own, which says nothing against the model.
        return game.prediction() if game.settings()["scale"] == result.facts.score else result.prediction

    expected: list[float] = []
    found: list[float] = []
    for chunk in store.chunks():
        outcome_at = store.outcomes(chunk, 0)
        start = first_number + chunk * games.chunk_size
        results = {number: cast(Result, outcome_at(number - start)) for number in store.finished(chunk).tolist()}
        expected += [result.prediction for result in results.values()]
        found += run_together([partial(prediction, *entry) for entry in results.items()])
    return scores_agree(expected, found)
