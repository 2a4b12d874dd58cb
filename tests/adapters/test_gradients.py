import copy
import shutil
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import interplay as ip
from interplay.core.regrouping import focused, grouped
from tests.saved.cases import CACHES, Models

TEXT = "the unbelievable film, not bad!"
PICTURE = np.random.default_rng(0).random((8, 8, 3), np.float32)


def convnet():
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.Tanh(), torch.nn.Flatten()
    return torch.nn.Sequential(*layers, torch.nn.Dropout(), torch.nn.Linear(144, 3))


def picture_game(model=None, **options):
    return ip.image(convnet() if model is None else model, PICTURE, segments=(2, 2), **options)


def points(game, count=3):
    return np.random.default_rng(0).random((count, len(game.players)))


def assert_slopes_integrate_to_scores(game):
    """Along the line between two masks, the slopes add up to the difference of their scores."""
    nodes, weights = np.polynomial.legendre.leggauss(48)
    start = np.arange(len(game.players)) % 2 == 0
    way = 1 - 2.0 * start
    slopes = game.slopes(start + way * (nodes[:, None] + 1) / 2)
    before, after = game([start, ~start])
    assert weights @ slopes @ way / 2 == pytest.approx(after - before, rel=2e-3, abs=1e-4)


@pytest.mark.parametrize(
    "options",
    [{}, {"output": "probability"}, {"masking": "unknown"}, {"players": ["film", "not", "bad"]}, {"noise": 0.3}],
)
def test_slopes_of_a_text_are_those_of_its_scores(tiny_bert, wordpiece, options):
    game = ip.text(tiny_bert, TEXT, tokenizer=wordpiece, **options)
    for each in game, game.perturbed(0), *game.for_targets().values(), focused(game, [0, 2]):
        assert_slopes_integrate_to_scores(each)


@pytest.mark.parametrize(
    "options",
    [{}, {"imputer": "blur"}, {"normalise": (0.5, 0.2)}, {"target": (0, 2)}, {"score": lambda out: out[:, 1].exp()}],
)
def test_slopes_of_a_picture_are_those_of_its_scores(options):
    game = picture_game(noise=0.5, **options)
    for each in game, game.perturbed(0), *game.for_targets().values(), grouped(game, {"top": [0, 1]}).perturbed(1):
        assert_slopes_integrate_to_scores(each)


def test_frozen_weights_give_slopes_too(tiny_bert, wordpiece):
    frozen = copy.deepcopy(tiny_bert).requires_grad_(False)
    assert_slopes_integrate_to_scores(ip.text(frozen, TEXT, tokenizer=wordpiece))
    assert_slopes_integrate_to_scores(picture_game(convnet().requires_grad_(False)))


def test_a_module_that_takes_vectors_has_slopes():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(12, 2), torch.nn.Tanh())
    vocabulary = {"<pad>": 0, "not": 1, "so": 2, "bad": 3}
    game = ip.text(model, "not so bad", tokenizer=vocabulary, embedding=torch.nn.Embedding(4, 4))
    assert_slopes_integrate_to_scores(game)


def test_the_model_is_left_as_it_was_and_points_count_once():
    model = convnet().train()
    state = copy.deepcopy(model.state_dict())
    seen = []
    for weights in model.parameters():
        weights.register_hook(seen.append)
    game = picture_game(model)
    before = game.n_model_rows
    np.testing.assert_array_equal(game.slopes(points(game)), game.slopes(points(game)))
    assert game.n_model_rows == before + 3
    assert not seen
    assert all(part.training for part in model.modules())
    assert all(weights.grad is None and weights.requires_grad for weights in model.parameters())
    torch.testing.assert_close(model.state_dict(), state)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_mode_changes_nothing(mode, tiny_bert, wordpiece):
    model = convnet()
    text = partial(ip.text, tiny_bert, TEXT, tokenizer=wordpiece)
    for make in lambda: picture_game(model), lambda: text().perturbed(0), lambda: text(precision="bfloat16"):
        with mode():
            game = make()
            game([False] * len(game.players))
            found = game.slopes(points(game))
        np.testing.assert_allclose(found, make().slopes(points(game)), atol=1e-6)


def test_batches_keep_to_the_users_size():
    model = convnet()
    game = picture_game(model, batch_size=2)
    sizes = []
    model.register_forward_pre_hook(lambda module, inputs: sizes.append(len(inputs[0])))
    game.slopes(points(game, 5))
    assert max(sizes) == 2


class Around(torch.nn.Module):
    def __init__(self, call):
        super().__init__()
        self.inner = convnet()
        self.head = torch.nn.Linear(3, 3)
        self.call = call

    def forward(self, pixels):
        return self.head(self.call(self.inner, pixels))


def _in_inference_mode():
    with torch.inference_mode():
        return convnet().eval()


def _quietly(make):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return make(convnet().eval())


WITHOUT_GRADIENTS = {
    "function": lambda: picture_game(lambda pictures: pictures.mean((1, 2))),
    "scripted": lambda: picture_game(_quietly(torch.jit.script)),
    "quantised": lambda: picture_game(_quietly(torch.ao.quantization.quantize_dynamic)),
    "inference": lambda: picture_game(_in_inference_mode()),
    "random masker": lambda: picture_game(imputer="histogram"),
    "no_grad": lambda: picture_game(Around(lambda inner, pixels: torch.no_grad()(inner)(pixels))),
    "not finite": lambda: picture_game(Around(lambda inner, pixels: inner(pixels + (0 * pixels).sqrt()))),
    "numpy score": lambda: picture_game(score=lambda out: out.numpy()[:, 0]),
    "table": lambda: ip.tabular(lambda rows: rows.sum(1), np.ones(2), np.eye(2)),
    "text function": lambda: ip.text(lambda texts: [len(text) for text in texts], TEXT),
    "regrouped scores": lambda: focused(ip.Game(lambda masks: masks.sum(1), 3), [0, 1]),
}


@pytest.mark.parametrize("name", WITHOUT_GRADIENTS)
def test_none_where_there_are_no_gradients(name):
    game = WITHOUT_GRADIENTS[name]()
    before = game.n_model_rows
    assert game.slopes(points(game)) is None
    assert game.n_model_rows == before


def test_a_cache_file_keeps_each_targets_slopes(tmp_path):
    def slopes():
        game = picture_game().cached(tmp_path / "cache")
        before = game.n_model_rows
        found = [each.slopes(points(game)) for each in (*game.for_targets().values(), game.perturbed(0))]
        return np.array(found), game.n_model_rows - before

    first, _ = slopes()
    second, n_rows = slopes()
    np.testing.assert_array_equal(first, second)
    assert n_rows == 0
    assert len(np.unique(first[:, 0, 0])) == 4


def test_only_a_game_that_a_cache_of_format_1_answers_goes_without(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "saved/format_1/tokens_cache.db", tmp_path)
    make_game, key, _ = CACHES["tokens"]
    old = make_game(Models())
    assert old.slopes(points(old)) is not None
    assert old.cached(path, key).slopes(points(old)) is None
    new = picture_game()
    np.testing.assert_array_equal(new.cached(path).slopes(points(new)), new.slopes(points(new)))


@pytest.mark.parametrize("presences", [[[0.5] * 3], [[0.5, 0.5, 0.5, 1.5]], [[np.nan] * 4]])
def test_bad_presences_are_refused(presences):
    with pytest.raises(ValueError, match="presences must"):
        picture_game().slopes(presences)


def test_slopes_run_in_the_games_precision(tiny_bert, wordpiece):
    own, quick = (ip.text(tiny_bert, TEXT, tokenizer=wordpiece, precision=name) for name in ("float32", "bfloat16"))
    for exact, rounded in (own, quick), (own.perturbed(0), quick.perturbed(0)):
        expected = exact.slopes(points(own))
        error = np.abs(rounded.slopes(points(own)) - expected).max()
        assert 1e-5 < error / np.abs(expected).max() < 0.2


def test_weights_from_inference_mode_still_run_in_bfloat16(tiny_bert, wordpiece):
    with torch.inference_mode():
        model = copy.deepcopy(tiny_bert)
    game = ip.text(model, TEXT, tokenizer=wordpiece, precision="bfloat16")
    assert np.isfinite(game(points(game) > 0.5)).all()


def test_a_deleted_word_moves_towards_the_mask_token(tiny_bert, wordpiece):
    masked, deleted = (ip.text(tiny_bert, TEXT, tokenizer=wordpiece, masking=name) for name in ("mask", "deletion"))
    np.testing.assert_allclose(deleted.slopes(points(masked)), masked.slopes(points(masked)))
