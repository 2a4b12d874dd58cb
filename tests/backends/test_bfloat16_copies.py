"""A loop over inputs makes a copy of the model for each. The old ones must not pile up."""

import gc
import weakref

import pytest

from interplay.backends import bfloat16, devices

torch = pytest.importorskip("torch")


def test_unused_copies_are_freed_without_waiting_for_the_collector(monkeypatch):
    model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(3)))
    monkeypatch.setattr(bfloat16, "_MAX_UNCOLLECTED_BYTES", 2 * devices.weight_bytes(model))
    layers = []
    gc.disable()
    try:
        for _ in range(6):
            layer = bfloat16.Bfloat16Copy(model).get()[1]
            layer.itself = [layer]  # Its own cycle exists only on processors that pack weights.
            layers.append(weakref.ref(layer))
            del layer
        assert sum(layer() is not None for layer in layers) <= 2
    finally:
        gc.enable()
