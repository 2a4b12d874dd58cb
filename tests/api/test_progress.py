"""One bar for all the work, on a clock that only the model moves."""

import io

import numpy as np
import pytest

import interplay as ip
from interplay._utils import progress
from interplay._utils.progress_bar import Bar, format_duration
from interplay.methods.concise import method as concise


class Watcher:
    """Keeps, for each bar, the time, label, share and seconds left of every update."""

    def __init__(self):
        self.now = 0.0
        self.bars = []

    def score(self, masks):
        self.now += 0.1 * len(masks)
        return np.tanh(masks @ np.linspace(-1, 2, masks.shape[1]))

    def game(self, n_players=7):
        return ip.Game(self.score, n_players, lambda seed: self.game(n_players), batch_size=8)

    def only_bar(self):
        [updates] = self.bars
        times, labels, shares, seconds_left = map(np.array, zip(*updates, strict=True))
        assert (np.diff(shares) >= 0).all()
        return times, labels, shares, seconds_left


@pytest.fixture
def watcher(monkeypatch):
    watcher = Watcher()

    class RecordingBar(Bar):
        def __init__(self):
            super().__init__()
            watcher.bars.append([])

        def show(self, label, elapsed, seconds_left):
            super().show(label, elapsed, seconds_left)
            watcher.bars[-1].append((watcher.now, label, self._share, seconds_left))

    watcher.terminal = io.StringIO()
    watcher.terminal.isatty = lambda: True
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("rich.console.Console.file", watcher.terminal)
    monkeypatch.setattr("time.perf_counter", lambda: watcher.now)
    monkeypatch.setattr(progress, "Bar", RecordingBar)
    return watcher


@pytest.mark.parametrize(
    "work",
    [
        lambda watcher: ip.explain(watcher.game(10), reruns=2),
        lambda watcher: ip.explain(watcher.game(20), ip.Concise(budget=600)),
        lambda watcher: ip.explain(watcher.game(20), ip.Harsanyi(), focus=6),
        lambda watcher: ip.stability(watcher.game(), ip.Harsanyi()),
        lambda watcher: ip.explain_many([watcher.game() for _ in range(3)], ip.Harsanyi()),
        lambda watcher: ip.explain_many(
            ip.text_many(lambda texts: watcher.score(np.ones((len(texts), 2))), ["a b c d e f"] * 100), ip.Harsanyi()
        ),
    ],
)
def test_one_bar_follows_all_the_work(watcher, work):
    work(watcher)
    times, _, shares, seconds_left = watcher.only_bar()
    late = times > 0.2 * watcher.now
    assert shares[late] == pytest.approx(times[late] / watcher.now, abs=0.15)
    assert seconds_left[late] == pytest.approx(watcher.now - times[late], abs=0.2 * watcher.now)
    assert "left" in watcher.terminal.getvalue()


def test_the_fits_of_further_targets_are_on_the_bar(watcher, monkeypatch):
    fit = concise.short_fit

    def slow_fit(*args, **kwargs):
        watcher.now += 10
        return fit(*args, **kwargs)

    monkeypatch.setattr(concise, "short_fit", slow_fit)
    ip.explain_each(ip.Game(lambda masks: masks * 1.0, 5, targets=list("abcde")))
    assert watcher.only_bar()[3].tolist() == [40, 30, 20, 10]


def test_a_method_without_a_cost_has_a_bar_without_a_time(watcher):
    class Table(ip.Method):
        def run(self, game, context):
            return ip.Attribution.from_values(game, context.table(game)[:7], prediction=1, baseline=0, index="x")

    ip.explain(watcher.game(), Table())
    assert set(watcher.only_bar()[3]) == {None}


def test_the_bar_is_free_again_after_an_error(watcher):
    with pytest.raises(ValueError, match="finite"):
        ip.explain(ip.Game(lambda masks: watcher.score(masks) + (np.inf if watcher.now > 5 else 0), 8, batch_size=8))
    ip.explain(watcher.game())
    assert len(watcher.bars) == 2


def test_durations_are_short():
    texts = [format_duration(seconds) for seconds in (0, 0.0123, 4.26, 75, 600, 9000, 4e6)]
    assert texts == ["0 s", "0.012 s", "4.3 s", "75 s", "10 min", "2.5 h", "1,111 h"]
