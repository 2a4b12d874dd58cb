"""Explain many inputs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from interplay.adapters.many import Games
from interplay.adapters.pooling import together
from interplay.explaining import explain
from interplay.methods.method import Method
from interplay.progress import batches
from interplay.results.result import Result

_TOGETHER = 32


def explain_many(games: Games | Sequence[Any], method: Method[Any] | None = None, **options: Any) -> list[Result]:
    """What `explain` gives for each game, with the same options. Rows of a table share the model's batches."""

    def one(place: int) -> Result:
        return explain(games[place], method, **options)

    results: list[Result] = []
    for batch in batches(len(games), _TOGETHER if getattr(games, "shares_batches", False) else 1, "Explaining"):
        tasks = [partial(one, place) for place in range(len(games))[batch]]
        results += [future.result() for future in together(tasks)] if len(tasks) > 1 else [tasks[0]()]
    return results
