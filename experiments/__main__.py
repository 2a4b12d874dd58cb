"""Rerun a paper's experiments. An interrupted run goes on where it stopped."""

import argparse
from pathlib import Path

from experiments import on_manifold, preddiff
from experiments.lab import Lab

PAPERS = {"on-manifold": on_manifold, "preddiff": preddiff}

parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
parser.add_argument("paper", choices=PAPERS)
parser.add_argument("--data", type=Path, required=True, help="the folder of data sets; see docs/reproduction.md")
parser.add_argument("--work", type=Path, default=Path(".experiments"), help="for weights and finished steps")
parser.add_argument("--out", type=Path, help="for numbers and figures; default: docs/reproduction")
parser.add_argument("--toy", action="store_true", help="tiny models and inputs, to see that everything runs")
options = parser.parse_args()
if not options.data.is_dir():
    parser.error(f"there is no folder {options.data}")

out = options.out or (options.work / "toy" if options.toy else Path("docs/reproduction"))
PAPERS[options.paper].run(Lab(options.data, options.work, out, options.toy))
