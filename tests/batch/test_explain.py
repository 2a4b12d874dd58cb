import numpy as np
import pandas as pd
import pytest

import interplay as ip
from tests.support import name_of

ROWS = np.random.default_rng(0).normal(size=(70, 4))


@pytest.mark.parametrize("method", [ip.Concise(), ip.PredDiff(top=2), ip.Shapley()], ids=name_of)
def test_rows_share_batches_and_get_the_results_of_explain(method):
    calls = []

    def model(rows):
        calls.append(len(rows))
        return np.tanh(rows.sum(1)) * rows[:, 0]

    results = ip.explain_many(ip.tabular_many(model, ROWS, ROWS, imputer="marginal"), method, seed=3)
    assert len(calls) < len(ROWS) / 2
    assert results == [ip.explain(ip.tabular(model, row, ROWS, imputer="marginal"), method, seed=3) for row in ROWS]


def test_texts_and_pictures(tiny_bert, wordpiece):
    texts = ["not bad", "the film is good"]
    assert ip.explain_many(ip.text_many(tiny_bert, texts, tokenizer=wordpiece)) == [
        ip.explain(ip.text(tiny_bert, text, tokenizer=wordpiece)) for text in texts
    ]
    pictures = np.random.default_rng(0).random((2, 8, 8, 3))
    games = ip.image_many(lambda batch: batch[:, 0, 0, 0], pictures, segments=(2, 2))
    assert [e.prediction for e in ip.explain_many(games)] == pytest.approx(pictures[:, 0, 0, 0])


@pytest.mark.parametrize("many", [ip.text_many, ip.image_many, ip.answer_many])
@pytest.mark.parametrize("table", [pd.DataFrame({"review": ["good", "bad"]}), {"review": ["good", "bad"]}])
def test_the_names_of_columns_are_not_taken_for_inputs(many, table):
    with pytest.raises(TypeError, match="Pass the column"):
        many(lambda inputs: [0.0] * len(inputs), table)


def test_one_game_is_sent_to_explain():
    with pytest.raises(TypeError, match="one game"):
        ip.explain_many(ip.Game.from_table([0, 1]))
