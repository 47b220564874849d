"""TOOL_CALL and HUMAN."""

from lattice.compiler.lowering.context import Lowered, NodeContext
from lattice.compiler.lowering.ops.signatures import signature_of
from lattice.compiler.parsing.tree import Tree
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.arguments import Receiver
from lattice.compiler.typechecking.checker import Checker
from lattice.compiler.typechecking.values import lower_key, lower_value
from lattice.lir.errors import suggest

_APPROVAL = types.record({"approved": types.BOOLEAN, "comment": types.STRING}, ["approved"])


def lower_tool_call(draft: NodeContext) -> Lowered:
    linking, name = draft.site.linking, draft.fields.data("tool")
    signature = signature_of(draft, "tool", name, linking.catalogue.tools, linking.tools)
    written = draft.fields.given.get("args") or Tree({}, draft.fields.at)
    if isinstance(written.value, dict) or written.value is None:  # Their order means nothing.
        written = written.holding(dict(sorted((written.value or {}).items())))
    args = lower_value(written, Checker(draft.site))
    wanted = types.only(types.of_schema(signature.arguments) if signature else types.ANY, "object")
    if "args" not in draft.fields and draft.fields.broken:  # `args` may be what is misspelt.
        wanted = types.ANY
    return draft.effect_fields() | {
        "tool": name,
        "args": Receiver(draft.site, name, "argument", drops_null=True).receive(args, wanted),
        "key": lower_key(draft.fields.given.get("key"), draft.site),
        "result": signature.result if signature else types.ANY,
    }


def lower_human(draft: NodeContext) -> Lowered:
    fields = draft.fields
    lowered = draft.effect_fields()
    if "corrects" not in fields:
        if "ask" not in fields:
            draft.error("missing_key", "HUMAN needs `ask`", fix="add `ask`: the question")
        result = draft.schema("schema") if "schema" in fields else _APPROVAL
        return lowered | {"ask": draft.value("ask").expression, "result": result}
    if "schema" in fields:
        message = "a node that `corrects` another takes that node's schema"
        draft.error("bad_value", message, draft.at("schema"), "remove `schema`")
    name = fields.data("corrects")
    target = _corrected(draft, name)
    return lowered | {
        "ask": draft.value("ask", default=f"Check the answer of `{name}`.").expression,
        "corrects": name,
        "result": target.get("result", types.ANY),
        "checks": target.get("checks", ()),
    }


def _corrected(draft: NodeContext, name: str | None) -> Lowered:
    scope, at = draft.site.scope, draft.at("corrects")
    if name is None:
        return {}
    if name not in scope.graph.nodes:
        message = f"there is no node `{name}` in this graph"
        draft.error("unknown_node", message, at, suggest(name, scope.graph.nodes))
    elif not draft.site.follows(scope, name) and scope.graph.has_all_edges:
        fix = f"add an edge: `{{from: {name}, to: {draft.node.id}, outcome: unsure}}`"
        draft.error("not_an_ancestor", f"`{name}` does not come before this", at, fix)
    return scope.lowered.get(name, {})
