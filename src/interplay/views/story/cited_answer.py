"""An answer with its citations, as the terminal, the page and the plot all show it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, cast

from interplay.core.facts import AnswerFacts, Passage
from interplay.results.citations import Source
from interplay.results.explanation import Explanation
from interplay.results.formatting import NOT_MEASURED
from interplay.views import formatting, layout
from interplay.views.story.overview import notes_by_target
from interplay.views.story.sentences import remark_on_sources


class Link(NamedTuple):
    """A source of a claim, or something that works against it."""

    source: Source
    is_against: bool
    effect: str


@dataclass(frozen=True)
class Claim:
    """A sentence, a span or a whole answer that was explained.

    Attributes:
        number: Its place among the claims, from 1.
        result: Its explanation.
        links: Its sources, and then what works against it.
        verdict: What to say if it has no sources, or only weak ones.
        reason: What that verdict means.
    """

    number: int
    result: Explanation
    links: list[Link]
    verdict: str
    reason: str

    @property
    def text(self) -> str:
        return self.result.citation.text.strip()

    @property
    def alternative(self) -> str | None:
        return _answer_of(self.result).alternative

    @property
    def scores(self) -> str:
        """Its score with all the parts and with none. For a contrast, the sign says which words the model prefers."""
        result = self.result
        with_all, with_none = (
            formatting.signed(score, result.effect_scale) for score in (result.prediction, result.baseline)
        )
        return f"{formatting.printable(result.facts.score)} {with_all}, and {with_none} without the parts"


class PromptPiece(NamedTuple):
    """A part of the prompt, or one sentence of a part that was split. A focus leaves some without a player."""

    place: int
    passage: Passage
    player: int | None


class CitedAnswer:
    """The explanations of one answer.

    Attributes:
        facts: The answer and its prompt.
        claims: What was explained, in the answer's order.
        names: The players' short labels.
        pieces: The prompt, in its order.
    """

    def __init__(self, results: Sequence[Explanation]) -> None:
        self._results = results
        self.facts = _answer_of(results[0])
        scale = max(_largest_effect(result) for result in results)
        self.claims = [_claim(number, result, scale) for number, result in enumerate(results, start=1)]
        self.names = formatting.names(results[0])
        player_of = layout.player_of_place(results[0])
        self.pieces = [PromptPiece(place, text, player_of.get(place)) for place, text in enumerate(self.facts.passages)]

    @property
    def is_covered(self) -> bool:
        """Whether the claims, read one after the other, are the whole answer."""
        claimed = "".join(claim.text for claim in self.claims)
        return "".join(claimed.split()) == "".join(self.facts.text.split())

    @property
    def score(self) -> str:
        return " or ".join(dict.fromkeys(formatting.printable(result.facts.score) for result in self._results))

    @property
    def cited_players(self) -> set[int]:
        """The players that are a source of any claim, or work against one."""
        return {player for claim in self.claims for link in claim.links for player in link.source.indices}

    def marked_text(self) -> list[tuple[str, bool]]:
        """The answer in stretches, each with whether it lies in a claim."""
        is_claimed = [False] * len(self.facts.text)
        for claim in self.claims:
            start, end = claim.result.citation.span
            is_claimed[start:end] = [True] * (end - start)
        stretches = groupby(zip(self.facts.text, is_claimed, strict=False), key=lambda pair: pair[1])
        return [("".join(character for character, _ in pairs), is_marked) for is_marked, pairs in stretches]

    def quality_figures(self) -> dict[str, str]:
        """The worst fidelity, churn and noise of any claim, by their names."""
        results = self._results
        fidelities = [result.fidelity for result in results if not result.fidelities[0].is_undefined]
        figures = {
            "fidelity": _worst(fidelities, min, formatting.percent) if fidelities else "undefined",
            "churn": _worst([result.churn for result in results], max, formatting.rounded_percent),
        }
        noises = [result.score_noise for result in results if result.score_noise]
        if noises:
            figures["noise between calls"] = _worst(noises, max, lambda noise: f"{noise:.2g}")
        return figures

    def cost(self) -> list[str]:
        """The claims share their model calls, so the cost is that of the dearest one."""
        dearest = max(self._results, key=lambda result: (result.calls, result.masks))
        phrases = [formatting.count(dearest.masks, "prompt") + " scored"]
        if dearest.calls not in (0, dearest.masks):
            phrases.append(formatting.count(dearest.calls, "prompt") + " in all")
        return phrases

    def settings(self) -> list[str]:
        return list(dict.fromkeys(part for result in self._results for part in formatting.settings(result)))

    def notes(self) -> list[str]:
        return notes_by_target([f"[{claim.number}]" for claim in self.claims], self._results)


def _answer_of(result: Explanation) -> AnswerFacts:
    return cast(AnswerFacts, result.facts.answer)


def _largest_effect(result: Explanation) -> float:
    sources = result.citation.sources + result.citation.against
    return max((abs(source.effect) for source in sources), default=0.0)


def _claim(number: int, result: Explanation, scale: float) -> Claim:
    citation = result.citation
    links = [
        Link(source, is_against, formatting.signed(source.effect, scale))
        for is_against, sources in ((False, citation.sources), (True, citation.against))
        for source in sources
    ]
    return Claim(number, result, links, *remark_on_sources(result))


def _worst(values: Sequence[float | None], worst: Callable[[list[float]], float], text: Callable[[float], str]) -> str:
    measured = [value for value in values if value is not None]
    if not measured:
        return NOT_MEASURED
    figure = text(worst(measured))
    if len(set(map(text, measured))) > 1:
        figure += " at worst"
    return figure if len(measured) == len(values) else f"{figure} where measured"
