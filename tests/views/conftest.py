import matplotlib
import numpy as np
import pytest

import interplay as ip
from tests.support import network_tables, noise_game, planted_game, saturating_game, table_game
from tests.views import browsers

matplotlib.use("Agg")
ODD = ["<script>alert(1)</script>", "$x_1$ and $\\bad$", "[bold]", "=1+1", "مرحبا", "中文 😀"]
TEXT = "<b>not</b> $x_1$ bad مرحبا 中 😀"


def _words(texts):
    return [
        3.0 * ("not" in text and "bad" in text) - 2 * ("中" in text or "😀" in text) + len(text) / 20 for text in texts
    ]


def _picture():
    pixels = np.random.default_rng(0).random((40, 60, 3))
    return ip.image(lambda p: p[:, 0, 0, 0] * p[:, -1, -1, 0] + p[:, 0, -1, 1], pixels, segments=(2, 3))


def _long_text():
    weights = np.random.default_rng(0).normal(size=200)

    def model(texts):
        present = np.array([np.isin(np.arange(200), [int(word[4:]) for word in text.split()]) for text in texts])
        return present @ weights / 9 + 4 * present[:, [3, 150]].all(1) - 3 * present[:, [20, 21, 190]].any(1)

    return ip.text(model, " ".join(f"word{place}" for place in range(200)))


def _own_values(game):
    values = {(0, 1): 2.0, (2, 3, 4): -1.0}
    low = {members: value - 0.5 for members, value in values.items()}
    high = {members: value + 0.5 for members, value in values.items()}
    return ip.Attribution.from_values(game, values, prediction=1, baseline=0, index="<gain>", low=low, high=high)


_MAKERS = {
    "odd": lambda: ip.explain(table_game(network_tables(0, 6), players=ODD), ip.Concise(terms=4)),
    "long names": lambda: ip.explain(
        table_game(network_tables(0, 12), players=[f"{'a rather long name ' * 3}{i:03}" for i in range(12)]),
        ip.OnManifold(gap=0.05),
    ),
    "three": lambda: ip.explain(planted_game({("and", (0, 1)): 2e4, ("or", (1, 2)): -1e4}, 3)),
    "curve": lambda: ip.explain(saturating_game(8), ip.Concise(terms=5)),
    "sampled curve": lambda: ip.explain(saturating_game(24, noise=0.05), ip.Concise(budget=1500)),
    "noise": lambda: ip.explain(noise_game(6)),
    "constant": lambda: ip.explain(ip.Game.from_table(np.ones(8))),
    "text": lambda: ip.explain(ip.text(_words, TEXT)),
    "focus": lambda: ip.explain(ip.text(_words, TEXT), ip.Sparsest(), focus=3),
    "long text": lambda: ip.explain(_long_text()),
    "image": lambda: ip.explain(_picture()),
    "reference": lambda: ip.explain(_picture(), ip.PredDiff(reference=0)),
    "intervals": lambda: ip.explain(
        ip.tabular(lambda x: x.prod(1), [2, 3, 1], np.random.default_rng(0).random((50, 3))), ip.PredDiff("pairs")
    ),
    "indices": lambda: ip.explain(table_game(network_tables(0, 6), players=ODD), ip.Shapley("FSII")),
    "own values": lambda: _own_values(table_game(network_tables(0, 6), players=ODD)),
    "own zeros": lambda: ip.Attribution.from_values(
        ip.text(_words, "not bad"), [0, 0], prediction=0, baseline=0, index="$gain$"
    ),
    "own terms": lambda: ip.Explanation.from_terms(
        _picture(), {("and", (0, 5)): 2.0, ("or", (1, 2)): -1.0}, prediction=1.5, baseline=0
    ),
    "own nothing": lambda: ip.Explanation.from_terms(ip.Game.from_table(np.ones(8)), {}, prediction=1, baseline=1),
}


_ANALYSES = {
    "stability": lambda: ip.stability(
        planted_game({("and", (0, 1)): 2, ("or", (1, 2, 3)): -1}, 4, jitter=0.1), ip.Harsanyi()
    ),
    "comparison": lambda: ip.compare(
        *(ip.explain(table_game(network_tables(seed, 6), players=ODD)) for seed in (0, 1))
    ),
    "faithfulness": lambda: ip.faithfulness(table_game(network_tables(0, 6)), range(6)),
}


@pytest.fixture(params=[*_MAKERS, *_ANALYSES])
def record(request, results):
    return results[request.param]


@pytest.fixture(scope="session")
def results():
    return {name: make() for name, make in (_MAKERS | _ANALYSES).items()}


@pytest.fixture(params=_MAKERS)
def result(request, results):
    return results[request.param]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield browsers.launch_chromium(playwright)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with browsers.running_firefox(tmp_path_factory.mktemp("firefox")) as client:
        yield client


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's report, or a page's HTML, in Chromium at a phone's width."""
    with browsers.visiting(browser, tmp_path) as open_page:
        yield open_page
