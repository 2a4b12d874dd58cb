"""Results in words, the same in every view."""

import math
import unicodedata
from collections import Counter
from typing import Any

from interplay.results.estimates import Attribution, Relevance
from interplay.results.explanation import Explanation
from interplay.results.result import Record, Result

_DIRECTION_CONTROLS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str, spared: str = "") -> str:
    """Text with its control characters spelled out, so that none can steer a terminal or reorder a line."""
    if text.isprintable():
        return text
    return "".join(
        char.encode("unicode_escape").decode()
        if char not in spared
        and (unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") or char in _DIRECTION_CONTROLS)
        else char
        for char in text
    )


def names(result: Record) -> list[str]:
    """The players' names; one that repeats carries its occurrence, as in the#2."""
    counts, seen, labels = Counter(result.players), Counter[str](), []
    for name in result.players:
        seen[name] += 1
        labels.append(printable(name) + (f"#{seen[name]}" if counts[name] > 1 else ""))
    return labels


def labels(result: Record) -> list[str]:
    """The names with their values, as in "age = 52"."""
    values = result.facts.values or [""] * len(result.players)
    return [
        f"{name} = {printable(value)}" if value else name for name, value in zip(names(result), values, strict=True)
    ]


def scale(result: Any) -> float:
    """The size of a result's largest effect."""
    return max(map(abs, (*result.listed.effects[:1], *getattr(result, "shapley", ()))), default=0.0)


def headline(result: Result) -> str:
    baseline = getattr(result, "baseline", None)
    masked = "" if baseline is None else f"    all masked {signed(baseline, scale(result))}"
    return prediction(result, scale(result)) + masked


def decimals(scale: float) -> int | None:
    """For the three digits that `scale` has, or None where that takes an exponent."""
    return max(2 - math.floor(math.log10(scale)), 0) if 1e-4 <= (scale := abs(scale) or 1.0) < 1e9 else None


def signed(value: float, scale: float) -> str:
    places = decimals(scale)
    return (f"{value:+.2e}" if places is None else f"{value:+z,.{places}f}").replace("-", "−")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """Rounded down, so that 100 % means it."""
    return f"{math.floor(100 * share + 1e-4)} %" if share >= 0 else "none"


def prediction(result: Result, scale: float) -> str:
    text = f"{printable(result.facts.score)} {signed(result.prediction, scale)}"
    if result.facts.score not in ("log-odds", "log₂ probability") or " vs " in (result.facts.target or ""):
        return text
    p = (
        (1 + math.tanh(result.prediction / 2)) / 2
        if result.facts.score == "log-odds"
        else 2 ** min(result.prediction, 0)
    )
    return f"{text} (p {'> 0.999' if p > 0.9995 else '< 0.001' if p < 0.0005 else f'= {p:.3f}'})"


def quality(explanation: Explanation) -> list[str]:
    terms, churn = len(explanation.listed), explanation.churn
    subject = count(terms, "term") + (" and the other players" if len(explanation.others) else "")
    verb = "explains" if subject == "1 term" else "explain"
    masks = "unseen masks" if explanation.sampled else "masks"
    parts = [
        f"{subject} {verb} {percent(explanation.fidelity)} of the variation over {masks}",
        f"{percent(explanation.near_fidelity)} near the input",
        "churn not measured" if churn is None else f"{100 * churn:.0f} % of salient terms change on a rerun",
    ]
    if (certificate := explanation.certificate) is not None:
        parts.append(f"certified gap {certificate.gap:.1g}")
    return parts


def cost(result: Result) -> list[str]:
    masking = f" with {printable(result.facts.masking)}" if result.facts.masking else ""
    rows = [f"{count(result.calls, 'model row')}"] if result.calls not in (0, result.masks) else []
    return [count(result.masks, "mask") + masking, *rows]


def settings(result: Result) -> list[str]:
    facts = result.facts
    options = ", ".join(f"{name}={_short(value)}" for name, value in result.options.items())
    parts = [f"{result.method}({options})", f"seed {result.seed}"]
    if facts.noise and isinstance(result, Explanation):
        parts.append(f"noise {facts.noise}")
    if facts.imputer_errors:
        parts.append(
            "held-out errors: " + ", ".join(f"{name} {error:.3f}" for name, error in facts.imputer_errors.items())
        )
    if facts.floor is not None:
        parts.append(f"a probability of 0 counts as {facts.floor:.2g}")
    if facts.context:
        parts.append(f"{count(facts.context, 'more player')} kept as context")
    return [printable(part) for part in parts + [facts.route] * bool(facts.route) if part]


def _short(value: object) -> str:
    return text if len(text := repr(value)) <= 40 else text[:39] + "…"


def notes(result: Result) -> list[str]:
    found = [printable(note) for note in result.notes]
    if (rounding := result.facts.rounding) is not None:
        found.append(
            f"The model runs in half precision: scores carry rounding of about {rounding:.2g}, and an exact effect "
            "of k players 2^(k/2) times that. Use float32 for small or high-order effects."
        )
    return found


def reading(result: Result) -> list[str]:
    """What the numbers are, and how far they can be trusted."""
    if isinstance(result, Explanation):
        return quality(result)
    if isinstance(result, Attribution):
        name = {"SV": "Shapley values", "BV": "Banzhaf values"}.get(result.index, printable(result.index))
        parts = [f"exact {name}" if result.listed.low is None else f"sampled {name}, with 95 % intervals"]
        return parts + ["a pair's value is positive for synergy"] * (result.listed.orders.max(initial=0) > 1).item()
    assert isinstance(result, Relevance)
    parts = ["a relevance is what the score loses when the player is replaced"]
    if len(result.sets):
        parts += ["a pair's joint effect is negative for synergy", "its shielded effect, like Shapley's, is positive"]
    if result.draws > 1:
        parts.append(
            f"{100 * result.confidence:g} % intervals from {result.draws:,} {'factorised ' * result.factorised}draws"
        )
    if result.training_size:
        parts.append(f"Laplace correction for {count(result.training_size, 'row')}")
    return parts + ([f"temperature {result.temperature:.3g}"] if result.temperature else [])
