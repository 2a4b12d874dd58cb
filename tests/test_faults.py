import os
import signal
import subprocess
import sys

import pytest

import interplay as ip

SOLVE = """
import numpy as np, interplay as ip
ip.explain(ip.Game.from_table(np.arange(64.0) ** 2), ip.Sparsest(gap=1e-9))
print("compiled", flush=True)
"""


def test_ctrl_c_ends_the_solver():
    script = (
        SOLVE + "ip.explain(ip.Game.from_table(np.random.default_rng(0).normal(size=1 << 18)), ip.Sparsest(gap=1e-9))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "compiled\n"
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1.5)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]


def test_the_solver_works_with_nowhere_to_cache():
    # This locator finds a place only for notebook cells, so it stands for a read-only install and home folder.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    assert subprocess.check_output([sys.executable, "-c", SOLVE], env=environment, text=True) == "compiled\n"


def test_a_models_own_error_reaches_the_caller():
    def model(rows):
        if len(rows) > 40:
            raise ZeroDivisionError("mine")
        return rows[:, 0]

    with pytest.raises(ZeroDivisionError, match="mine"):
        ip.explain(ip.tabular(model, [0.5] * 3, [[float(i), i + 1, i + 2] for i in range(30)]))
