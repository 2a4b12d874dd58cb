import json

import numpy as np
import pytest

from experiments import adversarial_change, on_manifold, preddiff
from experiments.lab import Lab
from tests.support import shared


@pytest.fixture
def lab(tmp_path, distilbert):
    return Lab(shared("data"), tmp_path / "work", tmp_path / "out", toy=True)


def test_the_on_manifold_experiments_run_and_resume(lab, capsys):
    on_manifold.run(lab)
    numbers = (lab.out / "on_manifold.json").read_text()
    assert json.loads(numbers)["theorem 1"] == pytest.approx([1] * 6, abs=0.15)
    assert len(list(lab.out.glob("figure_*.png"))) == 8
    capsys.readouterr()
    on_manifold.run(lab)
    assert "done:" not in capsys.readouterr().out
    assert (lab.out / "on_manifold.json").read_text() == numbers


def test_the_preddiff_experiments_run(lab):
    preddiff.run(lab)
    joint = json.loads((lab.out / "preddiff.json").read_text())["additive, function, mean |joint|"]
    assert joint.pop("ab") > 0.3
    assert max(joint.values()) < 1e-10


def test_the_changes_by_order_are_those_that_were_planted():
    before = np.ones((5, 2, 64))
    after = before + [members.bit_count() for members in range(64)]
    changes = adversarial_change._changes(before, after)
    orders = np.arange(1, 7)
    assert changes["mean"].value == pytest.approx(orders)
    assert changes["sum"].value == pytest.approx(2 * orders * [6, 15, 20, 15, 6, 1])
    assert changes["relative"].value == pytest.approx(orders / (1 + orders / 2))
    assert changes["growth"] == pytest.approx([5 / 3] * 3)
