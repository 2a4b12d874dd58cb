"""The user's own processor gets masked pictures as it would get theirs."""

import io
import random

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torch import nn

import interplay as ip
from tests.zoo.test_pictures import OTHER, PICTURE, assert_scores, game_of, masked, network, processed, tiny

DEEP, DEEP_OTHER = (picture[..., 0] * np.uint16(16) for picture in (PICTURE, OTHER))
RGBA, RGBA_OTHER = np.dstack([PICTURE, OTHER[..., 0]]), np.dstack([OTHER, PICTURE[..., 0]])


def turned(values):
    exif, file = Image.Exif(), io.BytesIO()
    exif[274] = 6
    Image.fromarray(values).save(file, "PNG", exif=exif)
    return Image.open(file)


def floats(picture, white=255):
    return torch.tensor(np.atleast_3d(picture).astype(np.float32)).permute(2, 0, 1) / white


def check(processor, hold, picture, other):
    pictures = masked(np.atleast_3d(picture), np.atleast_3d(other)).reshape(-1, *picture.shape)
    inputs = torch.stack([processor(hold(each)) for each in pictures])
    model = network(inputs.shape[1])
    assert_scores(game_of(model, hold(picture), hold(other), processor=processor), model(inputs))


@pytest.mark.parametrize(
    ("processor", "hold", "picture", "other"),
    [
        (lambda image: floats(image.convert("RGB")), Image.fromarray, RGBA, RGBA_OTHER),
        (floats, turned, PICTURE, OTHER),
        (lambda image: floats(ImageOps.exif_transpose(image)), turned, PICTURE, OTHER),
        (lambda image: floats(image.convert("F"), 4095), Image.fromarray, DEEP, DEEP_OTHER),
        (lambda array: floats(array >> 1, 4095), lambda array: array.astype(np.int16) - 1000, DEEP, DEEP_OTHER),
        (lambda array: torch.tensor(array) / 255, lambda array: array.transpose(2, 0, 1), PICTURE, OTHER),
        (lambda tensor: tensor.permute(2, 0, 1) / 255, torch.tensor, PICTURE, OTHER),
    ],
)
def test_a_function(processor, hold, picture, other):
    check(processor, hold, picture, other)


@pytest.mark.heavy
def test_transforms():
    transforms = pytest.importorskip("torchvision.transforms")
    deep = transforms.Compose([transforms.ToTensor(), transforms.Lambda(lambda x: x.float() / 4095)])
    for hold in np.asarray, Image.fromarray:
        check(deep, hold, DEEP, DEEP_OTHER)
    through_pil = transforms.Compose([transforms.ToPILImage(), transforms.Resize(32), transforms.ToTensor()])
    for hold in np.asarray, lambda array: torch.tensor(array).permute(2, 0, 1):
        check(through_pil, hold, PICTURE, OTHER)


def test_a_processor_that_reads_a_palette_is_refused():
    with pytest.raises(ValueError, match="palette"):
        ip.image(network(1), Image.fromarray(PICTURE).quantize(), processor=lambda image: floats(image)[:1])


@pytest.mark.parametrize("draw", [random.random, lambda: torch.rand(1)])
def test_a_random_flip_is_always_refused(draw):
    def flip(picture):
        return floats(picture[:, ::-1] if draw() < 0.2 else picture)

    for _ in range(10):
        with pytest.raises(ValueError, match="random steps"):
            ip.image(network(), np.full_like(PICTURE, 9) + np.arange(48, dtype=np.uint8)[:, None, None], processor=flip)


@pytest.mark.heavy
def test_a_timm_model_with_a_new_head_keeps_its_transform():
    timm = pytest.importorskip("timm")
    model = timm.create_model("test_resnet").eval()
    model.reset_classifier(3)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    logits = model(transform(Image.fromarray(PICTURE))[None])[0]
    assert game_of(model).prediction() == pytest.approx((logits[0] - logits[1]).item(), abs=1e-5)
    with pytest.raises(ValueError, match="processor="):
        ip.image(timm.create_model("test_resnet", in_chans=1), PICTURE[..., 0])


def test_ready_pixel_values():
    model, processor = tiny("vit")
    own, other = (processed(processor, [picture]) for picture in (PICTURE, OTHER))
    assert_scores(game_of(model, own, other.pixel_values), game_logits(model, own, other))
    with pytest.raises(ValueError, match="needs its image processor"):
        ip.image(model, PICTURE)


def game_logits(model, *inputs):
    pictures = masked(*(each.pixel_values[0].permute(1, 2, 0).numpy() for each in inputs))
    return model(torch.tensor(pictures).permute(0, 3, 1, 2)).logits


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_an_open_file(kind):
    file = io.BytesIO()
    Image.fromarray(DEEP).save(file, kind)
    model = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    assert ip.image(model, file, segments=1)([1]) == pytest.approx(DEEP.mean() / 65535, rel=1e-5)
    game = ip.image(model, file, segments=1, processor=lambda image: floats(image.convert("F"), 4095))
    assert game([1]) == pytest.approx(DEEP.mean() / 4095, rel=1e-5)
