"""Equal rows go to a tree model once."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier

import interplay as ip
from interplay.adapters.tabular.numeric import gaps
from interplay.adapters.tabular.row_model import call_directly
from interplay.adapters.tabular.trees.ensemble import Ensemble
from interplay.batch import repeats


def test_preddiff_sends_fewer_rows_reads_no_leaves_and_gives_the_results_of_explain(monkeypatch):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.integers(3, size=(300, 3)), rng.normal(size=300)])
    model = GradientBoostingClassifier(n_estimators=10, random_state=0).fit(rows, rows[:, 0] * rows[:, 3] > 0.3)
    method = ip.PredDiff(top=2, draws=100)
    expected = [ip.explain(ip.tabular(model, row, rows, imputer="marginal"), method) for row in rows[:20]]

    sent = []
    readings = []
    games = ip.tabular_many(model, rows[:20], rows, imputer="marginal")
    predict = model._raw_predict
    monkeypatch.setattr(model, "_raw_predict", lambda batch: sent.append(len(batch)) or predict(batch))
    monkeypatch.setattr(Ensemble, "__init__", lambda *arguments: readings.append(arguments))
    assert ip.explain_many(games, method, parallel=False) == expected
    assert 0 < sum(sent) < 0.6 * sum(result.calls for result in expected)
    assert not readings


@pytest.mark.parametrize("collides", [False, True])
def test_rows_are_equal_only_if_their_bits_are(monkeypatch, collides):
    if collides:
        monkeypatch.setattr(repeats, "_hashes", lambda bits: np.zeros(len(bits), np.uint64))
    rows = np.tile([0.0, -0.0, 1.0, *gaps([0, 1])], 3)[:, None]
    sent = []

    def model(batch):
        sent.append(len(batch))
        return batch

    assert repeats.without_repeats(call_directly)(model, rows, 100).tobytes() == rows.tobytes()
    assert sent == [15 if collides else 5]
