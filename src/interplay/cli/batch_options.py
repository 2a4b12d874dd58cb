"""The options for many inputs."""

import dataclasses
import gc
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, cast

from typer import Option

import interplay as ip
from interplay.cli import input_files
from interplay.cli.explain_options import TargetOptions

if TYPE_CHECKING:
    from distributed import Client

    from interplay.batch.inputs import Games

# Many games leave garbage that is worth collecting, so a run lowers the threshold that `main` has raised.
_GC_THRESHOLD = 2000

_option = partial(Option, rich_help_panel="Many inputs")


@dataclasses.dataclass(frozen=True)
class BatchOptions(TargetOptions):
    """The options of the commands that can explain many rows of a file."""

    rows: Annotated[
        str | None,
        _option(help="Explain all rows, or a range such as 0:1000, into the folder --out."),
    ] = None
    workers: Annotated[int | None, _option(help="Start a local Dask cluster of this many.", min=1)] = None
    scheduler: Annotated[str | None, _option(help="The address of a Dask scheduler to use.")] = None

    caches_rows: ClassVar[bool] = False

    def run_folder(self) -> Path | None:
        return None if self.rows is None else self.out

    def check(self) -> None:
        if folder := self.run_folder():
            input_files.add_folder(folder)
        super().check()
        if self.rows is None:
            if self.workers or self.scheduler:
                raise ValueError("--workers and --scheduler go with --rows.")
            return
        if self.out is None and not self.estimate:
            raise ValueError("--rows needs --out FOLDER.")
        if self.stability or self.json:
            raise ValueError("--stability and --json are for one input, so they do not go with --rows.")
        if self.cache is not None and not self.caches_rows:
            raise ValueError("Here --rows takes no --cache. A run that is stopped goes on in its --out folder.")
        if self.estimate and (self.workers or self.scheduler):
            raise ValueError("--estimate times a run without Dask. Leave out --workers and --scheduler.")

    def row_range(self, n_rows: int) -> slice:
        """The rows that --rows selects from a file of `n_rows`."""
        match = re.fullmatch(r"all|(\d*):(\d*)", self.rows or "")
        if match is not None:
            start = int(match[1] or 0)
            stop = int(match[2] or n_rows)
            if start < stop <= n_rows:
                return slice(start, stop)
        raise ValueError(f"--rows must be all, or START:STOP within 0:{n_rows}, not {self.rows!r}.")

    def explain_many(self, games: "Games", first_row: int) -> None:
        """Explain the games into the run folder and put out its summary. Any input that failed makes it an error."""
        self.protect_inputs()
        if self.estimate:
            print(f"For {len(games):,} inputs, up to about {self._cost_text(games, self.each_target)}")
            return
        gc.freeze()
        gc.set_threshold(_GC_THRESHOLD)
        with self._dask_client() as client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".* inputs failed")  # The error below says so.
            run = ip.explain_many(
                games,
                self.build_method(),
                out=cast(Path, self.out),
                key=self.key,
                targets="all" if self.each_target else None,
                client=client,
                first=first_row,
                seed=self.seed,
                reruns=self.reruns,
                focus=self.focus,
                zoom=self.zooming,
            )
        self.write_and_print_run(run)
        errors = run.by_number().errors
        if len(errors):
            raise ValueError(
                f"{len(errors):,} of {len(games):,} inputs failed, first input {errors.index[0]}: {errors.iloc[0]}"
            )

    @contextmanager
    def _dask_client(self) -> "Iterator[Client | None]":
        """A client of --scheduler, or of a new local cluster of --workers, or else None."""
        from interplay._utils.extras import import_extra

        if not self.workers and not self.scheduler:
            yield None
            return
        distributed = import_extra("distributed", "cluster")
        if self.scheduler:
            with distributed.Client(self.scheduler) as client:
                yield client
            return
        cluster = distributed.LocalCluster(
            n_workers=self.workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        with cluster, distributed.Client(cluster) as client:
            yield client
