"""A model and one input: the part of a game that differs from one kind of input to another."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from interplay._utils.types import ModelInput, ModelOutput
from interplay.core.masker import Masker
from interplay.core.subsets import Floats, Integers, Masks

_DEFAULT_BATCH_SIZE = 256


@dataclass(frozen=True)
class Batch:
    """Rows of model input that an adapter is asked to build and run. `len(batch)` is their number.

    Attributes:
        kept: Shape (rows, players), True where a player keeps its own value.
        masker: Where the stand-ins come from.
        hidden: The players that the masker must not condition on: the removed ones, and any kept ones that are
            drawn together with them.
        samples: For each layer, the masker's sample for each row. There is one layer, unless PredDiff draws the
            members of a set apart from each other.
        layers: Shape (rows, players): the layer that each player is drawn from, if there are several.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> class Zeros(ip.Masker):
        ...     def fill(self, original, removed, samples):
        ...         return np.zeros(removed.shape)
        >>> kept = np.array([[True, False]])
        >>> batch = ip.Batch(kept, Zeros(), hidden=~kept, samples=(np.zeros((1, 0)),))
        >>> batch.masked(np.array([3.0, 4.0]))
        array([[3., 0.]])
    """

    kept: Masks
    masker: Masker
    hidden: Masks
    samples: tuple[Floats, ...]
    layers: Integers | None = None

    def __len__(self) -> int:
        return len(self.kept)

    def masked(self, original: np.ndarray) -> np.ndarray:
        """One copy of the input for each row, with stand-ins for its removed players.

        Args:
            original: The input, with one player in each entry of its first axis.

        Returns:
            An array of shape `(rows, *original.shape)`.
        """

        def broadcast(chosen: Masks) -> Masks:
            return chosen.reshape(chosen.shape + (1,) * (original.ndim - 1))

        shape = (len(self), *original.shape)
        stand_ins = self.stand_ins(
            lambda samples: check_stand_ins(self.masker.fill(original.copy(), self.hidden, samples), shape), broadcast
        )
        return np.where(broadcast(self.kept), original, stand_ins)

    def stand_ins(
        self,
        fill: Callable[[Floats], ModelInput],
        expand: Callable[[Masks], ModelInput],
        where: Callable[[ModelInput, ModelInput, ModelInput], ModelInput] = np.where,
    ) -> ModelInput:
        """The stand-ins of all rows, each player's from its own layer. For inputs that `masked` does not suit.

        Args:
            fill: Makes stand-ins from one layer's samples.
            expand: Turns a mask over players into one over the stand-ins.
            where: `np.where`, or its counterpart for tensors.
        """
        stand_ins = fill(self.samples[0])
        for layer, samples in enumerate(self.samples[1:], start=1):
            stand_ins = where(expand(np.asarray(self.layers) == layer), fill(samples), stand_ins)
        return stand_ins

    def take(self, rows: Integers) -> "Batch":
        """Some of the rows."""
        samples = tuple(layer[rows] for layer in self.samples)
        layers = None if self.layers is None else self.layers[rows]
        return Batch(self.kept[rows], self.masker, self.hidden[rows], samples, layers)


def check_stand_ins(stand_ins: ModelInput, shape: tuple[int, ...]) -> np.ndarray:
    """What a user's masker returned, as an array of this shape."""
    if stand_ins is None:
        raise ValueError("There are no stand-ins. Pass a masker to adapt, and let its fill method return them.")
    array = np.asarray(stand_ins)
    if array.shape != shape:
        raise ValueError(f"The masker must return one input for each mask: shape {shape}, not {array.shape}.")
    return array


class Identity(NamedTuple):
    """All that decides an adapter's outputs besides the masks and the masker. Stored work is keyed by its content.

    Attributes:
        model: A user's `key=` takes the place of this.
        setup: What all inputs of a data set share, such as the background and the noise.
        input: What differs between them.

    Example:
        >>> import interplay as ip
        >>> ip.Identity(model=sum, setup={"noise": 0.1}, input=[1.0, 2.0]).input
        [1.0, 2.0]
    """

    model: object
    setup: object
    input: object


class BaseBackend(ABC):
    """What an adapter asks of an `ip.Backend` that is its `model`. `n_positions` is the adapter's."""

    model: object
    score: object

    @abstractmethod
    def is_large(self, n_positions: float) -> bool:
        """Whether people wait for each row."""

    @abstractmethod
    def affordable_rows(self, n_positions: float) -> float:
        """How many rows take a few seconds."""

    @abstractmethod
    def gains_from_bfloat16(self, n_rows: int, n_positions: float) -> bool:
        """Whether this many rows would take much less time in bfloat16."""

    @abstractmethod
    def in_bfloat16(self) -> "BaseBackend":
        """The backend of the model's copy in bfloat16."""


class Adapter(ABC):
    """A model and one input. Subclass it for a new kind of input, and make a game of it with `adapt`.

    Keep the model in the attribute `model`. As a `Backend`, it also gets a device, a precision and a budget that suit
    it. To make churn and `OnManifold` possible, add a method `perturbed(rng)` that returns the adapter of a slightly
    changed input.

    Example:
        >>> import interplay as ip
        >>> class Recipe(ip.Adapter):
        ...     def __init__(self, model, ingredients):
        ...         self.model = model
        ...         self.ingredients = ingredients
        ...
        ...     def outputs(self, batch):
        ...         return [self.model({x for x, on in zip(self.ingredients, kept) if on}) for kept in batch.kept]
        >>> ingredients = ["tomato", "basil", "salt"]
        >>> adapter = Recipe(lambda dish: 3.0 * ({"tomato", "basil"} <= dish), ingredients)
        >>> ip.explain(ip.adapt(adapter, ingredients)).terms.players[0]
        ('tomato', 'basil')
    """

    @abstractmethod
    def outputs(self, batch: Batch) -> ModelOutput:
        """Build the batch's inputs, and return the model's outputs with shape (rows,) or (rows, outputs).

        Args:
            batch: Which players each row keeps, and the stand-ins for the others.

        Returns:
            The outputs, in the order of the rows.
        """

    def predict(self, inputs: ModelInput) -> Floats:
        """The model's outputs for other inputs of the user's. Only PredDiff's `calibration=` needs it."""
        raise ValueError(f"{type(self).__name__} has no predict method to calibrate with. Pass temperature= instead.")

    @property
    def is_network(self) -> bool:
        """Whether each row is a pass of a large network. The default method then makes do with fewer."""
        return self._backend is not None and self._backend.is_large(self.n_positions)

    @property
    def n_positions(self) -> float:
        """About how often the model uses each weight for one row, such as the number of steps or tokens."""
        return 1

    @property
    def affordable_rows(self) -> float:
        """The rows that a method may spend unasked, where that is more than the few thousand that any model gets."""
        return 0 if self._backend is None else self._backend.affordable_rows(self.n_positions)

    @property
    def default_batch_size(self) -> int:
        """The most rows in a batch, unless the user chooses."""
        return _DEFAULT_BATCH_SIZE

    @property
    def row_limit(self) -> tuple[int, str, str] | None:
        """For rows that are slow to build, the most that one explanation may plan for.

        Two phrases follow the number. In a refusal they complete "the limit is 16,384 for …" and "Score fewer masks,
        or …".
        """
        return None

    @property
    def _backend(self) -> BaseBackend | None:
        model = getattr(self, "model", None)
        return model if isinstance(model, BaseBackend) else None

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        """Whether this many rows would take much less time in bfloat16."""
        return self._backend is not None and self._backend.gains_from_bfloat16(n_rows, self.n_positions)

    def in_bfloat16(self) -> "Adapter":
        """The same input, for the model's copy in bfloat16."""
        if self._backend is None:
            raise ValueError(f"{type(self).__name__} does not call its model through a Backend")
        adapter = copy.copy(self)
        vars(adapter)["model"] = self._backend.in_bfloat16()  # The adapter may be frozen.
        return adapter

    @property
    def is_noisy(self) -> bool:
        """Whether its outputs may differ between calls. Methods then measure by how much."""
        return False

    def route(self) -> str | None:
        """How the outputs have been computed so far, where there is more than one way. Results print it."""
        return None

    def own_key(self) -> str | None:
        """What stands for the user's `key=`, for a model that has a name of its own, as one on a server does."""
        return None

    def repeating(self) -> "Adapter":
        """The adapter for second calls, which measure noise. One that remembers its model's answers must ask anew."""
        return self

    def identity(self) -> Identity:
        """By default the attribute `model`, the adapter's class, and its other attributes.

        Returns:
            What caches and run folders know this adapter by.
        """
        attributes = dict(vars(self))
        model = attributes.pop("model", None)
        if isinstance(model, BaseBackend):
            return Identity(model.model, setup=(type(self), model.score), input=attributes)
        return Identity(model, setup=type(self), input=attributes)


@runtime_checkable
class SupportsNoise(Protocol):
    """An adapter whose input can be perturbed."""

    def perturbed(self, rng: np.random.Generator) -> Adapter: ...
