"""What the numbers of a result are, for a reader who has never seen the library."""

from interplay.results.estimates import Attribution, Relevance
from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.story.entries import has_own_numbers, total_margins, totals_add_up
from interplay.views.story.signs import scale_meaning


def legend_of(result: Result) -> list[str]:
    """Sentences on the totals, on where they lead from and to, on the scale and on the margins."""
    sentences = [total_sentence(result), _ends_sentence(result), scale_sentence(result), _margin_sentence(result)]
    return [sentence for sentence in sentences if sentence]


def total_sentence(result: Result) -> str:
    if has_own_numbers(result):
        return ""
    if isinstance(result, Relevance):
        return "A total is what the score loses when that part alone is replaced."
    return "A total is what a part adds to the score on average."


def scale_sentence(result: Result) -> str:
    score = formatting.printable(result.facts.score)
    meaning = scale_meaning(result.facts)
    if meaning:
        return f"The score is the {score}: {meaning}."
    return "" if score in ("score", "prediction") else f"The score is the {score}."


def _ends_sentence(result: Result) -> str:
    scale = result.effect_scale
    end = formatting.signed(result.prediction, scale).removeprefix("+")
    if result.masked_score is None:
        return f"With nothing replaced, it is {end}."
    start = formatting.baseline(result).removeprefix("+")
    if totals_add_up(result):
        return f"They lead from {start}, with all parts removed, to {end}."
    return f"The score is {end}, and {start} with all parts removed."


def _margin_sentence(result: Result) -> str:
    scale = result.effect_scale
    widths = [*total_margins(result).tolist(), *(row.half_width for row in result.listed.largest_interactions(1))]
    widths.append(result.masked_half_width or 0)
    if not any(formatting.margin(width, scale) for width in widths):
        return ""
    if isinstance(result, Attribution) and result.method != "Shapley":
        return "± is the method's own margin of error."
    confidence = result.confidence if isinstance(result, Relevance) else 0.95
    return f"± is a {100 * confidence:g} % margin of error."
