"""The options that every explaining command has, and what becomes of a result."""

import contextlib
import dataclasses
import functools
import inspect
import os.path
import re
import sys
import warnings
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import interplay as ip


class MethodName(StrEnum):
    Concise = "concise"
    OnManifold = "on-manifold"
    Sparsest = "sparsest"
    Harsanyi = "harsanyi"
    PredDiff = "preddiff"
    Shapley = "shapley"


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
_METHOD, _RESULT, _MANY = "Method", "Result", "Many inputs"


@dataclasses.dataclass(frozen=True)
class Delivery:
    out: Annotated[
        Path | None, Option(help="Save the result here as JSON; for many inputs, a folder.", rich_help_panel=_RESULT)
    ] = None
    html: Annotated[Path | None, Option(help="Write a report here, as one HTML file.", rich_help_panel=_RESULT)] = None
    plot: Annotated[Path | None, Option(help="Save a picture here: .png, .svg or .pdf.", rich_help_panel=_RESULT)] = (
        None
    )
    export: Annotated[Path | None, Option(help="Write the terms here: .csv or .parquet.", rich_help_panel=_RESULT)] = (
        None
    )
    json: Annotated[bool, Option("--json", help="Print JSON instead of text.", rich_help_panel=_RESULT)] = False

    def check(self, inputs: list[Path]) -> None:
        """Refuse, before any long work, a path that cannot be written or that holds an input."""
        for path, endings in (self.plot, (".png", ".svg", ".pdf")), (self.export, (".csv", ".parquet")):
            if path and path.suffix.lower() not in endings:
                raise ValueError(f"{path} must end in {' or '.join(endings)}.")
        paths = [path for path in (self.out, self.html, self.plot, self.export, getattr(self, "cache", None)) if path]
        if len({path.resolve() for path in paths}) < len(paths):
            raise ValueError("Two options name the same file, and one would overwrite the other.")
        for path in paths:
            if (path.is_dir() and not (path == self.out and isinstance(self, Batch))) or not path.parent.is_dir():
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


@dataclasses.dataclass(frozen=True)
class Request(Delivery):
    method: Annotated[MethodName, Option(help="How to explain.", rich_help_panel=_METHOD)] = MethodName.Concise
    terms: Annotated[int | None, Option(help="concise: the most terms. Default: 10.", rich_help_panel=_METHOD)] = None
    budget: Annotated[
        int | None, Option(help="concise, shapley: the most masks to score.", rich_help_panel=_METHOD)
    ] = None
    index: Annotated[
        str | None, Option(help="shapley: SV, BV, SII, k-SII, STII, FSII or FBII.", rich_help_panel=_METHOD)
    ] = None
    order: Annotated[int | None, Option(help="shapley: the largest sets.", rich_help_panel=_METHOD)] = None
    top: Annotated[
        int | None,
        Option(help="preddiff: add the pairs among this many most relevant players.", rich_help_panel=_METHOD),
    ] = None
    reference: Annotated[str | None, Option(help="preddiff: add this player's pairs.", rich_help_panel=_METHOD)] = None
    draws: Annotated[int | None, Option(help="preddiff: draws for each set.", rich_help_panel=_METHOD)] = None
    focus: Annotated[
        int | None, Option(help="Explain this many most relevant players only.", rich_help_panel=_METHOD)
    ] = None
    cache: Annotated[Path | None, Option(help="Keep scores in this file, and reuse them.", rich_help_panel=_METHOD)] = (
        None
    )
    estimate: Annotated[bool, Option("--estimate", help="Only say what it would cost.", rich_help_panel=_METHOD)] = (
        False
    )
    stability: Annotated[
        bool, Option("--stability", help="Add the stability figures of both protocols.", rich_help_panel=_METHOD)
    ] = False
    reruns: Annotated[int, Option(help="Reruns that measure churn; 0 skips them.", rich_help_panel=_METHOD)] = 1
    seed: Annotated[int, Option(help="The seed of all random choices.", rich_help_panel=_METHOD)] = 0

    def chosen_method(self) -> Any:
        kind = getattr(ip, self.method.name)
        given = {
            name: value
            for name in ("terms", "budget", "index", "order", "top", "reference", "draws")
            if (value := getattr(self, name)) is not None
        }
        if unused := given.keys() - {field.name for field in dataclasses.fields(kind)}:
            raise ValueError(f"--{min(unused)} does not apply to --method {self.method}.")
        return kind(**given)

    def explain(self, game: Any) -> None:
        game, method = game if self.cache is None else game.cached(self.cache), self.chosen_method()
        if self.estimate:
            cost = ip.estimate(game, method, reruns=self.reruns, focus=self.focus)
            print(
                f"At most {cost.masks:,} masks and {cost.calls:,} model rows: about {cost.seconds:,.1f} s in the model."
            )
        elif self.stability:
            self.deliver(ip.stability(game, method, seed=self.seed, reruns=max(self.reruns, 3), focus=self.focus))
        else:
            self.deliver(ip.explain(game, method, seed=self.seed, reruns=self.reruns, focus=self.focus))


@dataclasses.dataclass(frozen=True)
class Batch(Request):
    rows: Annotated[
        str | None,
        Option(help="Explain all rows, or a range such as 0:1000, into the folder --out.", rich_help_panel=_MANY),
    ] = None
    workers: Annotated[
        int | None, Option(help="Start a local Dask cluster of this many.", min=1, rich_help_panel=_MANY)
    ] = None
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler to use.", rich_help_panel=_MANY)] = (
        None
    )

    def check(self, inputs: list[Path]) -> None:
        super().check(inputs)
        if self.rows is None and (self.workers or self.scheduler or (self.out and self.out.is_dir())):
            raise ValueError("--workers, --scheduler and a folder as --out go with --rows.")
        if self.rows is not None and (
            self.out is None or self.stability or self.estimate or self.cache or self.export or self.json
        ):
            raise ValueError(
                "--rows needs --out FOLDER, and takes none of --stability, --estimate, --cache, --export and --json."
            )

    def chosen_rows(self, count: int) -> slice:
        found = re.fullmatch(r"all|(\d*):(\d*)", self.rows or "")
        if found is None or not (start := int(found[1] or 0)) < (stop := int(found[2] or count)) <= count:
            raise ValueError(f"--rows must be all, or START:STOP within 0:{count}, not {self.rows!r}.")
        return slice(start, stop)

    def explain_many(self, games: Any, first: int) -> None:
        from interplay import checks

        with contextlib.ExitStack() as stack:
            client = None
            if self.workers or self.scheduler:
                dask = checks.extra("distributed", "cluster")
                local = {
                    "n_workers": self.workers,
                    "threads_per_worker": 1,
                    "host": "127.0.0.1",
                    "dashboard_address": None,
                }
                client = stack.enter_context(
                    dask.Client(self.scheduler or stack.enter_context(dask.LocalCluster(**local)))
                )
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", r".* inputs failed")  # the error below says so
            options: dict[str, Any] = {"seed": self.seed, "reruns": self.reruns, "focus": self.focus}
            run = ip.explain_many(games, self.chosen_method(), out=self.out, client=client, first=first, **options)
        dataclasses.replace(self, out=None).deliver(run)
        if len(errors := run.errors):
            raise ValueError(
                f"{len(errors):,} of {len(games):,} inputs failed, first input {errors.index[0]}: {errors.iloc[0]}"
            )


def with_options(kind: type[Delivery]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the fields of `kind` as options. It gets them as one object, its first argument."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = list(inspect.signature(command).parameters.values())[1:]
        shared = inspect.signature(kind).parameters

        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            options = kind(**{name: arguments.pop(name) for name in shared})
            named = [value for value in arguments.values() if isinstance(value, Path | str)]
            options.check([Path(value) for value in named if os.path.isfile(value)])  # noqa: PTH113  (takes long texts)
            if isinstance(options, Request):
                options.chosen_method()
            command(options, **arguments)

        parameters = [*own, *shared.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def as_target(names: list[str] | None) -> Any:
    return None if not names else names[0] if len(names) == 1 else tuple(names)


def quiet_loading(extra: str) -> None:
    """Keep the bar for downloads, but not the one for reading weights that are already here."""
    from interplay import checks

    checks.extra("transformers", extra).utils.logging.disable_progress_bar()
    checks.extra("huggingface_hub.utils", extra).enable_progress_bars()
