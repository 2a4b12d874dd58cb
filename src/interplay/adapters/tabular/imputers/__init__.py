"""What stands in for the removed columns of a row."""

from typing import TypeAlias

from interplay._utils.validation import check_choice
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import RandomImputer
from interplay.adapters.tabular.imputers.baseline import Baseline, Shift
from interplay.adapters.tabular.imputers.conditional import Conditional
from interplay.adapters.tabular.imputers.custom import Imputer, from_imputer, from_masker
from interplay.adapters.tabular.imputers.gaussian import Copula, Gaussian
from interplay.adapters.tabular.imputers.marginal import Marginal
from interplay.adapters.tabular.imputers.neighbours import Neighbours
from interplay.adapters.tabular.imputers.trees import Trees
from interplay.core.masker import Masker

__all__ = [
    "Baseline",
    "Conditional",
    "Copula",
    "Gaussian",
    "Imputer",
    "ImputerOption",
    "Marginal",
    "Neighbours",
    "Shift",
    "Trees",
    "fit_imputer",
]

ImputerOption: TypeAlias = str | RandomImputer | Baseline | Shift | Imputer | Masker

_BY_NAME: dict[str, ImputerOption] = {
    "marginal": Marginal(),
    "mean": Baseline(),
    "shift": Shift(),
    "conditional": Conditional(),
    "gaussian": Gaussian(),
    "copula": Copula(),
    "trees": Trees(),
    "neighbours": Neighbours(),
}


def fit_imputer(imputer: ImputerOption, background: Background) -> Masker:
    """The masker for a user's `imputer=`. It works on rows encoded as floats."""
    if isinstance(imputer, str):
        check_choice("imputer", imputer, _BY_NAME)
        imputer = _BY_NAME[imputer]
    if isinstance(imputer, RandomImputer | Baseline | Shift):
        return imputer.fit(background)
    if isinstance(imputer, Masker):
        return from_masker(imputer, background.columns)
    if isinstance(imputer, Imputer) and not hasattr(imputer, "iloc"):  # A frame has a `sample` method too.
        return from_imputer(imputer, background.columns)
    raise TypeError(
        "imputer must be a name, a built-in such as ip.Baseline(row), an ip.Masker, or an object with "
        f"sample(row, removed, draws, rng), not {type(imputer).__name__}."
    )
