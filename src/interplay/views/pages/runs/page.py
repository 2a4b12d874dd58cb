"""The page of a run: words first, and then charts whose every point opens its input's explanation."""

import base64
import zlib
from typing import Any

import msgspec
import pandas as pd

from interplay.batch.review import Errors
from interplay.batch.run import Run
from interplay.views import formatting
from interplay.views.pages.rendering import render
from interplay.views.pages.runs import columns as run_columns
from interplay.views.pages.runs.target import View
from interplay.views.runs import answers as answer_runs
from interplay.views.runs import formatting as run_formatting
from interplay.views.runs.story import RunStory, TargetStory
from interplay.views.shortening import short_labels
from interplay.views.terminal.run import as_text

# The targets share these. The bytes leave room under 5 MB for the script and the text.
MAX_INPUTS = 1000
MAX_BYTES = 4_500_000

_MIN_INPUTS = 20  # of a target, unless even these take too many bytes
_MAX_TOTALS = 30_000  # Inputs × players. It bounds the time that writing the page takes.
_MAX_FAILURES = 8
_MAX_MISTAKE_KINDS = 30
_MISTAKE_LINES = 10


def run_page(story: RunStory, errors: Errors | None) -> str:
    """It also holds the run as text, for a reader whose browser runs no script."""
    run = story.run
    kinds = _commonest_kinds(errors) if errors else []
    mistakes = [_mistake(errors, kind, story.targets[0]) for kind in kinds if errors]
    size = _sample_size(story)
    views = [View(target, size, [errors.wrong[kind] for kind in kinds if errors]) for target in story.targets]
    numbers = run.by_number().labels

    def label_of(number: int) -> str:
        return _label(run.labels[numbers.get_loc(number)])

    while True:
        names = [mistake["name"] for mistake in mistakes]
        charts = [view.charts(size, label_of, names) | {"place": place} for place, view in enumerate(views)]
        packed_charts = _packed({"views": charts, "mistakes": mistakes})
        packed_stories = _packed([view.stories(size) for view in views])
        n_bytes = len(packed_charts) + len(packed_stories)
        if n_bytes <= MAX_BYTES or size == 1:
            break
        n_shown = min(size, max(target.n_inputs for target in story.targets))
        size = max(int(0.9 * n_shown * MAX_BYTES / n_bytes), 1)

    failures = run.errors
    return render(
        "run.html",
        story=story,
        size=size,
        charts=packed_charts,
        stories=packed_stories,
        as_text=as_text(story),
        has_labels=errors is not None,
        mistakes=mistakes,
        n_more_kinds=len(errors.kinds) - len(kinds) if errors else 0,
        citations=_citation_tables(run) if run.has_answers else None,
        answer_runs=answer_runs,
        n_failures=len(failures),
        failures=[(_label(label), error) for label, error in failures.head(_MAX_FAILURES).items()],
        footer=[*filter(None, [story.targets_note]), *run_formatting.footer_lines(run)],
    )


def _sample_size(story: RunStory) -> int:
    n_players = max((len(target.example.players) for target in story.targets), default=1)
    return max(min(MAX_INPUTS, _MAX_TOTALS // n_players) // max(len(story.targets), 1), _MIN_INPUTS)


def _label(label: object) -> str:
    text = ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
    return formatting.printable(text)


def _packed(content: object) -> str:
    """As compressed JSON in Base64, where no value can end the element that holds it. NaN becomes null."""
    return base64.b64encode(zlib.compress(msgspec.json.encode(content))).decode()


def _commonest_kinds(errors: Errors) -> list[int]:
    return sorted(range(len(errors.kinds)), key=lambda kind: -len(errors.wrong[kind]))[:_MAX_MISTAKE_KINDS]


def _mistake(errors: Errors, kind: int, target: TargetStory) -> dict[str, Any]:
    """The sets that push most toward one kind of mistake, beside their effects on the correct inputs."""
    names = errors.kinds[kind]
    lines = errors.means
    for column, value in names.items():
        lines = lines[lines[column] == value]
    signs = target.sign_of(lines.players.tolist())
    pushes = pd.Series(signs * lines.wrong.to_numpy() * lines.n_wrong.to_numpy())
    shown = pushes.sort_values(ascending=False, kind="stable").index[:_MISTAKE_LINES]

    def group(name: str, side: str, n_inputs: int) -> dict[str, object]:
        mean = signs * lines[side]
        high = mean + lines[f"{side}_high"] - lines[side]
        figures = pd.DataFrame({"mean": mean, "high": high, "n": lines[f"n_{side}"]})
        return {"name": name, "n": n_inputs, "means": run_columns.means(figures.iloc[shown])}

    *label, predicted = short_labels([str(value) for value in names.values()])
    if not label:
        name, correct = f"Predicted {predicted}", "close to the truth"
    else:
        name = f"Predicted {predicted}, but truly {label[0]}"
        correct = f"rightly {predicted if target.facts.truth is None else label[0]}"
    return {
        "name": name,
        "names": run_formatting.set_names(lines.players.iloc[shown]),
        "groups": [group("wrong", "wrong", len(errors.wrong[kind])), group(correct, "correct", errors.n_correct[kind])],
    }


def _citation_tables(run: Run) -> list[tuple[list[str], list[list[str]], str]]:
    """For parts and for pairs: the headings, the cells, and a note on what is left out."""
    most = run_formatting.MAX_SETS
    tables = (
        (run.summary(), answer_runs.PART_HEADINGS, answer_runs.part_cells),
        (run.cited_pairs(), answer_runs.PAIR_HEADINGS, answer_runs.pair_cells),
    )
    return [
        (headings, as_cells(frame.head(most)), answer_runs.left_out(frame, most, headings[-1]))
        for frame, headings, as_cells in tables
        if len(frame)
    ]
