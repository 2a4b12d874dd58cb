import functools
import importlib
import io
import os
import pickle
import re
import subprocess
import sys
import threading

import lightgbm
import numba
import numpy as np
import pandas as pd
import pytest
import torch
import xgboost
from sklearn import ensemble, linear_model, neighbors, neural_network, pipeline, preprocessing, svm

from interplay.core.identity.fingerprint import content_in_use, fingerprint

X = np.random.default_rng(0).normal(size=(80, 3))
Y = X[:, 0] * X[:, 1] > 0
ESTIMATORS = {
    "forest": lambda: ensemble.RandomForestClassifier(5, random_state=0),
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(max_iter=5, random_state=0),
    "pipeline": lambda: pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
    "neighbours": lambda: neighbors.KNeighborsClassifier(algorithm="kd_tree"),
    "svm": svm.SVC,
    "mlp": lambda: neural_network.MLPClassifier(4, tol=1, random_state=0),
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=5),
    "lightgbm": lambda: lightgbm.LGBMClassifier(n_estimators=5, verbose=-1),
}


def in_use(model, call):
    call(model)
    return content_in_use([model], lambda: call(model)).digests()[0]


@pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)
def test_an_estimator_is_the_same_after_saving_or_refitting_and_another_after_retraining(make):
    def digest(model):
        return in_use(model, lambda model: model.predict(X[:2]))

    model = make().fit(X, Y)
    assert digest(model) == digest(pickle.loads(pickle.dumps(model))) == digest(make().fit(X, Y))
    assert digest(model) != digest(make().fit(X, Y ^ (np.arange(80) == 3)))


def defined(source):
    exec(source, names := {"__name__": "rules", "np": np, "functools": functools, "numba": numba, "os": os})
    return names["f"]


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return x + {}",
        "def f(x, k={}): return x + k",
        "def f(x, *, k={}): return x + k",
        "K = np.array([{}])\ndef f(x): return x + K",
        "def g(): return {}\ndef f(x): return [g() for _ in x]",
        "f = (lambda k: lambda x: x + k)({})",
        "f = functools.partial(np.add, {})",
        "@functools.cache\ndef f(x): return x + {}",
        "@numba.njit\ndef f(x): return x + {}",
        "@np.vectorize\ndef f(x): return x + {}",
        "class Base:\n  k = {}\nclass M(Base):\n  def __call__(self, x): return x + self.k\nf = M()",
        "class M:\n  @property\n  def k(self): return {}\n  def run(self, x): return x + self.k\nf = M().run",
        "class M:\n  __slots__ = ('k',)\nf = M(); f.k = {}",
        "RULES = {{'a': lambda x: {}}}\ndef f(x): return RULES['a'](x)",
        "def f(x): return x in {{'a', 'b', {}}}",
        "def f(x): return f(x - 1) if x else {}",
        "def f(x): return x + f.k\nf.k = {}",
    ],
)
def test_a_rule_is_known_wherever_it_is_written(source):
    first, moved, other = (defined("\n" * lines + source.format(k)) for lines, k in [(0, 1), (9, 1), (0, 2)])
    assert fingerprint(first) == fingerprint(moved) != fingerprint(other)


def test_a_global_that_is_not_read_does_not_count():
    assert len({fingerprint(defined(f"age = {k}\ndef f(rows): return rows.age")) for k in (1, 2)}) == 1


def test_the_users_modules_and_environment_count(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_rules.py").write_text("LIMIT = 1\nUNUSED = 1\n")
    module = importlib.import_module("my_rules")
    monkeypatch.setitem(sys.modules, "my_rules", module)
    for source in "import my_rules\ndef f(x): return my_rules.LIMIT", "def f(x):\n from my_rules import LIMIT":
        before = fingerprint(function := defined(source))
        module.UNUSED += 1
        assert fingerprint(function) == before
        module.LIMIT += 1
        assert fingerprint(function) != before
    before = fingerprint(function := defined("def f(x): return float(os.environ['WEIGHT'])"))
    monkeypatch.setenv("WEIGHT", "2")
    assert fingerprint(function) != before


def test_what_a_call_changes_does_not_count_but_its_neighbours_do():
    def digest(calls, weight):
        state, log, lock = {"calls": calls, "weight": weight}, [0] * calls, threading.Lock()

        def model():
            with lock:
                state["calls"] += 1
                log.append(0)
            return state["weight"]

        return in_use(model, lambda model: model())

    assert digest(0, 2) == digest(500, 2) != digest(0, 3)


def test_frames_count_by_their_values_and_types():
    frame = pd.DataFrame({"a": [1.0, 2], "b": [3.0, None], "c": pd.Categorical(["x", "y"]), "d": ["p", None]})
    assert fingerprint(frame) == fingerprint(pd.concat([frame[[name]] for name in frame], axis=1))
    others = [frame.assign(a=[1.0, 3]), frame.astype({"a": "f4"}), frame.assign(d=["p", "q"]), frame[::-1]]
    others.append(frame.assign(c=frame.c.cat.reorder_categories(["y", "x"])))
    assert len(set(map(fingerprint, [frame, *others]))) == 6


def test_a_module_counts_by_its_weights_and_layers():
    def make(activation=torch.nn.ReLU, seed=0, dtype=torch.float32):
        torch.manual_seed(seed)
        return torch.nn.Sequential(torch.nn.Linear(3, 2), activation()).to(dtype)

    torch.save(make(), file := io.BytesIO())
    assert fingerprint(make()) == fingerprint(torch.load(io.BytesIO(file.getvalue()), weights_only=False).eval())
    assert len(set(map(fingerprint, [make(), make(seed=1), make(torch.nn.Tanh), make(dtype=torch.bfloat16)]))) == 4


def test_a_digest_is_the_same_in_every_process():
    script = """
import dataclasses, enum, numpy as np
from sklearn.tree import DecisionTreeRegressor
from interplay.core.identity.fingerprint import fingerprint
Kind = enum.Enum("Kind", "a b")
@dataclasses.dataclass
class Model:
    words: set
    tree: object
    def __call__(self, x): return x in {"p", "q", "r"} or Kind.a
print(fingerprint(Model({"not", "bad", ("a", "b")}, DecisionTreeRegressor(random_state=0).fit(np.eye(4), range(4)))))
"""
    runs = [
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"
    ]
    assert runs[0] == runs[1]


def test_a_regular_expression_counts_as_its_text_and_flags():
    patterns = re.compile("a"), re.compile("b"), re.compile("a", re.IGNORECASE)
    assert len(set(map(fingerprint, patterns))) == 3


def test_a_generation_config_is_the_same_in_every_process(tmp_path, monkeypatch):
    from transformers import GenerationConfig

    GenerationConfig(eos_token_id=2).save_pretrained(tmp_path)
    here = GenerationConfig.from_pretrained(tmp_path)
    monkeypatch.setattr(GenerationConfig, "__hash__", lambda config: 7)  # As another seed of Python's hash would.
    elsewhere = GenerationConfig.from_pretrained(tmp_path)
    assert vars(here) != vars(elsewhere)
    assert fingerprint(here) == fingerprint(elsewhere)
    elsewhere.eos_token_id = 3
    assert fingerprint(here) != fingerprint(elsewhere)
