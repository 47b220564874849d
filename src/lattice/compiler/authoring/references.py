"""The builder's references: Python objects whose operators write expressions."""

import json
import linecache
import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from lattice.compiler.parsing.python_values import Placeholder, tree_of
from lattice.lir.diagnostics import Location
from lattice.lir.errors import UsageError


def _operator(sign: str, *, reflected: bool = False) -> Callable[["Ref", object], "Ref"]:
    def apply(self: "Ref", other: object) -> "Ref":
        left, right = (other, self) if reflected else (self, other)
        return Ref(f"({code_of(left)} {sign} {code_of(right)})")

    return apply


class Ref(Placeholder):
    """A value that a run will have. It has no attributes of its own, so any name is a field."""

    def __init__(self, code: str, node: str | None = None) -> None:
        self._code, self._node = code, node

    def __getattr__(self, name: str) -> "Ref":
        if name.startswith("_"):
            raise AttributeError(name)
        return Ref(f"{self._code}.{name}")

    def __getitem__(self, key: "str | int | slice | Ref") -> "Ref":
        is_all = isinstance(key, slice) and key == slice(None)
        return Ref(f"{self._code}[{'*' if is_all else code_of(key)}]")

    __eq__: Any = _operator("==")
    __ne__: Any = _operator("!=")
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")
    __and__, __or__ = _operator("and"), _operator("or")
    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __mod__, __rmod__ = _operator("%"), _operator("%", reflected=True)

    def __invert__(self) -> "Ref":
        return Ref(f"(not {self._code})")

    def __neg__(self) -> "Ref":
        return Ref(f"(-{self._code})")

    def __str__(self) -> str:
        """Write the reference as a template, so that it can stand in an f-string."""
        return f"{{{{ {self._code} }}}}"

    def _as_written(self) -> str:
        return self._code if self._code.startswith("$") else str(self)

    def __repr__(self) -> str:
        return f"<reference {self._code}>"

    def __bool__(self) -> NoReturn:
        raise UsageError(
            f"`{self._code}` has no value until the workflow runs",
            fix="pass it as `when=`, combine conditions with `&`, `|` and `~`, and loop with `map`",
            where=str(caller()),
        )

    __iter__ = __len__ = __bool__


def code_of(value: object) -> str:
    """Write a reference, or a Python value, as it stands inside an expression."""
    if isinstance(value, Ref):
        return value._code
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(code_of, value))}]"
    if isinstance(value, Mapping):
        fields = (f"{code_of(str(key))}: {code_of(each)}" for key, each in value.items())
        return f"{{{', '.join(fields)}}}"
    return json.dumps(tree_of(value, caller()).data, ensure_ascii=False)


def node_of(step: "Ref | str") -> str:
    """Return the id of the node that gave this reference."""
    if isinstance(step, Ref) and step._node is None:
        raise UsageError(
            f"`{step._code}` is not a node",
            fix="pass what a builder method returned, or the node's id",
            where=str(caller()),
        )
    return str(step._node) if isinstance(step, Ref) else step


def caller() -> Location:
    """Return the line of the user's code that is calling the builder."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("lattice.compiler."):
        frame = frame.f_back
    file, number = frame.f_code.co_filename, frame.f_lineno
    line = linecache.getline(file, number).rstrip()
    return Location(file, number, len(line) - len(line.lstrip()) + 1, len(line.strip()), line)
