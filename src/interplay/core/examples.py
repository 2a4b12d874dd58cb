"""Stand-ins taken from other inputs of any shape, in a sample that is balanced."""

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.types import ModelInput
from interplay._utils.validation import check_int
from interplay.core.balanced_sample import balanced_sample
from interplay.core.masker import Masker
from interplay.core.subsets import Floats, Masks

# A game's sample is chosen among this many examples, to match these quantiles of up to this many of their entries.
_N_CANDIDATES = 1024
_QUANTILES = (0.2, 0.4, 0.6, 0.8)
_MAX_ENTRIES = 128


class Examples(Masker):
    """A masker that takes the stand-ins of all removed parts from one of some other inputs.

    A game's sample follows the distribution of each entry more closely than a random one does.

    Args:
        examples: Inputs like the one that is explained, along the first axis. One alone is a fixed baseline.
        n_samples: How many of them a score averages, at the most.
        name: What they are. It completes "masked with 32 of 500 …", or "masked with …" for a single one.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> class Product(ip.Adapter):
        ...     def outputs(self, batch):
        ...         return batch.masked(np.array([2.0, 3.0])).prod(axis=1)
        >>> ip.adapt(Product(), ["a", "b"], ip.Examples([[0.0, 1.0], [1.0, 5.0]]))([[True, False]])
        array([6.])
    """

    def __init__(self, examples: ArrayLike, n_samples: int = 32, name: str = "examples") -> None:
        self._examples = np.array(examples)
        if self._examples.ndim < 2 or not self._examples.size or self._examples.dtype.kind not in "biuf":
            raise ValueError(
                f"examples must be numbers with one input in each entry of the first axis, not {self._examples.dtype} "
                f"of shape {self._examples.shape}."
            )
        count = len(self._examples)
        self.n_samples = min(check_int("n_samples", n_samples, minimum=1), count)
        self.name = name if count == 1 else f"{self.n_samples:,} of {count:,} {name}"
        self.independent_name = name if count == 1 else f"draws from {count:,} {name}"

    def fill(self, original: ModelInput, removed: Masks, samples: Floats) -> np.ndarray:
        if len(self._examples) == 1:
            return np.broadcast_to(self._examples, (len(samples), *self._examples.shape[1:]))
        return self._examples.take(samples[:, 0].astype(np.intp), axis=0)

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return rng.integers(len(self._examples), size=(n_samples, 1)).astype(float)

    def draw_for_game(self, rng: np.random.Generator) -> Floats:
        count = len(self._examples)
        if self.is_exhaustive:
            return np.arange(count, dtype=float)[:, None]
        candidates = rng.choice(count, min(max(_N_CANDIDATES, 2 * self.n_samples), count), replace=False)
        flat = self._examples.reshape(count, -1)
        entries = rng.choice(flat.shape[1], min(_MAX_ENTRIES, flat.shape[1]), replace=False)
        values = np.nan_to_num(flat[np.ix_(candidates, entries)].astype(float))
        is_below = np.hstack([values <= bounds for bounds in np.quantile(values, _QUANTILES, axis=0)])
        features = (is_below - is_below.mean(0)).astype(np.float32)
        chosen = balanced_sample(features, np.tile(entries, len(_QUANTILES)), self.n_samples)
        return candidates[chosen].astype(float)[:, None]

    @property
    def is_exhaustive(self) -> bool:
        return self.n_samples == len(self._examples)

    @property
    def unsampled_share(self) -> float:
        return 1 - self.n_samples / len(self._examples)

    def identity(self) -> object:
        return "examples", self._examples
