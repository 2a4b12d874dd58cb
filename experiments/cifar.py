"""ResNet-20 on CIFAR-10, and the on-manifold paper's games of patches."""

import io
from itertools import pairwise

import numpy as np
import torch
from PIL import Image
from torch import nn

import interplay as ip
from experiments.lab import Lab, accuracy, train


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.stride, self.extra = outputs // inputs, outputs - inputs
        self.layers = nn.Sequential(
            *_convolution(inputs, outputs, self.stride), nn.ReLU(), *_convolution(outputs, outputs)
        )

    def forward(self, x):
        skipped = nn.functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 0, self.extra)) if self.extra else x
        return (self.layers(x) + skipped).relu()


def _convolution(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)]


def read(lab: Lab, part: str):
    """Standardised pictures, and their labels."""
    file, count = np.load(lab.data / "cifar10" / f"{part}.npz"), lab.size(50_000, 128)
    content, offsets = file["jpeg"].tobytes(), file["offsets"][: count + 1]
    pixels = np.stack([Image.open(io.BytesIO(content[start:end])) for start, end in pairwise(offsets)])
    return (torch.tensor(pixels).permute(0, 3, 1, 2) / 255 - 0.47) / 0.25, torch.tensor(file["labels"][:count]).long()


def _trained(lab: Lab):
    torch.manual_seed(0)
    widths = [16] * 4 + [32] * 3 + [64] * 3
    blocks = map(Block, widths[:-1], widths[1:])
    model = nn.Sequential(
        *_convolution(3, 16), nn.ReLU(), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)
    )
    pictures, labels = read(lab, "train")
    model.to(memory_format=torch.channels_last)
    batches = [batch for _ in range(2) for batch in torch.randperm(len(labels)).split(64)]
    optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, weight_decay=5e-4, nesterov=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.1, total_steps=len(batches) + 4)
    train(
        model,
        lambda batch: nn.functional.cross_entropy(model(pictures[batch]), labels[batch]),
        batches,
        optimiser,
        schedule,
    )
    return model, accuracy(model, *read(lab, "test"))


def _game(model, picture, label: int, patches, sigma: float) -> ip.Game:
    """Patches outside the players stay at the baseline: each value moved 0.5 toward the mean."""
    baseline = picture - picture.clamp(-0.5, 0.5)

    @torch.no_grad()
    def score(masks):
        kept = torch.zeros(len(masks), 64, dtype=torch.bool)
        kept[:, patches] = torch.tensor(masks)
        kept = kept.reshape(-1, 1, 8, 8).repeat_interleave(4, 2).repeat_interleave(4, 3)
        logits = model(torch.where(kept, picture, baseline).contiguous(memory_format=torch.channels_last))
        return logits[:, label] - logits[:, torch.arange(10) != label].logsumexp(1)

    def perturb(seed):
        noise = torch.randn(picture.shape, generator=torch.Generator().manual_seed(seed))
        return _game(model, picture + sigma * noise, label, patches, sigma)

    return ip.Game(score, len(patches), perturb, facts=ip.Facts("log-odds", salience=0.05), batch_size=32)


def games(lab: Lab, sigma: float = 0.05):
    model, right = lab.once("cifar model", lambda: _trained(lab))
    (pictures, labels), rng = read(lab, "test"), np.random.default_rng(0)
    central = np.arange(64).reshape(8, 8)[1:7, 1:7].ravel()
    patches = [rng.choice(central, lab.size(12, 4), replace=False) for _ in range(lab.size(10, 2))]
    return [
        _game(model, pictures[place], int(labels[place]), chosen, sigma) for place, chosen in enumerate(patches)
    ], right
