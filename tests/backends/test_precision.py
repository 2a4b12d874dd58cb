"""Scoring in bfloat16: when it happens, what stays the model's own, and that the user's module is left alone."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from torch import nn

import interplay as ip
from interplay.backends import bfloat16, bfloat16_conversion, devices
from interplay.core.regrouping import focused, grouped
from interplay.core.subsets import end_masks

TEXT = "the film is not bad , good cafe !"
MASKS = np.random.default_rng(5).random((24, 7)) < 0.5
PICTURE = np.random.default_rng(0).random((16, 16, 3), np.float32)
ROWS = np.random.default_rng(0).normal(size=(8, 7))
MANY = 1000


@pytest.fixture(autouse=True)
def _fast_hardware(monkeypatch):
    monkeypatch.setattr(bfloat16, "is_fast_at_bfloat16", lambda device: True)
    monkeypatch.setattr(bfloat16, "_MIN_WEIGHTS", 0)


@pytest.fixture
def conversions(monkeypatch):
    made = []
    convert = bfloat16_conversion.converted
    monkeypatch.setattr(bfloat16_conversion, "converted", lambda *args: made.append(convert(*args)) or made[-1])
    return made


@pytest.fixture
def bert(wordpiece):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.BertConfig(vocab_size=len(wordpiece), initializer_range=0.2, num_labels=3, **sizes)
    return transformers.BertForSequenceClassification(config)


@pytest.fixture
def make(bert, wordpiece):
    return lambda **options: ip.text(bert, TEXT, tokenizer=wordpiece, **options)


def mlp():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(7, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 1))


def assert_rounded(found, expected):
    assert 0 < np.abs(found - expected).max() < 0.25 * expected.std()


def test_the_ends_stay_the_models_own_and_the_error_is_measured_on_few_rows(make):
    game = make()
    quick, error = game.quickened(MANY)
    assert game.n_model_rows <= 16
    assert (game.facts.precision, quick.facts.precision, quick.facts.device) == ("float32", "bfloat16", "cpu")
    assert_rounded(quick(MASKS), game(MASKS))
    assert 0.2 < error / np.std(quick(MASKS) - game(MASKS)) < 5
    assert (quick(end_masks(7)) == game(end_masks(7))).all()
    assert quick.prediction() == game.prediction()
    assert quick.rerun(1).facts.precision == "bfloat16"
    assert_rounded(quick.rerun(1)(MASKS), game.rerun(1)(MASKS))
    assert (make().quickened(MANY)[0](MASKS) == quick(MASKS)).all()


@pytest.mark.parametrize("regroup", [lambda g: focused(g, [1, 3, 4, 5]), lambda g: grouped(g, {"a": [0, 1, 2, 6]})])
def test_a_regrouped_game_keeps_its_own_ends(make, regroup):
    game = regroup(make())
    quick, _ = game.quickened(MANY)
    assert quick.facts.precision == "bfloat16"
    assert (quick(end_masks(4)) == game(end_masks(4))).all()
    assert_rounded(quick(MASKS[:, :4]), game(MASKS[:, :4]))


def test_nothing_is_converted_where_it_is_ruled_out_or_would_not_pay(make, monkeypatch, conversions):
    for game, n_rows in (make(precision="float32"), MANY), (make(precision="float32").rerun(0), MANY), (make(), 20):
        assert game.quickened(n_rows) == (game, 0.0)
    assert ip.explain(make(), ip.Harsanyi()).facts.precision == "float32"
    for name, value in ("_MIN_WEIGHTS", 10**6), ("is_fast_at_bfloat16", lambda device: False):
        with monkeypatch.context() as patch:
            patch.setattr(bfloat16, name, value)
            assert make().quickened(MANY)[1] == 0
    assert not conversions


def test_a_model_that_bfloat16_would_blur_keeps_its_precision():
    model = nn.Sequential(nn.Linear(7, 64), nn.Linear(64, 64), nn.Linear(64, 1))
    model[0].bias.data += 1000
    game = ip.tabular(model, ROWS[0], ROWS)
    assert game.quickened(MANY) == (game, 0.0)


def test_a_model_that_fails_in_bfloat16_keeps_its_precision_or_is_refused():
    class Mixed(nn.Sequential):
        def forward(self, rows):
            return self[0](rows) @ torch.ones(64)

    game = ip.tabular(Mixed(*mlp()), ROWS[0], ROWS)
    assert game.quickened(MANY) == (game, 0.0)
    with pytest.raises(ValueError, match="does not run in bfloat16"):
        ip.tabular(Mixed(*mlp()), ROWS[0], ROWS, precision="bfloat16")


@pytest.mark.parametrize("method", [ip.Harsanyi(), ip.Shapley(), ip.PredDiff()])
def test_bfloat16_can_be_forced_on_every_method(make, method):
    own, forced = (ip.explain(make(precision=name), method, reruns=0) for name in ("float32", "bfloat16"))
    assert (forced.facts.precision, own.facts.precision) == ("bfloat16", "float32")
    assert forced.prediction == own.prediction
    assert "bfloat16 on cpu" in " ".join(str(forced).split())


def test_a_mean_over_samples_keeps_its_baseline():
    own, forced = (ip.tabular(mlp(), ROWS[0], ROWS, precision=name) for name in ("auto", "bfloat16"))
    for quick in forced, own.quickened(MANY)[0]:
        np.testing.assert_allclose(quick(end_masks(7)), own(end_masks(7)), atol=1e-6)
        assert_rounded(quick(MASKS), own(MASKS))
        assert quick.rerun(0).facts.precision == "bfloat16"


def test_targets_share_their_quick_calls(make):
    game = make()
    first, *others = (each.quickened(MANY)[0] for each in game.for_targets().values())
    first(MASKS), first.rerun(0)(MASKS)
    paid = game.n_model_rows
    for other in others:
        assert other.facts.precision == "bfloat16"
        assert not np.allclose(other(MASKS), first(MASKS))
        other.rerun(0)(MASKS)
    assert game.n_model_rows == paid


@pytest.mark.parametrize("key", [None, "bert"])
def test_a_cache_keeps_the_precisions_apart_and_pays_for_neither_twice(make, tmp_path, key):
    def scores(name, **options):
        game = make(**options).cached(tmp_path / name, key)
        before = game.n_model_rows
        quick, _ = game.quickened(MANY)
        return quick(MASKS), quick.facts.precision, game.n_model_rows - before

    quick, _, _ = scores("quick first")
    own, _, _ = scores("quick first", precision="float32")
    assert_rounded(quick, own)
    np.testing.assert_allclose(own, make()(MASKS), atol=1e-5)
    for options in {}, {"precision": "bfloat16"}:
        again, precision, n_paid = scores("quick first", **options)
        assert ((again == quick).all(), precision, n_paid) == (True, "bfloat16", 0)
    scores("own first", precision="float32")
    assert scores("own first")[1:] == ("float32", 0)


def test_the_module_is_left_as_it_was_also_across_threads(bert, make):
    def state():
        weights = [
            (each.dtype, each.stride(), each.requires_grad, each.grad, each.tolist()) for each in bert.parameters()
        ]
        parts = [(m.training, len(m._forward_hooks), len(m._forward_pre_hooks), set(vars(m))) for m in bert.modules()]
        return weights, parts

    before = state()
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: make().quickened(MANY)[0].rerun(0)(MASKS), range(3))
    assert all((first == other).all() for other in others)
    assert state() == before


def test_many_inputs_share_one_copy_until_the_model_is_trained(bert, wordpiece, conversions):
    games = ip.text_many(bert, [TEXT, "not good"], tokenizer=wordpiece, precision="bfloat16")
    assert (pickle.loads(pickle.dumps(games[0]))(MASKS) == games[0](MASKS)).all()
    list(games)
    list(ip.image_many(Convolutions(), [PICTURE] * 2, segments=(2, 2), precision="bfloat16"))
    list(ip.tabular_many(mlp(), ROWS[:2], ROWS, precision="bfloat16"))
    assert len(conversions) == 3
    with torch.no_grad():
        bert.bert.pooler.dense.weight.neg_()
    assert_rounded(games[0](MASKS), ip.text(bert, TEXT, tokenizer=wordpiece)(MASKS))


def test_a_model_without_room_for_a_copy_gives_the_same(make, bert, monkeypatch, conversions):
    expected = make(precision="bfloat16")(MASKS)
    monkeypatch.setattr(devices, "total_memory", lambda device: devices.weight_bytes(bert))
    np.testing.assert_allclose(make(precision="bfloat16")(MASKS), expected, atol=0.01)
    shared, own = (model.bert.pooler.dense.weight for model in (conversions[-1], bert))
    assert shared.data_ptr() == own.data_ptr()


def test_only_a_head_that_reads_one_token_spares_the_others(make, wordpiece, conversions):
    def n_spared():
        return sum("_at_first_position" in repr(vars(part).get("forward")) for part in conversions[-1].modules())

    make(precision="bfloat16")
    assert n_spared() == 4
    mean = {"score": lambda out: out.logits @ torch.tensor([1.0, -1, 0])}
    assert_rounded(make(precision="bfloat16", **mean)(MASKS), make(**mean)(MASKS))
    assert n_spared() == 0
    config = transformers.GPT2Config(
        vocab_size=len(wordpiece), n_embd=32, n_layer=1, n_head=2, pad_token_id=0, initializer_range=0.2
    )
    last_token = transformers.GPT2ForSequenceClassification(config)
    own, forced = (ip.text(last_token, TEXT, tokenizer=wordpiece, precision=name) for name in ("auto", "bfloat16"))
    assert_rounded(forced(MASKS), own(MASKS))


class Convolutions(nn.Module):
    """The second convolution's output is used twice, so its batch norm cannot be folded, nor its ReLU work in place."""

    def __init__(self, flatten=torch.Tensor.reshape):
        super().__init__()
        torch.manual_seed(0)
        self.first = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU())
        self.second = nn.Conv2d(8, 8, 3, stride=4)
        self.norm = nn.BatchNorm2d(8)
        self.relu = nn.ReLU()
        self.head = nn.Linear(72, 1)
        self.flatten = flatten
        for norm in self.first[1], self.norm:
            norm.running_mean.normal_(0, 0.2)
            norm.running_var.uniform_(0.1, 0.3)

    def forward(self, pixels):
        shared = self.second(self.first(pixels))
        return self.head(self.flatten(self.norm(shared) + self.relu(shared) + shared, len(pixels), -1))


@pytest.mark.parametrize(("flatten", "is_optimised"), [(torch.Tensor.reshape, True), (torch.Tensor.view, False)])
def test_convolutions_are_optimised_only_where_that_changes_nothing(flatten, is_optimised, conversions):
    model = Convolutions(flatten)
    before = copy.deepcopy(model.state_dict())
    own, forced = (ip.image(model, PICTURE, segments=(1, 7), precision=name) for name in ("auto", "bfloat16"))
    assert_rounded(forced(MASKS), own(MASKS))
    (copied,) = conversions
    assert ("forward" in vars(copied.first[1]), copied.first[2].inplace) == (is_optimised, is_optimised)
    assert ("forward" in vars(copied.norm), copied.relu.inplace) == (False, False)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0, check_stride=True)
    assert not model.first[2].inplace


def test_a_precision_that_cannot_apply_is_refused(make, bert):
    with pytest.raises(ValueError, match="no precision 'float16'"):
        make(precision="float16")
    with pytest.raises(ValueError, match="only to a PyTorch model"):
        ip.text(lambda texts: list(map(len, texts)), TEXT, precision="bfloat16")
    with pytest.raises(ValueError, match="not all in float32"):
        ip.tabular(mlp().double(), ROWS[0], ROWS, precision="bfloat16")
    bert.bfloat16()
    assert make(precision="bfloat16").facts.precision == make().facts.precision == "bfloat16"
    with pytest.raises(ValueError, match="weights are in bfloat16"):
        make(precision="float32")
