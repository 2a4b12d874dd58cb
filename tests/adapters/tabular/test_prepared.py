"""A model that is set up once gives each row what `tabular` gives it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import interplay as ip

NUMBERS = np.random.default_rng(0).normal(size=(120, 4))
CLASSES = NUMBERS[:, :3].argmax(1)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (LogisticRegression(), {}),
        (LogisticRegression(), {"target": (0, 2)}),
        (LinearSVC(), {}),
        (GaussianNB(), {"output": "log-odds"}),
        (RandomForestClassifier(5, random_state=0), {}),
    ],
)
def test_many_rows_get_the_targets_and_predictions_of_their_own_games(model, options):
    games = ip.tabular_many(model.fit(NUMBERS, CLASSES), NUMBERS[:20] * 3, NUMBERS, **options)
    found = games.prepared.predictions(games.inputs[:])
    assert [found.readouts[number].target for number in found.readout_of_row] == [game.target for game in games]
    np.testing.assert_allclose(found.scores, [game.prediction() for game in games])


def test_games_keep_the_index_and_the_typed_values_of_their_rows():
    rows = pd.DataFrame({"n": [1, 2, 3], "kind": ["a", "b", "a"]}, index=["x", "y", "z"])
    games = ip.tabular_many(lambda frame: frame.n * 2.0, rows, rows)
    assert games.index.equals(rows.index)
    pd.testing.assert_frame_equal(games.frame(1, 3), rows[1:])
