"""Each feature from Python and from the command line: cold, warm, and at ten times its usual size.

Times are seconds on one core, and the models cost little. "Cold" is the first call of a process that has imported
only its model's library, with Numba's cache on disk. "Warm" is the second, and "× 10" the third, on the large input.
Name some words, as in `python -m benchmarks.features sparse units`, to run only the rows that have one.
"""

import contextlib
import importlib
import io
import json
import multiprocessing
import os
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import interplay
from benchmarks import feature_inputs
from benchmarks.feature_cases import FEATURES, SERVER_VARIABLE, Feature, text_of
from benchmarks.measuring import peak_resident_bytes

HEADINGS = "Feature", "Size", "Python, cold", "warm", "× 10", "Command, cold", "warm", "× 10", "Peak, and × 10"
_GROWTH = 10
_BY_NAME = {feature.name: feature for features in FEATURES.values() for feature in features}


def _prepare(name: str) -> None:
    feature = _BY_NAME[name]
    for size in feature.size, _GROWTH * feature.size:
        Path(str(size)).mkdir()
        if feature.prepare is not None:
            with contextlib.chdir(str(size)):
                feature.prepare(size)


def _from_python(feature: Feature, size: int) -> None:
    print(feature.call(size))


def _from_command(feature: Feature, size: int) -> None:
    from interplay import cli

    values = {"size": size, "server": os.environ[SERVER_VARIABLE], "out": tempfile.mkdtemp(dir=".")}
    if "{text}" in feature.command:
        values["text"] = text_of(size)
    sys.argv = ["interplay", *shlex.split(feature.command.format(**values))]
    try:
        cli.main()
    except SystemExit as ending:
        if ending.code:
            raise RuntimeError(f"{feature.name}: {ending.code}") from None


def _measure(name: str, interface: Callable[[Feature, int], None]) -> list[tuple[float, int]]:
    """The seconds of each of the three calls, and the peak bytes after it."""
    feature = _BY_NAME[name]
    measured = []
    for size in feature.size, feature.size, _GROWTH * feature.size:
        shown = io.StringIO()
        with contextlib.chdir(str(size)), contextlib.redirect_stdout(shown), contextlib.redirect_stderr(shown):
            started = time.process_time()
            interface(feature, size)
            measured.append((time.process_time() - started, peak_resident_bytes()))
    return measured


def _in_a_copy(work: Callable, *arguments):
    """Run in a copy of this process, which has the model's library and none of ours."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(work, *arguments).result()


def _measure_cold(name: str, interface: Callable[[Feature, int], None]) -> list[tuple[float, int]]:
    """Numba compiles once after installing. That is the suite `startup`'s to time, so such a run is repeated."""
    package = Path(interplay.__file__).parent
    compiled = {path: path.stat().st_mtime for path in package.rglob("*.nbc")}
    measured = _in_a_copy(_measure, name, interface)
    has_compiled = any(compiled.get(path) != path.stat().st_mtime for path in package.rglob("*.nbc"))
    return _in_a_copy(_measure, name, interface) if has_compiled else measured


def _row(name: str) -> list[str]:
    feature = _BY_NAME[name]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        _in_a_copy(_prepare, name)
        python = _measure_cold(name, _from_python)
        command = _measure_cold(name, _from_command) if feature.command else []
    times = [f"{seconds:.2f}" for seconds, _ in python + command]
    peaks = " and ".join(f"{peak / 1e6:,.0f}" for _, peak in python[1:])
    return [name, f"{feature.size:,}", *times, *[""] * (6 - len(times)), f"{peaks} MB"]


def print_rows(modules: str, *names: str) -> None:
    """What the process of one library does. It has one core, so no work goes to processes that are not timed."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    warnings.simplefilter("ignore")
    for module in modules.split():
        importlib.import_module(module)
    for name in names:
        print(json.dumps(_row(name)), flush=True)


def run(data: Path | None = None, words: Sequence[str] = ()) -> Iterator[list[str]]:
    from tests.fake_server import FakeServer, chat_response

    worker = [sys.executable, "-c", "import sys, benchmarks.features as suite; suite.print_rows(*sys.argv[1:])"]
    with FakeServer(lambda request, _: chat_response(feature_inputs.quoting(request.body["messages"]))) as server:
        environment = os.environ | {
            SERVER_VARIABLE: server.url,
            "OMP_NUM_THREADS": "1",
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]),
        }
        for modules, features in FEATURES.items():
            names = [each.name for each in features if not words or any(word in each.name for word in words)]
            if not names:
                continue
            with subprocess.Popen([*worker, modules, *names], env=environment, stdout=subprocess.PIPE) as process:
                yield from map(json.loads, process.stdout)
            if process.returncode:
                raise RuntimeError("A feature has failed, with the error above.")


if __name__ == "__main__":
    for row in run(words=sys.argv[1:]):
        print("|", " | ".join(row), "|", flush=True)
