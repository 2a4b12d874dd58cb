"""What a run's plot is about: its inputs, their class and their scale, and the title that says so."""

from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes

from interplay.batch.run import Run
from interplay.results.by_target import Explanations
from interplay.results.quality import LOW_FIDELITY_WARNING, Fidelity
from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.plots import canvas
from interplay.views.runs import formatting as run_formatting
from interplay.views.runs.sampling import sample_inputs
from interplay.views.story.entries import reading_sign

MAX_POINTS = 3000  # More than this only hide each other, and make a vector file slow to open.
_DIRECTION_OF_SEVERAL = "+ raises the score for each row's target, − lowers it"


@dataclass(frozen=True)
class Subject:
    """The inputs that a plot draws.

    Attributes:
        run: Those inputs.
        example: The result of the first. Its kind and its scale are those of all.
        n_inputs: How many have a result, before any sampling.
        fidelity: Their median.
        left_out: What the title says of other targets.
        is_sample: Whether `run` is a random part of them.
        names_target: Whether all that is drawn is about their target.
    """

    run: Run
    example: Result
    n_inputs: int
    fidelity: Fidelity
    left_out: str = ""
    is_sample: bool = False
    names_target: bool = True

    @classmethod
    def of(cls, run: Run) -> "Subject":
        example = next(iter(run), None)
        if example is None:
            raise ValueError("The run has no input with a result, so there is nothing to plot.")
        if isinstance(example, Explanations):
            example = next(iter(example.values()))
        figures = run.figures(["error", "fidelity"])
        n_inputs = figures.input[figures.error.isna()].nunique()
        fidelities = figures.fidelity.dropna()
        return cls(run, example, n_inputs, Fidelity(fidelities.median() if len(fidelities) else None))

    @classmethod
    def of_one_target(cls, run: Run) -> "Subject":
        """For a plot that has room for one target: the one with the most inputs."""
        if not run.targets:
            return cls.of(run)
        own = max(map(run.for_target, run.targets), key=len)
        n_targets = len(run.targets)
        note = f"only this one of {n_targets:,} targets: for_target() picks another" if n_targets > 1 else ""
        return replace(cls.of(own), left_out=note)

    def sampled(self) -> "Subject":
        if len(self.run) <= MAX_POINTS:
            return self
        is_chosen = np.zeros(len(self.run), bool)
        is_chosen[sample_inputs(len(self.run), MAX_POINTS)] = True
        return replace(self, run=self.run.select(is_chosen), is_sample=True)

    @property
    def score(self) -> str:
        return formatting.printable(self.example.facts.score)

    @property
    def is_of_texts(self) -> bool:
        return bool(self.example.facts.texts)

    @property
    def has_one_target(self) -> bool:
        return len(self.run.targets) <= 1

    @property
    def fidelity_warning(self) -> str:
        return f"{LOW_FIDELITY_WARNING}: the median is {self.fidelity.figure}" if self.fidelity.is_low else ""

    def sign(self, n_players: int) -> int:
        """The factor that makes a set's effect positive where its players reinforce a rise."""
        return reading_sign(self.example, n_players)

    def effect_label(self, n_players: int) -> str:
        """What the effect of one player, or of a set, is called on an axis."""
        if n_players == 1:
            return f"{self.example.axis_labels.totals} ({self.score})"
        reversal = f"\n{canvas.REVERSED_NOTE}" if self.sign(n_players) < 0 else ""
        return f"effect together, beyond each alone ({self.score}){reversal}"

    def set_title(self, ax: Axes, what: str, *details: str, direction: str | None = None) -> None:
        """Say what is drawn, of which class and inputs, and what the signs favour. A low fidelity comes last."""
        inputs = formatting.count(self.n_inputs, "input")
        if self.is_sample:
            inputs = f"a random {len(self.run):,} of {inputs}"
        target = ""
        if self.names_target and self.run.targets and self.has_one_target:
            target = formatting.target(self.example) or run_formatting.target_names(self.run.targets)[0]
        if direction is None:
            is_shared = self.has_one_target or self.example.facts.truth is not None
            direction = canvas.direction(self.example.facts) if is_shared else _DIRECTION_OF_SEVERAL
        about = " · ".join(filter(None, [target and f"target {target}", self.score, inputs]))
        canvas.set_title_lines(ax, what, about, direction, self.left_out, *details, self.fidelity_warning)
