"""The options for many inputs."""

import contextlib
import dataclasses
import gc
import re
import warnings
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import interplay as ip
from interplay.cli.method_options import Request

_option = partial(Option, rich_help_panel="Many inputs")


@dataclasses.dataclass(frozen=True)
class Batch(Request):
    rows: Annotated[
        str | None,
        _option(help="Explain all rows, or a range such as 0:1000, into the folder --out."),
    ] = None
    workers: Annotated[int | None, _option(help="Start a local Dask cluster of this many.", min=1)] = None
    scheduler: Annotated[str | None, _option(help="The address of a Dask scheduler to use.")] = None

    def check(self, inputs: list[Path]) -> None:
        super().check(inputs)
        if self.rows is None and (self.workers or self.scheduler):
            raise ValueError("--workers and --scheduler go with --rows.")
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
        from interplay._utils.validation import (
            import_extra,
        )

        gc.freeze()
        gc.set_threshold(2000)  # many games leave garbage that is worth collecting
        with contextlib.ExitStack() as stack:
            client = None
            if self.workers or self.scheduler:
                dask = import_extra("distributed", "cluster")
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
