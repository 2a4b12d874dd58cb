"""The parts of `to_dict`: a record as plain values for another program, with players by name."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from interplay.core.facts import Facts
from interplay.core.subsets import Floats
from interplay.results.rows import Row

Reply = dict[str, Any]

_ENCODER = msgspec.json.Encoder(enc_hook=lambda value: np.asarray(value).tolist())


def strict(reply: Reply) -> Reply:
    """The reply as it is after a trip through JSON, where a number that is not finite is null."""
    return dict(msgspec.json.decode(_ENCODER.encode(reply)))


def subject(kind: str, players: Sequence[str], facts: Facts) -> Reply:
    """What every kind of record says: what was explained, and how it was masked."""
    values = facts.typed_values or facts.values or [None] * len(players)
    return {
        "kind": kind,
        "target": facts.target,
        "scale": facts.score,
        "truth": facts.truth,
        "masking": facts.masking,
        "route": facts.route,
        "players": [{"name": name, "value": value} for name, value in zip(players, values, strict=True)],
    }


def add_totals(players: list[Reply], totals: Floats, bounds: Floats) -> None:
    for player, total, (low, high) in zip(players, totals.tolist(), bounds.T.tolist(), strict=True):
        player |= {"total": total, "low": low, "high": high}


def term(row: Row, players: Sequence[str]) -> Reply:
    low, high = row.interval or (None, None)
    names = [players[player] for player in row.members]
    return {"players": names, "indices": row.members, "kind": row.kind, "effect": row.effect, "low": low, "high": high}
