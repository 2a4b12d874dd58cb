"""Shapley values and indices from a whole table, against shapiq. Processor time."""

from functools import partial
from pathlib import Path

import numpy as np
import shapiq

import interplay as ip
from benchmarks.measuring import faster, processor_seconds
from interplay.core.subsets import to_keys


def run(data: Path):
    table = np.load(data / "games/plain/bike_forest_1.npy")

    def ours(index, order):
        return ip.explain(ip.Game.from_table(table), ip.Shapley(index, order))

    def theirs(index, order):
        return shapiq.ExactComputer(n_players=12, game=lambda masks: table[to_keys(masks)])(index, order)

    for index, order in ("SV", 1), ("k-SII", 2), ("FSII", 2):
        times = processor_seconds(partial(ours, index, order), 20), processor_seconds(partial(theirs, index, order))
        yield faster(f"Exact {index}, 12 players, against shapiq", *times)
