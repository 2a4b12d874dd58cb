"""How many rows of a table are handled at once: time against memory."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression

import interplay as ip
from benchmarks.constants.harness import Case, Figures, Objective, sweeps, timed
from benchmarks.measuring import peak_bytes
from interplay.core.subsets import Floats, Masks


def _measure(work: Callable[[], object]) -> Figures:
    # Following allocations takes time, so that is a run of its own. It goes first, and warms the allocator up.
    return {"MB": peak_bytes(work) / 1e6, "seconds": timed(work)[1]}


def _scores(rows: Floats, weights: Floats, masks: Masks) -> Floats:
    return ip.tabular(lambda x: np.maximum(x @ weights, 0).sum(1), rows[0], rows)(masks)


def _cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for n_columns, n_masks in (14, 6000), (40, 2000), (300, 400):
        rows = rng.normal(size=(400, n_columns))
        weights = rng.normal(size=(n_columns, 16))
        masks = rng.random((n_masks, n_columns)) < 0.5
        yield partial(_measure, partial(_scores, rows, weights, masks))


def _preddiff_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for n_columns in 20, 30, 40:
        rows = rng.normal(size=(500, n_columns))
        prepared = ip.TabularModel(lambda x: np.tanh(x.sum(1)), rows)
        yield partial(_measure, lambda made=prepared, row=rows[0]: ip.explain(made.game(row), ip.PredDiff("pairs")))


def _bulk_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for shape in (150_000, 10), (80_000, 40), (30_000, 300):
        rows = rng.normal(size=shape)
        prepared = ip.TabularModel(LinearRegression().fit(rows[:1000], rows[:1000].sum(1)), rows[:1000])
        yield partial(
            _measure, lambda made=prepared, x=rows: ip.explain_many(made.games(x), ip.Shapley(), parallel=False)
        )


def _transform_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for n_players in 14, 16, 18:
        game = ip.Game.from_table(rng.normal(size=2**n_players))
        yield partial(_measure, lambda game=game: ip.explain(game, ip.Shapley("SII")))


def _sparse_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(5000, 4))
    for n_entries, n_masks in (30, 40_000), (100, 20_000), (600, 8000):
        row = sparse.random(1, 5000, n_entries / 5000, "csr", random_state=rng)
        make = partial(ip.tabular, lambda x: np.tanh(x @ weights).sum(1), row, sparse.csr_matrix((1, 5000)))
        masks = rng.random((n_masks, len(make().players))) < 0.5
        yield partial(_measure, lambda make=make, masks=masks: make()(masks))


# Twice the memory has to save 7 % of the time. A loss of 0.15 is a tenth of the time.
_TRADE = partial(Objective, doublings={"seconds": 1, "MB": 0.1}, margin=0.15)
MASKS = _TRADE(_cases)
PREDDIFF = _TRADE(_preddiff_cases)
BULK = _TRADE(_bulk_cases)
SPARSE = _TRADE(_sparse_cases)
TRANSFORMS = _TRADE(_transform_cases)

SWEEPS = [
    *sweeps(MASKS, "adapters.tabular.row_model", "_MAX_BATCH_VALUES", _BATCH_ROWS=(8192, 16384, 65536)),
    *sweeps(MASKS, "core.imputed_game", "_MAX_CHUNK_BATCHES"),
    *sweeps(PREDDIFF, "methods.preddiff.expectation", "_MAX_FLOATS_PER_BATCH"),
    *sweeps(BULK, "batch.exact", "MAX_CHUNK_ROWS _MAX_CHUNK_NUMBERS"),
    *sweeps(BULK, "adapters.tabular.sources", "_BLOCK_VALUES"),
    *sweeps(TRANSFORMS, "core.subsets", _PLAYERS_PER_PASS=(2, 3, 6)),
    *sweeps(SPARSE, "adapters.tabular.sparse.model", "_BATCH_ROWS _BATCH_ENTRIES"),
]
