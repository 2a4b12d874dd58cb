import copy
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import interplay as ip
from tests.support import AND_OR_METHODS, name_of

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


ROWS = np.random.default_rng(0).normal(size=(30, 3))
# Each makes a game of a function that gets one number for each input.
ADAPTERS = {
    "tabular": lambda model: ip.tabular(lambda rows: model(rows.sum(1)), ROWS[0], ROWS),
    "text": lambda model: ip.text(lambda texts: model(np.array(list(map(len, texts)), float)), "not bad at all"),
    "image": lambda model: ip.image(lambda pictures: model(pictures.sum((1, 2, 3))), np.tri(6), segments=(2, 2)),
}
each_adapter = pytest.mark.parametrize("adapter", ADAPTERS.values(), ids=ADAPTERS)


@each_adapter
@pytest.mark.parametrize("method", [*AND_OR_METHODS[::2], ip.PredDiff("pairs"), ip.Shapley()], ids=name_of)
@pytest.mark.parametrize("fault", [ZeroDivisionError, KeyboardInterrupt, np.nan])
def test_a_fault_in_the_model_ends_the_work_and_spoils_nothing(adapter, method, fault):
    def model(values):
        if not armed:
            return np.sin(values)
        if isinstance(fault, float):
            return np.append(np.sin(values[1:]), fault)
        raise fault("mine")

    armed = False
    game = adapter(model)
    armed = True
    with pytest.raises(ValueError, match="NaN") if isinstance(fault, float) else pytest.raises(fault, match="mine"):
        ip.explain(game, method)
    armed = False
    assert ip.explain(game, method) == ip.explain(adapter(model), method)


@pytest.mark.parametrize("adapter", [ADAPTERS["tabular"], ADAPTERS["image"]], ids=["tabular", "image"])
def test_a_model_that_is_not_deterministic_is_refused(adapter):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="between calls"):
        adapter(lambda values: values + rng.normal(size=len(values)))


def test_threads_may_share_a_network_and_its_tokenizer(tiny_bert, wordpiece):
    def explain(text):
        return ip.explain(ip.text(model, text, tokenizer=wordpiece))

    model, texts = copy.deepcopy(tiny_bert).train(), ["not bad", "the film is good", "not good !"] * 3
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(explain, texts)) == list(map(explain, texts))
    assert model.training
