"""Giving a constant of the source another value in a running process, and seeing which runs read it.

Assigning to the module is not enough. The old value lives on in imports by name, in constants derived from it, in
default arguments, in compiled kernels and in caches. So each top-level statement that depends on it runs again.
"""

import ast
import importlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType, ModuleType
from typing import NamedTuple

import numba
from numba.core.dispatcher import Dispatcher

Name = tuple[str, str]  # A module, and a name in it.
Line = tuple[str, int]  # A file, and a line's number.

_PACKAGE = "interplay"


class _Statement(NamedTuple):
    """A top-level statement, with the names that it defines, and those whose values it keeps."""

    module: ModuleType
    node: ast.stmt
    defines: frozenset[Name]
    keeps: frozenset[Name]


def _modules() -> list[ModuleType]:
    return [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == _PACKAGE]


def _references(module: ModuleType, nodes: Iterable[ast.AST]) -> Iterator[tuple[Name, int]]:
    """Each `NAME` and `other_module.NAME` that is read, with its line."""
    for root in nodes:
        for node in ast.walk(root):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                yield (module.__name__, node.id), node.lineno
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                owner = vars(module).get(node.value.id)
                if isinstance(owner, ModuleType):
                    yield (owner.__name__, node.attr), node.lineno


def _evaluated_at_import(node: ast.stmt) -> list[ast.AST]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return [*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults)]
    if isinstance(node, ast.ClassDef):
        return [*node.bases, *(part for statement in node.body for part in _evaluated_at_import(statement))]
    return [node]


def _is_numba(value: object) -> bool:
    return type(value).__module__.partition(".")[0] == "numba"


@cache
def _tree(module: ModuleType) -> ast.Module:
    return ast.parse(Path(module.__file__).read_text(encoding="utf-8"))


@cache
def _statements(module: ModuleType) -> list[_Statement]:
    statements = []
    for node in _tree(module).body:
        if isinstance(node, ast.ImportFrom):
            # One statement for each name, so that the names imported beside a constant do not count as changed.
            for alias in node.names:
                single = ast.copy_location(ast.ImportFrom(node.module, [alias], node.level), node)
                defined = module.__name__, alias.asname or alias.name
                statements.append(
                    _Statement(module, single, frozenset([defined]), frozenset([(node.module, alias.name)]))
                )
            continue
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names = [node.name]
            kept = [node] if _is_numba(vars(module).get(node.name)) else _evaluated_at_import(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
            kept = [node]
        else:
            continue
        defines = frozenset((module.__name__, name) for name in names)
        statements.append(_Statement(module, node, defines, frozenset(name for name, _ in _references(module, kept))))
    return statements


def _dependents(constant: Name) -> list[_Statement]:
    """The statements that keep the constant or anything made from it, each after those that it needs."""
    statements = [statement for module in _modules() for statement in _statements(module)]
    changed = {constant}
    found: list[_Statement] = []
    while new := [each for each in statements if each.keeps & changed and not each.defines <= changed]:
        found += new
        changed.update(*(each.defines for each in new))
    ordered = []
    while found:
        ready = next(each for each in found if not any(each.keeps & it.defines for it in found if it is not each))
        found.remove(ready)
        ordered.append(ready)
    return ordered


def _run_again(statement: _Statement) -> None:
    namespace = vars(statement.module)
    exec(compile(ast.Module([statement.node], []), statement.module.__file__, "exec"), namespace)
    for _, name in statement.defines:
        kernel = namespace.get(name)
        if isinstance(kernel, Dispatcher) and not isinstance(statement.node, ast.ImportFrom):
            # The cache on disk holds code with the old value, and must never get code with the new one.
            namespace[name] = numba.jit(**kernel.targetoptions)(kernel.py_func)


def clear_caches() -> None:
    """Forget what the package's functions have memoised."""
    for module in _modules():
        for value in list(vars(module).values()):
            if type(value).__name__ == "_lru_cache_wrapper":
                value.cache_clear()


def value_of(constant: Name) -> object:
    module, name = constant
    return getattr(importlib.import_module(module), name)


@contextmanager
def set_to(constant: Name, value: object) -> Iterator[bool]:
    """Within this block, the package behaves as if its source had that value. Other processes do not.

    Yields:
        Whether kernels were renewed, so that their next call compiles them.

    Raises:
        RuntimeError: If a module was first imported within the block, and would keep the value afterwards.
    """
    value_of(constant)  # This imports its module.
    dependents = _dependents(constant)
    changed = {constant}.union(*(statement.defines for statement in dependents))
    saved = {(module, name): vars(sys.modules[module]).get(name) for module, name in changed}
    try:
        setattr(sys.modules[constant[0]], constant[1], value)
        for statement in dependents:
            _run_again(statement)
        clear_caches()
        yield any(map(_is_numba, saved.values()))
    finally:
        for (module, name), old in saved.items():
            setattr(sys.modules[module], name, old)
        clear_caches()
    if late := [statement for statement in _dependents(constant) if statement not in dependents]:
        raise RuntimeError(f"{late[0].module.__name__} has kept a trial value. Import it before the sweep.")


def reading_lines(constant: Name) -> set[Line]:
    """The lines that use the constant or anything made from it. For a kernel, these are the lines that call it."""
    changed = {constant}.union(*(statement.defines for statement in _dependents(constant)))
    return {line for module in _modules() for name in changed for line in _lines_by_name(module).get(name, ())}


@cache
def _lines_by_name(module: ModuleType) -> dict[Name, list[Line]]:
    lines: dict[Name, list[Line]] = {}
    for name, number in _references(module, _tree(module).body):
        lines.setdefault(name, []).append((module.__file__, number))
    return lines


def lines_run_by(work: Callable[[], object]) -> set[Line]:
    """The lines of the package's functions that some work runs, starting with empty caches."""
    folder = str(Path(importlib.import_module(_PACKAGE).__file__).parent)
    lines: set[Line] = set()

    def on_line(frame: FrameType, event: str, _: object) -> Callable:
        lines.add((frame.f_code.co_filename, frame.f_lineno))
        return on_line

    def on_call(frame: FrameType, event: str, _: object) -> Callable | None:
        is_ours = frame.f_code.co_filename.startswith(folder) and frame.f_code.co_name != "<module>"
        return on_line if is_ours else None

    clear_caches()
    earlier = sys.gettrace()
    threading.settrace(on_call)
    sys.settrace(on_call)
    try:
        work()
    finally:
        sys.settrace(earlier)
        threading.settrace(earlier)
    return lines
