"""Lowers WAIT."""

from collections.abc import Callable

from lattice.compiler.lowering.context import Lowered, NodeContext
from lattice.compiler.typechecking import types
from lattice.lir import waits
from lattice.lir.expressions import Expression, terms
from lattice.lir.values import Json

_KEYS_OF = {"for": (), "until": ("timezone",), "event": ("key", "schema", "timeout", "checks")}
"""The three things that a WAIT can wait for, and the keys that go with each."""


def lower_wait(context: NodeContext) -> Lowered:
    fields = context.fields
    kinds = [kind for kind in _KEYS_OF if kind in fields]
    if len(kinds) != 1:
        _report_kinds(context, kinds)
        return {"result": types.ANY}
    for other in (kind for kind in _KEYS_OF if kind not in kinds):
        for key in (key for key in _KEYS_OF[other] if key in fields):
            message = f"`{key}` goes with `{other}`, and this WAIT has `{kinds[0]}`"
            context.error("bad_value", message, context.at(key), f"remove `{key}`")
    if "for" in fields:
        duration = _value(context, "for", waits.seconds_of, "string", "number")
        return {"duration": duration, "result": types.NULL}
    if "until" in fields:
        zone = fields.data("timezone")
        if zone is not None and not _is_valid(context, "timezone", waits.zone_of, zone):
            zone = "UTC"
        time = _value(context, "until", lambda given: waits.instant_of(given, zone), "string")
        return {"time": time, "timezone": zone, "result": types.NULL}
    if "key" not in fields:
        fix = "add `key`, which says which run a signal is for, such as `key: $in.order_id`"
        context.error("missing_key", "a WAIT for an `event` needs `key`", fix=fix)
    event = fields.data("event")
    if event is not None and (event.startswith("$") or "{{" in event):
        fix = "put what differs between runs in `key`"
        context.error("bad_value", "`event` is a name, not an expression", context.at("event"), fix)
    elif event is not None and _is_valid(context, "event", waits.name_text, event):
        event = waits.name_text(event)
    return context.effect_fields() | {
        "event": event,
        "key": _value(context, "key", waits.name_text, "string", "number"),
        "result": context.schema("schema"),
    }


def _report_kinds(context: NodeContext, kinds: list[str]) -> None:
    if kinds:
        message = f"a WAIT takes only one of `{kinds[0]}` and `{kinds[1]}`"
        fix = "to limit the wait for an `event`, give it a `timeout`"
        context.error("bad_value", message, context.at(kinds[1]), fix)
    elif not context.fields.broken:
        fix = "add one, such as `for: 2d`"
        context.error("missing_key", "WAIT needs `for`, `until` or `event`", fix=fix)


def _value(
    context: NodeContext, key: str, read: Callable[[Json], object], *kinds: str
) -> Expression:
    """Lower a key's value. A constant is read now, as the run would read it."""
    expression = context.value(key, *kinds).expression
    written = context.fields.data(key)
    if isinstance(expression.term, terms.Const) and expression.term.value == written is not None:
        _is_valid(context, key, read, written)
    return expression


def _is_valid(context: NodeContext, key: str, read: Callable[[Json], object], value: Json) -> bool:
    try:
        read(value)
    except ValueError as error:
        context.error("bad_value", f"`{key}` {error}", context.at(key))
        return False
    return True
