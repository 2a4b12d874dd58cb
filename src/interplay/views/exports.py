"""Results for other tools: tables of terms, shap and shapiq."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from interplay._utils.files import write_atomically
from interplay._utils.types import FilePath
from interplay.core.subsets import Members
from interplay.results.by_target import Explanations, target_text
from interplay.results.result import Result
from interplay.results.rows import Row
from interplay.views import formatting

if TYPE_CHECKING:
    import pandas as pd
    import shap
    import shapiq

_FORMULA_STARTS = ("=", "+", "-", "@")
_SET_COLUMNS = ("players", "indices")


def export(result: Result, path: FilePath) -> None:
    """Write a result's terms, each with its label."""
    terms = result.terms
    terms.insert(0, "term", _term_labels(result, terms))
    write_table(terms, path, text_columns=["term"])


def export_targets(results: Explanations[Result], path: FilePath) -> None:
    """Write the terms of all targets. A column has one type, so contrasts and labels of mixed types become text."""
    terms = results.terms
    terms.insert(1, "term", [label for result in results.values() for label in _term_labels(result, result.terms)])
    text_columns = ["term"]
    if terms["target"].dtype.kind not in "biuf":
        terms["target"] = [formatting.printable(target_text(target)) for target in terms["target"]]
        text_columns.append("target")
    write_table(terms, path, text_columns)


def export_citations(results: Result | Explanations[Result], path: FilePath) -> None:
    """Write the citations of an answer."""
    write_table(results.citation_table, path, text_columns=["text"])


def _term_labels(result: Result, terms: "pd.DataFrame") -> list[str]:
    names = formatting.full_names(result)
    # Only AND-OR terms have a kind.
    kinds = terms["kind"].fillna("joint") if "kind" in terms else ["joint"] * len(terms)
    titles = {row.kind: row.title for row in result.extra_rows()}
    return [
        Row(kind, members, 0, title=titles.get(kind, "")).label(names)
        for kind, members in zip(kinds, terms.indices, strict=True)
    ]


def write_table(
    table: "pd.DataFrame", path: FilePath, text_columns: Sequence[str], list_columns: Sequence[str] = _SET_COLUMNS
) -> None:
    """Write Parquet or CSV, by the path's suffix. In a CSV, the headings and the `text_columns` stay text."""
    suffix = Path(path).suffix.lower()
    if suffix == ".parquet":
        write_atomically(path, table.to_parquet(index=False))
    elif suffix == ".csv":
        write_atomically(path, _to_csv(table, text_columns, list_columns))
    else:
        raise ValueError(f"{path} must end in .csv or .parquet.")


def _to_csv(table: "pd.DataFrame", text_columns: Sequence[str], list_columns: Sequence[str]) -> bytes:
    for column in text_columns:
        table[column] = [_spreadsheet_safe(formatting.prose(text)) for text in table[column].tolist()]
    # A JSON list starts with a bracket, so these cells are safe, and keep the names exactly.
    for column in list_columns:
        table[column] = [json.dumps(value, ensure_ascii=False) for value in table[column]]
    headings = [_spreadsheet_safe(formatting.printable(name)) for name in table.columns]
    return table.to_csv(index=False, header=headings).encode("utf-8-sig")


def _spreadsheet_safe(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text


def to_shap(result: Result) -> "shap.Explanation":
    """shap's plots add the values up to the prediction, so the base value is whatever makes that so."""
    import shap

    values = result.player_totals()
    half_widths = result.total_half_widths()
    has_intervals = bool((half_widths > 0).any())
    return shap.Explanation(
        values,
        base_values=result.prediction - values.sum(),
        data=_shap_data(result),
        feature_names=formatting.full_names(result),
        lower_bounds=values - half_widths if has_intervals else None,
        upper_bounds=values + half_widths if has_intervals else None,
    )


def targets_to_shap(results: Explanations[Result]) -> "shap.Explanation":
    """The layout that shap gives one input of a model with several outputs: players × targets."""
    import shap

    first = next(iter(results.values()))
    values = np.column_stack([result.player_totals() for result in results.values()])
    predictions = np.array([result.prediction for result in results.values()])
    data = _shap_data(first)
    return shap.Explanation(
        values,
        base_values=predictions - values.sum(axis=0),
        # shap finds the axis of the outputs from the shape of the data, so it always gets some.
        data=np.full(len(values), "", object) if data is None else data,
        feature_names=formatting.full_names(first),
        output_names=list(results.target_names),
    )


def _shap_data(result: Result) -> np.ndarray | None:
    """The words of a text, each with the space that shap's text plot expects, or the players' typed values."""
    if result.facts.texts:
        return np.array([word + " " for word in result.players], object)
    facts = result.facts
    if not facts.typed_values:
        return np.array(facts.values, object) if facts.values else None
    values = [_shap_value(text, value) for text, value in zip(facts.values, facts.typed_values, strict=True)]
    return np.array(values, object if any(isinstance(value, str) for value in values) else float)


def _shap_value(text: str, value: object) -> str | float:
    """A number as it is, NaN for a missing value, and the text that results show for anything else."""
    if value is None:
        return np.nan if text == "missing" else text
    return value if isinstance(value, int | float) and not isinstance(value, bool) else text


def to_shapiq(result: Result) -> "shapiq.InteractionValues":
    import shapiq

    index_name, baseline, effects = result.interaction_values()
    n_players = len(result.players)
    # shapiq's plots expect the empty set and every single player.
    values: dict[Members, float] = {(): baseline}
    values.update({(player,): 0.0 for player in range(n_players)})
    values.update(effects)
    return shapiq.InteractionValues(
        np.array(list(values.values())),
        index=index_name,
        max_order=max(map(len, values)),
        min_order=0,
        n_players=n_players,
        interaction_lookup={members: position for position, members in enumerate(values)},
        estimated=not result.is_exact,
        estimation_budget=result.masks,
        baseline_value=baseline,
    )
