"""The command line. Commands import the library only when they run, so that --help is instant."""

import atexit
import gc
import io
import os
import sys

import typer

from interplay.cli.commands import completion, demo, image, show, table, text

app = typer.Typer(
    help="Say which parts of an input act together in a model's prediction.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo.demo, table.table, text.text, completion.completion, image.image, show.show):
    app.command()(command)


def main() -> None:
    # Collecting garbage among the objects of large libraries, as they load and at exit, takes a third of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a character must not lose the result
        sys.stdout.reconfigure(errors="replace")
    try:
        app()
    except Exception as error:
        if os.environ.get("INTERPLAY_DEBUG"):
            raise
        from interplay.views.formatting import printable

        named = "" if isinstance(error, ValueError | TypeError | OSError | ImportError) else f"{type(error).__name__}: "
        sys.exit("Error: " + named + "\n".join(map(printable, str(error).splitlines())))
