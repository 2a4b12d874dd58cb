"""The commands pass on the refusals of input past a limit, with a way out in their own terms."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

MODULE = "tests.cli.test_limits"


def many_classes(rows):
    return np.tanh(np.asarray(rows).sum(axis=1))[:, None] * np.arange(10_001)


def long_reply(messages):
    return " ".join(f"This is fact {number}." for number in range(257))


def write_chat(n_parts):
    parts = [{"part": f"part {number}", "text": "Some words."} for number in range(n_parts)]
    Path("chat.json").write_text(json.dumps([{"role": "user", "content": [*parts, "Why?"]}]))


@pytest.mark.parametrize("rows", [(), ("--rows", "all", "--out", "run")])
def test_too_many_targets(cli, rows):
    pd.DataFrame(np.random.default_rng(0).normal(size=(8, 2)), columns=["a", "b"]).to_csv("rows.csv", index=False)
    with pytest.raises(SystemExit, match=r"10,001 targets, and the limit is 10,000.*--target"):
        cli("table", f"{MODULE}:many_classes", "rows.csv", "--returns", "logits", "--each-target", *rows)
    assert not Path("run", "run.json").exists()


def test_too_many_parts_sentences_and_words(cli):
    command = "answer", f"{MODULE}:long_reply", "chat.json"
    write_chat(513)
    with pytest.raises(SystemExit, match=r"513 parts or sentences, and the limit is 512.*Join"):
        cli(*command)
    write_chat(512)
    with pytest.raises(SystemExit, match=r"257 sentences.*--span.*--whole"):
        cli(*command)
    with pytest.raises(SystemExit, match=r"10,001 words.*--text"):
        cli(*command, "--text", "word " * 10_001)
