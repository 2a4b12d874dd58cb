"""A verdict on how far a result describes its model. It says nothing on whether the model is right."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from interplay.core.subsets import Floats
from interplay.results.estimates import Estimates, Relevance
from interplay.results.explanation import Explanation
from interplay.results.formatting import rounded_percent
from interplay.results.quality import LOW_FIDELITY
from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.story.entries import term_margins, total_margins

Level: TypeAlias = Literal["high", "moderate", "low", "not measured"]

# These are conventions of wording, not fitted to anything. docs/results.md lists them.
HIGH_FIDELITY = 0.9
HIGH_CHURN = 0.5
# The widest margin of an effect, as a share of the largest effect.
NARROW_MARGIN = 0.2
WIDE_MARGIN = 0.5
# A few roundings in single precision, as a share of a score's size.
_ROUNDING_SHARE = 1e-6

_WORST_FIRST: tuple[Level, ...] = ("low", "not measured", "moderate", "high")


class Reason(NamedTuple):
    """A finding, and the highest level that it allows. One without a level only informs.

    A minor one says nothing that the numbers with their margins do not show.
    """

    level: Level | None
    text: str
    is_minor: bool = False


class Trust(NamedTuple):
    """How far to trust a result as a description of the model.

    Attributes:
        level: "high", "moderate", "low" or "not measured". The worst finding decides.
        sentence: The level, with the findings that decide it.
        reasons: All findings, as sentences. The result's notes are not among them.
        details: Those of the `reasons` that neither the sentence nor the margins of the totals show.
    """

    level: Level
    sentence: str
    reasons: tuple[str, ...]
    details: tuple[str, ...] = ()

    @classmethod
    def of(cls, result: Result) -> "Trust":
        reasons = _of_explanation(result) if isinstance(result, Explanation) else [_of_estimates(result)]
        reasons += _of_baseline(result) + _of_rounding(result)
        level = next(level for level in _WORST_FIRST if any(reason.level == level for reason in reasons))
        deciding = [reason.text for reason in reasons if reason.level == level]
        if level == "high":  # Where all is well, the first finding says enough.
            deciding = deciding[:1]
        sentences = {reason.text: _as_sentence(reason.text) for reason in reasons}
        details = tuple(sentences[each.text] for each in reasons if each.text not in deciding and not each.is_minor)
        verdict = f"Trust in this explanation is {level}: {', and '.join(deciding)}."
        return cls(level, verdict, tuple(sentences.values()), details)


def _as_sentence(finding: str) -> str:
    """Away from the verdict, "it" would refer to nothing."""
    text = f"the explanation {finding.removeprefix('it ')}" if finding.startswith("it ") else finding
    return f"{text[0].upper()}{text[1:]}."


def least_trusted(verdicts: list[Trust]) -> int:
    """The position of the first of the worst verdicts."""
    return min(range(len(verdicts)), key=lambda position: _WORST_FIRST.index(verdicts[position].level))


def _of_explanation(result: Explanation) -> list[Reason]:
    if result.is_constant:
        if result.sampled:
            return [Reason("moderate", "only a sample of the combinations of parts was tried")]
        return [Reason("high", "every combination of parts was tried")]
    reasons = _of_fidelities(result)
    reasons.append(_of_churn(result.churn))
    margins = total_margins(result)
    if np.isnan(margins).all():
        reasons.append(Reason(None, "the error of the totals was not measured"))
    elif margins.any():
        reasons.append(_of_margins(result.player_totals(), margins, "total")._replace(is_minor=True))
    else:
        reasons.append(Reason(None, "the totals are exact", is_minor=True))
    if result.score_noise:
        reasons.append(Reason(None, f"the model's score varies by about {result.score_noise:.2g} between calls"))
    if result.certificate is not None and not result.certificate.converged:
        reasons.append(Reason("moderate", "the solver stopped before it found the shortest list of terms"))
    return reasons


def _of_fidelities(result: Explanation) -> list[Reason]:
    overall = _of_fidelity(result)
    _, near = result.fidelities
    if near.value is None:
        return [overall]
    # A few masks near the input, or noisy scores of them, give a figure that swings with the seed. It only informs.
    is_rough = result.sampled or bool(result.score_noise)
    changes = "changes from removing just one to three parts"
    if near.is_low and not is_rough and overall.level == "high":
        return [Reason("moderate", f"{overall.text}, but is unreliable for the finer {changes}")]
    finding = (
        f"it is unreliable for the finer {changes}" if near.is_low else f"it reproduces {near.share} of the {changes}"
    )
    return [overall, Reason(None, f"{finding}, by a rough check" if is_rough else finding)]


def _of_fidelity(result: Explanation) -> Reason:
    overall, _ = result.fidelities
    if overall.is_undefined:
        return Reason("not measured", "the random combinations of parts that were to check it all have one score")
    if overall.value is None:
        return Reason("not measured", "it was not checked against the model")
    level: Level = "high" if overall.value >= HIGH_FIDELITY else "moderate"
    amount = overall.share
    if overall.value < LOW_FIDELITY:
        level = "low"
        amount = f"only {amount}" if overall.value > 0 else amount
    return Reason(level, f"it reproduces {amount} of how the score varies as parts are removed")


def _of_churn(churn: float | None) -> Reason:
    if churn is None:
        return Reason(None, "it was not repeated on a slightly changed input")
    if not churn:
        return Reason("high", "the same main effects come back on a slightly changed input")
    text = f"{rounded_percent(churn)} of the main effects differ on a slightly changed input"
    return Reason("moderate" if churn >= HIGH_CHURN else "high", text)


def _of_baseline(result: Result) -> list[Reason]:
    """Each of many totals can be close to that of the whole background while their sum is not."""
    half_width = result.masked_half_width
    if not half_width or half_width <= NARROW_MARGIN * np.abs(result.player_totals()).max():
        return []
    margin = formatting.margin(half_width, result.effect_scale)
    if not margin:
        return []
    way_out = "more draws would narrow that"
    if (result.facts.masking or "").endswith("background rows (marginal)"):
        way_out = "more background rows would narrow that, with imputer=ip.Marginal(draws=...)"
    return [Reason("moderate", f"the score with all parts removed is known only to {margin} ({way_out})")]


def _of_rounding(result: Result) -> list[Reason]:
    """A score that is constant but for rounding has effects too, and a fit can follow those closely."""
    largest = max(result.effect_scale, np.abs(result.player_totals()).max())
    if not 0 < largest <= _ROUNDING_SHARE * abs(result.prediction):
        return []
    return [Reason("low", "all effects are under a millionth of the score, so they may be only the model's rounding")]


def _of_estimates(result: Result) -> Reason:
    if result.is_exact:
        return Reason("high", "the values are computed exactly, not estimated")
    terms = result.listed
    if not isinstance(terms, Estimates) or not terms.low:
        return Reason("not measured", "the method gives no margin of error")
    if result.method != "Shapley" and not isinstance(result, Relevance):
        return Reason("not measured", "the margins of error are the method's own, and were not checked")
    return _of_margins(terms.values, term_margins(terms), "value")


def _of_margins(effects: Floats, margins: Floats, noun: str) -> Reason:
    widest = float(np.nanmax(margins))
    largest = float(np.abs(effects).max())
    if not widest:
        return Reason("high", f"the {noun}s are estimates on which all samples agree")
    if widest >= largest:
        return Reason("low", f"the margins of error are as large as the largest {noun}")
    share = widest / largest
    level: Level = "high" if share <= NARROW_MARGIN else "moderate" if share <= WIDE_MARGIN else "low"
    percent = rounded_percent(max(share, 0.01))
    return Reason(level, f"the {noun}s are estimates, with margins of error of up to {percent} of the largest")
