"""What stands in for the removed columns of a row."""

from typing import Any

from interplay import checks
from interplay.adapters.imputers.fixed import Baseline, Shift
from interplay.adapters.imputers.marginal import Marginal
from interplay.adapters.imputers.sampler import BuiltIn, Sampler
from interplay.adapters.table import Table

__all__ = ["Baseline", "Marginal", "Sampler", "Shift", "fit_imputer"]

_NAMED: dict[str, BuiltIn] = {"marginal": Marginal(), "mean": Baseline(), "shift": Shift()}


def fit_imputer(imputer: Any, table: Table) -> Sampler:
    if isinstance(imputer, str):
        checks.one_of("imputer", imputer, _NAMED)
        imputer = _NAMED[imputer]
    if not isinstance(imputer, BuiltIn):
        raise TypeError(f"imputer must be a name or an imputer such as ip.Baseline(row), not {type(imputer).__name__}.")
    return imputer.fit(table)
