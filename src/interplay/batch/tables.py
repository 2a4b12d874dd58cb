"""Results as rows of the tables that a run folder holds."""

import json
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from interplay.batch import answers
from interplay.core.subsets import Members
from interplay.results.estimates import Attribution, Relevance
from interplay.results.explanation import Explanation
from interplay.results.files import decode
from interplay.results.result import Result
from interplay.results.rows import Row
from interplay.results.terms import Effects

Tables: TypeAlias = dict[str, pa.Table]

SEPARATOR = "\x1f"  # Joins the names of a set into one key.
_NAMES = pa.list_(pa.string())
_SET_COLUMNS = [("input", pa.int64()), ("players", _NAMES), ("order", pa.int32()), ("effect", pa.float64())]
_FIGURES = ["prediction", "baseline", "fidelity", "near_fidelity", "churn"]
# What is known of the sets that an input has no row for. No set of up to `MAX_JOINT_ORDER` players is larger than the
# cutoff, which is null if there is no such bound. A set with a dummy is 0. Players kept as context are not measured.
_COVERAGE = [("context", pa.int64()), ("cutoff", pa.float64()), ("dummies", _NAMES)]
# The facts that differ between the rows of an exact chunk, apart from their target and their values.
_ROW_FACTS = [("probability", pa.float64()), ("noise", pa.string()), ("notes", _NAMES)]
_ROW_FACT_NAMES = [name for name, _ in _ROW_FACTS]
# As JSON: for a loss, the true label and the model's prediction. Otherwise only the name of a predicted class.
_TRUTH = [("label", pa.string()), ("predicted", pa.string())]
COLUMNS_OF_FORMAT_3 = [name for name, _ in (*_ROW_FACTS, *_TRUTH)]
# Only answers have rows in this table, and it has no file without rows.
OPTIONAL_TABLE = "parts"
# In the order in which they are written.
SCHEMAS = {
    "terms": pa.schema(
        [
            *_SET_COLUMNS,
            ("indices", pa.list_(pa.int32())),
            ("kind", pa.string()),
            ("low", pa.float64()),
            ("high", pa.float64()),
        ]
    ),
    "sets": pa.schema(_SET_COLUMNS),
    "parts": answers.SCHEMA,
    "results": pa.schema(
        [
            ("input", pa.int64()),
            ("error", pa.string()),
            ("target", pa.string()),
            *[(name, pa.float64()) for name in _FIGURES],
            ("masks", pa.int64()),
            ("calls", pa.int64()),
            ("players", _NAMES),
            ("values", _NAMES),
            ("result", pa.large_binary()),
            *_COVERAGE,
            *_ROW_FACTS,
            *_TRUTH,
        ]
    ),
}


class Outcome(NamedTuple):
    number: int  # of the input
    result: Result | str  # or the text of its error


class _TableBuilder:
    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        self._columns: dict[str, list[object]] = {name: [] for name in schema.names}

    def extend(self, number: int, n_rows: int, **values: Sequence[object] | None) -> None:
        """Add rows for one input. A column that is not given is null."""
        values["input"] = [number] * n_rows
        for name, column in self._columns.items():
            column += values.get(name) or [None] * n_rows

    def build(self) -> pa.Table:
        return pa.table(self._columns, self._schema)


def as_tables(outcomes: Iterable[Outcome], with_json: bool = True) -> Tables:
    builders = {name: _TableBuilder(schema) for name, schema in SCHEMAS.items()}
    for number, result in outcomes:
        if isinstance(result, str):
            builders["results"].extend(number, 1, error=[result])
            continue
        assert isinstance(result, Explanation | Attribution | Relevance)
        _add_result(builders["results"], number, result, with_json)
        _add_terms(builders["terms"], number, result)
        _add_sets(builders["sets"], number, result)
        for row in answers.part_rows(result):
            builders["parts"].extend(number, 1, **{name: [value] for name, value in row.items()})
    return {name: builder.build() for name, builder in builders.items()}


def _add_result(table: _TableBuilder, number: int, result: Result, with_json: bool) -> None:
    figures = {name: [getattr(result, name, None)] for name in (*_FIGURES, "masks", "calls", "players")}
    figures |= {name: [value] for name, value in _coverage(result).items()}
    figures |= {name: [getattr(result.facts, name)] for name in ("target", "values", *_ROW_FACT_NAMES)}
    if (truth := result.facts.truth) is not None:
        figures |= {name: [json.dumps(getattr(truth, name))] for name, _ in _TRUTH}
    elif result.facts.outcome is not None and result.facts.outcome.predicted is not None:
        figures["predicted"] = [json.dumps(result.facts.outcome.predicted)]
    table.extend(number, 1, result=[result.to_json().encode() if with_json else None], **figures)


def _coverage(result: object) -> dict[str, object]:
    if not isinstance(result, Result):  # The input failed.
        return {}
    # The words of a sentence that a zoom left whole are not measured either.
    n_unsplit = sum(len(places) for places in result.places if len(places) > 1) if result.facts.zoom else 0
    coverage: dict[str, object] = {"context": result.facts.context + n_unsplit, "dummies": []}
    if isinstance(result, Explanation):
        coverage |= {"cutoff": result.joint_cutoff, "dummies": list(compress(result.players, result.is_dummy))}
    return coverage


def in_todays_schema(results: pa.Table, source: object) -> pa.Table:
    """A table of results of an earlier format, with the columns that it lacks. `source` names it in errors."""
    rows = []
    for content in results["result"].to_pylist():
        result = content and decode(content, source)
        facts = {name: getattr(result.facts, name) for name in _ROW_FACT_NAMES} if isinstance(result, Result) else {}
        rows.append(_coverage(result) | facts)
    for name, column_type in (*_COVERAGE, *_ROW_FACTS, *_TRUTH):
        if name not in results.column_names:
            results = results.append_column(name, pa.array([row.get(name) for row in rows], column_type))
    return results


def _add_terms(table: _TableBuilder, number: int, result: Explanation | Attribution | Relevance) -> None:
    def add(effects: Effects, **columns: Sequence[object] | None) -> None:
        sets = effects.indices
        names = _names(result, sets)
        orders = list(map(len, sets))
        table.extend(number, len(sets), players=names, order=orders, indices=sets, effect=effects.effects, **columns)

    if isinstance(result, Explanation):
        add(result.listed, kind=result.listed.kinds, low=result.listed.low, high=result.listed.high)
        if result.curve is not None:
            _add_curve(table, number, result, result.curve.row())
        add(result.others, kind=["others"] * len(result.others))
    else:
        add(result.listed, low=result.listed.low, high=result.listed.high)


def _add_curve(table: _TableBuilder, number: int, result: Result, row: Row) -> None:
    """The curve is no interaction, so its order is 1, as in `Explanation.terms`."""
    low, high = row.interval
    names = _names(result, [row.members])
    table.extend(
        number,
        1,
        players=names,
        order=[1],
        indices=[row.members],
        effect=[row.effect],
        kind=[row.kind],
        low=[low],
        high=[high],
    )


def _add_sets(table: _TableBuilder, number: int, result: Explanation | Attribution | Relevance) -> None:
    """Each player's total, and the joint effects of larger sets."""
    sets: list[Members] = [(player,) for player in range(len(result.players))]
    effects = result.player_totals().tolist()
    joint = result.joint if isinstance(result, Explanation) else result.listed
    for members, effect in zip(joint.indices, joint.effects, strict=True):
        if len(members) > 1:
            sets.append(members)
            effects.append(effect)
    names = _names(result, sets)
    if result.facts.texts:  # Words are the same players wherever they stand.
        names = [sorted(word.casefold() for word in words) for words in names]
    table.extend(number, len(sets), players=names, order=list(map(len, sets)), effect=effects)


def _names(result: Result, sets: Sequence[Members]) -> list[list[str]]:
    return [[result.players[player] for player in members] for members in sets]
