"""A folder of Parquet files that holds a run.

Inputs are stored in fixed chunks, each as one file in every table. A file appears whole or not at all, and the one
in `results/` is written last, so its presence says that the chunk is done.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from interplay._utils.files import write_atomically
from interplay.core.subsets import Members
from interplay.results.explanation import Explanation
from interplay.results.files import encode

VERSION = 1
_DESCRIPTION, _LOCK = "run.json", ".lock"
_NAMES, _SET = (
    pa.list_(pa.string()),
    [("input", pa.int64()), ("players", pa.list_(pa.string())), ("order", pa.int32()), ("effect", pa.float64())],
)
_FIGURES = ["prediction", "baseline", "fidelity", "near_fidelity", "churn"]
SCHEMAS = {
    "terms": pa.schema(
        [*_SET, ("indices", pa.list_(pa.int32())), ("kind", pa.string()), ("low", pa.float64()), ("high", pa.float64())]
    ),
    "sets": pa.schema(_SET),
    "results": pa.schema(
        [
            *[("input", pa.int64()), ("error", pa.string()), ("target", pa.string())],
            *[(name, pa.float64()) for name in _FIGURES],
            *[
                ("masks", pa.int64()),
                ("calls", pa.int64()),
                ("players", _NAMES),
                ("values", _NAMES),
                ("result", pa.large_binary()),
            ],
        ]
    ),
}


def as_files(outcomes: Sequence[tuple[int, Any]]) -> dict[str, bytes]:
    """A chunk's Parquet files. An outcome is an input's number, with its result or the text of its error."""
    columns: dict[str, dict[str, list[Any]]] = {
        name: {field: [] for field in schema.names} for name, schema in SCHEMAS.items()
    }

    def add(table: str, count: int, **values: Sequence[Any] | None) -> None:
        for name, column in columns[table].items():
            column += values.get(name) or [None] * count

    for number, result in outcomes:
        if isinstance(result, str):
            add("results", 1, input=[number], error=[result])
            continue
        facts = {
            "target": result.facts.target,
            "values": result.facts.values,
            "result": encode(result),
            "input": number,
        }
        add("results", 1, **{name: [facts.get(name, getattr(result, name, None))] for name in columns["results"]})
        listed, others = result.listed, getattr(result, "others", None)
        for part, kinds in [(listed, getattr(listed, "kinds", None))] + (
            [(others, ["others"] * len(others))] if others else []
        ):
            bounds = {side: getattr(part, side, None) for side in ("low", "high")}
            add(
                "terms",
                len(part),
                **_described(number, result, part.indices),
                indices=part.indices,
                effect=part.effects,
                kind=kinds,
                **bounds,
            )
        joint = result.joint if isinstance(result, Explanation) else listed
        sets: list[tuple[Members, float]] = [
            ((player,), total) for player, total in enumerate(result.player_totals().tolist())
        ]
        sets += [entry for entry in zip(joint.indices, joint.effects, strict=True) if len(entry[0]) > 1]
        described = _described(number, result, [members for members, _ in sets])
        if result.facts.texts:  # words are the same players wherever they stand
            described["players"] = [sorted(word.casefold() for word in words) for words in described["players"]]
        add("sets", len(sets), **described, effect=[effect for _, effect in sets])
    files = {}
    for name, schema in SCHEMAS.items():
        pq.write_table(pa.table(columns[name], schema), sink := pa.BufferOutputStream(), compression="zstd")
        files[name] = sink.getvalue().to_pybytes()
    return files


def _described(number: int, result: Any, sets: Sequence[Members]) -> dict[str, Any]:
    players = [[result.players[player] for player in members] for members in sets]
    return {"input": [number] * len(sets), "players": players, "order": list(map(len, sets))}


class Store:
    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)

    def description(self) -> dict[str, Any]:
        try:
            found = json.loads((self.folder / _DESCRIPTION).read_bytes())
            version = found["version"] if found["format"] == "interplay run" else None
        except (OSError, ValueError, KeyError, TypeError):
            version = None
        if not isinstance(version, int):
            raise ValueError(f"{self.folder} does not hold a run of interplay. A new run needs a new or empty folder.")
        if version > VERSION:
            raise ValueError(f"{self.folder} has format version {version}, which is newer than this interplay reads.")
        return dict(found)

    @contextmanager
    def claimed(self, identity: dict[str, Any], probes: list[float | None], **notes: Any) -> Iterator[None]:
        """The sole right to write, in a folder that is new or was made for the same run.

        `probes` are some scores, or None where they failed. They stand for the model, and may differ by its rounding.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(path.name != _LOCK and path.suffix != ".partial" for path in self.folder.iterdir()):
            self.description()
        try:
            lock = FileLock(self.folder / _LOCK).acquire(blocking=False)
        except Timeout:
            raise ValueError(
                f"Another run is writing to {self.folder}. Wait for it, or choose another folder."
            ) from None
        with lock:
            if not (self.folder / _DESCRIPTION).exists():
                described = {"format": "interplay run", "version": VERSION, **identity, "probes": probes, **notes}
                write_atomically(self.folder / _DESCRIPTION, json.dumps(described, indent=1).encode())
            found = self.description()
            both = np.array([pair for pair in zip(probes, found["probes"], strict=False) if None not in pair]).reshape(
                -1, 2
            )
            same = np.allclose(both[:, 0], both[:, 1], 1e-4, 1e-5 * np.abs(both).max(initial=0))
            if differing := [key for key, value in identity.items() if found.get(key) != value] + ["model"] * (
                not same
            ):
                raise ValueError(
                    f"{self.folder} holds a run that differs in its {' and '.join(differing)}. Choose another folder."
                )
            for leftover in self.folder.glob(".*.partial"):
                leftover.unlink()
            yield

    def file(self, table: str, chunk: int) -> Path:
        return self.folder / table / f"part-{chunk:06}.parquet"

    def chunks(self) -> list[int]:
        return sorted(int(path.stem.removeprefix("part-")) for path in (self.folder / "results").glob("part-*.parquet"))

    def read(self, table: str, chunk: int, columns: list[str] | None = None) -> pa.Table:
        return pq.ParquetFile(self.file(table, chunk)).read(columns)

    def finished(self) -> set[int]:
        """The chunks without a failed input. The others are tried again."""
        errors = ((chunk, self.read("results", chunk, ["error"])["error"]) for chunk in self.chunks())
        return {chunk for chunk, column in errors if column.null_count == len(column)}

    def write(self, chunk: int, files: dict[str, bytes]) -> None:
        for table in SCHEMAS:
            self.file(table, chunk).parent.mkdir(exist_ok=True)
            write_atomically(self.file(table, chunk), files[table], scratch=self.folder)
