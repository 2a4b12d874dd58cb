"""Whether a folder's results belong to the run that is about to start."""

from dataclasses import asdict

from interplay.adapters.tabular.background import related_columns
from interplay.api.arguments import recorded_options
from interplay.batch import format_1
from interplay.batch.identity import FirstGame, RunIdentity, RunSettings, identify_run
from interplay.batch.inputs import Games
from interplay.batch.store import Description, Store, scores_agree
from interplay.core.game import probe_outputs


def claim(
    store: Store, games: Games, first: FirstGame | None, first_number: int, settings: RunSettings, key: str | None
) -> set[int]:
    """Tie a locked folder to this run, or refuse it. Returns the numbers of the inputs that are finished already.

    `first` is None if no input's game can be made, which only a folder without results takes.
    """
    identity = None if first is None else identify_run(games, first, first_number, settings)
    finished = store.finished_inputs()
    if not finished:  # A folder of nothing but errors has nothing to lose.
        store.clear()
        store.describe(_description(games, first_number, settings, identity))
        return finished
    assert identity is not None
    stored = store.description()
    has_same_outputs = False
    if stored["version"] == 1:
        differences = format_1.differences(store, stored, games, first_number, settings, key is not None)
    else:
        differences = _differences(stored, identity, key)
        if differences == ["model"] or (not differences and key == stored["model"]):
            has_same_outputs = _gives_probes(stored, games)
            if not has_same_outputs:
                differences = ["model"]
    if differences:
        message = f"{store.folder} holds a run that differs in its {' and '.join(differences)}. Choose another folder."
        if has_same_outputs and stored["model"] not in (identity.model, key):
            message += f" If the model still gives the same outputs, go on with key={stored['model']!r} (or --key)."
        raise ValueError(message)
    if stored["version"] == 1:
        store.describe(_description(games, first_number, settings, identity) | {"first_version": 1})
    return finished


def _differences(stored: Description, identity: RunIdentity, key: str | None) -> list[str]:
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


def _description(games: Games, first_number: int, settings: RunSettings, identity: RunIdentity | None) -> Description:
    return {
        "method": [type(settings.method).__name__, recorded_options(settings.method)],
        "count": len(games),
        "first": first_number,
        "chunk": games.chunk_size,
        "related": [] if games.background is None else related_columns(games.background),
        **({} if identity is None else asdict(identity)),
    }
