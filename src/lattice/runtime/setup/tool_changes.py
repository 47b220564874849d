"""Decides whether a call that was checked against one signature may be made under another.

A run keeps the program that it began with, but its tools are whatever is set up today. A change
that could not harm the call, such as a new optional argument or field, lets it go ahead.
"""

from collections.abc import Iterator
from typing import NamedTuple

from lattice.compiler.parsing.schemas import standalone
from lattice.compiler.typechecking import types
from lattice.contracts.effects import CallTool
from lattice.lir.errors import ConfigError
from lattice.lir.program import Signature
from lattice.lir.schema import (
    JSON_TYPES,
    Schema,
    SchemaError,
    defaults_of,
    summarise,
    types_of,
    without_null,
)
from lattice.lir.values import Path, path_text, preview


class _Comparison(NamedTuple):
    """Two signatures of one tool, and the differences that matter."""

    then: Signature
    now: Signature
    problems: list[str] | None
    """With the result's schema. None if nothing at all has changed."""


class Changes:
    """Compares each pair of signatures once, however many calls there are."""

    def __init__(self) -> None:
        self._compared: dict[str, _Comparison] = {}

    def require_none(self, call: CallTool, then: Signature, now: Signature) -> None:
        known = self._compared.get(call.name)
        if known is None or known.then is not then or known.now is not now:
            known = self._compared[call.name] = _Comparison(then, now, _compare(then, now))
        if known.problems is None:
            return
        if problems := [*_in_arguments(call, then, now), *known.problems]:
            raise ConfigError(
                f"`{call.name}` has changed since the run began: {problems[0]}",
                fix="cancel the run and start another, or put the tool back as it was and resume",
                code="changed_tool",
            )


def _compare(then: Signature, now: Signature) -> list[str] | None:
    try:
        current = Signature(arguments=standalone(now.arguments), result=standalone(now.result))
    except SchemaError as error:
        return [f"its schema is not valid: {error.message[:200]}"]
    if (current.arguments, current.result) == (then.arguments, then.result):
        return None
    return list(_in_result(types.of_schema(then.result), types.of_schema(current.result), ()))


def _in_arguments(call: CallTool, then: Signature, now: Signature) -> Iterator[str]:
    if violations := now.validator.violations(call.args):
        yield f"the arguments no longer fit: {summarise(violations)}"
    defaults = defaults_of(now.arguments)
    for name, value in defaults_of(then.arguments).items():  # Policies were proved with these.
        if name not in call.args and defaults.get(name, value) != value:
            yield f"the default of `{name}` was {preview(value)}, and is {preview(defaults[name])}"


def _in_result(then: Schema, now: Schema, path: Path) -> Iterator[str]:
    """Yield the changes to a result's schema that would leave a `once` call in doubt."""
    if types_of(now) == JSON_TYPES:
        return
    if not types_of(now) & types_of(then) - {"null"} and types_of(now) != types_of(then):
        yield f"{path_text(('result', *path))} is of another type"
        return
    then, now = without_null(then), without_null(now)
    if "items" in then and "items" in now:
        yield from _in_result(then["items"], now["items"], (*path, 0))
    if "properties" in now:
        for name, field in then.get("properties", {}).items():
            if name in now["properties"]:
                yield from _in_result(field, now["properties"][name], (*path, name))
            elif name in then.get("required", ()):
                yield f"{path_text(('result', *path, name))} is gone"
        if then.get("additionalProperties") is False:
            for name in now["properties"].keys() - then.get("properties", {}).keys():
                yield f"{path_text(('result', *path, name))} is new, and the run would refuse it"
