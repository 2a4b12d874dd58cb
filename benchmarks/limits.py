"""Input at each limit and just past it, in a process with a cap on memory and time. The models cost next to nothing.

Name some words, as in `python -m benchmarks.limits sparse series`, to run only the rows that have one. Times are
processor time. A limit that only bounds a number of like steps is timed on a sixteenth of them, unless with `--whole`.
"""

import argparse
import contextlib
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks import feature_inputs
from benchmarks.measuring import peak_resident_bytes

HEADINGS = "Input at the limit", "Takes", "Peak memory", "Just past it, refused in"
_MOST_BYTES, _MOST_SECONDS = 4 << 30, 600
_SHARE = 16
_DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def _network(inputs: int):
    rng = np.random.default_rng(0)
    weights, out = rng.normal(size=(inputs, 8)) * 1.5 / inputs**0.5, rng.normal(size=8)
    return lambda rows: np.tanh(rows @ weights + 0.3) @ out


def _players(method, n: int):
    def game(row):
        return ip.Game(
            lambda masks: model(masks * row), n, lambda seed: game(row + np.random.default_rng(seed).normal(0, 0.03, n))
        )

    model = _network(n)
    return lambda: str(ip.explain(game(np.random.default_rng(1).normal(size=n)), method(n), reruns=0))


def _columns(method, n: int):
    rows = np.random.default_rng(1).normal(size=(1000, n))
    return lambda: str(ip.explain(ip.tabular(_network(n), rows[0], rows), method))


def _characters(count: int):
    text = ("It was not bad, and then it was a little worse again. " * 4000)[:count]
    game = partial(ip.text, lambda texts: [len(text) for text in texts], text, players="sentences")
    return lambda: str(ip.explain(game(), ip.PredDiff()))


def _tokens(count: int):
    import transformers

    classifier = transformers.pipeline("text-classification", _DISTILBERT)
    return lambda: str(
        ip.explain(ip.text(classifier, "not bad " * (count // 2 - 1) + "!" * (count % 2), players=range(4)))
    )


def _pixels(count: int):
    from PIL import Image

    Image.radial_gradient("L").convert("RGB").resize((10_000, -(-count // 10_000))).save("large.jpg")
    return lambda: str(
        ip.explain(ip.image(lambda x: x[:, ::64, ::64].mean((1, 2, 3)), "large.jpg", segments=4), ip.PredDiff())
    )


def _file(size: int):
    """As many terms of ten players as fit, in the file of a real result."""
    start, end = ip.explain(ip.Game(lambda masks: masks[:, 0], 16)).to_json().encode().split(b'"listed":', 1)
    columns = {b"indices": b"[0,1,2,3,4,5,6,7,8,9]", b"effects": b"-0.12345678901234567", b"kinds": b'"and"'}
    count = (size - len(start + end) - 100) // sum(len(entry) + 1 for entry in columns.values())
    with Path("large.json").open("wb") as file:
        file.write(start + b'"listed":')
        for opening, (name, entry) in zip((b"{", b",", b","), columns.items(), strict=True):
            file.writelines([opening, b'"%s":[' % name, (entry + b",") * (count - 1), entry, b"]"])
        file.write(end[end.index(b"}") :])
        file.write(b" " * (size - file.tell()))
    return lambda: str(ip.load("large.json"))


def _parts(n_parts: int, n_sentences: int = 3, is_whole: bool = True):
    chat = feature_inputs.with_parts(feature_inputs.chat(n_parts))

    def work():
        game = ip.answer(partial(feature_inputs.quoting, n_quoted=n_sentences), chat)
        return str(ip.explain_each(game, targets=None if is_whole else game.targets[::_SHARE]))

    return work


def _words(n_words: int):
    sentences = [feature_inputs.sentence(min(20, n_words - start), start) for start in range(0, n_words, 20)]
    chat = [ip.Part(f"passage {number}", " ".join(sentences[number::5])) for number in range(5)]
    return lambda: str(ip.explain_each(ip.answer(feature_inputs.quoting_all, [*chat, "What do they say?"])))


def _of_outputs(n_inputs: int, n_outputs: int):
    rng = np.random.default_rng(0)
    weights, out = rng.normal(size=(n_inputs, 4)) / 2, rng.normal(size=(4, n_outputs))
    return lambda rows: np.tanh(rows @ weights) @ out


def _targets(count: int):
    return lambda: str(ip.explain_each(ip.Game(_of_outputs(4, count), 4, targets=range(count))))


def _kept_outputs(n_classes: int):
    rows = np.random.default_rng(1).normal(size=(64, 11))
    game = partial(ip.tabular, _of_outputs(11, n_classes), rows[0] + 1, rows, returns="logits")
    return lambda: str(ip.explain_each(game(), ip.Harsanyi(), targets=range(32), reruns=0))


def _series(n_steps: int, n_channels: int, method, players, focus=None, draws=32):
    history = np.random.default_rng(0).standard_normal((n_steps + 7, n_channels), np.float32)
    game = partial(ip.series, feature_inputs.forecaster, history[:n_steps], history, players=players, draws=draws)
    return lambda: str(ip.explain(game(), method, focus=focus, reruns=0))


def _focus(n_players: int, is_whole: bool):
    """With four players fewer, a table has a sixteenth of the masks."""
    return None if is_whole else list(range(n_players - 4))


def _series_values(n_steps: int, is_whole: bool):
    return _series(n_steps, 4, ip.Harsanyi(), 15, _focus(15, is_whole))


def _sparse(n_stored: int, n_in_background: int, method, focus=None):
    from scipy import sparse

    def rows(n_rows: int, n_entries: int):
        columns = np.tile(np.arange(n_entries) << 24, n_rows)
        values = np.random.default_rng(n_rows).random(len(columns))
        return sparse.csr_array((values, columns, np.arange(n_rows + 1) * n_entries), (n_rows, 1 << 40))

    game = partial(ip.tabular, feature_inputs.sparse_network, rows(1, n_stored), rows(64, n_in_background))
    return lambda: str(ip.explain(game(), method, focus=focus))


def _sparse_entries(n_entries: int, is_whole: bool):
    return _sparse(12, n_entries - 12, ip.Harsanyi(), _focus(13, is_whole))


def _units(n_units: int, n_inputs: int, n_outputs: int, method):
    rows = np.random.default_rng(0).standard_normal((n_inputs, 16), np.float32)
    model = feature_inputs.perceptron(n_units, n_outputs)
    return lambda: str(ip.explain(ip.units(model, rows, returns="values", target=0), method))


def _activations(n_inputs: int, is_whole: bool):
    import torch

    model = torch.nn.Sequential(*(torch.nn.ReLU() for _ in range(16)), torch.nn.Linear(512, 1))
    rows = np.random.default_rng(0).standard_normal((n_inputs, 512), np.float32)
    game = partial(ip.units, model, rows, list(map(str, range(16))), players="layers")
    return lambda: str(ip.explain(game(), ip.Harsanyi(), focus=_focus(16, is_whole)))


# What makes the work of a size, and the largest size allowed.
_LIMITS = {
    "`OnManifold`, 16 players": (partial(_players, lambda n: ip.OnManifold()), 16),
    "`OnManifold`, 64 tables of 10 players": (lambda k: _players(lambda n: ip.OnManifold(k - 1), 10), 64),
    "`Sparsest`, 18 players": (partial(_players, lambda n: ip.Sparsest()), 18),
    "`Harsanyi`, 20 players": (partial(_players, lambda n: ip.Harsanyi()), 20),
    '`Shapley("STII")`, 20 players': (partial(_players, lambda n: ip.Shapley("STII")), 20),
    "`Concise`, 4,096 players, all the masks that it takes": (
        partial(_players, lambda n: ip.Concise(budget=10**9)),
        4096,
    ),
    "`Shapley`, 4,096 players, all the masks that it takes": (
        partial(_players, lambda n: ip.Shapley(budget=10**9)),
        4096,
    ),
    "`Concise`, 4,096 columns": (partial(_columns, ip.Concise()), 4096),
    "`PredDiff`, 4,096 columns": (partial(_columns, ip.PredDiff()), 4096),
    "`PredDiff`, a set of 12": (partial(_players, lambda n: ip.PredDiff([range(n)])), 12),
    "`PredDiff`, the 199,396 pairs of 632 players": (partial(_players, lambda n: ip.PredDiff("pairs")), 632),
    "`PredDiff`, 200,000 characters as 3,704 sentences": (_characters, 200_000),
    "`Concise`, 4 words among DistilBERT's 512 tokens": (_tokens, 512),
    "`PredDiff`, 4 regions of 50,000,000 pixels": (_pixels, 50_000_000),
    "Opening and printing a result of 512 MiB": (_file, 1 << 29),
    "An answer of 3 sentences, with 512 parts": (_parts, 512),
    "An answer of 10,000 words in 500 sentences, by replies": (_words, 10_000),
    "10,000 targets of 4 players": (_targets, 10_000),
    "32 targets, with 2,048 outputs kept for each of 131,072 rows": (_kept_outputs, 2048),
    "A series of 4,194,304 steps in 8 spans": (lambda n: _series(n, 1, None, 8, draws=2), 1 << 22),
    "A series of 1,048,576 channels in 4 spans": (lambda n: _series(4, n, None, 4), 1 << 20),
    "`Concise`, a series of 4,096 channels as players": (lambda n: _series(4, n, None, "channels"), 4096),
    "`Concise`, 4,095 entries of a sparse row of 2⁴⁰ columns": (lambda n: _sparse(n, 50, None), 4095),
    "`Concise`, 4,096 units": (lambda n: _units(n, 32, 2, None), 4096),
    "8 units on 10,000 inputs": (lambda n: _units(8, n, 2, None), 10_000),
    "4 units, with 8,192 outputs for each of 8,192 inputs": (lambda n: _units(4, 8192, n, None), 8192),
}
# The limits on a number of like steps. Their work is made of a size and of whether all steps are taken.
_PRODUCTS = {
    "An answer of 256 sentences, with 512 parts": (partial(_parts, 512), 256),
    "262,144 windows of a series, of 1,048,576 values each": (_series_values, 1 << 18),
    "524,288 sparse rows, of 32,768 entries each": (_sparse_entries, 1 << 15),
    "65,536 masks of units, with 8,388,608 activations each": (_activations, 1024),
}


def attempt(name: str, size: str) -> None:
    """Print the seconds and the peak bytes. `size` is "whole", "share", or "past", where only a refusal counts."""
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (_MOST_SECONDS, _MOST_SECONDS))
    is_past = size == "past"
    make, most = (_LIMITS | _PRODUCTS)[name]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        work = make(most + is_past, size != "share") if name in _PRODUCTS else make(most + is_past)
        start = time.process_time()
        try:
            work()
        except ValueError:
            if not is_past:
                raise
        else:
            assert not is_past, f"{name}: input past the limit was not refused"
    print(time.process_time() - start, peak_resident_bytes())


def measure(name: str, is_whole: bool) -> tuple[str, ...]:
    is_share = name in _PRODUCTS and not is_whole
    command = [sys.executable, "-c", "import sys, benchmarks.limits as suite; suite.attempt(*sys.argv[1:])", name]
    seconds, peak = map(float, subprocess.check_output([*command, "share" if is_share else "whole"]).split())
    refusal, _ = map(float, subprocess.check_output([*command, "past"]).split())
    takes = f"{seconds:.{2 if seconds < 0.1 else 1 if seconds < 10 else 0}f} s"
    return name, takes + " for a sixteenth" * is_share, f"{peak / 1e6:,.0f} MB", f"{refusal:.2f} s"


def run(data: Path | None = None, words: Sequence[str] = (), is_whole: bool = False):
    names = [name for name in _LIMITS | _PRODUCTS if not words or any(word in name for word in words)]
    return (measure(name, is_whole) for name in names)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run the rows whose name has one of these; default: all")
    parser.add_argument("--whole", action="store_true", help="take all steps of the longest rows")
    options = parser.parse_args()
    for row in run(words=options.words, is_whole=options.whole):
        print("|", " | ".join(row), "|", flush=True)
