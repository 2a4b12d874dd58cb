"""Whole chunks of rows straight to matrices, where the model's structure gives their Shapley values."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb
from typing import cast

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from interplay.adapters.tabular import unseen
from interplay.adapters.tabular.prepared import PreparedModel
from interplay.api.arguments import with_provenance
from interplay.batch.identity import RunSettings
from interplay.batch.inputs import ROWS_PER_CHUNK, Games
from interplay.batch.matrices import Layout, Matrices
from interplay.batch.tables import SCHEMAS
from interplay.core.exact_values import ExactValues
from interplay.core.game import Game
from interplay.core.protocols import SupportsShapley
from interplay.core.readout import OUTCOME_FIGURES, Readout, as_probabilities
from interplay.core.subsets import Floats, Integers
from interplay.methods.context import RunContext
from interplay.methods.shapley.method import Shapley
from interplay.results.estimates import Attribution, Estimates

# A chunk holds at most this many rows, and about this many numbers.
MAX_CHUNK_ROWS = 1 << 15
_MAX_CHUNK_NUMBERS = 1 << 22


@dataclass(frozen=True, eq=False)
class RowBlock(Sequence[tuple[int, Floats]]):
    """Encoded rows with consecutive numbers. As a sequence, it has each row with its number."""

    first: int
    rows: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[int, Floats]:  # type: ignore[override]
        return self.first + index, self.rows[index]

    def __iter__(self) -> Iterator[tuple[int, Floats]]:
        return enumerate(self.rows, self.first)


def chunk_size(games: Games, game: Game, settings: RunSettings) -> int | None:
    """How many rows an exact chunk has, or None if this run cannot have any. `game` is one of the `games`."""
    method = settings.method
    n_players = len(game.players)
    if not games.are_plain_rows or settings.focus is not None or not isinstance(method, Shapley):
        return None
    if not method.builds_on_known_values(n_players) or not all(map(_knows_its_values, _targets_of(game, settings))):
        return None
    n_values = n_players + (comb(n_players, 2) if method.order == 2 else 0)
    n_numbers = len(games.inputs[0]) + n_values * len(settings.targets or [None])
    return int(np.clip(_MAX_CHUNK_NUMBERS // n_numbers, ROWS_PER_CHUNK, MAX_CHUNK_ROWS))


def _targets_of(game: Game, settings: RunSettings) -> list[Game]:
    return [game] if settings.targets is None else list(game.for_targets(settings.targets).values())


def _knows_its_values(game: Game) -> bool:
    return isinstance(game, SupportsShapley) and game.shapley_values() is not None


def explain_block(prepared: PreparedModel, settings: RunSettings, block: RowBlock) -> list[Matrices] | None:
    """The matrices of each slot, or None if the rows need a game each after all."""
    rows = block.rows
    readouts, readout_of_row = _readouts(prepared, rows, settings)
    if settings.targets is not None:
        if len({each.with_target(settings.targets[0]) for each in readouts}) > 1:
            return None
        # Only a model with a decision rule of its own has readouts that differ in more than their target.
        is_shared = not readouts[0].has_own_rule
        groups = [
            (np.flatnonzero(is_shared | (readout_of_row == index)), list(map(readout.with_target, settings.targets)))
            for index, readout in enumerate(readouts[:1] if is_shared else readouts)
        ]
    elif len({readout.name for readout in readouts}) < len(readouts):
        return None
    else:
        groups = [(np.flatnonzero(readout_of_row == index), [readout]) for index, readout in enumerate(readouts)]

    with_pairs = cast(Shapley, settings.method).order == 2
    computed = []
    for members, own_readouts in groups:
        values = prepared.exact_values(rows if len(groups) == 1 else rows[members], own_readouts, with_pairs)
        games = _targets_of(prepared.game(rows[members[0]]), settings)
        if values is None or not all(map(_knows_its_values, games)):
            return None
        computed.append(_Group(members, own_readouts, [_template(game, settings) for game in games], values))
    noise = prepared.setup.noise
    can_perturb = noise.stds(rows, prepared.setup.background).any(axis=1)
    shared = {"noise": pa.array([None, str(noise)]).take(can_perturb.astype(np.int8))}
    shared["notes"] = _notes(prepared, rows)
    decisions = prepared.decisions(rows) if computed[0].readouts[0].has_classes else None
    if decisions is not None:
        names = [json.dumps(readouts[0].name_of(column)) for column in range(len(readouts[0].labels))]
        shared["predicted"] = pa.array(names).take(decisions)
    return [_slot(prepared, block, computed, slot, decisions, shared) for slot in range(len(computed[0].readouts))]


def _notes(prepared: PreparedModel, rows: Floats) -> pa.Array:
    background = prepared.setup.background
    noted = np.flatnonzero(unseen.have_any(background, rows))
    places = np.zeros(len(rows), np.int64)
    places[noted] = 1 + np.arange(len(noted))
    notes = [(), *(unseen.notes(background, row) for row in rows[noted])]
    return pa.array(notes, pa.list_(pa.string())).take(places)


@dataclass(frozen=True)
class _Group:
    """The rows that have the same readouts, one for each slot."""

    members: Integers
    readouts: list[Readout]
    templates: list[Attribution]
    values: ExactValues


def _readouts(prepared: PreparedModel, rows: Floats, settings: RunSettings) -> tuple[list[Readout], Integers]:
    """The distinct readouts, and each row's index among them."""
    common = prepared.common_readout(any_target=settings.targets is not None)
    if common is not None:
        return [common], np.zeros(len(rows), np.int64)
    predictions = prepared.predictions(rows)
    return predictions.readouts, predictions.readout_of_row


def _template(game: Game, settings: RunSettings) -> Attribution:
    outcome = game.facts.outcome
    if outcome is not None:
        outcome = replace(outcome, **dict.fromkeys(OUTCOME_FIGURES))
    template = Attribution(
        players=game.players,
        facts=replace(game.facts, values=(), typed_values=(), noise=None, probability=None, outcome=outcome, notes=()),
        prediction=0.0,
        baseline=0.0,
        index=cast(Shapley, settings.method).index,
        listed=Estimates((), ()),
    )
    return with_provenance(template, settings.method, settings.seed, RunContext(settings.seed))


def _slot(
    prepared: PreparedModel,
    block: RowBlock,
    groups: list[_Group],
    slot: int,
    decisions: Integers | None,
    shared: dict[str, pa.Array],
) -> Matrices:
    def in_order(arrays: list[np.ndarray]) -> np.ndarray:
        """The groups' arrays as one, in the order of the rows."""
        if len(groups) == 1:
            return np.ascontiguousarray(arrays[0])
        whole = np.empty((len(block), *arrays[0].shape[1:]), arrays[0].dtype)
        for group, array in zip(groups, arrays, strict=True):
            whole[group.members] = array
        return whole

    totals = in_order([group.values.totals[:, slot] for group in groups])
    pair_players = groups[0].values.pair_players
    pairs = None if pair_players is None else in_order([cast(Floats, group.values.pairs)[:, slot] for group in groups])
    group_of_row = in_order([np.full(len(group.members), index) for index, group in enumerate(groups)])
    baselines = np.array([group.values.baselines[slot] for group in groups])[group_of_row]
    probabilities = in_order([_probabilities(group.readouts[slot], group.values.outputs) for group in groups])
    zeros = np.zeros(len(block), np.int64)
    columns = shared | {
        "input": np.arange(len(block)) + block.first,
        "target": pa.array([group.templates[slot].facts.target for group in groups], pa.string()).take(group_of_row),
        "prediction": baselines + totals.sum(axis=1),
        "baseline": baselines,
        "probability": pa.array(probabilities, from_pandas=True),
        "masks": zeros,
        "calls": zeros,
        "context": zeros,
    }
    schema = SCHEMAS["results"]
    arrays = [columns[field.name] if field.name in columns else pa.nulls(len(block), field.type) for field in schema]
    background = prepared.setup.background
    readout = groups[0].readouts[slot]
    outcomes = None
    if readout.has_classes:
        outcomes = in_order([_outcomes(group, slot, decisions) for group in groups])
    layout = Layout(
        templates=tuple(group.templates[slot] for group in groups),
        pairs=None if pair_players is None else tuple(map(tuple, pair_players.tolist())),
        player_columns=tuple(map(tuple, background.player_columns)),
        numeric=tuple(background.columns.numeric.tolist()),
        classes=() if outcomes is None else tuple(map(readout.name_of, range(len(readout.labels)))),
    )
    return Matrices(layout, pa.table(arrays, schema=schema), totals, pairs, outcomes)


def _outcomes(group: _Group, slot: int, decisions: Integers | None) -> Floats:
    decided = None if decisions is None else decisions[group.members]
    return group.readouts[slot].outcome_figures(group.values.outputs, decided)


def _probabilities(readout: Readout, outputs: Floats) -> Floats:
    """What `Facts.probability` is for each of some rows, or NaN."""
    if not readout.hides_probability:
        return np.full(len(outputs), np.nan)
    return as_probabilities(outputs, readout.returns)[:, readout.require_column()]
