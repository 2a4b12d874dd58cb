"""What the experiments share: their folders, resuming, and training."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch


@dataclass(frozen=True)
class Lab:
    data: Path
    work: Path  # weights and finished steps; a second run goes on from them
    out: Path  # numbers and figures
    toy: bool = False

    def size(self, full: int, toy: int) -> int:
        return toy if self.toy else full

    def once(self, name: str, make: Callable[[], object]):
        """The value of `make`, from the work folder if an earlier run got that far."""
        path = self.work / ("toy" if self.toy else "full") / f"{name}.pt"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.save(make(), partial := path.with_suffix(".partial"))
            partial.replace(path)
            print("done:", name, flush=True)
        return torch.load(path, weights_only=False)

    def write(self, name: str, numbers: dict) -> None:
        self.out.mkdir(parents=True, exist_ok=True)
        rounded = json.loads(
            json.dumps(numbers, default=lambda value: value.tolist()),
            parse_float=lambda text: float(f"{float(text):.4g}"),
            parse_constant=lambda _: None,
        )
        lines = (f" {json.dumps(key, ensure_ascii=False)}: {json.dumps(value)}" for key, value in rounded.items())
        (self.out / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")

    def figure(self, name: str, rows: int, columns: int, draw: Callable[[np.ndarray], None]) -> None:
        from matplotlib.figure import Figure

        figure = Figure((3.4 * columns, 2.7 * rows), layout="constrained")
        draw(figure.subplots(rows, columns, squeeze=False))
        self.out.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.out / f"{name}.png", dpi=80)


def train(model: torch.nn.Module, loss: Callable, batches: Iterable, optimiser=None, schedule=None) -> torch.nn.Module:
    optimiser = optimiser or torch.optim.Adam(model.parameters(), 1e-3)
    for batch in batches:
        optimiser.zero_grad()
        loss(batch).backward()
        optimiser.step()
        if schedule:
            schedule.step()
    return model.eval()


@torch.no_grad()
def accuracy(model: torch.nn.Module, inputs, labels) -> float:
    logits = torch.cat([model(batch) for batch in torch.as_tensor(inputs, dtype=torch.float32).split(256)])
    return 100 * float(np.mean(logits.argmax(1).numpy() == np.asarray(labels)))


def mean_and_margin(values) -> list[float]:
    """The mean over inputs, and half the width of its 95 % t-interval."""
    from scipy.stats import sem, t

    return [np.mean(values), sem(values) * t.ppf(0.975, len(values) - 1)]
