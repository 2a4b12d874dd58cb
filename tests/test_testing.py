import itertools

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression

import interplay as ip

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=list("abcd"))
LABELS = np.digitize(ROWS.a * ROWS.b, [-0.3, 0.3])
PICTURE = np.random.default_rng(0).random((12, 12, 3))
TABLE_IMPUTERS = ["marginal", "mean", "shift", "gaussian", "copula", "trees", "neighbours", "conditional"]


class Scale(ip.Masker):
    """Suits rows and pictures alike."""

    n_samples = 3

    def draw(self, n_samples, rng):
        return rng.random((n_samples, 1))

    def fill(self, original, removed, samples):
        return np.asarray(original) * samples.reshape(-1, *[1] * (removed.ndim - 1))


class Swap(ip.Masker):
    def fill(self, original, removed, samples):
        return np.where(removed, "good", original)


@pytest.mark.parametrize("imputer", [*TABLE_IMPUTERS, Scale()])
def test_tables_keep_the_contract(imputer):
    ip.testing.check_game(lambda: ip.tabular(lambda d: np.tanh(d.a * d.b + d.c), ROWS[:1], ROWS, imputer=imputer))


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(5, random_state=0).fit(ROWS, LABELS),
        GradientBoostingClassifier(n_estimators=5).fit(ROWS, LABELS),
        LinearRegression().fit(ROWS, ROWS[["a", "b"]] ** 2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimators_keep_the_contract(model):
    ip.testing.check_game(lambda: ip.tabular(model, ROWS[:1], ROWS, groups={"cd": ["c", "d"]}))


def test_texts_and_prompts_keep_the_contract(tiny_bert, wordpiece):
    torch.manual_seed(0)
    filler = ip.MaskedLanguageModel(transformers.BertForMaskedLM(tiny_bert.config), wordpiece, draws=3)
    config = transformers.GPT2Config(vocab_size=len(wordpiece), n_embd=12, n_layer=1, bos_token_id=2, eos_token_id=3)
    gpt, text = transformers.GPT2LMHeadModel(config), "the film is not bad , unbelievable"
    for options in {}, {"masking": "deletion"}, {"imputer": filler}, {"imputer": Swap()}:
        ip.testing.check_game(lambda options=options: ip.text(tiny_bert, text, tokenizer=wordpiece, **options))
        ip.testing.check_game(lambda options=options: ip.text(lambda texts: list(map(len, texts)), text, **options))
        ip.testing.check_game(lambda options=options: ip.completion(gpt, text, tokenizer=wordpiece, **options))


@pytest.mark.parametrize("imputer", ["mean", "blur", "histogram", "inpainting", [1 - PICTURE, PICTURE / 2], Scale()])
def test_pictures_keep_the_contract(imputer):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 3, 12), torch.nn.Flatten())
    for model in network, lambda pictures: pictures.std((1, 2, 3)):
        ip.testing.check_game(lambda model=model: ip.image(model, PICTURE, segments=(2, 2), imputer=imputer))


def test_bare_games_keep_the_contract():
    ip.testing.check_game(lambda: ip.Game.from_table([0, 1, 2, 7], [[0, 1, 2, 8]]))
    ip.testing.check_game(lambda: ip.Game(lambda masks: masks[:, :2], 3, targets=["a", "b"]))


class Sum(ip.Adapter):
    def __init__(self):
        self.values = np.arange(1.0, 6)

    def outputs(self, batch):
        return batch.masked(self.values).sum(1)


class Leaky(Sum):
    def outputs(self, batch):
        return batch.masker.fill(self.values, batch.hidden, batch.samples[0]).sum(1)


class Unseeded(Sum):
    def perturbed(self, rng):
        other = Unseeded()
        other.values = self.values + np.random.default_rng().normal(size=5)
        return other


class InPlace(Sum):
    def perturbed(self, rng):
        self.values += rng.normal(size=5)
        return self


class Numbered(Sum):
    numbers = itertools.count()

    def __init__(self):
        super().__init__()
        self.number = next(self.numbers)


@pytest.mark.parametrize(
    ("make_game", "rule"),
    [
        (lambda: ip.Game(lambda masks: masks.sum(1) - masks.mean(), 5), "other masks in its batch"),
        (lambda: ip.Game(lambda masks: np.random.default_rng().random(len(masks)), 5), "same scores"),
        (lambda: ip.Game(np.sum, 5, facts=ip.Facts(values=("a",))), "one entry for each player"),
        (lambda: ip.adapt(Leaky(), 5, Scale()), "must get the input itself"),
        (lambda: ip.adapt(Unseeded(), 5, Scale()), "chance from its seed"),
        (lambda: ip.adapt(InPlace(), 5, Scale()), "as it was|chance from its seed"),
        (lambda: ip.adapt(Numbered(), 5, Scale()), "find its scores in a cache file"),
    ],
)
def test_a_broken_game_is_told_its_rule(make_game, rule):
    with pytest.raises(AssertionError, match=rule):
        ip.testing.check_game(make_game)


def test_one_masker_gives_the_right_scores_for_every_kind_of_input():
    factor = np.random.default_rng(0).random((3, 1)).mean()
    mask = [[True, False]]
    assert ip.tabular(lambda x: x.sum(1), [2.0, 4.0], np.eye(2), imputer=Scale())(mask) == pytest.approx(2 + 4 * factor)
    picture = ip.image(lambda x: x.mean((1, 2, 3)), np.ones((2, 2)), segments=(1, 2), imputer=Scale())
    assert picture(mask) == pytest.approx((1 + factor) / 2)
    assert ip.text(lambda texts: [text == "not good" for text in texts], "not bad", imputer=Swap())(mask) == 1
    assert ip.adapt(Sum(), 5, Scale())([[1, 0, 0, 0, 0]]) == pytest.approx(1 + 14 * factor)
