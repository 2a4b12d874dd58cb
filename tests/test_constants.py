"""The sweeps in benchmarks/constants name real constants, and really change them."""

import importlib
import sys
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants import harness, setting
from benchmarks.constants.areas import all_sweeps
from benchmarks.constants.tables import table
from benchmarks.constants.unswept import UNSWEPT

_SOURCE = """
from functools import cache
from interplay._utils.numba import inner_kernel, kernel

SIZE = 3
DOUBLED = 2 * SIZE

def by_default(size=SIZE):
    return size

@cache
def memoised():
    return SIZE

@inner_kernel
def _frozen():
    return SIZE

@kernel
def compiled():
    return _frozen()
"""
_USER = """
from interplay.trial_source import DOUBLED, SIZE, by_default, compiled, memoised

def readings():
    return [SIZE, DOUBLED // 2, by_default(), memoised(), compiled()]
"""


def test_every_listed_constant_exists_and_has_another_value_to_try():
    sweeps = [sweep for area in all_sweeps().values() for sweep in area]
    assert len(set(map(str, sweeps))) == len(sweeps)
    for sweep in sweeps:
        in_use = setting.value_of(sweep.constant)
        assert any(not np.array_equal(value, in_use) for value in sweep.candidates or harness.neighbours(in_use))
    for modules in UNSWEPT.values():
        for module, names in modules.items():
            for name in names.split():
                setting.value_of((f"interplay.{module}", name))
                assert f"{module}.{name}" not in map(str, sweeps)


def test_a_value_reaches_every_copy_and_is_taken_back(tmp_path, monkeypatch):
    (tmp_path / "trial_source.py").write_text(_SOURCE)
    (tmp_path / "trial_user.py").write_text(_USER)
    monkeypatch.setattr(ip, "__path__", [*ip.__path__, str(tmp_path)])
    try:
        user = importlib.import_module("interplay.trial_user")
        assert user.readings() == [3] * 5
        with setting.set_to(("interplay.trial_source", "SIZE"), 7):
            assert user.readings() == [7] * 5
        assert user.readings() == [3] * 5
    finally:
        for name in "trial_source", "trial_user":
            del sys.modules[f"interplay.{name}"], vars(ip)[name]


def _cases(data, seed):
    def misfit(effect):
        game = ip.Game(lambda masks: masks.sum(1) + effect * masks[:, :2].all(1), 4)
        return {"misfit": 1 - ip.explain(game, ip.Concise(others=False)).fidelity}

    return [lambda: misfit(1.0), lambda: misfit(1.1)]


def test_a_sweep_moves_its_figures_or_says_that_it_did_not():
    objective = harness.Objective(_cases, {"misfit": 1})

    def run(module, name, value):
        return harness.run(harness.Sweep(module, name, objective, [value]), Path())

    moved = run("methods.concise.short.evidence", "_MIN_EFFECT_SHARE", 2.0)
    assert moved.verdict == harness.LOWEST
    assert moved.excess(moved.trials[1])[0] > 0.01
    assert "in use, picked" in table(moved)
    assert run("methods.concise.short.evidence", "_MIN_EFFECT_SHARE", 0.001).verdict == harness.NO_EFFECT
    assert run("methods.shapley.search", "_MIN_SEEDS", 1).verdict == harness.NOT_READ
