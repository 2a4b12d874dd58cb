"""Running what comes before the first removed unit once, for all masks."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import nn

from interplay.adapters.units.sites import Site

# Calls a throw-away copy of the model, which the given function has prepared.
Run = Callable[[Callable[[nn.Module], None]], object]


def find_prefix(run: Run, sites: Sequence[Site], n_inputs: int) -> tuple[str, ...]:
    """The outermost modules with weights that run once, end before any site is reached, and give a row an input."""
    n_calls = Counter[str]()
    finished: list[str] = []
    reached: list[bool] = []

    def note(path: str, module: nn.Module, args: object, returned: Any) -> None:
        n_calls[path] += 1
        if not reached and _has_rows(returned, n_inputs) and next(module.parameters(), None) is not None:
            finished.append(path)

    def reach(activations: torch.Tensor) -> torch.Tensor:
        reached.append(True)
        return activations

    def prepare(model: nn.Module) -> None:
        # A site's own module is noted first. It can be replayed, since its edit comes after it.
        for path, module in model.named_modules():
            if not any(site.path == path and site.kind == "heads" for site in sites):
                module.register_forward_hook(partial(note, path))
        for site in sites:
            site.attach(model, reach)

    run(prepare)
    once = [path for path in finished if n_calls[path] == 1]
    return tuple(path for path in once if not any(path.startswith(f"{other}.") for other in once))


def _has_rows(returned: Any, n_inputs: int) -> bool:
    parts = returned if type(returned) is tuple else (returned,)
    return all(part is None or (torch.is_tensor(part) and part.shape[:1] == (n_inputs,)) for part in parts)


class _PrefixDoneError(Exception):
    """The rest of the model need not run."""


def record(run: Run, prefix: Sequence[str]) -> dict[str, Any]:
    """What each module of the prefix returns."""
    recorded: dict[str, Any] = {}

    def keep(path: str, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        returned = forward(*args, **kwargs)
        recorded[path] = _repeated(returned, 1)  # The next layer may work in place.
        if len(recorded) == len(prefix):
            raise _PrefixDoneError
        return returned

    def prepare(model: nn.Module) -> None:
        for path in prefix:
            module = model.get_submodule(path)
            module.forward = partial(keep, path, module.forward)

    with suppress(_PrefixDoneError):
        run(prepare)
    return recorded


def replay(model: nn.Module, recorded: dict[str, Any], n_copies: int) -> None:
    """Let the modules of the prefix return copies of what was recorded. The model must be a throw-away copy."""
    for path, returned in recorded.items():
        model.get_submodule(path).forward = lambda *args, returned=returned, **kwargs: _repeated(returned, n_copies)


def _repeated(returned: Any, n_copies: int) -> Any:
    if type(returned) is tuple:
        return tuple(_repeated(part, n_copies) for part in returned)
    return None if returned is None else returned.repeat(n_copies, *[1] * (returned.ndim - 1))
