"""The actions that a plan's steps can use: tools, agents, and writing by the model."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from lattice.compiler.parsing.schemas import standalone
from lattice.lir.errors import UsageError, suggest
from lattice.lir.program import Signature
from lattice.lir.schema import Schema
from lattice.service import (
    Bindings,
)

_LONGEST_PURPOSE = 160
_FIRST_SENTENCE = re.compile(r".*?(?:\.(?=\s)|\n\s*\n|\Z)", re.DOTALL)
_WRITING = Signature(
    description="Write, draft, summarise, translate or explain a text.",
    result={"type": "string"},
    effect="read",
)


@dataclass(frozen=True)
class Action:
    """Something that a step can use: a tool, an agent, or the model."""

    kind: Literal["tool", "agent", "model"]
    name: str
    signature: Signature

    @property
    def purpose(self) -> str:
        found = _FIRST_SENTENCE.match(self.signature.description.strip())
        said = " ".join(found[0].split())[:_LONGEST_PURPOSE] if found else ""
        named = re.sub(r"[\W_]+", " ", self.name).strip().capitalize()
        return said or ", ".join((named, *self.signature.capabilities)) + "."

    @property
    def identifier(self) -> str:
        return re.sub(r"^(?=\d)|[^A-Za-z0-9]+", "_", self.name)[:60]

    @property
    def acts(self) -> bool:
        return self.signature.effect != "read"

    @property
    def parameters(self) -> dict[str, Schema]:
        declared = self.signature.arguments.get("properties", {}) if self.kind == "tool" else {}
        return {name: each if isinstance(each, dict) else {} for name, each in declared.items()}

    @property
    def required(self) -> list[str]:
        required = self.signature.arguments.get("required", ())
        return [name for name in self.parameters if name in required]


WRITE = Action("model", "write", _WRITING)


def offered(
    bindings: Bindings, agents: Iterable[str] | None, tools: Iterable[str] | None
) -> list[Action]:
    """List the actions on offer: by default all that is set up, except memory's tools."""
    catalogue = bindings.catalogue(bindings.tools)
    if tools is None:
        for server in sorted(bindings.tools.servers):
            bindings.tools.get(f"{server}.")  # An MCP server lists its tools at the first look-up.
        tools = [name for name in bindings.tools if not name.startswith("memory.")]
    # With no agents set up, the ids are taken on trust, as the verifier takes them.
    known = catalogue.agents or {name: Signature() for name in agents or ()}
    return [
        *(Action("tool", name, _known("tool", name, catalogue.tools)) for name in tools),
        *(
            Action("agent", name, _known("agent", name, known))
            for name in (known if agents is None else agents)
        ),
    ]


def _known(kind: str, name: str, signatures: Mapping[str, Signature]) -> Signature:
    if name not in signatures:
        fix = suggest(name, signatures) or f"declare it under [{kind}s] in lattice.toml"
        raise UsageError(f"there is no {kind} `{name}`", fix=fix, code=f"unknown_{kind}")
    found = signatures[name]
    schemas = {"arguments": standalone(found.arguments), "result": standalone(found.result)}
    return found.model_copy(update=schemas)
