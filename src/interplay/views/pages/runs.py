"""The report of a run."""

from collections.abc import Hashable
from functools import cache

import numpy as np
import pandas as pd

from interplay.adapters.tabular.display import format_level, format_number
from interplay.batch.run import Run
from interplay.results.explanation import Explanation
from interplay.results.formatting import NOT_MEASURED
from interplay.results.result import Result
from interplay.views import answer_runs, formatting, run_formatting
from interplay.views.pages.rendering import render
from interplay.views.shortening import short_labels

_MAX_INPUTS = 8  # in each table
_TERMS_PER_INPUT = 3
_MAX_TEXT_LENGTH = 200


def run_page(run: Run) -> str:
    """The strongest sets with the inputs where each matters most, the inputs explained worst, and the failures."""

    numbered = run.by_number()

    # An input may lead several sets, and looking it up reads a whole chunk.
    @cache
    def described(number: int, target: Hashable) -> str:
        return _describe((run if target is None else run.for_target(target)).result(number))

    def label(number: int) -> str:
        return formatting.printable(str(run.labels[numbered.labels.get_loc(number)]))

    def with_inputs(sets: pd.DataFrame) -> list[tuple[object, str, pd.DataFrame]]:
        target = sets.target.iloc[0] if len(sets) else None
        own = numbered if target is None else numbered.for_target(target)
        leading = [effects[effects.iloc[:, 0].notna()] for effects in own.effects_of(list(sets.players), _MAX_INPUTS)]
        return list(zip(sets.itertuples(), run_formatting.set_names(sets.players), leading, strict=True))

    groups, note = run_formatting.strongest(run.summary(), run_formatting.MAX_SETS)
    worst = numbered.worst(_MAX_INPUTS)
    return render(
        "run.html",
        facts=[*run_formatting.header_lines(run), *filter(None, [note])],
        groups=[(heading, with_inputs(sets)) for heading, sets in groups],
        worst=[(row.input, row.fidelity, None if pd.isna(row.target) else row.target) for row in worst.itertuples()],
        errors=[(label(number), error) for number, error in numbered.errors.head(_MAX_INPUTS).items()],
        words=run_formatting,
        has_unlisted=any(sets.unlisted.any() for _, sets in groups),
        described=described,
        label=label,
        shown=_shown,
    )


def _shown(value: object) -> str:
    text = format_number(float(value)) if isinstance(value, float | np.floating) else format_level(value)
    return short_labels([text])[0]


def _describe(result: Result) -> str:
    """An input's text or target, and its largest terms."""
    names = formatting.names(result)
    rows = result.listed.largest(_TERMS_PER_INPUT).rows
    rows += [row for row in result.extra_rows() if row.kind == "curve"]
    terms = ", ".join(f"{row.label(names)} {formatting.signed(row.effect, result.effect_scale)}" for row in rows)
    terms = terms or result.why_no_terms
    subject = " ".join(result.facts.texts)[:_MAX_TEXT_LENGTH] or result.facts.target
    return f"{formatting.printable(subject)}: {terms}" if subject else terms


def answers_page(run: Run) -> str:
    """The parts and the pairs with the answers where each matters most, and the answers that rest on none."""

    @cache
    def described(number: int) -> list[str]:
        return _describe_answer(run.result(number))

    def with_answers(frame: pd.DataFrame, cells: list[list[str]]) -> list[tuple[list[str], list[tuple[int, str]]]]:
        leading = [each.effect.dropna().head(_MAX_INPUTS) for each in run.effects_of(list(frame.players))]
        figures = [[(n, formatting.signed(effect, each.abs().max())) for n, effect in each.items()] for each in leading]
        return list(zip(cells, figures, strict=True))

    most = run_formatting.MAX_SETS
    parts = run.summary()
    pairs = run.cited_pairs()
    verdicts = run.verdicts
    uncited = verdicts[verdicts == "not from the context"]
    return render(
        "answer_run.html",
        facts=[*run_formatting.header_lines(run), answer_runs.verdict_line(run)],
        parts=with_answers(parts.head(most), answer_runs.part_cells(parts.head(most))),
        pairs=with_answers(pairs.head(most), answer_runs.pair_cells(pairs.head(most))),
        uncited=list(uncited.head(_MAX_INPUTS).items()),
        more_parts=answer_runs.left_out(parts, most, "part"),
        more_pairs=answer_runs.left_out(pairs, most, "pair"),
        more_uncited=answer_runs.left_out(uncited, _MAX_INPUTS, "answer"),
        worst=list(run.worst(_MAX_INPUTS).fidelity.map(formatting.percent).items()),
        errors=run.errors.head(_MAX_INPUTS),
        words=answer_runs,
        described=described,
    )


def _describe_answer(result: Result) -> list[str]:
    """The question, the answer, and what it rests on."""
    answer = result.facts.answer
    assert answer is not None
    sources = NOT_MEASURED
    if isinstance(result, Explanation):
        citation = result.citation
        found = list(map(str, citation.sources)) or [citation.verdict]
        sources = "; ".join(found + [f"against: {source}" for source in citation.against])
    texts = (" ".join(text.split()) for text in (answer.question, answer.text, sources))
    return [formatting.printable(formatting.shortened(text, _MAX_TEXT_LENGTH)) for text in texts]
