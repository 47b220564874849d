"""Loads programs that `lattice compile` printed.

A hash shows only that a file is whole, since whoever edits one can hash it again. So the program
is also held to all that the interpreter relies on, and to the configuration that it now runs with.
"""

import json
from collections.abc import Mapping

from pydantic import ValidationError

from lattice.compiler.lowering.guards import configured_guards, renewed
from lattice.compiler.parsing.findings import refusal
from lattice.compiler.parsing.schemas import pinned
from lattice.compiler.parsing.syntax import Fields, GraphAst
from lattice.compiler.parsing.tree import Text, Tree, WorkflowSource
from lattice.compiler.parsing.written_schemas import Schemas
from lattice.compiler.precompiled.invariants import broken_invariant
from lattice.compiler.typechecking.scopes import Compilation, Site, SymbolTable, Unit
from lattice.lir.base import rebuilt
from lattice.lir.diagnostics import Location
from lattice.lir.nodes import Graph, Nesting, ToolCall
from lattice.lir.program import LIR_VERSION, Program, Signature
from lattice.lir.schema import SchemaError
from lattice.lir.values import path_text

_AGAIN = "compile the workflow's source again"


def read_program(text: Text) -> Program | None:
    """Parse a compiled program, or return None for other text. Damage raises `CheckError`."""
    try:
        document = json.loads(text.content)
    except (ValueError, RecursionError):
        return None
    if not isinstance(document, dict) or "lir" not in document:
        return None
    at, version = Location(text.file, 1), document["lir"]
    if isinstance(version, int) and version > LIR_VERSION:
        message = f"this program is LIR {version}, and this Lattice reads LIR {LIR_VERSION}"
        raise refusal("newer_version", message, at, f"upgrade Lattice, or {_AGAIN}")
    stated = document.pop("hash", None)
    try:
        program = Program.model_validate(document)
        problem = broken_invariant(program)
        if not problem and program.hash != stated:
            problem = "it does not match its hash, so it has been changed"
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{path_text(first['loc'][:12])}: {first['msg']}"
    except (ValueError, RecursionError):
        problem = "it holds a value that is not JSON, or is nested too deeply"
    if problem:
        raise refusal("bad_lir", f"this compiled program cannot be run: {problem}", at, _AGAIN)
    return program


def relink(program: Program, compilation: Compilation) -> Program:
    """Check a compiled program's signatures against today's catalogue, and add its policies."""
    catalogue = compilation.catalogue
    _compare("tool", program.tools, catalogue.tools, compilation)
    _compare("agent", program.agents, catalogue.agents, compilation)
    return with_policies(program, compilation)


def with_policies(program: Program, compilation: Compilation) -> Program:
    """Put the configuration's policies on a compiled program's nodes, as guards to be resolved."""
    compilation.tools = program.tools
    at = Location(program.name, 1)
    unit = Unit(
        compilation,
        WorkflowSource(Tree(None, at), program),
        None,
        Schemas(None, compilation.findings),
        None,
    )
    site = Site(SymbolTable(unit, GraphAst(Fields(at)), "$in", {}))
    return rebuilt(program, graph=_guarded(program.graph, "", site))


def _compare(
    kind: str,
    held: dict[str, Signature],
    offered: Mapping[str, Signature],
    compilation: Compilation,
) -> None:
    for name, signature in held.items():
        if name not in offered:
            fix = f"declare it under [{kind}s] in lattice.toml"
            compilation.findings.error(f"unknown_{kind}", f"there is no {kind} `{name}`", None, fix)
            continue
        try:
            then, now = signature.model_dump(), pinned(offered[name]).model_dump()
            changed = [key for key in then if key != "description" and then[key] != now[key]]
        except SchemaError:
            changed = ["schema"]
        if changed:
            message = f"the {kind} `{name}` has changed its {' and '.join(changed)} since compiling"
            compilation.findings.error("signature_changed", message, None, _AGAIN)


def _guarded(graph: Graph, prefix: str, site: Site) -> Graph:
    """Return the graph with the configuration's policies, in place of any copies that it holds."""
    nodes = []
    for node in graph.nodes:
        path, tool = prefix + node.id, node.tool if isinstance(node, ToolCall) else None
        with site.findings.about(path):
            fresh = configured_guards(site, path, tool)
            replaced = {(guard.policy, guard.require.text) for guard in fresh}
            own = (each for each in node.guards if (each.policy, each.require.text) not in replaced)
            kept = [renewed(each, site, tool) for each in own]
        body = {"body": _guarded(node.body, f"{path}/", site)} if isinstance(node, Nesting) else {}
        nodes.append(node.model_copy(update={"guards": (*fresh, *kept)} | body))
    return rebuilt(graph, nodes=tuple(nodes))
