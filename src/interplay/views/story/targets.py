"""The opening sentences of several targets, or of an answer's several statements."""

from collections.abc import Iterable, Sequence

from interplay.results.by_target import Explanations
from interplay.results.citations import Source
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.shortening import short_labels
from interplay.views.story import Story
from interplay.views.story.entries import Decomposition
from interplay.views.story.sentences import Narrator, has_weak_support
from interplay.views.story.trust import Trust, least_trusted


def sentences_of(results: Explanations[Result]) -> list[str]:
    """The story of the predicted class, or else of the first target, and the worst verdict on any."""
    if results.has_citations:
        return answer_sentences(results.in_answer_order())
    all_results = list(results.values())
    if len(all_results) == 1:
        return Story.of(all_results[0]).sentences
    labels = short_labels(results.target_names)
    lead = next((position for position, result in enumerate(all_results) if is_predicted(result)), 0)
    story = Story.of(all_results[lead])
    scope = f"There are {len(labels):,} targets, and these sentences are about {labels[lead]}."
    opening = [story.heading, scope] if is_predicted(story.result) else [scope, story.heading]
    return [*opening, *story.findings, _worst_verdict(all_results, labels)]


def answer_sentences(results: Sequence[Explanation]) -> list[str]:
    """`results` explain statements of one answer, in its order."""
    if len(results) == 1:
        return Story.of(results[0]).sentences
    citations = [result.citation for result in results]
    not_weak = [result.citation for result in results if not has_weak_support(result)]
    n_cited = sum(citation.verdict == "cited" for citation in not_weak)
    n_weak = len(results) - len(not_weak)
    n_unclear = sum(citation.verdict == "unclear" for citation in citations)
    amount = {0: "none has", 1: "1 has", len(results): "each has"}.get(n_cited, f"{n_cited:,} have")
    unclear = f"; for {n_unclear:,} that is unclear" if n_unclear else ""
    weak = f"; for {n_weak:,} the support is weak" if n_weak else ""
    opening = f"Of the {len(results):,} statements explained, {amount} a clear source in the prompt"
    sentences = [f"{opening}{weak}{unclear}."]
    narrator = Narrator(results[0], Decomposition(results[0], formatting.names(results[0])))
    sources = _strongest_first(source for citation in not_weak for source in citation.sources)
    if sources:
        sentences.append(f"The sources are {narrator.sources(sources)}.")
    against = _strongest_first(source for citation in citations for source in citation.against)
    if against:
        sentences.append(f"Working against a statement: {narrator.sources(against)}.")
    return [*sentences, _worst_verdict(results, [f"statement {number}" for number in range(1, len(results) + 1)])]


def is_predicted(result: Result) -> bool:
    outcome = result.facts.outcome
    return outcome is not None and outcome.predicted == outcome.target and not outcome.is_contrast


def _strongest_first(sources: Iterable[Source]) -> list[Source]:
    """Without those whose parts a stronger source names already."""
    named: set[int] = set()
    kept = []
    for source in sorted(sources, key=lambda source: -abs(source.effect)):
        if not named.issuperset(source.indices):
            kept.append(source)
            named.update(source.indices)
    return kept


def _worst_verdict(results: Sequence[Result], labels: Sequence[str]) -> str:
    verdicts = [Trust.of(result) for result in results]
    if len({verdict.sentence for verdict in verdicts}) == 1:
        return verdicts[0].sentence
    fidelities = [result.fidelity or 0.0 if isinstance(result, Explanation) else 1.0 for result in results]
    ranking = sorted(range(len(results)), key=fidelities.__getitem__)
    worst = ranking[least_trusted([verdicts[position] for position in ranking])]
    level = verdicts[worst].level
    _, because = verdicts[worst].sentence.split(": ", 1)
    if all(verdict.level == level for verdict in verdicts):
        return f"Trust is {level} for all of them. For {labels[worst]}, {because}"
    return f"At worst, trust is {level}, as for {labels[worst]}: {because}"
