"""The options that say where a result is written, and how it is printed."""

import dataclasses
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Protocol, TypeAlias, cast, runtime_checkable

from typer import Option

import interplay as ip
from interplay.cli import input_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from interplay.results.by_target import Explanations
    from interplay.results.result import Record, Result

    AnyResult: TypeAlias = Record | Explanations[Result]

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_EXPORT_SUFFIXES = (".csv", ".parquet")
_PLOT_DPI = 150

_option = partial(Option, rich_help_panel="Result")


@runtime_checkable
class _HasTerms(Protocol):
    """A result with a report, and with terms to export."""

    def to_html(self, path: Path) -> str: ...

    def export(self, path: Path) -> None: ...


@dataclasses.dataclass(frozen=True)
class OutputOptions:
    """The options of every command."""

    out: Annotated[Path | None, _option(help="Save the result here as JSON; for many inputs, a folder.")] = None
    html: Annotated[Path | None, _option(help="Write a report here, as one HTML file.")] = None
    plot: Annotated[Path | None, _option(help="Save a picture here: .png, .svg or .pdf.")] = None
    export: Annotated[Path | None, _option(help="Write the terms, or a run's totals: .csv or .parquet.")] = None
    json: Annotated[bool, _option("--json", help="Print JSON instead of text.")] = False

    def output_paths(self) -> list[Path]:
        """Every path that the command writes."""
        return [path for path in (self.out, self.html, self.plot, self.export) if path is not None]

    def run_folder(self) -> Path | None:
        """The one of `output_paths` that is a folder, if any."""
        return None

    def check(self) -> None:
        """Refuse options that cannot work, before anything is loaded."""
        _check_suffix(self.plot, _PLOT_SUFFIXES)
        _check_suffix(self.export, _EXPORT_SUFFIXES)
        paths = self.output_paths()
        if len({path.resolve() for path in paths}) < len(paths):
            raise ValueError("Two options name the same file, and one would overwrite the other.")
        for path in paths:
            is_unwanted_folder = path.is_dir() and path != self.run_folder()
            if is_unwanted_folder or not path.parent.is_dir():
                raise ValueError(f"Cannot write {path}: it must be a file in a folder that exists.")
        self.protect_inputs()

    def protect_inputs(self) -> None:
        """Refuse an output that would overwrite a file read so far. Call it before the long work."""
        input_files.add_accessed_outputs()
        for path in self.output_paths():
            input_files.refuse_overwriting(path)

    def write_and_print(self, result: "AnyResult") -> None:
        """Write the files that were asked for. The result is printed even if that fails, so that no work is lost."""
        try:
            if self.out:
                input_files.refuse_overwriting(self.out)
                result.save(self.out)
            if self.html:
                input_files.refuse_overwriting(self.html)
                _part_with_terms(result).to_html(self.html)
            if self.export:
                input_files.refuse_overwriting(self.export)
                _part_with_terms(result).export(self.export)
            self._write_plot(result)
        finally:
            if self.json:
                sys.stdout.buffer.write(result.to_json().encode())
            else:
                _print(result)

    def write_and_print_run(self, run: "ip.Run") -> None:
        """The same for a run, whose results are in its folder already."""
        try:
            if self.html:
                input_files.refuse_overwriting(self.html)
                run.to_html(self.html)
            if self.export:
                input_files.refuse_overwriting(self.export)
                run.export(self.export)
            self._write_plot(run)
        finally:
            _print(run)

    def _write_plot(self, result: "AnyResult | ip.Run") -> None:
        if self.plot:
            figure = cast("Figure", result.plot().figure)
            input_files.refuse_overwriting(self.plot)
            figure.savefig(self.plot, dpi=_PLOT_DPI)


def _check_suffix(path: Path | None, suffixes: tuple[str, ...]) -> None:
    if path is not None and path.suffix.lower() not in suffixes:
        raise ValueError(f"{path} must end in {' or '.join(suffixes)}.")


def _part_with_terms(result: "AnyResult") -> _HasTerms:
    if isinstance(result, ip.Stability):
        return result.explanation
    if not isinstance(result, _HasTerms):
        raise ValueError(f"A {type(result).__name__.lower()} has no report and no terms. Use --plot.")
    return result


def _print(result: object) -> None:
    from rich.console import Console, RichCast

    console = Console()
    if console.is_terminal and isinstance(result, RichCast):
        console.print(result)
    else:
        print(result)
