"""What a worker does with some inputs."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import cast

from interplay._utils.files import encodable
from interplay._utils.types import ModelInput
from interplay.adapters.tabular.prepared import PreparedModel
from interplay.adapters.tabular.row_model import CallModel
from interplay.api.arguments import time_limit
from interplay.api.explain import explain, explain_each
from interplay.batch import exact
from interplay.batch.dynamic_batching import run_together
from interplay.batch.identity import RunSettings
from interplay.batch.inputs import ROWS_PER_CHUNK, MakeGame
from interplay.batch.repeats import without_repeats
from interplay.batch.store import Part
from interplay.batch.tables import Outcome, as_tables
from interplay.batch.workers import Items
from interplay.results.result import Result

_CRASH = "It ended every worker that tried it, by a crash or for want of memory."


@dataclass(frozen=True)
class Explainer:
    """It travels to the workers, once each.

    Attributes:
        prepared: The model, if blocks of rows are to go straight to matrices.
        for_folder: Whether a failure is recorded and not raised, and results are turned into tables.
        skips_repeats: Whether equal rows in one call go to the model once.
    """

    make: MakeGame
    settings: RunSettings
    prepared: PreparedModel | None
    for_folder: bool
    skips_repeats: bool = False

    @property
    def is_timed(self) -> bool:
        """An input under a time limit must not spend it waiting for others."""
        return time_limit(self.settings.method) < math.inf

    def explain(self, items: Items) -> Part:
        if self.prepared is not None and isinstance(items, exact.RowBlock):
            try:
                matrices = exact.explain_block(self.prepared, self.settings, items)
            except Exception:  # One row may be at fault. Below, it fails alone, with its own error.
                matrices = None
            if matrices is not None:
                return cast(Part, matrices)
        tasks = [partial(self._outcomes, *item) for item in items]
        batches = (tasks[start : start + ROWS_PER_CHUNK] for start in range(0, len(tasks), ROWS_PER_CHUNK))
        return self._part(list(chain.from_iterable(run_together(batch, self.is_timed) for batch in batches)))

    def on_crash(self, items: Items) -> Part:
        if not self.for_folder:
            raise RuntimeError(f"Input {items[0][0]} failed: {_CRASH} With out=, the other inputs would go on.")
        return self.failed([(number, _CRASH) for number, _ in items])

    def failed(self, errors: list[tuple[int, str]]) -> Part:
        return self._part([self._failure(number, text) for number, text in errors])

    def _failure(self, number: int, text: str) -> list[Outcome]:
        return [Outcome(number, text)] * len(self.settings.targets or [None])

    def _part(self, outcomes_by_input: list[list[Outcome]]) -> Part:
        slots = map(list, zip(*outcomes_by_input, strict=True))
        return [as_tables(outcomes) if self.for_folder else outcomes for outcomes in slots]

    def _outcomes(self, number: int, item: ModelInput, call: CallModel) -> list[Outcome]:
        try:
            return [Outcome(number, result) for result in self._results(item, call)]
        except Exception as error:
            if self.for_folder:
                return self._failure(number, error_text(error))
            error.add_note(f"This was input {number}.")
            raise

    def _results(self, item: ModelInput, call: CallModel) -> list[Result]:
        game = self.make(item, without_repeats(call) if self.skips_repeats else call)
        method, seed, reruns, focus, pick, targets = self.settings
        if targets is None:
            return [explain(game, method, seed=seed, reruns=reruns, focus=focus, pick=pick)]
        return list(
            explain_each(game, method, targets=targets, seed=seed, reruns=reruns, focus=focus, pick=pick).values()
        )


def error_text(error: Exception) -> str:
    return encodable(f"{type(error).__name__}: {error}")
