"""Try tuned constants at other values, and print what each trades. It fails if a sweep changes nothing."""

import argparse
import ast
import sys
from collections import Counter
from pathlib import Path

from benchmarks.constants.areas import AREAS, matching
from benchmarks.constants.harness import NO_EFFECT, NOT_READ, run
from benchmarks.constants.tables import table
from benchmarks.constants.unswept import UNSWEPT

parser = argparse.ArgumentParser(prog="python -m benchmarks.constants", description=__doc__)
parser.add_argument(
    "names", nargs="*", metavar="NAME", help=f"a constant, a module, or one of {', '.join(AREAS)}; default: all"
)
parser.add_argument("--data", type=Path, metavar="FOLDER", help="the benchmarks' data folder")
parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="each seed gives other cases; default: 0")
parser.add_argument("--values", type=ast.literal_eval, nargs="+", help="values to try, in place of the listed ones")
parser.add_argument("--list", action="store_true", help="only name the constants")
options = parser.parse_args()

chosen = []
for word in options.names or AREAS:
    chosen += matching(word) or parser.error(f"no sweep matches {word!r}; --list names them all")
if options.list:
    print(*chosen, sep="\n")
    for need, modules in () if options.names else UNSWEPT.items():
        print(f"\nWithout a sweep. It would need {need}.")
        print(*(f"{module}.{name}" for module, names in modules.items() for name in names.split()), sep="\n")
    sys.exit()
if options.data is None or not options.data.is_dir():
    parser.error("--data must name the data folder; benchmarks/README.md says what it holds")

verdicts: Counter[str] = Counter()
for sweep in chosen:
    outcome = run(sweep._replace(candidates=options.values or sweep.candidates), options.data, options.seeds)
    verdicts[outcome.verdict] += 1
    print(table(outcome), flush=True)
print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
if n_silent := verdicts[NO_EFFECT] + verdicts[NOT_READ]:
    sys.exit(f"{n_silent} of these sweeps changed nothing. They need other cases or values, or more seeds.")
