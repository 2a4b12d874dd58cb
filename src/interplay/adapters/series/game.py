"""Games from a model and a window of steps × channels."""

import math
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

import interplay as ip
from interplay.adapters.series.layout import grid_of
from interplay.adapters.series.players import Players, Region, divide, owners_of
from interplay.adapters.series.windows import Form, Window, read_background, read_window

# A batch has about this many values, and at most this many windows.
_BATCH_VALUES = 1 << 19
_MAX_BATCH_WINDOWS = 1024
# The windows of one explanation have at most this many values in all (python -m benchmarks limits).
MAX_BUILT_VALUES = 1 << 38
# A cut in a recording is a click, unless it is spread over about this many seconds.
_FADE_SECONDS = 0.005
_N_EXAMPLES = 8


def series(
    model: Any,
    window: Any,
    background: Any = None,
    *,
    players: Players = None,
    per_channel: bool = False,
    channels: Sequence[str] | None = None,
    channels_first: bool = False,
    sampling_rate: float | None = None,
    imputer: "str | ip.Masker | None" = None,
    draws: int = 32,
    forecast: bool = False,
    target: Any = None,
    output: str | None = None,
    returns: Any = None,
    classes: Sequence[Hashable] | None = None,
    score: Callable[[Any], Any] | None = None,
    noise: float = 0.05,
    device: str = "auto",
    precision: str = "auto",
    seed: int = 0,
    batch_size: int | None = None,
) -> ip.Game:
    """Make the game of a window of a time series or a recording.

    Args:
        model: A PyTorch module, a Keras model, an ONNX session or a function. It gets a batch of windows, with the
            shape (m, steps, channels), or (m, steps) if the window has one axis.
        window: An array, a tensor or a frame of steps × channels, oldest first, or of steps alone.
        background: Other windows, or one longer series that is cut into windows. A recording needs none.
        players: "channels", "steps", "cells", a number of equal spans, a list of steps (start, stop), or a mapping
            from names to channels, slices of steps, or both. By default up to 48 spans of single channels.
        per_channel: Whether the spans of `players` are divided by channel too.
        channels: The channels' names; by default a frame's columns. For an array, they pick a background frame's.
        channels_first: Whether the model gets (m, channels, steps). Arrays and tensors are then read in that order too,
            and so is a forecast.
        sampling_rate: Steps in a second. Players are then named by their seconds, and cuts are faded over 5 ms.
        imputer: "windows" of the background (the default), each channel's "mean" over it, "zero" (the default with a
            `sampling_rate` and no background), or a `Masker`.
        draws: How many background windows a score averages.
        forecast: Whether the outputs are (m, horizons) or (m, horizons, channels), so that targets are named by them.
        target: A class, an output or a horizon such as "horizon 1", or a pair to contrast. A number is an index from 0,
            so 1 is "horizon 2". By default the predicted class. `explain_each` explains all.
        output: The scale: "log-odds", "probability", "margin" or "prediction".
        returns: What the model returns: "logits", "probabilities", "votes", "labels", "margins" or "values". By
            default plain values, unless its library, `classes` or a sum of 1 says otherwise.
        classes: The names of a classifier's outputs or, with `forecast`, of the channels that are forecast.
        score: Turns what the model returns into the number to explain.
        noise: How far the window is perturbed, as a share of each channel's standard deviation.
        device: Where a PyTorch model runs, such as "cpu" or "cuda:1". For another device than its own it is copied.
        precision: "float32" or "bfloat16". By default `Concise` takes bfloat16 where that is fast and close.
        seed: Picks the background windows.
        batch_size: The most windows that the model gets at once.

    Returns:
        A game whose results plot as a heat map over time.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> def demand(windows):
        ...     return windows[:, -3, 0] * windows[:, -1, 1]
        >>> game = ip.series(demand, np.full((4, 2), 2.0), imputer="zero", channels=["temp", "price"])
        >>> ip.explain(game).terms.players[0]
        ('temp, lag 3', 'price, lag 1')
    """
    if not _is_finite(noise) or noise < 0:
        raise ValueError(f"noise must be a finite number of at least 0, not {noise!r}.")
    if sampling_rate is not None and (not _is_finite(sampling_rate) or sampling_rate <= 0):
        raise ValueError(f"sampling_rate must be the number of steps in a second, not {sampling_rate!r}.")
    if (forecast or score is not None) and returns not in (None, "values"):
        raise ValueError("returns= cannot apply to a forecast or a score=, which are explained as they are.")
    given = read_window(window, channels, channels_first)
    regions = _regions(given, players, per_channel, sampling_rate)
    owners = owners_of(regions, given.values.shape)
    others = None if background is None else read_background(background, given)
    masker = _masker(imputer, others, given, sampling_rate, draws)

    examples = np.concatenate([given.values[None], 0 * given.values[None] if others is None else others[:_N_EXAMPLES]])
    options: dict[str, Any] = {"score": score, "output": output, "device": device, "precision": precision}
    backend = ip.Backend(model, given.form.for_model(examples.copy()), **options)
    noise_std = noise * _spread(given.values[None] if others is None else others)
    kind = _NoisySeriesAdapter if noise_std.any() else _SeriesAdapter
    adapter = kind(backend, given.values, given.form, owners, _fades(owners, sampling_rate), noise_std, forecast)

    if forecast or (returns is None and backend.returns is None):
        outputs = adapter.call(examples[:2].copy())
        if forecast:
            returns = "values"
            classes = _horizon_names(outputs.shape, given, classes)
        elif classes is None and output in (None, "prediction") and not _are_probabilities(outputs):
            returns = "values"
    facts = ip.Facts(
        target=str(classes[0]) if returns == "values" and classes is not None and len(classes) == 1 else None,
        noise=f"{noise:g} of each channel's spread",
        values=_values(given, regions),
        grid=grid_of(given, regions, sampling_rate),
    )
    if facts.target is not None and target == facts.target:
        target = None
    names = [region.name for region in regions]
    reading: dict[str, Any] = {"target": target, "output": output, "returns": returns, "classes": classes}
    return ip.adapt(adapter, names, masker, facts=facts, seed=seed, batch_size=batch_size, **reading)


def _regions(window: Window, players: Players, per_channel: bool, sampling_rate: float | None) -> list[Region]:
    n_steps, n_channels = window.values.shape
    try:
        return divide(window, players, per_channel, sampling_rate)
    except ValueError as error:
        if n_channels <= n_steps or window.columns is not None or window.is_named or window.form.channels_first:
            raise
        raise ValueError(
            f"The window was read as {n_steps:,} steps of {n_channels:,} channels. If its channels come first, as in "
            f"most audio, pass channels_first=True. Otherwise: {error}"
        ) from None


def _is_finite(number: object) -> bool:
    return isinstance(number, Real) and math.isfinite(number)


def _masker(
    imputer: "str | ip.Masker | None",
    others: np.ndarray | None,
    window: Window,
    sampling_rate: float | None,
    draws: int,
) -> ip.Masker:
    if isinstance(imputer, ip.Masker):
        return imputer
    if imputer is None:
        imputer = "zero" if others is None and sampling_rate is not None else "windows"
    if not isinstance(imputer, str) or imputer not in ("windows", "mean", "zero"):
        raise ValueError(f"imputer must be 'windows', 'mean', 'zero' or an ip.Masker, not {imputer!r}.")
    if imputer == "zero":
        return ip.Examples(np.zeros_like(window.values)[None], name="zeros" if sampling_rate is None else "silence")
    if others is None:
        raise ValueError(
            "Removed steps need stand-ins. Pass a background of other windows or a longer series, or imputer='zero'. "
            "A recording with a sampling_rate= is masked with silence."
        )
    if imputer == "mean":
        means = np.nanmean(others, axis=(0, 1), dtype=float).astype(others.dtype)
        return ip.Examples(np.broadcast_to(means, others[:1].shape), name="each channel's mean")
    if not isinstance(draws, int | np.integer) or draws < 1:
        raise ValueError(f"draws must be a whole number of at least 1, not {draws!r}.")
    return ip.Examples(others, draws, "background windows" if len(others) > 1 else "the one background window")


def _spread(windows: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A channel may be missing throughout.
        return np.nan_to_num(np.nanstd(windows, axis=(0, 1), dtype=float))


def _are_probabilities(outputs: np.ndarray) -> bool:
    return (
        outputs.ndim == 2 and outputs.shape[1] > 1 and outputs.min() >= 0 and np.allclose(outputs.sum(1), 1, atol=1e-3)
    )


def _horizon_names(shape: tuple[int, ...], window: Window, channels: Sequence[Hashable] | None) -> list[str]:
    """A forecast of as many channels as the window has is one of those channels."""
    if len(shape) > 3:
        raise ValueError(f"A forecast has the shape (m, horizons) or (m, horizons, channels), not {shape}.")
    n_horizons, n_channels = (*shape[1:], 1, 1)[:2]
    horizons = [f"horizon {horizon + 1}" for horizon in range(n_horizons)]
    if channels is None and n_channels == 1:
        return horizons
    if channels is None:
        is_like_window = n_channels == len(window.channels)
        channels = window.channels if is_like_window else [f"output {index}" for index in range(n_channels)]
    if len(channels) != n_channels:
        raise ValueError(f"The forecast has {n_channels} channels, but classes= names {len(channels)}.")
    return [f"{channel}, {horizon}" for horizon in horizons for channel in channels]


def _values(window: Window, regions: Sequence[Region]) -> tuple[str, ...]:
    """Only a single cell has a value to show."""
    values = []
    for region in regions:
        is_cell = region.stop - region.start == len(region.channels) == 1
        values.append(f"{window.values[region.start, region.channels[0]]:.4g}" if is_cell else "")
    return tuple(values) if any(values) else ()


class _Fade(NamedTuple):
    """The steps from `edge - reach` up to `edge + reach`, over which one player gives way to the next."""

    edge: int
    reach: int


def _edges(owners: np.ndarray) -> np.ndarray:
    """The steps at which a player begins or ends."""
    return np.flatnonzero((owners[1:] != owners[:-1]).any(axis=1)) + 1


def _fades(owners: np.ndarray, sampling_rate: float | None) -> tuple[_Fade, ...]:
    reach = 0 if sampling_rate is None else int(_FADE_SECONDS * sampling_rate / 2)
    if not reach:
        return ()
    edges = _edges(owners)
    lengths = np.diff([0, *edges, len(owners)])
    reaches = np.minimum(np.minimum(lengths[:-1], lengths[1:]) // 2, reach)
    return tuple(_Fade(*fade) for fade in zip(edges.tolist(), reaches.tolist(), strict=True) if fade[1])


@dataclass(frozen=True, eq=False)
class _SeriesAdapter(ip.Adapter):
    model: ip.Backend
    values: np.ndarray
    form: Form
    owners: np.ndarray
    fades: tuple[_Fade, ...]
    noise_std: np.ndarray
    is_forecast: bool

    def outputs(self, batch: ip.Batch) -> np.ndarray:
        stand_ins = batch.stand_ins(
            lambda samples: self._fill(batch, samples), lambda chosen: self._over_cells(chosen, False)
        )
        kept = self._over_cells(batch.kept, context=True)
        windows = np.where(kept, self.values, stand_ins)
        for edge, reach in self.fades:
            # The window stays linear in the mask, so fading makes up no interaction for a linear model.
            steps = np.s_[edge - reach : edge + reach]
            ramp = ((np.arange(2 * reach) + 0.5) / (2 * reach)).astype(windows.dtype)[:, None]
            before = np.where(kept[:, edge - 1, None], self.values[steps], stand_ins[:, steps])
            after = np.where(kept[:, edge, None], self.values[steps], stand_ins[:, steps])
            windows[:, steps] = before + ramp * (after - before)
        return self.call(windows).reshape(len(batch), -1)

    def call(self, windows: np.ndarray) -> np.ndarray:
        """The model's outputs, with one entry of the first axis for each window and a forecast's horizons next."""
        outputs = self.model(self.form.for_model(windows))
        if len(windows) == 1 and outputs.shape[:1] != (1,):  # Some models squeeze their output.
            return self.call(np.concatenate([windows, windows]))[:1]
        if outputs.shape[:1] != (len(windows),):
            raise ValueError(
                f"For {len(windows)} windows the model must return as many rows, not the shape {outputs.shape}. A "
                "recurrent layer of PyTorch needs batch_first=True."
            )
        is_transposed = self.is_forecast and self.form.channels_first and outputs.ndim == 3
        return outputs.swapaxes(1, 2) if is_transposed else outputs

    def _over_cells(self, chosen: np.ndarray, context: bool) -> np.ndarray:
        """Masks over players as masks over cells. The context is the player −1."""
        owners, lengths = self._stretches
        return np.column_stack([chosen, np.full(len(chosen), context)]).take(owners, axis=1).repeat(lengths, axis=1)

    @cached_property
    def _stretches(self) -> tuple[np.ndarray, np.ndarray]:
        """The owners and the length of each stretch of steps in which no player begins or ends."""
        starts = np.append(0, _edges(self.owners))
        return self.owners[starts].astype(np.intp), np.diff(starts, append=len(self.owners))

    def _fill(self, batch: ip.Batch, samples: np.ndarray) -> np.ndarray:
        if type(batch.masker) is ip.Examples:  # It does not look at what is removed.
            stand_ins = batch.masker.fill(self.values, batch.hidden, samples)
        else:
            stand_ins = batch.masker.fill(self.values.copy(), self._over_cells(batch.hidden, False), samples)
        stand_ins = np.asarray(stand_ins, self.values.dtype)
        shape = (len(batch), *self.values.shape)
        if stand_ins.shape != shape:
            raise ValueError(f"The masker must return (masks, steps, channels): shape {shape}, not {stand_ins.shape}.")
        return stand_ins

    @property
    def n_positions(self) -> float:
        return len(self.values)

    @property
    def default_batch_size(self) -> int:
        return min(max(_BATCH_VALUES // self.values.size, 1), _MAX_BATCH_WINDOWS)

    @property
    def row_limit(self) -> tuple[int, str, str]:
        cause = f"a window of {self.values.size:,} values"
        return MAX_BUILT_VALUES // self.values.size, cause, "take fewer players, draws or steps"

    def identity(self) -> ip.Identity:
        form = self.form.is_flat, self.form.channels_first, str(getattr(self.form.like, "dtype", None))
        setup = "series", self.model.score, form, self.is_forecast
        window = self.values, self.owners, [tuple(fade) for fade in self.fades], self.noise_std
        return ip.Identity(self.model.model, setup, window)


class _NoisySeriesAdapter(_SeriesAdapter):
    def perturbed(self, rng: np.random.Generator) -> _SeriesAdapter:
        noisy = self.values + self.noise_std * rng.standard_normal(self.values.shape)
        return replace(self, values=noisy.astype(self.values.dtype))
