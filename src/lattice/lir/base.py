"""The base of every LIR type."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from lattice.lir.diagnostics import Location


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def optional(default: object) -> Any:
    """A field that is stored only where it is set, so programs without it keep their hash."""
    return Field(default=default, exclude_if=lambda value: value == default)


class Located(Frozen):
    """`at` points into the source for diagnostics. It is neither stored nor hashed."""

    at: SkipJsonSchema[Location | None] = Field(default=None, exclude=True, repr=False)
