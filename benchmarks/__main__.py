"""Print the benchmarks as Markdown tables. benchmarks/README.md describes the suites and the data folder."""

import argparse
import compileall
import importlib
import os
import sys
import time
import warnings
from pathlib import Path

import interplay
from benchmarks.environment import describe
from benchmarks.measuring import Headings

SUITES = [
    "quality",
    "coverage",
    "shapley_sampled",
    "surrogates",
    "few_masks",
    "citations",
    "answer_quality",
    "rankings",
    "trees",
    "requests",
    "default_speed",
    "datasets",
    "shapley_exact",
    "solver",
    "answer_speed",
    "networks",
    "language_models",
    "precision",
    "adapters",
    "preddiff",
    "endpoint",
    "startup",
    "views",
    "features",
    "limits",
]


def print_suite(name: str, data: Path) -> None:
    started = time.perf_counter()
    suite = importlib.import_module(f"benchmarks.{name}")
    print(f"\n## {name}\n\n{suite.__doc__.splitlines()[0]}")
    print(Headings(*getattr(suite, "HEADINGS", ("What", "Measured"))))
    for row in suite.run(data):
        print(row if isinstance(row, Headings) else f"| {' | '.join(row)} |", flush=True)
    print(f"\nThe suite took {time.perf_counter() - started:.0f} s.", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; default: all")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of data sets and games")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)!r}; choose from {', '.join(SUITES)}")
    data = options.data.absolute()

    # The libraries read this when they are imported, and child processes inherit it.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    warnings.simplefilter("ignore")
    compileall.compile_dir(Path(interplay.__file__).parent, quiet=1)  # as installing does
    print(describe(), flush=True)
    status = 0
    for name in options.suites or SUITES:
        try:
            print_suite(name, data)
        except FileNotFoundError as error:
            if not error.filename or not Path(error.filename).is_relative_to(data):
                raise
            # The other suites may not need this file, so they still run.
            print(f"\n{name} needs {error.filename}. benchmarks/README.md says how to get it.", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
