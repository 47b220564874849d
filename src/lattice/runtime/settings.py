"""The base class and helpers for the sections of lattice.toml."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Reference = Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$")]
Strings = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
"""One string stands for a list of it alone."""


class Settings(BaseModel):
    """The base of every section of lattice.toml. An unknown key is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def short_for(key: str) -> BeforeValidator:
    """Make a validator that reads a string as a table with this key alone."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)
