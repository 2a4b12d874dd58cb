"""What `benchmarks.features` times: for each feature, the files that it needs, a call in Python, and the command."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import interplay as ip
from benchmarks import feature_inputs as inputs

# The address of the suite's own server is in this variable of the environment.
SERVER_VARIABLE = "BENCHMARK_SERVER"
_FUNCTIONS = "benchmarks.feature_inputs"


class Feature(NamedTuple):
    """One row of the table.

    Attributes:
        name: What is timed, and after "by" what the size counts.
        size: The usual size.
        prepare: Writes the files for a size. It is not timed.
        call: Does the work of a size in Python. What it returns is printed.
        command: The same on the command line. It may hold {size}, {text}, {server} and {out}.
    """

    name: str
    size: int
    prepare: Callable[[int], object] | None
    call: Callable[[int], object]
    command: str | None = None


def _table():
    import pandas as pd

    return inputs.read("model.pkl"), pd.read_parquet("rows.parquet")


def _labels():
    import pandas as pd

    return pd.read_parquet("labelled.parquet", columns=["label"]).label


def _each_class(n_classes: int):
    model, rows = _table()
    return ip.explain_each(ip.tabular(model, rows[:1], rows))


def _each_target(n_targets: int):
    rng = np.random.default_rng(0)
    hidden, out = rng.normal(size=(10, 4)), rng.normal(size=(4, n_targets))
    return ip.explain_each(ip.Game(lambda masks: np.tanh(masks @ hidden) @ out, 10, targets=range(n_targets)))


def _save_and_open(n_targets: int):
    ip.load("results.json").save("again.json")
    results = ip.load("again.json")
    results.to_html("results.html")
    return results


def _each_sentence(model, **options):
    return ip.explain_each(ip.answer(model, inputs.read_chats()[0], **options))


def _on_server(n_parts: int):
    return _each_sentence(ip.Endpoint(os.environ[SERVER_VARIABLE], "quoting", quiet=True))


def _language_model(n_parts: int) -> None:
    inputs.write_chats(n_parts)
    inputs.transformer("LlamaForCausalLM")


def _requests(n_requests: int):
    model, rows = _table()
    prepared = ip.TabularModel(model, rows)
    replies = [ip.explain(prepared.game(row), ip.Shapley()).to_dict() for row in rows[:n_requests].to_dict("records")]
    return replies[-1]


def _many_rows(n_rows: int, method=None, labels=None, out=None):
    model, rows = _table()
    games = ip.tabular_many(model, rows[:n_rows], rows, labels=labels)
    return ip.explain_many(games, method, out=out or tempfile.mkdtemp(dir="."))


def _exact_run(n_rows: int) -> None:
    inputs.table_booster(n_rows)
    _many_rows(n_rows, ip.Shapley("SII"), out="run")


def _summaries(n_rows: int):
    run = ip.Run("run")
    return run, run.summary(), run.totals, run.pairs, run.effects(["column 0", "column 1"])


def _reviews(n_rows: int):
    run = ip.Run("run")
    return run.mistakes(_labels()), run.cohorts("column 2"), run.partners("column 0"), run.versus(run)


def _loss_of_classes(n_classes: int):
    model, rows = _table()
    return ip.explain(ip.tabular(model, rows[:1], rows, label=_labels()[0]))


def _sparse_row(n_columns: int, n_stored: int):
    rows = inputs.sparse_rows(1000, n_columns, n_stored)
    return ip.explain(ip.tabular(inputs.sparse_network, rows[[0]], rows))


def _sparse_rows(n_rows: int):
    rows = inputs.read("rows.pkl")
    return ip.explain_many(ip.tabular_many(inputs.read("model.pkl"), rows, rows), ip.Shapley())


def _series(n_steps: int, n_channels: int):
    history = np.random.default_rng(0).normal(size=(10 * n_steps, n_channels))
    return ip.explain(ip.series(inputs.forecaster, history[-n_steps:], history))


def _recording(n_steps: int):
    sound = np.random.default_rng(0).normal(size=n_steps).astype(np.float32)
    return ip.explain(ip.series(inputs.forecaster, sound, sampling_rate=16_000))


def _units(n_units: int, n_inputs: int, n_classes: int = 10):
    rows = np.random.default_rng(0).normal(size=(n_inputs, 16)).astype(np.float32)
    return ip.explain(ip.units(inputs.perceptron(n_units, n_classes), rows, returns="logits"))


def text_of(n_words: int) -> str:
    return "London " + inputs.sentence(n_words - 1, seed=1)


def _text_task(name: str, kind: str, flags: str, options: dict, **config) -> Feature:
    return Feature(
        f"{name}, by words",
        16,
        lambda n: inputs.transformer(kind, **config),
        lambda n: ip.explain(ip.text("model", text_of(n), **options)),
        f"text model '{{text}}' {flags}",
    )


def _zero_shot(n_words: int):
    import transformers

    pipeline = transformers.pipeline("zero-shot-classification", "model")
    return ip.explain_each(ip.text(pipeline, text_of(n_words), classes=inputs.WORDS[:3]))


def _write_bands(n_pixels: int) -> None:
    import tifffile

    tifffile.imwrite(
        "bands.tif", inputs.picture(n_pixels, 6, np.uint16), photometric="minisblack", planarconfig="contig"
    )


def _with_transform(n_pixels: int):
    import torch
    from PIL import Image

    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Conv2d(3, 4, 16, 16), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(64, 5)
    )

    def shrunk(picture):
        return torch.from_numpy(np.array(picture.resize((64, 64)))).permute(2, 0, 1) / 255

    return ip.explain(ip.image(model, Image.fromarray(inputs.picture(n_pixels, 3, np.uint8)), processor=shrunk))


_OF_FUNCTIONS = [
    Feature("`explain_each` of a `Game`, by targets", 10, None, _each_target),
    Feature(
        "Opening, saving and reporting, by targets",
        10,
        lambda n: _each_target(n).save("results.json"),
        _save_and_open,
        "show results.json --out again.json --html results.html",
    ),
    Feature(
        "`answer` of a function, by parts",
        10,
        inputs.write_chats,
        lambda n: _each_sentence(inputs.quoting),
        f"answer {_FUNCTIONS}:quoting chat.json",
    ),
    Feature(
        "`answer` of a function, by sentences",
        10,
        inputs.write_long_passages,
        lambda n: _each_sentence(inputs.quoting_all),
        f"answer {_FUNCTIONS}:quoting_all chat.json",
    ),
    Feature("`Endpoint`, by parts", 10, inputs.write_chats, _on_server, "answer quoting chat.json --base-url {server}"),
    Feature(
        "`answer_many`, by chats",
        10,
        partial(inputs.write_chats, 5),
        lambda n: ip.explain_many(ip.answer_many(inputs.quoting, inputs.read_chats()), out=tempfile.mkdtemp(dir=".")),
        f"answer {_FUNCTIONS}:quoting chat.json --rows all --out {{out}}",
    ),
    Feature("A sparse row, by columns", 100_000, None, partial(_sparse_row, n_stored=30)),
    Feature("A sparse row, by entries", 30, None, partial(_sparse_row, 100_000)),
    Feature("`series` of 4 channels, by steps", 168, None, partial(_series, n_channels=4)),
    Feature("`series` of 48 steps, by channels", 8, None, partial(_series, 48)),
    Feature("`series` of a recording, by steps", 16_000, None, _recording),
    Feature(
        "A 16-bit picture of 6 bands, by pixels",
        16_384,
        _write_bands,
        lambda n: ip.explain(ip.image(inputs.picture_model, "bands.tif")),
    ),
]

_TABLE_COMMAND = "table model.pkl rows.parquet"
_LOSS_COMMAND = "table model.pkl labelled.parquet --labels label"
_OF_ESTIMATORS = [
    Feature(
        "`explain_each` of a row, by classes", 5, inputs.table_network, _each_class, f"{_TABLE_COMMAND} --each-target"
    ),
    Feature("`TabularModel` and `to_dict`, by requests", 100, inputs.table_booster, _requests),
    Feature(
        "`explain_many`, by rows",
        8,
        inputs.table_booster,
        _many_rows,
        f"{_TABLE_COMMAND} --rows 0:{{size}} --out {{out}}",
    ),
    Feature(
        "`explain_many` with exact pairs, by rows",
        10_000,
        inputs.table_booster,
        lambda n: _many_rows(n, ip.Shapley("SII")),
        f"{_TABLE_COMMAND} --rows all --method shapley --index SII --out {{out}}",
    ),
    Feature("A run's summaries, by rows", 10_000, _exact_run, _summaries, "show run"),
    Feature("A run's reviews, by rows", 10_000, _exact_run, _reviews),
    Feature(
        "A run's page, by rows", 10_000, _exact_run, lambda n: len(ip.Run("run").to_html()), "show run --html run.html"
    ),
    Feature(
        "The loss with `Shapley`, by rows",
        8,
        inputs.table_booster,
        lambda n: _many_rows(n, ip.Shapley(), _labels()),
        f"{_LOSS_COMMAND} --rows 0:{{size}} --method shapley --out {{out}}",
    ),
    Feature("The loss, by classes", 5, inputs.table_network, _loss_of_classes, _LOSS_COMMAND),
    Feature("Sparse rows of a linear model, by rows", 100, inputs.sparse_linear, _sparse_rows),
    Feature(
        "A scikit-learn text pipeline, by words",
        16,
        lambda n: inputs.text_pipeline(),
        lambda n: ip.explain(ip.text(inputs.read("model.pkl"), text_of(n))),
    ),
]

_ANSWER = " ".join(inputs.sentence(8, seed) for seed in range(3))
_WITH_QUERY = f"--query '{inputs.QUERY}'", {"query": inputs.QUERY}
_TAGS = dict(enumerate(["O", "B-LOC", "B-PER"]))
_RELATIONS = dict(enumerate(["contradiction", "neutral", "entailment"]))
_PLACES = {name: place for place, name in _RELATIONS.items()}
_OF_NETWORKS = [
    Feature(
        "`answer` of a language model, by parts",
        4,
        _language_model,
        lambda n: _each_sentence("model", text=_ANSWER),
        f"answer model chat.json --text '{_ANSWER}'",
    ),
    Feature("`units`, by units", 24, None, partial(_units, n_inputs=64)),
    Feature("`units`, by inputs", 64, None, partial(_units, 24)),
    Feature("`units`, by classes", 10, None, partial(_units, 24, 64)),
    _text_task("A word's tag", "BertForTokenClassification", "--tag-of London", {"tag_of": "London"}, id2label=_TAGS),
    _text_task("An extracted answer", "BertForQuestionAnswering", *_WITH_QUERY),
    _text_task("A reranker", "BertForSequenceClassification", *_WITH_QUERY, num_labels=1),
    Feature(
        "A zero-shot pipeline, by words",
        16,
        lambda n: inputs.transformer("BertForSequenceClassification", id2label=_RELATIONS, label2id=_PLACES),
        _zero_shot,
    ),
    Feature(
        "An encoder-decoder model, by words",
        16,
        lambda n: inputs.transformer("T5ForConditionalGeneration"),
        lambda n: ip.explain(ip.completion("model", text_of(n), target=inputs.QUERY)),
        f"completion model '{{text}}' --target '{inputs.QUERY}'",
    ),
    Feature("A picture with a processor of your own, by pixels", 300_000, None, _with_transform),
]

# The features, by the modules that their models need. Importing those is not timed.
FEATURES = {
    "numpy": _OF_FUNCTIONS,
    "lightgbm sklearn.neural_network sklearn.linear_model": _OF_ESTIMATORS,
    "transformers.pipelines transformers.models.bert.modeling_bert": _OF_NETWORKS,
}
