"""Lowers PACK, MERGE, SWITCH and FAIL."""

from dataclasses import replace

from lattice.compiler.lowering.context import Lowered, NodeContext
from lattice.compiler.typechecking import paths, types
from lattice.compiler.typechecking.checker import Checker
from lattice.compiler.typechecking.operators import concatenation, require, total
from lattice.compiler.typechecking.scopes import Site, Typed
from lattice.compiler.typechecking.types import Type
from lattice.compiler.typechecking.values import TypedExpression, lower_value
from lattice.interpreter.data_ops import BYTES_PER_TOKEN

_MAX_WAYS = 32


def lower_switch(context: NodeContext) -> Lowered:
    value = context.value("value")
    context.site.scope.facts_if_matched[context.node.id] = value.typed.present
    return {"value": value.expression, "result": value.type}


def lower_fail(context: NodeContext) -> Lowered:
    return {"message": context.value("message").expression, "result": types.ANY}


def lower_pack(context: NodeContext) -> Lowered:
    value, fields = context.value("value"), context.fields
    shape = value.type
    if "pick" in fields:
        followed = [
            paths.follow(path, shape, context.site.findings) for path in fields.each("pick")
        ]
        if not followed and "pick" not in fields.broken:
            context.error(
                "bad_value", "`pick` is empty", context.at("pick"), "name a field to keep"
            )
        shape = (
            paths.projected(shape, fields.data("pick")) if followed and all(followed) else types.ANY
        )
    room = fields.data("max_tokens", 0) * BYTES_PER_TOKEN or None
    shape = types.map_branches(
        shape, lambda each: _trimmed(each, fields.data("max_items"), fields.data("max_chars"), room)
    )
    limits = fields.plain("pick", "max_items", "max_chars", "max_tokens")
    return {"value": value.expression, "result": shape} | limits


def _trimmed(branch: Type, items: int | None, chars: int | None, room: int | None) -> Type:
    """Apply PACK's limits to a type. `room` is for the whole value, so it may empty any part."""
    kind, longest = branch["type"], types.longest(branch)
    limit = chars if kind == "string" else items
    if kind not in ("string", "array") or (limit is None and room is None):
        return branch
    most = min(each for each in (limit, room, longest) if each is not None)
    if kind == "array":
        least = 0 if room else min(most, branch.get("minItems", 0))
        return types.list_of(types.element(branch), least, most)
    return branch if most == longest and not room else types.text(most)


def lower_merge(context: NodeContext) -> Lowered:
    strategy = context.fields.data("strategy", "deep")
    values = _merged_values(context, context.site)
    if not values and "values" not in context.fields.broken:
        context.error(
            "bad_value", "`values` is empty", context.at("values"), "list what to combine"
        )
    wanted = {"first": types.KINDS, "concat": ("array", "string")}.get(strategy, ("object",))
    fits = "strategy" not in context.fields.broken
    for value in values if fits else ():
        present = replace(value.typed, type=types.not_null(value.type))
        fits &= require(context.site, present, f"a `{strategy}` MERGE", *wanted)
        if strategy == "concat":
            wanted = tuple(kind for kind in wanted if kind in types.kinds(value.type)) or wanted

    # After exclusive branches no one value is sure to be set, but on each way in, one is.
    ways = context.ways_in if 1 < len(context.ways_in) <= _MAX_WAYS else []
    with context.site.findings.muted():
        cases = [_merged_values(context, context.site.knowing(facts)) for facts in ways] or [values]
    shape = types.union(_merged(strategy, [value.typed for value in case]) for case in cases)
    return {
        "values": [value.expression for value in values],
        "strategy": strategy,
        "result": types.limited(shape) if fits else types.ANY,
    }


def _merged_values(context: NodeContext, site: Site) -> list[TypedExpression]:
    return [
        lower_value(tree, Checker(site), guarded=True) for tree in context.fields.each("values")
    ]


def _merged(strategy: str, values: list[Typed]) -> Type:
    shapes = [types.not_null(value.type) for value in values]
    is_sure = [value.is_set and "null" not in types.kinds(value.type) for value in values]
    if strategy == "first":
        return types.union(
            shapes[: is_sure.index(True) + 1] if any(is_sure) else [*shapes, types.NULL]
        )
    if strategy == "concat":
        strings = [types.only(each, "string") for each in shapes if "string" in types.kinds(each)]
        lists = [types.only(each, "array") for each in shapes if "array" in types.kinds(each)]
        joined = types.text(total([types.longest(each) for each in strings]))
        return types.union(
            [
                joined if strings else types.NEVER,
                concatenation(lists) if lists or not any(is_sure) else types.NEVER,
            ]
        )
    merged = types.record({})
    for shape, sure in zip(shapes, is_sure, strict=True):
        if "object" in types.kinds(shape):
            overlaid = _overlaid(merged, types.only(shape, "object"), deep=strategy == "deep")
            merged = overlaid if sure else types.union([merged, overlaid])
    return merged


def _overlaid(earlier: Type, later: Type, *, deep: bool) -> Type:
    fields = {}
    for name in earlier.get("properties", {}) | later.get("properties", {}):
        under, over = types.field(earlier, name), types.field(later, name)
        outcomes = [over] if name in later.get("required", ()) else [under, over]
        if deep and over and "object" in types.kinds(under) & types.kinds(over):
            outcomes.append(
                _overlaid(types.only(under, "object"), types.only(over, "object"), deep=True)
            )
            if name in earlier.get("required", ()) and types.kinds(under) == types.kinds(over) == {
                "object"
            }:
                outcomes.remove(over)
        fields[name] = types.union(outcomes)
    required = dict.fromkeys([*earlier.get("required", ()), *later.get("required", ())])
    return types.blended(fields, required, earlier, later)
