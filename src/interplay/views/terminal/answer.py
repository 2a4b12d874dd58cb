"""An answer's citations as text."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from interplay.results.explanation import Explanation
from interplay.views import formatting
from interplay.views.shortening import short_labels
from interplay.views.story import Story, Trust
from interplay.views.story.cited_answer import CitedAnswer, Claim
from interplay.views.story.targets import answer_sentences
from interplay.views.terminal import rendering

_PASSAGE_WIDTH = 88  # characters
_MAX_QUESTION_WIDTH = 400
_FIGURES = {
    "fidelity": "variation reproduced: {}",
    "churn": "sources changed on a rerun: {}",
    "noise between calls": "noise between calls: {}",
}


def render_answer(results: Sequence[Explanation]) -> RenderableType:
    """The question, each claim with its sources, the parts that are cited, and how far to trust it."""
    answer = CitedAnswer(results)
    body: list[RenderableType] = [_claims(answer), ""]
    if answer.cited_players:
        body += [_cited_parts(answer), ""]
        body += rendering.in_full(formatting.in_full(results[0], answer.cited_players, with_target=False))
        body.append(Text(f"A number is what those parts of the prompt add to the {answer.score}.", "dim"))
    figures = [_FIGURES[name].format(figure) for name, figure in answer.quality_figures().items()]
    body += rendering.join_phrases(figures + answer.cost() + answer.settings(), "dim")
    body += [Text(note, "yellow") for note in answer.notes()]
    # One claim's heading would only repeat the words that stand below it.
    sentences = Story.of(results[0]).sentences[1:] if len(results) == 1 else answer_sentences(results)
    return rendering.under_header(Group(_header(answer), rendering.opening(sentences, "")), body)


def _header(answer: CitedAnswer) -> RenderableType:
    lines = []
    if answer.facts.question:
        [question] = short_labels([" ".join(answer.facts.question.split())], _MAX_QUESTION_WIDTH)
        lines.append(Text(question, "bold"))
    if not answer.is_covered:
        stretches = [
            (formatting.prose(text), "underline" if is_marked else "") for text, is_marked in answer.marked_text()
        ]
        lines.append(Text.assemble(("Answer: ", "dim"), *stretches))
    return Group(*lines) if lines else Text("The answer and its sources", "bold")


def _claims(answer: CitedAnswer) -> RenderableType:
    if len(answer.claims) == 1:
        return _claim(answer.claims[0], answer)
    table = rendering.grid("right", "left")
    for claim in answer.claims:
        table.add_row(Text(f"[{claim.number}]", "dim"), _claim(claim, answer))
    return table


def _claim(claim: Claim, answer: CitedAnswer) -> RenderableType:
    words = formatting.prose(claim.text)
    if not answer.is_covered or claim.alternative is not None:
        words = f"“{words}”"
    if claim.alternative is not None:
        words += f" rather than “{formatting.printable(claim.alternative)}” ({claim.scores})"
    lines: list[RenderableType] = []
    if claim.verdict:
        lines.append(Text.assemble((claim.verdict, "italic"), (f": {claim.reason}", "dim")))
    if claim.links:
        lines.append(_links(claim, answer.names))
    if claim.result.fidelity_warning and len(answer.claims) > 1:
        lines.append(Text(Trust.of(claim.result).sentence, "yellow"))
    return Group(Text(words, "bold"), Padding(Group(*lines), (0, 0, 0, 2), expand=False))


def _links(claim: Claim, names: list[str]) -> Table:
    table = rendering.grid("right", "left")
    for source, is_against, effect in claim.links:
        labelled = source._replace(parts=tuple(names[player] for player in source.indices))
        words = f"against it: {labelled}" if is_against else str(labelled)
        table.add_row(Text(effect, rendering.colour(source.effect)), Text(words))
    return table


def _cited_parts(answer: CitedAnswer) -> Table:
    """The start of each cited player's text. A player that is a group has the text of all its parts."""
    texts: dict[int, list[str]] = {player: [] for player in sorted(answer.cited_players)}
    for piece in answer.pieces:
        if piece.player in texts:
            texts[piece.player] += piece.passage.text.split()
    starts = short_labels([" ".join(words) for words in texts.values()], _PASSAGE_WIDTH)
    table = rendering.grid("left", "left")
    for player, start in zip(texts, starts, strict=True):
        table.add_row(Text(answer.names[player]), Text(start, "dim"))
    return table
