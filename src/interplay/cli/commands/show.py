"""`interplay show`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

import interplay as ip
from interplay.cli.options import with_options
from interplay.cli.output_options import OutputOptions


@with_options(OutputOptions)
def show(
    delivery: OutputOptions, result: Annotated[Path, Argument(help="A file or a folder written by --out.")]
) -> None:
    """Print a saved result, or the summary of a run. It needs no model."""
    if result.is_dir() and (delivery.out or delivery.json or delivery.export):
        raise ValueError("A folder is Parquet already. It can be printed, or given --html or --plot.")
    delivery.deliver(ip.Run(result) if result.is_dir() else ip.load(result))
