"""Texts and pictures of a data set share batches."""

import itertools

import numpy as np
import pytest
import torch

import interplay as ip
from interplay.adapters.text import token_model
from interplay.adapters.text.network import Network

WORDS = ["not", "bad", "the", "film", "is", "good"]
TEXTS = [" ".join(np.roll(WORDS, index)[: 2 + index % 3]) for index in range(24)]
EXACT = ip.Harsanyi()


class Judge:
    def __init__(self):
        self.sizes = []

    def __call__(self, texts):
        self.sizes.append(len(texts))
        return [text.count("bad") - 2.0 * ("not bad" in text) + len(text) / 8 for text in texts]


def assert_as_alone(games, results, method=EXACT):
    for game, result in zip(games, results, strict=True):
        alone = ip.explain(game, method)
        assert result.prediction == pytest.approx(alone.prediction, abs=1e-5)
        assert result.totals.tolist() == pytest.approx(alone.totals.tolist(), abs=1e-5)


@pytest.fixture
def shapes(tiny_bert):
    """The shape of the ids in each pass."""
    seen = []

    def record(module, args, kwargs, returned):
        seen.append(tuple(kwargs["input_ids"].shape))

    with tiny_bert.register_forward_hook(record, with_kwargs=True):
        yield seen


@pytest.mark.parametrize("batch_size", [None, 10])
def test_a_function_gets_fewer_and_larger_calls(batch_size):
    judge = Judge()
    games = ip.text_many(judge, TEXTS, batch_size=batch_size)
    results = ip.explain_many(games)
    most = batch_size or 64
    assert max(judge.sizes) == most
    assert len(judge.sizes) <= sum(judge.sizes) / most + 12
    assert results == [ip.explain(game) for game in games]


def test_a_function_whose_answer_depends_on_its_batch_is_not_merged():
    def padded(texts):
        longest = max(len(text.split()) for text in texts)
        return [text.count("bad") / longest for text in texts]

    games = ip.text_many(padded, TEXTS, mask_token="_")
    assert_as_alone(games, ip.explain_many(games, EXACT))


def test_a_bad_text_fails_alone(tmp_path):
    def picky(texts):
        if "good" in texts:
            raise ValueError("too good")
        return Judge()(texts)

    with pytest.warns(UserWarning, match="inputs failed"):
        run = ip.explain_many(ip.text_many(picky, TEXTS), EXACT, out=tmp_path, key="picky")
    assert run.errors.index.tolist() == [index for index, text in enumerate(TEXTS) if "good" in text]


def test_the_noise_of_a_function_that_does_not_repeat_itself_is_measured():
    rng = np.random.default_rng(0)
    games = ip.text_many(lambda texts: rng.normal(size=len(texts)), TEXTS[:3], returns="values")
    assert all(0.3 < result.score_noise < 2 for result in ip.explain_many(games))


def test_finished_texts_are_stored_while_others_wait(tmp_path):
    judge = Judge()

    def stopping(texts):
        if sum(judge.sizes) > 600:
            raise KeyboardInterrupt
        return judge(texts)

    texts = ["not bad is the film good at"] * 40  # Each has 128 masks.
    with pytest.raises(KeyboardInterrupt):
        ip.explain_many(ip.text_many(stopping, texts), EXACT, out=tmp_path, key="judge")
    assert ip.Run(tmp_path).inputs.index.tolist()[:3] == [0, 1, 2]
    assert len(ip.explain_many(ip.text_many(Judge(), texts), EXACT, out=tmp_path, key="judge")) == 40
    assert len(list((tmp_path / "results").iterdir())) == 40


def test_only_a_few_texts_are_under_way(tmp_path):
    started = set()

    def judge(texts):
        started.update(word for text in texts for word in text.split())
        assert len(started) - len(list(tmp_path.glob("results/*"))) <= 33
        return [float(len(text)) for text in texts]

    run = ip.explain_many(ip.text_many(judge, [f"w{index}" for index in range(70)]), EXACT, out=tmp_path, key="k")
    assert run.errors.empty


@pytest.mark.parametrize("masking", [None, "deletion"])
def test_a_processor_gets_fewer_passes_and_no_padding(tiny_bert, wordpiece, shapes, masking):
    games = ip.text_many(tiny_bert, TEXTS, tokenizer=wordpiece, masking=masking)
    results = ip.explain_many(games, EXACT)
    merged = shapes.copy()
    shapes.clear()
    assert_as_alone(games, results)
    assert len(merged) < len(shapes) / 2
    assert sum(map(np.prod, merged)) <= 1.05 * sum(map(np.prod, shapes))


@pytest.mark.parametrize("heeds_mask", [True, False])
def test_an_accelerator_gets_padded_rows_if_they_give_the_same(tiny_bert, wordpiece, shapes, monkeypatch, heeds_mask):
    set_up = Network.__init__

    def as_accelerator(self, *args):
        set_up(self, *args)
        self.is_on_cpu = False

    def forget_mask(module, args, kwargs):
        if not heeds_mask:
            kwargs["attention_mask"] = torch.ones_like(kwargs["attention_mask"])

    widths = []
    join = token_model.joined
    monkeypatch.setattr(Network, "__init__", as_accelerator)
    monkeypatch.setattr(
        token_model,
        "joined",
        lambda pieces, pad: widths.append({p.inputs["input_ids"].shape[1] for p in pieces}) or join(pieces, pad),
    )
    games = ip.text_many(tiny_bert, TEXTS, tokenizer=wordpiece)
    with tiny_bert.register_forward_pre_hook(forget_mask, with_kwargs=True):
        results = ip.explain_many(games, EXACT)
        n_passes = len(shapes)
        assert_as_alone(games, results)
    assert max(map(len, widths)) == 3
    assert (n_passes < len(TEXTS)) == heeds_mask


def test_the_model_is_checked_on_a_few_texts_only():
    judge = Judge()
    ip.explain_many(ip.text_many(judge, ["not bad"] * 64, batch_size=1, returns="values"), EXACT)
    assert len(judge.sizes) == 64 * 4 + 7 + 2  # The last two show the run what the model returns.


@pytest.mark.parametrize("is_module", [False, True])
def test_pictures_of_one_size_share_passes(is_module):
    sizes = []

    def function(batch):
        sizes.append(len(batch))
        return batch.mean((1, 2, 3)) ** 2 + batch[:, 0, 0, 0]

    class Module(torch.nn.Module):
        def forward(self, batch):
            return function(batch)

    rng = np.random.default_rng(0)
    pictures = [rng.random((side, side, 3)) for side in itertools.islice(itertools.cycle([8, 12]), 16)]
    games = ip.image_many(Module() if is_module else function, pictures, segments=(2, 2))
    results = ip.explain_many(games, EXACT)
    n_merged = len(sizes)
    assert max(sizes) >= 4 * 16
    sizes.clear()
    assert_as_alone(games, results)
    assert n_merged < 0.6 * len(sizes)


def test_texts_under_a_time_limit_do_not_wait_for_each_other():
    judge = Judge()
    ip.explain_many(ip.text_many(judge, TEXTS[:6]), ip.Concise(seconds=100))
    assert max(judge.sizes) <= 16
