"""ResNet-20 on CIFAR-10, and the on-manifold paper's games of patches."""

import io
import math
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from PIL import Image
from torch import nn

import interplay as ip
from experiments.lab import Lab, accuracy, fast_precision, train

EPOCHS = 15
BATCH_SIZE = 128
LARGEST_RATE = 0.2
LARGEST_SHIFT = 2  # pixels


class Block(nn.Module):
    """A residual block. Where it doubles the channels, it halves the picture's sides."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.new_channels = outputs - inputs
        self.layers = nn.Sequential(
            *_convolution(inputs, outputs, stride=outputs // inputs),
            nn.ReLU(inplace=True),
            *_convolution(outputs, outputs),
        )

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        shortcut = pictures
        if self.new_channels:
            shortcut = nn.functional.pad(pictures[:, :, ::2, ::2], (0, 0, 0, 0, 0, self.new_channels))
        return self.layers(pictures).add_(shortcut).relu_()


def _convolution(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False), nn.BatchNorm2d(outputs)]


def _resnet20() -> nn.Module:
    widths = [16] * 4 + [32] * 3 + [64] * 3
    model = nn.Sequential(
        *_convolution(3, 16),
        nn.ReLU(inplace=True),
        *[Block(inputs, outputs) for inputs, outputs in pairwise(widths)],
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, 10),
    )
    return model.to(memory_format=torch.channels_last)


def read(lab: Lab, part: str, most: int = 50_000) -> tuple[torch.Tensor, torch.Tensor]:
    """The first standardised pictures of "train" or "test", and their labels."""
    file = np.load(lab.data / "cifar10" / f"{part}.npz")
    count = min(most, lab.size(50_000, toy=128))
    content = file["jpeg"].tobytes()
    bounds = pairwise(file["offsets"][: count + 1])
    pixels = np.stack([Image.open(io.BytesIO(content[start:end])) for start, end in bounds])
    pictures = torch.tensor(pixels).permute(0, 3, 1, 2) / 255
    labels = torch.tensor(file["labels"][:count]).long()
    return (pictures - 0.47) / 0.25, labels


def _flipped_and_shifted(pictures: torch.Tensor) -> torch.Tensor:
    """Mirror a random half of a batch, and shift the whole batch by a few pixels."""
    mirrored = torch.rand(len(pictures), 1, 1, 1) < 0.5
    pictures = torch.where(mirrored, pictures.flip(3), pictures)
    padded = nn.functional.pad(pictures, [LARGEST_SHIFT] * 4, mode="reflect")
    top, left = torch.randint(2 * LARGEST_SHIFT + 1, (2,)).tolist()
    return padded[:, :, top : top + 32, left : left + 32].contiguous(memory_format=torch.channels_last)


def _trained(lab: Lab) -> tuple[nn.Module, float]:
    """The network after one cycle of the learning rate, and its test accuracy. Each epoch leaves a checkpoint."""
    torch.manual_seed(0)
    model = _resnet20()
    pictures, labels = read(lab, "train")
    epochs = lab.size(EPOCHS, toy=1)
    steps = epochs * math.ceil(len(labels) / BATCH_SIZE)
    optimiser = torch.optim.SGD(model.parameters(), LARGEST_RATE, momentum=0.9, weight_decay=5e-4, nesterov=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LARGEST_RATE, total_steps=steps + 4, pct_start=0.25, anneal_strategy="linear", cycle_momentum=False
    )

    def loss(batch: torch.Tensor) -> torch.Tensor:
        inputs = _flipped_and_shifted(pictures[batch])
        with fast_precision():
            logits = model(inputs)
        return nn.functional.cross_entropy(logits.float(), labels[batch])

    parts = [model, optimiser, schedule]

    def train_epoch(epoch: int) -> list[dict]:
        torch.manual_seed(epoch)
        batches = torch.randperm(len(labels)).split(BATCH_SIZE)
        train(model, loss, batches, optimiser, schedule)
        return [part.state_dict() for part in parts]

    for epoch in range(epochs):
        states = lab.once(f"cifar epochs/{epoch + 1}", partial(train_epoch, epoch))
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    model.eval()
    return model, accuracy(model, *read(lab, "test"))


def _fold_batch_norms(model: nn.Module) -> None:
    """Merge each trained batch norm into the convolution before it, which gives the same scores sooner."""
    for layers in [module for module in model.modules() if isinstance(module, nn.Sequential)]:
        for position, (first, second) in enumerate(pairwise(list(layers))):
            if isinstance(second, nn.BatchNorm2d):
                layers[position] = nn.utils.fuse_conv_bn_eval(first, second)
                layers[position + 1] = nn.Identity()


def _game(model: nn.Module, picture: torch.Tensor, label: int, patches: np.ndarray, sigma: float) -> ip.Game:
    """The log-odds of `label`, with some `patches` of an 8 × 8 grid as players.

    A removed patch, like every patch that is no player, shows the baseline: each value moved 0.5 toward the mean.
    """
    baseline = picture - picture.clamp(-0.5, 0.5)
    other_classes = torch.arange(10) != label

    @torch.no_grad()
    def score(masks: np.ndarray) -> torch.Tensor:
        kept_patches = torch.zeros(len(masks), 64, dtype=torch.bool)
        kept_patches[:, patches] = torch.tensor(masks)
        kept_pixels = kept_patches.reshape(-1, 1, 8, 8).repeat_interleave(4, 2).repeat_interleave(4, 3)
        masked = torch.where(kept_pixels, picture, baseline)
        logits = model(masked.contiguous(memory_format=torch.channels_last))
        return logits[:, label] - logits[:, other_classes].logsumexp(1)

    def perturb(seed: int) -> ip.Game:
        noise = torch.randn(picture.shape, generator=torch.Generator().manual_seed(seed))
        return _game(model, picture + sigma * noise, label, patches, sigma)

    return ip.Game(score, len(patches), perturb, facts=ip.Facts("log-odds", salience=0.05), batch_size=32)


def games(lab: Lab, sigma: float = 0.05) -> tuple[list[ip.Game], float]:
    """A game for each of the first test pictures, with 12 random central patches, and the network's test accuracy."""
    model, test_accuracy = lab.once("cifar model", partial(_trained, lab))
    _fold_batch_norms(model)
    pictures, labels = read(lab, "test", most=lab.size(10, toy=2))
    central = np.arange(64).reshape(8, 8)[1:7, 1:7].ravel()
    rng = np.random.default_rng(0)
    found = []
    for picture, label in zip(pictures, labels.tolist(), strict=True):
        patches = rng.choice(central, lab.size(12, toy=4), replace=False)
        found.append(_game(model, picture, label, patches, sigma))
    return found, test_accuracy
