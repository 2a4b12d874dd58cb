"""Reading the probability of some words, against a rival or against anything else."""

from interplay._utils.validation import check_choice
from interplay.core.readout import Readout

SCALES = ("log-odds", "probability", "log-probability")


def rival_readout(name: str, output: str | None, is_contrast: bool) -> Readout:
    """Output 1 is the target's log-probability, and output 0 that of the rival or of anything else."""
    check_choice("output", output or SCALES[0], SCALES)
    if output == "log-probability":
        return Readout("values", output, column=1, rival=0 if is_contrast else None, name=name)
    as_classifier = output != "log-odds" and not is_contrast
    return Readout("logits", output or "log-odds", column=1, name=name, as_classifier=as_classifier)
