"""Python functions as tools, with schemas from their type hints."""

import inspect
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, get_args, get_type_hints

import pydantic
import pydantic_core

from lattice.contracts.tools import (
    BadArguments,
    Tool,
    ToolContext,
    ToolError,
    ToolIdentity,
    ToolResult,
)
from lattice.lir.errors import ConfigError
from lattice.lir.program import Signature
from lattice.lir.python_rules import PythonRules
from lattice.lir.python_types import arguments_schema, for_pydantic, schema_of, to_json
from lattice.lir.schema import Validator, summarise
from lattice.lir.values import (
    Json,
    compact,
    has_long_decimal,
    path_text,
    with_long_decimals,
)
from lattice.tools.identity import identity_of
from lattice.util import secrets
from lattice.util.threads import INSTANT, in_thread


class PythonTool:
    """Calls a function with arguments of the types that it declares, and gives back JSON."""

    def __init__(self, tool: Tool[..., Any]) -> None:
        self.function = tool.function
        self.is_async = inspect.iscoroutinefunction(tool.function)
        self._was_quick = False
        try:
            self.signature = self._read_signature(tool)
        except (
            NameError,
            TypeError,
            ValueError,
            RuntimeError,
            pydantic.PydanticUserError,
        ) as error:
            raise ConfigError(
                f"the type hints of tool `{tool.name}` give no schema: {_first_line(error)}",
                fix="use JSON's types, dates, Decimal, enums, dataclasses or Pydantic models",
            ) from None

    @cached_property
    def identity(self) -> ToolIdentity:
        return identity_of(self.function)

    @cached_property
    def _model_validator(self) -> Validator | None:
        """Return a validator of the result, or None if that holds no model and needs none."""
        schema = self.signature.result
        return Validator(schema) if '"required"' in compact(schema) else None

    def _read_signature(self, tool: Tool[..., Any]) -> Signature:
        hints = _type_hints(tool.function)
        parameters = inspect.signature(tool.function).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        if any(p.kind is p.POSITIONAL_ONLY for p in named):
            raise TypeError("a workflow passes arguments by name, but one is positional-only")
        self._context_names = [p.name for p in named if _is_context(hints.get(p.name))]
        # Numbered fields with aliases let a parameter be called `json`, `copy` or `_private`.
        given = [p for p in named if p.name not in self._context_names]
        numbered = {f"field_{number}": p for number, p in enumerate(given)}
        self._names = {field: p.name for field, p in numbered.items()}
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        fields: dict[str, Any] = {
            field: (hints.get(p.name, Any), _field(p)) for field, p in numbered.items()
        }
        config = pydantic.ConfigDict(extra="allow" if takes_any else "forbid")
        arguments = pydantic.create_model(tool.name, __config__=config, **fields)
        validator = pydantic.TypeAdapter(arguments).validator
        self._parse = partial(validator.validate_json, by_name=True)
        self._result: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(hints.get("return", Any))
        self.argument_rules = PythonRules.of(arguments)
        self._result_rules = PythonRules.of(hints.get("return"))
        return Signature(
            arguments=arguments_schema(arguments),
            result=schema_of(hints.get("return", Any), "serialization"),
            effect=tool.effect,
            facts=tool.facts,
            has_python_rules=self.argument_rules is not None,
            description=inspect.getdoc(tool.function) or "",
        )

    async def call(self, args: dict[str, Json], context: ToolContext) -> ToolResult:
        return ToolResult(await self.result_of(args, lambda: context))

    async def result_of(self, args: dict[str, Json], context: Callable[[], ToolContext]) -> Json:
        """Call the function. A context is made only for a function that takes one."""
        keywords = self._convert(args)
        for name in self._context_names:
            keywords[name] = context()
        if self.is_async:
            result = await self.function(**keywords)
        else:
            result = await in_thread(partial(self._timed, keywords), is_quick=self._was_quick)
            if hasattr(type(result), "__await__"):
                result = await result
        return self._completed(checked_result(result, self._result_rules))

    def _timed(self, keywords: dict[str, Any]) -> Any:
        began = time.perf_counter()
        try:
            return self.function(**keywords)
        finally:
            self._was_quick = time.perf_counter() - began < INSTANT

    def _completed(self, result: Json) -> Json:
        """Fill in the declared model's defaults, where the function returned a dict for it."""
        if self._model_validator and self._model_validator.violations(result):
            with suppress(ValueError):
                return to_json(self._result.validate_json(compact(result), strict=True))
        return result

    def _convert(self, args: dict[str, Json]) -> dict[str, Any]:
        """Convert arguments to the declared types, as copies that the tool is free to change."""
        try:
            converted = self._parse(pydantic_core.to_json(args))
        except pydantic.ValidationError as error:
            problems = (f"{path_text(each['loc'])}: {each['msg']}" for each in error.errors()[:5])
            raise BadArguments("; ".join(problems)) from None
        keywords = converted.model_extra or {}
        for field, name in self._names.items():
            if name in args:
                keywords[name] = getattr(converted, field)
        if has_long_decimal(args):
            keywords |= self._exact_arguments(args, keywords)
        return keywords

    def _exact_arguments(self, args: dict[str, Json], keywords: dict[str, Any]) -> dict[str, Any]:
        """Convert long decimals again from strings, since Pydantic rounds a JSON number."""
        try:
            exact = self._parse(with_long_decimals(args, '"{!r}"'.format))
        except pydantic.ValidationError:  # A strict float takes no string, and holds no more.
            return {}
        given = ((name, getattr(exact, field)) for field, name in self._names.items())
        # Where any value will do, the string would arrive in place of the number.
        return {
            name: value
            for name, value in given
            if name in args and _quotation_marks(value) == _quotation_marks(keywords[name])
        }


def checked_result(result: object, rules: PythonRules | None) -> Json:
    """Convert a result to JSON. Plain data that stands in for a model must pass its rules."""
    value = to_json(result)
    if (
        rules
        and isinstance(result, dict | list)
        and value == result
        and (broken := rules.violations(value))
    ):
        raise ToolError("invalid_result", f"gave a bad result: {summarise(broken)}")
    return value


def _quotation_marks(value: object) -> int:
    return compact(to_json(value)).count('"')


def _type_hints(function: Callable[..., Any]) -> dict[str, Any]:
    while isinstance(function, partial):
        function = function.func
    hinted = function if inspect.isroutine(function) else type(function).__call__
    hints = get_type_hints(hinted, include_extras=True)
    return {name: for_pydantic(hint) for name, hint in hints.items()}


def _is_context(hint: object) -> bool:
    return hint is ToolContext or ToolContext in get_args(hint)


def _field(parameter: inspect.Parameter) -> Any:
    if parameter.default is parameter.empty:
        return pydantic.Field(alias=parameter.name)
    return pydantic.Field(
        alias=parameter.name,
        default_factory=lambda: None,  # The function supplies its own.
        json_schema_extra=_stated_default(parameter),
    )


def _stated_default(parameter: inspect.Parameter) -> dict[str, Json]:
    """Return a parameter's default for policies to see, unless it is secret: it is journaled."""
    try:
        text = compact(default := to_json(parameter.default))
    except ValueError:
        return {}
    is_named_so = isinstance(default, str) and secrets.is_secret_name(parameter.name)
    if is_named_so or any(secret in text for secret in secrets.in_environment()):
        return {}
    return {"default": default}


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].partition(". ")[0]
