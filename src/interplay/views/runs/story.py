"""What a run says, in a few plain sentences. Its printed form and its page open with the same ones."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay.batch.run import Run
from interplay.batch.selection import Selection
from interplay.batch.summaries import summarise
from interplay.core.facts import Facts
from interplay.core.subsets import Floats
from interplay.results.estimates import Relevance
from interplay.results.explanation import Explanation
from interplay.results.quality import LOW_FIDELITY, Fidelity
from interplay.results.result import Result
from interplay.results.rows import NEGLIGIBLE_SHARE
from interplay.views import formatting
from interplay.views.formatting import count
from interplay.views.runs import formatting as run_formatting
from interplay.views.story import Signs, probability_of, probability_text, scale_meaning
from interplay.views.story.entries import listed, reading_sign
from interplay.views.story.heading import number
from interplay.views.story.signs import is_own_score, own_score_caveat, quantity_of
from interplay.views.story.trust import HIGH_CHURN, HIGH_FIDELITY

MEASURE_PAIRS = 'ip.Shapley("SII") measures every pair.'

_RUNNERS_UP = 2


class Nouns(NamedTuple):
    """What a run's inputs and their players are called."""

    input: str
    player: str

    @classmethod
    def of(cls, facts: Facts) -> "Nouns":
        if facts.answer is not None:
            return cls("answer", "part")
        if facts.texts:
            return cls("text", "word" if _are_words(facts) else "part")
        if facts.picture:
            return cls("picture", "region")
        return cls("row", "column") if facts.values else cls("input", "part")


def _are_words(facts: Facts) -> bool:
    return all(len(facts.texts[span.text][span.start : span.end].split()) == 1 for span in facts.spans)


class TargetStory:
    """The inputs of one class or output. Numbers of two targets are never added up.

    Args:
        name: Its label, as it is shown.
        selection: Its inputs, none of which failed.
        summary: Its lines of the run's summary.
    """

    def __init__(self, name: str, selection: Selection, summary: pd.DataFrame) -> None:
        self.name = name
        self.selection = selection
        self.n_inputs = len(selection.numbers)
        self.example = self.result(0)
        self.facts = self.example.facts
        self.nouns = Nouns.of(self.facts)
        self.signs = Signs.of(self.facts)
        self.summary = self.with_our_signs(summary)

    def result(self, position: int) -> Result:
        return cast(Result, self.selection.outcome(int(self.selection.numbers[position])))

    def sign_of(self, sets: Sequence[tuple[str, ...]]) -> Floats:
        """For each set, the factor that makes its effect positive where it adds to the score."""
        return np.array([reading_sign(self.example, len(players)) for players in sets], float)

    def with_our_signs(self, summary: pd.DataFrame) -> pd.DataFrame:
        """A summary in which a positive effect always favours `signs.plus`."""
        if not isinstance(self.example, Relevance) or "positive" not in summary:
            return summary
        signs = self.sign_of(summary.players.tolist())
        return summary.assign(
            effect=summary.effect * signs,
            positive=summary.positive.where(signs > 0, summary.negative),
            negative=summary.negative.where(signs > 0, summary.positive),
        )

    @cached_property
    def figures(self) -> pd.DataFrame:
        """Each input's prediction, fidelity and churn."""
        tables = self.selection.tables("results", ["prediction", "fidelity", "churn"])
        return cast(pd.DataFrame, pa.concat_tables(tables).to_pandas())

    @property
    def scale(self) -> str:
        return quantity_of(self.facts)

    @property
    def heading(self) -> str:
        return f"Target {self.name}, {count(self.n_inputs, self.nouns.input)}"

    @cached_property
    def sentences(self) -> list[str]:
        if self.facts.answer is not None:
            return [self._signs(), self._sources(), self._trust()]
        # One class's own score may be negative where that class is predicted, so its range would mislead.
        predictions = [] if is_own_score(self.facts) else [self._predictions()]
        return [self._signs(), *predictions, self._players(), self._pairs(), self._trust()]

    def _signs(self) -> str:
        meaning = scale_meaning(self.facts)
        scale = f"{self.scale} ({meaning})" if meaning else self.scale
        if self.facts.answer is not None:
            return (
                f"Effects are on each answer's {formatting.printable(self.facts.score)}: + supports it, − opposes it."
            )
        if self.facts.truth is not None:
            return f"Effects are on {scale}: {formatting.WORSE_NOTE}, and negative better."
        return f"Effects are on {scale}. The signs: + {self.signs.plus}, − {self.signs.minus}."

    def _predictions(self) -> str:
        scores = self.figures.prediction.to_numpy()
        ends = [np.min(scores), np.median(scores), np.max(scores)]
        probabilities = [probability_of(self.facts, score) for score in ends]
        if None in probabilities or isinstance(self.example, Relevance):
            subject = self.scale[0].upper() + self.scale[1:]
            low, middle, high = (number(score, np.ptp(scores)) for score in ends)
        else:
            subject = "The model's probability" + (
                f" of {formatting.target(self.example)}" if self.facts.target else ""
            )
            low, middle, high = (probability_text(cast(float, each)) for each in probabilities)
        if low == high:
            return f"{subject} is {middle}."
        return f"{subject} ranges from {low} to {high}, with a median of {middle}."

    def _names(self, sets: pd.DataFrame) -> list[str]:
        """A text's own words are quoted, or "not" would read as one of ours."""
        form = "“{}”" if self.facts.texts else "{}"
        return [listed(list(map(form.format, names)), len(names)) for names in run_formatting.short_names(sets.players)]

    def _effect(self, line: Any) -> str:
        size = run_formatting.strength(line.strength, line.unlisted).replace("≥", "at least")
        counts = f"positive on {count(line.positive, self.nouns.input)} and negative on {line.negative:,}"
        return f"a mean size of {size}, {counts}"

    def _players(self) -> str:
        players = self.summary[(self.summary.order == 1) & (self.summary.strength > 0)].head(1 + _RUNNERS_UP)
        if players.empty:
            return f"No {self.nouns.player} was found to have an effect."
        first, *others = self._names(players)
        sentence = f"What matters most is {first}: its effect has {self._effect(players.iloc[0])}."
        if not others:
            return sentence
        return f"{sentence} Next {'come' if len(others) > 1 else 'comes'} {listed(others, len(others))}."

    @cached_property
    def measures_pairs(self) -> bool:
        """Whether the method looks for pairs at all."""
        if (self.summary.order > 1).any():
            return True
        exact_blocks = self.selection.exact_blocks
        if exact_blocks:
            return self.selection.layout(exact_blocks[0]).pairs is not None
        return isinstance(self.example, Explanation) or (self.example.options.get("order") or 1) > 1

    def _pairs(self) -> str:
        players = f"{self.nouns.player}s"
        if not self.measures_pairs:
            return f"Whether {players} act together was not measured. {MEASURE_PAIRS}"
        least = NEGLIGIBLE_SHARE * self.summary.strength.max()
        sets = self.summary[(self.summary.order > 1) & (self.summary.strength > least)]
        if sets.empty:
            return f"No {players} were found to act together."
        # What was seen once says little about a run of many.
        repeated = sets[sets.positive + sets.negative > 1]
        if repeated.empty and self.n_inputs > 1:
            [name] = self._names(sets.head(1))
            return (
                f"No {players} act together in more than one {self.nouns.input}. The strongest case is between {name}."
            )
        sets = (sets if repeated.empty else repeated).head(2)
        first, *others = self._names(sets)
        sentence = f"The strongest interaction is between {first}: their joint effect has {self._effect(sets.iloc[0])}."
        return sentence + "".join(f" The next is between {name}." for name in others)

    def _sources(self) -> str:
        parts = self.summary.dropna(subset="source")
        if parts.empty:
            return "Sources were not measured: this method gives no citations."
        part = parts.sort_values("source", ascending=False, kind="stable").iloc[0]
        if not part.source:
            return "No part is a source of any answer."
        [[name]] = run_formatting.short_names([part.players])
        return f"The most frequent source is {name}, in {part.source:,} of the {count(part.present, 'answer')} with it."

    def _trust(self) -> str:
        level, reason = self._by_fidelity() if self.figures.fidelity.notna().any() else self._by_exactness()
        return f"Trust in these explanations is {level}: {reason}."

    def _by_fidelity(self) -> tuple[str, str]:
        fidelities = self.figures.fidelity
        median = Fidelity(float(fidelities.median()))
        churn = self.figures.churn.mean()
        is_high = fidelities.median() >= HIGH_FIDELITY and not churn >= HIGH_CHURN
        level = "low" if median.is_low else "high" if is_high else "moderate"
        reasons = [f"the median one reproduces {median.share} of how the score varies as parts are removed"]
        if n_low := int((fidelities < LOW_FIDELITY).sum()):
            reasons.append(f"it is under {formatting.percent(LOW_FIDELITY)} for {count(n_low, self.nouns.input)}")
        if n_unchecked := int(fidelities.isna().sum()):
            reasons.append(f"{n_unchecked:,} could not be checked")
        if churn >= HIGH_CHURN:
            reasons.append(
                f"{formatting.rounded_percent(churn)} of the main effects differ on a slightly changed input"
            )
        return level, "; ".join(reasons)

    def _by_exactness(self) -> tuple[str, str]:
        """The rows of a chunk of matrices are all exact, or none is."""
        selection = self.selection
        numbers = [*(block.numbers[0] for block in selection.exact_blocks), *selection.listed.numbers]
        if all(cast(Result, selection.outcome(int(each))).is_exact for each in numbers):
            return "high", "the values are computed exactly, not estimated"
        return "not measured as a whole", f"each {self.nouns.input}'s own explanation says how far to trust it"


class RunStory:
    """The sentences on a whole run, and the stories of the targets with the most inputs.

    Args:
        run: Any run.
        by_target: The inputs of each of its targets.
    """

    def __init__(self, run: Run, by_target: Mapping[Hashable, Selection]) -> None:
        self.run = run
        finished = {target: each.of(each.finished) for target, each in by_target.items() if len(each.finished)}
        shown = sorted(finished, key=lambda target: -len(finished[target].numbers))[: run_formatting.MAX_TARGETS]
        names = run_formatting.target_names(shown)
        self.targets = [
            TargetStory(name, finished[target], run.summary() if run.has_answers else summarise(finished[target]))
            for target, name in zip(shown, names, strict=True)
        ]
        self.n_more_targets = len(finished) - len(shown)

    @cached_property
    def opening(self) -> str:
        """What was explained, and what could not be."""
        n_failed = len(self.run.errors)
        subject = self._subject(len(self.run) - n_failed)
        failures = f"{count(n_failed, 'input')} could not be explained." if n_failed else ""
        caveat = own_score_caveat(self.targets[0].facts) if self.targets else ""
        return " ".join(filter(None, [subject, failures, caveat]))

    def _subject(self, n_inputs: int) -> str:
        if not self.targets:
            return "No input has an explanation."
        first = self.targets[0]
        inputs = count(n_inputs, first.nouns.input)
        if first.facts.answer is not None:
            return f"This explains which parts of their prompts {inputs} rest on."
        what = "predictions" if first.facts.truth is None else "errors"
        sentence = f"This explains a model's {what} for {inputs}, by the effect that each {first.nouns.player} has."
        if len(self.targets) == 1:
            return sentence
        n_targets = len(self.targets) + self.n_more_targets
        if self.run.description.get("targets"):
            return f"{sentence} Each is explained for {n_targets} classes or outputs, which are kept apart."
        if first.facts.truth is None and (self.run.description.get("outputs") or {}).get("explains_predicted"):
            return f"{sentence} Each is explained for its predicted class, and the {n_targets} classes are kept apart."
        return f"{sentence} Each is explained for one of {n_targets} classes, which are kept apart."

    @property
    def targets_note(self) -> str:
        return f"{count(self.n_more_targets, 'more target')} not shown" if self.n_more_targets else ""
