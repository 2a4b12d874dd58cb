"""Results in words, the same in every view."""

import math
from collections import Counter
from collections.abc import Iterable

from interplay.results.formatting import count, percent, printable, rounded_percent
from interplay.results.result import Record, Result
from interplay.results.rows import NEGLIGIBLE_SHARE, Row
from interplay.views.shortening import short_labels

__all__ = [
    "class_or_number",
    "cost",
    "count",
    "decimals",
    "full_labels",
    "full_names",
    "headline",
    "in_full",
    "labels",
    "margin",
    "names",
    "notes",
    "percent",
    "printable",
    "prose",
    "rounded_percent",
    "settings",
    "shortened",
    "signed",
    "target",
    "with_interval",
]

WORSE_NOTE = "positive makes the prediction worse"

_SIGNIFICANT_DIGITS = 3
# Numbers on a scale outside this range are written with an exponent.
_MIN_PLAIN_SCALE = 1e-4
_MAX_PLAIN_SCALE = 1e9
_MAX_OPTION_LENGTH = 40


def names(record: Record) -> list[str]:
    """The players' names, with long ones shortened. One that repeats carries its occurrence, as in "the#2"."""
    return _with_occurrences(short_labels(record.players), record)


def full_names(record: Record) -> list[str]:
    """`names` without any shortening."""
    return _with_occurrences([printable(name) for name in record.players], record)


def _with_occurrences(texts: list[str], record: Record) -> list[str]:
    if len(set(record.players)) == len(texts):
        return texts
    counts = Counter(record.players)
    seen = Counter[str]()
    distinct = []
    for name, text in zip(record.players, texts, strict=True):
        seen[name] += 1
        suffix = f"#{seen[name]}" if counts[name] > 1 else ""
        distinct.append(text + suffix)
    return distinct


def labels(record: Record) -> list[str]:
    """The players' names with their values, as in "age = 52". Long ones of either are shortened."""
    return _with_values(names(record), short_labels(record.facts.values))


def full_labels(record: Record) -> list[str]:
    """`labels` without any shortening."""
    return _with_values(full_names(record), [printable(value) for value in record.facts.values])


def _with_values(names: list[str], values: list[str]) -> list[str]:
    if not values:
        return names
    return [f"{name} = {value}" if value else name for name, value in zip(names, values, strict=True)]


def target(record: Record) -> str:
    """The target's name, shortened if it is long, or nothing."""
    [label] = short_labels([record.facts.target or ""])
    return label


def in_full(record: Record, players: Iterable[int], with_target: bool = True) -> list[tuple[str, str]]:
    """Each label that was shortened, among the target's and these players', with the text that it stands for."""
    short, full = labels(record), full_labels(record)
    pairs = [(target(record), printable(record.facts.target or ""))] if with_target else []
    pairs += [(short[player], full[player]) for player in sorted(set(players))]
    return [(label, text) for label, text in pairs if label != text]


def prose(text: str) -> str:
    """Printable text that keeps its lines."""
    return printable(text.replace("\r\n", "\n"), "\n\t")


def shortened(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def decimals(scale: float) -> int | None:
    """The decimal places that give `scale` three significant digits, or None if that takes an exponent."""
    scale = abs(scale) or 1.0
    if not _MIN_PLAIN_SCALE <= scale < _MAX_PLAIN_SCALE:
        return None
    return max(_SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(scale)), 0)


def signed(value: float, scale: float) -> str:
    """A value with its sign, to the decimal places that suit `scale`."""
    places = decimals(scale)
    text = f"{value:+.2e}" if places is None else f"{value:+z,.{places}f}"
    return text.replace("-", "−")


def margin(half_width: float, scale: float) -> str:
    """How far an interval reaches, as in "±0.12". It is empty if that is unknown, or 0 at the digits shown."""
    if not half_width > 0:
        return ""
    if decimals(scale) is None:
        has_width = half_width > NEGLIGIBLE_SHARE * abs(scale)
    else:
        has_width = signed(half_width, scale) != signed(0, scale)
    return "±" + signed(half_width, scale)[1:] if has_width else ""


def with_interval(row: Row, scale: float) -> str:
    """A row's effect, and its margin if it has one."""
    return f"{signed(row.effect, scale)} {margin(row.half_width, scale)}".rstrip()


def baseline(result: Result) -> str:
    """The score with every player removed, and its margin if it has one. The result must have that score."""
    assert result.masked_score is not None
    scale = result.effect_scale
    return f"{signed(result.masked_score, scale)} {margin(result.masked_half_width or 0, scale)}".rstrip()


def headline(result: Result, separator: str) -> str:
    """The prediction and, after the separator, the score with every player removed."""
    scale = result.effect_scale
    text = f"{printable(result.facts.score)} {signed(result.prediction, scale)}"
    probability = _probability(result)
    if probability is not None:
        text += f" ({_probability_text(probability)})"
    if result.masked_score is not None:
        text += f"{separator}all masked {baseline(result)}"
    truth = result.facts.truth
    if truth is not None:
        text = f"label {class_or_number(truth.label)}, predicted {class_or_number(truth.predicted)}{separator}{text}"
        text += f"{separator}{WORSE_NOTE}"
    return text


def class_or_number(label: object) -> str:
    [text] = short_labels([f"{label:.6g}" if isinstance(label, float) else str(label)])
    return text


def _probability(result: Result) -> float | None:
    """The target's probability, if it is known and is not the score itself. A contrast has none."""
    if " vs " in (result.facts.target or ""):
        return None
    if result.facts.score == "log-odds":
        return (1 + math.tanh(result.prediction / 2)) / 2  # This form of the sigmoid cannot overflow.
    if result.facts.score == "log₂ probability":
        return 2 ** min(result.prediction, 0)
    return result.facts.probability


def _probability_text(probability: float) -> str:
    if probability > 0.9995:
        return "p > 0.999"
    if probability < 0.0005:
        return "p < 0.001"
    return f"p = {probability:.3f}"


def cost(result: Result) -> list[str]:
    """The masks that were scored, the rows of model input if that is another number, and the masking."""
    phrases = [f"{count(result.masks, 'combination')} scored"] if result.masks else []
    if result.calls not in (0, result.masks):
        phrases.append(count(result.calls, "model row"))
    if result.facts.masking:
        phrases.append(f"parts removed with {printable(result.facts.masking)}")
    return phrases


def settings(result: Result) -> list[str]:
    """The method with its options, and whatever else the numbers depend on."""
    facts = result.facts
    parts = []
    if result.method:
        options = (f"{name}={shortened(repr(value), _MAX_OPTION_LENGTH)}" for name, value in result.options.items())
        parts += [f"{result.method}({', '.join(options)})", f"seed {result.seed}"]
    if result.noise_used:
        parts.append(f"noise {result.noise_used}")
    if facts.imputer_errors:
        errors = (f"{name} {error:.3f}" for name, error in facts.imputer_errors.items())
        parts.append(f"held-out errors: {', '.join(errors)}")
    if facts.floor is not None:
        parts.append(f"a probability of 0 counts as {facts.floor:.2g}")
    if facts.context:
        parts.append(f"{count(facts.context, 'more part')} kept as context")
    if facts.zoom:
        parts.append(f"zoomed to {facts.zoom}")
    if facts.route:
        parts.append(facts.route)
    if facts.device:
        parts.append(f"{facts.precision} on {facts.device}")
    return [printable(part) for part in parts]


def notes(result: Result) -> list[str]:
    """What a reader must know to trust the result."""
    sentences = [printable(note) for note in result.notes]
    rounding = result.facts.rounding
    if rounding is not None:
        sentences.append(
            f"The model runs in half precision: scores carry rounding of about {rounding:.2g}, and an exact effect "
            "of k parts 2^(k/2) times that. Use float32 for small or high-order effects."
        )
    return sentences
