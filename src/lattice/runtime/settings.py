"""What the sections of lattice.toml have in common."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Reference = Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$")]
Strings = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
"""One string stands for a list of it alone."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def short_for(key: str) -> BeforeValidator:
    """A string stands for a table that has this key alone."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)
