"""Print the benchmarks as Markdown tables."""

import argparse
import compileall
import importlib
from pathlib import Path

import interplay

SUITES = [
    "solver",
    "adapters",
    "startup",
    "quality",
    "context",
    "default_speed",
    "preddiff",
    "shapley",
    "exact_indices",
    "coverage",
    "sampling",
    "large_models",
    "networks",
    "rankings",
    "citations",
    "answers",
    "forest",
    "requests",
    "endpoint",
    "datasets",
    "views",
    "interfaces",
    "limits",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; default: all")
parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of data sets and games")
options = parser.parse_args()
if unknown := set(options.suites) - set(SUITES):
    parser.error(f"no suite {min(unknown)!r}")
if not options.data.is_dir():
    parser.error(f"{options.data} is missing; docs/performance.md says what it holds")

compileall.compile_dir(Path(interplay.__file__).parent, quiet=1)  # as installing does
for suite in (importlib.import_module(f"benchmarks.{name}") for name in options.suites or SUITES):
    headings = getattr(suite, "HEADINGS", ("What", "Measured"))
    print(f"\n| {' | '.join(headings)} |\n" + "|---" * len(headings) + "|")
    for row in suite.run(options.data):
        print("|", " | ".join(row), "|", flush=True)
