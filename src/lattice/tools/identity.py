"""Works out what a function, an agent or an address really is, for the ledger."""

import inspect
import re
import sys
from contextlib import suppress
from functools import partial, reduce
from importlib.util import find_spec
from pathlib import Path
from types import CodeType
from typing import Any

from lattice.contracts.tools import Tool, ToolIdentity
from lattice.lir.values import digest

_PYTHON = "python:"
_NESTED = "<locals>."
_USER_INFO = re.compile(r"(?<=://)[^/]*@")


def identity_of(given: Any) -> ToolIdentity:
    """Identify a function by its module and name, and any other object by its class."""
    named = given
    while isinstance(named, partial | Tool) or hasattr(named, "__wrapped__"):
        inner = getattr(named, "__wrapped__", None)
        named = inner or (named.func if isinstance(named, partial) else named.function)
    named = named if inspect.isroutine(named) else type(named)
    # Where in its module a nested function is defined says nothing of what it does.
    _, nested, name = named.__qualname__.rpartition(_NESTED)
    target = f"{_PYTHON}{_module_name(named.__module__)}:{nested}{name}"
    code = getattr(named, "__code__", None)
    return ToolIdentity(target, digest(_gist(code))[:16] if code else "", given)


def address_hash(url: str, *parts: str) -> str:
    """Hash a URL without its password, with whatever else says what is called there."""
    return digest([_USER_INFO.sub("", url).rstrip("/"), *parts])[:32]


def was_renamed(old: ToolIdentity, new: ToolIdentity) -> bool:
    """Tell whether a function is gone from where it was, and the new one has its name or body."""
    if not (old.target.startswith(_PYTHON) and new.target.startswith(_PYTHON)):
        return False
    is_alike = old.target.split(":")[2] == new.target.split(":")[2] or (
        old.code != "" and old.code == new.code
    )
    return is_alike and is_gone(old.target)


def _module_name(module: str) -> str:
    """Name a script as it would be named if it were imported."""
    file = getattr(sys.modules["__main__"], "__file__", None) if module == "__main__" else None
    return Path(file).stem if file else module


def _gist(code: CodeType) -> list[object]:
    constants = [each for each in code.co_consts if isinstance(each, str | int | float)]
    return [code.co_names, code.co_varnames, code.co_freevars, [repr(each) for each in constants]]


def is_gone(target: str) -> bool:
    """Tell whether a target is a function that no longer exists, without importing it."""
    if not target.startswith(_PYTHON):
        return False
    _, module, name = target.split(":")
    loaded = sys.modules.get("__main__" if module == _module_name("__main__") else module)
    with suppress(ImportError, ValueError, AttributeError):
        if loaded is None:
            return find_spec(module) is None
        if "<" not in name:  # A lambda or a nested function cannot be looked for.
            reduce(getattr, name.split("."), loaded)
        return not Path(loaded.__file__ or "").exists()
    return True
