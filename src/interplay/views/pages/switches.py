"""What a report's script needs to say what the model makes of the input with some players switched off."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from interplay.core.facts import Facts
from interplay.results.estimates import Relevance
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.story.signs import link_of, quantity_of, sides_of

MAX_COUNTED_TERMS = 8192  # The implied score is computed from this many terms.
# Of a game of more players than this, nobody clicks their way to a random mask. Only those near the input are kept.
_MAX_WHOLE_PLAYERS = 12
_MAX_REMOVED = 3
_SCALES_WITH_TIE_AT_ZERO = ("log-odds", "margin")


def script_data(lead: Result, targets: Sequence[Result]) -> dict[str, Any]:
    """The data for a page about `lead`. The scores of the `targets` beside it are updated too."""
    results = [lead, *(result for result in targets if result is not lead)]
    return {
        "names": formatting.names(lead),
        "quotesNames": not lead.facts.values and not lead.facts.picture,
        "targets": [_target(result) for result in results],
        "hasAllClasses": _are_all_classes(results),
        "whyUnscored": _why_unscored(lead),
    }


def has_switches(result: Result) -> bool:
    """Whether the page can answer a click on any part."""
    n_players = len(result.players)
    if isinstance(result, Explanation) or (n_players == 1 and result.masked_score is not None):
        return True
    return any(0 < len(removed.split()) < n_players for removed in _own_scores(result))


def stand_in_sentence(facts: Facts) -> str:
    """What it means that a part is removed. A game of the user's own need not say."""
    if not facts.masking:
        return ""
    if facts.masking == "deletion":
        return "A removed part is deleted."
    stand_in = formatting.printable(facts.masking).removesuffix(" (marginal)")
    stand_in = stand_in.replace(" (conditional)", ", to suit the other parts")
    if "background row" in stand_in:
        return f"A removed part takes other rows' values: {stand_in}."
    return f"A removed part is replaced with {stand_in}."


def _target(result: Result) -> dict[str, Any]:
    facts = result.facts
    favoured, rival = sides_of(facts)
    return {
        "favoured": favoured,
        "rival": rival,
        "quantity": quantity_of(facts),
        "link": link_of(facts),
        "tellsSide": rival is not None and _sign_tells_side(result),
        "hasOwnRule": facts.outcome is not None and facts.outcome.has_own_rule and not _is_contrast(facts),
        "predictsRival": facts.outcome is not None and facts.outcome.predicted == facts.outcome.rival,
        "isAveraged": _may_be_averaged(result),
        "isContrast": _is_contrast(facts),
        "isOneOfMany": facts.outcome is not None and facts.outcome.n_classes > 2 and not facts.outcome.is_multilabel,
        "remark": _preddiff_remark(result) if isinstance(result, Relevance) else "",
        "decimals": formatting.decimals(result.effect_scale),
        "prediction": result.prediction,
        "baseline": result.masked_score,
        "own": _own_scores(result),
        "fit": _fit(result) if isinstance(result, Explanation) else None,
    }


def _preddiff_remark(result: Relevance) -> str:
    sentences = []
    if result.draws > 1:
        sentences.append(f"It is a mean over {result.draws:,} random stand-ins.")
    if result.training_size or result.temperature:
        sentences.append("The probability has PredDiff's correction.")
    return " ".join(sentences)


def _may_be_averaged(result: Result) -> bool:
    """Whether a score with players removed may be a mean over several stand-ins."""
    if isinstance(result, Relevance):
        return result.draws > 1
    outcome = result.facts.outcome
    return result.facts.masking is not None and not (outcome is not None and outcome.has_one_stand_in)


def _is_contrast(facts: Facts) -> bool:
    return facts.outcome is not None and facts.outcome.is_contrast


def _sign_tells_side(result: Result) -> bool:
    """Whether a score that has no probability still tells which of two classes leads."""
    return _is_contrast(result.facts) or result.facts.score in _SCALES_WITH_TIE_AT_ZERO


def _are_all_classes(results: Sequence[Result]) -> bool:
    """Whether the highest of these scores names the class that the model favours."""
    outcomes = [result.facts.outcome for result in results]
    classes = {each.target for each in outcomes if each and not each.is_contrast and not each.is_multilabel}
    if any(result.facts.truth is not None for result in results) or len({each.facts.score for each in results}) > 1:
        return False
    return outcomes[0] is not None and len(classes) == len(results) == outcomes[0].n_classes


def _own_scores(result: Result) -> dict[str, float]:
    """The model's own scores, each under the indices of the players that are removed."""
    n_players = len(result.players)
    scored = result.own_scores()
    is_removed = ~scored.masks(n_players)
    is_in_reach = (is_removed.sum(axis=1) <= _MAX_REMOVED) | (n_players <= _MAX_WHOLE_PLAYERS)
    rows = np.flatnonzero(is_in_reach).tolist()
    return {" ".join(map(str, np.flatnonzero(is_removed[row]).tolist())): scored.scores[row] for row in rows}


def _fit(explanation: Explanation) -> dict[str, Any]:
    """The parts of `Explanation.predict`."""
    terms = explanation.listed
    first_step = explanation.first_step
    return {
        "terms": [column[:MAX_COUNTED_TERMS] for column in (terms.indices, terms.kinds, terms.effects)],
        "others": [explanation.others.indices, explanation.others.effects],
        "curve": explanation.curve,
        # What the remainder adds while any player is kept, and what it adds beyond that while all are.
        "steps": [0, 0] if first_step is None else [first_step, explanation.residual - first_step],
        "nUncounted": max(len(terms) - MAX_COUNTED_TERMS, 0),
    }


def _why_unscored(result: Result) -> str:
    """Why the model's own score may be missing although only one player is switched off."""
    if not result.own_scores().scores:
        return "The result holds none of the model's scores with parts removed."
    return "The budget of model runs had no room to try each part alone."
