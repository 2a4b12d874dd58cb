"""The calls of statsmodels' results, fitted on arrays or by a formula."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from interplay._utils.types import Label, Model, ModelInput
from interplay.backends.predictor import Calls, as_matrix, centred
from interplay.backends.wrappers import derives_from
from interplay.core.subsets import Floats

# These predict from earlier rows, from the other rows of a group, or from a design that is wider than the table.
_NOT_ROW_BY_ROW = ("TimeSeriesModel", "_ConditionalModel", "NominalGEE", "OrdinalGEE", "GLMGam")
# In a formula: a quoted name, or a bare one that is neither a function nor an attribute.
_VARIABLE = re.compile(r"""(["'`])(?P<quoted>.+?)\1|(?<![\w.])(?P<bare>[^\W\d]\w*)\b(?!\s*\()""")


def _fitted_model(results: Model) -> Model:
    if not hasattr(results, "params") or not hasattr(results, "model"):
        raise ValueError(f"{type(results).__name__} is not fitted. Pass the results that its fit() returns.")
    if derives_from(results.model, *_NOT_ROW_BY_ROW):
        raise ValueError(
            f"statsmodels' {type(results.model).__name__} does not predict from one row of a table. Pass a function "
            "from rows to what you want to explain."
        )
    return results.model


def _formula(model: Model) -> str | None:
    formula = getattr(model, "formula", None)
    if formula is None:
        return None
    return formula.describe() if hasattr(formula, "describe") else str(formula)


def column_names(results: Model, present: Sequence[Label], n_columns: int | None) -> list[Label] | None:
    """The variables of a formula, or the columns of the frame that the model was fitted on.

    The constant column is left out if the user's table has none.
    """
    model = _fitted_model(results)
    formula = _formula(model)
    if formula is not None:
        used = {match["quoted"] or match["bare"] for match in _VARIABLE.finditer(formula.partition("~")[2])}
        fitted_on = getattr(getattr(model.data, "frame", None), "columns", present)
        variables = [name for name in fitted_on if name in used]
        # The user's order, if the table has them all.
        return [name for name in present if name in variables] if set(variables) <= set(present) else variables
    names = _design_names(model)
    if names is None:
        return None
    constant = model.data.const_idx
    if constant is not None:
        has_constant = names[constant] in present if len(present) else n_columns != len(names) - 1
        if not has_constant:
            del names[constant]
    return names


def _design_names(model: Model) -> list[Label] | None:
    design = model.data.orig_exog
    if design is not None:
        return list(design.columns) if isinstance(design, pd.DataFrame) else None
    # After `remove_data`, names are left if they were ever asked for. They are made up for an array, and may go on to
    # name extra parameters, such as a dispersion.
    names = model.data.xnames
    n_extra = getattr(model, "k_extra", 0)
    if names is None or n_extra or all(re.fullmatch(r"const|x\d+", str(name)) for name in names):
        return None
    return list(names)


def predict(results: Model, rows: ModelInput, **options: object) -> Floats:
    """`results.predict`, on rows that may lack the constant column."""
    model = _fitted_model(results)
    if _formula(model) is None:
        rows = _with_constant(results, np.asarray(rows, float))
    elif hasattr(rows, "to_pandas"):
        rows = rows.to_pandas()
    outputs = results.predict(exog=rows, **options)
    # A Cox model returns its log hazard ratios together with their standard errors.
    return np.asarray(outputs.predicted_values if derives_from(model, "PHReg") else outputs)


def _with_constant(results: Model, design: Floats) -> Floats:
    model = results.model
    constant = model.data.const_idx
    width = len(results.params) - getattr(model, "k_extra", 0) if model.exog is None else model.exog.shape[1]
    if constant is None or design.shape[1] != width - 1:
        return design
    return np.insert(design, constant, 1 if model.exog is None else model.exog[0, constant], axis=1)


def statsmodels_calls(results: Model, sample: ModelInput, output: str | None) -> Calls:
    model = _fitted_model(results)
    own = partial(predict, results)
    if derives_from(model, "OrderedModel"):
        # Its one latent score adds up. The probabilities of its classes are differences of a curve of that.
        if output in (None, "margin"):
            return Calls(partial(own, which="linpred"))
        return Calls(None, own, classes=list(model.labels), is_classifier=True)
    linear = partial(own, which="linear")
    if derives_from(model, "MultinomialModel"):
        # The first class's linear predictor is fixed at 0, so only differences between classes mean anything.
        classes = [_as_label(name) for name in model._ynames_map.values()]
        return Calls(None, own, partial(centred, linear), classes, is_classifier=True)
    if derives_from(model, "BinaryModel") and output != "prediction":
        return Calls(None, own, linear, is_classifier=True)
    return Calls(own, margins=linear if _works(linear, sample) else None)


def is_linear_predictor(results: Model) -> bool:
    """Whether `Calls.predict` gives a score before a link function."""
    return derives_from(results.model, "PHReg", "OrderedModel")


def _as_label(name: str) -> Label:
    return int(name) if re.fullmatch(r"-?\d+", name) else name


def _works(call: partial[Floats], sample: ModelInput) -> bool:
    """Only a model with a link function knows the option `which`."""
    try:
        as_matrix(call(sample))
    except (TypeError, ValueError, NotImplementedError):
        return False
    return True
