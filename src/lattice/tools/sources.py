"""Describes the code that a function or an object runs, so that a change to it can be noticed.

That is its own compiled body, and the source of its module and of every module of the user's that
this imports, directly or not. Imports are read from the source, so those inside functions count.
"""

import ast
import dis
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import partial
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from lattice.contracts.tools import Tool

_SCALARS = (str, int, float, Decimal)
_INSTALLED = {"site-packages", "dist-packages"}
_NOT_THE_USERS = (Path(sysconfig.get_path("stdlib")), Path(__file__).parent.parent)


class Sources:
    """Gathers the code of several functions, objects and scripts. Nothing is imported or run."""

    def __init__(self) -> None:
        self.hashes: list[str] = []
        """They do not depend on comments, layout or where the project is."""
        self.files: set[Path] = set()
        self._seen: list[object] = []

    def add(self, given: Any) -> None:
        """Add a function with what it wraps or has bound, or an object's classes."""
        if any(given is each for each in self._seen):
            return
        self._seen.append(given)
        if isinstance(given, partial):
            self._add_values([given.func, *given.args, *given.keywords.values()])
        elif isinstance(given, Tool):
            self.add(given.function)
        elif inspect.ismethod(given):
            self.add(given.__func__)
            self.add(given.__self__)
        elif isinstance(given, FunctionType):
            self._add_hash(_body_of(given.__code__))
            self._add_values([*(given.__defaults__ or ()), *_enclosed(given)])
            self.add_module(given.__module__)
        else:
            for kind in type(given).__mro__:
                self.add_module(kind.__module__)
        if inner := inspect.getattr_static(given, "__wrapped__", None):
            self.add(inner)

    def add_module(self, name: str, folder: Path | None = None) -> None:
        """Add a module, which is looked for in `folder` first."""
        for module, file in _files_of(name, folder):
            self.add_file(file, module, folder)

    def add_file(self, file: Path, module: str = "", folder: Path | None = None) -> None:
        """Add a source file, and the files of the user's own that it imports."""
        waiting, own = [(module, file)], module.partition(".")[0]
        while waiting:
            module, file = waiting.pop()
            is_installed = not _INSTALLED.isdisjoint(file.parts)
            if file in self.files or (is_installed and module.partition(".")[0] != own):
                continue
            if file.is_relative_to(_NOT_THE_USERS[1]) or (
                not is_installed and file.is_relative_to(_NOT_THE_USERS[0])
            ):
                continue
            with suppress(OSError):
                tree = self._read(file)
                package = module if file.stem == "__init__" else module.rpartition(".")[0]
                for name in _imports(tree, package) if tree else ():
                    waiting += _files_of(name, folder)

    def _read(self, file: Path) -> ast.AST | None:
        content = file.read_bytes()
        self.files.add(file)
        try:
            tree = ast.parse(content)
        except (SyntaxError, ValueError):  # Such as a compiled extension.
            self._add_hash(content)
            return None
        self._add_hash(ast.dump(tree))
        return tree

    def _add_values(self, values: Iterable[object]) -> None:
        for value in values:
            if isinstance(value, _SCALARS):
                self._add_hash(value)
            elif isinstance(value, FunctionType | partial | Tool) or inspect.ismethod(value):
                self.add(value)

    def _add_hash(self, value: object) -> None:
        self.hashes.append(hashlib.sha256(ascii(value).encode()).hexdigest())


def _body_of(code: object) -> object:
    if isinstance(code, CodeType):
        return code.co_code, code.co_names, [_body_of(each) for each in code.co_consts]
    return sorted(map(repr, code)) if isinstance(code, frozenset) else code


def _enclosed(function: FunctionType) -> Iterator[object]:
    """Yield a closure's values, but not the counters and flags that it sets itself."""
    code = function.__code__
    assigned = {each.argval for each in dis.get_instructions(code) if each.opname == "STORE_DEREF"}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is empty.
            if name not in assigned:
                yield cell.cell_contents


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                with suppress(ImportError):
                    base = resolve_name("." * level + (module or ""), package)
                    yield from (f"{base}.{each.name}" for each in names)
            case ast.Call(
                func=ast.Name(id="import_module" | "__import__")
                | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name)), *_],
            ):
                yield name


def _files_of(name: str, folder: Path | None) -> Iterator[tuple[str, Path]]:
    """Yield a module's file and those of its packages, as far as the dotted name leads."""
    places, module = [*([str(folder)] if folder else []), *sys.path], ""
    for part in (name or "").split("."):
        module = f"{module}.{part}" if module else part
        if not folder and (loaded := sys.modules.get(module)):
            file, inside = vars(loaded).get("__file__"), vars(loaded).get("__path__")
        elif part and (spec := PathFinder.find_spec(part, places)):
            file, inside = spec.origin, spec.submodule_search_locations
        else:
            return
        if file:
            yield module, Path(file)
        if not inside:
            return
        places = list(inside)
