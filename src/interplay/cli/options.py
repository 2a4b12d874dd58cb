"""Options that several commands share, and the way to give a command a whole set of them."""

import functools
import inspect
import os.path
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from interplay.cli.output_options import OutputOptions

Target = Annotated[
    list[str] | None, Option(help="The class to explain; give two to contrast them. Default: the predicted one.")
]
Output = Annotated[
    str | None,
    Option(help="The scale: log-odds, probability, margin or prediction. Default: the one on which the model adds up."),
]
Encoding = Annotated[str, Option(help="The encoding of a text file.", rich_help_panel="Reading files")]
Masking = Annotated[str | None, Option(help="mask, padding, unknown or deletion. Default: the mask token, if any.")]
WordImputer = Annotated[
    str | None, Option(help="A masked language model that fills in removed words, or 'conditional'.")
]


def with_options(kind: type[OutputOptions]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the fields of `kind` as options. It gets them as one object, its first argument."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = list(inspect.signature(command).parameters.values())[1:]
        shared = inspect.signature(kind).parameters

        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            options = kind(**{name: arguments.pop(name) for name in shared})
            named = [value for value in arguments.values() if isinstance(value, Path | str)]
            options.check([Path(value) for value in named if os.path.isfile(value)])  # noqa: PTH113  (takes long texts)
            command(options, **arguments)

        parameters = [*own, *shared.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def as_target(names: list[str] | None) -> Any:
    return None if not names else names[0] if len(names) == 1 else tuple(names)
