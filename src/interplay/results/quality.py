"""How far an explanation can be trusted, in the words that all views use."""

from typing import NamedTuple

from interplay.results.formatting import NOT_MEASURED, count, percent, rounded_percent

# Below this fidelity, every view of a result says so.
LOW_FIDELITY = 0.7
LOW_FIDELITY_WARNING = "low trust, variation reproduced"
UNDEFINED = "undefined"
PLAIN_NAMES = {"fidelity": "variation reproduced", "churn": "effects changed on a rerun"}


class Fidelity(NamedTuple):
    """An R². Without a value, it is undefined if its masks all have one score, and otherwise not measured."""

    value: float | None
    is_undefined: bool = False

    @property
    def figure(self) -> str:
        """As in "fidelity 93 %"."""
        if self.value is not None:
            return percent(self.value)
        return UNDEFINED if self.is_undefined else NOT_MEASURED

    @property
    def share(self) -> str:
        """As in "they explain 93 % of the variation". An R² below 0 explains none."""
        return "none" if self.value is not None and self.value <= 0 else self.figure

    @property
    def is_low(self) -> bool:
        return self.value is not None and self.value < LOW_FIDELITY

    @property
    def warning(self) -> str:
        """What a picture must say, if anything."""
        return f"{LOW_FIDELITY_WARNING}: {self.share}" if self.is_low else ""


def fidelity_caption(
    n_terms: int, has_curve: bool, has_others: bool, overall: Fidelity, near: Fidelity, sampled: bool
) -> list[str]:
    """What the rows are, and how much they explain."""
    parts = [count(n_terms, "term")] if n_terms else []
    if has_curve:
        parts.append("a curve")
    if has_others:
        parts.append("the small effects")
    subject = _listed(parts) if parts else "no terms"
    masks = "unseen masks" if sampled else "masks"
    if overall.value is None:
        reason = f": the score does not vary over {masks}" if overall.is_undefined else ""
        return [subject, f"fidelity {overall.figure}{reason}"]
    if not parts:
        return [subject, f"fidelity {overall.figure}"]
    verb = "explains" if subject in ("1 term", "a curve") else "explain"
    return [f"{subject} {verb} {overall.share} of the variation over {masks}", f"{near.share} near the input"]


def churn_caption(churn: float | None) -> str:
    if churn is None:
        return f"churn {NOT_MEASURED}"
    return f"{rounded_percent(churn)} of salient terms change on a rerun"


def _listed(parts: list[str]) -> str:
    """As in "a, b and c"."""
    *first, last = parts
    return f"{', '.join(first)} and {last}" if first else last
