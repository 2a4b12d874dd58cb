"""The default method's processor time on tables: against shapiq's `TabularExplainer`, and as the columns grow."""

from functools import partial
from pathlib import Path

import numpy as np
import shapiq
import xgboost

import interplay as ip
from benchmarks.data import adult_as_numbers
from benchmarks.measuring import TimedFunction, faster, processor_seconds, share, timed

_N_ROWS = 50
_N_IMPUTATIONS = 100


def _against_shapiq(data: Path):
    """Seconds a row, set-up included. shapiq gets order 2, and as many model rows as we spend on a black box."""
    frame, is_rich = adult_as_numbers(data)
    rows = frame.to_numpy(float)
    model = xgboost.XGBClassifier(n_jobs=1).fit(rows, is_rich)

    def ours(model, n_rows=_N_ROWS):
        return ip.explain_many(ip.tabular_many(model, rows[:n_rows], rows), parallel=False)

    def theirs(function, n_calls, n_rows=_N_ROWS):
        options = {"index": "k-SII", "max_order": 2, "sample_size": _N_IMPUTATIONS, "random_state": 0}
        explainer = shapiq.TabularExplainer(function, rows, **options)
        return [explainer.explain(row, budget=n_calls // _N_IMPUTATIONS) for row in rows[:n_rows]]

    # Modules and compiled code are loaded before any clock starts.
    margin = partial(model.predict, output_margin=True)
    ours(model, 2)
    ours(margin, 2)
    theirs(margin, 256 * _N_IMPUTATIONS, 1)

    our_model, their_model = TimedFunction(margin), TimedFunction(margin)
    from_leaves, _ = timed(partial(ours, model))
    as_function, results = timed(partial(ours, our_model))
    n_calls = round(np.mean([result.calls for result in results]))
    by_shapiq, _ = timed(partial(theirs, their_model, n_calls))
    comparisons = {
        f"An Adult row, XGBoost, against shapiq at {n_calls:,} model rows": (from_leaves, by_shapiq),
        "The same with the model as a black box": (as_function, by_shapiq),
        "Of that, the time outside the model": (as_function - our_model.seconds, by_shapiq - their_model.seconds),
    }
    for what, times in comparisons.items():
        yield faster(what, *np.divide(times, _N_ROWS))


def _wide(n_columns: int) -> float:
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, n_columns))
    weights = rng.normal(size=n_columns) / np.arange(1, n_columns + 1)
    game = partial(ip.tabular, lambda x: x @ weights + x[:, 0] * x[:, 1], rows[0], rows)
    return processor_seconds(lambda: ip.explain(game()), 1 if n_columns > 200 else 2)


def run(data: Path):
    yield from _against_shapiq(data)
    yield share("A function of 2,000 columns, against one of 200", _wide(2000), _wide(200))
