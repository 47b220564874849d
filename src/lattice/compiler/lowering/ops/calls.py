"""Lowers TOOL_CALL and HUMAN."""

from lattice.compiler.lowering.context import Lowered, NodeContext
from lattice.compiler.lowering.ops.signatures import signature_of
from lattice.compiler.parsing.tree import Tree
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.arguments import ArgumentChecker
from lattice.compiler.typechecking.checker import Checker
from lattice.compiler.typechecking.values import lower_key, lower_value
from lattice.lir.errors import suggest
from lattice.lir.schema import Schema

_APPROVAL = types.record({"approved": types.BOOLEAN, "comment": types.STRING}, ["approved"])


def lower_tool_call(context: NodeContext) -> Lowered:
    compilation, name = context.site.compilation, context.fields.data("tool")
    signature = signature_of(context, "tool", name, compilation.catalogue.tools, compilation.tools)
    written = context.fields.given.get("args") or Tree({}, context.fields.at)
    if isinstance(written.value, dict) or written.value is None:  # Their order means nothing.
        written = written.holding(dict(sorted((written.value or {}).items())))
    args = lower_value(written, Checker(context.site))
    wanted = types.only(types.of_schema(signature.arguments) if signature else types.ANY, "object")
    if "args" not in context.fields and context.fields.broken:  # `args` may be what is misspelt.
        wanted = types.ANY
    return context.effect_fields() | {
        "tool": name,
        "args": ArgumentChecker(context.site, name, "argument", drops_null=True).receive(
            args, wanted
        ),
        "key": lower_key(context.fields.given.get("key"), context.site),
        "result": signature.result if signature else types.ANY,
    }


def lower_human(context: NodeContext) -> Lowered:
    question = _question(context)
    return question | _assignment(context, question["result"])


def _assignment(context: NodeContext, result: Schema) -> Lowered:
    """Lower the keys that say who answers. Linking checks the names against `[people]`."""
    fields = context.fields
    lowered = fields.plain("among", "approvals") | fields.seconds("remind")
    if lowered.get("remind") == 0:
        context.error("bad_value", "`remind` must be more than zero", context.at("remind"))
    needs_several = lowered.get("approvals", 1) > 1
    if needs_several and ("corrects" in fields or "approved" not in result.get("required", ())):
        message = "`approvals` is for a question whose answer must have `approved`"
        context.error("bad_value", message, context.at("approvals"), "remove it, or `schema`")
    if "assignee" in fields:
        lowered["assignee"] = context.value("assignee", "string").expression
    elif needs_several or "among" in fields:
        key = "approvals" if needs_several else "among"
        fix = "add `assignee`: a person or a group under [people] in lattice.toml"
        context.error("missing_key", f"`{key}` needs `assignee`", context.at(key), fix)
    return lowered


def _question(context: NodeContext) -> Lowered:
    fields = context.fields
    lowered = context.effect_fields()
    if "corrects" not in fields:
        if "ask" not in fields:
            context.error("missing_key", "HUMAN needs `ask`", fix="add `ask`: the question")
        result = context.schema("schema") if "schema" in fields else _APPROVAL
        return lowered | {"ask": context.value("ask").expression, "result": result}
    if "schema" in fields:
        message = "a node that `corrects` another takes that node's schema"
        context.error("bad_value", message, context.at("schema"), "remove `schema`")
    name = fields.data("corrects")
    target = _corrected(context, name)
    return lowered | {
        "ask": context.value("ask", default=f"Check the answer of `{name}`.").expression,
        "corrects": name,
        "result": target.get("result", types.ANY),
        "checks": target.get("checks", ()),
        "python_type": target.get("python_type"),
    }


def _corrected(context: NodeContext, name: str | None) -> Lowered:
    scope, at = context.site.scope, context.at("corrects")
    if name is None:
        return {}
    if name not in scope.graph.nodes:
        message = f"there is no node `{name}` in this graph"
        context.error("unknown_node", message, at, suggest(name, scope.graph.nodes))
    elif not context.site.follows(scope, name) and scope.graph.has_all_edges:
        fix = f"add an edge: `{{from: {name}, to: {context.node.id}, outcome: unsure}}`"
        context.error("not_an_ancestor", f"`{name}` does not come before this", at, fix)
    return scope.lowered.get(name, {})
