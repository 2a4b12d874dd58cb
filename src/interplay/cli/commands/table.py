"""`interplay table`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import interplay as ip
from interplay.cli.batch_options import BatchOptions
from interplay.cli.options import (
    Classes,
    Device,
    Encoding,
    KeepRows,
    Labels,
    Output,
    Precision,
    Quoting,
    Returns,
    Target,
    parse_classes,
    parse_target,
    with_options,
)

_MODEL_HELP = (
    "A joblib, pickle or skops file, XGBoost's .json or .ubj, LightGBM's .txt, CatBoost's .cbm, .onnx, .keras, "
    "or module:name. Loading a pickle, a joblib file or a module runs its code: use only your own."
)

_file_option = partial(Option, rich_help_panel="Reading files")


@with_options(BatchOptions)
def table(
    options: BatchOptions,
    model: Annotated[str, Argument(help=_MODEL_HELP)],
    data: Annotated[Path, Argument(help="CSV, TSV, Parquet or Excel. Columns are matched to the model's by name.")],
    row: Annotated[int, Option(help="The row to explain, counted from 0 below the header.")] = 0,
    background: Annotated[Path | None, Option(help="Rows that stand in for removed columns. Default: DATA.")] = None,
    target: Target = None,
    labels: Labels = None,
    output: Output = None,
    returns: Returns = None,
    classes: Classes = None,
    imputer: Annotated[
        str | None, Option(help="marginal, mean, shift, conditional, gaussian, copula, trees or neighbours.")
    ] = None,
    group: Annotated[list[str] | None, Option(help="Columns that form one player, as NAME=COLUMN,COLUMN.")] = None,
    drop: Annotated[list[str] | None, _file_option(help="A column that the model does not take.")] = None,
    na: Annotated[list[str] | None, _file_option(help="A further spelling of a missing value.")] = None,
    text: Annotated[list[str] | None, _file_option(help="A column to keep as it is spelled, as 007 or None.")] = None,
    parse: Annotated[
        list[str] | None, _file_option(help="A column to read as numbers, truth values and missing values.")
    ] = None,
    decimal: Annotated[str | None, _file_option(help="The decimal mark, where it is unclear.")] = None,
    device: Device = "auto",
    precision: Precision = "auto",
    encoding: Encoding = "utf-8-sig",
    quoting: Quoting = True,
    keep_rows: KeepRows = False,
) -> None:
    """Explain a model's prediction for a row of a table by its columns."""
    import pyarrow
    from pandas.api.types import is_string_dtype

    from interplay.cli.readers import parquet_parts
    from interplay.cli.readers.labels import read_labels
    from interplay.cli.readers.models import load_model
    from interplay.cli.readers.schema import read_model_input
    from interplay.cli.readers.tables import PARQUET_SUFFIXES, FileOptions

    options.check_target(target)
    if (text or parse) and all(path.suffix.lower() in PARQUET_SUFFIXES for path in (data, background or data)):
        raise ValueError("A Parquet file's columns have their types, so --text and --parse cannot apply.")
    loaded_model = load_model(model)
    options.protect_inputs()  # The model's files are known now, and reading a large table takes long.

    file_options = FileOptions(
        tuple(na or ()), decimal, encoding, quoting, keep_rows, tuple(text or ()), tuple(parse or ())
    )
    dropped = drop or []
    true_labels = None
    if labels is not None:
        known_classes = parse_classes(classes) or getattr(loaded_model, "classes_", None)
        true_labels = read_labels(data, labels, file_options, known_classes)
        dropped = list(dict.fromkeys([*dropped, labels]))
    read_data = partial(read_model_input, loaded_model, data, file_options, dropped)
    parquet_parts.require_room(background or data, is_data=background is None)
    n_rows = None if background is None or options.rows is None else parquet_parts.count_long_file(data)
    parts = None
    if n_rows is None:
        rows, names = read_data()
    else:  # Only the first rows are read now, to learn the columns.
        parts = parquet_parts.ParquetParts(data, options.row_range(n_rows), lambda part: read_data(part=part))
        rows, names = parts.model_input(0, parquet_parts.MAX_WHOLE_ROWS)
    background_rows = rows
    if background is not None:
        texts = [name for name in getattr(rows, "columns", ()) if is_string_dtype(rows[name].dropna())]
        background_rows, _ = read_model_input(loaded_model, background, file_options, drop or [], names, texts)
    pyarrow.default_memory_pool().release_unused()  # Arrow still holds the memory of the files' text.

    game_options: dict[str, Any] = {
        "target": parse_target(target),
        "output": output,
        "returns": returns,
        "classes": parse_classes(classes),
        "imputer": imputer,
        "names": names,
        "groups": _parse_groups(group or []),
        "device": device,
        "precision": precision,
        "seed": options.seed,
    }
    if options.rows is not None:
        selected = options.row_range(n_rows or len(rows))
        if true_labels is not None:
            game_options["labels"] = true_labels[selected]
        games = ip.tabular_many(
            loaded_model, rows[selected] if parts is None else parts, background_rows, **game_options
        )
        options.explain_many(games, first_row=selected.start)
    elif 0 <= row < len(rows):
        if true_labels is not None:
            game_options["label"] = true_labels[row]
        options.explain(ip.tabular(loaded_model, rows[row : row + 1], background_rows, **game_options))
    else:
        raise ValueError(f"There is no row {row}: {data} has rows 0 to {len(rows) - 1}.")


def _parse_groups(definitions: list[str]) -> dict[str, list[str]]:
    """Each group's columns, from values of --group. A name that repeats adds to its group."""
    groups: dict[str, list[str]] = {}
    for definition in definitions:
        name, _, listed = definition.partition("=")
        columns = [column.strip() for column in listed.split(",") if column.strip()]
        groups.setdefault(name.strip(), []).extend(columns)
    return groups
