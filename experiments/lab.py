"""What the experiments share: their folders, resuming, training, and intervals."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike

Value = TypeVar("Value")


@dataclass(frozen=True)
class Lab:
    """Where a run reads and writes, and whether it is a toy."""

    data: Path
    work: Path  # weights and finished steps; a second run goes on from them
    out: Path  # numbers and figures
    toy: bool = False

    def size(self, full: int, toy: int) -> int:
        """A count, such as of epochs or inputs, for this kind of run."""
        return toy if self.toy else full

    def once(self, name: str, make: Callable[[], Value]) -> Value:
        """The value of `make`, from the work folder if an earlier run got that far."""
        path = self.work / ("toy" if self.toy else "full") / f"{name}.pt"
        if not path.exists():
            start = time.process_time()
            value = make()
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_suffix(".partial")
            torch.save(value, unfinished)
            unfinished.replace(path)
            print(f"done: {name} ({time.process_time() - start:.1f} s)", flush=True)
        return torch.load(path, weights_only=False)

    def write(self, name: str, numbers: dict) -> None:
        """Save numbers as JSON, to four digits and with one line for each key. NaN becomes null."""
        exact = json.dumps(numbers, default=lambda array: array.tolist())
        rounded = json.loads(exact, parse_float=lambda text: float(f"{float(text):.4g}"), parse_constant=lambda _: None)
        lines = [json.dumps({key: value}, ensure_ascii=False)[1:-1] for key, value in rounded.items()]
        self.out.mkdir(parents=True, exist_ok=True)
        (self.out / f"{name}.json").write_text("{\n " + ",\n ".join(lines) + "\n}\n", "utf-8")

    def figure(self, name: str, rows: int, columns: int, draw: Callable[[np.ndarray], None]) -> None:
        """Save a grid of panels, whose axes `draw` fills."""
        from matplotlib.figure import Figure

        figure = Figure((3.4 * columns, 2.7 * rows), layout="constrained")
        draw(figure.subplots(rows, columns, squeeze=False))
        self.out.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.out / f"{name}.png", dpi=80)


def train(
    model: torch.nn.Module,
    loss: Callable[[Any], torch.Tensor],
    batches: Iterable,
    optimiser: torch.optim.Optimizer | None = None,
    schedule: torch.optim.lr_scheduler.LRScheduler | None = None,
) -> torch.nn.Module:
    """Take one step on the `loss` of each batch, by default with Adam, and return the model ready to predict."""
    optimiser = optimiser or torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    model.train()
    for batch in batches:
        optimiser.zero_grad()
        loss(batch).backward()
        optimiser.step()
        if schedule:
            schedule.step()
    return model.eval()


def shuffled_batches(n_rows: int, batch_size: int, epochs: int) -> Iterable[torch.Tensor]:
    """The rows' indices in batches, in a new order for each epoch."""
    for _ in range(epochs):
        yield from torch.randperm(n_rows).split(batch_size)


def fast_precision() -> torch.autocast:
    """Compute in bfloat16 where the processor has instructions for it. Elsewhere it is far slower than float32."""
    return torch.autocast("cpu", torch.bfloat16, enabled=bool(torch.cpu._is_avx512_bf16_supported()))


@torch.no_grad()
def accuracy(model: torch.nn.Module, inputs: ArrayLike, labels: ArrayLike) -> float:
    """The share of inputs that are classified rightly, in %."""
    batches = torch.as_tensor(inputs, dtype=torch.float32).split(256)
    predicted = torch.cat([model(batch).argmax(1) for batch in batches])
    return 100 * float(np.mean(predicted.numpy() == np.asarray(labels)))


def mean_and_margin(values: ArrayLike) -> list:
    """The mean over the first axis, which holds the inputs, and half the width of its 95 % t-interval."""
    from scipy.stats import t

    values = np.asarray(values, float)
    standard_error = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    return [values.mean(axis=0), standard_error * t.ppf(0.975, len(values) - 1)]
