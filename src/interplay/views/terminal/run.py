"""A whole run as text."""

from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from interplay.batch.run import Run
from interplay.views.runs import answers as answer_runs
from interplay.views.runs import formatting as run_formatting
from interplay.views.runs.story import RunStory, TargetStory
from interplay.views.terminal import analyses, rendering


def as_text(story: RunStory) -> str:
    """What the run says in words, its strongest sets of players, and how it went."""
    run = story.run
    lines: list[RenderableType] = [Text(story.opening)]
    has_headings = len(story.targets) > 1
    n_sets = max(run_formatting.MAX_SETS // max(len(story.targets), 1), run_formatting.MIN_SETS_PER_TARGET)
    for target in story.targets:
        if has_headings:
            lines += ["", Text(target.heading)]
        lines += map(Text, target.sentences)
        lines += _answer_tables(run) if run.has_answers else ["", _sets_table(target, n_sets)]
    has_unlisted = not run.has_answers and any(target.summary.unlisted.head(n_sets).any() for target in story.targets)
    notes = [run_formatting.UNLISTED_NOTE if has_unlisted else "", story.targets_note]
    lines += ["", *map(Text, filter(None, [*notes, *run_formatting.footer_lines(run)]))]
    return rendering.plain(Group(*lines))


def _sets_table(target: TargetStory, most: int) -> RenderableType:
    sets = target.summary.head(most)
    cells = []
    row: Any
    for row, name in zip(sets.itertuples(), run_formatting.set_names(sets.players), strict=True):
        strength = run_formatting.strength(row.strength, row.unlisted)
        interval = run_formatting.interval(row.low, row.high)
        cells.append([strength, interval, f"{row.positive:,}", f"{row.negative:,}", name])
    inputs, players = (f"{noun}s" for noun in target.nouns)
    headings = ["mean size", "95 % interval", f"+ {inputs}", f"− {inputs}", players]
    return analyses.table(headings, cells, n_text_columns=1)


def _answer_tables(run: Run) -> list[RenderableType]:
    """How many answers have sources, and how often each part and each pair is one."""
    lines: list[RenderableType] = ["", Text(answer_runs.verdict_line(run))]
    for frame, headings, as_cells in (
        (run.summary(), answer_runs.PART_HEADINGS, answer_runs.part_cells),
        (run.cited_pairs(), answer_runs.PAIR_HEADINGS, answer_runs.pair_cells),
    ):
        if len(frame):
            lines += ["", analyses.table(headings, as_cells(frame.head(run_formatting.MAX_SETS)), n_text_columns=1)]
        if more := answer_runs.left_out(frame, run_formatting.MAX_SETS, headings[-1]):
            lines.append(more)
    return [*lines, "", answer_runs.LEGEND]
