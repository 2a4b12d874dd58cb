"""`interplay show`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

import interplay as ip
from interplay.cli.common import Delivery, with_options


@with_options(Delivery)
def show(delivery: Delivery, result: Annotated[Path, Argument(help="A file written by --out or by save().")]) -> None:
    """Print a saved result. It needs no model."""
    delivery.deliver(ip.load(result))
