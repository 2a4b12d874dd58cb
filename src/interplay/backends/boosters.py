"""XGBoost's and LightGBM's models, whether scikit-learn wrappers or their own boosters."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple


class Calls(NamedTuple):
    objective: str
    independent: bool  # whether each output has a link function to itself
    predictions: Callable[..., Any]
    margins: Callable[..., Any]


def booster_of(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else getattr(model, "booster_", model)


def of_lightgbm(model: Any) -> Calls:
    booster = booster_of(model)
    described = booster.dump_model(num_iteration=1)  # unlike `params`, it has no aliases
    objective, *settings = described.get("objective", "custom").split()
    # A raw score comes before the `sigmoid` parameter, and before a random forest's averaging.
    factor = float(dict(entry.partition(":")[::2] for entry in settings).get("sigmoid", 1))
    if described["average_output"]:
        factor /= booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    return Calls(objective, objective == "multiclassova", model.predict, partial(_raw_scores, model, factor))


def _raw_scores(model: Any, factor: float, rows: Any) -> Any:
    return factor * model.predict(rows, raw_score=True)


def of_xgboost(model: Any) -> Calls:
    learner = json.loads(booster_of(model).save_config())["learner"]
    plain = partial(_run_booster, model) if booster_of(model) is model else model.predict
    several = int(learner["learner_model_param"].get("num_target", 1)) > 1
    return Calls(learner["objective"]["name"], several, plain, partial(plain, output_margin=True))


def _run_booster(booster: Any, rows: Any, output_margin: bool = False) -> Any:
    best = booster.attr("best_iteration")
    trees = (0, 0 if best is None else int(best) + 1)
    return booster.inplace_predict(rows, iteration_range=trees, predict_type="margin" if output_margin else "value")
