"""The modules that list sweeps. Each has `SWEEPS`."""

import importlib

from benchmarks.constants.harness import Sweep

AREAS = [
    "concise",
    "long_fits",
    "few_masks",
    "budgets",
    "deadlines",
    "checks",
    "shapley",
    "solver",
    "intervals",
    "citations",
    "imputers",
    "trees",
    "networks",
    "precision",
    "batching",
    "cores",
]


def all_sweeps() -> dict[str, list[Sweep]]:
    return {area: importlib.import_module(f"benchmarks.constants.{area}").SWEEPS for area in AREAS}


def matching(word: str) -> list[Sweep]:
    """The sweeps of an area, or those whose dotted name has the word as a part, such as `choice` or `choice._STEPS`."""
    areas = all_sweeps()
    if word in areas:
        return areas[word]
    return [sweep for some in areas.values() for sweep in some if f".{word}." in f".{sweep}."]
