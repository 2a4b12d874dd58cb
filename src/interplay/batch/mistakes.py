"""Which of a run's inputs the model gets wrong, and which correct ones each kind of mistake is set beside."""

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay._utils.validation import check_float, class_index
from interplay.batch import targets
from interplay.batch.moments import facts_of
from interplay.batch.selection import Selection
from interplay.core.loss import LOG_LOSS, SQUARED_ERROR
from interplay.core.readout import as_labels
from interplay.core.subsets import Floats, Integers

# Without a tolerance, this share of a regressor's inputs, those with the largest errors, count as wrong.
_WRONG_SHARE = 0.1
# Of two classes, the one explained is predicted where its score is above this.
_THRESHOLDS = {"log-odds": 0.0, "margin": 0.0, "probability": 0.5, "log₂ probability": -1.0}
_UNDECIDED = -1


class Kind(NamedTuple):
    """A kind of mistake: its columns in the frame, its group, and the sign with which an effect pushes towards it."""

    names: dict[str, object]
    group: int
    sign: int = 1


class Comparison(NamedTuple):
    """Inputs whose effects are about one quantity, after `signs`. Group 0 has the correct ones."""

    selection: Selection
    groups: Integers
    kinds: list[Kind]
    signs: Floats | None = None


def comparisons(
    by_target: Mapping[Hashable, Selection], whole: Selection, labels: pd.Series | None, tolerance: float | None
) -> Iterator[Comparison]:
    """`labels` has the label of each input of `whole`, by position."""
    if facts_of(whole).truth is not None:
        if labels is not None:
            raise ValueError("This run explains the loss, so it has its labels already. Leave them out.")
        return _of_loss(whole.of(whole.finished), tolerance)
    if labels is None:
        raise ValueError("This run explains predictions, so pass the true labels, as in mistakes(y).")
    outputs = whole.store.description().get("outputs")
    if outputs is None:
        raise ValueError("This run does not record what its model returns. Explain again, into a new folder.")
    labels = labels.set_axis(whole.numbers).loc[whole.finished].dropna()
    if labels.empty:
        raise ValueError("No input has both a label and a result.")
    if outputs["returns"] in ("values", "labels") and len(by_target) > 1:
        raise ValueError("A label is about one of this model's outputs. Choose it first, with for_target().")
    selection = whole.of(labels.index.to_numpy())
    if outputs["returns"] == "values":
        return _of_regressor(selection, labels, tolerance)
    _refuse_tolerance(tolerance)
    if outputs["returns"] == "labels":
        undecided = np.full(len(labels), _UNDECIDED)
        return _of_two_classes(selection, (0, 1), _class_places(labels, (0, 1)), np.ones(len(labels), int), undecided)
    classes = outputs["classes"]
    true = _class_places(labels, classes)
    explained = np.zeros(len(labels), int)
    for target, own in by_target.items():
        if own.slot == whole.slot:
            explained[np.isin(selection.numbers, own.numbers)] = _place_of_target(target, classes)
    if len(classes) == 2:
        return _of_two_classes(selection, classes, true, explained, _decisions(selection, classes))
    return _of_many_classes(selection, classes, true, explained if outputs["explains_predicted"] else None)


def _columns(selection: Selection, names: list[str]) -> pd.DataFrame:
    frame: pd.DataFrame = pa.concat_tables(selection.tables("results", names)).to_pandas()
    return frame


def _predictions(selection: Selection) -> Floats:
    return _columns(selection, ["prediction"]).prediction.to_numpy()


def _decisions(selection: Selection, classes: Sequence[Hashable]) -> Integers:
    """The classes that the model has predicted. A run of matrices records them only if its scores do not tell."""
    outcome = facts_of(selection).outcome
    if outcome is not None and outcome.predicted is None:
        raise ValueError(
            "The model has a decision rule of its own, and this run does not record its predictions. Explain the "
            "inputs with target='predicted'."
        )
    codes, names = pd.factorize(_columns(selection, ["predicted"]).predicted)
    places = [_place_of_target(json.loads(name), classes) for name in names]
    return np.array([*places, _UNDECIDED])[codes]


def _refuse_tolerance(tolerance: float | None) -> None:
    if tolerance is not None:
        raise ValueError("tolerance= is for a regressor. A class is either right or wrong, so leave it out.")


def _class_places(labels: pd.Series, classes: Sequence[Hashable]) -> Integers:
    codes, distinct = pd.factorize(labels)
    return np.array([class_index(label, classes) for label in as_labels(distinct)])[codes]


def _place_of_target(target: Hashable, classes: Sequence[Hashable]) -> int:
    try:
        return classes.index(targets.find(target, classes))
    except ValueError:
        raise ValueError(f"The run explains {target!r}, which is no single class. Leave out target=.") from None


def _of_two_classes(
    selection: Selection, classes: Sequence[Hashable], true: Integers, explained: Integers, decided: Integers
) -> Iterator[Comparison]:
    """What speaks for one of two classes speaks against the other."""
    scores = _predictions(selection)
    threshold = _THRESHOLDS[facts_of(selection).score]
    # A tie goes to the first class, as in argmax.
    is_second = np.where(explained == 1, scores > threshold, scores < threshold)
    predicted = np.where(decided == _UNDECIDED, is_second, decided)
    signs = np.where(predicted == explained, 1.0, -1.0)
    return _by_predicted_class([selection] * 2, classes, true, predicted, signs)


def _of_many_classes(
    selection: Selection, classes: Sequence[Hashable], true: Integers, predicted: Integers | None
) -> Iterator[Comparison]:
    """`predicted` is None unless each input is explained for its own prediction."""
    stored = selection.store.description().get("targets")
    if stored and all(label in stored for label in classes):
        slots = [Selection(selection.store, stored.index(label), selection.numbers) for label in classes]
        decided = _decisions(selection, classes)
        predicted = np.where(decided == _UNDECIDED, np.argmax([_predictions(slot) for slot in slots], axis=0), decided)
    elif stored or predicted is None:
        raise ValueError(
            f"The score of one of {len(classes)} classes does not say which is predicted. Explain the inputs without "
            "target=, with targets='all', or with labels=."
        )
    else:
        slots = [selection] * len(classes)
    return _by_predicted_class(slots, classes, true, predicted, np.ones(len(true)))


def _by_predicted_class(
    slots: Sequence[Selection], classes: Sequence[Hashable], true: Integers, predicted: Integers, signs: Floats
) -> Iterator[Comparison]:
    for place in np.unique(predicted[predicted != true]).tolist():
        members = predicted == place
        groups, others = _groups(true[members], place)
        kinds = [Kind({"label": classes[other], "predicted": classes[place]}, group) for group, other in others]
        yield Comparison(slots[place].of(slots[place].numbers[members]), groups, kinds, signs[members])


def _groups(places: Integers, correct: int) -> tuple[Integers, list[tuple[int, int]]]:
    """Group 0 for the correct class, and one for each other class that occurs; and those groups with their classes."""
    others = np.setdiff1d(places, [correct])
    groups = np.where(places == correct, 0, 1 + np.searchsorted(others, places))
    return groups, list(enumerate(others.tolist(), 1))


def _of_regressor(selection: Selection, labels: pd.Series, tolerance: float | None) -> Iterator[Comparison]:
    if facts_of(selection).score == "margin":
        raise ValueError("This run is on the scale of a link, and labels are not. Explain with output='prediction'.")
    values = pd.to_numeric(labels.astype(object), errors="coerce").to_numpy(float)
    if not np.isfinite(values).all():
        raise ValueError(
            "The model returns a plain number, so its labels must be finite numbers. If it is a classifier, explain it "
            "with returns='probabilities' or returns='logits', and classes=."
        )
    yield _by_error(selection, _predictions(selection) - values, tolerance, sign_if_low=-1)


def _by_error(selection: Selection, errors: Floats, tolerance: float | None, sign_if_low: int) -> Comparison:
    if tolerance is None:
        tolerance = float(np.quantile(np.abs(errors), 1 - _WRONG_SHARE))
    tolerance = check_float("tolerance", tolerance, minimum=0)
    groups = np.select([errors > tolerance, errors < -tolerance], [1, 2])
    kinds = [Kind({"predicted": "too high"}, 1), Kind({"predicted": "too low"}, 2, sign_if_low)]
    return Comparison(selection, groups, [kind for kind in kinds if kind.group in groups])


def _of_loss(selection: Selection, tolerance: float | None) -> Iterator[Comparison]:
    """A positive effect makes any prediction worse, so no sign changes."""
    truths = _columns(selection, ["label", "predicted"])
    score = facts_of(selection).score
    if score == SQUARED_ERROR:
        errors = truths.predicted.astype(float) - truths.label.astype(float)
        yield _by_error(selection, errors.to_numpy(), tolerance, sign_if_low=1)
        return
    assert score == LOG_LOSS
    _refuse_tolerance(tolerance)
    places, texts = pd.factorize(pd.concat([truths.label, truths.predicted]), sort=True)
    classes = list(map(json.loads, texts))
    true, predicted = np.split(places, 2)
    for place in np.unique(true[predicted != true]).tolist():
        members = true == place
        groups, others = _groups(predicted[members], place)
        kinds = [Kind({"label": classes[place], "predicted": classes[other]}, group) for group, other in others]
        yield Comparison(selection.of(selection.numbers[members]), groups, kinds)
