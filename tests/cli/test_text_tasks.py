"""The options of `interplay text` for tags and queries."""

import copy
from pathlib import Path

import pytest
import torch
import transformers


@pytest.fixture
def save(tiny_bert, wordpiece, tmp_path):
    def saved(head, labels):
        config = copy.deepcopy(tiny_bert.config)
        config.id2label = dict(enumerate(labels))
        torch.manual_seed(0)
        getattr(transformers, head)(config).save_pretrained(tmp_path / head)
        copy.deepcopy(wordpiece).save_pretrained(tmp_path / head)
        return tmp_path / head

    return saved


def test_a_tag_and_a_span(cli, save):
    tagger = save("BertForTokenClassification", ["O", "B-LOC"])
    printed = cli("text", tagger, "not bad film", "--tag-of", "bad", "--target", "B-LOC")
    assert all(words in printed for words in ("for “bad”.", "+ toward B-LOC, − toward O"))
    reader = save("BertForQuestionAnswering", ["start", "end"])
    printed = cli("text", reader, "good", "not bad", "--target", "bad", "--target", "not")
    assert "+ toward 'bad', − toward 'not'" in printed


def test_a_query_with_sentences_and_with_a_file(cli, save):
    reranker = save("BertForSequenceClassification", ["LABEL_0"])
    printed = cli("text", reranker, "Good film! Bad cafe!", "--query", "good", "--players", "sentences")
    assert "match with 'good'" in printed.splitlines()[0]
    assert "Good film!" in printed
    Path("lines.txt").write_text("not bad\ngood film\n")
    assert "film" in cli("text", reranker, "lines.txt", "--rows", "all", "--out", "run", "--query", "good")


def test_the_name_of_a_file_is_not_explained_as_a_text(cli):
    Path("reviews.csv").write_text("not bad\n")
    with pytest.raises(SystemExit, match="add --rows"):
        cli("text", "any-model", "reviews.csv")
