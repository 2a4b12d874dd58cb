"""The questions of a model review, answered from a run: mistakes, cohorts, two versions, and a player's partners."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from interplay._utils.validation import unknown_name_error
from interplay.batch import backgrounds, targets
from interplay.batch.alignment import InputIndex, one_for_each, places_in
from interplay.batch.cohorts import form_cohorts
from interplay.batch.effects import Names, SetEffects
from interplay.batch.mistakes import Comparison, comparisons
from interplay.batch.moments import Moments, Reader, facts_of, has_words
from interplay.batch.selection import Selection
from interplay.core.subsets import Integers
from interplay.results.explanation import Explanation

_UNPAIRED = "To compare the two as wholes, pass paired=False."
_CHANGES = ["distance", "change", "change_low", "change_high", "n"]
# pandas leaves out the middle of a frame that is too wide to print, so the intervals are there.
_INTERVALS = ["wrong_low", "wrong_high", "correct_low", "correct_high"]
_OF_MISTAKES = ["players", "wrong", "correct", "n_wrong", "n_correct", *_INTERVALS, "label", "predicted"]
_COMPARED_ROWS = 100_000  # So many rows of two runs' data are in memory at once.


@dataclass(frozen=True)
class Reviewed:
    """What a review reads of a run.

    Attributes:
        whole: All its inputs, for any one target.
        by_target: The inputs of each target.
        index: That of the inputs.
    """

    whole: Selection
    by_target: Mapping[Hashable, Selection]
    index: InputIndex

    def aligned(self, values: Iterable[object], name: str) -> pd.Series:
        return one_for_each(values, name, self.index)

    def refuse_answers(self, what: str) -> None:
        if self.whole.has_answers:
            raise ValueError(f"A run of answers has no {what}. Use summary(inputs), cited_pairs() or versus(inputs).")


def _players_and_pairs(selection: Selection) -> list[Names]:
    effects = SetEffects(selection)
    return [(name,) for name in effects.players] + effects.measured_pairs()


def _as_column(sets: Sequence[Names]) -> pd.Series:
    return pd.Series(list(sets), dtype=object)


def _ranked(frame: pd.DataFrame, sizes: pd.Series) -> pd.DataFrame:
    """The largest first, and those without a size last."""
    return frame.iloc[np.argsort(-sizes.to_numpy(), kind="stable")].reset_index(drop=True)


def _of_targets(frames: Mapping[Hashable, pd.DataFrame]) -> pd.DataFrame:
    labels = targets.as_index(list(frames)).repeat([len(frame) for frame in frames.values()])
    return pd.concat(frames.values(), ignore_index=True).assign(target=labels)


# Mistakes


def mistakes(run: Reviewed, labels: Iterable[object] | None, tolerance: float | None) -> pd.DataFrame:
    run.refuse_answers("labels")
    aligned = None if labels is None else run.aligned(labels, "labels")
    return _means_of_mistakes(comparisons(run.by_target, run.whole, aligned, tolerance))


def _means_of_mistakes(compared: Iterable[Comparison]) -> pd.DataFrame:
    frames = []
    for selection, groups, kinds, signs in compared:
        sets = _players_and_pairs(selection)
        moments = Reader(selection, sets).moments(selection.numbers, groups, signs)
        for kind in kinds:
            wrong = _named(moments.frame(kind.group, kind.sign), "wrong")
            correct = _named(moments.frame(0, kind.sign), "correct")
            frame = pd.DataFrame({**kind.names, "players": _as_column(sets)}).join([wrong, correct])
            frames.append(frame[frame.n_wrong > 0])
    if not frames:
        return pd.DataFrame(columns=_OF_MISTAKES)
    whole = pd.concat(frames, ignore_index=True)
    return _ranked(whole.filter(_OF_MISTAKES), whole.wrong * whole.n_wrong)


@dataclass(frozen=True)
class Errors:
    """The model's mistakes, for a view that leads to the inputs behind them.

    Attributes:
        means: As from `mistakes`.
        kinds: Each kind of mistake, as its `label` and `predicted` in that frame.
        wrong: The numbers of the inputs of each kind.
        n_correct: For each kind, how many correct inputs it is set beside.
    """

    means: pd.DataFrame
    kinds: list[dict[str, object]]
    wrong: list[Integers]
    n_correct: list[int]


def errors(run: Reviewed, labels: Iterable[object] | None, tolerance: float | None) -> Errors | None:
    """None if the labels are neither given nor part of the run."""
    is_loss = len(run.whole.finished) > 0 and facts_of(run.whole).truth is not None
    if labels is None and tolerance is None and not is_loss:
        return None
    run.refuse_answers("labels")
    aligned = None if labels is None else run.aligned(labels, "labels")
    compared = list(comparisons(run.by_target, run.whole, aligned, tolerance))
    kinds = [(each, kind) for each in compared for kind in each.kinds]
    return Errors(
        _means_of_mistakes(compared),
        [kind.names for _, kind in kinds],
        [each.selection.numbers[each.groups == kind.group] for each, kind in kinds],
        [int((each.groups == 0).sum()) for each, _ in kinds],
    )


def _named(figures: pd.DataFrame, name: str) -> pd.DataFrame:
    return figures.rename(columns={"mean": name, "low": f"{name}_low", "high": f"{name}_high", "n": f"n_{name}"})


# Cohorts


def cohorts(run: Reviewed, by: str | Iterable[object], bins: int | Sequence[float] | None) -> pd.DataFrame:
    run.refuse_answers("cohorts")
    if isinstance(by, list | tuple) and 0 < len(by) < len(run.index.labels) and _are_columns(run, by):
        raise ValueError(
            f"cohorts takes one column's name, or a value for each of the {len(run.index.labels):,} inputs, not a "
            "list of names. To cross columns, pass run.data[names].astype(str).agg(', '.join, axis=1)."
        )
    names, cohort_of_input = form_cohorts(_column(run, by) if isinstance(by, str) else run.aligned(by, "by"), bins)
    frames = {}
    for target, selection in run.by_target.items():
        places = np.searchsorted(run.whole.numbers, selection.finished)
        frames[target] = _cohorts_of_target(selection, names, cohort_of_input[places])
    return _of_targets(frames)


def _are_columns(run: Reviewed, names: Sequence[object]) -> bool:
    data = run.whole.of(run.whole.numbers[:1]).data()
    return data is not None and all(isinstance(name, str) and name in data for name in names)


def _column(run: Reviewed, name: str) -> pd.Series:
    """A column of the data that the run keeps, or else a player's values as results show them."""
    data = run.whole.data([name])
    if data is None:
        data = SetEffects(run.whole).shown_values([name])
    if name not in data:
        first = run.whole.of(run.whole.finished[:1])
        kept = first.data()
        if kept is None:
            kept = SetEffects(first).shown_values(SetEffects(first).players)
        cause = unknown_name_error("column", name, kept.columns) if kept.shape[1] else "The run keeps no columns."
        raise ValueError(f"{cause} For a column that the model does not take, pass its Series.")
    return data[name].reset_index(drop=True)


def _cohorts_of_target(selection: Selection, names: Sequence[object], cohort_of_input: Integers) -> pd.DataFrame:
    sets = _players_and_pairs(selection)
    reader = Reader(selection, sets)
    moments = reader.moments(selection.finished, cohort_of_input)
    players = _as_column(sets)
    frames = []
    for cohort in np.unique(cohort_of_input).tolist():
        name = pd.Series([names[cohort]] * len(sets), dtype=object)
        frame = pd.DataFrame({"players": players, "cohort": name}).join(moments.frame(cohort))
        frames.append(frame[frame.n > 0] if reader.by_words else frame)
    whole = pd.concat(frames).rename(columns={"mean": "effect"}).sort_index(kind="stable")
    # The index is the place of each row's set.
    return _ranked(whole, pd.Series(moments.between_groups()[whole.index]))


# Partners


def partners(run: Reviewed, player: str) -> pd.DataFrame:
    run.refuse_answers("partners")
    if not isinstance(player, str):
        raise TypeError(f"partners takes the name of one player, not {player!r}.")
    known = SetEffects(run.whole)
    [name] = known.stored_names([player])
    if name not in known.players:
        raise unknown_name_error("player", player, known.players)
    frames = {target: _partners_of_target(selection, name) for target, selection in run.by_target.items()}
    whole = _of_targets(frames)
    if not whole.n.any() and len(known.players) > 1:
        raise ValueError(
            f"No pair with {player!r} was measured. Explain the inputs with ip.Shapley('SII'), which measures all."
        )
    return whole


def _partners_of_target(selection: Selection, name: str) -> pd.DataFrame:
    effects = SetEffects(selection)
    if has_words(selection):
        pairs = [pair for pair in effects.measured_pairs() if name in pair]
    else:
        pairs = [(name, other) for other in effects.players if other != name]
    reader = Reader(selection, pairs)
    signed, sizes = Moments(1, len(pairs)), Moments(1, len(pairs))
    n_positive, n_negative = np.zeros((2, len(pairs)), int)
    for part in reader.slices(selection.finished):
        measured = reader.read(selection.finished[part])
        signed.add(measured)
        sizes.add(measured.map(abs))
        n_positive += (measured.values > 0).sum(axis=0)
        n_negative += (measured.values < 0).sum(axis=0)
    others = [second if first == name else first for first, second in pairs]
    frame = pd.DataFrame({"partner": others, "strength": sizes.frame()["mean"]})
    frame = frame.join(signed.frame().rename(columns={"mean": "effect"}))
    frame = frame.assign(positive=n_positive, negative=n_negative)
    return _ranked(frame, frame.strength * frame.n)


# Two versions


@dataclass(frozen=True)
class Pairing:
    """The inputs that have a result in both of two runs.

    Attributes:
        own: Their rising numbers in the first run.
        other: The number of each in the second.
        own_target: For each target of the second run, what the first calls it.
    """

    own: Integers
    other: Integers
    own_target: dict[Hashable, Hashable]


def pair_up(own: Reviewed, other: Reviewed) -> Pairing:
    """Match two runs' rows by their index. Runs of other rows, scales, classes or stand-ins are refused."""
    own_score, other_score = facts_of(own.whole).score, facts_of(other.whole).score
    if own_score != other_score:
        raise ValueError(
            f"The runs are on different scales, {own_score} and {other_score}. Explain both with the same output=, "
            "such as 'probability', and the same kind of method."
        )
    _require_same_groups(own.whole, other.whole)
    own_index, other_index = own.index.labels, other.index.labels
    if len(own_index) != len(other_index):
        raise ValueError(
            f"The runs are of other rows: one has {len(own_index):,} and the other {len(other_index):,}. "
            f"select() the rows that both have. {_UNPAIRED}"
        )
    places = places_in(other_index, own_index, "The other run's index", _UNPAIRED)
    if not np.bincount(places).all() or places.max() + 1 < len(places):
        raise ValueError(f"This run's index repeats and differs from the other's. {_UNPAIRED}")
    other_numbers = other.whole.numbers[places]
    has_results = np.isin(own.whole.numbers, own.whole.finished) & np.isin(other_numbers, other.whole.finished)
    pairing = Pairing(own.whole.numbers[has_results], other_numbers[has_results], _own_targets(own, other))
    _require_same_targets(own, other, pairing)
    _require_same_inputs(own.whole, other.whole, pairing)
    if cause := backgrounds.difference(own.whole, other.whole):
        raise ValueError(
            f"The runs differ in {cause}, which changes effects though the model is the same. Explain both with the "
            f"same background and masking. {_UNPAIRED}"
        )
    return pairing


def _require_same_groups(own: Selection, other: Selection) -> None:
    """A column that is no player of a run has no effect there, unless it is in a group."""
    own_groups, other_groups = (each.store.description().get("groups") for each in (own, other))
    if own_groups is not None and other_groups is not None and set(own_groups) != set(other_groups):
        raise ValueError(f"The runs have different groups, {own_groups} and {other_groups}. Give both the same.")


def _own_targets(own: Reviewed, other: Reviewed) -> dict[Hashable, Hashable]:
    known = list(own.by_target)
    try:
        return {target: target if target in known else targets.find(target, known) for target in other.by_target}
    except ValueError:
        raise _other_classes(f"{known} and {list(other.by_target)}") from None


def _other_classes(which: str) -> ValueError:
    return ValueError(
        f"The runs explain different classes: {which}. By default an input's class is its predicted one, so give both "
        "the same target=, or targets='all'."
    )


def _require_same_targets(own: Reviewed, other: Reviewed, pairing: Pairing) -> None:
    other_of = {pairing.own_target[target]: selection for target, selection in other.by_target.items()}
    for target, selection in own.by_target.items():
        other_numbers = other_of[target].numbers if target in other_of else np.zeros(0, int)
        n_different = (np.isin(pairing.own, selection.numbers) != np.isin(pairing.other, other_numbers)).sum()
        if n_different:
            raise _other_classes(f"{n_different:,} inputs are explained for {target!r} in only one of them")


def _require_same_inputs(own: Selection, other: Selection, pairing: Pairing) -> None:
    """Two tables may well share an index. The columns that both runs keep must agree, and so must a loss's labels."""
    is_loss = facts_of(own).truth is not None
    for start in range(0, len(pairing.own), _COMPARED_ROWS):
        part = slice(start, start + _COMPARED_ROWS)
        rising = np.sort(pairing.other[part])
        first = _kept_of_inputs(own.of(pairing.own[part]), is_loss)
        second = _kept_of_inputs(other.of(rising), is_loss)
        places = np.searchsorted(rising, pairing.other[part])
        for name in [name for name in first if name in second]:
            if not _are_equal(first[name], second[name].iloc[places]):
                raise ValueError(f"The runs are of other inputs: they differ in {name}. {_UNPAIRED}")


def _kept_of_inputs(selection: Selection, is_loss: bool) -> dict[str, pd.Series]:
    data = selection.data()
    kept = {} if data is None else {f"the column {name!r}": column for name, column in data.items()}
    if is_loss:
        kept["their labels"] = pd.concat(table["label"].to_pandas() for table in selection.tables("results", ["label"]))
    return kept


def _are_equal(first: pd.Series, second: pd.Series) -> bool:
    """Their types may differ, as where one model takes categories or single precision."""
    if first.dtype == second.dtype and first.array.equals(second.array):
        return True
    if first.dtype.kind in "biuf" and second.dtype.kind in "biuf":
        own, other = (each.to_numpy(float, na_value=np.nan) for each in (first, second))
        return np.allclose(own, other, rtol=np.finfo(np.float32).eps, atol=0, equal_nan=True)
    return np.array_equal(*(each.to_numpy(object, na_value=None) for each in (first, second)))


def with_changes(both: pd.DataFrame, own: Reviewed, other: Reviewed, pairing: Pairing) -> pd.DataFrame:
    """Two summaries side by side, with how each set's effect changes row by row. The runs hold only paired rows."""
    frames = []
    for other_target, other_selection in other.by_target.items():
        target = pairing.own_target[other_target]
        is_own = both.target.isna() if target is None else [each == target for each in both.target]
        frame = both[is_own].reset_index(drop=True)
        changes = _changes(own.by_target[target], other_selection, frame.players.tolist(), pairing)
        frames.append(frame.join(changes))
    whole = pd.concat(frames, ignore_index=True)
    leading = ["players", "distance", "effect_a", "effect_b", *_CHANGES[1:]]
    whole = whole[leading + [name for name in whole if name not in leading]]
    # A set that was measured on few rows, or on one side only, is ranked by what it is known to add over all rows.
    sizes = np.fmax(whole.distance * whole.n / whole.inputs_a, size_of_difference(whole))
    is_unmeasured = _not_looked_for(own.whole, whole.strength_a, whole.order)
    is_unmeasured |= _not_looked_for(other.whole, whole.strength_b, whole.order)
    return _ranked(whole, sizes.mask(is_unmeasured))


def _not_looked_for(run: Selection, strengths: pd.Series, orders: pd.Series) -> pd.Series:
    """The sets of a size that the run's method leaves out, as Shapley values do pairs. An explanation seeks all."""
    seeks_all = isinstance(run.outcome(int(run.finished[0])), Explanation)
    return strengths.isna().groupby(orders).transform("all") & (not seeks_all)


def _changes(own: Selection, other: Selection, sets: Sequence[Names], pairing: Pairing) -> pd.DataFrame:
    own_reader, other_reader = Reader(own, sets), Reader(other, sets)
    other_numbers = pairing.other[np.searchsorted(pairing.own, own.numbers)]
    signed, sizes = Moments(1, len(sets)), Moments(1, len(sets))
    for part in own_reader.slices(own.numbers):
        changes = other_reader.read(other_numbers[part]).minus(own_reader.read(own.numbers[part]))
        signed.add(changes)
        sizes.add(changes.map(abs))
    return pd.concat([sizes.frame()["mean"], signed.frame()], axis=1).set_axis(_CHANGES, axis=1)


def size_of_difference(both: pd.DataFrame) -> pd.Series:
    """A set that only one side lists may differ by as much as its strength there."""
    return both.difference.abs().fillna(both.strength_a).fillna(both.strength_b)
