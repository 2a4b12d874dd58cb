"""Results for other tools: tables of terms, shap and shapiq."""

import json
from collections import defaultdict
from importlib import import_module
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from interplay._utils.files import write_atomically
from interplay.core.subsets import Members, all_masks, and_effects, to_members
from interplay.results.estimates import Relevance
from interplay.results.explanation import Explanation
from interplay.views import formatting, rows

_LARGEST_TABLE = 20


def export(result: Any, path: str | PathLike[str]) -> None:
    frame, names, ending = result.terms, formatting.names(result), Path(path).suffix.lower()
    kinds = frame.get("kind", ["joint"] * len(frame))
    labels = [
        "other players" if kind == "others" else rows.Row(kind, members, 0).label(names)
        for kind, members in zip(kinds, frame.indices, strict=True)
    ]
    frame.insert(0, "term", labels)
    if ending == ".parquet":
        write_atomically(path, frame.to_parquet(index=False))
    elif ending == ".csv":
        # A spreadsheet would run a cell that starts like a formula. The lists start with a bracket, and are exact.
        frame["term"] = ["'" * (label.lstrip()[:1] in tuple("=+-@")) + label for label in labels]
        for column in "players", "indices":
            frame[column] = [json.dumps(value, ensure_ascii=False) for value in frame[column]]
        write_atomically(path, frame.to_csv(index=False).encode("utf-8-sig"))
    else:
        raise ValueError(f"{path} must end in .csv or .parquet.")


def to_shap(result: Any) -> Any:
    """shap's plots add values up to the prediction, so the base is whatever makes that so."""
    values, facts = result.player_totals(), result.facts
    data = np.array([name + " " for name in result.players] if facts.texts else facts.values, object)
    return import_module("shap").Explanation(
        values,
        base_values=result.prediction - values.sum(),
        data=data if len(data) else None,
        feature_names=formatting.names(result),
    )


def to_shapiq(result: Any) -> Any:
    if isinstance(result, Explanation):
        index, baseline, values = "Moebius", result.baseline, _as_and(result)
    else:
        preddiff, listed = isinstance(result, Relevance), result.listed
        index, baseline = ("Co-Moebius", result.prediction) if preddiff else (result.index, result.baseline)
        signs = (-1.0) ** (listed.orders + 1) if preddiff else 1.0  # shapiq's pairs are positive for synergy
        values = dict(zip(listed.indices, (signs * np.array(listed.effects)).tolist(), strict=True))
    values = {(): baseline} | {(player,): 0.0 for player in range(len(result.players))} | values
    return import_module("shapiq").InteractionValues(
        np.array(list(values.values())),
        index=index,
        max_order=max(map(len, values)),
        min_order=0,
        n_players=len(result.players),
        interaction_lookup={members: place for place, members in enumerate(values)},
        estimated=getattr(result.listed, "low", None) is not None or result.method == "Concise",
        estimation_budget=result.masks,
        baseline_value=baseline,
    )


def _as_and(explanation: Explanation) -> dict[Members, float]:
    """shapiq has no OR terms. One is the alternating sum of the AND terms of its subsets."""
    if (n := len(explanation.players)) <= _LARGEST_TABLE:
        effects = and_effects(explanation.predict(all_masks(n)) - explanation.baseline)
        codes = np.flatnonzero(np.abs(effects) > 1e-9 * np.abs(effects).max())
        return dict(zip(to_members(codes, n), effects[codes].tolist(), strict=True))
    values = defaultdict(float, zip(explanation.others.indices, explanation.others.effects, strict=True))
    for (kind, members), effect in explanation.listed.as_dict().items():
        for size in range(1, len(members) + 1) if kind == "or" else [len(members)]:
            for subset in combinations(members, size):
                values[subset] += effect * (-1) ** ((size + 1) * (kind == "or"))
    return dict(values)
