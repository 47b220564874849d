"""The base classes and shared models of the API's requests and responses."""

from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, ConfigDict, Field, field_validator

from lattice.service import Caps

Item = TypeVar("Item")

HIGHEST_CAP = 10**9

_CURSOR = "The `next` of the page before."

Limit = Annotated[int, Query(ge=1, le=500, description="The most items in a page.")]
Cursor = Annotated[str | None, Query(max_length=1000, description=_CURSOR)]
WorkflowPath = Annotated[
    str, Field(description="A file in the project.", examples=["flow.yaml"], max_length=1000)
]


class Body(BaseModel):
    """A request's body. A mistyped field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)

    @field_validator("*")
    @classmethod
    def _without_nul(cls, value: object) -> object:
        if isinstance(value, str) and "\0" in value:  # No file name or PostgreSQL text holds one.
            raise ValueError("it holds a NUL character")
        return value


class Capped(Body):
    max_usd: Annotated[float, Field(ge=0, le=HIGHEST_CAP)] | None = None
    """Never spend more dollars than this."""
    max_tokens: Annotated[int, Field(ge=0, le=HIGHEST_CAP)] | None = None

    @property
    def caps(self) -> Caps:
        return Caps.of(self.max_usd, self.max_tokens)


class Versioned(Body):
    version: Annotated[int, Field(ge=0, le=HIGHEST_CAP)] | None = None
    """The `version` that was seen. If somebody has acted since, the answer is a 409."""


class Resumption(Capped, Versioned):
    failed: bool = False
    """Also try what failed again, from the step that failed."""


class View(BaseModel):
    """A response. Every field is always there, though it may be null."""

    model_config = ConfigDict(
        from_attributes=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class Page(View, Generic[Item]):
    """One page of a list."""

    items: list[Item]
    next: str | None = None
    """The `cursor` of the next page. Null on the last."""


async def _place(
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$", description=_CURSOR)] = None,
) -> int | None:
    return None if cursor is None else int(cursor)


Place = Annotated[int | None, Depends(_place)]
"""The cursor of a list whose places are numbers."""


def page_of(items: list[Item], following: int | None) -> Page[Item]:
    return Page(items=items, next=None if following is None else str(following))


class FieldProblem(View):
    path: list[str | int]
    message: str
    rule: str
    """The JSON Schema keyword that the value breaks."""


class Problem(View):
    """An error: its code, its message and its fix."""

    code: str
    """Stable, for programs."""
    message: str
    where: str = ""
    fix: str = ""
    fields: list[FieldProblem] = Field(default_factory=list)
    """For a value that does not fit its schema, each place where it does not."""
    parameters: list[str] = Field(default_factory=list)
    """The request's parameters that `fix` advises setting or changing."""
