"""Explaining many inputs."""

import math
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, cast, overload

from interplay._utils.progress import DataSetWork, tracking
from interplay._utils.types import FilePath, ModelInput
from interplay._utils.validation import check_choice, check_int
from interplay.adapters.tabular.row_model import CallModel
from interplay.api.arguments import check_method, planned_cost, time_limit
from interplay.api.explain import explain
from interplay.batch import format_1, workers
from interplay.batch.dynamic_batching import as_they_finish, run_together
from interplay.batch.identity import FirstGame, RunSettings, find_first_game
from interplay.batch.inputs import Games, as_games
from interplay.batch.resuming import claim
from interplay.batch.run import Run
from interplay.batch.store import Store
from interplay.batch.tables import Outcome, Tables, as_tables
from interplay.batch.workers import Items, Job, Part, Task
from interplay.core.game import Game
from interplay.core.identification import check_key
from interplay.methods.base import Method
from interplay.methods.screening import Focus, focus_or_zoom
from interplay.results.result import Result

if TYPE_CHECKING:
    import distributed

MakeGame = Callable[[ModelInput, CallModel], Game]

_CRASH = "It ended every worker that tried it, by a crash or for want of memory."


@overload
def explain_many(
    games: Games | Iterable[Game],
    method: Method[Result] | None = None,
    *,
    out: FilePath,
    key: str | None = None,
    client: "distributed.Client | None" = None,
    parallel: bool = True,
    first: int = 0,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
    zoom: bool | int = False,
) -> Run: ...
@overload
def explain_many(
    games: Games | Iterable[Game],
    method: Method[Result] | None = None,
    *,
    out: None = None,
    client: "distributed.Client | None" = None,
    parallel: bool = True,
    first: int = 0,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
    zoom: bool | int = False,
) -> list[Result]: ...
def explain_many(
    games: Games | Iterable[Game],
    method: Method[Result] | None = None,
    *,
    out: FilePath | None = None,
    key: str | None = None,
    client: "distributed.Client | None" = None,
    parallel: bool = True,
    first: int = 0,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
    zoom: bool | int = False,
) -> Run | list[Result]:
    """Give what `explain` would for each of many inputs.

    Args:
        games: From `tabular_many`, `text_many`, `image_many` or `answer_many`, or a list of games.
        method: By default `Concise()`.
        out: A folder to stream the results into. A run that was stopped goes on when it is started again. An input
            that fails is recorded there while the rest go on; without a folder, it raises.
        key: A name for the model of that folder, in place of its content. One that calls a service needs it.
        client: A Dask client, whose workers then do the explaining.
        parallel: Whether rows of a table may go to one process for each core, where that pays.
        first: The number of the first input.
        seed: As for `explain`, and the same for every input.
        reruns: As for `explain`.
        focus: As for `explain`.
        pick: As for `explain`.
        zoom: As for `explain`.

    Returns:
        A `Run` with `out`, and else a list of results.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> rows = np.random.default_rng(0).normal(size=(20, 3))
        >>> run = ip.explain_many(ip.tabular_many(lambda x: x[:, 0] * x[:, 1], rows, rows), out="run")
        >>> len(run), run.summary().players[0]
        (20, ('x0', 'x1'))
    """
    games = as_games(games)
    check_choice("way to pick", pick, ["relevant", "random"])
    check_int("first", first, minimum=0)
    seed = check_int("seed", seed, minimum=0)
    focus = focus_or_zoom(focus, zoom, pick)
    settings = RunSettings(check_method(method), seed, check_int("reruns", reruns, minimum=0), focus, pick)
    parallel = parallel and games.prepared is not None
    if out is not None:
        return _explain_into(Store(out), games, int(first), settings, key, client, parallel)
    if key is not None:
        raise ValueError("key= names the model of a folder, so it goes with out=.")
    job = Job(partial(_explain_or_raise, games.make, settings), _raise_crash)
    parts_by_chunk: dict[int, list[list[Result]]] = {}
    tasks = _tasks(games, first, finished=set())
    _run_tasks(job, tasks, games, settings, client, parallel, deliver=parts_by_chunk.__setitem__)
    return [result for chunk in sorted(parts_by_chunk) for part in parts_by_chunk[chunk] for result in part]


def _explain_into(
    store: Store,
    games: Games,
    first_number: int,
    settings: RunSettings,
    key: str | None,
    client: "distributed.Client | None",
    parallel: bool,
) -> Run:
    games = format_1.with_defaults_of(store, games)
    found = find_first_game(games, None if key is None else check_key(key))
    if isinstance(found, FirstGame):
        _refuse_what_all_inputs_would(games, found.game, settings)
    with store.locked():
        if isinstance(found, FirstGame):
            finished = claim(store, games, found, first_number, settings, key)
            job = Job(partial(_explain_or_record, games.make, settings), _record_crash)
            tasks = _tasks(games, first_number, finished)
            _run_tasks(job, tasks, games, settings, client, parallel, deliver=store.write)
        elif found and store.finished_inputs():
            raise ValueError(f"Every input fails, so {store.folder} is left as it was: {_error_text(found[0])}")
        else:
            claim(store, games, None, first_number, settings, key)
            for chunk, items in _tasks(games, first_number, finished=set()):
                errors = [Outcome(number, _error_text(found[number - first_number])) for number, _ in items]
                store.write(chunk, [as_tables(errors)])
    run = Run(store.folder)
    errors = run.errors
    if len(errors):
        message = f"{len(errors):,} of {len(games):,} inputs failed. The first is input {errors.index[0]}: "
        warnings.warn(message + errors.iloc[0], UserWarning, stacklevel=3)
    return run


def _refuse_what_all_inputs_would(games: Games, game: Game, settings: RunSettings) -> None:
    """Refuse before any work what is no fault of one input."""
    if not games.is_list:
        game.require_target()
    is_grid = isinstance(games.option("segments"), tuple)
    if games.prepared is not None or is_grid:  # All games then have the same players.
        planned_cost(game, settings.method, settings.reruns, settings.focus, settings.pick)


def _tasks(games: Games, first_number: int, finished: set[int]) -> list[Task]:
    """The inputs that are still to do, in chunks."""
    tasks = []
    for chunk, start in enumerate(range(0, len(games), games.chunk_size)):
        numbered = enumerate(games.inputs[start : start + games.chunk_size], first_number + start)
        items = [(number, item) for number, item in numbered if number not in finished]
        if items:
            tasks.append(Task(chunk, items))
    return tasks


def _run_tasks(
    job: Job[Part],
    tasks: list[Task],
    games: Games,
    settings: RunSettings,
    client: "distributed.Client | None",
    parallel: bool,
    deliver: Callable[[int, list[Part]], None],
) -> None:
    """Deliver each chunk's number and parts as soon as it is finished."""
    if client is not None:
        done = workers.on_cluster(job, tasks, client)
    elif games.prepared is not None or games.is_list:
        done = workers.on_this_machine(job, tasks, parallel)
    else:
        done = _sharing_batches(job, tasks, 1 if _is_timed(settings) else games.max_running)
    n_inputs = {task.chunk: len(task.items) for task in tasks}
    with tracking(DataSetWork(sum(n_inputs.values()))) as work, closing(cast(Generator[object, None, None], done)):
        for chunk, parts in done:
            deliver(chunk, parts)
            work.finish_inputs(n_inputs[chunk])


def _sharing_batches(job: Job[Part], tasks: list[Task], max_running: int) -> Iterator[tuple[int, list[Part]]]:
    for index, part in as_they_finish((partial(job.work, task.items) for task in tasks), max_running):
        yield tasks[index].chunk, [part]


def _is_timed(settings: RunSettings) -> bool:
    """An input under a time limit must not spend it waiting for others."""
    return time_limit(settings.method) < math.inf


def _explain_one(make: MakeGame, settings: RunSettings, item: ModelInput, call: CallModel) -> Result:
    game = make(item, call)
    return explain(
        game, settings.method, seed=settings.seed, reruns=settings.reruns, focus=settings.focus, pick=settings.pick
    )


def _explain_or_raise(make: MakeGame, settings: RunSettings, items: Items) -> list[Result]:
    def task(number: int, item: ModelInput, call: CallModel) -> Result:
        try:
            return _explain_one(make, settings, item, call)
        except Exception as error:
            error.add_note(f"This was input {number}.")
            raise

    return run_together([partial(task, *entry) for entry in items], _is_timed(settings))


def _explain_or_record(make: MakeGame, settings: RunSettings, items: Items) -> Tables:
    def task(number: int, item: ModelInput, call: CallModel) -> Outcome:
        try:
            return Outcome(number, _explain_one(make, settings, item, call))
        except Exception as error:
            return Outcome(number, _error_text(error))

    return as_tables(run_together([partial(task, *entry) for entry in items], _is_timed(settings)))


def _error_text(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".encode(errors="replace").decode()


def _raise_crash(items: Items) -> list[Result]:
    raise RuntimeError(f"Input {items[0][0]} failed: {_CRASH} With out=, the other inputs would go on.")


def _record_crash(items: Items) -> Tables:
    return as_tables(Outcome(number, _CRASH) for number, _ in items)
