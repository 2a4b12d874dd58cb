"""Where a model runs and how a device is kept busy. PyTorch's `meta` device and a clock stand in for a GPU."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

import interplay as ip
from interplay.adapters.image.models import TorchModel
from interplay.adapters.text import network
from interplay.backends import devices, huggingface, passes

META = torch.device("meta")
MASKS = np.random.default_rng(0).random((40, 6)) < 0.5


@pytest.fixture(scope="module")
def folder(tiny_bert, wordpiece, tmp_path_factory):
    path = tmp_path_factory.mktemp("bert")
    copy.deepcopy(tiny_bert).bfloat16().save_pretrained(path)
    wordpiece.save_pretrained(path)
    return path


def test_a_name_loads_on_an_accelerator_that_has_room(folder, monkeypatch):
    def load(*options):
        return huggingface.load(folder, None, huggingface.TEXT_CLASSIFICATION, *options)[0]

    monkeypatch.setattr(devices, "accelerator", lambda: META)
    assert (load().device.type, load("cpu").device.type) == ("meta", "cpu")
    assert (load().dtype, load("auto", "bfloat16").dtype) == (torch.float32, torch.bfloat16)
    monkeypatch.setattr(devices, "total_memory", lambda device: 100)
    assert load().device.type == "cpu"


def test_a_users_module_stays_where_it_is(tiny_bert, wordpiece, monkeypatch):
    monkeypatch.setattr(devices, "accelerator", lambda: META)
    assert devices.on_device(tiny_bert, "auto") is devices.on_device(tiny_bert, "cpu") is tiny_bert
    moved = devices.on_device(tiny_bert, "meta")
    assert all(tensor.is_meta for tensor in (*moved.parameters(), *moved.buffers()))
    assert not any(tensor.is_meta for tensor in (*tiny_bert.parameters(), *tiny_bert.buffers()))
    pipeline = transformers.pipeline("text-classification", tiny_bert, tokenizer=wordpiece, device="cpu")
    assert ip.text(pipeline, "not bad", device="cpu").facts.device == "cpu"
    with pytest.raises(ValueError, match="is on cpu and stays there"):
        ip.text(pipeline, "not bad", device="meta")


@pytest.mark.parametrize(("device", "message"), [("gpu", "There is no device"), ("cuda:99", "cannot use the device")])
def test_a_wrong_device_is_refused(folder, device, message):
    with pytest.raises(ValueError, match=message):
        ip.text(folder, "not bad", device=device)
    with pytest.raises(ValueError, match="only to a PyTorch model"):
        ip.image(lambda pictures: pictures.mean((1, 2, 3)), np.eye(4), device=device)


@pytest.mark.parametrize(("latency", "chosen", "expected"), [(0, None, 10), (3, None, 40), (99, None, 80), (99, 7, 7)])
def test_passes_grow_while_the_throughput_does(monkeypatch, latency, chosen, expected):
    now = [0.0]
    monkeypatch.setattr(passes, "time", SimpleNamespace(perf_counter=lambda: now[0]))

    def launch(part):
        now[0] += (1000 if part.start == 0 else latency) + part.stop - part.start  # The first pass warms up.
        return torch.arange(part.start, part.stop)[:, None]

    sized = passes.Passes(10, chosen, is_on_cpu=False)
    assert passes.collect(sized.queue(1000, launch)).ravel().tolist() == list(range(1000))
    assert sized.size == expected


def test_passes_stop_growing_when_memory_runs_out(monkeypatch):
    monkeypatch.setattr(passes, "time", SimpleNamespace(perf_counter=iter(range(99)).__next__))
    sizes = []

    def launch(part):
        sizes.append(part.stop - part.start)
        if sizes[-1] > 20:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return torch.zeros(sizes[-1], 1)

    assert len(passes.collect(passes.Passes(10, None, is_on_cpu=False).queue(100, launch))) == 100
    assert sizes == [10, 10, 20, 40, 20, 20, 20]


@pytest.fixture
def events(monkeypatch):
    """Makes the adapters take the processor for an accelerator, and lists each wait for it."""
    found = []
    fetch = torch.Tensor.cpu
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: found.append("wait") or fetch(tensor))
    monkeypatch.setattr(TorchModel, "is_on_cpu", False)
    never = property(lambda self: False, lambda self, value: None)
    monkeypatch.setattr(network.Network, "is_on_cpu", never, raising=False)
    return found


def test_a_texts_passes_are_queued_without_a_mask_of_ones(tiny_bert, wordpiece, events):
    def note(module, args, kwargs):
        events.append("masked pass" if "attention_mask" in kwargs else "pass")

    text = "the film is not bad cafe"
    game, padded = (ip.text(tiny_bert, text, tokenizer=wordpiece, batch_size=8, masking=m) for m in (None, "padding"))
    masks = np.unique(MASKS, axis=0)[1:25]
    with tiny_bert.register_forward_pre_hook(note, with_kwargs=True):
        events.clear()
        found = game(masks)
        padded(masks[:1])
    assert events == ["pass", "pass", "pass", "wait", "masked pass", "wait"]
    texts = [" ".join(np.where(mask, text.split(), "[MASK]")) for mask in masks]
    logits = tiny_bert(**wordpiece(texts, return_tensors="pt")).logits.detach().numpy()
    np.testing.assert_allclose(np.abs(found), np.abs(logits[:, 1] - logits[:, 0]), atol=1e-4)


def test_a_pictures_passes_are_queued(events):
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(36, 1))
    picture = np.random.default_rng(0).random((6, 6), np.float32)
    game, whole = (ip.image(model, picture, segments=(2, 3), batch_size=size) for size in (8, 64))
    masks = np.unique(MASKS, axis=0)[:24]
    with model.register_forward_hook(lambda *_: events.append("pass")):
        events.clear()
        found = game(masks)
    assert events == ["pass", "pass", "pass", "wait"]
    np.testing.assert_allclose(found, whole(masks), atol=1e-6)
