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

_spent, _open = Counter(), []


@contextlib.contextmanager
def _charged(account: str):
    """Of nested accounts, the outermost pays."""
    _open.append(time.perf_counter())
    try:
        yield
    finally:
        started = _open.pop()
        _spent[account] += 0 if _open else time.perf_counter() - started


def _charge(owner, name: str, account: str) -> None:
    function = getattr(owner, name)
    setattr(owner, name, functools.wraps(function)(_charged(account)(function)))


def _load(command: str, name: str) -> dict:
    """As a user would without us. Returns the adapter's arguments, with the model's calls charged to it."""
    if command == "table":
        import joblib

        model = joblib.load(name)
        _charge(type(model), "predict" if hasattr(model, "get_booster") else "predict_proba", "model")
        return {"model": model}
    import transformers

    kind = {"text": "SequenceClassification", "completion": "CausalLM", "image": "ImageClassification"}[command]
    model = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(name)
    _charge(model, "forward", "model")
    if command == "image":
        return {"model": model, "processor": transformers.AutoImageProcessor.from_pretrained(name)}
    return {"model": model, "tokenizer": transformers.AutoTokenizer.from_pretrained(name)}


def _charge_solver(method: str) -> None:
    if method in ("on-manifold", "sparsest"):
        with _charged("solver"):
            import interplay.methods.certified.solver
        _charge(interplay.methods.certified.solver, "solve", "solver")


def _from_python(command: str, model: str, given: str, options: dict) -> None:
    """Twice: the first time includes importing interplay and compiling."""
    loaded = _load(command, model)
    if command == "table":
        import pandas

        rows = pandas.read_csv(given)
    for _ in range(2):
        _spent.clear()
        start = time.perf_counter()
        import interplay as ip

        _charge_solver(options["method"])
        name = {"on-manifold": "OnManifold", "preddiff": "PredDiff"}.get(options["method"], options["method"].title())
        method = getattr(ip, name)(**{key: options[key] for key in ["budget"] if key in options})
        if command == "table":
            game = ip.tabular(loaded["model"], rows[:1], rows)
        else:
            arguments = loaded | {key: options[key] for key in ["segments"] if key in options}
            game = getattr(ip, command)(arguments.pop("model"), given, **arguments)
        str(ip.explain(game, method, focus=options.get("focus")))
        print(json.dumps(_spent | Counter(total=time.perf_counter() - start)))


def _from_command(command: str, model: str, given: str, options: dict) -> None:
    """The model is loaded as the command starts, and handed to it. The parent times the whole process."""
    import interplay.cli.readers.models

    def app(real=interplay.cli.app):
        with _charged("model"):
            loaded = _load(command, model)
        if command == "table":
            interplay.cli.readers.models.load_model = lambda name: loaded["model"]
        else:
            from interplay.adapters.image import models
            from interplay.backends import huggingface

            huggingface.model_and_tokenizer = models.load = lambda *names: tuple(loaded.values())
        _charge_solver(options["method"])
        arguments = [command, model, given, *(f"--{name}={value}" for name, value in options.items())]
        with contextlib.redirect_stdout(io.StringIO()):
            real(arguments, standalone_mode=False)

    interplay.cli.app = app
    interplay.cli.main()
    print(json.dumps(_spent))


if __name__ == "__main__":
    {"python": _from_python, "command": _from_command}[sys.argv[1]](*json.loads(sys.argv[2]))
