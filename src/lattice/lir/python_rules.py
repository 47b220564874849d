"""The rules of a Python type that its JSON Schema cannot state, such as a Pydantic validator.

A program holds no code, so it holds only a name for such a type. The process that was given the
type tests values against it.
"""

from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from lattice.lir.python_types import for_pydantic
from lattice.lir.schema import Schema, Violation
from lattice.lir.values import Json, Path, compact

PYTHON_TYPE = "x-lattice-type"
"""The keyword under which a schema names its type."""

_STATED_KINDS = frozenset(
    {"any", "none", "bool", "int", "float", "decimal", "str", "date", "literal", "enum"}
    | {"list", "tuple", "set", "frozenset", "dict", "nullable", "union", "tagged-union", "default"}
    | {"model", "model-fields", "model-field", "typed-dict", "typed-dict-field"}
    | {"dataclass", "dataclass-args", "dataclass-field", "definitions", "definition-ref"}
)
_UNSTATED_SETTINGS = (
    *("post_init", "custom_init", "strict", "strip_whitespace", "str_strip_whitespace"),
    *("max_digits", "decimal_places", "now_op"),
)
_UNSTATED_BOUNDS = {"date": ("ge", "gt", "le", "lt"), "decimal": ("multiple_of",)}
_NOT_SCHEMAS = frozenset({"metadata", "serialization", "default", "expected", "computed_fields"})
_MAX_MESSAGE = 300


@dataclass(frozen=True)
class PythonRules:
    """Validates JSON values with Pydantic. It changes none."""

    annotation: Any
    _adapter: TypeAdapter[Any] = field(compare=False)

    @classmethod
    def of(cls, annotation: Any) -> Self | None:
        """Return a type's rules, or None if it is a schema, or its schema states them all."""
        if annotation is None or isinstance(annotation, dict):
            return None
        adapter = TypeAdapter(for_pydantic(annotation))
        return cls(annotation, adapter) if _has_unstated_rules(adapter.core_schema) else None

    def violations(self, value: Json) -> list[Violation]:
        try:
            self._adapter.validate_json(compact(value), by_name=True)
        except ValidationError as error:
            found = (
                Violation(_path_in(value, each["loc"]), each["type"], _worded(each["msg"]))
                for each in error.errors()
            )
            return list(dict.fromkeys(found))
        except Exception as error:  # Pydantic passes on all but a ValueError or an assertion.
            return [Violation((), "validator", _worded(f"{type(error).__name__}: {error}"))]
        return []


NO_RULES = PythonRules(Any, TypeAdapter(Any))


def naming(schema: Schema, name: str) -> Schema:
    """Return the schema, marked as that of the type with this name."""
    return schema | {PYTHON_TYPE: name}


def arguments_type(tool: str) -> str:
    """Return the name of the type of a Python tool's arguments."""
    return f"the arguments of {tool}"


def _has_unstated_rules(part: Any) -> bool:
    """Search one of Pydantic's core schemas."""
    if isinstance(part, list | tuple):
        return any(map(_has_unstated_rules, part))
    if not isinstance(part, dict):
        return False
    kind = part.get("type")
    if kind is not None and kind not in _STATED_KINDS:
        return True
    settings = (*_UNSTATED_SETTINGS, *_UNSTATED_BOUNDS.get(kind or "", ()))
    if any(part.get(each) is not None and part[each] is not False for each in settings):
        return True
    inner = (
        list(each.values()) if key in ("fields", "choices") and isinstance(each, dict) else each
        for key, each in part.items()
        if key not in _NOT_SCHEMAS
    )
    return any(map(_has_unstated_rules, inner))


def _path_in(value: Json, location: Path) -> Path:
    """Follow an error's location as far as the value goes. The rest names a union's members."""
    for depth, step in enumerate(location):
        is_field = isinstance(value, dict) and step in value
        if not (is_field or (isinstance(value, list) and step in range(len(value)))):
            return location[:depth]
        value = value[step]
    return location


def _worded(message: str) -> str:
    return message.removeprefix("Value error, ").removeprefix("Assertion failed, ")[:_MAX_MESSAGE]
