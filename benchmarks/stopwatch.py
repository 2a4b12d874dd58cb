"""One explanation in this process, with its time split into the model's, the solver's and the rest.

python -m benchmarks.stopwatch python|command JSON
"""

import contextlib
import functools
import io
import json
import sys
import time
from collections import Counter
from collections.abc import Iterator

_AUTO_CLASSES = {
    "text": "AutoModelForSequenceClassification",
    "completion": "AutoModelForCausalLM",
    "image": "AutoModelForImageClassification",
}
_METHODS_WITH_SOLVER = ("on-manifold", "sparsest")
_METHOD_CLASSES = {
    "concise": "Concise",
    "on-manifold": "OnManifold",
    "sparsest": "Sparsest",
    "harsanyi": "Harsanyi",
    "preddiff": "PredDiff",
    "shapley": "Shapley",
}

_seconds: Counter[str] = Counter()  # For "model" and for "solver".
_start_times: list[float] = []  # Of the timers that are running, outermost first.


@contextlib.contextmanager
def _timer(category: str) -> Iterator[None]:
    """Add a block's time to a category. Of nested timers, only the outermost counts."""
    _start_times.append(time.perf_counter())
    try:
        yield
    finally:
        started = _start_times.pop()
        if not _start_times:
            _seconds[category] += time.perf_counter() - started


def _time_calls(owner: object, name: str, category: str) -> None:
    """Replace a function of `owner` with one that is timed."""
    function = getattr(owner, name)
    timed = _timer(category)(function)
    setattr(owner, name, functools.wraps(function)(timed))


def _load(command: str, name: str) -> dict:
    """Load a model as a user would without interplay, and time its calls. Returns the adapter's arguments."""
    if command == "table":
        import joblib

        model = joblib.load(name)
        is_xgboost = hasattr(model, "get_booster")
        _time_calls(type(model), "predict" if is_xgboost else "predict_proba", "model")
        return {"model": model}
    import transformers

    model = getattr(transformers, _AUTO_CLASSES[command]).from_pretrained(name)
    _time_calls(model, "forward", "model")
    if command == "image":
        return {"model": model, "processor": transformers.AutoImageProcessor.from_pretrained(name)}
    return {"model": model, "tokenizer": transformers.AutoTokenizer.from_pretrained(name)}


def _time_solver(method: str) -> None:
    if method in _METHODS_WITH_SOLVER:
        with _timer("solver"):
            from interplay.methods.certified import solver
        _time_calls(solver, "solve", "solver")


def _pick(options: dict, name: str) -> dict:
    """That one option as a keyword argument, if it is set."""
    return {name: options[name]} if name in options else {}


def _from_python(command: str, model_name: str, model_input: str, options: dict) -> None:
    """Explain twice, and print the times of each. The first includes importing interplay and compiling."""
    adapter_arguments = _load(command, model_name)
    model = adapter_arguments.pop("model")
    if command == "table":
        import pandas

        rows = pandas.read_csv(model_input)
    for _ in range(2):
        _seconds.clear()
        started = time.perf_counter()
        import interplay as ip

        _time_solver(options["method"])
        method_class = getattr(ip, _METHOD_CLASSES[options["method"]])
        method = method_class(**_pick(options, "budget"))
        if command == "table":
            game = ip.tabular(model, rows[:1], rows)
        else:
            adapter = getattr(ip, command)
            game = adapter(model, model_input, **adapter_arguments, **_pick(options, "segments"))
        str(ip.explain(game, method, focus=options.get("focus")))
        print(json.dumps(_seconds | Counter(total=time.perf_counter() - started)))


def _replace_loaders(command: str, loaded: dict) -> None:
    """Make the command take the model that is loaded already."""
    if command == "table":
        from interplay.cli.readers import models

        models.load_model = lambda source: loaded["model"]
        return
    from interplay.backends import huggingface

    def load(*names: object) -> tuple:
        return tuple(loaded.values())

    huggingface.load = load


def _from_command(command: str, model_name: str, model_input: str, options: dict) -> None:
    """Run the command, and print the model's and the solver's times. The parent times the whole process."""
    from interplay import cli

    real_app = cli.app

    # The model loads inside `main`, under the same settings of the garbage collector as in a real run.
    def timed_app() -> None:
        with _timer("model"):
            loaded = _load(command, model_name)
        _replace_loaders(command, loaded)
        _time_solver(options["method"])
        flags = [f"--{name}={value}" for name, value in options.items()]
        with contextlib.redirect_stdout(io.StringIO()):
            real_app([command, model_name, model_input, *flags], standalone_mode=False)

    cli.app = timed_app
    cli.main()
    print(json.dumps(_seconds))


if __name__ == "__main__":
    interface, job = sys.argv[1:]
    run = {"python": _from_python, "command": _from_command}[interface]
    run(*json.loads(job))
