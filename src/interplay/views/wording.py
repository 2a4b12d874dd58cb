"""Results in words, the same in every view."""

import math
import unicodedata
from collections import Counter

from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.results.terms import Members

_DIRECTION_CONTROLS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that none can steer a terminal or reorder a line."""
    return "".join(
        char.encode("unicode_escape").decode()
        if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") or char in _DIRECTION_CONTROLS
        else char
        for char in text
    )


def names(result: Result) -> list[str]:
    """The players' names; one that repeats carries its occurrence, as in the#2."""
    counts, seen, labels = Counter(result.players), Counter[str](), []
    for name in result.players:
        seen[name] += 1
        labels.append(printable(name) + (f"#{seen[name]}" if counts[name] > 1 else ""))
    return labels


def labels(result: Result) -> list[str]:
    """The names with their values, as in "age = 52"."""
    values = result.facts.values or [""] * len(result.players)
    return [
        f"{name} = {printable(value)}" if value else name for name, value in zip(names(result), values, strict=True)
    ]


def term(members: Members, kind: str, names: list[str]) -> str:
    return f" {kind.upper()} ".join(names[index] for index in members)


def signed(value: float, scale: float) -> str:
    """A number with its sign, to the three digits that `scale` has."""
    if not 1e-4 <= (scale := abs(scale) or 1.0) < 1e9:
        return f"{value:+.2e}".replace("-", "−")
    return f"{value:+z,.{max(2 - math.floor(math.log10(scale)), 0)}f}".replace("-", "−")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """Rounded down, so that 100 % means it."""
    return f"{math.floor(100 * share + 1e-4)} %" if share >= 0 else "none"


def prediction(result: Result, scale: float) -> str:
    text = f"{printable(result.facts.score)} {signed(result.prediction, scale)}"
    if result.facts.score != "log-odds":
        return text
    p = (1 + math.tanh(result.prediction / 2)) / 2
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
    rows = [f"{count(result.calls, 'model row')}"] if result.calls != result.masks else []
    return [count(result.masks, "mask") + masking, *rows]


def settings(result: Result) -> list[str]:
    options = ", ".join(f"{name}={value!r}" for name, value in result.options.items())
    parts = [f"{result.method}({options})", f"seed {result.seed}"]
    if result.facts.noise:
        parts.append(f"noise {result.facts.noise}")
    if result.facts.floor is not None:
        parts.append(f"a probability of 0 counts as {result.facts.floor:.2g}")
    return [printable(part) for part in parts]
