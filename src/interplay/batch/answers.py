"""What many answers show as a whole, by the names of their prompts' parts.

Chats differ in their parts, so a name counts only in the answers whose chat has it.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import stdtrit

from interplay._utils.validation import unknown_name_error
from interplay.results.explanation import Explanation
from interplay.results.result import Result

# A row is one part of an answer's prompt, or two that are cited together. What was not measured is null.
SCHEMA = pa.schema(
    [
        ("input", pa.int64()),
        ("players", pa.list_(pa.string())),
        ("order", pa.int32()),
        ("effect", pa.float64()),
        ("source", pa.bool_()),
        ("against", pa.bool_()),
        ("kind", pa.string()),
        ("verdict", pa.string()),
    ]
)


def part_rows(result: Result) -> list[dict[str, object]]:
    """The rows of one answer, without `input`. The sentences of a split part count under its name."""
    if result.facts.answer is None:
        return []
    part_at = [passage.part for passage in result.facts.answer.passages]
    parts_of = [{part_at[place] for place in places} for places in result.places]
    totals = _totals(result, part_at, parts_of)
    rows = {(name,): {"effect": totals.get(name)} for name in part_at}
    pairs: dict[tuple[str, ...], dict[str, object]] = {}
    flags: dict[str, set[str]] = {}
    verdict = None
    if isinstance(result, Explanation):
        citation = result.citation
        verdict = citation.verdict
        for flag, groups in ("source", citation.sources), ("against", citation.against):
            flags[flag] = set()
            for group in groups:
                names = sorted({name for player in group.indices for name in parts_of[player]})
                flags[flag].update(names)
                figures = {"source": flag == "source", "against": flag == "against", "kind": group.kind}
                for pair in combinations(names, 2) if group.kind != "alone" else ():
                    pairs.setdefault(pair, {"effect": group.effect, **figures})  # The strongest comes first.
    singles = {
        players: row | {flag: _is_among(players[0], names, totals) for flag, names in flags.items()}
        for players, row in rows.items()
    }
    return [
        {"players": players, "order": len(players), "verdict": verdict, **row}
        for players, row in (singles | pairs).items()
    ]


def _totals(result: Result, part_at: list[str], parts_of: list[set[str]]) -> dict[str, float]:
    """The totals of the parts that were measured whole. A focus leaves some out, and a grouping may join some."""
    totals = dict.fromkeys(part_at, 0.0)
    unmeasured = set(range(len(part_at)))
    for places, parts, total in zip(result.places, parts_of, result.player_totals().tolist(), strict=True):
        if len(parts) == 1:
            totals[part_at[places[0]]] += total
            unmeasured.difference_update(places)
    for place in unmeasured:
        totals.pop(part_at[place], None)
    return totals


def _is_among(name: str, cited: set[str], totals: dict[str, float]) -> bool | None:
    return name in cited or (False if name in totals else None)


class Answers:
    """The rows of some answers, as a frame with the columns of `SCHEMA`."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self._rows = rows.assign(players=rows.players.map(tuple)).astype({"source": "boolean", "against": "boolean"})
        self._singles = self._rows[self._rows.order == 1]

    def verdicts(self) -> pd.Series:
        return self._rows.drop_duplicates("input").set_index("input").verdict

    def summary(self) -> pd.DataFrame:
        """One row for each name. Means are over the answers in which it was measured."""
        by_name = self._singles.assign(strength=self._singles.effect.abs()).groupby("players", sort=False)
        n_measured = by_name.effect.count()
        means = by_name[["strength", "effect"]].mean()
        # A name may occur in only a few answers, so the interval is Student's. One answer gives none.
        margins = by_name[["strength", "effect"]].sem().mul(stdtrit(n_measured - 1, 0.975), axis=0)
        summary = pd.DataFrame(
            {
                "order": 1,
                "present": by_name.size(),
                "source": by_name.source.sum(min_count=1),
                "against": by_name.against.sum(min_count=1),
                "effect": means.effect,
                "effect_low": means.effect - margins.effect,
                "effect_high": means.effect + margins.effect,
                "strength": means.strength,
                "low": (means.strength - margins.strength).clip(lower=0),
                "high": means.strength + margins.strength,
                "unlisted": by_name.size() - n_measured,
            }
        )
        return summary.reset_index().sort_values(["source", "against", "strength"], ascending=False, ignore_index=True)

    def pairs(self) -> pd.DataFrame:
        """One row for each pair of names that some answer cites as one."""
        rows = self._rows[self._rows.order == 2]
        flags = {kind: rows.source & (rows.kind == kind) for kind in ("either", "together")}
        counts = rows.assign(**flags).groupby("players")[["either", "together", "against"]].sum().astype(int)
        inputs_with = self._singles.groupby("players").input.agg(set).to_dict()
        present = [len(inputs_with[first,] & inputs_with[second,]) for first, second in counts.index]
        counts = counts.reset_index()
        counts.insert(1, "present", np.array(present, int))
        ranking = np.argsort(-(counts.either + counts.together + counts.against).to_numpy(), kind="stable")
        return counts.iloc[ranking].reset_index(drop=True)

    def effects(self, players: Sequence[str]) -> pd.DataFrame:
        """A name's total wherever it is present, or a pair's effect wherever it is cited, the largest first."""
        known = [name for (name,) in self._singles.players.unique()]
        for name in players:
            if name not in known:
                raise unknown_name_error("part", name, known)
        if len(players) > 2:
            raise ValueError("A run of answers has the effects of one part, or of two. Name fewer.")
        rows = self._rows[self._rows.players.isin([tuple(sorted(players))])]
        return rows.set_index("input")[["effect"]].sort_values("effect", key=abs, ascending=False, kind="stable")
