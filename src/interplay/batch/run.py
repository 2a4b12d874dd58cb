"""A stored run: each input's result, and what they show as a whole."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interplay._utils.validation import (
    unknown_name_error,
)
from interplay.batch.store import SCHEMAS, Store
from interplay.results.files import decode

_APART, _Z = "\x1f", 1.96  # joins names into one key


class Run:
    """The folder that `explain_many` wrote. It is read a chunk at a time, and needs no model."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self._store = Store(folder)
        self.description = self._store.description()

    def _parts(self, table: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
        yield SCHEMAS[table].empty_table().select(columns or SCHEMAS[table].names)
        yield from (self._store.read(table, chunk, columns) for chunk in self._store.chunks())

    def __len__(self) -> int:
        return sum(map(len, self._parts("results", ["input"])))

    def __getitem__(self, number: int) -> Any:
        """The result of the input with this number."""
        chunk, place = divmod(number - self.description["first"], self.description["chunk"])
        if (
            not 0 <= number - self.description["first"] < self.description["count"]
            or not self._store.file("results", chunk).exists()
        ):
            raise IndexError(f"{self._store.folder} does not hold input {number}.")
        row = self._store.read("results", chunk, ["error", "result"]).slice(place, 1).to_pylist()[0]
        if row["error"] is not None:
            raise ValueError(f"Input {number} failed: {row['error']}")
        return decode(row["result"], self._store.folder)

    def __iter__(self) -> Iterator[Any]:
        """The results of the inputs that did not fail."""
        for part in self._parts("results", ["result"]):
            yield from (decode(content, self._store.folder) for content in part["result"].drop_null().to_pylist())

    @property
    def inputs(self) -> pd.DataFrame:
        """One row an input: its error, class, prediction, fidelity, churn and cost."""
        columns = [name for name in SCHEMAS["results"].names if name not in ("players", "values", "result")]
        return pa.concat_tables(self._parts("results", columns)).to_pandas().set_index("input")

    @property
    def errors(self) -> pd.Series:
        return self.inputs.error.dropna()

    @property
    def suggested_groups(self) -> list[list[str]]:
        """Pairs of columns of which one is a function of the other."""
        return list(self.description["related"])

    def worst(self, count: int = 10) -> pd.DataFrame:
        """The inputs with the lowest fidelity."""
        return self.inputs.dropna(subset="fidelity").nsmallest(count, "fidelity")

    def _sets(self) -> Iterator[pa.Table]:
        for part in self._parts("sets"):
            yield part.append_column("key", pc.binary_join(part["players"], _APART)).drop_columns("players")

    def _chosen(self, inputs: Any) -> pd.Index:
        """`inputs` are numbers of inputs, or one truth value for each."""
        done = self.inputs.error.isna()
        if inputs is not None and (inputs := np.asarray(inputs)).dtype == bool:
            if len(inputs) != self.description["count"]:
                raise ValueError(
                    f"The run has {self.description['count']:,} inputs, but there are {len(inputs):,} truth values."
                )
            inputs = np.flatnonzero(inputs) + self.description["first"]
        return done.index[done & (inputs is None or done.index.isin(inputs))]

    def summary(self, inputs: Any = None) -> pd.DataFrame:
        """Sets of players by `strength`, their mean |effect|, with a 95 % interval and their mean `effect`.

        A single player's effect is its total. A larger set's merges AND and OR, and comes before any cut.
        """
        chosen, parts = self._chosen(inputs), list[pd.DataFrame]()
        for part in self._sets():
            frame = part.to_pandas()
            effects = frame[frame.input.isin(chosen)].groupby(["key", "order", "input"]).effect.sum()  # words repeat
            parts.append(
                pd.DataFrame({"effect": effects, "strength": effects.abs(), "square": effects**2})
                .groupby(["key", "order"])
                .sum()
            )
            parts = [pd.concat(parts).groupby(["key", "order"]).sum()] if len(parts) > 16 else parts
        means = (pd.concat(parts).groupby(["key", "order"]).sum() / max(len(chosen), 1)).reset_index()
        margin = _Z * np.sqrt((means.square - means.strength**2).clip(lower=0) / max(len(chosen) - 1, 1))
        players = pd.Series([tuple(key.split(_APART)) for key in means.key], dtype=object)
        found = means.assign(players=players, low=(means.strength - margin).clip(lower=0), high=means.strength + margin)
        return found[["players", "order", "strength", "low", "high", "effect"]].sort_values(
            "strength", ascending=False, ignore_index=True
        )

    def by_order(self) -> pd.Series:
        """The summed strength of all sets of each size."""
        return self.summary().groupby("order").strength.sum()

    def versus(self, other: Any) -> pd.DataFrame:
        """Strengths side by side: of this run and another, or of the inputs given and the rest. Largest gap first."""
        if isinstance(other, Run):
            sides = self.summary(), other.summary()
        else:
            sides = self.summary(other), self.summary(self._chosen(None).difference(self._chosen(other)))
        both = pd.merge(*sides, "outer", ["players", "order"], suffixes=("_a", "_b")).fillna(0)
        both["difference"] = both.strength_b - both.strength_a
        return both.sort_values("difference", key=abs, ascending=False, ignore_index=True)

    def effects(self, players: Sequence[str] | str) -> pd.DataFrame:
        """A set's effect on each input, largest first, beside its players' values."""
        return self.effects_of([[players] if isinstance(players, str) else players])[0]

    def effects_of(self, sets: Sequence[Sequence[str]]) -> list[pd.DataFrame]:
        names, values, known = sorted({name for players in sets for name in players}), {}, dict[str, None]()
        for part in self._parts("results", ["input", "players", "values"]):
            for number, players, spelled in zip(*part.drop_null().to_pydict().values(), strict=True):
                own = dict(zip(players, spelled, strict=False))
                values[number], known = [own.get(name) for name in names], known | dict.fromkeys(own)
        if known and (missing := [name for name in names if name not in known]):
            raise unknown_name_error("player", missing[0], known)
        table = pd.DataFrame(list(values.values()), pd.Index(list(values), name="input"), names).apply(_numbers_if_all)
        place = {name: place for place, name in enumerate(known)}
        keys = [
            _APART.join(sorted(players, key=place.__getitem__) if known else sorted(map(str.casefold, players)))
            for players in sets
        ]
        found = pa.concat_tables(
            part.filter(pc.is_in(part["key"], pa.array(keys, pa.string()))) for part in self._sets()
        ).to_pandas()
        frames = []
        for key, players in zip(keys, sets, strict=True):
            effect = found[found.key == key].groupby("input").effect.sum().reindex(table.index, fill_value=0.0)
            frame = pd.concat([effect, table[list(players) if known else []]], axis=1)
            frames.append(frame.iloc[np.argsort(-np.abs(effect.to_numpy()), kind="stable")])
        return frames

    def plot(self, kind: str = "summary", of: Any = None, *, ax: Any = None, most: int = 15) -> Any:
        """Draw the "summary", "orders", the "dependence" `of` a set on its values, or this run "versus" `of`."""
        from interplay.views.runs import plot

        return plot(self, kind, of, ax, most)

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """A report in one file that leads from each strong set to its inputs."""
        from interplay.views.runs import to_html

        return to_html(self, path)

    def __repr__(self) -> str:
        from interplay.views.runs import as_text

        return as_text(self)


def _numbers_if_all(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if (numbers.notna() | (column == "missing")).all() else column
