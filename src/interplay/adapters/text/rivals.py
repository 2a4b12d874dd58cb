"""Reading the probability of some words, against a rival or against anything else."""

from collections.abc import Sequence
from dataclasses import dataclass

from interplay._utils.validation import check_choice
from interplay.core.facts import Outcome
from interplay.core.readout import Readout
from interplay.core.subsets import Floats

SCALES = ("log-odds", "probability", "log-probability")


@dataclass(frozen=True)
class RivalReadout(Readout):
    """`sides` names the words that are explained and, for a contrast, their rival."""

    sides: tuple[str, ...] = ()

    def outcome(self, output: Floats) -> Outcome | None:
        """The outputs do not say which words are the likeliest of all, so nothing is called predicted."""
        if len(self.sides) == 1:
            return None
        return Outcome(self.sides[0], n_classes=0, rival=self.sides[1], is_contrast=True)


def rival_readout(names: Sequence[str], output: str | None) -> Readout:
    """Output 1 is the target's log-probability, and output 0 that of the second name or of anything else."""
    check_choice("output", output or SCALES[0], SCALES)
    sides = tuple(names)
    name = " vs ".join(sides)
    is_contrast = len(sides) == 2
    if output == "log-probability":
        return RivalReadout("values", output, column=1, rival=0 if is_contrast else None, name=name, sides=sides)
    as_classifier = output != "log-odds" and not is_contrast
    return RivalReadout("logits", output or "log-odds", column=1, name=name, as_classifier=as_classifier, sides=sides)
