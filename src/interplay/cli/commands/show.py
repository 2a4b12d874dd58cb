"""`interplay show`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

import interplay as ip
from interplay.cli.options import with_options
from interplay.cli.output_options import OutputOptions


@with_options(OutputOptions)
def show(
    options: OutputOptions, result: Annotated[Path, Argument(help="A file or a folder written by --out.")]
) -> None:
    """Print a saved result, or the summary of a run. It needs no model."""
    if not result.is_dir():
        options.write_and_print(ip.load(result))
    elif options.out or options.json:
        raise ValueError("A folder is Parquet already. It can be printed, or given --html, --plot or --export.")
    else:
        options.write_and_print_run(ip.Run(result))
