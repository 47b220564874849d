"""Lowers MAP, LOOP and CALL, the ops that hold a graph."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from lattice.compiler.lowering.callee_keys import with_keys
from lattice.compiler.lowering.context import Lowered, NodeContext
from lattice.compiler.lowering.guards import report_idle_rules
from lattice.compiler.lowering.units import budget_of, open_workflow
from lattice.compiler.parsing.detection import is_workflow
from lattice.compiler.parsing.reader import read_source, read_text
from lattice.compiler.parsing.tree import WorkflowSource
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.arguments import ArgumentChecker
from lattice.compiler.typechecking.checker import Checker
from lattice.compiler.typechecking.scopes import MAX_SCOPES, Site, SymbolTable
from lattice.compiler.typechecking.types import Type
from lattice.compiler.typechecking.values import lower_condition, lower_key
from lattice.lir.diagnostics import CheckError
from lattice.lir.errors import FileError
from lattice.lir.expressions import terms
from lattice.lir.nodes import Graph
from lattice.lir.schema import Schema, defaults_of

LowerGraph: TypeAlias = Callable[[SymbolTable], tuple[Graph | None, Type]]


def lower_map(lower_graph: LowerGraph, context: NodeContext) -> Lowered:
    fields, over = context.fields, context.value("over", "array")
    items = types.only(over.type, "array")
    most = fields.data("max_items", items.get("maxItems"))
    if most is None and "max_items" not in fields and over.expression.text:
        fix = "add `max_items: 100`, or give the list's schema a `maxItems`"
        context.error("missing_key", "MAP needs `max_items`, since its list has no bound", fix=fix)
    item = types.element(items)
    body, output = _body(lower_graph, context, "item", item)
    on_error = fields.data("on_error")
    longest = min(
        (each for each in (most, items.get("maxItems")) if each is not None), default=None
    )
    result = types.list_of(
        types.or_null(output) if on_error == "keep" else output,
        0 if on_error == "skip" else items.get("minItems", 0),
        longest,
    )
    lowered = {"over": over.expression, "item": item, "max_items": most, "body": body}
    return lowered | fields.plain("concurrency", "on_error") | {"result": result}


def lower_loop(lower_graph: LowerGraph, context: NodeContext) -> Lowered:
    start = context.value("start", default=None)
    carried = _carried(lower_graph, context, start.type)
    body, output = _body(lower_graph, context, "previous", carried)
    lowered = {"start": start.expression, "carried": carried, "body": body, "result": output}
    if until := context.fields.given.get("until"):
        checker = (
            Checker(context.site)
            .binding(terms.CANDIDATE, output)
            .reading(f"$tmp.{context.fields.data('as', 'previous')}", terms.PREVIOUS, carried)
            .reading("$ctx.index", terms.ROUND, types.INTEGER)
        )
        lowered["until"] = lower_condition(until, checker, "until").expression
    return lowered | context.fields.plain("max_rounds")


def _carried(lower_graph: LowerGraph, context: NodeContext, carried: Type) -> Type:
    """Infer the type that a LOOP carries between rounds, as a fixed point.

    Bounds that keep growing are widened away, and then the type itself.
    """
    for trial in range(4):
        with context.site.findings.muted():
            _, output = _body(lower_graph, context, "previous", carried)
        if (wider := types.union([carried, output])) == carried:
            return carried
        carried = wider if trial == 0 else types.widened(wider)
    return types.ANY


def _body(
    lower_graph: LowerGraph, context: NodeContext, name: str, given: Type
) -> tuple[Graph | None, Type]:
    if context.node.body is None or "as" in context.fields.broken or is_too_deep(context):
        return None, types.ANY
    bound = f"$tmp.{context.fields.data('as', name)}"
    return lower_graph(
        SymbolTable(context.site.scope.unit, context.node.body, bound, given, context.site)
    )


def is_too_deep(context: NodeContext) -> bool:
    if too_deep := context.site.scope.prefix.count("/") >= MAX_SCOPES:
        message = f"bodies and callees are nested more than {MAX_SCOPES} levels deep"
        context.error("too_large", message, fix="move the inner steps further out")
    return too_deep


def lower_call(lower_graph: LowerGraph, context: NodeContext) -> Lowered:
    site, unit = context.site, context.site.scope.unit
    source, opened = _callee(context), None
    if source and not _is_recursive(context, source) and not is_too_deep(context):
        root = source.path and (unit.root or source.path.parent.resolve())
        opened = open_workflow(source, site.compilation, root, site)
    given = context.value("input", default={})
    if opened is None:
        return {"result": types.ANY}
    scope, input_schema = opened
    fields = scope.graph.fields
    name = fields.data("name", "")
    passed = ArgumentChecker(site, name, "input", drops_null=False).receive(
        given, _wanted(input_schema)
    )
    key = lower_key(fields.given.get("key"), Site(scope))
    body, output = lower_graph(scope)
    if key and body:
        body = with_keys(body, name, key, site.compilation.tools)
    report_idle_rules(scope.unit, scope.graph)
    lowered = {"workflow": name, "input": passed, "input_schema": input_schema}
    return lowered | {"budget": budget_of(fields), "body": body, "result": output}


def _wanted(schema: Schema) -> Type:
    """Return the type that a caller must pass, in which a field with a default is optional."""
    if "required" in schema:
        required = [name for name in schema["required"] if name not in defaults_of(schema)]
        schema = schema | {"required": required}
    return types.of_schema(schema)


def _callee(context: NodeContext) -> WorkflowSource | None:
    compilation = context.site.compilation
    try:
        if handed := context.site.scope.unit.source.callees.get(context.fields.data("workflow")):
            return handed()
        if (path := context.file("workflow")) is None:
            return None
        if path not in compilation.sources:
            if not is_workflow((text := read_text(path)).content, path):
                # Its own diagnostics would quote it, and it may be lattice.toml or a key file.
                message = f"`{context.fields.data('workflow')}` is not a Lattice workflow"
                fix = "a workflow begins with `lattice: 1`; a compiled program cannot be called"
                context.error("not_a_workflow", message, context.at("workflow"), fix)
                return None
            compilation.sources[path] = read_source(text, path)
        return compilation.sources[path]
    except CheckError as error:
        compilation.findings.extend(error.report.findings)
    except FileError as error:
        context.error(
            "unreadable_file", f"{error.where}: {error.message}", context.at("workflow"), error.fix
        )
    return None


def _is_recursive(context: NodeContext, callee: WorkflowSource) -> bool:
    chain = [site.scope.unit.source for site in _callers(context.site)][::-1]
    identities = [source.identity for source in chain]
    if callee.identity not in identities:
        return False
    cycle = [*chain[identities.index(callee.identity) :], callee]
    names = " -> ".join(str(source.tree.find(("name",)).data) for source in cycle)
    context.error(
        "recursion",
        f"workflows call each other: {names}",
        context.at("workflow"),
        "to repeat steps, use a LOOP",
    )
    return True


def _callers(site: Site | None) -> Iterator[Site]:
    while site:
        yield site
        site = site.scope.unit.caller
