"""Explaining many inputs."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal, cast

import numpy as np

from interplay._utils.extras import MissingExtraError
from interplay._utils.progress import DataSetWork, tracking
from interplay._utils.types import FilePath, Target
from interplay._utils.validation import check_choice, check_int
from interplay.api.arguments import check_game, check_method, planned_cost
from interplay.api.limits import check_size, check_target_count
from interplay.batch import exact, format_1, workers
from interplay.batch.dynamic_batching import as_they_finish
from interplay.batch.folder import FolderStore
from interplay.batch.identity import FirstGame, RunSettings, find_first_game
from interplay.batch.inputs import Games, as_games
from interplay.batch.jobs import Explainer, error_text
from interplay.batch.repeats import has_repeats
from interplay.batch.resuming import claim, describe
from interplay.batch.run import Run
from interplay.batch.store import MemoryStore, Part, Store
from interplay.batch.workers import Items, Job, Task
from interplay.core.game import Game
from interplay.core.identity.digests import check_key
from interplay.core.subsets import Integers
from interplay.methods.base import Method
from interplay.methods.screening import Focus, focus_or_zoom
from interplay.results.result import Result

if TYPE_CHECKING:
    import distributed

Targets = Literal["all"] | Iterable[Target] | None


def explain_many(
    games: Games | Iterable[Game],
    method: Method[Result] | None = None,
    *,
    out: FilePath | None = None,
    key: str | None = None,
    targets: Targets = None,
    client: "distributed.Client | None" = None,
    parallel: bool = True,
    first: int = 0,
    seed: int = 0,
    reruns: int = 1,
    focus: Focus = None,
    pick: str = "relevant",
    zoom: bool | int = False,
) -> Run:
    """Give what `explain` would for each of many inputs.

    Args:
        games: From `tabular_many`, `text_many`, `image_many` or `answer_many`, or a list of games.
        method: By default `Concise()`.
        out: A folder to stream the results into. A run that was stopped goes on when it is started again, and so
            does one whose inputs have grown at their end. An input that fails is recorded there while the rest go on;
            without a folder, it raises.
        key: A name for the model of that folder, in place of its content. One that calls a service needs it.
        targets: "all", or a list of labels or of pairs to contrast, to give what `explain_each` would instead.
        client: A Dask client, whose workers then do the explaining.
        parallel: Whether rows of a table may go to one process for each core, where that pays.
        first: The number of the first input.
        seed: As for `explain`, and the same for every input.
        reruns: As for `explain`.
        focus: As for `explain`.
        pick: As for `explain`.
        zoom: As for `explain`.

    Returns:
        A `Run`: a sequence of the results, with their matrices and summaries.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> rows = np.random.default_rng(0).normal(size=(20, 3))
        >>> run = ip.explain_many(ip.tabular_many(lambda x: x[:, 0] * x[:, 1], rows, rows))
        >>> run.totals.shape, run.summary().players[0]
        ((20, 3), ('x0', 'x1'))
    """
    games = as_games(games)
    check_choice("way to pick", pick, ["relevant", "random"])
    first = int(check_int("first", first, minimum=0))
    seed = check_int("seed", seed, minimum=0)
    focus = focus_or_zoom(focus, zoom, pick)
    settings = RunSettings(check_method(method), seed, check_int("reruns", reruns, minimum=0), focus, pick)
    if isinstance(targets, str) and targets != "all":
        raise ValueError(f"targets must be 'all' or a list, as in targets=[{targets!r}].")
    run_tasks = partial(_run_tasks, client=client, parallel=parallel and games.prepared is not None)
    if out is not None:
        return _explain_into(FolderStore(out), games, first, settings, targets, key, run_tasks)
    if key is not None:
        raise ValueError("key= names the model of a folder, so it goes with out=.")

    # Making a game may cost model calls, so the first one is looked at only where that decides something.
    may_have_classes = games.is_list or "classes" in games.defaults
    game = _first_game(games, first) if len(games) and (may_have_classes or targets is not None) else None
    settings = _with_targets(settings, game, targets)
    exact_size = None if game is None else exact.chunk_size(games, game, settings)
    store = MemoryStore(describe(games, game, first, settings, exact_size), games.background)
    run_tasks(store, games, Explainer(games.make, settings, games.prepared if exact_size else None, for_folder=False))
    return Run(store)


def _first_game(games: Games, number: int) -> Game:
    try:
        return check_game(games[0])
    except Exception as error:
        error.add_note(f"This was input {number}.")
        raise


def _with_targets(settings: RunSettings, game: Game | None, targets: Targets) -> RunSettings:
    """The settings with the labels of the targets. A model that returns one number has none to choose from."""
    if game is None or targets is None:
        return settings
    if game.facts.answer is not None:
        raise ValueError("Each answer has its own sentences, so a run has no targets=. Use explain_each on one answer.")
    labels = game.targets if isinstance(targets, str) else tuple(game.for_targets(targets))
    check_target_count(game, len(labels), settings.focus)
    return settings._replace(targets=labels or None)


def _explain_into(
    store: FolderStore,
    games: Games,
    first_number: int,
    settings: RunSettings,
    targets: Targets,
    key: str | None,
    run_tasks: Callable[[Store, Games, Explainer], None],
) -> Run:
    games = format_1.with_defaults_of(store, games)
    found = find_first_game(games, None if key is None else check_key(key))
    if isinstance(found, FirstGame):
        settings = _with_targets(settings, found.game, targets)
        _refuse_what_all_inputs_would(games, found.game, settings)
    elif found and all(isinstance(error, MissingExtraError) for error in found):  # That is no fault of the inputs.
        raise found[0]
    with store.locked():
        if isinstance(found, FirstGame):
            exact_size = exact.chunk_size(games, found.game, settings)
            claim(store, games, found, first_number, settings, key, exact_size)
            is_exact = exact_size is not None and store.description()["version"] >= 3
            run_tasks(store, games, Explainer(games.make, settings, games.prepared if is_exact else None, True))
        elif store.has_results():
            cause = f": {error_text(found[0])}" if found else "."
            raise ValueError(f"Every input fails, so {store.folder} is left as it was{cause}")
        else:
            claim(store, games, None, first_number, settings, key, None)
            explainer = Explainer(games.make, settings, None, for_folder=True)
            for task in _tasks(store, games, as_blocks=False):
                errors = [(number, error_text(found[number - first_number])) for number, _ in task.load()]
                store.write(task.chunk, [explainer.failed(errors)], None)
    run = Run(store.folder)
    if failures := run.describe_failures():
        warnings.warn(failures, UserWarning, stacklevel=3)
    return run


def _refuse_what_all_inputs_would(games: Games, game: Game, settings: RunSettings) -> None:
    """Refuse before any work what is no fault of one input."""
    if settings.targets is not None:
        [game] = game.for_targets(settings.targets[:1]).values()
    if not games.is_list:
        game.require_target()
    is_grid = isinstance(games.option("segments"), tuple)
    if games.prepared is not None or is_grid:  # All games then have the same players.
        planned_cost(game, settings.method, settings.reruns, settings.focus, settings.pick)
        check_size(
            game, len(settings.targets or [None]), settings.method, settings.reruns, settings.focus, settings.pick
        )


def _tasks(store: Store, games: Games, as_blocks: bool) -> list[Task]:
    """The inputs that are still to do, in chunks. They are read only when their turn comes."""
    description = store.description()
    size, first_number = description["chunk"], description["first"]
    stored = set(store.chunks())
    tasks = []
    for chunk, start in enumerate(range(0, len(games), size)):
        span = range(start, min(start + size, len(games)))
        finished = store.finished(chunk) - first_number if chunk in stored else np.zeros(0, np.int64)
        if len(finished) == len(span):
            continue
        if len(finished) and not store.is_exact(chunk):
            tasks.append(Task(chunk, len(span) - len(finished), partial(_items, games, first_number, span, finished)))
        else:  # Matrices are written whole, also where a run has grown.
            tasks.append(Task(chunk, len(span), partial(_block if as_blocks else _items, games, first_number, span)))
    return tasks


def _items(games: Games, first_number: int, span: range, finished: Integers | None = None) -> Items:
    skipped = set(() if finished is None else finished.tolist())
    inputs = zip(span, games.items(span.start, span.stop), strict=True)
    return [(first_number + index, item) for index, item in inputs if index not in skipped]


def _block(games: Games, first_number: int, span: range) -> Items:
    return exact.RowBlock(first_number + span.start, np.asarray(games.inputs[span.start : span.stop]))


def _run_tasks(
    store: Store, games: Games, explainer: Explainer, client: "distributed.Client | None", parallel: bool
) -> None:
    """Store each chunk as soon as it is finished."""
    description = store.description()
    is_exact = explainer.prepared is not None
    tasks = _tasks(store, games, as_blocks=is_exact)
    explainer = replace(explainer, skips_repeats=has_repeats(games, explainer.settings.method))
    job = Job(explainer.explain, explainer.on_crash)
    if client is not None:
        done = workers.on_cluster(job, tasks, client)
    elif games.prepared is not None or games.is_list:
        done = workers.on_this_machine(job, tasks, parallel and not is_exact)  # The kernels use all cores themselves.
    else:
        done = _sharing_batches(job, tasks, 1 if explainer.is_timed else games.max_running)
    n_inputs = {task.chunk: task.size for task in tasks}
    with tracking(DataSetWork(sum(n_inputs.values()))) as work, closing(cast(Generator[object, None, None], done)):
        for chunk, parts in done:
            start = chunk * description["chunk"]
            stop = min(start + description["chunk"], len(games))
            data = games.data(start, stop, description["first"]) if description["version"] >= 3 else None
            store.write(chunk, parts, data)
            work.finish_inputs(n_inputs[chunk])


def _sharing_batches(job: Job[Part], tasks: list[Task], max_running: int) -> Iterator[tuple[int, list[Part]]]:
    for index, part in as_they_finish((partial(job.work, task.load()) for task in tasks), max_running):
        yield tasks[index].chunk, [part]
