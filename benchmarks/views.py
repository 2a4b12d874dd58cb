"""A result of 100,000 terms, against one of 100, and the page of a run of 100,000 rows."""

import io
import shutil
import tempfile
from pathlib import Path

import numpy as np
from matplotlib import pyplot

import interplay as ip
from benchmarks.measuring import Row, processor_seconds, seconds, share
from interplay.core.subsets import subset_sums

_TIME_OF_NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def _result(n_terms: int):
    """An explanation of 17 players with this many random AND terms."""
    rng = np.random.default_rng(0)
    effects = np.zeros(2**17)
    sizes = rng.normal(size=n_terms)
    non_empty_sets = 1 + rng.choice(len(effects) - 1, n_terms, replace=False)
    effects[non_empty_sets] = sizes
    return ip.explain(ip.Game.from_table(subset_sums(effects)), ip.Harsanyi())


def _plot(result):
    result.plot().figure.savefig(io.BytesIO())
    pyplot.close()


def _seconds_to_open(page: str) -> tuple[float, float]:
    """Until the first frame with all charts, in a new tab: on the clock, and in processor time of the tab's process."""
    from playwright.sync_api import sync_playwright

    times = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "run.html")
        path.write_text(page, encoding="utf-8")
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        for _ in range(3):
            tab = browser.new_page()
            tools = tab.context.new_cdp_session(tab)
            tools.send("Performance.enable")
            tab.goto(path.as_uri())
            tab.wait_for_selector("body[data-ready]")
            milliseconds = tab.evaluate(_TIME_OF_NEXT_FRAME)
            metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
            times.append((milliseconds / 1000, metrics["ProcessTime"]))
            tab.close()
    return min(times)


def page_of_a_run(n_columns: int, index: str) -> Row:
    import lightgbm

    rows = np.random.default_rng(0).normal(size=(100_000, n_columns))
    values = rows[:, :30].sum(axis=1) + 3 * rows[:, 0] * rows[:, 1]
    model = lightgbm.LGBMRegressor(n_estimators=20, verbose=-1).fit(rows[:5000], values[:5000])
    explained = ip.explain_many(ip.tabular_many(model, rows, rows[:50]), ip.Shapley(index), parallel=False)
    pages = []
    writing = processor_seconds(lambda: pages.append(explained.to_html()), 1)
    opening, processor = _seconds_to_open(pages[0])
    return Row(
        f"The page of 100,000 rows of {n_columns} columns, by {index}",
        f"{len(pages[0].encode()) / 1e6:.1f} MB, written in {writing:.1f} s of processor time, "
        f"opens in {opening:.2f} s ({processor:.2f} s of processor time)",
    )


def run(data: Path):
    results = _result(100_000), _result(100)
    for name, view in ("Printing", str), ("Plotting", _plot), ("Reporting", ip.Explanation.to_html):
        times = [seconds(lambda view=view, result=result: view(result), 5) for result in results]
        yield share(f"{name} 100,000 terms, against 100", *times)
    for n_columns in 14, 200:
        for index in "SV", "k-SII":
            yield page_of_a_run(n_columns, index)
