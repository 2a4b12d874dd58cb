"""What stands in for the removed columns of a row."""

from typing import Any

from interplay import checks
from interplay.adapters.imputers.choosing import Conditional
from interplay.adapters.imputers.custom import Custom, Imputer
from interplay.adapters.imputers.fixed import Baseline, Shift
from interplay.adapters.imputers.gaussian import Copula, Gaussian
from interplay.adapters.imputers.marginal import Marginal
from interplay.adapters.imputers.neighbours import Neighbours
from interplay.adapters.imputers.sampler import BuiltIn, Sampler
from interplay.adapters.imputers.trees import Trees
from interplay.adapters.table import Table

__all__ = [
    "Baseline",
    "Conditional",
    "Copula",
    "Gaussian",
    "Imputer",
    "Marginal",
    "Neighbours",
    "Sampler",
    "Shift",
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


def fit_imputer(imputer: Any, table: Table) -> Sampler:
    if isinstance(imputer, str):
        checks.one_of("imputer", imputer, _NAMED)
        imputer = _NAMED[imputer]
    if isinstance(imputer, BuiltIn | Baseline | Shift):
        return imputer.fit(table)
    if isinstance(imputer, Imputer) and not hasattr(imputer, "iloc"):  # a frame has a `sample` method too
        return Custom(imputer, table)
    raise TypeError(
        "imputer must be a name, a built-in such as ip.Baseline(row), or an object with "
        f"sample(row, removed, draws, rng), not {type(imputer).__name__}."
    )
