"""What pushed a score, and which parts act together, as sentences that are made from the numbers by rule."""

from collections.abc import Sequence

import numpy as np

from interplay.results.citations import Source, is_unsaid
from interplay.results.estimates import Relevance
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.results.rows import NEGLIGIBLE_SHARE
from interplay.views import formatting
from interplay.views.story.entries import Decomposition, Interaction, has_own_numbers, listed, total_margins
from interplay.views.story.signs import is_own_score, own_score_caveat, quantity_of, sides_of

_MAX_PUSHES = 2  # for each sign
_MAX_INTERACTIONS = 2
_MAX_NAMED = 3
# A second push or interaction is named from this share of the first. A first interaction below this share of the
# largest effect is called slight.
_NOTABLE_SHARE = 0.2
_SLIGHT_SHARE = 0.1
# Sources give weak support if they bring the words' log-probability less than this share of the way to 0. Like the
# levels of trust it is a convention of wording, and changes no citation.
_WEAK_SHARE = 0.25


class Narrator:
    """Writes the sentences between a story's heading and its verdict.

    Args:
        result: Any result.
        decomposition: Its terms as interactions.
    """

    def __init__(self, result: Result, decomposition: Decomposition) -> None:
        self._result = result
        self._facts = result.facts
        self._interactions = decomposition.interactions(_MAX_INTERACTIONS)
        self._totals = decomposition.totals
        self._names = decomposition.names
        self._labels = formatting.labels(result)
        self._has_own_numbers = has_own_numbers(result)

    def sentences(self) -> list[str]:
        result = self._result
        if isinstance(result, Explanation) and result.has_citations:
            return [*self._citations(result), *self._scope()]
        if isinstance(result, Explanation) and result.is_constant:
            if result.sampled:
                return ["None of the removals of parts that were tried changes the score.", *self._scope()]
            return ["The score does not depend on the parts, so there is nothing to explain.", *self._scope()]
        findings = [*self._pushes(), *self._together(), *self._curve()]
        return [*findings, *self._own_score(), *self._zero_relevances(), *self._scope()]

    # Words

    def _name(self, player: int, names: Sequence[str]) -> str:
        """The input's own words are quoted, or "not" would read as one of ours."""
        is_quoted = not self._facts.values and not self._facts.picture
        return f"“{names[player]}”" if is_quoted else names[player]

    def _group(self, members: Sequence[int]) -> str:
        return listed([self._name(player, self._names) for player in members], _MAX_NAMED)

    def _signed(self, effect: float) -> str:
        return formatting.signed(effect, self._result.effect_scale)

    def _direction(self, effect: float) -> str:
        """What follows the verb "push"."""
        if self._facts.truth is not None:
            return "the error up" if effect > 0 else "the error down"
        favoured, rival = sides_of(self._facts)
        if favoured is None or is_own_score(self._facts):
            return f"{quantity_of(self._facts)} {'up' if effect > 0 else 'down'}"
        if effect > 0:
            return f"toward {favoured}"
        return f"away from {favoured}" if rival is None else f"toward {rival}"

    # Totals

    def _pushes(self) -> list[str]:
        """The side of the predicted class comes first, or else that of the largest total."""
        totals = self._totals
        least = np.fmax(total_margins(self._result), NEGLIGIBLE_SHARE * self._result.effect_scale)
        ranking = np.argsort(-np.abs(totals), kind="stable")
        clear = ranking[(np.abs(totals) > least)[ranking]]
        if not len(clear) and self._has_own_numbers:
            return []
        if not len(clear):
            return ["No single part has a clear effect overall."]
        first_sign = np.sign(totals[clear[0]])
        outcome = self._facts.outcome
        if outcome is not None and outcome.predicted and outcome.predicted in (outcome.target, outcome.rival):
            first_sign = 1 if outcome.predicted == outcome.target else -1
        return [self._push(clear[totals[clear] * sign > 0].tolist(), sign) for sign in (first_sign, -first_sign)]

    def _push(self, players: list[int], sign: float) -> str:
        sizes = np.abs(self._totals)
        named = [player for player in players[:_MAX_PUSHES] if sizes[player] >= _NOTABLE_SHARE * sizes[players[0]]]
        parts = [f"{self._name(player, self._labels)} ({self._signed(self._totals[player])})" for player in named]
        if self._has_own_numbers:  # What their signs favour is not known.
            side = "positive" if sign > 0 else "negative"
            if not parts:
                return f"No part has a clearly {side} value."
            return f"The method's values are most {side} for {' and '.join(parts)}."
        if not parts:
            return f"No part clearly pushes {self._direction(sign)} overall."
        return f"Pushing {self._direction(sign)} most: {' and '.join(parts)}."

    # Interactions

    def _together(self) -> list[str]:
        if not self._interactions:
            return [self._without_interactions()]
        first = self._interactions[0]
        if abs(first.effect) < _SLIGHT_SHARE * self._result.effect_scale:
            largest = f"{self._group(first.members)} ({self._signed(first.effect)})"
            return [f"Only slight interactions were found, the largest between {largest}."]
        least = _NOTABLE_SHARE * abs(first.effect)
        return [self._interaction(each) for each in self._interactions if abs(each.effect) >= least]

    def _interaction(self, interaction: Interaction) -> str:
        group = self._group(interaction.members)
        size = self._signed(interaction.effect)
        is_pair = len(interaction.members) == 2
        direction = self._direction(interaction.effect)
        if interaction.relation == "only together":
            return f"Only together do {group} push {direction} by a further {size.lstrip('+−')}."
        if interaction.relation == "either is enough":
            first, second, *_ = (self._name(player, self._names) for player in interaction.members)
            subject = f"Either {first} or {second}" if is_pair else f"Any one of {group}"
            return f"{subject} is enough to push {direction} by a further {size.lstrip('+−')}."
        if interaction.relation == "reinforce":
            return f"Together, {group} reinforce each other: they push {direction} more than apart ({size})."
        if interaction.relation == "overlap":
            direction = self._direction(-interaction.effect)
            return f"Together, {group} overlap: they push {direction} less than apart ({size})."
        if is_pair and not self._has_own_numbers:
            return f"Compared with the sum of their separate effects, {group} together push {direction} ({size})."
        return f"The method finds an interaction of {group} ({size})."

    def _without_interactions(self) -> str:
        result = self._result
        if len(result.players) == 1:
            return "There is only one part, so nothing can act together."
        if isinstance(result, Explanation):
            if result.is_complete and result.curve is None:
                return "No parts act together: their effects simply add up."
            return "No particular parts were found to act together."
        order = result.options.get("order") if result.method == "Shapley" else None
        if result.listed.orders.max(initial=0) > 1 or (isinstance(order, int) and order > 1):
            return "None of the sets of parts that were measured clearly acts together."
        if self._has_own_numbers:
            return "The method reports no parts that act together."
        return "With these settings, the method does not look for parts that act together."

    def _curve(self) -> list[str]:
        result = self._result
        if not isinstance(result, Explanation) or result.curve is None:
            return []
        curve = result.curve
        meanings = {
            "diminishing returns": "a part adds less once others have pushed the same way",
            "slow start": "a part adds more once others have pushed the same way",
            "levelling off at both ends": "a part adds less where the score is already high or low",
        }
        name = formatting.printable(curve.name)
        return [f"The effects add up along a curve: {meanings.get(name, name)}."]

    # Caveats

    def _own_score(self) -> list[str]:
        caveat = own_score_caveat(self._facts)
        return [caveat] if caveat and not self._has_own_numbers else []

    def _zero_relevances(self) -> list[str]:
        """A relevance of 0 is easily read as "the model does not use it"."""
        result = self._result
        if not isinstance(result, Relevance):
            return []
        zeros = np.flatnonzero(np.abs(self._totals) <= NEGLIGIBLE_SHARE * result.effect_scale).tolist()
        if not zeros:
            return []
        subject = f"Replacing {self._group(zeros)}" + (" one at a time" if len(zeros) > 1 else "")
        reason = "another part may stand in"
        if self._facts.typed_values:
            reason = "a column that the others predict may be replaced by its own value, or another may stand in"
        return [f"{subject} changes nothing. That need not mean unused: {reason}."]

    def _scope(self) -> list[str]:
        n_kept = self._facts.context
        if not n_kept:
            return []
        n_tested = len(self._result.players)
        return [f"This covers {formatting.count(n_tested, 'part')}, with the other {n_kept:,} always left in place."]

    # Answers

    def _citations(self, result: Explanation) -> list[str]:
        citation = result.citation
        if has_weak_support(result):
            sentences = [f"These words are likelier with {self.sources(citation.sources)}, but {_unlikely(result)}."]
        elif citation.sources:
            sentences = [f"These words rest on {self.sources(citation.sources)}."]
        else:
            verdict, reason = remark_on_sources(result)
            openings = {"unclear": "The source of these words is", "not from the context": "These words are"}
            sentences = [f"{openings.get(verdict, 'These words have')} {verdict}: {reason}."]
        if citation.against:
            sentences.append(f"Working against them: {self.sources(citation.against)}.")
        return sentences

    def sources(self, sources: Sequence[Source]) -> str:
        """The first few sources of an answer, as a phrase."""
        phrases = []
        for source in sources[:_MAX_NAMED]:
            enough = "either" if len(source.indices) == 2 else "any one"
            endings = {"alone": "", "either": f" ({enough} is enough)", "together": " (only together)"}
            phrases.append(self._group(source.indices) + endings[source.kind])
        if len(sources) > _MAX_NAMED:
            phrases.append(f"{len(sources) - _MAX_NAMED} more")
        are_single = all(source.kind == "alone" for source in sources)
        return listed(phrases, len(phrases)) if are_single else "; ".join(phrases)


def has_weak_support(result: Explanation) -> bool:
    """Whether the words have sources, and are still far from likely. A passage can do that by its style alone."""
    answer = result.facts.answer
    if answer is None or answer.alternative is not None or result.facts.score != "log-probability":
        return False
    gain = sum(source.effect for source in result.citation.sources)
    return 0 < gain < _WEAK_SHARE * (gain - result.prediction)


def _unlikely(result: Explanation) -> str:
    score = formatting.signed(result.prediction, result.effect_scale)
    return f"stay unlikely (log-probability {score}), so they need not come from these parts"


def remark_on_sources(result: Explanation) -> tuple[str, str]:
    """What to say beside or in place of an answer's sources, and what that means. Both are empty for clear sources."""
    verdict = result.citation.verdict
    if has_weak_support(result):
        return "weak support", f"the words {_unlikely(result)}"
    if verdict == "cited":
        return "", ""
    if result.facts.context:
        return "no source among the parts that were tested", "the others stayed in every prompt"
    if is_unsaid(result):
        return verdict, "the model's reply to the whole prompt does not have these words"
    if verdict == "unclear":
        return verdict, "the parts matter, but the scores do not show which"
    return verdict, "no part supports it clearly"
