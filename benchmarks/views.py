"""A result of 100,000 terms, against one of 100."""

import io
from pathlib import Path

import numpy as np
from matplotlib import pyplot

import interplay as ip
from benchmarks.measuring import seconds, share
from interplay.core.subsets import subset_sums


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


def run(shared: Path):
    results = _result(100_000), _result(100)
    for name, view in ("Printing", str), ("Plotting", _plot), ("Reporting", ip.Explanation.to_html):
        times = [seconds(lambda view=view, result=result: view(result), 5) for result in results]
        yield share(f"{name} 100,000 terms, against 100", *times, "2 at most")
