"""Threads, processes and concurrent calls. These are wall times, so they mean something only on idle cores."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import interplay as ip
from benchmarks.constants import networks, trees
from benchmarks.constants.harness import Case, Figures, Objective, sweeps
from interplay.batch.inputs import ROWS_PER_CHUNK
from interplay.core.subsets import Floats


def _on_all_cores(work: Callable[[], object]) -> Figures:
    with threadpool_limits(os.cpu_count()):
        start = time.perf_counter()
        work()
        return {"seconds": time.perf_counter() - start}


def _wall_time_of(cases: Callable[[Path, int], Iterator[Callable[[], object]]]) -> Objective:
    """A loss of 0.15 is a tenth of the time."""
    return Objective(
        lambda data, seed: [partial(_on_all_cores, work) for work in cases(data, seed)],
        doublings={"seconds": 1},
        margin=0.15,
    )


def _tree_work(data: Path, seed: int) -> Iterator[Case]:
    rows, years = next(trees.tables(data, seed))
    boosted, forest = trees.fitted(rows, years, seed)
    for n_background, n_rows in (1500, 48), (3000, 100), (500, 20_000):
        many = rows.sample(n_rows, replace=True, random_state=seed)
        prepare = partial(ip.TabularModel, boosted, rows[:n_background])
        yield lambda prepare=prepare, many=many: ip.explain_many(prepare().games(many), ip.Shapley(), parallel=False)
    yield lambda: ip.explain(ip.tabular(forest, rows[:1], rows[:300]), ip.Shapley())


def _row_work(data: Path, seed: int) -> Iterator[Case]:
    """A model that answers any call after 10 ms, so that rows gain from sharing calls."""

    def model(rows: Floats) -> Floats:
        time.sleep(0.01)
        return np.tanh(rows.sum(1))

    for n_rows in 100, 300:
        rows = np.random.default_rng(seed).normal(size=(n_rows, 4))
        yield partial(ip.explain_many, ip.TabularModel(model, rows[:10]).games(rows), ip.Shapley(), parallel=False)


def _slow_rows(n_chunks: int, seconds: float, seed: int) -> None:
    """A model that would take about this long in one process."""
    rows = np.random.default_rng(seed).normal(size=(n_chunks * ROWS_PER_CHUNK, 2))
    seconds_per_row = seconds / 4 / len(rows)

    def model(masked: Floats) -> Floats:
        time.sleep(seconds_per_row * len(masked))
        return masked.prod(1)

    ip.explain_many(ip.TabularModel(model, rows, imputer="mean").games(rows), ip.Shapley())


def _process_work(data: Path, seed: int) -> list[Case]:
    return [partial(_slow_rows, n_chunks, seconds, seed) for n_chunks, seconds in [(16, 7), (16, 14), (6, 18)]]


def _replies(concurrency: int, seed: int) -> None:
    rng = np.random.default_rng(seed)

    async def model(messages: list[dict]) -> str:
        await asyncio.sleep(0.01 * rng.lognormal(0, 0.7))
        return "Ada built it." if "Fact 3." in str(messages) else "Nobody knows."

    chat = [*(ip.Part(f"passage {number}", f"Fact {number}.") for number in range(12)), "Who?"]
    ip.answer(model, chat, batch_size=concurrency)(rng.random((600, 12)) < 0.5)


def _reply_work(data: Path, seed: int) -> list[Case]:
    return [partial(_replies, concurrency, seed) for concurrency in (4, 8, 16)]


TREES = _wall_time_of(_tree_work)

_TREES = "adapters.tabular.trees"
SWEEPS = [
    *sweeps(TREES, f"{_TREES}.leaves", "_MAX_BLOCK_ROWS _MIN_BLOCK_ROWS _ROWS_WORTH_THREADS"),
    *sweeps(TREES, f"{_TREES}.walked", "_PARTS"),
    *sweeps(_wall_time_of(networks.PROMPTS.cases), "adapters.text.bfloat16_decoder", "_SCORES_PER_THREAD"),
    *sweeps(_wall_time_of(_row_work), "batch.inputs", "ROWS_PER_CHUNK"),
    *sweeps(
        _wall_time_of(_process_work),
        "batch.workers",
        "_SECONDS_WORTH_PROCESSES _MIN_CHUNKS_FOR_PROCESSES _CHUNKS_PER_PROCESS",
    ),
    *sweeps(_wall_time_of(_reply_work), "adapters.answer.function", "_ROUNDS_PER_BATCH"),
]
