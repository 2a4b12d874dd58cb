"""The report of an answer."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from interplay.results.explanation import Explanation
from interplay.views.pages.rendering import render
from interplay.views.story import Trust
from interplay.views.story.cited_answer import CitedAnswer, Claim, Link
from interplay.views.story.targets import answer_sentences
from interplay.views.story.trust import least_trusted

# A longer text is folded.
_MAX_UNFOLDED_LENGTH = 400
_MAX_UNFOLDED_LINES = 6


def answer_page(results: Sequence[Explanation]) -> str:
    """The answer's claims with their sources, beside the parts of the prompt."""
    answer = CitedAnswer(results)
    uses: dict[int, list[tuple[Claim, Link]]] = defaultdict(list)
    for claim in answer.claims:
        for link in claim.links:
            for player in link.source.indices:
                uses[player].append((claim, link))
    verdicts = [Trust.of(result) for result in results]
    return render(
        "answer.html",
        answer=answer,
        sentences=answer_sentences(results),
        verdicts=verdicts,
        level=verdicts[least_trusted(verdicts)].level,
        parts=[list(pieces) for _, pieces in groupby(answer.pieces, key=lambda piece: piece.passage.part)],
        first_place=[min(places) for places in results[0].places],
        full_names=results[0].players,
        uses=uses,
        is_long=_is_long,
    )


def _is_long(text: str) -> bool:
    return len(text) > _MAX_UNFOLDED_LENGTH or text.count("\n") >= _MAX_UNFOLDED_LINES
