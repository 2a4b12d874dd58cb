"""Trying a constant at a few values on seeded cases, and judging the value in use by a stated rule."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from benchmarks.constants.setting import Line, Name, lines_run_by, reading_lines, set_to, value_of

Figures = dict[str, float]
Case = Callable[[], Figures]
_Result = TypeVar("_Result")

# The verdicts on the value in use. The last two mean that the sweep has shown nothing.
LOWEST = "lowest"
CLOSE = "close"
FLAT = "flat"
BEATEN = "beaten"
NO_EFFECT = "no effect"
NOT_READ = "not read"

_STANDARD_ERRORS = 2
_WIDE_FACTOR = 8


@dataclass(frozen=True, eq=False)
class Objective:
    """What some constants trade, and the rule that picks a value: the lowest mean loss.

    Attributes:
        cases: Takes the data folder and a seed, and gives functions that each run the library once and return
            figures. A case makes its own game, since a game remembers scores. It may leave a figure out.
        prices: What one unit of a figure adds to the loss. Figures without a price are only shown.
        doublings: What a doubling of a figure adds. Any figure called "seconds" is taken to differ between runs.
        margin: A difference in loss that is too small to matter.
    """

    cases: Callable[[Path, int], Iterable[Case]]
    prices: Mapping[str, float] = field(default_factory=dict)
    doublings: Mapping[str, float] = field(default_factory=dict)
    margin: float = 0.0

    def loss(self, figures: Figures) -> float:
        linear = sum(price * figures.get(name, 0.0) for name, price in self.prices.items())
        return linear + sum(price * math.log2(figures.get(name, 1.0)) for name, price in self.doublings.items())

    def rule(self, measured: Sequence[str]) -> str:
        terms = [f"{price:g} × {name}" for name, price in self.prices.items() if name in measured]
        terms += [f"{price:g} × log₂ {name}" for name, price in self.doublings.items()]
        return f"lowest mean of {' + '.join(terms)}; margin {self.margin:g}"


class Sweep(NamedTuple):
    """A constant of `interplay.<module>`, and the values to try beside its own. By default those are `neighbours`."""

    module: str
    name: str
    objective: Objective
    candidates: Sequence[Any] = ()

    @property
    def constant(self) -> Name:
        return f"interplay.{self.module}", self.name

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


def sweeps(objective: Objective, module: str, names: str = "", **candidates: Sequence[Any]) -> list[Sweep]:
    """Sweeps of one module's constants: `names` at their neighbours, and the keywords at the values given."""
    chosen = dict.fromkeys(names.split(), ()) | candidates
    return [Sweep(module, name, objective, values) for name, values in chosen.items()]


def neighbours(value: Any, factor: float = 2) -> list[Any]:
    """A value divided and multiplied by a factor. For a share between 0 and 1, that is done to its odds."""
    return [_scaled(value, 1 / factor), _scaled(value, factor)]


def _scaled(value: Any, factor: float) -> Any:
    if isinstance(value, np.ndarray):
        return value * factor
    if isinstance(value, tuple):
        return tuple(_scaled(entry, factor) for entry in value)
    if isinstance(value, int):
        return max(int(value * factor), 1)
    scaled = factor * value / (1 - value + factor * value) if 0 < value < 1 else factor * value
    return float(f"{scaled:.3g}")


def timed(work: Callable[[], _Result]) -> tuple[_Result, float]:
    """What some work returns, and its processor seconds."""
    start = time.process_time()
    result = work()
    return result, time.process_time() - start


class Trial(NamedTuple):
    """One value's figures on each case, or the error that it raised."""

    value: Any
    figures: list[Figures]
    error: str = ""


@dataclass(frozen=True)
class Outcome:
    """The trials of a sweep. The first is that of the value in use, and there are none if no case reads it."""

    sweep: Sweep
    trials: list[Trial]

    def excess(self, trial: Trial) -> tuple[float, float]:
        """The mean loss over that of the value in use, and the standard error of that paired difference."""
        if trial.error:
            return math.inf, 0.0
        loss = self.sweep.objective.loss
        pairs = zip(trial.figures, self.trials[0].figures, strict=True)
        differences = np.array([loss(tried) - loss(in_use) for tried, in_use in pairs])
        error = differences.std(ddof=1) / math.sqrt(len(differences)) if len(differences) > 1 else math.inf
        return float(differences.mean()), float(error)

    @property
    def picked(self) -> Trial:
        return min(self.trials, key=lambda trial: self.excess(trial)[0])

    @property
    def verdict(self) -> str:
        if not self.trials:
            return NOT_READ
        objective = self.sweep.objective
        finished = [trial for trial in self.trials if not trial.error]
        if len(finished) < 2 or ("seconds" not in objective.doublings and all(map(self._is_unchanged, finished))):
            return NO_EFFECT
        excesses = [self.excess(trial) for trial in finished]
        if all(abs(mean) <= objective.margin for mean, _ in excesses):
            return FLAT
        if any(-mean > max(objective.margin, _STANDARD_ERRORS * error) for mean, error in excesses):
            return BEATEN
        return LOWEST if self.picked is self.trials[0] else CLOSE

    def _is_unchanged(self, trial: Trial) -> bool:
        def repeatable(some: list[Figures]) -> list[Figures]:
            return [{name: value for name, value in figures.items() if name != "seconds"} for figures in some]

        return repeatable(trial.figures) == repeatable(self.trials[0].figures)


@cache
def _first_runs(
    cases: Callable[[Path, int], Iterable[Case]], data: Path, seed: int
) -> list[tuple[Case, Figures, set[Line]]]:
    """Each case, with its figures and the lines that it runs under the values in use. This also warms it up."""
    runs = []
    for case in cases(data, seed):
        figures: Figures = {}
        lines = lines_run_by(lambda case=case, figures=figures: figures.update(case()))
        runs.append((case, figures, lines))
    return runs


def _trial(sweep: Sweep, value: Any, cases: list[Case]) -> Trial:
    with set_to(sweep.constant, value) as has_new_kernels:
        try:
            if has_new_kernels and "seconds" in sweep.objective.doublings:
                for case in cases:  # Compiling is not to be timed.
                    case()
            return Trial(value, [case() for case in cases])
        except Exception as error:  # A value that breaks the library is a finding, and the other values still count.
            return Trial(value, [], f"{type(error).__name__}: {error}")


def run(sweep: Sweep, data: Path, seeds: Sequence[int] = (0,)) -> Outcome:
    """Try each value on those cases that read the constant."""
    in_use = value_of(sweep.constant)
    runs = [each for seed in seeds for each in _first_runs(sweep.objective.cases, data, seed)]
    readers = reading_lines(sweep.constant)
    reading = [(case, figures) for case, figures, lines in runs if lines & readers]
    if not reading:
        return Outcome(sweep, [])
    cases = [case for case, _ in reading]
    first = Trial(in_use, [figures for _, figures in reading])
    if "seconds" in sweep.objective.doublings:  # The first runs were slowed by tracing.
        first = _trial(sweep, in_use, cases)
        if first.error:
            raise RuntimeError(f"A case of {sweep} fails with the value in use. {first.error}")
    others = [value for value in sweep.candidates or neighbours(in_use) if not np.array_equal(value, in_use)]
    outcome = Outcome(sweep, [first, *(_trial(sweep, value, cases) for value in others)])
    if outcome.verdict != NO_EFFECT or sweep.candidates:
        return outcome
    # A threshold may lie far from every case. Wider steps tell that from a constant that does nothing.
    distant = [_trial(sweep, value, cases) for value in neighbours(in_use, _WIDE_FACTOR)]
    return Outcome(sweep, outcome.trials + distant)
