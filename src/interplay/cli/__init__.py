"""The command line. Commands import the library only when they run, so that --help is instant."""

import atexit
import gc
import io
import os
import sys

import typer

from interplay.cli.commands import answer, completion, demo, image, show, table, text

# Collecting garbage among the objects of large libraries, as they load and at exit, takes a third of a short run.
_GC_THRESHOLD = 200_000
# The messages of these errors are clear without the name of their type.
_EXPECTED_ERRORS = (ValueError, TypeError, OSError, ImportError)

app = typer.Typer(
    help="Say which parts of an input act together in a model's prediction.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo.demo, table.table, text.text, completion.completion, answer.answer, image.image, show.show):
    app.command()(command)


def main() -> None:
    """Run the command line. An error ends it with a message, or with a traceback if INTERPLAY_DEBUG is set."""
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a character must not lose the result.
        sys.stdout.reconfigure(errors="replace")
    try:
        app()
    except Exception as error:
        if os.environ.get("INTERPLAY_DEBUG"):
            raise
        sys.exit(_error_message(error))


def _error_message(error: Exception) -> str:
    from interplay.views.formatting import printable

    message = "\n".join(printable(line) for line in str(error).splitlines())
    if isinstance(error, _EXPECTED_ERRORS):
        return f"Error: {message}"
    return f"Error: {type(error).__name__}: {message}"
