"""Every method on every adapter, from Python and from the command line, cold and warm."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.cases import Case, cases

HEADINGS = "Input", "Method", "Python, cold", "Python, warm", "Command, cold", "Command, warm"
_EXACT, _SAMPLED = ("on-manifold", "sparsest", "harsanyi"), ("concise", "shapley")


def _spawn(interface: str, case: Case, method: str, cache: str) -> list[dict]:
    options = {"method": method, "segments": case.segments}
    options |= {"focus": case.focus} if method in _EXACT else {"budget": case.budget} if method in _SAMPLED else {}
    job = [case.command, case.model, case.input, {name: value for name, value in options.items() if value}]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.stopwatch", interface, json.dumps(job)],
        env=os.environ | {"NUMBA_CACHE_DIR": cache},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return [{"total": time.perf_counter() - start} | json.loads(line) for line in done.stdout.splitlines()]


def _cell(spent: dict) -> str:
    """Seconds in the model + ours, and our share where the model takes over a second."""
    model, solver = spent.get("model", 0), spent.get("solver", 0)
    ours = spent["total"] - model - solver
    share = f" ({100 * ours / (ours + model):.0f} %)" * (model > 1)
    return f"{model:.1f} + {ours:.2f}{share}" + f" + {solver:.1f} solving" * bool(solver)


def measure(case: Case, method: str) -> tuple[str, ...]:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        found = _spawn("python", case, method, first) + _spawn("command", case, method, second)
        compiled = any(Path(second).rglob("*.nbc"))  # otherwise no run of the command is warmer than the first
        cells = [*map(_cell, found), _cell(*_spawn("command", case, method, second)) if compiled else "the same"]
    return case.name, method, *cells


def run(data: Path):
    with tempfile.TemporaryDirectory() as folder:
        for case in list(cases(data, Path(folder))):
            yield from (measure(case, method) for method in (*_SAMPLED, "preddiff", *_EXACT))
