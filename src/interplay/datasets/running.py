"""Explain many inputs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from interplay.adapters.many import Games
from interplay.adapters.pooling import together
from interplay.explaining import explain
from interplay.methods.method import Method
from interplay.progress import progress
from interplay.results.result import Result


def explain_many(games: Games | Sequence[Any], method: Method[Any] | None = None, **options: Any) -> list[Result]:
    """What `explain` gives for each game, with the same options. Rows of a table share the model's batches."""

    def one(place: int) -> Result:
        try:
            return explain(games[place], method, **options)
        except Exception as error:
            error.add_note(f"This was input {place}.")
            raise

    results: dict[int, Result] = {}
    with progress("Explaining") as update:
        for place, result in together(partial(one, place) for place in range(len(games))):
            results[place] = result
            update(len(results) / len(games))
    return [results[place] for place in range(len(games))]
