"""Explain many inputs."""

import os
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from interplay._utils.progress import progress
from interplay._utils.validation import (
    check_int,
)
from interplay.adapters.tabular.background import related_columns
from interplay.api import Focus, checked_method, explain, plain_options
from interplay.batch import workers
from interplay.batch.inputs import Games
from interplay.batch.run import Run
from interplay.batch.store import Store, as_files
from interplay.core.dynamic_batching import together
from interplay.core.game import Game
from interplay.core.subsets import end_masks
from interplay.methods.base import Method

_ROWS_A_CHUNK, _PROBED = 64, 3


def explain_many(
    games: Games | Sequence[Game],
    method: Method[Any] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    client: Any = None,
    parallel: bool = True,
    first: int = 0,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
) -> Any:
    """What `explain` gives for each game: as a list, or streamed into the folder `out`, as a `Run`.

    A run that was stopped goes on when it is started again. It records an input that fails, and goes on with the
    rest. Its inputs are numbered from `first`. Rows of a table share the model's batches and, if that pays and
    `parallel` allows it, all cores. With a Dask `client`, its workers do the explaining.
    """
    games = games if isinstance(games, Games) else Games(lambda game: game, list(games), {})
    method = checked_method(method)
    options = {
        "seed": check_int("seed", seed, 0),
        "reruns": check_int("reruns", reruns, 0),
        "focus": focus,
        "pick": pick,
    }
    work = partial(_explain_chunk, games.make, partial(explain, method=method, **options), out is not None)
    size, first = 1 if games.table is None else _ROWS_A_CHUNK, check_int("first", first, 0)
    tasks = [
        (start // size, (first + start, games.inputs[start : start + size])) for start in range(0, len(games), size)
    ]

    def run(tasks: list[Any], keep: Callable[[int, Any], None]) -> None:
        local = partial(workers.on_this_machine, parallel=parallel and games.table is not None)
        cluster = partial(workers.on_cluster, client=client, lost=None if out is None else _lost_chunk)
        with progress("Explaining") as update:
            for done, outcome in enumerate((local if client is None else cluster)(work, tasks), 1):
                keep(*outcome)
                update(done / len(tasks))

    if out is None:
        run(tasks, (chunks := dict[int, Any]()).__setitem__)
        return [result for chunk in sorted(chunks) for _, result in chunks[chunk]]
    store, identity = (
        Store(out),
        {"method": [type(method).__name__, plain_options(method)], "count": len(games), "first": first, "chunk": size},
    )
    identity |= {"settings": repr(options | _plain(games.settings)), "inputs": _digest(games)}
    with store.claimed(identity, _probes(games), related=[] if games.table is None else related_columns(games.table)):
        finished = store.finished()
        run([task for task in tasks if task[0] not in finished], store.write)
    if len(errors := (stored := Run(out)).errors):
        message = (
            f"{len(errors):,} of {len(games):,} inputs failed. The first is input {errors.index[0]}: {errors.iloc[0]}"
        )
        warnings.warn(message, UserWarning, stacklevel=2)
    return stored


def _explain_chunk(
    make: Callable[[Any], Game], verb: Callable[[Game], Any], stores: bool, chunk: tuple[int, Any]
) -> Any:
    def one(number: int, light: Any) -> tuple[int, Any]:
        try:
            return number, verb(make(light))
        except Exception as error:
            if stores:
                return number, f"{type(error).__name__}: {error}"
            error.add_note(f"This was input {number}.")
            raise

    tasks = (partial(one, *entry) for entry in enumerate(chunk[1], chunk[0]))
    outcomes = [outcome for _, outcome in sorted(together(tasks), key=lambda entry: entry[0])]
    return as_files(outcomes) if stores else outcomes


def _lost_chunk(chunk: tuple[int, Any]) -> Any:
    reason = "Its chunk ended every Dask worker that tried it, by a crash or for want of memory."
    return as_files([(number, reason) for number, _ in enumerate(chunk[1], chunk[0])])


def _plain(settings: dict[str, Any]) -> dict[str, str]:
    """Settings as text that is the same in every process. The batch size changes no result."""
    shown = {name: repr(value) for name, value in sorted(settings.items()) if name != "batch_size"}
    return {name: type(settings[name]).__name__ if " at 0x" in text else text for name, text in shown.items()}


def _digest(games: Games) -> str:
    if games.table is not None:
        columns = games.table.columns
        levels = [None if values is None else values.astype(str).tolist() for values in columns.levels]
        return str(joblib.hash([games.inputs, columns.background, columns.names, levels]))

    def content(light: Any) -> Any:
        if isinstance(light, Game):
            return light.players, repr(light.facts)
        if isinstance(light, str | PathLike):
            return Path(light).read_bytes() if os.path.isfile(light) else str(light)  # noqa: PTH113  (takes long texts)
        return np.asarray(light)

    return str(joblib.hash([joblib.hash(content(light)) for light in games.inputs]))


def _probes(games: Games) -> list[float | None]:
    """The first inputs' predictions and baselines."""
    scores: list[float | None] = []
    for place in range(min(len(games), _PROBED)):
        try:
            game = games[place]
            scores += game(end_masks(len(game.players))).tolist()
        except Exception:  # it will be recorded in its turn
            scores += [None, None]
    return scores
