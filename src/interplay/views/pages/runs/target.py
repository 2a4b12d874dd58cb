"""All that a run's page shows of one target, as data for its script."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from interplay.batch.effects import SetEffects
from interplay.core.subsets import Floats, Integers
from interplay.results.explanation import Explanation
from interplay.results.rows import NEGLIGIBLE_SHARE
from interplay.views import formatting
from interplay.views.pages.runs import columns as run_columns
from interplay.views.pages.runs import rows as run_rows
from interplay.views.pages.runs.sets import ShownSets
from interplay.views.runs import formatting as run_formatting
from interplay.views.runs.sampling import extremes, sample_inputs
from interplay.views.runs.story import TargetStory
from interplay.views.story import Story

_WORST_EXPLAINED = 5
_EXAMPLES_OF_A_MISTAKE = 8
_PAIR_MEANING = "That is what they do together, beyond the sum of what each does without the other."
_OR_MEANING = (
    " Where either of two is enough, the second adds nothing, so there this has the opposite sign of their term."
)


class View:
    """The summaries of a target over all its inputs, and a sample of those inputs.

    Args:
        story: The target's.
        most: The size of the sample.
        wrong: For each kind of mistake, the numbers of its inputs.
    """

    def __init__(self, story: TargetStory, most: int, wrong: Sequence[Integers]) -> None:
        self.story = story
        self._sets = ShownSets(story)
        numbers = story.selection.numbers
        self._mistakes = np.full(len(numbers), -1)
        for kind, own in enumerate(wrong):
            self._mistakes[np.isin(numbers, own)] = kind
        examples = [np.flatnonzero(self._mistakes == kind)[:_EXAMPLES_OF_A_MISTAKE] for kind in range(len(wrong))]
        worst = story.figures.fidelity.dropna().nsmallest(_WORST_EXPLAINED).index.to_numpy()
        figures = np.column_stack([story.figures.prediction, self._sets.leading_effects])
        preferred = extremes(figures) + np.concatenate([worst, *examples]).tolist()
        self._sample = sample_inputs(len(numbers), most, preferred)
        self._rows: dict[int, tuple[dict[str, object], dict[str, object]]] = {}

    def _positions(self, size: int) -> list[int]:
        """The first of the sample, in the run's order, which reads each chunk once."""
        positions: list[int] = np.sort(self._sample[:size]).tolist()
        for position in positions:
            if position not in self._rows:
                story = Story.of(self.story.result(position))
                self._rows[position] = run_rows.listed_row(story), run_rows.row_story(story)
        return positions

    def stories(self, size: int) -> list[dict[str, object]]:
        return [self._rows[position][1] for position in self._positions(size)]

    @cached_property
    def _column_labels(self) -> dict[str, str]:
        # A region's value only says where it lies.
        if not self.story.facts.values or self.story.facts.picture:
            return {}
        return {sets[0]: name for sets, name in zip(self._sets.sets, self._sets.names, strict=True) if len(sets) == 1}

    @cached_property
    def _cohorts(self) -> list[dict[str, object]]:
        names = [self._sets.names[place] for place in self._sets.leading]
        if not names:
            return []
        return run_columns.cohorts(self.story.selection, self._column_labels, self._sets.leading_effects, names)

    def charts(self, size: int, label_of: Callable[[int], str], mistake_names: Sequence[str]) -> dict[str, object]:
        """`label_of` gives an input's label in the run's index, by its number."""
        story = self.story
        positions = self._positions(size)
        numbers = story.selection.numbers[positions]
        labels = self._column_labels
        values = dict(SetEffects(story.selection.of(numbers)).values(list(labels)).items()) if labels else {}
        sets = self._sets.described({str(name): place for place, name in enumerate(values)})
        for described, effects in zip(sets, self._sets.effects(numbers, range(len(sets))).T, strict=True):
            described["effects"] = _rounded(effects)
        rows = []
        for position, number in zip(positions, numbers.tolist(), strict=True):
            kind = int(self._mistakes[position])
            mistake = {"mistake": None} if kind < 0 else {"mistake": kind, "mistakeName": mistake_names[kind]}
            label = label_of(number)
            title = f"{story.nouns.input.capitalize()} {label}"
            rows.append({"label": label, "title": title, **mistake, **self._rows[position][0]})
        return {
            **self._words(),
            "n": story.n_inputs,
            "negligibleShare": NEGLIGIBLE_SHARE,
            "nPlayers": self._sets.n_players,
            "isSampled": len(rows) < story.n_inputs,
            "sets": sets,
            "matrix": self._sets.matrix(),
            "columns": [run_columns.drawn_column(labels[str(name)], column) for name, column in values.items()],
            "cohorts": self._cohorts,
            "rows": rows,
        }

    def _words(self) -> dict[str, str]:
        story = self.story
        score = formatting.printable(story.facts.score)
        is_answer = story.facts.answer is not None
        # On an axis the negative side comes first, where "it" would refer to nothing.
        down = f"lowers {story.scale}" if story.signs.minus == "lowers it" else story.signs.minus
        has_terms = isinstance(story.example, Explanation)
        return {
            "noun": story.nouns.input,
            "playerNoun": story.nouns.player,
            "score": score,
            "scale": f"each answer's {score}" if is_answer else story.scale,
            "up": "supports the answer" if is_answer else story.signs.plus,
            "down": "opposes the answer" if is_answer else down,
            "absence": "does not occur or was not measured" if is_answer or story.facts.texts else "was not measured",
            "pairsNote": self._sets.note_on_pairs(),
            "pairMeaning": _PAIR_MEANING + (_OR_MEANING if has_terms else ""),
            "unlistedNote": run_formatting.UNLISTED_NOTE,
        }


def _rounded(effects: Floats) -> list[Any]:
    """More digits would only fill the file."""
    return [effect if math.isnan(effect) else float(f"{effect:.6g}") for effect in effects.tolist()]
