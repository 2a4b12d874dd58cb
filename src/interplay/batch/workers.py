"""Where chunks of inputs are explained: here, in processes on this machine, or on a Dask cluster."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from functools import partial
from itertools import islice
from typing import Any

import cloudpickle

Work = Callable[[Any], Any]
Task = tuple[int, Any]  # a chunk, and its inputs
_WORTH_PROCESSES = 8.0  # seconds of work left
_unpacked: dict[str, Work] = {}  # in a worker: the last job, so that its model is rebuilt once
_unpacking = threading.Lock()


def _unpack(token: str, packed: bytes | None) -> Work:
    with _unpacking:  # a Dask worker may have several threads
        if token not in _unpacked:
            _unpacked.clear()
            _unpacked[token] = cloudpickle.loads(packed)
        return _unpacked[token]


def _run(token: str, packed: bytes | None, inputs: Any) -> Any:
    return _unpack(token, packed)(inputs)


def _windowed(
    submit: Callable[[Any], Any], first_done: Callable[[set[Any]], Any], tasks: Iterator[Task], width: int
) -> Iterator[tuple[Task, Any]]:
    """Each task with its finished future. Only a few are out at once, so memory does not grow with their number."""
    pending = {submit(task[1]): task for task in islice(tasks, width)}
    try:
        while pending:
            done = first_done(set(pending))[0]
            pending |= {submit(task[1]): task for task in islice(tasks, len(done))}
            yield from ((pending.pop(future), future) for future in done)
    finally:
        for future in pending:
            future.cancel()


def on_cluster(work: Work, tasks: Sequence[Task], client: Any, lost: Work | None) -> Iterator[tuple[int, Any]]:
    """Dask moves a dead worker's tasks to another, and gives one up after a few deaths. `lost` then stands in."""
    import distributed

    # As a task's result, the job goes to each worker once, and outlives the loss of all of them.
    token, packed = uuid.uuid4().hex, client.submit(bytes, cloudpickle.dumps(work), pure=False)
    for (chunk, inputs), future in _windowed(
        partial(client.submit, _run, token, packed, pure=False),
        partial(distributed.wait, return_when="FIRST_COMPLETED"),
        iter(tasks),
        max(4 * sum(client.nthreads().values()), 16),
    ):
        killed = isinstance(future.exception(), distributed.KilledWorker)
        yield chunk, lost(inputs) if lost and killed else future.result()


def on_this_machine(work: Work, tasks: Sequence[Task], parallel: bool) -> Iterator[tuple[int, Any]]:
    """In this process, until the time taken shows that a process for each core, of one thread each, would pay."""
    from joblib import cpu_count
    from joblib.externals.loky import ProcessPoolExecutor

    try:
        packed = cloudpickle.dumps(work) if parallel and len(tasks) > 3 and cpu_count() > 1 else None
    except Exception:  # a model that cannot travel is explained here
        packed = None
    for done, (chunk, inputs) in enumerate(tasks, 1):
        started = time.perf_counter()
        yield chunk, work(inputs)
        # The first chunk also pays for setting up.
        if packed and done > 1 and (time.perf_counter() - started) * (len(tasks) - done) > _WORTH_PROCESSES:
            one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
            pool = ProcessPoolExecutor(
                cpu_count(), initializer=_unpack, initargs=("", packed), env=one_thread, timeout=10
            )
            try:
                submit, first_done = partial(pool.submit, _run, "", None), partial(wait, return_when=FIRST_COMPLETED)
                for task, future in _windowed(submit, first_done, iter(tasks[done:]), 2 * cpu_count()):
                    yield task[0], future.result()
            finally:
                pool.shutdown(kill_workers=True)
            return
