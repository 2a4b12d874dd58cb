"""`interplay table`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import interplay as ip
from interplay.cli.batch_options import Batch
from interplay.cli.options import Encoding, Output, Target, as_target, with_options

_MODEL = (
    "A joblib or skops file, XGBoost's .json or .ubj, LightGBM's .txt, or module:name. "
    "Loading a joblib file or a module runs its code: use only your own."
)
_FILE = "Reading files"


@with_options(Batch)
def table(
    request: Batch,
    model: Annotated[str, Argument(help=_MODEL)],
    data: Annotated[Path, Argument(help="CSV, TSV, Parquet or Excel. Columns are matched to the model's by name.")],
    row: Annotated[int, Option(help="The row to explain, counted from 0 below the header.")] = 0,
    background: Annotated[Path | None, Option(help="Rows that stand in for removed columns. Default: DATA.")] = None,
    target: Target = None,
    output: Output = None,
    imputer: Annotated[
        str | None, Option(help="marginal, mean, shift, conditional, gaussian, copula, trees or neighbours.")
    ] = None,
    group: Annotated[list[str] | None, Option(help="Columns that form one player, as NAME=COLUMN,COLUMN.")] = None,
    drop: Annotated[
        list[str] | None, Option(help="A column that the model does not take.", rich_help_panel=_FILE)
    ] = None,
    na: Annotated[
        list[str] | None, Option(help="A further spelling of a missing value.", rich_help_panel=_FILE)
    ] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark, where it is unclear.", rich_help_panel=_FILE)] = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Explain a model's prediction for a row of a table by its columns."""
    import pyarrow

    from interplay.cli.readers.cells import Format
    from interplay.cli.readers.models import load_model
    from interplay.cli.readers.schema import model_input

    loaded, form = load_model(model), Format(tuple(na or ()), decimal, encoding)
    rows, names = model_input(loaded, data, form, drop or [])
    others = rows if background is None else model_input(loaded, background, form, drop or [], like=names)[0]
    pyarrow.default_memory_pool().release_unused()  # the files' text
    options: dict[str, Any] = {"target": as_target(target), "output": output, "imputer": imputer, "names": names}
    options |= {"groups": _groups(group or []), "seed": request.seed}
    if request.rows is not None:
        chosen = request.chosen_rows(len(rows))
        request.explain_many(ip.tabular_many(loaded, rows[chosen], others, **options), chosen.start)
    elif 0 <= row < len(rows):
        request.explain(ip.tabular(loaded, rows[row : row + 1], others, **options))
    else:
        raise ValueError(f"There is no row {row}: {data} has rows 0 to {len(rows) - 1}.")


def _groups(options: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for option in options:
        name, _, columns = option.partition("=")
        groups.setdefault(name.strip(), []).extend(column.strip() for column in columns.split(",") if column.strip())
    return groups
