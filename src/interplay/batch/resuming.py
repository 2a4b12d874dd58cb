"""A run's description, and whether a folder's results belong to the run that is about to start."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from interplay.adapters.tabular.background import Background, related_columns
from interplay.api.arguments import recorded_options
from interplay.batch import backgrounds, format_1
from interplay.batch.folder import FolderStore
from interplay.batch.identity import (
    FirstGame,
    RunIdentity,
    RunSettings,
    find_first_game,
    identify_run,
    inputs_digest,
    scores_agree,
)
from interplay.batch.inputs import Games
from interplay.batch.store import VERSION, Description
from interplay.core.game import Game, probe_outputs
from interplay.core.readout_choice import PREDICTED


def describe(
    games: Games, game: Game | None, first_number: int, settings: RunSettings, exact_size: int | None
) -> Description:
    """What it takes to read a run. `game` is one of the `games`, if one was made."""
    is_table = game is not None and games.have_same_players
    # A row is no answer. Its facts are not asked, since they would read a model's trees, which PredDiff never needs.
    is_answer = game is not None and games.prepared is None and game.facts.answer is not None
    return {
        "method": [type(settings.method).__name__, recorded_options(settings.method)],
        "count": len(games),
        "first": first_number,
        "chunk": exact_size or games.chunk_size,
        "targets": None if settings.targets is None else _plain(settings.targets),
        "players": list(game.players) if game is not None and is_table else None,
        "groups": _group_names(games.background) if is_table and games.background is not None else [],
        "labels": _plain(game.targets) if game is not None and is_table else [],
        "has_index": games.has_index,
        "is_regrouped": games.is_regrouped,
        "is_sparse": games.is_sparse,
        "has_matrices": exact_size is not None,
        "background": None if games.background is None else backgrounds.profile(games.background),
        "outputs": None if game is None or is_answer else _outputs(games, game),
    }


def _outputs(games: Games, game: Game) -> dict[str, object]:
    """What it takes to tell a right prediction from a wrong one."""
    return {
        "returns": game.settings()["returns"],
        "classes": _plain(game.targets),
        "explains_predicted": not games.is_list and games.option("target") in (None, PREDICTED),
    }


def _group_names(background: Background) -> list[str]:
    """The players that are not one column under its own name."""
    names = background.columns.names
    players = zip(background.players, background.player_columns, strict=True)
    return [player for player, columns in players if len(columns) > 1 or names[columns[0]] != player]


def _plain(labels: Sequence[object]) -> list[object]:
    """Labels and pairs of them as JSON has them."""
    return [_plain(label) if isinstance(label, tuple) else _plain_label(label) for label in labels]


def _plain_label(label: object) -> object:
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)


def claim(
    store: FolderStore,
    games: Games,
    first: FirstGame | None,
    first_number: int,
    settings: RunSettings,
    key: str | None,
    exact_size: int | None,
) -> None:
    """Tie a locked folder to this run, or refuse it. A folder that has results keeps its format and its chunks.

    `first` is None if no input's game can be made, which only a folder without results takes.
    """

    def new_description(identity: RunIdentity | None, exact_size: int | None) -> Description:
        description = describe(games, None if first is None else first.game, first_number, settings, exact_size)
        related = [] if games.background is None else related_columns(games.background)
        return description | {"related": related} | ({} if identity is None else asdict(identity))

    if not store.has_results():  # A folder of nothing but errors has nothing to lose.
        identity = None if first is None else identify_run(games, first, first_number, settings, VERSION, len(games))
        for chunk in store.chunks():
            store.remove(chunk)
        store.describe(new_description(identity, exact_size))
        return
    assert first is not None
    stored = store.description()
    version = max(stored["version"], 2)
    # A run may grow at its end, so only as many inputs are compared as the folder has.
    identity = identify_run(games, first, first_number, settings, version, min(stored["count"], len(games)))
    has_same_outputs = False
    if stored["version"] == 1:
        differences = format_1.differences(store, stored, games, first_number, settings, key is not None)
    else:
        differences = _differences(stored, identity, key)
        if differences == ["settings"] and (earlier := _as_before_growing(games, first, stored["count"], key)):
            before = identify_run(games, earlier, first_number, settings, version, stored["count"])
            differences = _differences(stored, before, key)
        if differences == ["model"] or (not differences and key == stored["model"]):
            has_same_outputs = _gives_probes(stored, games)
            if not has_same_outputs:
                differences = ["model"]
    if differences:
        message = f"{store.folder} holds a run that differs in its {' and '.join(differences)}. Choose another folder."
        if "settings" in differences and games.background is not None:
            message += " The background is a setting, so a run that is to grow needs a fixed one (--background)."
        if has_same_outputs and stored["model"] not in (identity.model, key):
            message += f" If the model still gives the same outputs, go on with key={stored['model']!r} (or --key)."
        raise ValueError(message)
    if stored["version"] == 1:
        store.describe(new_description(identity, None) | {"version": version, "first_version": 1})
    elif len(games) > stored["count"]:
        digest = inputs_digest(games, first.digests, first_number, version, len(games))
        store.describe(stored | {"count": len(games), "inputs": digest, "settings": identity.settings})


def _as_before_growing(games: Games, first: FirstGame, count: int, key: str | None) -> FirstGame | None:
    """The first game with the set-up of `count` rows. Further rows change that by how categories are numbered."""
    if games.of_first is None or len(games) <= count:
        return None
    earlier = find_first_game(games.of_first(count), key)
    if not isinstance(earlier, FirstGame):
        return None
    return replace(first, digests=first.digests._replace(setup=earlier.digests.setup))


def _differences(stored: Description, identity: RunIdentity, key: str | None) -> list[str]:
    if "inputs" not in stored:
        return ["origin: it was saved from memory, so it cannot go on"]
    same_model = stored["model"] in (identity.model, key)
    is_same = {
        "method": stored["method_digest"] == identity.method_digest,
        "inputs": stored["inputs"] == identity.inputs,
        "settings": stored["settings"] == identity.settings,
        "model": same_model,
    }
    same_input_was_probed = all(is_same.values()) and stored["probed_input"] == identity.probed_input
    if same_input_was_probed and stored["probes"] and identity.probes:
        is_same["model"] = scores_agree(stored["probes"], identity.probes)
    return [name for name, same in is_same.items() if not same]


def _gives_probes(stored: Description, games: Games) -> bool:
    """Whether the model gives the outputs that the run began with, as far as the folder has them."""
    if not stored["probes"]:
        return True
    return scores_agree(stored["probes"], probe_outputs(games[stored["probed_input"]]).ravel().tolist())
