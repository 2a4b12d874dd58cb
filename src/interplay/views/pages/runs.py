"""The report of a run."""

from functools import cache

from interplay.batch.run import Run
from interplay.results.result import Result
from interplay.views import formatting, run_formatting
from interplay.views.pages.rendering import render

_MAX_INPUTS = 8  # in each table
_TERMS_PER_INPUT = 3
_MAX_TEXT_LENGTH = 200


def run_page(run: Run) -> str:
    """The strongest sets with the inputs where each matters most, the inputs explained worst, and the failures."""

    # An input may lead several sets, and looking it up reads a whole chunk.
    @cache
    def described(number: int) -> str:
        return _describe(run[number])

    strongest = run.summary().head(run_formatting.MAX_SETS)
    inputs = [
        effects[effects.iloc[:, 0].notna()].head(_MAX_INPUTS) for effects in run.effects_of(list(strongest.players))
    ]
    return render(
        "run.html",
        facts=run_formatting.header_lines(run),
        sets=list(zip(strongest.itertuples(), inputs, strict=True)),
        worst=run.worst(_MAX_INPUTS),
        errors=run.errors.head(_MAX_INPUTS),
        words=run_formatting,
        has_unlisted=strongest.unlisted.any(),
        described=described,
    )


def _describe(result: Result) -> str:
    """An input's text or target, and its largest terms."""
    names = formatting.names(result)
    rows = result.listed.largest(_TERMS_PER_INPUT).rows
    rows += [row for row in result.extra_rows() if row.kind == "curve"]
    terms = ", ".join(f"{row.label(names)} {formatting.signed(row.effect, result.effect_scale)}" for row in rows)
    terms = terms or result.why_no_terms
    subject = " ".join(result.facts.texts)[:_MAX_TEXT_LENGTH] or result.facts.target
    return f"{formatting.printable(subject)}: {terms}" if subject else terms
