"""What stands in for the removed players: one interface for tables, texts, pictures and a user's own inputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from interplay._utils.types import ModelInput
from interplay.core.subsets import Floats, Masks, runs_of_equal_masks


class Masker(ABC):
    """Makes the stand-ins for the removed parts of an input. Pass one as `imputer=`, or to `ImputedGame`.

    A masker that leaves nothing to chance needs only `fill`. A random one also sets `n_samples` and overrides `draw`.
    All chance is in the samples, and `fill` turns them into values without further chance. So one set of samples
    serves every mask, and a score does not depend on the batch that it was in.

    Attributes:
        name: How results name the masking. It completes "masked with …".
        n_samples: How many samples a score averages.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> class Halve(ip.Masker):
        ...     name = "half of each value"
        ...
        ...     def fill(self, original, removed, samples):
        ...         return np.where(removed, original / 2, original)
        >>> rows = np.array([[2.0, 4.0], [0.0, 1.0]])
        >>> ip.tabular(lambda x: x.sum(axis=1), rows[0], rows, imputer=Halve())([[True, False]])
        array([4.])
    """

    name: str = "a custom masker"
    n_samples: int = 1
    # The name where `draw` does not draw from the same place as `draw_for_game`.
    independent_name: str | None = None
    # For a masker that was picked among several, each one's error on held-out rows, best first.
    held_out_errors: dict[str, float] | None = None

    @abstractmethod
    def fill(self, original: ModelInput, removed: Masks, samples: Floats) -> ModelInput:
        """Make the stand-ins for a batch.

        Args:
            original: The input: a row, a list of words, or a picture.
            removed: For each row of the batch, which parts of `original` are removed.
            samples: For each row of the batch, one of the rows that `draw` gave.

        Returns:
            One input like `original` for each row of the batch. Only its removed parts are read.
        """

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        """Independent samples, as one row of numbers each. The rows are empty if nothing is left to chance.

        Args:
            n_samples: How many to draw.
            rng: The source of all chance.

        Returns:
            An array with `n_samples` rows.
        """
        return np.zeros((n_samples, 0))

    def draw_for_game(self, rng: np.random.Generator) -> Floats:
        """The `n_samples` samples that a game's scores average. They need not be independent."""
        return self.draw(self.n_samples, rng)

    @property
    def is_exhaustive(self) -> bool:
        """Whether a game's samples are all that there are, so that drawing again changes nothing."""
        return self.draw(1, np.random.default_rng(0)).size == 0

    @property
    def unsampled_share(self) -> float:
        """The share of all possible samples that a game does not use. Intervals cover what those would change."""
        return 0.0 if self.is_exhaustive else 1.0

    def identity(self) -> object:
        """What decides the stand-ins besides the input and the samples. Stored work is keyed by its content."""
        return self


class NoStandIns(Masker):
    """For an adapter that removes players by itself, as by a mask token or by deletion."""

    def __init__(self, name: str) -> None:
        self.name = name

    def fill(self, original: ModelInput, removed: Masks, samples: Floats) -> None:
        return None

    def identity(self) -> object:
        return None


class JoinedMasker(Masker):
    """Two maskers of dense or sparse arrays in one batch, in which the rows of the first come first.

    A sample is two numbers: its place among the first's samples followed by the second's, and its layer.
    """

    def __init__(self, first: Masker, first_layers: tuple[Floats, ...], second: Masker, second_samples: Floats) -> None:
        self._first = first
        self._first_layers = first_layers
        self._second = second
        self._second_samples = second_samples

    def fill(self, original: ModelInput, removed: Masks, samples: Floats) -> ModelInput:
        layer = self._first_layers[int(samples[0, 1])]
        places = samples[:, 0].astype(np.intp)
        n_first = np.count_nonzero(places < len(layer))
        parts = []
        if n_first:
            parts.append(self._first.fill(original, removed[:n_first], layer.take(places[:n_first], 0)))
        if n_first < len(places):
            second_samples = self._second_samples.take(places[n_first:] - len(layer), 0)
            parts.append(self._second.fill(original, removed[n_first:], second_samples))
        if isinstance(parts[0], np.ndarray):
            return np.concatenate(parts)
        from scipy import sparse  # It is slow to load.

        return sparse.vstack(parts, format="csr")


@runtime_checkable
class SupportsSample(Protocol):
    """A user's imputer, which makes all draws for one mask in one call."""

    def sample(self, original: ModelInput, removed: ModelInput, draws: int, rng: np.random.Generator) -> ModelInput: ...


class SamplingMasker(Masker):
    """A user's imputer as a masker.

    A sample is three numbers: the seed of one call to the imputer, the size of that call, and the draw's place in it.

    Args:
        imputer: The user's object.
        n_samples: How many draws a score averages.
        sample: Calls the imputer for (original, one mask, size of the call, generator). It returns the draws as a
            checked array, with one input like `original` for each.
    """

    def __init__(
        self,
        imputer: SupportsSample,
        n_samples: int,
        sample: Callable[[np.ndarray, Masks, int, np.random.Generator], np.ndarray],
    ) -> None:
        self.name = f"draws from {type(imputer).__name__}"
        self.n_samples = n_samples
        self._imputer = imputer
        self._sample = sample

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        call_seed = rng.integers(2**31)
        return np.column_stack(np.broadcast_arrays(call_seed, n_samples, np.arange(n_samples))).astype(float)

    def fill(self, original: np.ndarray, removed: Masks, samples: Floats) -> np.ndarray:
        filled = np.empty((len(removed), *original.shape), original.dtype)
        for rows, mask in runs_of_equal_masks(removed):
            call_seed, call_size = map(int, samples[rows.start, :2])
            draws = self._sample(original, mask, call_size, np.random.default_rng(call_seed))
            filled[rows] = draws[samples[rows, 2].astype(np.intp)]
        return filled

    def identity(self) -> object:
        return self._imputer


class ConvertingMasker(Masker):
    """A user's masker inside a built-in adapter, which holds the input in a form of its own.

    Args:
        masker: The user's.
        fill: Converts the arguments, calls the user's `fill`, and converts and checks what that returns.
    """

    def __init__(self, masker: Masker, fill: Callable[[ModelInput, Masks, Floats], ModelInput]) -> None:
        self.name = masker.name
        self.n_samples = masker.n_samples
        self._masker = masker
        self._fill = fill

    def fill(self, original: ModelInput, removed: Masks, samples: Floats) -> ModelInput:
        return self._fill(original, removed, samples)

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return self._masker.draw(n_samples, rng)

    def draw_for_game(self, rng: np.random.Generator) -> Floats:
        return self._masker.draw_for_game(rng)

    def identity(self) -> object:
        return self._masker.identity()
