"""What a Python object consists of, as far as it can decide what a model computes.

Installed code counts as its name and its package's version. The user's own code counts as its bytecode, with the
globals and closures that it uses. Any other object counts as what it would put in a pickle.
"""

import dis
import gc
import io
import os
import re
import site
import sys
import sysconfig
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, singledispatch
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import TYPE_CHECKING

import numpy as np

from interplay._utils.hooks import lasting_hooks

if TYPE_CHECKING:
    import pandas as pd
    import torch

_PRIMITIVES = frozenset([type(None), bool, int, float, complex, str, bytes])
# A longer container of primitives is hashed in one piece. In a shorter one, an entry may be a counter by itself.
_MAX_SEPARATE_ITEMS = 64
# A memoised function with more results than this is taken to remember outputs, and not to load models.
_MAX_MEMOISED_MODELS = 2
_EXECUTION_SETTINGS = frozenset(["n_jobs", "nthread", "num_threads", "verbose", "verbosity"])
# Transformers keeps Python's hash of a generation config in it, and that differs from process to process.
_PROCESS_STATE = frozenset(["_original_object_hash"])
_LOCKS = (type(threading.Lock()), type(threading.RLock()))


class UnknownContentError(ValueError):
    """Stored work cannot be tied to this model by its content."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"The model {reason}, so stored work cannot be tied to its content. Name it with key= (or --key), as in "
            "key='ranker 3', and change the key whenever the model changes."
        )


@dataclass(frozen=True, slots=True)
class Parts:
    label: str
    children: Mapping[str, object] = field(default_factory=dict)
    data: np.ndarray | None = None
    is_unordered: bool = False
    blocks: Iterable[np.ndarray] = ()  # More data, which is too large to be held at once.


@singledispatch
def parts_of(thing: object) -> Parts:
    """One level of an object's content."""
    if type(thing) in _PRIMITIVES or thing is Ellipsis:
        # 2 and 2.0 are equal in meaning.
        return Parts(repr(int(thing) if isinstance(thing, float) and thing.is_integer() else thing))
    if isinstance(thing, _LOCKS) or (isinstance(thing, io.IOBase) and _is_log(thing)):
        return Parts("no content")
    # A library that the user has not imported has made none of their objects.
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(thing, torch.Tensor):
        return _tensor(thing)
    if torch is not None and isinstance(thing, torch.nn.Module):
        return _torch_module(thing)
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(thing, pandas.DataFrame | pandas.Series | pandas.Index):
        return _pandas(thing)
    if type(thing).__module__.startswith("numba.") and hasattr(thing, "py_func"):
        return Parts("compiled", {"function": thing.py_func})
    return _pickled(thing)


def _is_log(file: io.IOBase) -> bool:
    return file.closed or file in (sys.stdout, sys.stderr) or not file.readable()


def _pickled(thing: object) -> Parts:
    try:
        reduced = thing.__reduce_ex__(4)
    except Exception as error:
        raise UnknownContentError(f"holds an object of type {type(thing).__name__}") from error
    if isinstance(reduced, str):  # A built-in function, or a wrapper such as functools.cache.
        name = _installed_name(getattr(thing, "__module__", None) or type(thing).__module__, reduced)
        return Parts(name, {"wrapped": getattr(thing, "__wrapped__", None), "results": _memoised_results(thing)})
    constructor, arguments, state, items, entries = (*reduced, None, None, None)[:5]
    children = {"constructor": constructor, "arguments": arguments, "items": list(items or ())}
    children |= {"entries": dict(entries or ()), "state": _by_name(_without_execution_settings(thing, state))}
    return Parts("object", children)


def _memoised_results(function: object) -> list[object]:
    """What `functools.cache` holds, such as a model that is loaded once. Only the garbage collector can show it."""
    if not hasattr(function, "cache_info") or _is_installed(getattr(function, "__module__", None)):
        return []
    if function.cache_info().currsize > _MAX_MEMOISED_MODELS:
        return []
    own = {id(vars(function)), id(type(function))}
    held = [part for part in gc.get_referents(function) if id(part) not in own]
    # A bounded cache also has a mapping to its list's links, whose keys and results are among `held` themselves.
    return [part for part in held if not _maps_to_links(part) and type(part).__name__ != "_lru_list_elem"]


def _maps_to_links(part: object) -> bool:
    return type(part) is dict and any(type(value).__name__ == "_lru_list_elem" for value in part.values())


def _without_execution_settings(thing: object, state: object) -> object:
    """An estimator's threads and verbosity do not change what it computes."""
    if not isinstance(state, dict) or not _is_installed(type(thing).__module__):
        return state
    if type(thing).__module__ == "xgboost.core" and hasattr(thing, "save_raw"):  # Its pickle holds such settings.
        return {"trees": np.frombuffer(thing.save_raw(), np.uint8)}
    kept = {name: value for name, value in state.items() if name not in _EXECUTION_SETTINGS | _PROCESS_STATE}
    if isinstance(kept.get("_other_params"), dict):  # LightGBM keeps a second copy of what `set_params` sets.
        kept["_other_params"] = _without_execution_settings(thing, kept["_other_params"])
    return kept


def _by_name(attributes: object) -> object:
    """The order in which attributes were set means nothing."""
    if type(attributes) is dict and all(isinstance(name, str) for name in attributes):
        return dict(sorted(attributes.items()))
    return attributes


# Containers


def _numbered(items: Iterable[object]) -> dict[str, object]:
    return {str(index): item for index, item in enumerate(items)}


def _are_many_primitives(items: list[object]) -> bool:
    return len(items) > _MAX_SEPARATE_ITEMS and _PRIMITIVES.issuperset(map(type, items))


@parts_of.register(list)
@parts_of.register(tuple)
def _sequence(items: list[object] | tuple[object, ...]) -> Parts:
    if type(items) not in (list, tuple):
        attributes = getattr(items, "__dict__", None)
        return Parts("subclass", {"class": type(items), "items": list(items), "attributes": _by_name(attributes)})
    if _are_many_primitives(list(items)):
        return Parts(repr(list(items)))
    return Parts(f"sequence of {len(items)}", _numbered(items))


@parts_of.register(set)
@parts_of.register(frozenset)
def _set(items: set[object] | frozenset[object]) -> Parts:
    if _are_many_primitives(list(items)):
        return Parts(f"set of {sorted(map(repr, items))}")
    return Parts(f"set of {len(items)}", _numbered(items), is_unordered=True)


@parts_of.register(dict)
@parts_of.register(MappingProxyType)
def _mapping(entries: Mapping[object, object]) -> Parts:
    if type(entries) not in (dict, MappingProxyType):
        return _pickled(entries)
    if not _PRIMITIVES.issuperset(map(type, entries)):
        return Parts("mapping", _numbered(entries.items()))
    return Parts("mapping", {repr(key): value for key, value in entries.items()})


@parts_of.register(re.Pattern)
def _pattern(pattern: "re.Pattern[str]") -> Parts:
    return Parts(f"pattern {pattern.pattern!r} {pattern.flags}")


@parts_of.register(weakref.ref)
def _weak_reference(reference: "weakref.ref[object]") -> Parts:
    return Parts("reference", {"to": reference()})


# Arrays


@parts_of.register
def _array(array: np.ndarray) -> Parts:
    label = f"array {array.shape}"
    if isinstance(array, np.ma.MaskedArray):
        return Parts(label, {"data": array.data, "mask": array.mask})
    if array.dtype.names:  # The padding between fields holds whatever was in memory.
        return Parts(label, {name: array[name] for name in array.dtype.names})
    if array.dtype.hasobject:
        return Parts(label, {"items": array.ravel().tolist()})
    return Parts(f"{label} {array.dtype}", data=np.asarray(array))


@parts_of.register
def _numpy_scalar(scalar: np.generic) -> Parts:
    value = scalar.item()
    return parts_of(value) if scalar.dtype.kind in "biufUS" and type(value) in _PRIMITIVES else _array(np.array(scalar))


def _tensor(tensor: "torch.Tensor") -> Parts:
    torch = sys.modules["torch"]
    label = f"tensor {tuple(tensor.shape)} {tensor.dtype}"
    try:
        dense = tensor.detach().dequantize() if tensor.is_quantized else tensor.detach().to_dense()
        return Parts(label, data=dense.cpu().contiguous().reshape(-1).view(torch.uint8).numpy())
    except (RuntimeError, TypeError) as error:
        raise UnknownContentError(f"has weights that cannot be read (on the device {tensor.device})") from error


def _torch_module(module: "torch.nn.Module") -> Parts:
    torch = sys.modules["torch"]
    if isinstance(module, torch.jit.ScriptModule):
        torch.jit.save(module, archive := io.BytesIO())
        return Parts("scripted module", data=np.frombuffer(archive.getvalue(), np.uint8))
    if "_orig_mod" in module._modules:  # torch.compile's wrapper
        return _torch_module(module._orig_mod)
    # Modules are run in evaluation mode, whichever they are in.
    attributes = {name: value for name, value in vars(module).items() if name != "training"}
    return Parts("module", {"class": type(module), "attributes": _by_name(attributes | lasting_hooks(module))})


def _pandas(table: "pd.DataFrame | pd.Series | pd.Index") -> Parts:
    """A frame's pickle depends on how its columns happen to be laid out in memory."""
    pandas = sys.modules["pandas"]
    if isinstance(table, pandas.DataFrame):
        columns = [column for _, column in table.items()]
        return Parts(
            "frame", {"names": table.columns, "index": table.index, "columns": list(map(pandas.Index, columns))}
        )
    if isinstance(table, pandas.Series):
        return Parts("series", {"name": table.name, "index": table.index, "values": pandas.Index(table)})
    return Parts(
        f"column {table.dtype}", {"values": table.to_numpy(), "categories": getattr(table, "categories", None)}
    )


# Code


@cache
def _installed_folders() -> tuple[Path, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    # An editable install of this library lies outside those.
    return tuple(map(Path, [*folders, *sys.modules["interplay"].__path__]))


def _is_installed(module_name: str | None) -> bool:
    """Whether a module is Python's, a package's or ours, and so not the user's own."""
    module = sys.modules.get(module_name or "")
    if module is None or module_name == "__main__":
        return False
    file = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return file is None or any(map(Path(file).is_relative_to, _installed_folders()))


def _installed_name(module_name: str, name: str) -> str:
    return f"{module_name} {_package_version(module_name.partition('.')[0])} {name}"


@cache
def _package_version(package: str) -> str:
    # Our own adapters say what identifies them, so stored work outlives our releases.
    if package == "interplay" or package in sys.stdlib_module_names:
        return ""
    version = getattr(sys.modules.get(package), "__version__", None)
    if isinstance(version, str):
        return version
    return " ".join(map(metadata.version, sorted(metadata.packages_distributions().get(package, ()))))


@parts_of.register
def _code(code: CodeType) -> Parts:
    """Neither the file, the lines nor the function's name."""
    n_arguments = code.co_argcount + code.co_kwonlyargcount
    label = repr((code.co_code, code.co_names, code.co_varnames[:n_arguments], code.co_exceptiontable))
    return Parts(label, {"constants": code.co_consts})


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


@parts_of.register
def _function(function: FunctionType) -> Parts:
    variables: dict[str, object] = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            variables[name] = cell.cell_contents
    children: dict[str, object] = {"defaults": function.__defaults__, "keywords": function.__kwdefaults__}
    # A decorator's wrapper borrows the name of the function that it wraps, so the globals say whose code this is.
    home = function.__globals__.get("__name__")
    if _is_installed(home):
        return Parts(_installed_name(str(home), function.__code__.co_qualname), children | {"closure": variables})
    codes = list(_nested_code(function.__code__))
    variables |= _used_globals(function, codes)
    words = {name for code in codes for name in code.co_names}
    words |= {constant for code in codes for constant in code.co_consts if isinstance(constant, str)}
    if words & {"environ", "getenv"}:
        children["environment"] = {name: os.environ[name] for name in sorted(words & os.environ.keys())}
    children["variables"] = {name: _used_part(value, words, set()) for name, value in variables.items()}
    return Parts("function", children | {"code": function.__code__, "attributes": _by_name(vars(function))})


def _used_globals(function: FunctionType, codes: list[CodeType]) -> dict[str, object]:
    """The globals that a function reads, and the modules that it has imported in its body."""
    used: dict[str, object] = {}
    for code in codes:
        for instruction in dis.get_instructions(code):
            name = instruction.argval
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
                used[f"global {name}"] = function.__globals__[name]
            elif instruction.opname == "IMPORT_NAME":
                for module_name in name, f"{function.__globals__.get('__package__')}.{name}".rstrip("."):
                    if module_name in sys.modules:
                        used[f"import {module_name}"] = sys.modules[module_name]
    return used


def _used_part(value: object, words: set[str], seen: set[str]) -> object:
    """Of one of the user's modules, only the attributes that a function mentions."""
    if not isinstance(value, ModuleType) or _is_installed(value.__name__):
        return value
    if value.__name__ in seen:
        return None
    attributes = vars(value)
    return {
        name: _used_part(attributes[name], words, seen | {value.__name__}) for name in sorted(words & attributes.keys())
    }


@parts_of.register
def _module(module: ModuleType) -> Parts:
    if _is_installed(module.__name__):
        return Parts(_installed_name(module.__name__, ""))
    return Parts("module", {name: value for name, value in sorted(vars(module).items()) if not name.startswith("__")})


@parts_of.register
def _class(kind: type) -> Parts:
    if _is_installed(kind.__module__) and "<locals>" not in kind.__qualname__:
        return Parts(_installed_name(kind.__module__, kind.__qualname__))
    members = {name: member for name, member in sorted(vars(kind).items()) if _is_behaviour(name, member)}
    return Parts("class", {"bases": kind.__bases__, "members": members})


def _is_behaviour(name: str, member: object) -> bool:
    """A class's methods and constants, and not the bookkeeping that Python adds to it."""
    if name.startswith("__") and name.endswith("__"):
        return isinstance(member, FunctionType | staticmethod | classmethod) and name not in ("__repr__", "__str__")
    return name != "_abc_impl"


@parts_of.register
def _bound_method(method: MethodType) -> Parts:
    return Parts("method", {"function": method.__func__, "self": method.__self__})


@parts_of.register(staticmethod)
@parts_of.register(classmethod)
@parts_of.register(property)
@parts_of.register(cached_property)
def _descriptor(descriptor: object) -> Parts:
    return Parts("descriptor", {name: getattr(descriptor, name, None) for name in ("__func__", "fget", "func")})
