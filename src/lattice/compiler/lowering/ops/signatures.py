"""Finds a tool's or an agent's signature in the catalogue. `kind` is "tool" or "agent"."""

from collections.abc import Mapping

from lattice.compiler.lowering.context import NodeContext
from lattice.compiler.parsing.schemas import pinned
from lattice.lir.errors import suggest
from lattice.lir.program import Signature
from lattice.lir.schema import SchemaError


def signature_of(
    draft: NodeContext,
    kind: str,
    name: str | None,
    offered: Mapping[str, Signature],
    used: dict[str, Signature],
) -> Signature | None:
    """Adds it to `used`, which the program keeps. None follows a reported mistake."""
    if name is None:
        return None
    if name in used:
        return used[name]
    if name not in offered:
        fix = fix_for_unknown(kind, name, offered)
        draft.error(f"unknown_{kind}", f"there is no {kind} `{name}`", draft.at(kind), fix)
    elif signature := pinned_if_valid(draft, kind, name, offered[name]):
        used[name] = signature
    return used.get(name)


def pinned_if_valid(
    draft: NodeContext, kind: str, name: str, signature: Signature
) -> Signature | None:
    try:
        return pinned(signature)
    except SchemaError as error:
        message = f"a schema of the {kind} `{name}` is not valid: {error.message[:200]}"
        draft.error("bad_schema", message, draft.at(kind), error.fix)
        return None


def fix_for_unknown(kind: str, name: str, offered: Mapping[str, Signature]) -> str:
    declare = f"declare it under [{kind}s] in lattice.toml, or pass it to `Runtime({kind}s=…)`"
    return suggest(name, offered, otherwise=declare)
