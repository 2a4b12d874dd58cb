"""The options of `text`, and what each kind of model makes of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from interplay._utils.types import Label, Model, Preprocessor, ScoreFunction, Target
from interplay.adapters.text.text_model import TextModel
from interplay.core.facts import Span
from interplay.core.readout import Readout, Returns
from interplay.core.subsets import Floats


@dataclass(frozen=True)
class TextOptions:
    """The text, its players, and those arguments of `text` that say how to call a model."""

    texts: tuple[str, ...]
    spans: list[Span]
    tokenizer: Preprocessor
    output: str | None
    masking: str | None
    noise: float | None
    embedding: Model
    mask_token: str | None
    score: ScoreFunction | None
    returns: Returns | None
    classes: Sequence[Label] | None
    tokenizer_options: Mapping[str, object] | None
    batch_size: int | None
    has_imputer: bool
    target: Target = None
    tag_of: str | tuple[int, int] | None = None

    def refuse(self, kind: str, *names: str) -> None:
        """Refuse any of these options that was given. No noise and no tokenizer options suit every model."""
        for name in names:
            value = getattr(self, name)
            if value is not None and not (name in ("noise", "tokenizer_options") and value in (0, {})):
                way_out = "Choose with masking= instead." if name == "mask_token" else "Leave it out."
                raise ValueError(f"{name}= does not apply to {kind}. {way_out}")


class Described(NamedTuple):
    """A model, and what its library says of its outputs.

    Attributes:
        target: The default target, where the readout would choose none.
        output: The default scale.
        floor: An upper limit on what a probability of 0 counts as.
        is_one_logit: Whether the output is the logit of a regressor's prediction, which is about no class.
        predicted: The predicted class's index, where that need not be the one with the largest output.
        examples: The outputs for the text itself, if they are known already to be repeatable.
        readout: For outputs that are no classes, how to read them. It has taken the user's choices into account.
        finish: Changes the readout once it is chosen.
    """

    text_model: TextModel
    returns: Returns | None = None
    classes: Sequence[Label] | None = None
    target: Target = None
    output: str | None = None
    floor: float = 1.0
    is_one_logit: bool = False
    predicted: int | None = None
    examples: Floats | None = None
    readout: Readout | None = None
    finish: Callable[[Readout], Readout] | None = None
