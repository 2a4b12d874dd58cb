import copy

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import interplay as ip
from interplay.core.subsets import all_masks
from tests.support import AND_OR_METHODS, from_hub, name_of, shared

PIXELS = np.random.default_rng(0).integers(256, size=(24, 32, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Conv2d(3, 4, 8, 8), torch.nn.Tanh(), torch.nn.Flatten(), torch.nn.Linear(48, 3))


def table(model, picture, **options):
    return ip.image(model, picture, segments=(2, 2), **options)(all_masks(4))


def test_every_form_of_a_picture_gives_the_same_result(network, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PIXELS)).save(tmp_path / "turned.png", exif=exif)
    tensor = torch.tensor(PIXELS).permute(2, 0, 1)
    forms = [
        Image.fromarray(PIXELS),
        Image.fromarray(PIXELS).convert("RGBA"),
        PIXELS / 255,
        tensor,
        tensor[None] / 255,
        tmp_path / "turned.png",
    ]
    for form in forms:
        np.testing.assert_allclose(table(network, form), table(network, PIXELS), atol=1e-6)
    for grey in (
        PIXELS[..., 0],
        Image.fromarray(PIXELS[..., 0]),
        Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257),
    ):
        np.testing.assert_allclose(table(network, grey), table(network, PIXELS[..., [0, 0, 0]]), atol=1e-6)


def test_a_module_and_a_function_agree_with_masking_by_hand(network):
    def function(pictures):
        return network((torch.tensor(pictures).permute(0, 3, 1, 2) - 0.5) / 0.25)

    masked = np.float32(PIXELS / 255)
    masked[:12, 16:] = masked.mean((0, 1))
    logits = function(masked[None])[0].tolist()
    scores = table(network, PIXELS, normalise=(0.5, 0.25), target=(0, 2))
    assert scores[0b1101] == pytest.approx(logits[0] - logits[2], abs=1e-5)
    np.testing.assert_allclose(table(function, PIXELS, target=(0, 2)), scores, atol=1e-5)


class Grey:
    def sample(self, picture, removed, draws, rng):
        return np.broadcast_to(rng.random((draws, 1, 1, 1)), (draws, *picture.shape))


@pytest.mark.parametrize(
    "imputer",
    ["mean", "blur", "histogram", "inpainting", [PIXELS[::-1], 255 - PIXELS, PIXELS[:8]], Grey()],
    ids=range(6),
)
def test_imputers_change_the_removed_regions_only(imputer):
    seen, labels = [], np.repeat([[5, 9, -1, 9]], 24, 0).repeat(8, 1)
    game = ip.image(
        lambda pictures: seen.append(pictures) or pictures[:, 0, 0, 0] * pictures[:, 0, 8, 0],
        PIXELS,
        segments=labels,
        imputer=imputer,
    )
    game([1, 0])
    changed = (seen[-1] != PIXELS / np.float32(255)).any((0, 3))
    assert changed[labels == 9].mean() > 0.9
    assert not changed[labels != 9].any()
    e = ip.explain(game, ip.PredDiff(reference=0, factorise=True))
    assert e.within.effect.sum() == pytest.approx(e.set_relevances.effect[0])


@pytest.mark.parametrize("method", [*AND_OR_METHODS, ip.Shapley(), ip.PredDiff(reference=2)], ids=name_of)
def test_every_method_finds_the_superpixel_that_matters(method):
    picture = np.zeros((60, 90, 3), np.uint8)
    picture[:30, 60:, 0] = 255
    e = ip.explain(ip.image(lambda pictures: pictures[:, 5:25, 65:85, 0].mean((1, 2)), picture, segments=6), method)
    assert [e.facts.values[index] for index in e.terms.indices[0]] == ["top right"]


def test_a_half_precision_model_reports_its_rounding(network):
    assert "half precision" not in str(ip.explain(ip.image(network, PIXELS, segments=(2, 2))))
    half = copy.deepcopy(network).bfloat16()
    e = ip.explain(ip.image(half, PIXELS, segments=(2, 2), target=0))
    assert "half precision" in str(e)
    assert np.abs(table(half, PIXELS, target=0) - table(network, PIXELS, target=0)).max() < 2 * e.facts.rounding


def test_a_hugging_face_model_sees_what_its_processor_makes():
    classifier, photo = (
        from_hub(transformers.pipeline, "image-classification", "microsoft/resnet-50"),
        shared("data/photos/chelsea.png"),
    )
    best, halves = classifier(Image.open(photo))[0], np.arange(451)[None].repeat(300, 0) // 226
    game = ip.image(classifier, photo, segments=halves, output="probability")
    assert (game.facts.target, game.facts.values) == (best["label"], ("left", "right"))
    assert game([1, 1]) == pytest.approx(best["score"], abs=1e-4)


def test_bad_pictures_name_the_cause(network, tmp_path):
    (tmp_path / "text.png").write_text("no picture")
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    cases = [
        (tmp_path / "text.png", "Cannot read"),
        (tmp_path / "huge.png", "limit is 50,000,000"),
        (np.zeros((9, 9, 9)), "channels"),
    ]
    for picture, cause in cases:
        with pytest.raises(ValueError, match=cause):
            ip.image(network, picture)
    with pytest.raises(ValueError, match=r"labels of shape \(24, 32\)"):
        ip.image(network, PIXELS, segments=np.zeros((3, 3), int))
