"""Options that several commands share, and the way to give a command a whole set of them."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Option

from interplay.cli import input_files
from interplay.cli.output_options import OutputOptions

Command = Callable[..., None]

# The parameters that take either a name or a folder. Any other text that matches a folder does so by chance.
_NAME_OR_FOLDER = ("model", "imputer")

Target = Annotated[
    list[str] | None,
    Option(
        help="The class or output to explain; give two to contrast them. Default: the second of a table's two "
        "classes, and otherwise the predicted one, which 'predicted' always asks for."
    ),
]
Labels = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="The column of true labels. With it the loss is explained, so that a positive effect makes the "
        "prediction worse.",
    ),
]
Output = Annotated[
    str | None,
    Option(
        help="The scale: log-odds, probability, margin or prediction. Default: the one on which the model adds up, "
        "such as log-odds for two classes and the margin for more."
    ),
]
Returns = Annotated[
    str | None,
    Option(
        help="What the model's outputs are, if it does not say: logits, probabilities, votes, labels, margins or "
        "values. On a table, outputs that do not sum to 1 are values by default."
    ),
]
Classes = Annotated[list[str] | None, Option(help="The names of the model's outputs in order, as NAME,NAME.")]
Encoding = Annotated[str, Option(help="The encoding of a text file.", rich_help_panel="Reading files")]
Quoting = Annotated[
    bool, Option(help="Whether quotes enclose cells, or are part of the text.", rich_help_panel="Reading files")
]
KeepRows = Annotated[
    bool,
    Option(
        "--keep-rows",
        help="Rows that look like a total, a footnote or a repeated header are data.",
        rich_help_panel="Reading files",
    ),
]
Masking = Annotated[str | None, Option(help="mask, padding, unknown or deletion. Default: the mask token, if any.")]
WordImputer = Annotated[
    str | None, Option(help="A masked language model that fills in removed words, or 'conditional'.")
]
Device = Annotated[
    str, Option(help="Where a PyTorch model runs: cpu, cuda, cuda:1 or mps. With auto, a name loads on a GPU if any.")
]
Precision = Annotated[
    str, Option(help="float32 or bfloat16. With auto, the default method takes bfloat16 where it is fast and harmless.")
]


def with_options(options_class: type[OutputOptions], without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command the fields of a dataclass as options. It gets them, checked, as its first argument.

    The fields in `without` are not offered, and keep their defaults.
    """

    def decorate(command: Command) -> Command:
        own_parameters = list(inspect.signature(command).parameters.values())[1:]
        fields = inspect.signature(options_class).parameters
        shared_parameters = {name: parameter for name, parameter in fields.items() if name not in without}

        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            shared_arguments = {name: arguments.pop(name) for name in shared_parameters}
            options = options_class(**shared_arguments)
            with input_files.observing(options.output_paths()):
                _add_named_inputs(arguments)
                options.check()
                command(options, **arguments)

        # Typer reads a command's options from its signature.
        parameters = [*own_parameters, *shared_parameters.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _add_named_inputs(arguments: Mapping[str, object]) -> None:
    """Count the files and folders that a command's own arguments name as read."""
    for name, value in arguments.items():
        if not isinstance(value, Path | str):
            continue
        input_files.add_file(value)
        if isinstance(value, Path) or name in _NAME_OR_FOLDER:
            input_files.add_folder(value)


def parse_classes(names: list[str] | None) -> list[str] | None:
    """One value of --classes is a list. Repeating the option allows names with commas."""
    if names and len(names) == 1:
        return [name.strip() for name in names[0].split(",")]
    return names or None


def parse_target(names: list[str] | None) -> str | tuple[str, str] | None:
    """The values of --target as the library takes them: none, one class, or two to contrast."""
    if not names:
        return None
    if len(names) == 1:
        return names[0]
    return cast(tuple[str, str], tuple(names))  # The library refuses more than two.
