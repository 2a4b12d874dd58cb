"""Starting up, in fresh processes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import faster, seconds, share

_MODEL = """
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor
rows, values = load_diabetes(return_X_y=True)
model = GradientBoostingRegressor(random_state=0).fit(rows, values)
"""
_OURS = "import interplay as ip; print(ip.explain(ip.tabular(model, rows[0], rows)))\n"
_SHAP = "import shap; shap.Explainer(model, rows)(rows[:1])\n"
_SHAPIQ = "import shapiq; shapiq.TabularExplainer(model.predict, rows, max_order=2).explain(rows[0], budget=1024)\n"


def _python(*arguments: str, repeats: int = 5) -> float:
    return seconds(lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), repeats)


def run(shared: Path):
    pandas = _python("-c", "import pandas")
    yield share("import interplay, against import pandas", _python("-c", "import interplay"), pandas, "1 at most")
    yield share("interplay --help, against import pandas", _python("-m", "interplay", "--help"), pandas, "1 at most")

    # The first run of each compiles into an empty cache.
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        first, later = (_python("-c", _MODEL + _OURS, repeats=repeats) for repeats in (1, 3))
        peers, shapiq = _python("-c", _MODEL + _SHAP + _SHAPIQ, repeats=1), _python("-c", _MODEL + _SHAPIQ, repeats=3)
        del os.environ["NUMBA_CACHE_DIR"]
    yield share("A first explanation with compilation, against shap and shapiq together", first, peers, "1 at most")
    yield faster("A later one in a new process, against shapiq", later, shapiq, "2×")
