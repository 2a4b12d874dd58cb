"""Where chunks of inputs are explained: here, in processes on this machine, or on a Dask cluster."""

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


def _unpack(token: str, packed: bytes | None) -> Work:
    if token not in _unpacked:
        work = cloudpickle.loads(packed)
        _unpacked.clear()
        _unpacked[token] = work
    return _unpacked[token]


def _run(token: str, packed: bytes | None, task: Task) -> tuple[int, Any]:
    return task[0], _unpack(token, packed)(task[1])


def _windowed(
    submit: Callable[[Task], Any], first_done: Callable[[set[Any]], Any], tasks: Iterator[Task], width: int
) -> Iterator[tuple[int, Any]]:
    """Only a few tasks are out at once, so memory does not grow with their number."""
    pending = set(map(submit, islice(tasks, width)))
    try:
        while pending:
            done, pending = first_done(pending)
            pending |= set(map(submit, islice(tasks, len(done))))
            yield from (future.result() for future in done)
    finally:
        for future in pending:
            future.cancel()


def on_cluster(work: Work, tasks: Sequence[Task], client: Any) -> Iterator[tuple[int, Any]]:
    import distributed

    # As a task's result, the job goes to each worker once, and outlives the loss of all of them.
    token, packed = uuid.uuid4().hex, client.submit(bytes, cloudpickle.dumps(work), pure=False)
    return _windowed(
        lambda task: client.submit(_run, token, packed, task, pure=False),
        lambda pending: distributed.wait(pending, return_when="FIRST_COMPLETED"),
        iter(tasks),
        max(4 * sum(client.nthreads().values()), 16),
    )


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
                yield from _windowed(
                    partial(pool.submit, _run, "", None),
                    lambda pending: wait(pending, return_when=FIRST_COMPLETED),
                    iter(tasks[done:]),
                    2 * cpu_count(),
                )
            finally:
                pool.shutdown(kill_workers=True)
            return
