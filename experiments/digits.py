"""A small classifier of MNIST digits, and a conditional generative imputer for them."""

import numpy as np
import torch
from torch import nn

from experiments.lab import Lab, accuracy, train

_LATENT = 16


def read(lab: Lab, part: str):
    file, count = np.load(lab.data / "mnist/mnist.npz"), lab.size(60_000, 256)
    return torch.tensor(file[f"x_{part}"][:count, None]) / 255, torch.tensor(file[f"y_{part}"][:count]).long()


def classifier(lab: Lab):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(1, 16, 5, 2),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, 2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(800, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
    )
    digits, labels = read(lab, "train")
    batches = (batch for _ in range(3) for batch in torch.randperm(len(labels)).split(64))
    train(model, lambda batch: nn.functional.cross_entropy(model(digits[batch]), labels[batch]), batches)
    return model, accuracy(model, *read(lab, "test"))


class Autoencoder(nn.Module):
    """A conditional variational autoencoder: its decoder sees the kept pixels, the mask and a latent draw."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(2 * 784, 128), nn.ReLU(), nn.Linear(128, 2 * _LATENT))
        self.decoder = nn.Sequential(
            nn.Linear(2 * 784 + _LATENT, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 784)
        )

    def decode(self, digits, removed, latent):
        return self.decoder(torch.cat([digits * (1 - removed), removed, latent], 1))

    def loss(self, digits):
        blocks = (torch.rand(len(digits), 1, 8, 8) < torch.rand(len(digits), 1, 1, 1) * 0.5).float()
        removed = (
            nn.functional.interpolate(blocks, scale_factor=4)
            .roll(torch.randint(4, (2,)).tolist(), (2, 3))[..., :28, :28]
            .flatten(1)
        )
        mean, log_variance = self.encoder(torch.cat([digits, removed], 1)).chunk(2, 1)
        logits = self.decode(digits, removed, mean + torch.randn_like(mean) * (log_variance / 2).exp())
        surprise = nn.functional.binary_cross_entropy_with_logits(logits, digits, removed, reduction="sum")
        return (surprise + (mean**2 + log_variance.exp() - 1 - log_variance).sum() / 2) / len(digits)

    @torch.no_grad()
    def sample(self, picture, removed, draws, rng):
        digit, gaps = (
            torch.tensor(part, dtype=torch.float32).reshape(1, -1).expand(draws, -1)
            for part in (picture[..., 0], removed)
        )
        latent = torch.tensor(rng.standard_normal((draws, _LATENT), np.float32))
        return self.decode(digit, gaps, latent).sigmoid().reshape(draws, 28, 28, 1).numpy()


def imputer(lab: Lab) -> Autoencoder:
    torch.manual_seed(0)
    model, digits = Autoencoder(), read(lab, "train")[0].flatten(1)
    batches = (batch for _ in range(lab.size(4, 1)) for batch in torch.randperm(len(digits)).split(128))
    return train(model, lambda batch: model.loss(digits[batch]), batches)
