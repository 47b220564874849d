"""The base of every LIR type."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from lattice.lir.diagnostics import Location


class Frozen(BaseModel):
    """An immutable part of the LIR."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


_Model = TypeVar("_Model", bound=Frozen)


def rebuilt(model: _Model, /, **changes: Any) -> _Model:
    """Return a changed copy. Unlike `model_copy`, it drops cached values, such as the hash."""
    fields = {name: getattr(model, name) for name in type(model).model_fields}
    return model.model_construct(**fields | changes)


def optional(default: object) -> Any:
    """Declare a field that is stored only when set, so programs without it keep their hash."""
    return Field(default=default, exclude_if=lambda value: value == default)


class Located(Frozen):
    """`at` points into the source for diagnostics. It is neither stored nor hashed."""

    at: SkipJsonSchema[Location | None] = Field(default=None, exclude=True, repr=False)
