"""Starting up in fresh processes, against shap and shapiq. Time on the clock."""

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


def _explaining(script: str, repeats: int) -> tuple[float, float]:
    """The best seconds of the whole process, and of the script after the model is trained."""
    timed, inside = f"{_MODEL}import time; start = time.perf_counter()\n{script}print(time.perf_counter() - start)", []
    whole = seconds(
        lambda: inside.append(subprocess.check_output([sys.executable, "-c", timed], stderr=subprocess.DEVNULL)),
        repeats,
    )
    return whole, min(float(printed.split()[-1]) for printed in inside)


def run(data: Path):
    pandas = _python("-c", "import pandas")
    yield share("import interplay, against import pandas", _python("-c", "import interplay"), pandas)
    yield share("interplay --help, against import pandas", _python("-m", "interplay", "--help"), pandas)

    # The first run of ours compiles into an empty cache.
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        first, later = (_explaining(_OURS, repeats) for repeats in (1, 5))
        peers, shapiq = _explaining(_SHAP + _SHAPIQ, 1), _explaining(_SHAPIQ, 5)
        del os.environ["NUMBA_CACHE_DIR"]
    for place, span in enumerate(("the whole process", "from the import to the result")):
        what = f"A first explanation with compilation, against shap and shapiq together: {span}"
        yield share(what, first[place], peers[place])
        yield faster(f"A later one in a new process, against shapiq: {span}", later[place], shapiq[place])
