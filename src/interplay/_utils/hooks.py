"""Temporary hooks on a user's PyTorch module, which other threads may call, copy or hash meanwhile."""

import threading
from collections.abc import Callable
from typing import Any

from interplay._utils.types import Model

# Where a module keeps its forward hooks, and where it keeps their options under the same keys.
_HOOK_TABLES = ("_forward_hooks", "_forward_pre_hooks")
_OPTION_TABLES = ("_forward_hooks_with_kwargs", "_forward_hooks_always_called", "_forward_pre_hooks_with_kwargs")


class ThreadHook:
    """A hook that acts only in the thread that made it. Every hook on a user's own module must be one."""

    def __init__(self, hook: Callable[..., object]) -> None:
        self._hook = hook
        self._thread = threading.get_ident()

    def __call__(self, *arguments: object) -> Any:
        return self._hook(*arguments) if threading.get_ident() == self._thread else None


def lasting_hooks(module: Model) -> dict[str, dict[int, object]]:
    """Copies of a module's tables of forward hooks, by attribute name, without any `ThreadHook`."""
    attributes = vars(module)
    # A table is copied in one step. A loop over it would fail if another thread changed it.
    tables = {name: attributes[name].copy() for name in (*_HOOK_TABLES, *_OPTION_TABLES) if name in attributes}
    hooks = {key: hook for name in _HOOK_TABLES for key, hook in tables.get(name, {}).items()}
    lasting = {key for key, hook in hooks.items() if not isinstance(hook, ThreadHook)}
    for table in tables.values():
        for key in table.keys() - lasting:
            del table[key]
    return tables
