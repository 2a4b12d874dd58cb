"""A small classifier of MNIST digits, and a conditional generative imputer for them."""

import numpy as np
import torch
from torch import nn

from experiments.lab import Lab, accuracy, shuffled_batches, train

SIDE = 28
N_PIXELS = SIDE * SIDE
N_LATENTS = 16


def read(lab: Lab, part: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The digits of "train" or "test", with one channel from 0 to 1, and their labels."""
    file = np.load(lab.data / "mnist/mnist.npz")
    count = lab.size(60_000, toy=256)
    digits = torch.tensor(file[f"x_{part}"][:count, None]) / 255
    labels = torch.tensor(file[f"y_{part}"][:count]).long()
    return digits, labels


def classifier(lab: Lab) -> tuple[nn.Module, float]:
    """A convolutional network after three epochs, and its test accuracy."""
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
    batches = shuffled_batches(len(labels), 64, epochs=3)
    train(model, lambda batch: nn.functional.cross_entropy(model(digits[batch]), labels[batch]), batches)
    return model, accuracy(model, *read(lab, "test"))


def _random_gaps(n_digits: int) -> torch.Tensor:
    """For each digit, 1 on up to about half of its blocks of 4 × 4 pixels. The blocks' grid is shifted at random."""
    shares = 0.5 * torch.rand(n_digits, 1, 1, 1)
    blocks = torch.rand(n_digits, 1, 8, 8) < shares
    pixels = nn.functional.interpolate(blocks.float(), scale_factor=4)
    shifted = pixels.roll(torch.randint(4, (2,)).tolist(), dims=(2, 3))
    return shifted[..., :SIDE, :SIDE].flatten(1)


class Autoencoder(nn.Module):
    """A conditional variational autoencoder: its decoder sees the kept pixels, the mask and a latent draw."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(2 * N_PIXELS, 128), nn.ReLU(), nn.Linear(128, 2 * N_LATENTS))
        self.decoder = nn.Sequential(
            nn.Linear(2 * N_PIXELS + N_LATENTS, 256),
            nn.ReLU(),
            nn.Linear(256, 256),
            nn.ReLU(),
            nn.Linear(256, N_PIXELS),
        )

    def decode(self, digits: torch.Tensor, removed: torch.Tensor, latent: torch.Tensor) -> torch.Tensor:
        """The logit of each pixel."""
        return self.decoder(torch.cat([digits * (1 - removed), removed, latent], 1))

    def loss(self, digits: torch.Tensor) -> torch.Tensor:
        """The negative evidence lower bound of the pixels in random gaps."""
        removed = _random_gaps(len(digits))
        mean, log_variance = self.encoder(torch.cat([digits, removed], 1)).chunk(2, dim=1)
        latent = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        logits = self.decode(digits, removed, latent)
        reconstruction = nn.functional.binary_cross_entropy_with_logits(logits, digits, removed, reduction="sum")
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum() / 2
        return (reconstruction + divergence) / len(digits)

    @torch.no_grad()
    def sample(self, picture: np.ndarray, removed: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
        """Draw whole digits given the kept pixels. This method is what `ip.image` asks of an imputer."""
        digit = torch.tensor(picture[..., 0], dtype=torch.float32).reshape(1, -1)
        gaps = torch.tensor(removed, dtype=torch.float32).reshape(1, -1)
        latent = torch.tensor(rng.standard_normal((draws, N_LATENTS), np.float32))
        logits = self.decode(digit.expand(draws, -1), gaps.expand(draws, -1), latent)
        return logits.sigmoid().reshape(draws, SIDE, SIDE, 1).numpy()


def imputer(lab: Lab) -> Autoencoder:
    """The autoencoder after four epochs."""
    torch.manual_seed(0)
    model = Autoencoder()
    digits, _ = read(lab, "train")
    batches = shuffled_batches(len(digits), 128, epochs=lab.size(4, toy=1))
    return train(model, lambda batch: model.loss(digits[batch].flatten(1)), batches)
