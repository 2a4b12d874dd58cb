"""What becomes of a result: where it is written, and how it is printed."""

import dataclasses
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

_option = partial(Option, rich_help_panel="Result")


@dataclasses.dataclass(frozen=True)
class OutputOptions:
    out: Annotated[Path | None, _option(help="Save the result here as JSON; for many inputs, a folder.")] = None
    html: Annotated[Path | None, _option(help="Write a report here, as one HTML file.")] = None
    plot: Annotated[Path | None, _option(help="Save a picture here: .png, .svg or .pdf.")] = None
    export: Annotated[Path | None, _option(help="Write the terms here: .csv or .parquet.")] = None
    json: Annotated[bool, _option("--json", help="Print JSON instead of text.")] = False

    def check(self, inputs: list[Path]) -> None:
        """Refuse, before any long work, a path that cannot be written or that holds an input."""
        for path, endings in (self.plot, (".png", ".svg", ".pdf")), (self.export, (".csv", ".parquet")):
            if path and path.suffix.lower() not in endings:
                raise ValueError(f"{path} must end in {' or '.join(endings)}.")
        paths = [path for path in (self.out, self.html, self.plot, self.export, getattr(self, "cache", None)) if path]
        if len({path.resolve() for path in paths}) < len(paths):
            raise ValueError("Two options name the same file, and one would overwrite the other.")
        for path in paths:
            if (path.is_dir() and not (path == self.out and getattr(self, "rows", None))) or not path.parent.is_dir():
                raise ValueError(f"Cannot write {path}: it must be a file in a folder that exists.")
            if path.exists() and any(map(path.samefile, inputs)):
                raise ValueError(f"{path} is an input, and writing there would destroy it. Choose another name.")

    def deliver(self, result: Any) -> None:
        from rich.console import Console

        try:
            if self.out:
                result.save(self.out)
            explanation = getattr(result, "explanation", result)
            if (self.html or self.export) and not hasattr(explanation, "to_html"):
                raise ValueError(f"A {type(result).__name__.lower()} has no report and no terms. Use --plot.")
            if self.html:
                explanation.to_html(self.html)
            if self.export:
                explanation.export(self.export)
            if self.plot:
                result.plot().figure.savefig(self.plot, dpi=150)
        finally:  # long work is shown even if it could not be saved
            if self.json:
                sys.stdout.buffer.write(result.to_json().encode())
            elif (console := Console()).is_terminal and hasattr(result, "__rich__"):
                console.print(result)
            else:
                print(result)
