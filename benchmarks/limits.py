"""Input at each limit and just past it, in a process with a cap on memory and time. The models cost next to nothing."""

import contextlib
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.measuring import peak_resident_bytes

HEADINGS = "Input at the limit", "Takes", "Peak memory", "Just past it, refused in"
_MOST_BYTES, _MOST_SECONDS = 4 << 30, 600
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


# What makes the work of a size, and the largest size allowed.
_LIMITS = {
    "`OnManifold`, 14 players": (partial(_players, lambda n: ip.OnManifold()), 14),
    "`OnManifold`, 64 tables of 10 players": (lambda k: _players(lambda n: ip.OnManifold(k - 1), 10), 64),
    "`Sparsest`, 18 players": (partial(_players, lambda n: ip.Sparsest()), 18),
    "`Harsanyi`, 20 players": (partial(_players, lambda n: ip.Harsanyi()), 20),
    '`Shapley("FSII")`, 20 players': (partial(_players, lambda n: ip.Shapley("FSII")), 20),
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
}


def _attempt(name: str, past: int) -> None:
    """Print the seconds and the peak bytes. Past the limit, only a refusal counts."""
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    make, most = _LIMITS[name]
    work, start, refused = make(most + past), time.perf_counter(), False
    try:
        work()
    except ValueError:
        if not (refused := bool(past)):
            raise
    assert refused == bool(past)
    print(time.perf_counter() - start, peak_resident_bytes())


def measure(name: str) -> tuple[str, ...]:
    command = [sys.executable, "-m", "benchmarks.limits", name]
    (seconds, peak), (refusal, _) = (
        map(float, subprocess.check_output([*command, past], timeout=_MOST_SECONDS).split()) for past in "01"
    )
    return (
        name,
        f"{seconds:.{2 if seconds < 0.1 else 1 if seconds < 10 else 0}f} s",
        f"{peak / 1e6:,.0f} MB",
        f"{refusal:.2f} s",
    )


def run(data: Path):
    return map(measure, _LIMITS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        _attempt(sys.argv[1], int(sys.argv[2]))
