"""What the signs and the scale of a result mean, in plain words."""

import math
from collections.abc import Callable
from typing import NamedTuple

from interplay.core.facts import WORD_OVERLAP_SCALE, Facts
from interplay.results.formatting import printable
from interplay.views.shortening import short_labels

OWN_SCORE_NOTE = "its probability also depends on the other classes' scores"

# Scales that rise with the probability of their target.
_PROBABILITY_SCALES = ("log-odds", "probability", "log-probability", "log₂ probability")
_LINKS: dict[str, Callable[[float], float]] = {
    "log-odds": lambda score: (1 + math.tanh(score / 2)) / 2,  # This form of the sigmoid cannot overflow.
    "log₂ probability": lambda score: 2 ** min(score, 0.0),
    "log-probability": lambda score: math.exp(min(score, 0.0)),
    "probability": lambda score: min(max(score, 0.0), 1.0),
}
_SCALE_MEANINGS = {
    "log-odds": "0 is an even chance, and +1 multiplies the odds by 2.7",
    "log-probability": "+1 multiplies the probability by 2.7",
    "log₂ probability": "+1 doubles the probability",
    "probability": "+0.1 is ten percentage points",
    "margin": "the model's raw score",
    "log loss": "0 is perfect, and +1 divides the true label's probability by 2.7",
}


class Signs(NamedTuple):
    """What a positive and a negative effect favour.

    Attributes:
        plus: As in "toward >50K", "raises the prediction" or "worse".
        minus: As in "toward <=50K", "lowers it" or "better".

    Example:
        >>> import interplay as ip
        >>> Signs.of(ip.Facts(score="profit"))
        Signs(plus='raises the profit', minus='lowers it')
    """

    plus: str
    minus: str

    @classmethod
    def of(cls, facts: Facts) -> "Signs":
        if facts.truth is not None:
            return cls("worse", "better")
        favoured, rival = sides_of(facts)
        if favoured is None or is_own_score(facts):
            return cls(f"raises {quantity_of(facts)}", "lowers it")
        return cls(f"toward {favoured}", f"away from {favoured}" if rival is None else f"toward {rival}")

    def of_effect(self, effect: float) -> str:
        return self.plus if effect > 0 else self.minus


def sides_of(facts: Facts) -> tuple[str | None, str | None]:
    """The labels of what a positive and a negative effect favour, as far as the score is about classes or words."""
    outcome = facts.outcome
    if outcome is not None:
        if outcome.rival is None:
            return class_label(outcome.target), None
        favoured, rival = short_labels([outcome.target, outcome.rival])
        return favoured, rival
    answer = facts.answer
    if answer is not None and answer.alternative is not None:
        return quoted(answer.text[answer.start : answer.end]), quoted(answer.alternative)
    if answer is not None and facts.score in (*_PROBABILITY_SCALES, WORD_OVERLAP_SCALE):
        return "these words", None
    if facts.target is not None and facts.score in _PROBABILITY_SCALES and not _may_be_contrast(facts):
        return class_label(facts.target), None
    return None, None


def is_own_score(facts: Facts) -> bool:
    """Whether the score is that of one class among several. It can rise while the class's probability falls."""
    outcome = facts.outcome
    if outcome is None or facts.score != "margin":
        return False
    return outcome.n_classes > 2 and outcome.rival is None and not outcome.is_multilabel


def own_score_caveat(facts: Facts) -> str:
    """What a class's own score does not tell, and how to explain that. It is empty for any other score."""
    if facts.outcome is None or not is_own_score(facts):
        return ""
    opening = "Effects are on a class's own score."
    contrast = "target=(a, b) compares two classes"
    if facts.outcome.target_probability is None:
        return f"{opening} Whether it is predicted also depends on the other classes' scores: {contrast}."
    return f'{opening} {OWN_SCORE_NOTE.capitalize()}: output="probability" explains it, and {contrast}.'


def quantity_of(facts: Facts) -> str:
    """The score as a noun, as in "the prediction" or "the score for setosa"."""
    name = "the score" if is_own_score(facts) else f"the {printable(facts.score)}"
    return name if facts.target is None else f"{name} for {class_label(facts.target)}"


def class_label(name: str) -> str:
    [label] = short_labels([name])
    return label


def quoted(text: str) -> str:
    return f"“{class_label(text.strip())}”"


def scale_meaning(facts: Facts) -> str:
    """What the scale of the scores means, or nothing for one that needs no words."""
    if facts.score == "log-odds" and _may_be_contrast(facts):
        return "0 is a tie, and +1 multiplies the ratio of the two probabilities by 2.7"
    if facts.score in _PROBABILITY_SCALES and _may_be_contrast(facts):
        return "the first's less the second's"
    return _SCALE_MEANINGS.get(facts.score, "")


def probability_of(facts: Facts, score: float) -> float | None:
    """Tell the target's probability from a score.

    Args:
        facts: Those of the game or the result.
        score: A score on their scale, such as that with some players removed.

    Returns:
        The probability, or None if the score does not tell it, as for a contrast or a margin among three classes.

    Example:
        >>> import interplay as ip
        >>> probability_of(ip.Facts(score="log-odds"), 0.0)
        0.5
    """
    link = link_of(facts)
    return None if link is None else _LINKS[link](score)


def link_of(facts: Facts) -> str | None:
    """The name of the function from a score to the target's probability, if there is one."""
    if facts.truth is not None or _may_be_contrast(facts):
        return None
    outcome = facts.outcome
    has_probabilities = outcome is not None and outcome.target_probability is not None
    is_one_logit = outcome is not None and (outcome.n_classes == 2 or outcome.is_multilabel)
    if facts.score == "log-odds" or (facts.score == "margin" and has_probabilities and is_one_logit):
        return "log-odds"
    return facts.score if facts.score in _LINKS else None


def _may_be_contrast(facts: Facts) -> bool:
    """Without an outcome, a name such as "a vs b" is only a reason to say less."""
    if facts.outcome is not None:
        return facts.outcome.is_contrast
    if facts.answer is not None:
        return facts.answer.alternative is not None
    return " vs " in (facts.target or "")


def probability_text(probability: float) -> str:
    """As in "93 %" or "1.5 %". It never rounds to certainty."""
    if probability > 0.999:
        return "over 99.9 %"
    if probability < 0.001:
        return "under 0.1 %"
    is_near_an_end = not 0.095 <= probability <= 0.985
    return f"{100 * probability:.{1 if is_near_an_end else 0}f} %"
