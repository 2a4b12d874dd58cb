"""Where chunks of inputs are explained: here, in processes on this machine, or on a Dask cluster."""

import multiprocessing
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import closing, suppress
from itertools import islice
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

import cloudpickle

from interplay._utils.progress import Work, reporting_to
from interplay._utils.types import ModelInput

if TYPE_CHECKING:
    import distributed

Part = TypeVar("Part")  # What comes of some inputs.
Items: TypeAlias = Sequence[tuple[int, ModelInput]]  # Inputs with their numbers.
Future: TypeAlias = "futures.Future[Any] | distributed.Future"

# Starting processes takes a few seconds, so they are used only for more seconds of work than this.
_SECONDS_WORTH_PROCESSES = 8.0
_STARTING_SECONDS = 3.0
_MIN_CHUNKS_FOR_PROCESSES = 4
# The first chunk also pays for setting up, so it says little about the others.
_CHUNKS_BEFORE_PROCESSES = 2
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
# Only a few chunks are out at once, so that memory does not grow with their number.
_CHUNKS_PER_PROCESS = 2
_CHUNKS_PER_DASK_THREAD = 4
_MIN_DASK_CHUNKS = 16
# Dask waits for ever for a worker, also where none is left and nothing will start another. It has this
# setting against that, which is off by default, and which its scheduler applies only if it was started with it.
_NO_WORKERS_SETTING = "distributed.scheduler.no-workers-timeout"
_NO_WORKERS_SECONDS = 120
_LOOKS_FOR_WORKERS = 20  # In that time.


class Task(NamedTuple):
    """`size` inputs of a chunk. `load` reads them."""

    chunk: int
    size: int
    load: Callable[[], Items]


class Job(NamedTuple, Generic[Part]):
    """`work` runs on a worker. `on_crash` stands in for it, here, for an input that ends its worker."""

    work: Callable[[Items], Part]
    on_crash: Callable[[Items], Part]


def on_this_machine(job: Job[Part], tasks: Sequence[Task], parallel: bool) -> Iterator[tuple[int, list[Part]]]:
    """Work in this process, until the time taken shows that one single-threaded process for each core would pay."""
    from joblib import cpu_count

    pickled_work = None
    if parallel and len(tasks) >= _MIN_CHUNKS_FOR_PROCESSES and cpu_count() > 1:
        with suppress(Exception):  # A model that cannot travel is explained here.
            pickled_work = cloudpickle.dumps(job.work)
    for n_done, task in enumerate(tasks, start=1):
        started = time.perf_counter()
        yield task.chunk, [job.work(task.load())]
        seconds_left = (time.perf_counter() - started) * (len(tasks) - n_done)
        if pickled_work is not None and n_done >= _CHUNKS_BEFORE_PROCESSES and seconds_left > _SECONDS_WORTH_PROCESSES:
            with closing(_ProcessPool(pickled_work, cpu_count())) as pool:
                yield from _on_pool(pool, job, tasks[n_done:])
            return


def seconds_on_this_machine(seconds: float, n_chunks: int) -> float:
    """How long `on_this_machine` takes for work of this many seconds, if it may use processes."""
    from joblib import cpu_count

    seconds_left = seconds * (1 - _CHUNKS_BEFORE_PROCESSES / max(n_chunks, 1))
    if n_chunks < _MIN_CHUNKS_FOR_PROCESSES or cpu_count() == 1 or seconds_left <= _SECONDS_WORTH_PROCESSES:
        return seconds
    n_processes = min(cpu_count(), n_chunks - _CHUNKS_BEFORE_PROCESSES)
    return seconds - seconds_left + _STARTING_SECONDS + seconds_left / n_processes


def on_cluster(job: Job[Part], tasks: Sequence[Task], client: "distributed.Client") -> Iterator[tuple[int, list[Part]]]:
    with closing(_DaskPool(cloudpickle.dumps(job.work), client)) as pool:
        try:
            yield from _on_pool(pool, job, tasks)
        except futures.CancelledError:
            pool.require_workers()
            raise


class _Pool(Protocol):
    max_pending: int

    def submit(self, items: Items) -> Future: ...

    def wait_for_any(self, pending: set[Future]) -> set[Future]: ...

    def result(self, future: Future) -> Any:
        """What the work gave, or None if its worker died."""


def _on_pool(pool: _Pool, job: Job[Part], tasks: Sequence[Task]) -> Iterator[tuple[int, list[Part]]]:
    """A worker's death takes innocent chunks with it. Each is run again at the end, alone, and then by input."""
    suspects = []
    for task, future in _as_completed(pool, iter(tasks)):
        part = pool.result(future)
        if part is None:
            suspects.append(task)
        else:
            yield task.chunk, [part]
    for task in suspects:
        items = task.load()
        part = pool.result(pool.submit(items)) if len(items) > 1 else None
        if part is not None:
            yield task.chunk, [part]
            continue
        parts = []
        for item in items:
            part = pool.result(pool.submit([item]))
            parts.append(job.on_crash([item]) if part is None else part)
        yield task.chunk, parts


def _as_completed(pool: _Pool, tasks: Iterator[Task]) -> Iterator[tuple[Task, Future]]:
    pending = {pool.submit(task.load()): task for task in islice(tasks, pool.max_pending)}
    try:
        while pending:
            done = pool.wait_for_any(set(pending))
            pending |= {pool.submit(task.load()): task for task in islice(tasks, len(done))}
            for future in done:
                yield pending.pop(future), future
    finally:
        for future in pending:
            future.cancel()


class _ProcessPool:
    """Processes on this machine, which end with this one however it ends."""

    def __init__(self, pickled_work: bytes, n_processes: int) -> None:
        self.max_pending = _CHUNKS_PER_PROCESS * n_processes
        self._pickled_work = pickled_work
        self._n_processes = n_processes
        self._lifeline, self._parents_end = multiprocessing.Pipe(duplex=False)
        self._start()

    def _start(self) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        arguments = self._pickled_work, self._lifeline
        self._executor = ProcessPoolExecutor(
            self._n_processes, initializer=_start_worker, initargs=arguments, env=_ONE_THREAD
        )

    def submit(self, items: Items) -> Future:
        try:
            return self._executor.submit(_run, "", None, items)
        except futures.BrokenExecutor:
            self._executor.shutdown(kill_workers=True)
            self._start()
            return self._executor.submit(_run, "", None, items)

    def wait_for_any(self, pending: set[Future]) -> set[Future]:
        return futures.wait(pending, return_when=futures.FIRST_COMPLETED).done

    def result(self, future: Future) -> Any:
        with suppress(futures.BrokenExecutor):
            return future.result()

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)
        self._lifeline.close()
        self._parents_end.close()


class _DaskPool:
    """Dask moves a dead worker's tasks to another, and gives one up after a few deaths."""

    def __init__(self, pickled_work: bytes, client: "distributed.Client") -> None:
        self.max_pending = max(_CHUNKS_PER_DASK_THREAD * sum(client.nthreads().values()), _MIN_DASK_CHUNKS)
        self._client = client
        self._token = uuid.uuid4().hex
        # As a task's result, the work goes to each worker once, and outlives the loss of all of them.
        self._pickled_work = client.submit(bytes, pickled_work, pure=False)
        self._patience = _seconds_without_workers()
        self._has_given_up = False
        self._closed = threading.Event()
        threading.Thread(target=self._watch_workers, daemon=True).start()

    def submit(self, items: Items) -> Future:
        # Dask would search a list for futures, and rebuild it. Bytes it leaves alone.
        return self._client.submit(_run_pickled, self._token, self._pickled_work, cloudpickle.dumps(items), pure=False)

    def wait_for_any(self, pending: set[Future]) -> set[Future]:
        import distributed

        return set(distributed.wait(pending, return_when="FIRST_COMPLETED").done)

    def result(self, future: Future) -> Any:
        import distributed

        # A finished task can still end so: its result is lost with its worker, and it is run again.
        with suppress(distributed.KilledWorker):
            return future.result()

    def require_workers(self) -> None:
        if self._has_given_up:
            raise TimeoutError(
                f"The Dask cluster has had no worker for {self._patience:g} seconds. Start workers and run again: with "
                f"out=, the run goes on where it stopped. To wait longer, set Dask's {_NO_WORKERS_SETTING}."
            ) from None

    def close(self) -> None:
        self._closed.set()

    def _watch_workers(self) -> None:
        """Every task depends on the pickled work, so cancelling that ends any wait for a task or for its result."""
        n_empty_looks = 0
        was_dropped = False
        with suppress(OSError, RuntimeError):  # A client that has lost its scheduler cancels its tasks itself.
            while not self._closed.wait(self._patience / _LOOKS_FOR_WORKERS):
                n_empty_looks = 0 if self._client.nthreads() else n_empty_looks + 1
                if n_empty_looks > _LOOKS_FOR_WORKERS:
                    self._has_given_up = True
                    self._pickled_work.cancel()
                    return
                # A dropped worker gets the time between two looks to close, since its successor takes its name.
                is_dropped = n_empty_looks > 0 and _has_dropped_workers(self._client)
                if is_dropped and was_dropped:
                    self._client.cluster.scale(len(self._client.cluster.worker_spec))
                was_dropped = is_dropped


def _has_dropped_workers(client: "distributed.Client") -> bool:
    """Whether a local cluster has fewer workers than it was asked for, counting those that are restarting.

    Some seconds after a worker's death, the cluster closes it for good unless it is back. An input that crashes is
    tried several times, so that moment often falls into a later restart.
    """
    import distributed

    cluster = client.cluster
    return isinstance(cluster, distributed.LocalCluster) and len(cluster.workers) < len(cluster.worker_spec)


def _seconds_without_workers() -> float:
    import dask

    return dask.utils.parse_timedelta(dask.config.get(_NO_WORKERS_SETTING, None) or _NO_WORKERS_SECONDS)


# What runs in a worker

_work_by_token: dict[str, Callable[[Items], object]] = {}  # The last work only, so that its model is rebuilt once.
_unpickling = threading.Lock()  # A Dask worker may have several threads.


def _load_work(token: str, pickled_work: bytes | None) -> Callable[[Items], object]:
    with _unpickling:
        if token not in _work_by_token:
            _work_by_token.clear()
            _work_by_token[token] = cloudpickle.loads(pickled_work)
        return _work_by_token[token]


def _run(token: str, pickled_work: bytes | None, items: Items) -> object:
    with reporting_to(Work("Explaining")):  # The bar is the parent's.
        return _load_work(token, pickled_work)(items)


def _run_pickled(token: str, pickled_work: bytes, pickled_items: bytes) -> object:
    return _run(token, pickled_work, cloudpickle.loads(pickled_items))


def _start_worker(pickled_work: bytes, lifeline: Connection) -> None:
    threading.Thread(target=_exit_with_parent, args=[lifeline], daemon=True).start()
    _load_work("", pickled_work)


def _exit_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent, so reading returns only once the parent's end is closed, which even a kill does."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)
