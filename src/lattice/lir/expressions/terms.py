"""An expression as a tree.

A scope is one run of a graph: the workflow's, a MAP item's, a LOOP round's or a CALL's. A read
names its scope by `up`, the number of scopes outward from where the expression stands.
"""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from lattice.lir.base import Located
from lattice.lir.values import Json

CANDIDATE = "$out"
ARGUMENTS = "$args"
PREVIOUS = "$previous"
ROUND = "$round"
"""What `$tmp.<as>` and `$ctx.index` become in `until`, which stands outside the body."""


class Const(Located):
    """A literal JSON value."""

    kind: Literal["const"] = "const"
    value: bool | int | float | str | None


class ListOf(Located):
    """A list of terms."""

    kind: Literal["list"] = "list"
    items: tuple["Term", ...]


class Record(Located):
    """An object, with a term for each name."""

    kind: Literal["record"] = "record"
    names: tuple[str, ...]
    items: tuple["Term", ...]


class Template(Located):
    """Text made by joining its items, each shown as a string."""

    kind: Literal["template"] = "template"
    items: tuple["Term", ...]


class Local(Located):
    """A comprehension's variable, `$out` or `$args`."""

    kind: Literal["local"] = "local"
    name: str


class Bound(Located):
    """What a scope was given: a workflow's `$in`, or a body's `$tmp.<as>`."""

    kind: Literal["bound"] = "bound"
    up: int = Field(ge=0)


class Slot(Located):
    """A variable: the result of the first of `writers` that ended ok, latest writer first."""

    kind: Literal["slot"] = "slot"
    up: int = Field(ge=0)
    writers: tuple[str, ...]
    name: str
    """As it was written, such as `$vars.claim`."""


class Context(Located):
    """A value of `$ctx` that belongs to a scope, such as `$ctx.index`."""

    kind: Literal["context"] = "context"
    up: int = Field(ge=0)
    name: Literal["run_id", "started_at", "index"]


class NodeFact(Located):
    """`$ctx.nodes.<node>.<name>`. A skipped node's outcome is "skipped"; what it lacks is null."""

    kind: Literal["fact"] = "fact"
    up: int = Field(ge=0)
    node: str
    name: Literal["outcome", "confidence", "candidate", "error", "code"]


class Member(Located):
    """A field. A missing one is unset, or null where its schema declares it `optional`."""

    kind: Literal["member"] = "member"
    of: "Term"
    name: str
    optional: bool = False


class Item(Located):
    """`of[index]`, on a list (from the end if negative) or an object. A missing one is unset."""

    kind: Literal["item"] = "item"
    of: "Term"
    index: "Term"


class Comprehension(Located):
    """`[item for name in over if where]`, which `xs[*].field` also becomes."""

    kind: Literal["each"] = "each"
    name: str
    over: "Term"
    item: "Term"
    where: "Term | None" = None


class Apply(Located):
    """A function or an operator, by its written name. Unary minus is `neg`.

    `and` and `or` take any number of operands. `a if c else b` is `if`, with operands `c, a, b`.
    """

    kind: Literal["apply"] = "apply"
    function: str
    items: tuple["Term", ...]


Read: TypeAlias = Bound | Slot | Context | NodeFact
Term: TypeAlias = Annotated[
    Const | ListOf | Record | Template | Local | Read | Member | Item | Comprehension | Apply,
    Field(discriminator="kind"),
]

_CHILD_FIELDS = ("of", "index", "over", "where", "item")


def literal(value: Json) -> Term:
    if isinstance(value, dict):
        return Record(names=tuple(value), items=tuple(map(literal, value.values())))
    if isinstance(value, list):
        return ListOf(items=tuple(map(literal, value)))
    return Const(value=value)


def walk(term: Term) -> Iterator[Term]:
    """Yield the term and all those inside it."""
    yield term
    fields = vars(term)
    for child in (*fields.get("items", ()), *filter(None, map(fields.get, _CHILD_FIELDS))):
        yield from walk(child)


def map_children(term: Term, change: Callable[[Term], Term]) -> Term:
    """Return a copy with `change` applied to each term directly inside this one."""
    fields = vars(term)
    if "items" in fields:
        return term.model_copy(update={"items": tuple(map(change, fields["items"]))})
    changed = {name: change(fields[name]) for name in _CHILD_FIELDS if fields.get(name)}
    return term.model_copy(update=changed) if changed else term


def moved_out(term: Term, up: int) -> Term:
    """Rewrite a term so that it reads the same values from `up` scopes further in."""
    if isinstance(term, Read):
        return term.model_copy(update={"up": term.up + up})
    return map_children(term, lambda child: moved_out(child, up))
