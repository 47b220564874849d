"""Finds a tool's or an agent's signature in the catalogue. `kind` is "tool" or "agent"."""

from collections.abc import Mapping

from lattice.compiler.lowering.context import NodeContext
from lattice.compiler.parsing.schemas import pinned
from lattice.lir.errors import suggest
from lattice.lir.program import Signature
from lattice.lir.schema import SchemaError


def signature_of(
    context: NodeContext,
    kind: str,
    name: str | None,
    offered: Mapping[str, Signature],
    used: dict[str, Signature],
) -> Signature | None:
    """Look up a signature and add it to `used`, or report the mistake and return None."""
    if name is None:
        return None
    if name in used:
        return used[name]
    if name not in offered:
        fix = fix_for_unknown(kind, name, offered)
        context.error(f"unknown_{kind}", f"there is no {kind} `{name}`", context.at(kind), fix)
    elif signature := pinned_if_valid(context, kind, name, offered[name]):
        used[name] = signature
    return used.get(name)


def pinned_if_valid(
    context: NodeContext, kind: str, name: str, signature: Signature
) -> Signature | None:
    try:
        return pinned(signature)
    except SchemaError as error:
        message = f"a schema of the {kind} `{name}` is not valid: {error.message[:200]}"
        context.error("bad_schema", message, context.at(kind), error.fix)
        return None


def fix_for_unknown(kind: str, name: str, offered: Mapping[str, Signature]) -> str:
    declare = f"declare it under [{kind}s] in lattice.toml, or pass it to `Runtime({kind}s=…)`"
    return suggest(name, offered, otherwise=declare)
