"""How to get predictions and margins from XGBoost and LightGBM, through a scikit-learn wrapper or a bare booster.

A margin is the sum of the trees, before the link function turns it into a probability or a rate. Neither library is
imported here: everything is asked of the model.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from interplay._utils.types import Model, ModelInput, ModelOutput


class BoosterCalls(NamedTuple):
    """What a boosted model was trained for, and the two ways to call it on rows."""

    objective: str
    independent_outputs: bool  # Whether each output has a link function to itself, in place of one softmax.
    predict: Callable[[ModelInput], ModelOutput]
    predict_margins: Callable[[ModelInput], ModelOutput]


def booster_of(model: Model) -> Model:
    """The library's own booster inside a scikit-learn wrapper, or the model itself if it is one."""
    if hasattr(model, "get_booster"):
        return model.get_booster()
    return getattr(model, "booster_", model)


def lightgbm_calls(model: Model) -> BoosterCalls:
    booster = booster_of(model)
    # Unlike `params`, the dump never uses an alias. Its objective reads like "binary sigmoid:1".
    dump = booster.dump_model(num_iteration=1)
    objective, *settings = dump.get("objective", "custom").split()

    # LightGBM's raw score comes before its `sigmoid` factor, and before a random forest's averaging.
    scale = 1.0
    for setting in settings:
        name, _, value = setting.partition(":")
        if name == "sigmoid":
            scale = float(value)
    if dump["average_output"]:
        n_iterations = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
        scale /= n_iterations
    return BoosterCalls(
        objective=objective,
        independent_outputs=objective == "multiclassova",
        predict=model.predict,
        predict_margins=partial(_lightgbm_margins, model, scale),
    )


def _lightgbm_margins(model: Model, scale: float, rows: ModelInput) -> ModelOutput:
    return scale * model.predict(rows, raw_score=True)


def xgboost_calls(model: Model) -> BoosterCalls:
    booster = booster_of(model)
    learner = json.loads(booster.save_config())["learner"]
    n_targets = int(learner["learner_model_param"].get("num_target", 1))
    predict = partial(_predict_with_xgboost_booster, booster) if booster is model else model.predict
    return BoosterCalls(
        objective=learner["objective"]["name"],
        independent_outputs=n_targets > 1,
        predict=predict,
        predict_margins=partial(predict, output_margin=True),
    )


def _predict_with_xgboost_booster(booster: Model, rows: ModelInput, output_margin: bool = False) -> ModelOutput:
    """Predict as the scikit-learn wrapper does: with the trees up to the best iteration of early stopping."""
    best_iteration = booster.attr("best_iteration")
    stop = 0 if best_iteration is None else int(best_iteration) + 1  # To XGBoost, 0 means all trees.
    predict_type = "margin" if output_margin else "value"
    return booster.inplace_predict(rows, iteration_range=(0, stop), predict_type=predict_type)
