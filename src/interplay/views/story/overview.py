"""The table of players × targets that every view of several targets shows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len

from interplay.core.subsets import Floats, Integers
from interplay.results.by_target import Explanations
from interplay.results.quality import LOW_FIDELITY_WARNING, PLAIN_NAMES
from interplay.results.result import Result
from interplay.results.rows import Row
from interplay.views import formatting
from interplay.views.shortening import short_labels
from interplay.views.story import Trust, probability_text
from interplay.views.story.entries import has_own_numbers, margin_of_sum, total_margins
from interplay.views.story.legend import scale_sentence, total_sentence

_MAX_HEADING_WIDTH = 16  # If a target's name is wider, the columns are numbered instead.
_MAX_NOTES = 8
_MAX_NAMED_IN_NOTE = 3


@dataclass(frozen=True)
class Column:
    """One target in the table.

    Attributes:
        name: The target's name.
        label: Its name, shortened if it is long.
        heading: Its name, or a number such as "[2]" if the names are too long.
        result: Its result.
        totals: The totals of all players.
        scale: The size of its largest effect. Each target has its own, because their units may differ.
    """

    name: str
    label: str
    heading: str
    result: Result
    totals: Floats
    scale: float

    @property
    def title(self) -> str:
        """The whole name, after its number if it has one. Views give it once."""
        return self.name if self.heading == self.name else f"{self.heading} {self.name}"

    def signed(self, value: float) -> str:
        return formatting.signed(value, self.scale)

    def summed(self, players: Integers) -> str:
        """The sum of some totals, and its margin if it has one."""
        margin = formatting.margin(margin_of_sum(self.result, players), self.scale)
        return f"{self.signed(self.totals[players].sum())} {margin}".rstrip()


class Overview:
    """The targets with the highest predictions, and the players that matter most to any of them.

    Attributes:
        columns: The targets shown, in their own order if all of them fit.
        players: The indices of the players shown, strongest first.
        other_players: The indices of the rest.
        player_names: The names of all players.
        player_labels: Their names with their values.
        largest_total: The size of the largest total shown, or 1 if all are zero.
    """

    def __init__(self, results: Explanations[Result], max_targets: int, max_players: int) -> None:
        self._results = list(results.values())
        self._names = [formatting.printable(name) for name in results.target_names]
        self._labels = short_labels(results.target_names)
        self.columns = self._choose_columns(max_targets)
        strengths = np.abs([column.totals for column in self.columns]).max(axis=0)
        ranking = np.argsort(-strengths, kind="stable")
        self.players: list[int] = ranking[:max_players].tolist()
        self.other_players = ranking[max_players:]
        self.largest_total = float(strengths.max()) or 1.0
        self.player_names = formatting.names(self._results[0])
        self.player_labels = formatting.labels(self._results[0])

    def _choose_columns(self, max_targets: int) -> list[Column]:
        shown = list(range(len(self._results)))
        if len(shown) > max_targets:
            shown = sorted(shown, key=lambda target: -self._results[target].prediction)[:max_targets]
        is_numbered = any(cell_len(self._names[target]) > _MAX_HEADING_WIDTH for target in shown)
        columns = []
        for target in shown:
            name = self._names[target]
            result = self._results[target]
            heading = f"[{target + 1}]" if is_numbered else name
            columns.append(
                Column(name, self._labels[target], heading, result, result.player_totals(), result.effect_scale)
            )
        return columns

    @property
    def title(self) -> str:
        """The scale of the scores and the number of targets, as in "log-odds of 3 targets"."""
        scores = dict.fromkeys(formatting.printable(column.result.facts.score) for column in self.columns)
        return f"{' or '.join(scores)} of {formatting.count(len(self._results), 'target')}"

    def other_players_row(self) -> tuple[str, list[str]]:
        """A label for the players left out, and their summed totals for each target."""
        label = formatting.count(len(self.other_players), "more part")
        return label, [column.summed(self.other_players) for column in self.columns]

    def figure_rows(self) -> list[tuple[str, list[str]]]:
        """The baseline, prediction, fidelity, churn and trust of each target, as far as any target has them."""
        figures = [_figures(column) for column in self.columns]
        labels = dict.fromkeys(label for own in figures for label in own)
        return [(label, [own.get(label, "–") for own in figures]) for label in labels]

    def legend(self) -> list[str]:
        """Sentences that say what the numbers are."""
        results = [column.result for column in self.columns]
        sign = "+ makes the error worse." if results[0].facts.truth else "+ raises the score of its column."
        sentences = [sentence(result) for sentence in (total_sentence, scale_sentence) for result in results]
        is_known = not any(map(has_own_numbers, results))
        return [*dict.fromkeys(filter(None, sentences)), *([sign] if is_known else [])]

    def omissions(self) -> list[str]:
        """Sentences that say what is left out."""
        sentences = []
        if len(self.columns) < len(self._results):
            sentences.append(
                f"Showing the {len(self.columns)} of {len(self._results):,} targets with the highest predictions."
            )
        if len(self.other_players):
            sentences.append(f"Showing the {len(self.players):,} strongest of {len(self.player_names):,} parts.")
        return sentences

    def fidelity_warning(self) -> str:
        """Which of the targets shown have terms that follow the model badly."""
        columns = [column for column in self.columns if column.result.fidelity_warning]
        named = [f"{column.label} {column.result.quality_figures()['fidelity']}" for column in columns]
        return f"{LOW_FIDELITY_WARNING}: {', '.join(named)}" if named else ""

    def cost_and_settings(self) -> list[str]:
        """The targets share their model calls, so the cost is that of the dearest one, not a sum."""
        dearest = max(self._results, key=lambda result: (result.calls, result.masks))
        settings = dict.fromkeys(part for column in self.columns for part in formatting.settings(column.result))
        return [*formatting.cost(dearest), *settings]

    def notes(self) -> list[str]:
        return notes_by_target(self._labels, self._results)

    def in_full(self, rows: Iterable[Row]) -> list[tuple[str, str]]:
        """Each shortened label of a player in the table or in these rows, with the text that it stands for."""
        named = [player for row in rows if row.is_term for player in row.members]
        return formatting.in_full(self._results[0], self.players + named, with_target=False)


def notes_by_target(labels: Sequence[str], results: Sequence[Result]) -> list[str]:
    """Each note of any target once, with the targets that it concerns unless it concerns all."""
    targets_of_note = defaultdict(list)
    for label, result in zip(labels, results, strict=True):
        for note in dict.fromkeys(formatting.notes(result)):
            targets_of_note[note].append(label)
    sentences = [note if len(own) == len(results) else _note_about(note, own) for note, own in targets_of_note.items()]
    if len(sentences) > _MAX_NOTES:
        n_left_out = len(sentences) - _MAX_NOTES
        sentences[_MAX_NOTES:] = [f"{formatting.count(n_left_out, 'more note')} in the targets' own results."]
    return sentences


def _note_about(note: str, labels: list[str]) -> str:
    subject = ", ".join(labels[:_MAX_NAMED_IN_NOTE])
    if len(labels) > _MAX_NAMED_IN_NOTE:
        subject += f" and {len(labels) - _MAX_NAMED_IN_NOTE:,} more"
    return f"{subject}: {note}"


def _figures(column: Column) -> dict[str, str]:
    result = column.result
    figures = {}
    if result.masked_score is not None:
        figures["all parts removed"] = formatting.baseline(result)
    figures["this input"] = column.signed(result.prediction)
    outcome = result.facts.outcome
    if outcome is not None and outcome.target_probability is not None and not outcome.is_contrast:
        figures["probability"] = probability_text(outcome.target_probability)
    widest = formatting.margin(float(total_margins(result).max()), column.scale)
    if widest:
        figures["totals within"] = widest
    figures |= {PLAIN_NAMES.get(name, name): figure for name, figure in result.quality_figures().items()}
    return figures | {"trust": Trust.of(result).level}
