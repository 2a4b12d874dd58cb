"""What a user can choose about the games of a table."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from interplay._utils.types import Label, ScoreFunction, Target
from interplay.adapters.tabular.imputers import ImputerOption
from interplay.adapters.tabular.noise import Noise
from interplay.core.readout import Returns


@dataclass(frozen=True, eq=False)
class TabularOptions:
    """The options of `tabular`."""

    target: Target
    output: str | None
    groups: Mapping[Hashable, object] | None
    imputer: ImputerOption | None
    noise: float | Noise
    score: ScoreFunction | None
    returns: Returns | None
    classes: Sequence[Label] | None
    names: Sequence[str] | None
    use_leaves: bool
    seed: int
    batch_size: int | None
    device: str
    precision: str
