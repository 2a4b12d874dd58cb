"""The model gets the picture's own range, depth and bands."""

import io
import shutil

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageOps

import interplay as ip
from tests.saved.cases import PICTURE, Models
from tests.support import SAVED

RNG = np.random.default_rng(0)
DEEP = RNG.integers(65536, size=(10, 12, 6), dtype=np.uint16)
BYTES = (DEEP >> 8).astype(np.uint8)


def received(picture, **options):
    seen = []
    ip.image(lambda batch: seen.append(batch) or batch[:, 0, 0, 0], picture, segments=(2, 2), **options)([1] * 4)
    return seen[-1][0]


def assert_received(picture, expected, **options):
    found = received(picture, **options)
    assert found.shape == np.atleast_3d(expected).shape
    np.testing.assert_allclose(found, np.atleast_3d(expected), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (10, 255), (-110, 145), (280, 300), (0, 1e-4), (-1000, 3000)])
@pytest.mark.parametrize("n_bands", [1, 2, 3, 4, 6])
def test_floats_are_kept_whatever_their_range_and_bands(low, high, n_bands):
    picture = np.linspace(low, high, 120 * n_bands).reshape(10, 12, n_bands)
    assert_received(picture, picture)
    assert_received(torch.tensor(picture).permute(2, 0, 1), picture)


def test_integers_are_divided_by_the_white_of_their_type():
    assert_received(DEEP, DEEP / 65535)
    assert_received(BYTES.tolist(), BYTES / 255)
    assert_received(BYTES > 9, BYTES > 9)
    with pytest.raises(ValueError, match=r"int16 from -\d+ to \d+.*floats"):
        received(DEEP.astype(np.int16))


def test_a_shape_that_does_not_place_the_channels_needs_the_option():
    first = np.ascontiguousarray(DEEP.transpose(2, 0, 1))
    with pytest.raises(ValueError, match="channels='first'"):
        received(first)
    assert_received(first, DEEP / 65535, channels="first")
    assert_received(first[:3], DEEP[..., :3] / 65535)
    cube = BYTES[:3, :3, :3]
    assert_received(cube, cube / 255)
    assert_received(torch.tensor(cube), cube.transpose(1, 2, 0) / 255)
    with pytest.raises(ValueError, match="channels= applies only"):
        received(Image.fromarray(cube), channels="last")


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_grey_files_of_16_bits(suffix, tmp_path):
    Image.fromarray(DEEP[..., 0]).save(path := tmp_path / f"scan.{suffix}")
    assert_received(path, DEEP[..., 0] / 65535)
    assert_received(Image.open(path), DEEP[..., 0] / 65535)


def test_colour_files_of_16_bits(tmp_path):
    colour, path = np.ascontiguousarray(DEEP[..., :3]), tmp_path / "picture"
    tifffile.imwrite(tiff := io.BytesIO(), colour, photometric="rgb", compression="lzw")
    plain = b"P3 12 10 65535 " + " ".join(map(str, colour.ravel())).encode()
    for content in (
        imagecodecs.png_encode(colour),
        tiff.getvalue(),
        b"P6 12 10 65535 " + colour.astype(">u2").tobytes(),
        plain,
    ):
        path.write_bytes(content)
        assert_received(path, colour / 65535)


@pytest.mark.parametrize("values", [DEEP, BYTES[..., :4], DEEP.astype(np.int16), DEEP.astype(np.float32)], ids=range(4))
@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_a_tiff_keeps_its_bands(values, planes, tmp_path):
    stored = values if planes == "contig" else values.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", planarconfig=planes)
    assert_received(tmp_path / "a.tif", values / (np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_file_is_turned_as_pillow_turns_others(orientation, tmp_path):
    image = Image.fromarray(BYTES[..., :3])
    image.getexif()[274] = orientation
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite(tmp_path / "a.tif", BYTES[..., :3] * np.uint16(257), photometric="rgb", extratags=tags)
    assert_received(tmp_path / "a.tif", np.asarray(ImageOps.exif_transpose(image)) / 255)


def test_files_that_are_no_single_picture_name_the_cause(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", DEEP, photometric="minisblack")
    with pytest.raises(ValueError, match="stack of shape"):
        received(path)
    for content in b"II*\0 and no more", imagecodecs.png_encode(DEEP[..., :3].copy())[:200], b"P6 12 10 65535 few":
        path.write_bytes(content)
        with pytest.raises(ValueError, match="Cannot read"):
            received(path)


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr", "1", "L"])
def test_other_modes_become_colour_or_stay_grey(mode, tmp_path):
    Image.fromarray(BYTES[..., :3]).convert(mode).save(path := tmp_path / "a.tif", compression="tiff_lzw")
    assert_received(path, np.asarray(Image.open(path).convert("L" if mode in ("1", "L") else "RGB")) / 255)


def convolution(n_bands):
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Conv2d(n_bands, 1, (10, 12)), torch.nn.Flatten())


def assert_convolved(picture, expected):
    model = convolution(expected.shape[-1])
    own = model(torch.tensor(expected).float().permute(2, 0, 1)[None]).item()
    assert ip.image(model, picture, segments=(2, 2))([1] * 4) == pytest.approx(own, abs=1e-5)


def test_only_a_file_or_an_image_has_alpha():
    four = BYTES[..., :4] / 255
    on_white = four[..., :3] * four[..., 3:] + 1 - four[..., 3:]
    assert_received(Image.fromarray(BYTES[..., :4]), on_white)
    assert_convolved(Image.fromarray(BYTES[..., :4]), on_white)
    assert_convolved(Image.fromarray(BYTES[..., :4]), four)
    assert_convolved(four, four)
    assert_convolved(np.dstack([four[..., :3], np.ones((10, 12))]), four[..., :3])
    with pytest.raises(ValueError, match=r"(?s)4 channels.*pass a PIL image"):
        ip.image(convolution(3), four)


def test_bands_are_changed_only_where_nothing_is_lost():
    grey = BYTES[..., :1] / 255
    assert_convolved(grey, grey.repeat(3, -1))
    assert_convolved(grey.repeat(3, -1), grey)
    with pytest.raises(ValueError, match="If the model takes grey"):
        ip.image(convolution(1), BYTES[..., :3])
    assert ip.image(lambda batch: batch[:, 0, 0, 2], grey, segments=1)([1]) == pytest.approx(grey[0, 0, 0])
    flattening = ip.image(lambda batch: batch.reshape(-1, 120).sum(1, keepdims=True), grey.repeat(3, -1), segments=1)
    assert flattening([1]) == pytest.approx(grey.sum())


def test_a_module_that_makes_its_own_grey_gets_colour():
    class RedOnly(torch.nn.Sequential):
        def forward(self, pictures):
            return super().forward(pictures[:, :1] - pictures[:, 2:])

    model, colour = RedOnly(*convolution(1)), torch.tensor(BYTES[..., :3]).permute(2, 0, 1) / 255
    assert ip.image(model, colour, segments=1)([1]) == pytest.approx(model(colour[None]).item(), abs=1e-5)


@pytest.mark.parametrize("imputer", ["mean", "blur", "histogram", "inpainting"])
@pytest.mark.parametrize("n_bands", [1, 2, 6])
def test_superpixels_maskers_and_noise_suit_any_bands(imputer, n_bands):
    picture = np.zeros((60, 90, n_bands))
    picture[..., 0] = 5000 + RNG.normal(size=(60, 90)) if n_bands > 1 else 0
    picture[:30, 60:, -1] = 1e-3
    game = ip.image(lambda batch: 1e3 * batch[:, 5:25, 65:85, -1].mean((1, 2)), picture, segments=6, imputer=imputer)
    assert game.perturbed(0)([True] * len(game.players)) == pytest.approx(1, abs=0.01)
    result = ip.explain(game, ip.PredDiff())
    assert result.facts.values[result.totals.argmax()] == "top right"
    shown = Image.open(io.BytesIO(result.facts.picture))
    assert shown.mode == "RGB"
    assert np.mean(shown.crop((60, 0, 90, 30))) > np.mean(shown.crop((0, 0, 30, 30))) + 100


def test_the_thumbnail_has_true_colours():
    colour = BYTES[..., :3]
    for picture in colour, colour.astype(float), BYTES[..., :4]:
        thumbnail = ip.image(lambda batch: batch[:, 0, 0, 0], picture, segments=1).facts.picture
        np.testing.assert_array_equal(Image.open(io.BytesIO(thumbnail)), colour)


def test_a_cache_of_format_1_does_not_answer_for_floats_that_it_rescaled(tmp_path):
    path = shutil.copy(SAVED / "format_1/image_cache.db", tmp_path)
    game = ip.image(Models().image, 255 * PICTURE, segments=(2, 2))
    assert ip.explain(game.cached(path)) == ip.explain(game)


def test_other_pictures_must_be_like_the_one_explained():
    for other, cause in (BYTES[..., :3].astype(float), "in one type"), (BYTES, "6 channels"):
        with pytest.raises(ValueError, match=cause):
            ip.image(convolution(3), BYTES[..., :3], segments=1, imputer=[other])([0])


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (np.mean, {"normalise": (0, 2)}, "normalise= cannot apply to a function"),
        (np.mean, {"processor": np.asarray}, "processor= cannot apply to a function"),
        (convolution(3), {"processor": np.asarray, "normalise": (0, 2)}, "normalise= cannot apply to a model with"),
        (convolution(3), {"normalise": ([0, 0], 1)}, "normalise= is for 2 channels"),
        (convolution(3), {"normalise": (0, 0)}, "positive standard deviation"),
        (convolution(3), {"score": np.ravel, "returns": "logits"}, "returns= cannot apply"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(model, options, cause):
    with pytest.raises(ValueError, match=cause):
        ip.image(model, BYTES[..., :3], **options)
