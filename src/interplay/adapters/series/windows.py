"""Reading a window and its background as arrays of steps × channels, and handing batches to the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

MAX_STEPS = 2**22
MAX_CHANNELS = 2**20
MAX_CELLS = 2**23
# A background gives at most this many windows, with at most this many values in all, spread evenly over it.
_MAX_BACKGROUND_WINDOWS = 2048
_MAX_BACKGROUND_VALUES = 2**24


@dataclass(frozen=True, eq=False)
class Form:
    """How the model takes a batch.

    Attributes:
        is_flat: Whether the window has no axis of channels.
        channels_first: Whether channels come before steps.
        like: An empty tensor of the window's type and device, if that was a tensor.
    """

    is_flat: bool
    channels_first: bool
    like: Any = None

    def for_model(self, windows: np.ndarray) -> Any:
        """`windows` has the shape (m, steps, channels)."""
        if self.channels_first:
            windows = np.ascontiguousarray(windows.swapaxes(1, 2))
        elif self.is_flat:
            windows = windows[:, :, 0]
        if self.like is None:
            return windows
        import torch

        return torch.from_numpy(windows).to(self.like)


@dataclass(frozen=True, eq=False)
class Window:
    """The input.

    Attributes:
        values: Floats of shape (steps, channels).
        channels: Their names.
        columns: A frame's own labels, by which the background's columns are found.
        times: The labels of a frame's steps, if they are times.
        is_named: Whether the user has named the channels, which then also finds them in a background frame.
    """

    values: np.ndarray
    channels: tuple[str, ...]
    form: Form
    columns: list[Any] | None
    times: Any
    is_named: bool

    @cached_property
    def index_of_channel(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.channels)}


def read_window(window: Any, channels: Sequence[str] | None, channels_first: bool) -> Window:
    shape = tuple(window.shape) if hasattr(window, "shape") else _numbers(window, "window").shape
    if len(shape) not in (1, 2) or not all(shape):
        raise ValueError(
            f"The window must have the shape (steps, channels) or (steps,), not {shape}. Pass one window, without "
            "the axis of the batch. For several, use ip.many(ip.series, model, windows, background)."
        )
    columns = list(window.columns) if hasattr(window, "columns") else None
    is_transposed = channels_first and len(shape) == 2 and columns is None
    n_steps = shape[-1] if is_transposed else shape[0]
    if n_steps > MAX_STEPS or np.prod(shape) > MAX_CELLS:
        raise ValueError(
            f"The window has the shape {shape}, and the limits are {MAX_STEPS:,} steps and {MAX_CELLS:,} values. "
            "Explain a shorter part of it."
        )
    n_channels = np.prod(shape) // n_steps
    if n_channels > MAX_CHANNELS:
        raise ValueError(
            f"The window has {n_channels:,} channels, and the limit is {MAX_CHANNELS:,}. If its channels come first, "
            "as in most audio, pass channels_first=True. Otherwise leave some out."
        )
    values = _numbers(window, "window")
    values = np.array(values.T if is_transposed else values.reshape(n_steps, -1), order="C")
    is_float_tensor = hasattr(window, "detach") and window.is_floating_point()
    like = (window if is_float_tensor else window[:0].float()).new_empty(0) if hasattr(window, "detach") else None
    names = _channel_names(window, channels, columns, values.shape[1])
    form = Form(len(shape) == 1, channels_first, like)
    return Window(values, names, form, columns, _times(window, "window"), is_named=channels is not None)


def _channel_names(window: Any, given: Sequence[str] | None, columns: list[Any] | None, count: int) -> tuple[str, ...]:
    if given is None and columns is None:
        own_name = getattr(window, "name", None)
        if count == 1:
            return (own_name if isinstance(own_name, str) else "signal",)
        return tuple(f"channel {index}" for index in range(count))
    names = (given,) if isinstance(given, str) else tuple(map(str, columns or () if given is None else given))
    if len(names) != count or len(set(names)) < count:
        raise ValueError(
            f"The window has {count:,} channels, which need as many different names, but there are "
            f"{len(set(names)):,}. If its channels come before its steps, pass channels_first=True."
        )
    return names


def _times(table: Any, what: str) -> Any:
    index: Any = getattr(table, "index", None)
    if not hasattr(index, "strftime"):
        return None
    if not index.is_monotonic_increasing:
        raise ValueError(f"The times of the {what} are not in ascending order. Sort it with sort_index().")
    return index


def _numbers(data: Any, what: str) -> np.ndarray:
    return _as_floats(_numbers_as_stored(data, what))


def _as_floats(array: np.ndarray) -> np.ndarray:
    return array if array.dtype in (np.float32, np.float64) else array.astype(float)


def _numbers_as_stored(data: Any, what: str) -> np.ndarray:
    """An array is not copied, since only a few windows of a background may be needed."""
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        data = data if data.element_size() == 8 else data.float()
    try:
        array = np.asarray(data)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype}")
        return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The {what} must hold real numbers in a regular shape ({error}). Put times in the index, and encode or "
            "drop other columns."
        ) from None


def read_background(background: Any, window: Window) -> np.ndarray:
    """Windows (n, steps, channels), from a stack or a list of them, or cut from a longer series."""
    if isinstance(background, list | tuple) and background and hasattr(background[0], "shape"):
        parts = [_by_steps(part, window) for part in background]
        if len({part.shape for part in parts}) > 1:
            raise ValueError("The windows of the background differ in their shapes. Each must be like the window.")
        if parts[0].shape == (window.values.shape[:1] if window.form.is_flat else window.values.shape):
            parts = [parts[index] for index in _chosen(len(parts), window)]
        values = np.stack(parts)
    else:
        values = _by_steps(background, window)
    n_steps, n_channels = window.values.shape
    if window.form.is_flat:
        values = values[..., None]
    if values.ndim == 2 and values.shape[1] == n_channels and len(values) >= n_steps:
        values = np.lib.stride_tricks.sliding_window_view(values, n_steps, axis=0).swapaxes(1, 2)
    if values.shape[1:] != (n_steps, n_channels) or not len(values):
        raise ValueError(
            f"The window has {n_steps:,} steps and {n_channels:,} channels. The background must be windows like it, "
            f"or one series of at least as many steps, but its shape is {np.shape(background)}. If channels come "
            "before steps, pass channels_first=True."
        )
    return _as_floats(values[_chosen(len(values), window)]).astype(window.values.dtype, copy=False)


def _chosen(n_windows: int, window: Window) -> np.ndarray:
    """The windows of the background that are kept."""
    count = min(n_windows, _MAX_BACKGROUND_WINDOWS, _MAX_BACKGROUND_VALUES // window.values.size)
    # One window at random from each stretch: a fixed stride could meet a season always at the same phase.
    edges = np.linspace(0, n_windows, count + 1).astype(np.intp)
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _by_steps(data: Any, window: Window) -> np.ndarray:
    """An array whose steps come before its channels, and whose channels are in the window's order."""
    _times(data, "background")
    if not hasattr(data, "columns"):
        values = _numbers_as_stored(data, "background")
        is_transposed = window.form.channels_first and not window.form.is_flat and values.ndim > 1
        return values.swapaxes(-1, -2) if is_transposed else values
    wanted = _columns_to_take(list(data.columns), window)
    if wanted is None:
        return _numbers(data, "background")
    present = set(data.columns)
    missing = [column for column in wanted if column not in present]
    if missing:
        raise ValueError(
            f"The background lacks the window's column {missing[0]!r}. Rename its columns, or pass its .to_numpy() "
            "if they are in the window's order."
        )
    return _numbers(data[wanted], "background")


def _columns_to_take(present: list[Any], window: Window) -> list[Any] | None:
    """The labels of the window's channels in a frame. None if either has no names, so that they go by position."""
    if window.columns is not None:
        return window.columns
    label_of = {str(label): label for label in present}
    is_numbered = present == list(range(len(present))) and label_of.keys().isdisjoint(window.channels)
    if not window.is_named or is_numbered or len(present) == len(window.channels) == 1:
        return None
    return [label_of.get(name, name) for name in window.channels]
