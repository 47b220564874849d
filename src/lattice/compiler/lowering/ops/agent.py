"""Lowers AGENT. A Python agent is one opaque call, and any other is linked in like a callee."""

from fnmatch import fnmatchcase

from lattice.compiler.lowering.agents.programs import program_of, routed_program
from lattice.compiler.lowering.agents.writer import AgentSpec, GraphWriter
from lattice.compiler.lowering.context import Lowered, NodeContext
from lattice.compiler.lowering.ops.nesting import LowerGraph, is_too_deep
from lattice.compiler.lowering.ops.signatures import fix_for_unknown, pinned_if_valid, signature_of
from lattice.compiler.lowering.units import open_workflow
from lattice.compiler.parsing import grammar
from lattice.compiler.parsing.python_values import tree_of
from lattice.compiler.parsing.tree import WorkflowSource
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.values import TypedExpression
from lattice.lir.agents import Design
from lattice.lir.base import rebuilt
from lattice.lir.program import Signature
from lattice.lir.values import Json


def lower_agent(lower_graph: LowerGraph, context: NodeContext) -> Lowered:
    compilation, task = context.site.compilation, context.value("task")
    lowered = context.effect_fields() | context.fields.plain("needs") | {"result": types.ANY}
    if not (names := _eligible(context)):
        return lowered
    name, offered = names[0], compilation.catalogue.agents
    is_own_call = context.site.scope.unit.source.identity == ("agent", name)
    if len(names) == 1 and (is_own_call or not isinstance(offered[name], Design)):
        signature = signature_of(context, "agent", name, offered, compilation.agents)
        result = signature.result if signature else types.ANY
        return lowered | {"agent": name, "task": task.expression, "result": result}
    return _linked(lower_graph, context, names, task)


def _eligible(context: NodeContext) -> list[str]:
    fields, offered = context.fields, context.site.compilation.catalogue.agents
    if fields.broken & {"agent", "agents", "needs"}:
        return []
    if ("agent" in fields) == ("agents" in fields) and ("agent" in fields or "needs" not in fields):
        fix = "give `agent` to name one, or `agents` to let the router choose among several"
        context.error("missing_key", "AGENT needs one of `agent` and `agents`", fix=fix)
        return []
    key = "agent" if "agent" in fields else "agents"
    written = [fields.given[key]] if key == "agent" else fields.each(key)
    for tree in (unknown := [each for each in written if each.value not in offered]):
        fix = fix_for_unknown("agent", tree.value, offered)
        context.error("unknown_agent", f"there is no agent `{tree.value}`", tree.at, fix)
    names = sorted({each.value for each in written} if key in fields else offered)
    if unknown or (key == "agent" and not isinstance(offered[names[0]], Design)):
        return [] if unknown else names  # The verifier holds this one to `needs`.
    needs = fields.data("needs", [])
    lacks = {name: [n for n in needs if n not in offered[name].capabilities] for name in names}
    if all(lacks.values()):
        why = "; ".join(f"`{name}` lacks {', '.join(lacks[name])}" for name in names[:8])
        context.error(
            "capability",
            f"no agent is eligible: {why or 'there are none to choose among'}",
            context.at("needs" if names else key),
            "name an agent that has all that `needs` lists, or add to an agent's `capabilities`",
        )
    return [name for name in names if not lacks[name]]


def _linked(
    lower_graph: LowerGraph, context: NodeContext, names: list[str], task: TypedExpression
) -> Lowered:
    site, offered = context.site, context.site.compilation.catalogue.agents
    site.compilation.agents |= {
        name: _pinned(context, "agent", name, offered[name]) for name in names
    }
    results = [site.compilation.agents[name].result for name in names]
    result = results[0] if len(names) == 1 else types.union(map(types.of_schema, results))
    limits: dict[str, Json] = {
        key: context.fields.data(key) for key in ("timeout", "retry") if key in context.fields.given
    }
    writer, design = GraphWriter(limits=limits), offered[names[0]]
    if len(names) == 1 and isinstance(design, Design):
        design = design.model_copy(update={"result": result})
        price = site.compilation.catalogue.prices.get(design.model)
        has_weak_model = price is not None and price.model.startswith("local:")
        tools = _tools(context, names[0], design)
        graph = program_of(writer, AgentSpec(names[0], design, task.type, tools, has_weak_model))
    else:
        graph = routed_program(writer, names)
    given = types.record({"task": task.type, "agent": types.STRING | {"enum": names}})
    document = {"lattice": grammar.VERSION, "name": "agent"} | graph
    source = WorkflowSource(
        tree_of(document, context.fields.at), ("agent", *names), shots=writer.shots
    )
    body = None
    with site.findings.only_errors():
        if not is_too_deep(context) and (
            opened := open_workflow(source, site.compilation, None, site)
        ):
            opened[0].bound_type = given
            body, _ = lower_graph(opened[0])
    lowered = {"op": "AGENT_RUN", "agents": names, "workflow": " or ".join(names), "body": body}
    return lowered | {"input": task.expression, "input_schema": given, "result": result}


def _tools(context: NodeContext, agent: str, design: Design) -> dict[str, Signature]:
    offered = context.site.compilation.catalogue.tools
    found: dict[str, Signature] = {}
    for pattern in design.tools:
        # Asking for a name starts its MCP server, whose tools are then listed too.
        names = [pattern] if pattern in offered else [n for n in offered if fnmatchcase(n, pattern)]
        if not names:
            message = f"the agent `{agent}` lists the tool `{pattern}`, and there is none"
            context.error("unknown_tool", message, fix=fix_for_unknown("tool", pattern, offered))
        for name in sorted(names):
            pinned = _pinned(context, "tool", name, offered[name])
            found[name] = rebuilt(pinned, has_python_rules=offered[name].has_python_rules)
    for name in [name for name in found if "$defs" in found[name].arguments]:
        message = f"the agent `{agent}` cannot fill in `{name}`, whose arguments contain themselves"
        context.error("bad_schema", message, fix="wrap it in a tool with simpler arguments")
        del found[name]
    return found


def _pinned(context: NodeContext, kind: str, name: str, signature: Signature) -> Signature:
    """Return the signature or, if it is invalid, a stand-in that lets other mistakes be found."""
    return pinned_if_valid(context, kind, name, signature) or Signature(result=types.STRING)
