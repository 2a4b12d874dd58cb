"""What the model predicts and how surely, in one sentence."""

from interplay.core.facts import Facts, Outcome, Truth
from interplay.results.estimates import Relevance
from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.shortening import short_labels
from interplay.views.story.signs import class_label, probability_of, probability_text, quantity_of, quoted, sides_of

_MAX_ANSWER_WIDTH = 200


def heading_of(result: Result) -> str:
    facts = result.facts
    if facts.truth is not None:
        return _of_loss(result, facts.truth)
    if facts.answer is not None:
        return _of_answer(facts)
    if facts.outcome is not None and facts.outcome.predicted is not None:
        return _of_prediction(facts.outcome)
    return _of_score(result)


def prediction_sentence(outcome: Outcome) -> str:
    """For an outcome with a predicted class."""
    subject = "" if outcome.subject is None else f" for {quoted(outcome.subject)}"
    return f"The model predicts {_with_probability(outcome.predicted or '', outcome.probability)}{subject}."


def _of_prediction(outcome: Outcome) -> str:
    sentence = prediction_sentence(outcome)
    if outcome.is_contrast:
        return f"{sentence} This compares {class_label(outcome.target)} with {class_label(outcome.rival or '')}."
    if outcome.target == outcome.predicted:
        return sentence
    target = _with_probability(outcome.target, outcome.target_probability)
    return f"{sentence} The numbers are for {target}, which it does not predict."


def _with_probability(name: str, probability: float | None) -> str:
    label = class_label(name)
    return label if probability is None else f"{label} (probability {probability_text(probability)})"


def _of_score(result: Result) -> str:
    """Without a predicted class, only the target's own score is known."""
    facts = result.facts
    favoured, rival = sides_of(facts)
    if facts.outcome is not None and facts.outcome.is_contrast:
        if not result.prediction:
            return f"The model rates {favoured} and {rival} alike."
        first, second = (favoured, rival) if result.prediction > 0 else (rival, favoured)
        return f"The model rates {first} above {second}."
    probability = facts.probability if facts.outcome is None else facts.outcome.target_probability
    is_corrected = isinstance(result, Relevance) and bool(result.training_size or result.temperature)
    if probability is None and not is_corrected:
        probability = probability_of(facts, result.prediction)
    if probability is not None:
        subject = "" if favoured is None and facts.target is None else f"{favoured or formatting.target(result)} "
        return f"The model gives {subject}a probability of {probability_text(probability)}."
    value = number(result.prediction, result.effect_scale)
    if facts.score == "prediction":
        return f"The model predicts {value}" + (f" for {formatting.target(result)}." if facts.target else ".")
    quantity = quantity_of(facts)
    return f"{quantity[0].upper()}{quantity[1:]} is {value}."


def _of_loss(result: Result, truth: Truth) -> str:
    label, predicted = (formatting.class_or_number(value) for value in (truth.label, truth.predicted))
    subject = f" for {formatting.target(result)}" if result.facts.target else ""
    loss = f"{formatting.printable(result.facts.score)} {number(result.prediction, result.effect_scale)}"
    return f"The model predicts {predicted}{subject}, and the truth is {label}. This explains its error ({loss})."


def _of_answer(facts: Facts) -> str:
    answer = facts.answer
    assert answer is not None
    [words] = short_labels([" ".join(answer.text[answer.start : answer.end].split())], _MAX_ANSWER_WIDTH)
    if answer.alternative is not None:
        return f"This explains why the answer says “{words}” rather than “{class_label(answer.alternative)}”."
    return f"The answer says “{words}”" + ("" if words.endswith((".", "!", "?", "…")) else ".")


def number(value: float, scale: float) -> str:
    """A score without a plus sign. It has the digits of its effects, and at least three of its own."""
    finest = min(abs(value) or scale, scale or abs(value))
    is_negligible = abs(value) < 1e-3 * scale
    return formatting.signed(value, scale if is_negligible else finest).removeprefix("+")
