"""What stands in for the removed columns of a row."""

from typing import Any

from interplay._utils.validation import check_choice
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import BuiltIn, TableMasker
from interplay.adapters.tabular.imputers.baseline import Baseline, Shift
from interplay.adapters.tabular.imputers.conditional import Conditional
from interplay.adapters.tabular.imputers.custom import Custom, Imputer
from interplay.adapters.tabular.imputers.gaussian import Copula, Gaussian
from interplay.adapters.tabular.imputers.marginal import Marginal
from interplay.adapters.tabular.imputers.neighbours import Neighbours
from interplay.adapters.tabular.imputers.trees import Trees

__all__ = [
    "Baseline",
    "Conditional",
    "Copula",
    "Gaussian",
    "Imputer",
    "Marginal",
    "Neighbours",
    "Shift",
    "TableMasker",
    "Trees",
    "fit_imputer",
]

_NAMED = {
    "marginal": Marginal(),
    "mean": Baseline(),
    "shift": Shift(),
    "conditional": Conditional(),
    "gaussian": Gaussian(),
    "copula": Copula(),
    "trees": Trees(),
    "neighbours": Neighbours(),
}


def fit_imputer(imputer: Any, table: Background) -> TableMasker:
    if isinstance(imputer, str):
        check_choice("imputer", imputer, _NAMED)
        imputer = _NAMED[imputer]
    if isinstance(imputer, BuiltIn | Baseline | Shift):
        return imputer.fit(table)
    if isinstance(imputer, Imputer) and not hasattr(imputer, "iloc"):  # a frame has a `sample` method too
        return Custom(imputer, table)
    raise TypeError(
        "imputer must be a name, a built-in such as ip.Baseline(row), or an object with "
        f"sample(row, removed, draws, rng), not {type(imputer).__name__}."
    )
