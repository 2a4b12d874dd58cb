"""The masked scores of every family of picture model, against the model called by hand."""

import copy
import io
import os
import warnings

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from torch import nn

import interplay as ip
from interplay.core.subsets import all_masks
from tests.support import from_hub

os.environ.setdefault("KERAS_BACKEND", "torch")

PICTURE, OTHER = np.random.default_rng(0).integers(256, size=(2, 48, 60, 3), dtype=np.uint8)
MASKS = all_masks(4)[[15, 0, 1, 6, 11, 13]]


def kept_pixels(height, width):
    """For each mask, the pixels (height, width) that a grid of 2 × 2 keeps."""
    return MASKS[:, 2 * (2 * np.arange(height)[:, None] // height) + 2 * np.arange(width) // width]


def masked(picture=PICTURE, other=OTHER):
    return np.where(kept_pixels(*picture.shape[:2])[..., None], picture, other)


def masked_after(preprocess):
    """The masked inputs of a preprocessing that ends pixel by pixel, from its own results for the two pictures."""
    own, other = preprocess(Image.fromarray(PICTURE)), preprocess(Image.fromarray(OTHER))
    return torch.where(torch.tensor(kept_pixels(*own.shape[-2:]))[:, None], own, other)


def as_tensor(pictures):
    return torch.tensor(pictures).permute(0, 3, 1, 2) / 255


def game_of(model, picture=PICTURE, other=OTHER, **options):
    return ip.image(model, picture, segments=(2, 2), imputer=[other], **{"target": (0, 1)} | options)


def assert_scores(game, logits, tolerance=1e-3):
    logits = logits.detach().double().numpy() if torch.is_tensor(logits) else np.asarray(logits)
    expected = logits[:, 0] - logits[:, 1]
    assert np.ptp(expected) > 0
    allowed = tolerance * np.ptp(expected) + 1e-5 * np.abs(logits).max()
    np.testing.assert_allclose(game(MASKS), expected, rtol=0, atol=allowed)


# Transformers

SQUARE, LARGER = {"height": 32, "width": 32}, {"height": 40, "width": 40}
RESIZED = {"size": SQUARE}
CROPPED = {"size": {"shortest_edge": 40}, "crop_size": SQUARE, "do_center_crop": True}
BY_SHARE = {"size": {"shortest_edge": 32}, "crop_pct": 0.8}
VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VIT |= {"image_size": 32, "patch_size": 8}
STAGES = {"hidden_sizes": [8, 8], "depths": [1, 1]}
SWIN = {"image_size": 32, "embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 4}
# For each architecture: its configuration, its processor, and that processor's settings.
ARCHITECTURES = {
    "vit": (VIT, "ViT", RESIZED),
    "deit": (VIT, "DeiT", {"size": LARGER, "crop_size": SQUARE}),
    "beit": (VIT, "Beit", {"size": LARGER, "crop_size": SQUARE, "do_center_crop": True}),
    "dinov2": (VIT, "Bit", CROPPED),
    "clip": ({"vision_config": VIT}, "CLIP", CROPPED),
    "siglip": ({"vision_config": VIT}, "Siglip", RESIZED),
    "swin": (SWIN, "ViT", RESIZED),
    "resnet": (STAGES | {"embedding_size": 8}, "ConvNext", BY_SHARE),
    "convnext": (STAGES | {"num_stages": 2}, "ConvNext", BY_SHARE),
    "poolformer": (STAGES | {"num_encoder_blocks": 2}, "PoolFormer", BY_SHARE | {"crop_size": SQUARE}),
    "mobilenet_v2": ({"depth_multiplier": 0.1, "finegrained_output": False}, "MobileNetV2", CROPPED),
    "mobilevit": ({"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7, "image_size": 32}, "MobileViT", CROPPED),
    "efficientnet": (
        {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128},
        "EfficientNet",
        RESIZED | {"rescale_offset": True, "rescale_factor": 1 / 127.5},
    ),
    "levit": (
        {"image_size": 32, "hidden_sizes": [16] * 3, "depths": [1] * 3, "key_dim": [4] * 3},
        "Levit",
        {"size": {"shortest_edge": 32}, "crop_size": SQUARE},
    ),
    "segformer": (STAGES | {"num_encoder_blocks": 2}, "Segformer", RESIZED),
}
# This processor makes a list of patches, so regions are masked before it.
BEFORE_THE_PROCESSOR = {
    "siglip2": ({"vision_config": VIT | {"num_patches": 16}}, "Siglip2", {"patch_size": 8, "max_num_patches": 16}),
}


def lively(model):
    """Random weights under which the picture still matters at the last layer."""
    torch.manual_seed(0)
    for name, weights in model.named_parameters():
        if weights.ndim > 1:
            nn.init.normal_(weights, std=weights[0].numel() ** -0.5)
        elif "bias" not in name:
            nn.init.ones_(weights)
    return model.eval()


def tiny(architecture, **changes):
    settings, processor, options = (ARCHITECTURES | BEFORE_THE_PROCESSOR)[architecture]
    config = hf.AutoConfig.for_model(architecture, **{"num_labels": 3} | settings | changes)
    config.architectures = []  # With none named, it is the plain classifier.
    suffix = "" if hf.utils.is_torchvision_available() else "Pil"
    processor = getattr(hf, f"{processor}ImageProcessor{suffix}")(**options)
    return lively(hf.AutoModelForImageClassification.from_config(config)), processor


def pixel_values(processor):
    return masked_after(lambda image: processor(images=image, return_tensors="pt").pixel_values)


def processed(processor, pictures):
    return processor(images=list(map(Image.fromarray, pictures)), return_tensors="pt")


def check_architecture(architecture, dtype):
    model, processor = tiny(architecture)
    game = game_of(model.to(dtype), processor=processor)
    if architecture in ARCHITECTURES:
        inputs = {"pixel_values": pixel_values(processor).to(dtype)}
        assert game.facts.route is None
    else:
        inputs = processed(processor, masked()).to(dtype)
        assert "processor" in game.facts.route
    assert_scores(game, model(**inputs).logits, 1e-3 if dtype == torch.float32 else 0.05)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("architecture", ARCHITECTURES | BEFORE_THE_PROCESSOR)
def test_transformers(architecture, dtype):
    check_architecture(architecture, dtype)


@pytest.mark.heavy
@pytest.mark.parametrize("architecture", ARCHITECTURES | BEFORE_THE_PROCESSOR)
def test_transformers_with_the_processors_of_torchvision(architecture):
    pytest.importorskip("torchvision")
    check_architecture(architecture, torch.float32)


@pytest.mark.parametrize("architecture", ["mobilevit", "efficientnet", "resnet", "siglip2"])
def test_the_stored_picture_has_true_colours_and_labels_follow_the_crop(architecture):
    model, processor = tiny(architecture)
    halves = np.arange(60)[None].repeat(48, 0) // 30
    facts = ip.image(model, np.full_like(PICTURE, (200, 50, 0)), processor=processor, segments=halves).facts
    assert Image.open(io.BytesIO(facts.picture)).getpixel((9, 9)) == (200, 50, 0)
    assert facts.values == ("left", "right")


class Standardising(hf.ViTImageProcessorPil):
    def normalize(self, image, *args, **options):
        return (image - image.mean()) / image.std()


class Equalising(hf.ViTImageProcessorPil):
    """It leaves flat and busy pictures alone, so only masked ones show that it does more than arithmetic."""

    def normalize(self, image, *args, **options):
        return image * (2 if 0.05 < image[0].std() < 0.27 else 1)


@pytest.mark.parametrize("kind", [Standardising, Equalising])
def test_the_arithmetic_gives_way_to_a_processor_that_does_more(kind):
    model, processor = tiny("resnet")[0], kind(do_resize=False)
    grey = np.full_like(PICTURE, 128)
    game = game_of(model, other=OTHER if kind is Standardising else grey, processor=processor)
    inputs = processed(processor, masked() if kind is Standardising else masked(other=grey))
    assert_scores(game, model(**inputs).logits)
    assert "processor" in game.facts.route


def test_a_processor_that_makes_colour_codes():
    config = hf.ImageGPTConfig(n_embd=8, n_layer=1, n_head=2, vocab_size=9, n_positions=64)
    model = lively(hf.ImageGPTForImageClassification(config))
    processor = hf.ImageGPTImageProcessorPil(size={"height": 8, "width": 8}, clusters=0.2 * all_masks(3) - 0.1)
    codes = masked_after(lambda image: processor(images=image, return_tensors="pt").input_ids.view(1, 1, 8, 8))
    assert_scores(game_of(model, processor=processor), model(codes.flatten(1)).logits)


def test_a_module_gets_the_padding_and_its_mask():
    class Padded(nn.Module):
        def forward(self, pixel_values, pixel_mask):
            return (pixel_values * pixel_mask[:, None]).sum((2, 3)) + pixel_values.shape[-1] * pixel_values.std((2, 3))

    processor = hf.DetrImageProcessorPil(do_resize=False, pad_size={"height": 64, "width": 64})
    assert_scores(game_of(Padded(), processor=processor), Padded()(**processed(processor, masked())))


@pytest.mark.parametrize("wrapper", ["peft", "compiled", "offloaded", "head"])
def test_wrapped_transformers(wrapper):
    model, processor = tiny("vit")
    if wrapper == "peft":
        peft = pytest.importorskip("peft")
        model = peft.get_peft_model(model, peft.LoraConfig(target_modules=["classifier"], init_lora_weights=False))
    logits = model(pixel_values=pixel_values(processor)).logits
    if wrapper == "compiled":
        model = torch.compile(model, backend="eager")
    elif wrapper == "offloaded":
        model = pytest.importorskip("accelerate").cpu_offload(model, "cpu")
    elif wrapper == "head":
        model = nn.Sequential(model)
    assert_scores(game_of(model, processor=processor), logits)


@pytest.mark.parametrize("function", [None, "sigmoid", "softmax", "none"])
@pytest.mark.parametrize("n_labels", [1, 3])
@pytest.mark.parametrize("is_subclass", [False, True])
def test_pipelines(function, n_labels, is_subclass):
    class Mirrored(hf.ImageClassificationPipeline):
        def preprocess(self, image, timeout=None):
            return super().preprocess(image.transpose(Image.Transpose.FLIP_LEFT_RIGHT))

    if n_labels == 1 and function == "softmax":
        return  # It is always 1.
    model, processor = tiny("resnet", num_labels=n_labels)
    processor.do_resize = False
    kind = Mirrored if is_subclass else hf.ImageClassificationPipeline
    pipeline = kind(model=model, image_processor=processor, function_to_apply=function)
    answers = pipeline(list(map(Image.fromarray, masked())))
    best = answers[0][0]["label"]
    expected = [next(entry["score"] for entry in answer if entry["label"] == best) for answer in answers]
    is_plain = function == "none" or (is_subclass and (function == "sigmoid" or n_labels == 1))
    game = game_of(pipeline, target=None, output=None if is_plain else "probability")
    np.testing.assert_allclose(game(MASKS), expected, atol=1e-4)
    top = game_of(pipeline, target=None, score=lambda answers: [answer[0]["score"] for answer in answers])
    np.testing.assert_allclose(top(MASKS), [answer[0]["score"] for answer in answers], atol=1e-4)


def test_other_pipelines_are_refused_by_their_task():
    model, processor = tiny("vit")
    with pytest.raises(ValueError, match="image-feature-extraction"):
        ip.image(hf.pipeline("image-feature-extraction", model.vit, image_processor=processor), PICTURE)


@pytest.mark.parametrize("converts", [False, True])
def test_transparency_is_treated_as_transformers_treats_it(converts):
    model, processor = tiny("vit")
    processor.do_convert_rgb = converts
    image = Image.fromarray(np.dstack([PICTURE, OTHER[..., 0]]))
    pipeline = hf.pipeline("image-classification", model, image_processor=processor)
    best = pipeline(image)[0]["score"]
    assert ip.image(pipeline, image, segments=1, output="probability")([1]) == pytest.approx(best, abs=1e-5)
    if converts:
        best = model(**processor(images=image, return_tensors="pt")).logits.softmax(1).max().item()
    game = ip.image(model, image, processor=processor, segments=1, output="probability")
    assert game([1]) == pytest.approx(best, abs=1e-4)


def test_floats_for_a_processor():
    model, processor = tiny("vit")
    logits = model(pixel_values(processor)).logits
    for picture in PICTURE / 255, PICTURE.astype(float), as_tensor(PICTURE[None]):
        assert_scores(game_of(model, picture, processor=processor), logits)
    # Where torchvision resizes, it does not round a deeper picture to 8 bits.
    assert_scores(game_of(model, PICTURE * np.uint16(257), processor=processor), logits, tolerance=0.05)
    prepared = processed(processor, [PICTURE, OTHER]).pixel_values
    with pytest.raises(ValueError, match="before any preprocessing"):
        game_of(model, prepared[0], processor=processor)
    idle = type(processor)(do_resize=False, do_rescale=False, do_normalize=False)
    assert_scores(game_of(model, *prepared, processor=idle), logits)


@pytest.mark.parametrize("n_bands", [1, 5])
def test_a_transformer_of_other_bands(n_bands):
    model, processor = tiny("resnet", num_channels=n_bands)
    processor = type(processor)(do_resize=False, do_rescale=False, image_mean=900, image_std=400)
    pictures = np.random.default_rng(0).integers(2000, size=(2, 16, 16, n_bands), dtype=np.uint16)
    inputs = torch.tensor((masked(*pictures).astype(np.float32) - 900) / 400).permute(0, 3, 1, 2)
    assert_scores(game_of(model, *pictures, processor=processor), model(inputs).logits)


def test_an_encoder_by_name_needs_a_score(tmp_path):
    model, processor = tiny("dinov2")
    for part in model.dinov2, processor:
        part.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="not trained as an image classifier"):
        ip.image(tmp_path, PICTURE)

    def score(outputs):
        return outputs.last_hidden_state[:, 0, :2]

    expected = score(model.dinov2(pixel_values(processor)))
    assert_scores(game_of(tmp_path, score=score), expected)
    options = {"segments": (2, 2), "imputer": [OTHER], "score": score, "target": (0, 1)}
    assert_scores(ip.image_many(tmp_path, [PICTURE], **options)[0], expected)


# PyTorch


def network(n_bands=3):
    layers = nn.Conv2d(n_bands, 4, 5, 4), nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3)
    return lively(nn.Sequential(*layers))


DEPLOYED = {
    "plain": lambda model, example: model,
    "double": lambda model, example: copy.deepcopy(model).double(),
    "scripted": lambda model, example: torch.jit.script(model),
    "traced": lambda model, example: torch.jit.trace(model, example),
    "frozen": lambda model, example: torch.jit.freeze(torch.jit.script(model)),
    "exported for 4": lambda model, example: torch.export.export(model, (example,)).module(),
    "exported": lambda model, example: torch.export.export(
        model, (example,), dynamic_shapes=({0: torch.export.Dim("n")},)
    ),
    "compiled": lambda model, example: torch.compile(model, backend="eager"),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("deploy", DEPLOYED.values(), ids=DEPLOYED)
@pytest.mark.parametrize(("n_bands", "n_taken"), [(3, 3), (1, 1), (1, 3)])
def test_modules(deploy, n_bands, n_taken):
    model, pictures = network(n_taken), (PICTURE[..., :n_bands], OTHER[..., :n_bands])
    inputs = as_tensor(masked(*pictures)).expand(-1, n_taken, -1, -1).contiguous()
    assert_scores(game_of(deploy(model, inputs[:4]), *pictures), model(inputs))


def test_a_function_as_the_processor():
    def processor(image):
        return as_tensor(np.asarray(image.resize((20, 20)))[None])[0] ** 2

    model = network()
    inputs = torch.stack([processor(Image.fromarray(picture)) for picture in masked()])
    assert_scores(game_of(model, Image.fromarray(PICTURE), processor=processor), model(inputs))


@pytest.mark.heavy
def test_torchvision():
    torchvision = pytest.importorskip("torchvision")
    from torchvision import transforms
    from torchvision.transforms import v2

    model, normalise = lively(torchvision.models.squeezenet1_1(num_classes=3)), ([0.4, 0.5, 0.6], [0.2, 0.3, 0.4])
    normalising = transforms.Normalize(*normalise)
    assert_scores(game_of(model, normalise=normalise), model(normalising(as_tensor(masked()))))
    halves = np.arange(60)[None].repeat(48, 0) // 30
    for transform in [
        torchvision.models.SqueezeNet1_1_Weights.DEFAULT.transforms(crop_size=32, resize_size=40),
        transforms.Compose([transforms.Resize(40), transforms.CenterCrop(32), transforms.ToTensor(), normalising]),
        v2.Compose([v2.Resize(40), v2.CenterCrop(32), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]),
    ]:
        image = Image.fromarray(PICTURE)
        assert_scores(game_of(model, image, processor=transform), model(masked_after(transform)))
        for picture in image, PICTURE, torch.tensor(PICTURE).permute(2, 0, 1):
            assert ip.image(model, picture, processor=transform, segments=halves).facts.values == ("left", "right")
    # The last one takes an array, which it does not resize. The others take none, and get it as an image.
    assert_scores(game_of(model, processor=transform), model(torch.stack(list(map(transform, masked())))))
    late = transforms.Compose([transforms.ToTensor(), transforms.Resize(40), normalising])
    assert_scores(game_of(model, processor=late), model(torch.stack(list(map(late, masked())))))
    with pytest.raises(ValueError, match="between calls"):
        game_of(model, processor=transforms.Compose([transforms.RandomCrop(32), transforms.ToTensor()]))


@pytest.mark.heavy
def test_timm():
    timm = pytest.importorskip("timm")
    name = "timm/resnet18.a1_in1k"
    model = from_hub(timm.create_model, f"hf-hub:{name}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    logits = model(masked_after(transform))
    for given in name, hf.pipeline("image-classification", name), model:
        assert_scores(game_of(given), logits)
    assert "timm" in game_of(model).facts.route
    # Where the user has prepared the pixels, the recorded transform is not used.
    assert_scores(game_of(model, *as_tensor(np.stack([PICTURE, OTHER]))), model(as_tensor(masked())))
    assert_scores(game_of(model, normalise=(0.5, 2)), model((as_tensor(masked()) - 0.5) / 2))
    for rebuilt in timm.create_model("test_resnet", in_chans=1), timm.create_model("test_vit", img_size=48):
        assert ip.image(rebuilt, PICTURE[:, :48, 0], segments=1, normalise=(0, 1)).facts.route is None
    model.reset_classifier(3)
    assert_scores(game_of(model), model(masked_after(transform)))
    assert_scores(game_of(model, processor=transform), model(masked_after(transform)))


# ONNX Runtime and Keras


def session_of(model, example, free_axes=()):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnx")
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        names = {"input_names": ["x"], "dynamic_axes": {"x": list(free_axes)}}
        torch.onnx.export(model, (example,), file, dynamo=False, **names)
    return onnxruntime.InferenceSession(file.getvalue())


class LastOfBytes(nn.Sequential):
    def forward(self, pictures):
        return super().forward(pictures.permute(0, 3, 1, 2).float() / 255)


@pytest.mark.parametrize("free_axes", [(), (0,), (0, 1, 2, 3)], ids=str)
def test_onnx(free_axes):
    model, inputs = network(), as_tensor(masked())
    assert_scores(game_of(session_of(model, inputs[:1], free_axes)), model(inputs))
    session = session_of(LastOfBytes(model), torch.tensor(PICTURE[None]), free_axes)
    assert_scores(game_of(session), model(inputs))
    assert np.isfinite(ip.explain(ip.image(session, PICTURE, segments=(2, 2))).totals).all()


def test_onnx_with_a_processor_or_of_another_size():
    model, processor = network(), tiny("resnet")[1]
    session = session_of(model, torch.zeros(1, 3, 32, 32), [0])
    assert_scores(game_of(session, processor=processor), model(pixel_values(processor)))
    with pytest.raises(ValueError, match=r"shape \(None, 3, 32, 32\), but the picture has 60 × 48"):
        game_of(session)


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["plain", "rescaling", "first", "grey", "flat", "bytes"])
def test_keras(kind):
    keras = pytest.importorskip("keras")
    layers = keras.layers
    keras.utils.set_random_seed(0)
    pictures = (PICTURE[..., :1], OTHER[..., :1]) if kind in ("grey", "flat") else (PICTURE, OTHER)
    levels = masked(*pictures)
    inputs, start = {
        "plain": (levels / 255, []),
        "rescaling": (levels.astype(np.float32), [layers.Rescaling(1 / 127.5, -1)]),
        "first": (levels.transpose(0, 3, 1, 2) / 255, []),
        "grey": (levels[..., 0] / 255, []),
        "flat": (levels.reshape(len(levels), -1) / 255, []),
        "bytes": (levels, [layers.Rescaling(1 / 255)]),
    }[kind]
    first = keras.Input(inputs.shape[1:], dtype="uint8" if kind == "bytes" else "float32")
    model = keras.Sequential([first, *start, layers.Flatten(), layers.Dropout(0.5), layers.Dense(3, "softmax")])
    assert_scores(game_of(model, *pictures), np.log(model.predict(inputs, verbose=0)))
